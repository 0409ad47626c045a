"""What `init` needs to know of a project, and of how crossload itself was installed."""

import configparser
import importlib.metadata
import json
import re
import sys
import tomllib
from dataclasses import dataclass
from pathlib import Path

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import InvalidVersion, Version

import crossload
from crossload.environments.releases import newest_release
from crossload.errors import BadInput
from crossload.matrix.definition import NAME
from crossload.storage import display, read_text

_PAST_RELEASES = 3


@dataclass(frozen=True)
class Project:
    folder: Path
    name: str
    version: Version | None
    python: str


def read_project(folder: Path, name: str | None) -> Project:
    if not any((folder / file).is_file() for file in ("pyproject.toml", "setup.py")):
        raise BadInput(
            f"{folder}: has no pyproject.toml or setup.py.",
            "Run `crossload init` in the top folder of a project that pip can install.",
        )
    stated = {**_from_setup_py(folder), **_from_setup_cfg(folder), **_from_pyproject(folder)}
    name = name or stated.get("name", "")
    if not NAME.fullmatch(name):
        raise BadInput(f"{folder}: the project's name cannot be read.", "Give it with --name NAME.")
    try:
        version = Version(stated.get("version", ""))
    except InvalidVersion:
        version = None
    return Project(folder, name, version, _python(stated.get("requires-python", "")))


def past_releases(project: Project) -> list[Version]:
    """The last release of each of the latest minor series, oldest first."""
    releases: list[Version] = []
    bound = f"<={project.version}" if project.version else ""
    while len(releases) < _PAST_RELEASES:
        if not (found := newest_release(project.name + bound, project.python, project.folder)):
            break
        releases.insert(0, found)
        bound = f"<{found.major}.{found.minor}"
    return releases


def own_requirement() -> str:
    """The crossload that is running: by name alone, an index may serve another project."""
    origin = json.loads(
        importlib.metadata.distribution("crossload").read_text("direct_url.json") or "{}"
    )
    if not origin:
        return f"crossload>={crossload.__version__}"
    url = origin["url"]
    if vcs := origin.get("vcs_info"):
        url = f"{vcs['vcs']}+{url}@{vcs.get('requested_revision') or vcs['commit_id']}"
    return f"crossload @ {url}"


def _python(requires: str) -> str:
    """This Python if the project allows it, else the nearest that it does."""
    try:
        allowed = SpecifierSet(requires)
    except InvalidSpecifier:
        allowed = SpecifierSet()
    here = sys.version_info.minor
    minors = sorted(range(7, here + 6), key=lambda minor: abs(minor - here))
    return f"3.{next((minor for minor in minors if f'3.{minor}.99' in allowed), here)}"


def _from_pyproject(folder: Path) -> dict[str, str]:
    if not (path := folder / "pyproject.toml").is_file():
        return {}
    try:
        document = tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise BadInput(f"{display(path)}: is not valid TOML: {error}.", "Mend that line.") from None
    table = {**document.get("tool", {}).get("poetry", {}), **document.get("project", {})}
    return {key: value for key, value in table.items() if isinstance(value, str)}


def _from_setup_cfg(folder: Path) -> dict[str, str]:
    parser = configparser.RawConfigParser(strict=False)
    try:
        parser.read(folder / "setup.cfg", encoding="utf-8-sig")
    except (configparser.Error, UnicodeDecodeError):
        return {}
    return dict(parser["metadata"]) if "metadata" in parser else {}


def _from_setup_py(folder: Path) -> dict[str, str]:
    """Read, not run."""
    text = read_text(path) if (path := folder / "setup.py").is_file() else ""
    pairs = re.findall(r"""\b(name|version)\s*=\s*["']([^"']+)["']""", text.rpartition("setup(")[2])
    return dict(reversed(pairs))
