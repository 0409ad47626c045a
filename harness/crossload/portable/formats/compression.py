"""Reading a stream that is compressed as a whole, as joblib and gzip write it."""

from __future__ import annotations

import contextlib
import functools
import importlib
import itertools
import tempfile
import zlib
from typing import IO, Any, Iterator

from crossload.portable.errors import Damaged, Unreadable, Unrecognized
from crossload.portable.formats import limits, signatures
from crossload.portable.formats.signatures import Format

_BLOCK = 1 << 20
_KEPT_IN_MEMORY = 64 << 20


def module_for(compression: str) -> Any:
    """Imported late, since some Pythons are built without bz2 or lzma, and lz4 is a package."""
    try:
        return importlib.import_module(
            {"xz": "lzma", "lz4": "lz4.frame"}.get(compression, compression)
        )
    except ImportError:
        raise Unreadable(f"this Python cannot read {compression}", "Install it.") from None


def blocks(stream: IO[bytes], compression: Format) -> Iterator[bytes]:
    """The decompressed content, a block at a time."""
    module = module_for(compression.name)
    try:
        if compression is signatures.ZLIB:
            yield from _zlib_blocks(stream)
        else:
            with module.open(stream) as inner:
                yield from iter(functools.partial(inner.read1, _BLOCK), b"")
    except (
        EOFError,
        OSError,
        RuntimeError,
        zlib.error,
        getattr(module, "LZMAError", EOFError),
    ) as error:
        if getattr(error, "errno", None):
            raise
        raise Damaged(f"its {compression.name} data is truncated or damaged ({error})") from None


def decompress_pickle(
    stream: IO[bytes], compression: Format, resources: contextlib.ExitStack
) -> IO[bytes]:
    """The pickle inside. Other content is refused without unpacking all of it."""
    position = stream.tell()
    packed_size = stream.seek(0, 2) - position
    stream.seek(position)
    content, head = blocks(stream, compression), b""
    try:
        while len(head) < signatures.HEAD_SIZE:
            block = next(content, b"")
            if not block:
                break
            head += block
    except Damaged:
        # These two signatures are so short that other files start with them by chance.
        if not head and compression in (signatures.ZLIB, signatures.LZMA):
            raise Unrecognized(signatures.UNRECOGNIZED) from None
        raise
    if signatures.identify(head) not in signatures.PICKLES:
        raise Unreadable(f"it is {compression.description}", compression.next_step)
    unpacked = resources.enter_context(tempfile.SpooledTemporaryFile(_KEPT_IN_MEMORY))  # noqa: SIM115
    for block in itertools.chain([head], content):
        unpacked.write(block)
        limits.check_size(unpacked.tell())
        limits.check_ratio(unpacked.tell(), packed_size)
    unpacked.seek(0)
    return unpacked


def _zlib_blocks(stream: IO[bytes]) -> Iterator[bytes]:
    """Each of the streams in turn: a file that was appended to has several."""
    data = stream.read(_BLOCK)
    while data:
        inflater = zlib.decompressobj()
        while not inflater.eof:
            block = inflater.decompress(data, _BLOCK)
            if block:
                yield block
            elif not data and not inflater.eof:
                raise EOFError("it ends early")
            data = (inflater.unused_data if inflater.eof else inflater.unconsumed_tail) or (
                stream.read(_BLOCK)
            )
