"""Searching a saved file through its wrappings: zip members, compression and base64."""

import base64
import binascii
import bz2
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

from crossload.storage import files_below

_CHUNK = 4 << 20
_OVERLAP = 1 << 20
_MAX_DEPTH = 4
_BASE64_STRING = re.compile(rb'"([A-Za-z0-9+/]{24,}={0,2})"')
_DAMAGED = (
    OSError,
    EOFError,
    ValueError,
    RuntimeError,
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
)
_COMPRESSORS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b\x08": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7z": lzma.open,
}
#: How cloudpickle and dill name the constructor of a code object.
_BYTECODE_MARKS = (b"CodeType", b"_create_code")


def holds_bytecode(folder: Path) -> bool:
    return any(find(file, _BYTECODE_MARKS) for file in files_below(folder))


def find(path: Path, needles: tuple[bytes, ...]) -> bytes | None:
    """The first of the needles that is found at any depth in the file."""
    with path.open("rb") as file:
        return next((n for chunk in _chunks(file, 0) for n in needles if n in chunk), None)


def _chunks(file: IO[bytes], depth: int) -> Iterator[bytes]:
    start = file.read(6)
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
        except _DAMAGED:
            return


def _decoded_strings(chunk: bytes, depth: int) -> Iterator[bytes]:
    for found in _BASE64_STRING.finditer(chunk):
        try:
            yield from _chunks(io.BytesIO(base64.b64decode(found[1])), depth + 1)
        except binascii.Error:
            continue


def _unwrapped(file: IO[bytes], start: bytes) -> Iterator[IO[bytes]]:
    if start.startswith(b"PK\x03\x04"):
        with zipfile.ZipFile(file) as archive:
            yield from map(archive.open, archive.infolist())
    elif start[:3] in _COMPRESSORS:
        yield _COMPRESSORS[start[:3]](file)
    elif start[:2] in (b"\x78\x01", b"\x78\x5e", b"\x78\x9c", b"\x78\xda"):  # joblib's default
        yield io.BytesIO(zlib.decompressobj().decompress(file.read(16 * _CHUNK), 16 * _CHUNK))
