"""A run's scratch folder, which the next run removes if this one is killed."""

import contextlib
import shutil
import uuid
from collections.abc import Iterator
from pathlib import Path

import filelock

from crossload.storage import store_folder


@contextlib.contextmanager
def scratch_folder() -> Iterator[Path]:
    """In the store, so that a saved model moves into the cache without a copy."""
    remove_abandoned()
    folder = store_folder() / "scratch" / uuid.uuid4().hex[:12]
    folder.parent.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(f"{folder}.lock"):
        folder.mkdir()
        try:
            yield folder
        finally:
            _remove(folder)


def remove_abandoned() -> int:
    """Return how many runs are still going on."""
    running = 0
    for folder in filter(Path.is_dir, (store_folder() / "scratch").glob("*")):
        try:
            with filelock.FileLock(f"{folder}.lock", blocking=False):
                _remove(folder)
        except filelock.Timeout:
            running += 1
    return running


def _remove(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    with contextlib.suppress(OSError):
        Path(f"{folder}.lock").unlink()
