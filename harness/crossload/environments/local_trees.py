"""The content of a project that is installed from a path."""

import os
import subprocess
from collections.abc import Iterable, Iterator
from pathlib import Path

from crossload.storage import digest, file_digest

_LARGE_FILE = 20 * 10**6
_BUILD_FOLDERS = ("build", "dist")


def tree_digest(root: Path, leave_out: Iterable[Path] = ()) -> str:
    """Changes when any file that could end up in the package does."""
    if root.is_file():
        return file_digest(root)
    # A project that lies inside one of these folders must not be left out with it.
    left_out = [folder for folder in leave_out if not root.is_relative_to(folder)]
    entries = []
    for path in sorted(_tracked_by_git(root) or _walk(root)):
        parts = path.relative_to(root).parts
        if _is_by_product(parts) or any(map(path.is_relative_to, left_out)) or not path.is_file():
            continue
        status = path.stat()
        is_large = status.st_size > _LARGE_FILE
        entries.append(
            (parts, (status.st_size, status.st_mtime_ns) if is_large else file_digest(path))
        )
    return digest(entries)


def _is_by_product(parts: tuple[str, ...]) -> bool:
    return (
        parts[0] in _BUILD_FOLDERS
        or parts[0].startswith(".")
        or any(part == "__pycache__" or part.endswith(".egg-info") for part in parts)
    )


def _tracked_by_git(root: Path) -> set[Path]:
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    try:
        listed = subprocess.run(command, cwd=root, capture_output=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError):
        return set()
    paths = {root / os.fsdecode(name) for name in listed.split(b"\0") if name}
    submodules = [path for path in paths if path.is_dir()]
    return paths.union(*map(_walk, submodules))


def _walk(root: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(root):
        folders[:] = [
            name
            for name in folders
            if not name.startswith(".") and not Path(parent, name, "pyvenv.cfg").exists()
        ]
        yield from (Path(parent, name) for name in names)
