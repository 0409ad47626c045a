"""The one table of file formats, each recognized by its first bytes."""

from __future__ import annotations

import codecs
import re
from typing import IO, NamedTuple, Pattern

#: How many bytes `identify` needs.
HEAD_SIZE = 600


class Format(NamedTuple):
    name: str
    #: Completes "it is ...".
    description: str
    signature: Pattern[bytes]
    #: What to do with such a file when crossload cannot read it.
    next_step: str


def _format(name: str, description: str, signature: bytes, next_step: str = "") -> Format:
    return Format(name, description, re.compile(signature, re.S), next_step)


UNPACK = "Unpack it, and give the model file inside."
_OWN_LIBRARY = "Load it with the library that wrote it."

ZIP = _format("zip", "a zip archive", rb"PK(\x03\x04|\x05\x06|\x07\x08|00PK)", UNPACK)
#: Its magic number, pickled with any protocol.
OLD_CHECKPOINT = _format(
    "torch",
    "a torch checkpoint from before torch 1.6",
    rb"\x80[\x02-\x05](\x95.{8})?\x8a\x0al\xfc\x9cF\xf9 j\xa8P\x19",
)
#: Protocol 2 and later. Protocols 0 and 1 have no signature, and text can start as they do.
PICKLE = _format("pickle", "a pickle", rb"\x80[\x02-\x09]")
POSSIBLE_PICKLE = _format(
    "possible pickle", "text, or a pickle of protocol 0 or 1", rb"[(}\]]|c[\w.]+\r?\n[\w.]+\r?\n"
)
GZIP = _format("gzip", "a gzip archive", rb"\x1f\x8b\x08", UNPACK)
BZIP2 = _format("bz2", "a bzip2 archive", rb"BZh[1-9]", UNPACK)
XZ = _format("xz", "an xz archive", rb"\xfd7zXZ", UNPACK)
LZMA = _format("lzma", "an lzma archive", rb"\x5d\x00\x00", UNPACK)
ZLIB = _format("zlib", "zlib-compressed data", rb"\x78[\x01\x5e\x9c\xda]", UNPACK)
LZ4 = _format("lz4", "an lz4 archive", rb"\x04\x22\x4d\x18", UNPACK)
LFS_POINTER = _format(
    "git-lfs",
    "a Git LFS pointer, not the model",
    rb"version https://git-lfs",
    "Run `git lfs pull`.",
)
HTML = _format(
    "html",
    "an HTML page, not a model",
    rb"(\xef\xbb\xbf)?\s*<[!?A-Za-z]",
    "Download the file itself, not the page about it.",
)

UNRECOGNIZED = "unrecognized format (expected a zip, a torch checkpoint or a pickle)"
PICKLES = (PICKLE, POSSIBLE_PICKLE)
#: The start of a pickle, a zip, or gzip or zlib data in base64, and enough of it to be no digest.
BASE64_MODEL = re.compile(rb"(gA[I-X]|UEsDB|H4sI|eJ[w-z]|eF[4-7])[\w+/\\\n-]{100}")
#: The compressions that crossload reads, when a pickle is inside.
COMPRESSIONS = (GZIP, BZIP2, XZ, LZMA, ZLIB, LZ4)
#: The first match decides.
FORMATS = (
    _format("tar", "a tar archive", rb"(?!PK\x03\x04|\x80).{257}ustar(\x00|  \x00)", UNPACK),
    _format(
        "safetensors",
        "a safetensors file inside an archive or a stream",
        rb'.{4}\x00{4}\{"',
        "Unpack it, and give its path.",
    ),
    ZIP,
    OLD_CHECKPOINT,
    PICKLE,
    *COMPRESSIONS,
    LFS_POINTER,
    HTML,
    _format("7z", "a 7z archive", rb"7z\xbc\xaf\x27\x1c", UNPACK),
    _format("rar", "a RAR archive", rb"Rar!", UNPACK),
    _format("zstd", "a zstd archive", rb"\x28\xb5\x2f\xfd", UNPACK),
    _format(
        "old joblib",
        "a compressed file of joblib before 0.10, which crossload does not read",
        rb"ZF0x",
        "Load it with joblib, and save it again.",
    ),
    _format("hdf5", "an HDF5 file, which crossload does not read", rb"\x89HDF", _OWN_LIBRARY),
    _format("npy", "a numpy .npy file, which crossload does not read", rb"\x93NUMPY", _OWN_LIBRARY),
    _format("gguf", "a GGUF file, which crossload does not read", rb"GGUF", _OWN_LIBRARY),
    POSSIBLE_PICKLE,
)


def identify(head: bytes) -> Format | None:
    """The format of a file that starts with these bytes."""
    return next((format for format in FORMATS if format.signature.match(head)), None)


def head_of(stream: IO[bytes]) -> bytes:
    """The next bytes of a stream, without moving on."""
    position = stream.tell()
    head = stream.read(HEAD_SIZE)
    stream.seek(position)
    return head


def encoding_of(raw: bytes) -> str:
    """With the byte-order mark, if there is one."""
    if raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    return "utf-8-sig" if raw.startswith(codecs.BOM_UTF8) else "utf-8"
