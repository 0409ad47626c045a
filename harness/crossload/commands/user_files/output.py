"""Put a verified copy into the user's folder, whole or not at all, and recognize it later."""

import contextlib
import os
from pathlib import Path

import msgspec

from crossload.environments.waiting import alone_with
from crossload.progress import Progress
from crossload.storage import digest, display, file_digest, named_files_below
from crossload.storage.own_folders import cache_folder
from crossload.storage.permissions import limit_access
from crossload.storage.writing import copy_path, move_to_free_place, staged, write_atomically

#: Changes when the file at a path is edited or replaced.
FileState = tuple[int, int, int]


class Receipt(msgspec.Struct):
    """Says where a copy came from. It is no evidence that the copy is right."""

    original: str
    #: A digest of the original's bytes, of crossload and of the options.
    made_of: str
    #: The encoded `Migrated`.
    migrated: str


def state_of(path: Path) -> FileState | None:
    if not os.path.lexists(path):
        return None
    status = path.lstat()
    return status.st_ino, status.st_size, status.st_mtime_ns


def receipt_for(target: Path) -> Receipt | None:
    """None unless crossload wrote these very bytes there."""
    with contextlib.suppress(OSError, msgspec.MsgspecError):
        if target.is_file() or target.is_dir():  # reading a pipe would block
            return msgspec.json.decode(_receipt_path(target, target).read_bytes(), type=Receipt)
    return None


def write_copy(
    source: Path, target: Path, receipt: Receipt, replacing: FileState | None, progress: Progress
) -> None:
    """Raise FileExistsError if anything is at `target` but the file that `replacing` describes."""
    # The receipt first: a copy without one would look like somebody else's file.
    write_atomically(_receipt_path(target, source), msgspec.json.encode(receipt))
    with staged(target) as new:
        copy_path(source, new)
        put_in_place(new, target, Path(receipt.original), replacing, progress)


def put_in_place(
    new: Path, target: Path, original: Path, replacing: FileState | None, progress: Progress
) -> None:
    """It is no more open than `original`, nor than the file that it replaces."""
    limit_access(new, target, [original, *([target] if replacing else [])])
    with alone_with(target.parent, progress, f"writes to {display(target.parent)}"):
        if replacing and state_of(target) == replacing:
            new.replace(target)
        else:
            move_to_free_place(new, target)


def _receipt_path(target: Path, content: Path) -> Path:
    """A folder is the same copy after the models inside it have got copies of their own."""
    if not content.is_dir():
        return cache_folder() / "receipts" / digest(target, file_digest(content))
    inside = (_receipt_path(target / n, Path(path)) for n, path in named_files_below(content))
    return cache_folder() / "receipts" / digest(target, [p.name for p in inside if not p.exists()])
