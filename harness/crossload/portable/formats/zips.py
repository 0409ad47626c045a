"""Reading a zip, and making sure that it is the whole file and has only one meaning."""

from __future__ import annotations

import contextlib
import functools
import struct
import zipfile
from typing import IO, Callable, Dict

from crossload.portable.errors import Damaged, OverLimit, Unreadable
from crossload.portable.formats import limits, signatures
from crossload.portable.formats.signatures import UNPACK

#: How to read each member, by its name.
Members = Dict[str, Callable[[], bytes]]

_END_RECORD = b"PK\x05\x06"
_JOINED = "Save each model to a file of its own."


def zip_members(stream: IO[bytes], resources: contextlib.ExitStack, depth: int) -> Members:
    if depth >= limits.MAX_NESTING:
        raise OverLimit(f"it nests archives more than {limits.MAX_NESTING} deep", UNPACK)
    archive = _open_whole(stream, resources)
    entries = [entry for entry in archive.infolist() if not entry.filename.endswith(("/", "\\"))]
    size = sum(entry.file_size for entry in entries)
    limits.check_size(size, len(entries))
    limits.check_ratio(size, sum(entry.compress_size for entry in entries))
    if any(entry.flag_bits & 1 for entry in entries):
        raise Unreadable("it is a zip with a password", UNPACK)
    has_checksums = any(entry.CRC for entry in entries)  # torch can be told to write none
    by_name: dict[str, zipfile.ZipInfo] = {}
    for entry in entries:
        name = entry.filename.replace("\\", "/").lstrip("/")
        first = by_name.setdefault(name, entry)
        if first is not entry and not (has_checksums and first.CRC == entry.CRC):
            raise Unreadable(
                f"it has two different members named {name}, so readers disagree on its content",
                "Zip it again with only the one that you want.",
            )
    if not has_checksums:
        for entry in entries:
            del entry.CRC  # zipfile then skips the comparison
    return {name: functools.partial(_read, archive, entry) for name, entry in by_name.items()}


def _open_whole(stream: IO[bytes], resources: contextlib.ExitStack) -> zipfile.ZipFile:
    """zipfile reads whichever zip ends last. In a truncated file, that can be a member."""
    start = stream.tell()
    if signatures.head_of(stream).startswith(
        (b"PK\x07\x08", b"PK00")
    ):  # a marker of split archives
        start += 4
    try:
        archive = resources.enter_context(zipfile.ZipFile(stream))
    except (zipfile.BadZipFile, ValueError, struct.error):
        raise Damaged("it is a truncated or damaged zip") from None
    except NotImplementedError as error:
        raise Unreadable(f"it uses a zip feature that Python lacks ({error})", UNPACK) from None
    first = min((entry.header_offset for entry in archive.infolist()), default=archive.start_dir)
    if first > start:
        stream.seek(max(start, first - 22))
        if stream.read(4) == _END_RECORD:
            raise Unreadable("it is several zips, one after another", _JOINED)
    if first != start:
        raise Damaged("it is a truncated or damaged zip")
    stream.seek(archive.start_dir)
    end = stream.read().rpartition(_END_RECORD)[2]
    following = signatures.identify(end[18 + int.from_bytes(end[16:18], "little") :])
    if following:
        raise Unreadable(f"its zip is followed by {following.description}", _JOINED)
    return archive


def _read(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> bytes:
    try:
        with archive.open(entry) as member:
            data = member.read(entry.file_size)
    except MemoryError:
        raise
    except RuntimeError as error:  # NotImplementedError too
        raise Unreadable(
            f"its member {entry.filename} cannot be unpacked ({error})", UNPACK
        ) from None
    except Exception as error:
        if getattr(error, "errno", None):
            raise
        raise Damaged(f"its member {entry.filename} is damaged ({error})") from None
    if len(data) != entry.file_size:
        raise Damaged(f"its member {entry.filename} is truncated")
    return data
