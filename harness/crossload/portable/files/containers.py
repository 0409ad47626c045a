"""Opening a file by its content, in whatever wrapping people passed it on."""

from __future__ import annotations

import contextlib
import functools
import io
import os
import posixpath
import shutil
import zipfile
from pathlib import Path
from typing import IO, Any, Callable, Dict, Union

from crossload.portable.errors import Unreadable

MAX_UNPACKED = 16 * 10**9
MAX_MEMBERS = 200_000
MAX_NESTING = 4
#: A member above this size may not unpack to more than `MAX_RATIO` times its packed size.
RATIO_FREE_SIZE = 256 * 10**6
MAX_RATIO = 100

#: How to read each member, by its name.
Members = Dict[str, Callable[[], bytes]]
#: A folder or a zip; else one plain stream.
Content = Union[Members, IO[bytes]]

_UNPACK = "Unpack it, and give the model file inside."
_NOT_MODELS = (
    (b"version https://git-lfs", "a Git LFS pointer, not the model", "Run `git lfs pull`."),
    (b"7z\xbc\xaf\x27\x1c", "a 7z archive", _UNPACK),
    (b"Rar!", "a RAR archive", _UNPACK),
    (b"\x1f\x8b", "a gzip archive", _UNPACK),
    (b"BZh", "a bzip2 archive", _UNPACK),
    (b"\xfd7zXZ", "an xz archive", _UNPACK),
    (b"\x28\xb5\x2f\xfd", "a zstd archive", _UNPACK),
    (b"\x89HDF", "an HDF5 file, which crossload does not read", "Use the library that wrote it."),
)


def locate(path: str | os.PathLike[str]) -> Path:
    """As stable-baselines does, take `model` for `model.zip`."""
    given = Path(path)
    options = [Path(f"{given}{ending}") for ending in (".zip", ".zip.zip", ".pkl")]
    # RL Zoo keeps a folder with the model's own name beside it.
    if given.is_file() or (given.is_dir() and (given / "data").exists()):
        return given
    return next((option for option in options if option.is_file()), given)


def open_content(source: Any, resources: contextlib.ExitStack) -> Content:
    if hasattr(source, "read"):
        return open_stream(source if source.seekable() else io.BytesIO(source.read()), resources)
    path = locate(source)
    if path.is_dir():
        return _unwrap(_folder_members(path), resources, 0)
    if not path.is_file():
        raise Unreadable("there is no such file", "Check the path.")
    return open_stream(resources.enter_context(path.open("rb")), resources)


def write_clean_copy(source: str, target: Path) -> None:
    """The model as its library wrote it, less any wrapping that came later."""
    with contextlib.ExitStack() as resources:
        content = open_content(source, resources)
        if not isinstance(content, dict):
            with target.open("wb") as copy:
                shutil.copyfileobj(content, copy)
            return
        top = "archive/" * ("data.pkl" in content)  # torch wants one
        with zipfile.ZipFile(target, "w") as archive:
            for name, read in content.items():
                data = read()
                archive.writestr(
                    top + name, data[3:] if name == "data" and data[:3] == b"\xef\xbb\xbf" else data
                )


def open_stream(stream: IO[bytes], resources: contextlib.ExitStack, depth: int = 0) -> Content:
    position = stream.tell()
    start = stream.read(600)
    stream.seek(position)
    if start.startswith(b"PK"):
        return _unwrap(zip_members(stream, resources, depth), resources, depth)
    if not start:
        raise Unreadable("it is empty")
    for signature, what, next_step in _NOT_MODELS:
        if start.startswith(signature):
            raise Unreadable(f"it is {what}", next_step)
    if start[257:262] == b"ustar":
        raise Unreadable("it is a tar archive", _UNPACK)
    if start.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<"):
        raise Unreadable(
            "it is an HTML page, not a model", "Download the file itself, not the page about it."
        )
    return stream


def open_member(members: Members, name: str, resources: contextlib.ExitStack) -> Content:
    """A member that is an archive itself, even where an eager tool has unpacked that too."""
    if name in members:
        return open_stream(io.BytesIO(members[name]()), resources, depth=1)
    return _unwrap(_below(members, f"{name}/"), resources, 1)


def zip_members(stream: IO[bytes], resources: contextlib.ExitStack, depth: int) -> Members:
    if depth >= MAX_NESTING:
        raise Unreadable(f"it nests archives more than {MAX_NESTING} deep", _UNPACK)
    try:
        archive = resources.enter_context(zipfile.ZipFile(stream))
    except zipfile.BadZipFile:
        raise Unreadable("it is a truncated or damaged zip") from None
    entries = [entry for entry in archive.infolist() if not entry.filename.endswith("/")]
    _check_size(len(entries), sum(entry.file_size for entry in entries))
    packed = max(1, sum(entry.compress_size for entry in entries))
    if sum(entry.file_size for entry in entries) > max(RATIO_FREE_SIZE, MAX_RATIO * packed):
        raise Unreadable(f"it unpacks to over {MAX_RATIO} times its size, past the limit", _UNPACK)
    if any(entry.flag_bits & 1 for entry in entries):
        raise Unreadable("it is a zip with a password", _UNPACK)
    return {e.filename.replace("\\", "/"): functools.partial(_read, archive, e) for e in entries}


def _read(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> bytes:
    try:
        with archive.open(entry) as member:
            return member.read(entry.file_size)
    except Exception as error:
        raise Unreadable(f"its member {entry.filename} is damaged ({error})") from None


def _folder_members(folder: Path) -> Members:
    members: Members = {}
    size = 0
    for parent, _, names in os.walk(folder):
        for path in filter(Path.is_file, (Path(parent, name) for name in sorted(names))):
            members[path.relative_to(folder).as_posix()] = path.read_bytes
            size += path.stat().st_size
            _check_size(len(members), size)
    return members


def _check_size(members: int, size: int) -> None:
    if members > MAX_MEMBERS or size > MAX_UNPACKED:
        raise Unreadable(
            f"it unpacks past the limit of {MAX_UNPACKED // 10**9} GB or {MAX_MEMBERS} members",
            "Give one model at a time.",
        )


def _unwrap(members: Members, resources: contextlib.ExitStack, depth: int) -> Content:
    """Drop what file managers add, then any top folder, then a zip around a single file."""
    members = {name: read for name, read in members.items() if not _is_litter(name)}
    top = posixpath.commonpath([posixpath.dirname(name.lstrip("/")) for name in members] or [""])
    members = _below(members, f"{top}/") if top else members
    if len(members) == 1 and not members.keys() & {"data", "data.pkl"}:
        (read,) = members.values()
        return open_stream(io.BytesIO(read()), resources, depth + 1)
    return members


def _is_litter(name: str) -> bool:
    parts = name.split("/")
    return (
        "__MACOSX" in parts or parts[-1].startswith("._") or parts[-1] in (".DS_Store", "Thumbs.db")
    )


def _below(members: Members, prefix: str) -> Members:
    return {name[len(prefix) :]: read for name, read in members.items() if name.startswith(prefix)}
