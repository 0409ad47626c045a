"""Check a lock against the matrix, and installed packages against both."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path

import msgspec
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from crossload.matrix.environment import PYPY, Environment, split_python
from crossload.storage import named_files_below
from crossload.storage.writing import write_atomically


def lock_conflicts(environment: Environment, python: str, pins: Mapping[str, str]) -> list[str]:
    """A pin may be absent: the lock can come from a platform that does not need the package."""
    unlocked = [package for package in environment.git_packages if package.key not in pins]
    return [f"it has no commit for {package.key}" for package in unlocked] + [
        f"it pins {name} {pins[name]}, but the matrix asks for {requirement}"
        for name, requirement in _requirements(environment, python)
        if name in pins
        # A lock drops the local part of a version, such as +cpu.
        and not _allows(
            ",".join(str(s).partition("+")[0] for s in requirement.specifier), pins[name]
        )
    ]


def install_conflicts(
    environment: Environment, python: str, pins: Mapping[str, str], installed: Mapping[str, str]
) -> list[str]:
    conflicts = [
        f"{package.written!r} builds a package with another name"
        for package in environment.git_packages
        if package.name not in installed
    ]
    for name, requirement in _requirements(environment, python):
        if name not in installed:
            conflicts.append(f"{name} is not installed, but the matrix asks for {requirement}")
        elif not _allows(str(requirement.specifier), installed[name]):
            conflicts.append(
                f"{name} {installed[name]} is installed, but the matrix asks for {requirement}"
            )
    return conflicts + [
        f"{name} {installed[name]} is installed, but the lock pins {version}"
        for name, version in pins.items()
        if installed.get(name, version) != version and not _allows(f"=={version}", installed[name])
    ]


def _requirements(environment: Environment, python: str) -> Iterator[tuple[str, Requirement]]:
    """Those whose markers apply to this Python version."""
    markers = {"python_version": ".".join(python.split(".")[:2]), "python_full_version": python}
    if split_python(environment.python)[1] == PYPY:
        markers.update(implementation_name=PYPY, platform_python_implementation="PyPy")
    for text in (*environment.requirements, *environment.without_dependencies):
        requirement = Requirement(text)
        if not requirement.marker or requirement.marker.evaluate(markers):
            yield canonicalize_name(requirement.name), requirement


def _allows(specifiers: str, version: str) -> bool:
    return not specifiers or SpecifierSet(specifiers).contains(version, prereleases=True)


_LISTING_FILE = "files.json"


def record_files(folder: Path) -> None:
    listing = {
        name: _signature(path)
        for name, path in named_files_below(folder)
        if "/" in name or name == "pyvenv.cfg"  # the other files at the top are the store's own
    }
    write_atomically(folder / _LISTING_FILE, msgspec.json.encode(listing))


def damaged_files(folder: Path) -> list[str]:
    """The files that are missing or changed. Added files do not count."""
    try:
        listing = msgspec.json.decode((folder / _LISTING_FILE).read_bytes(), type=dict[str, str])
    except (OSError, msgspec.MsgspecError):
        return [_LISTING_FILE]
    return [name for name, before in listing.items() if _signature(f"{folder}/{name}") != before]


def _signature(path: str) -> str:
    try:
        status = os.lstat(path)
    except OSError:
        return "gone"
    return f"{status.st_size} {int(status.st_mtime)}"  # an archive may keep whole seconds only
