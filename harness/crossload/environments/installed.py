"""An environment that is ready to run workers, and what is installed in it."""

import json
import os
import re
import urllib.parse
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import canonicalize_name

from crossload.environments.interpreters import probe
from crossload.environments.local_trees import tree_digest
from crossload.errors import BadInput, MissingInterpreter
from crossload.matrix.definition import Matrix
from crossload.matrix.requirements import unmet
from crossload.storage import digest, display

_METADATA_FOLDER = re.compile(r"([^-]+)(?:-([^-]+))?.*\.(?:dist|egg)-info")


@dataclass(frozen=True, eq=False)
class ReadyEnvironment:
    name: str
    executable: Path
    python: str
    packages: dict[str, str]
    #: Changes with the interpreter, any installed version, and the content of a local tree.
    fingerprint: str
    #: Where its own files lie; those are told apart by size and time rather than by content.
    prefixes: tuple[str, ...]
    #: Whether it is the user's own, and so must not even gain a .pyc file.
    is_borrowed: bool = False
    #: The packages that were built from a local folder.
    working_trees: tuple[str, ...] = ()

    @property
    def versions(self) -> dict[str, str]:
        return {**self.packages, "python": self.python}

    def lacks(self, requires: Iterable[str]) -> str | None:
        return unmet(requires, self.python, self.packages)


def installed_packages(folders: Iterable[Path]) -> dict[str, str]:
    packages: dict[str, str] = {}
    for folder in filter(Path.is_dir, folders):
        for name in sorted(os.listdir(folder)):
            if found := _METADATA_FOLDER.fullmatch(name):
                version = found[2] or _version_in(folder / name / "PKG-INFO")
                packages.setdefault(canonicalize_name(found[1]), version)
    return packages


def borrow(name: str, executable: Path, matrix: Matrix) -> ReadyEnvironment:
    """An existing environment, as it is."""
    if executable.is_dir():
        executable = python_of(executable)
    if not executable.exists():
        raise MissingInterpreter(
            f"{display(executable)} does not exist.",
            f"Create that environment, or mend `interpreter` in {display(matrix.path)}.",
        )
    python = probe(executable)
    if python is None or tuple(map(int, python.version.split(".")[:2])) < (3, 7):
        raise BadInput(
            f"{display(matrix.path)}: the interpreter of {name}, {display(executable)}, "
            "does not run as Python 3.7 or later.",
            "Give the path of an environment's python.",
        )
    folders = [Path(entry) for entry in python.search_path if os.path.isdir(entry)]
    trees = {folder for folder in folders if not _is_installed_code(folder, python.prefixes)}
    trees.update(tree for folder in folders for tree in _editable_projects(folder))
    content = [tree_digest(tree, matrix.own_folders) for tree in sorted(trees) if tree.exists()]
    packages = installed_packages(folders)
    fingerprint = digest(executable, python.build, python.search_path, packages, content)
    return ReadyEnvironment(
        name, executable, python.version, packages, fingerprint, python.prefixes, is_borrowed=True
    )


def python_of(virtual_environment: Path) -> Path:
    return virtual_environment / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def _is_installed_code(folder: Path, prefixes: tuple[str, ...]) -> bool:
    return folder.name.endswith("-packages") or any(map(folder.is_relative_to, prefixes))


def _editable_projects(folder: Path) -> Iterable[Path]:
    from urllib.request import url2pathname

    for record in folder.glob("*.dist-info/direct_url.json"):
        origin = json.loads(record.read_bytes())
        if origin.get("dir_info", {}).get("editable"):
            yield Path(url2pathname(urllib.parse.urlsplit(origin["url"]).path))


def _version_in(metadata: Path) -> str:
    text = metadata.read_text(errors="replace") if metadata.is_file() else ""
    found = re.search(r"^Version: (\S+)", text, re.MULTILINE)
    return found[1] if found else "0"
