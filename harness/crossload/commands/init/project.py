"""Read a project's name, version, Python and dependencies, without running any of it."""

import configparser
import re
import sys
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomlkit
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from crossload.errors import BadInput
from crossload.matrix.environment import NAME
from crossload.storage import display, read_text

_SETTINGS = re.compile(r"packages|py.modules|package.dir|ext.modules")


@dataclass(frozen=True)
class Project:
    folder: Path
    name: str
    version: Version | None
    python: str
    #: The name that it is imported by.
    module: str
    #: The canonical names of the distributions that it depends on.
    dependencies: frozenset[str]


def relies_on_discovery(project: Project) -> bool:
    document = read_pyproject(project.folder)
    backend = document.get("build-system", {}).get("build-backend", "setuptools")
    settings = " ".join(document.get("tool", {}).get("setuptools", {})) + _setup_files(project)
    has_src = (project.folder / "src").is_dir()
    return backend.startswith("setuptools") and not (has_src or _SETTINGS.search(settings))


def would_ship_matrix(project: Project) -> bool:
    """Whether it takes every folder at the top for a package, with or without an __init__.py."""
    packages = read_pyproject(project.folder).get("tool", {}).get("setuptools", {}).get("packages")
    if isinstance(packages, dict) and isinstance(find := packages.get("find"), dict):
        is_open = find.get("namespaces", True) and "." in find.get("where", ["."])
        return bool(is_open) and "include" not in find and "matrix" not in str(find.get("exclude"))
    return bool(
        re.search(r"find_namespace_packages\((\)|exclude=(?!.*matrix))", _setup_files(project))
    )


def takes_version_from_git(project: Project) -> bool:
    """Only then does a build need the history and the tags."""
    text = f"{read_pyproject(project.folder)} {_setup_files(project)}"
    return bool(re.search(r"scm|vcs|versioneer|versioningit|versioning|\bpbr\b|dunamai", text))


def _setup_files(project: Project) -> str:
    files = (project.folder / name for name in ("setup.py", "setup.cfg"))
    return "\n".join(read_text(file) for file in files if file.is_file())


def with_packages_named(project: Project) -> str | None:
    """The new text of pyproject.toml; None where setuptools would not read it there."""
    if "project" not in read_pyproject(project.folder):
        return None
    top = project.module.partition(".")[0]
    document = tomlkit.parse(read_text(project.folder / "pyproject.toml"))
    table = document.setdefault("tool", tomlkit.table(True)).setdefault("setuptools", {})
    if (project.folder / top).is_dir():
        table["packages"] = {"find": {"include": [top, f"{top}.*"]}}
    else:
        table["py-modules"] = [top]
    return tomlkit.dumps(document)


#: Where projects keep their packages.
_ROOTS = ("src", "python", "lib", ".")
_NOT_THE_LIBRARY = (
    *("bench", "benchmark", "benchmarks", "build", "ci", "conftest", "doc", "docs", "example"),
    *("examples", "noxfile", "scripts", "setup", "tasks", "test", "testing", "tests", "tools"),
    "versioneer",
)


def find_module(folder: Path, project_name: str) -> str:
    """The one that is named like the project; else the largest package, or a module."""
    words = re.split(r"[-_.]+", project_name.lower())
    stems = [path.stem for root in _ROOTS for path in sorted((folder / root).glob("*"))]
    alike = [stem for stem in stems if stem.lower() == "_".join(words)]
    in_a_namespace = [".".join(words)] if len(words) > 1 else []
    for name in (*alike, *in_a_namespace):
        if source_files(folder, name):
            return name
    for pattern in ("*/__init__.py", "*.py"):
        paths = (path for root in _ROOTS for path in (folder / root).glob(pattern))
        names = {path.parent.name if path.stem == "__init__" else path.stem for path in paths}
        names = {n for n in names if n.isidentifier() and n[0] != "_" and n not in _NOT_THE_LIBRARY}
        if names:
            return max(sorted(names), key=lambda name: len(source_files(folder, name)))
    return "_".join(words)  # it may be compiled


