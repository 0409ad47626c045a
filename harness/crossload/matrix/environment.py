"""One environment of a matrix, and whether it meets a case's `requires`."""

import datetime
import functools
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

#: The reader of `pytest --crossload-golden`.
CURRENT = "current"
#: The two environments that the tox plugin adds.
GRID, GOLDEN = "grid", "golden"
#: Starts the name of each environment that `crossload why` builds.
EXPERIMENT_PREFIX = "why+"
#: Safe in a cell's id, a glob pattern, a path and a tox environment's name.
NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.+-]*")
NAME_RULE = "Use letters, digits and _ . + - only."
#: The flavors of Python, besides CPython with the GIL.
FREE_THREADED, PYPY = "t", "pypy"


@dataclass(frozen=True)
class LocalPackage:
    path: Path
    extras: str  # "" or "[a,b]"
    written: str  # as in the matrix, so the same on every machine


@dataclass(frozen=True)
class GitPackage:
    name: str
    extras: str
    url: str
    ref: str
    subdirectory: str
    written: str
    #: The repository, where it is one on this machine.
    folder: Path | None = None

    @property
    def key(self) -> str:
        """Among a lock's pins, its commit has this name, which no package can have."""
        return f"{self.name}@{self.ref}"


def split_python(request: str) -> tuple[str, str]:
    """The version and the flavor of "3.13", "3.13t" (free-threaded) or "pypy3.11"."""
    version = request.removeprefix(PYPY).removesuffix(FREE_THREADED)
    return version, request.replace(version, "")


def join_python(version: str, flavor: str) -> str:
    return f"{version}{flavor}" if flavor == FREE_THREADED else f"{flavor}{version}"


@dataclass(frozen=True)
class Environment:
    name: str
    labels: tuple[str, ...] = ()
    python: str = ""
    requirements: tuple[str, ...] = ()
    local_packages: tuple[LocalPackage, ...] = ()
    as_of: datetime.date | None = None
    interpreter: Path | None = None
    #: An unlocked one is resolved anew on each run, so it meets a release on the day it is out.
    is_locked: bool = True
    allows_prereleases: bool = False
    #: Installed without the packages that they ask for.
    without_dependencies: tuple[str, ...] = ()
    #: Installed last, as they are today, without moving the rest.
    additions: tuple[str, ...] = ()
    #: Whether to skip the releases of slow-to-build packages that have no wheel.
    wheels_only: bool = False
    #: Programs that must be on PATH, each with how to get it.
    needs: tuple[tuple[str, str], ...] = ()
    #: Patterns of the cases that it takes part in.
    cases: tuple[str, ...] = ("*",)
    is_writer: bool = True
    is_reader: bool = True
    #: Environment variables for its workers.
    variables: tuple[tuple[str, str], ...] = ()
    git_packages: tuple[GitPackage, ...] = ()
    #: The variable with the URL of an index that is searched first.
    index_variable: str = ""
    #: Whether a package on that index may still come from another, in a version that it lacks.
    mixes_indexes: bool = False
    #: The number of the [[environment]] that it comes from, counted from 1.
    entry: int = field(default=0, compare=False, repr=False)

    @property
    def python_version(self) -> str:
        return split_python(self.python)[0]


@functools.cache
def alternatives(requirement: str) -> tuple[Requirement, ...]:
    return tuple(Requirement(option) for option in requirement.split("|"))


def unmet(requires: Iterable[str], python: str, packages: Mapping[str, str]) -> str | None:
    """The first requirement that is not met. `python>=3.9` refers to the interpreter."""
    versions = {**packages, "python": python}
    markers = {"python_version": ".".join(python.split(".")[:2]), "python_full_version": python}

    def is_met(option: Requirement) -> bool:
        if option.marker and not option.marker.evaluate(markers):
            return True
        version = versions.get(canonicalize_name(option.name))
        return version is not None and option.specifier.contains(version, prereleases=True)

    return next((r for r in requires if not any(map(is_met, alternatives(r)))), None)
