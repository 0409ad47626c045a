"""Wait for a lock that another run holds."""

import contextlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path

import filelock

from crossload.progress import Progress
from crossload.storage import digest
from crossload.storage.own_folders import store_folder


@contextlib.contextmanager
def holding(
    acquire: Callable[..., AbstractContextManager[object]], progress: Progress, what: str
) -> Iterator[None]:
    held = None
    try:
        held = acquire(blocking=False)
    except filelock.Timeout:
        with progress.step(f"waiting for another run that {what}"):
            while held is None:  # in short waits, so that Ctrl-C gets through
                with contextlib.suppress(filelock.Timeout):
                    held = acquire(timeout=0.25)
    with held:
        yield


def alone_with(folder: Path, progress: Progress, what: str) -> AbstractContextManager[None]:
    """Lock a folder. The lock file is in the store, so that none is left in the project."""
    path = store_folder() / "turns" / f"{digest(folder.resolve())}.lock"
    path.parent.mkdir(parents=True, exist_ok=True)
    return holding(filelock.FileLock(path).acquire, progress, what)
