"""Opening a file by its content, through any zips and folders around it."""

from __future__ import annotations

import codecs
import contextlib
import io
import os
import posixpath
import shutil
import zipfile
from pathlib import Path
from typing import IO, Any, Union

from crossload.portable.errors import Damaged, Inaccessible, Unreadable, Unrecognized
from crossload.portable.formats import limits, signatures
from crossload.portable.formats.zips import Members, zip_members

#: A folder or a zip; otherwise one stream.
Content = Union[Members, IO[bytes]]


def locate(path: str | os.PathLike[str]) -> Path:
    """Accept `model` for `model.zip`, as some libraries do."""
    given = Path(path)
    options = [Path(f"{given}{ending}") for ending in (".zip", ".zip.zip", ".pkl")]
    # A folder of the same name may lie beside the model.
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
        raise Inaccessible("there is no such file")
    return open_stream(resources.enter_context(path.open("rb")), resources)


def is_checkpoint(members: Members) -> bool:
    """Whether torch wrote these members. Any zip may have a file named data.pkl."""
    return "data.pkl" in members and ("version" in members or ".data/version" in members)


def write_clean_copy(source: str, target: Path) -> None:
    """Write the model as its library saved it, without any zip or folder added around it."""
    with contextlib.ExitStack() as resources:
        content = open_content(source, resources)
        if not isinstance(content, dict):
            with target.open("wb") as copy:
                shutil.copyfileobj(content, copy)
            return
        if is_checkpoint(content) and _is_as_saved(source, content):
            shutil.copyfile(source, target)
            return
        top = "archive/" if is_checkpoint(content) else ""  # torch requires a top folder
        with zipfile.ZipFile(target, "w") as archive:
            for name, read in content.items():
                data = read()
                has_mark = name == "data" and data.startswith(codecs.BOM_UTF8)
                archive.writestr(top + name, data[3:] if has_mark else data)


def only_member_of(path: Path) -> str:
    """Return the name of the one file in a zip, or "" if it is no such zip."""
    if not path.is_file() or not zipfile.is_zipfile(path):
        return ""
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if name[-1:] != "/" and not _is_metadata(name)]
    return names[0] if len(names) == 1 else ""


def _is_as_saved(source: str, members: Members) -> bool:
    """Whether it is a zip of just these members in one folder, none of them compressed."""
    if not os.path.isfile(source):
        return False
    with zipfile.ZipFile(source) as archive:
        entries = archive.infolist()
    is_stored = all(entry.compress_type == zipfile.ZIP_STORED for entry in entries)
    return is_stored and [entry.filename.partition("/")[2] for entry in entries] == list(members)


def open_stream(stream: IO[bytes], resources: contextlib.ExitStack, depth: int = 0) -> Content:
    """A zip's members, or a stream that may be a pickle, compressed or not."""
    head = signatures.head_of(stream)
    found = signatures.identify(head)
    if not head:
        raise Damaged("it is empty")
    if found is None:
        raise Unrecognized(signatures.UNRECOGNIZED)
    if found is signatures.ZIP:
        return _unwrap(zip_members(stream, resources, depth), resources, depth)
    if found in (*signatures.PICKLES, *signatures.COMPRESSIONS, signatures.OLD_CHECKPOINT):
        return stream
    error = Unrecognized if found is signatures.HTML else Unreadable
    raise error(f"it is {found.description}", found.next_step)


def open_member(members: Members, name: str, resources: contextlib.ExitStack) -> Content:
    """A member that is an archive itself, even if a tool has unpacked it into a folder."""
    if name in members:
        return open_stream(io.BytesIO(members[name]()), resources, depth=1)
    return _unwrap(_below(members, f"{name}/"), resources, 1)


def _folder_members(folder: Path) -> Members:
    members: Members = {}
    size = 0
    for parent, _, names in os.walk(folder):
        for path in filter(Path.is_file, (Path(parent, name) for name in sorted(names))):
            members[path.relative_to(folder).as_posix()] = path.read_bytes
            size += path.stat().st_size
            limits.check_size(size, len(members))
    return members


def _unwrap(members: Members, resources: contextlib.ExitStack, depth: int) -> Content:
    """Drop what file managers add, then any top folder, then a zip around a single file."""
    members = {name: read for name, read in members.items() if not _is_metadata(name)}
    top = posixpath.commonpath(list({name.rpartition("/")[0] for name in members}) or [""])
    members = _below(members, f"{top}/") if top else members
    if len(members) == 1 and "data" not in members:
        (read,) = members.values()
        return open_stream(io.BytesIO(read()), resources, depth + 1)
    return members


def _is_metadata(name: str) -> bool:
    if "__MACOSX" in name and "__MACOSX" in name.split("/"):
        return True
    last = name.rpartition("/")[2]
    return last[:2] == "._" or last in (".DS_Store", "Thumbs.db")


def _below(members: Members, prefix: str) -> Members:
    return {name[len(prefix) :]: read for name, read in members.items() if name.startswith(prefix)}
