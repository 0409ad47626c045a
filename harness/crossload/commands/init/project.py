"""Read a project's name, version, Python and dependencies, without running any of it."""

import configparser
import re
import sys
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from crossload.commands.init.modules import find_module
from crossload.errors import BadInput
from crossload.matrix.environment import NAME
from crossload.storage import display, read_text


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
