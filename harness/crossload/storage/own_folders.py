"""The store, and other folders that crossload can show to be its own. It deletes in no others."""

import contextlib
import os
import re
import shutil
from contextlib import AbstractContextManager
from pathlib import Path

from crossload.errors import BadInput
from crossload.storage import display
from crossload.storage.temporary import remove_abandoned, temporary_folder
from crossload.storage.writing import move_to_free_place, write_atomically

STORE_VARIABLE = "CROSSLOAD_STORE"

#: The folder that the variable names may be a whole disk, with anything on it.
_STORE_NAME = "crossload-store"
#: The first line is a standard one, for which backup programs skip the folder.
_MARK_FILE = "CACHEDIR.TAG"
_MARK = b"Signature: 8a477f597d28d172789f06886806bc55\n# crossload made this folder.\n"
_ENTRY = re.compile(r"([0-9a-f]{16}){1,2}(\.json|\.npy)?")


def store_location() -> Path:
    """The one place for environments and caches, shared by every project, tox and pytest."""
    if chosen := os.environ.get(STORE_VARIABLE):
        return Path(chosen, _STORE_NAME).expanduser().resolve()
    import platformdirs

    return platformdirs.user_cache_path("crossload", appauthor=False).resolve()


def store_folder() -> Path:
    """The store, to write to. It is made private once, so a user who opens it up is obeyed."""
    folder = store_location()
    if is_marked(folder):
        return folder
    if os.environ.get(STORE_VARIABLE):
        folder.parent.mkdir(0o700, parents=True, exist_ok=True)
        make_own_folder(folder, f"Move it, or set {STORE_VARIABLE} to another folder.")
    else:  # the system's own place for crossload, which may be a mounted volume
        folder.mkdir(0o700, parents=True, exist_ok=True)
        with contextlib.suppress(PermissionError):
            folder.chmod(0o700)
        write_atomically(folder / _MARK_FILE, _MARK)
    return folder


def cache_folder() -> Path:
    return store_folder() / "cache"


def scratch_folder() -> AbstractContextManager[Path]:
    """A run's own folder. In the store, so a saved model moves to the cache without a copy."""
    # Its name is short, since a job's sockets lie below it, and their paths have a limit.
    return temporary_folder(store_folder() / "scratch", prefix="")


def make_own_folder(folder: Path, advice: str) -> None:
    """A private one. `advice` is for a user who has something else under that name."""
    with temporary_folder(folder.parent) as new, contextlib.suppress(FileExistsError):
        (new / _MARK_FILE).write_bytes(_MARK)
        move_to_free_place(new, folder)
    if not is_marked(folder):
        raise BadInput(f"{display(folder)}: exists, and crossload did not make it.", advice)


def remove_own_folder(folder: Path) -> None:
    """By way of a temporary one, so that a killed run cannot leave it without its mark."""
    if is_marked(folder):
        with temporary_folder(folder.parent) as bin_folder:
            folder.rename(bin_folder / folder.name)


def is_marked(folder: Path) -> bool:
    try:
        return (folder / _MARK_FILE).read_bytes() == _MARK
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        return False


def entries_in(folder: Path) -> list[Path]:
    """What crossload put into a folder of the store: it names each entry by a digest."""
    return sorted(path for path in folder.glob("*") if _ENTRY.fullmatch(path.name))


def remove_entries(folder: Path) -> None:
    remove_abandoned(folder)
    for path in entries_in(folder):
        if path.is_dir():
            shutil.rmtree(path, ignore_errors=True)
        else:
            path.unlink(missing_ok=True)
    with contextlib.suppress(OSError):
        folder.rmdir()
