"""Private temporary folders, which a later run removes if this one is killed.

A folder's name ends in a checksum of its start, which shows that crossload made it. A lock beside
it shows whether its run is still going on.
"""

import contextlib
import functools
import os
import re
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from crossload.storage import text_digest

_PREFIX = ".crossload-"
_NAME = re.compile(rf"(?:{re.escape(_PREFIX)})?([0-9a-f]{{8}})([0-9a-f]{{8}})")


@contextlib.contextmanager
def temporary_folder(parent: Path | None = None, *, prefix: str = _PREFIX) -> Iterator[Path]:
    """By default, among the system's temporary files."""
    import filelock

    parent = parent or Path(tempfile.gettempdir())
    parent.mkdir(parents=True, exist_ok=True)
    tidy_once(parent.absolute())
    token = secrets.token_hex(4)
    folder = parent / f"{prefix}{token}{_checksum(token)}"
    try:
        with filelock.FileLock(f"{folder}.lock"):
            try:
                folder.mkdir(0o700)
                yield folder
            finally:
                shutil.rmtree(folder, ignore_errors=True)
    finally:
        _remove_lock(folder)


def remove_abandoned(parent: Path) -> int:
    """Return how many folders are still in use."""
    import filelock

    in_use = 0
    names = os.listdir(parent) if os.access(parent, os.R_OK) and parent.is_dir() else ()
    for name in {name.removesuffix(".lock") for name in names if is_temporary(name)}:
        try:
            with filelock.FileLock(parent / f"{name}.lock", blocking=False):
                shutil.rmtree(parent / name, ignore_errors=True)
        except OSError:  # a held lock, or another user's
            in_use += 1
        else:
            _remove_lock(parent / name)
    return in_use


#: Listing a folder for each file that is written to it would take quadratic time.
tidy_once = functools.cache(remove_abandoned)


def is_temporary(name: str) -> bool:
    """Whether it names a temporary folder or its lock."""
    found = _NAME.fullmatch(name.removesuffix(".lock"))
    return bool(found and found[2] == _checksum(found[1]))


def _checksum(token: str) -> str:
    return text_digest(f"crossload {token}")[:8]


def _remove_lock(folder: Path) -> None:
    with contextlib.suppress(OSError):
        os.unlink(f"{folder}.lock")