def source_files(folder: Path, module: str) -> list[Path]:
    """The Python files of a module or a package, less its tests."""
    for root in _ROOTS:
        path = folder.joinpath(root, *module.split("."))
        files = [
            f for f in path.rglob("*.py") if not {"test", "tests"} & {*f.relative_to(path).parts}
        ]
        if files or path.with_suffix(".py").is_file():
            return files or [path.with_suffix(".py")]
    return []


def read_project(
    folder: Path, name: str | None, module: str | None = None, python: str | None = None
) -> Project:
    if not any((folder / file).is_file() for file in ("pyproject.toml", "setup.py")):
        raise BadInput(
            f"{folder}: has no pyproject.toml or setup.py.",
            "Run `crossload init` in the top folder of a project that pip can install.",
        )
    stated = {**_from_setup_py(folder), **_from_setup_cfg(folder), **_from_pyproject(folder)}
    name = name or str(stated.get("name", ""))
    if not NAME.fullmatch(name):
        raise BadInput(f"{folder}: the project's name cannot be read.", "Give it with --name NAME.")
    try:
        version = Version(str(stated.get("version", "")))
    except InvalidVersion:
        version = None
    module = module or find_module(folder, name)
    if not all(part.isidentifier() for part in module.split(".")):
        raise BadInput(
            f"{folder}: {module!r} cannot be the name that {name} is imported by.",
            "Give it with --module NAME, as in `import NAME`.",
        )
    python = python or _python(str(stated.get("requires-python", "")))
    listed = stated.get("dependencies") or _lines(folder / "requirements.txt")
    names = (re.match(r"\s*([\w.-]+)", str(requirement)) for requirement in listed)
    dependencies = frozenset(canonicalize_name(found[1]) for found in names if found)
    return Project(folder, name, version, python, module, dependencies)


def read_pyproject(folder: Path) -> dict[str, Any]:
    if not (path := folder / "pyproject.toml").is_file():
        return {}
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise BadInput(
            f"{display(path)}: is not valid TOML: {error}.", "Fix the syntax error on that line."
        ) from None


def _python(requires: str) -> str:
    """This Python if the project allows it, else the nearest that it does."""
    try:
        allowed = SpecifierSet(requires)
    except InvalidSpecifier:
        allowed = SpecifierSet()
    here = sys.version_info.minor
    minors = sorted(range(7, here + 6), key=lambda minor: abs(minor - here))
    return f"3.{next((minor for minor in minors if f'3.{minor}.99' in allowed), here)}"


def _lines(path: Path) -> list[str]:
    return read_text(path).splitlines() if path.is_file() else []


def _from_pyproject(folder: Path) -> dict[str, Any]:
    document = read_pyproject(folder)
    return {**document.get("tool", {}).get("poetry", {}), **document.get("project", {})}


def _from_setup_cfg(folder: Path) -> dict[str, Any]:
    parser = configparser.RawConfigParser(strict=False)
    try:
        parser.read(folder / "setup.cfg", encoding="utf-8-sig")
    except (configparser.Error, UnicodeDecodeError):
        return {}
    found = {
        "name": parser.get("metadata", "name", fallback=""),
        "version": parser.get("metadata", "version", fallback=""),
        "requires-python": parser.get("options", "python_requires", fallback=""),
        "dependencies": parser.get("options", "install_requires", fallback="").splitlines(),
    }
    return {key: value for key, value in found.items() if value}


def _from_setup_py(folder: Path) -> dict[str, Any]:
    call = "\n".join(_lines(folder / "setup.py")).rpartition("setup(")[2]
    pairs = re.findall(r"""\b(name|version|python_requires)\s*=\s*["']([^"']+)["']""", call)
    found: dict[str, Any] = dict(reversed(pairs))
    found["requires-python"] = found.get("python_requires", "")
    # Up to the first bracket that is not inside quotes, as that of an extra is.
    if listed := re.search(
        r"""install_requires\s*=\s*\[((?:#.*|"[^"]*"|'[^']*'|[^]"'#])*)]""", call
    ):
        found["dependencies"] = re.findall(r"""["'](\w[^"'\n]*)["']""", listed[1])
    return found
