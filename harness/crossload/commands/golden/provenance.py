"""Record an environment, with the commit of each package that did not come from an index."""

import csv
import datetime
import json
import os
import platform
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from importlib.metadata import Distribution, distributions
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from packaging.utils import canonicalize_name
from packaging.version import Version

import crossload
from crossload.environments.git import ask_git, commit_named
from crossload.environments.installed import ReadyEnvironment
from crossload.environments.interpreters import probe
from crossload.environments.local_trees import tree_digest
from crossload.environments.uv import UvFailed, run_uv
from crossload.errors import BadInput, CrossloadError
from crossload.golden.manifest import Provenance, Source
from crossload.matrix.definition import Matrix
from crossload.matrix.environment import Environment
from crossload.storage import digest
from crossload.storage.temporary import temporary_folder

#: What setuptools-scm and its kin write into a package while it is built.
_GENERATED = ("_version.py",)


@dataclass(frozen=True)
class Tree:
    """A package that was built from a local folder."""

    name: str
    version: str
    folder: Path
    #: As in the matrix, unless that would name a folder of this machine.
    written: str
    #: Empty outside git.
    commit: str
    #: The files in which it differs from that commit.
    changes: list[str]


def trees_of(matrix: Matrix, environment: Environment, ready: ReadyEnvironment) -> list[Tree]:
    """Those that crossload built, and the project's own editable installs."""
    installed, trees = _unpublished(ready), []

    def add(name: str, folder: Path, written: str, endings: list[str]) -> None:
        commit = commit_named(folder, "HEAD") if ask_git(folder, "ls-files", ".") else ""
        changes = sorted(_changes(folder, matrix.own_folders, tuple(endings))) if commit else []
        trees.append(Tree(name, ready.packages[name], folder, written, commit, changes))

    folders = [package for package in environment.local_packages if package.path.is_dir()]
    for name, package in zip(ready.working_trees, folders, strict=False):
        is_relative = not (os.path.isabs(package.written) or package.written.startswith("~"))
        files = _files_of(installed[name]) if name in installed else []
        add(name, package.path, package.written * is_relative, [f"/{file}" for file, _ in files])
    for name, found in installed.items():
        folder = _editable_folder(found)
        if folder and folder.is_relative_to(matrix.project_folder.resolve()):
            add(
                name,
                folder,
                Path(os.path.relpath(folder, matrix.folder.resolve())).as_posix(),
                [".py"],
            )
    return trees


def _changes(folder: Path, own_folders: list[Path], endings: tuple[str, ...]) -> Iterator[str]:
    """Cases, locks and golden models are not the library, and nor is a stray file beside it.

    `endings` are those of the paths that are packaged.
    """
    top = Path(ask_git(folder, "rev-parse", "--show-toplevel")).resolve()
    status = ask_git(folder, "status", "--porcelain", "-z", "-uall", "--no-renames", ".")
    own = [path for path in own_folders if not folder.is_relative_to(path)]
    for entry in filter(None, status.split("\0")):
        name = entry[3:]
        is_packaged = f"/{name}".endswith(endings) and Path(name).name not in _GENERATED
        is_own = any((top / name).is_relative_to(path) for path in own)
        if not is_own and (is_packaged or not entry.startswith("??")):
            yield name


def differences_from_release(tree: Tree, ready: ReadyEnvironment, matrix: Matrix) -> list[str]:
    """Its modules that are not those of the published version. None are if there is no such one."""
    built = _unpublished(ready).get(tree.name)
    with temporary_folder() as folder:
        options = ("--no-deps", "--python", ready.executable, "--target", folder / "release")
        try:
            run_uv("pip", "install", *options, f"{tree.name}=={tree.version}", cwd=matrix.folder)
        except UvFailed as failure:
            if "No solution found" in str(failure):
                return []
            raise CrossloadError(
                f"It is not known whether {tree.name} {tree.version} is published: {failure}",
                "Tag the commit, or name the folder with --as NAME.",
            ) from None
        released = {
            path.relative_to(folder / "release").as_posix(): path.read_bytes().splitlines()
            for path in (folder / "release").rglob("*.py")
        }
    roots = [Path(str(built.locate_file("")))] if built else []
    roots += [tree.folder, tree.folder / "src"]  # for an editable install
    names = {*released, *(name for name, _ in (_files_of(built) if built else ()) if "/" in name)}

    def own(name: str) -> list[bytes] | None:
        found = (root / name for root in roots if (root / name).is_file())
        return next((path.read_bytes().splitlines() for path in found), None)

    modules = (n for n in names if n.endswith(".py") and Path(n).name not in _GENERATED)
    return sorted(name for name in modules if own(name) != released.get(name))


def provenance_of(matrix: Matrix, ready: ReadyEnvironment, trees: list[Tree]) -> Provenance:
    commits = {**dict(ready.commits), **{tree.name: tree.commit for tree in trees}}
    paths = {tree.name: tree.written for tree in trees}
    return Provenance(
        date=datetime.date.today().isoformat(),
        crossload=crossload.__version__,
        python=ready.python,
        platform=f"{platform.system()}-{platform.machine()}",
        packages=ready.packages,
        variables=dict(ready.variables),
        flavor=ready.flavor,
        commit=next(filter(None, [*(tree.commit for tree in trees), *commits.values()]), ""),
        dirty=any(tree.changes for tree in trees),
        sources={
            name: Source(
                _content(found, matrix),
                commits.get(name, ""),
                paths.get(name, ""),
                bool(_editable_folder(found)),
            )
            for name, found in _unpublished(ready).items()
        },
    )


def stated(
    python: str | None, packages: Iterable[str], date: datetime.datetime | None
) -> Provenance:
    """What a user says of an imported file's writer. Nothing is filled in from this machine."""
    if python and not re.fullmatch(r"\d\.\d+(\.\d+)?", python):
        raise BadInput(f"--python {python!r} is not a version.", "Write it as in 3.8 or 2.7.18.")
    versions: dict[str, str] = {}
    for package in packages:
        name, _, version = (part.strip() for part in package.partition("=="))
        try:
            versions[canonicalize_name(name, validate=True)] = str(Version(version))
        except ValueError:
            raise BadInput(
                f"--package {package!r} does not name an exact version.",
                "Write it as in mylib==1.2.0.",
            ) from None
    return Provenance(date.date().isoformat() if date else "", "", python or "", "", versions)


def _unpublished(ready: ReadyEnvironment) -> dict[str, Distribution]:
    """An installer leaves a direct_url.json with whatever it did not find by name."""
    python = probe(ready.executable)
    found = distributions(path=list(python.search_path if python else ()))
    return {canonicalize_name(d.name): d for d in found if d.read_text("direct_url.json")}


def _files_of(package: Distribution) -> list[tuple[str, str]]:
    """With their hashes. Scripts and metadata name the environment and the time."""
    rows = csv.reader((package.read_text("RECORD") or "").splitlines())
    return sorted(
        (row[0], row[1])
        for row in rows
        if len(row) > 1 and row[1] and not (row[0].startswith("..") or ".dist-info/" in row[0])
    )


def _editable_folder(package: Distribution) -> Path | None:
    origin = json.loads(package.read_text("direct_url.json") or "{}")
    if not origin.get("dir_info", {}).get("editable"):
        return None
    return Path(url2pathname(urlsplit(origin["url"]).path)).resolve()


def _content(package: Distribution, matrix: Matrix) -> str:
    folder = _editable_folder(package)
    if folder and folder.is_dir():
        return tree_digest(folder, matrix.own_folders)[:16]
    return digest(_files_of(package))[:16]
