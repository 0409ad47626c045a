"""Put a verified copy into the user's folder, whole or not at all."""

import contextlib
import platform
import shutil
from pathlib import Path

from crossload.environments.waiting import alone_with
from crossload.progress import Progress
from crossload.storage import copy_folder, digest, display, store_folder


def write_copy(source: Path, target: Path, progress: Progress) -> None:
    """`source` is a file or a folder. What a killed run left of the same copy is removed."""
    # Only runs that share the lock below share this name, so what lies there is nobody's.
    mark = digest(platform.node(), store_folder())[:8]
    partial = target.with_name(f".{target.name}.{mark}.partial")
    target.parent.mkdir(parents=True, exist_ok=True)
    with alone_with(target.parent, progress, f"writes to {display(target.parent)}"):
        _remove(partial)
        try:
            (copy_folder if source.is_dir() else shutil.copyfile)(source, partial)
            partial.replace(target)
        finally:
            with contextlib.suppress(OSError):
                _remove(partial)


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
