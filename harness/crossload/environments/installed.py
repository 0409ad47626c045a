"""An environment that is ready to run workers, and what is installed in it."""

import contextlib
import json
import os
import urllib.parse
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
from packaging.utils import canonicalize_name

from crossload.environments.interpreters import probe
from crossload.environments.local_trees import tree_digest
from crossload.errors import BadInput, MissingInterpreter
from crossload.matrix.definition import Matrix
from crossload.matrix.environment import CURRENT, join_python, unmet
from crossload.portable.protocol import SEARCH_PATH
from crossload.storage import digest, display
from crossload.storage.own_folders import cache_folder
from crossload.storage.writing import write_atomically

_METADATA_SUFFIXES = (".dist-info", ".egg-info")
_USER_SITE_VARIABLES = ("PYTHONUSERBASE", "PYTHONNOUSERSITE")
_SEARCH_VARIABLES = (*_USER_SITE_VARIABLES, "PYTHONPATH", "PYTHONHOME", "PYTHONPLATLIBDIR")


@dataclass(frozen=True, eq=False)
class ReadyEnvironment:
    name: str
    executable: Path
    python: str
    packages: dict[str, str]
    #: Changes with the interpreter, any installed version, and the content of a local tree.
    fingerprint: str
    #: The folders of its own files, whose changes are detected by size and time, not content.
    prefixes: tuple[str, ...]
    #: Whether it is the user's own, and so must not even gain a .pyc file.
    is_borrowed: bool = False
    #: The packages that were built from a local folder.
    working_trees: tuple[str, ...] = ()
    #: The matrix's `env`, for every process that runs a case.
    variables: tuple[tuple[str, str], ...] = ()
    #: "" for CPython with the GIL.
    flavor: str = ""
    #: The packages that were built from git, each with its commit.
    commits: tuple[tuple[str, str], ...] = ()
    #: For the user's own: what makes a worker import what their Python does.
    search_variables: tuple[tuple[str, str], ...] = ()

    @property
    def python_request(self) -> str:
        """What a matrix would write to get such a Python."""
        return join_python(".".join(self.python.split(".")[:2]), self.flavor)

    def with_variables(self, variables: tuple[tuple[str, str], ...]) -> "ReadyEnvironment":
        if not variables:
            return self
        return replace(self, variables=variables, fingerprint=digest(self.fingerprint, variables))

    @property
    def versions(self) -> dict[str, str]:
        return {**self.packages, "python": self.python}

    def lacks(self, requires: Iterable[str]) -> str | None:
        return unmet(requires, self.python, self.packages)


def installed_packages(folders: Iterable[Path]) -> dict[str, str]:
    """The version of each package. Reading metadata is slow, so the answer is cached."""
    entries = [
        os.path.join(folder, name)
        for folder in filter(Path.is_dir, folders)
        for name in sorted(os.listdir(folder))
        if name.endswith(_METADATA_SUFFIXES)
    ]
    if not entries:
        return {}
    key = Path("packages", digest(entries, list(map(_stamp, entries))))
    with contextlib.suppress(OSError, msgspec.MsgspecError):
        return msgspec.json.decode((cache_folder() / key).read_bytes(), type=dict[str, str])
    packages = _read_metadata(entries)
    with contextlib.suppress(OSError):
        write_atomically(cache_folder() / key, msgspec.json.encode(packages))
    return packages


def _stamp(entry: str) -> tuple[int, int] | None:
    for path in (f"{entry}/METADATA", f"{entry}/PKG-INFO", entry):
        with contextlib.suppress(OSError):
            status = os.stat(path)
            return status.st_size, status.st_mtime_ns
    return None


def _read_metadata(entries: list[str]) -> dict[str, str]:
    from importlib.metadata import Distribution

    packages: dict[str, str] = {}
    for entry in entries:
        # Damaged metadata reads as a package that is not installed.
        with contextlib.suppress(OSError, TypeError, ValueError):
            metadata = Distribution.at(entry).metadata
            if "Name" in metadata and "Version" in metadata:
                packages.setdefault(canonicalize_name(metadata["Name"]), metadata["Version"])
    return packages


def installed_sizes(environment: ReadyEnvironment) -> dict[str, int]:
    """The bytes that each package takes, according to its own list of files."""
    from importlib.metadata import distributions

    python = probe(environment.executable)
    return {
        canonicalize_name(package.name): sum(file.size or 0 for file in package.files or ())
        for package in distributions(path=list(python.search_path if python else ()))
        if package.name
    }


def borrow(
    name: str, executable: Path, matrix: Matrix, variables: tuple[tuple[str, str], ...] = ()
) -> ReadyEnvironment:
    """Describe an existing environment, without changing it."""
    if executable.is_dir():
        executable = python_of(executable)
    if not executable.exists():
        raise MissingInterpreter(
            f"{display(executable)} does not exist.",
            f"Create that environment, or correct `interpreter` in {display(matrix.path)}.",
        )
    # PYTHONPATH is meant for the Python in use. It would give an old one today's code.
    names = _SEARCH_VARIABLES if name == CURRENT else _USER_SITE_VARIABLES
    python = probe(
        executable, {n: os.environ[n] for n in names if n in os.environ} | dict(variables)
    )
    if python is None or tuple(map(int, python.version.split(".")[:2])) < (3, 7):
        raise BadInput(
            f"{display(matrix.path)}: the interpreter of {name}, {display(executable)}, "
            "does not run as Python 3.7 or later.",
            "Give the path of an environment's python.",
        )
    folders = [Path(entry) for entry in python.search_path if os.path.isdir(entry)]
    trees = {folder for folder in folders if not _is_installed_code(folder, python.prefixes)}
    # Such a folder can be a whole home. The cache watches what a job takes from it.
    trees -= set(map(Path, dict(python.search_variables).get("PYTHONPATH", "").split(os.pathsep)))
    trees.update(tree for folder in folders for tree in _editable_projects(folder))
    content = [tree_digest(tree, matrix.own_folders) for tree in sorted(trees) if tree.exists()]
    packages = installed_packages(folders)
    fingerprint = digest(
        python.program, python.build, python.search_path, python.search_variables, packages, content
    )
    return ReadyEnvironment(
        name,
        python.program,
        python.version,
        packages,
        fingerprint,
        python.prefixes,
        is_borrowed=True,
        flavor=python.flavor,
        search_variables=(*python.search_variables, (SEARCH_PATH, json.dumps(python.search_path))),
    ).with_variables(variables)


def python_of(virtual_environment: Path) -> Path:
    return virtual_environment / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def site_packages(virtual_environment: Path) -> list[Path]:
    pattern = "Lib/site-packages" if os.name == "nt" else "lib/*/site-packages"
    return list(virtual_environment.glob(pattern))


def _is_installed_code(folder: Path, prefixes: tuple[str, ...]) -> bool:
    return folder.name.endswith("-packages") or any(map(folder.is_relative_to, prefixes))


def _editable_projects(folder: Path) -> Iterable[Path]:
    from urllib.request import url2pathname

    for record in folder.glob("*.dist-info/direct_url.json"):
        origin = json.loads(record.read_bytes())
        if origin.get("dir_info", {}).get("editable"):
            yield Path(url2pathname(urllib.parse.urlsplit(origin["url"]).path))
