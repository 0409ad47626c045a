"""Searching a saved file through its wrappings: zip members, compression and base64."""

import base64
import binascii
import contextlib
import io
import lzma
import re
import tempfile
import zipfile
import zlib
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import IO

from crossload.portable.errors import Unreadable
from crossload.portable.formats import compression, limits, signatures
from crossload.storage import files_below

_CHUNK = 4 << 20
_OVERLAP = 1 << 20
_MAX_DEPTH = 4
_BASE64_STRING = re.compile(rb'"([A-Za-z0-9+/]{24,}={0,2})"')
_UNREADABLE = (
    Unreadable,
    OSError,
    EOFError,
    ValueError,
    RuntimeError,
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
)
#: How cloudpickle and dill name the constructor of a code object.
_BYTECODE_MARKS = (b"CodeType", b"_create_code")


def holds_bytecode(folder: Path) -> bool:
    return any(find(file, _BYTECODE_MARKS) for file in files_below(folder))


def modules_named(folder: Path, candidates: Collection[str]) -> set[str]:
    """Return those of the top-level modules that a pickle in the folder appears to import."""
    # The name follows GLOBAL or a string's length. It leads the pattern, which makes that fast.
    template = rb"%b(?:(?<=[c\0]%b)|(?<=\x8c.%b))[.\n\x8c\x94q]"
    patterns = {
        name: re.compile(template % ((re.escape(name.encode()),) * 3), re.DOTALL)
        for name in candidates
    }
    found: set[str] = set()
    for path in files_below(folder):
        with path.open("rb") as file:
            for chunk in _chunks(file, 0):
                found |= {name for name in patterns.keys() - found if patterns[name].search(chunk)}
    return found


def find(path: Path, needles: tuple[bytes, ...]) -> bytes | None:
    """The first of the needles that is found at any depth in the file."""
    with path.open("rb") as file:
        return next((n for chunk in _chunks(file, 0) for n in needles if n in chunk), None)


def _chunks(file: IO[bytes], depth: int) -> Iterator[bytes]:
    start = file.read(signatures.HEAD_SIZE)
    file.seek(0)
    tail = b""
    while block := file.read(_CHUNK):
        chunk = tail + block
        yield chunk
        if start.lstrip().startswith((b"{", b"[")) and depth < _MAX_DEPTH:
            yield from _decoded_strings(chunk, depth)
        tail = chunk[-_OVERLAP:]
    file.seek(0)
    if depth < _MAX_DEPTH:
        try:
            for inner in _unwrapped(file, start):
                with inner:
                    yield from _chunks(inner, depth + 1)
        except _UNREADABLE:
            return


def _decoded_strings(chunk: bytes, depth: int) -> Iterator[bytes]:
    for found in _BASE64_STRING.finditer(chunk):
        try:
            yield from _chunks(io.BytesIO(base64.b64decode(found[1])), depth + 1)
        except binascii.Error:
            continue


def _unwrapped(file: IO[bytes], start: bytes) -> Iterator[IO[bytes]]:
    found = signatures.identify(start)
    if found is signatures.ZIP:
        with zipfile.ZipFile(file) as archive:
            yield from map(archive.open, archive.infolist())
    elif found in signatures.COMPRESSIONS:
        with tempfile.TemporaryFile() as unpacked:
            with contextlib.suppress(Unreadable):  # what comes before the damage is still searched
                for block in compression.blocks(file, found):
                    unpacked.write(block)
                    limits.check_size(unpacked.tell())
            unpacked.seek(0)
            yield unpacked
