"""Detect changes in a project that is installed from a local folder.

Watched are the files that git does not ignore, those that the last build packaged, and everything
in a package folder, ignored or not. Other ignored folders, which can be huge, are never listed.
"""

import os
import tarfile
import tomllib
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath

import msgspec

from crossload.environments.git import ask_git
from crossload.storage import digest, file_digest

_LARGE_FILE = 20 * 10**6
_BUILD_FOLDERS = ("build", "dist")
_TOOL_FOLDERS = (
    "__pycache__",
    ".crossload",
    ".git",
    ".hypothesis",
    ".ipynb_checkpoints",
    ".mypy_cache",
    ".pytest_cache",
    ".ruff_cache",
    ".tox",
)


class Packaged(msgspec.Struct, frozen=True):
    """The files of a project that its last build used, relative to the project."""

    in_sdist: tuple[str, ...] = ()
    in_wheel: tuple[str, ...] = ()


def packaged_files(root: Path, sdist: Path, wheel: Path) -> Packaged:
    with tarfile.open(sdist) as archive:
        names = [name.partition("/")[2] for name in archive.getnames()]
    sizes = {name: (root / name).stat().st_size for name in names if (root / name).is_file()}
    # A backend can move a file to any folder of the wheel, so match on name and size.
    with zipfile.ZipFile(wheel) as built:
        shipped = {(PurePosixPath(m.filename).name, m.file_size) for m in built.infolist()}
    in_wheel = [name for name, size in sizes.items() if (PurePosixPath(name).name, size) in shipped]
    return Packaged(tuple(sizes), tuple(in_wheel))


def edited_since(
    start_ns: int, root: Path, leave_out: Iterable[Path], packaged: Packaged, sdist: Path
) -> bool:
    """Whether a watched file changed during a build in a way that the sdist does not have."""
    watched = _watched_files(root, leave_out, packaged)
    recent = {name for name in watched if (root / name).stat().st_ctime_ns >= start_ns}
    if not recent:
        return False
    with tarfile.open(sdist) as archive:
        for member in archive:
            name = member.name.partition("/")[2]
            if name in recent and member.isfile():
                file = archive.extractfile(member)
                if file and file.read() == (root / name).read_bytes():
                    recent.remove(name)
    return bool(recent)


def tree_digest(
    root: Path, leave_out: Iterable[Path] = (), packaged: Packaged | None = None
) -> str:
    """Changes whenever a build could differ. `packaged` is None for an editable install."""
    if root.is_file():
        return file_digest(root)
    files = [(name, _signature(root / name)) for name in _watched_files(root, leave_out, packaged)]
    return digest(files, _version_inputs(root) if packaged else None)


def _signature(path: Path) -> object:
    status = path.stat()
    if status.st_size <= _LARGE_FILE and os.access(path, os.R_OK):
        return file_digest(path)
    # A copy can keep the modification time, but not the change time.
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino


def _version_inputs(root: Path) -> object:
    """What a tool such as setuptools-scm derives a version from, unless the version is static."""
    try:
        if "version" in tomllib.loads((root / "pyproject.toml").read_text("utf-8"))["project"]:
            return None
    except (OSError, ValueError, KeyError):
        pass
    forced = {name: value for name, value in os.environ.items() if "PRETEND_VERSION" in name}
    is_dirty = bool(ask_git(root, "status", "--porcelain", "-uno"))
    return ask_git(root, "show-ref", "--head", "--tags"), forced, is_dirty


def _watched_files(root: Path, leave_out: Iterable[Path], packaged: Packaged | None) -> list[str]:
    # A project that lies inside one of these folders must not be left out with it.
    left_out = tuple(
        f"{folder.relative_to(root).as_posix()}/"
        for folder in leave_out
        if folder.is_relative_to(root) and folder != root
    )
    visible = {name for name in _visible_files(root) if not _is_top_level_clutter(name)}
    # A new module or package can be picked up by the next build, even if git ignores it.
    patterns = ("*.py", "*/__init__.py", "src/*.py", "src/*/__init__.py")
    modules = {path.relative_to(root).as_posix() for p in patterns for path in root.glob(p)}
    in_packages: Iterable[str]
    if packaged:
        in_packages, in_wheel = packaged.in_wheel, set(packaged.in_wheel)
    else:
        in_packages = [name for name in visible | modules if name.endswith((".py", ".so", ".pyd"))]
        in_wheel = set()
    folders = {name.rpartition("/")[0] for name in in_packages} - {""}
    names = {*visible, *modules, *(packaged.in_sdist if packaged else ())}
    for folder in folders:
        if not any(str(parent) in folders for parent in PurePosixPath(folder).parents):
            names.update(_walk(root, folder))
    return sorted(
        name
        for name in names
        if not f"{name}/".startswith(left_out)
        and not any(map(_is_tool_folder, name.split("/")))
        and (name in in_wheel or not name.endswith(".log"))
        and os.path.isfile(os.path.join(root, name))
    )


def _is_top_level_clutter(name: str) -> bool:
    return name.startswith(".") or name.partition("/")[0] in _BUILD_FOLDERS


def _is_tool_folder(name: str) -> bool:
    return name in _TOOL_FOLDERS or name.endswith(".egg-info")


def _visible_files(root: Path) -> Iterator[str]:
    """The files that git does not ignore; outside a repository, all files."""
    listed = ask_git(root, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    for name in filter(None, listed.split("\0")) if listed else os.listdir(root):
        if not os.path.isdir(os.path.join(root, name)):
            yield name
        elif not _is_top_level_clutter(name):
            yield from _walk(root, name.rstrip("/"))  # also a submodule or a linked folder


def _walk(root: Path, folder: str) -> Iterator[str]:
    seen = set()
    for parent, folders, names in os.walk(root / folder, followlinks=True):
        real = os.path.realpath(parent)
        if real in seen or "pyvenv.cfg" in names or "conda-meta" in folders:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not _is_tool_folder(name))
        prefix = Path(parent).relative_to(root).as_posix()
        yield from (f"{prefix}/{name}" for name in names)
