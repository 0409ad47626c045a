"""Where a guessed version matters, find the oldest and the newest release that read the file."""

import datetime
import functools
import re
from collections.abc import Generator, Mapping
from dataclasses import replace
from typing import NamedTuple

from packaging.version import Version

from crossload.commands.user_files import catalog
from crossload.commands.user_files.catalog import PYTHONS, Published
from crossload.commands.user_files.models import UserModel
from crossload.commands.user_files.reader import store_matrix
from crossload.commands.user_files.writers import Planner, WriterPlan
from crossload.errors import CrossloadError
from crossload.matrix.environment import Environment
from crossload.portable.origin import Finding, Origin, VersionSource
from crossload.portable.platforms import PLATFORMS, this_platform
from crossload.portable.unknown_code import COMMON_PACKAGES
from crossload.running.saving import SavedModel

PYTHON = "python"
#: A release that was superseded this long before the model's own library came out is left out.
_OLDEST = datetime.timedelta(3 * 365)
#: How many environments may fail to read the file at one end.
_MOST_MISREADINGS = 10


class Failure(NamedTuple):
    """Why an environment gave no reference."""

    problem: str
    #: All that was said, in which the package at fault may be named.
    details: str = ""
    was_built: bool = True
    #: Whether the machine is at fault, as when the network is down, and not the versions.
    is_accident: bool = False
    #: The module that was not found, or why the user's inputs do not fit.
    missing_module: str = ""
    unsuitable: str = ""


class Written(NamedTuple):
    """A reference, and the name of its environment."""

    writer: str
    saved: SavedModel


class Unsearchable(Exception):
    """An end of the range could not be found. The message says why."""


#: Yields environments to read the file in, and is sent what came of each.
Search = Generator[Environment, SavedModel | Failure, Written | None]


def minor(version: str) -> str:
    return ".".join(version.partition("+")[0].split(".")[:2])


def known_version(
    name: str, model: UserModel, plan: WriterPlan, planner: Planner, installed: Mapping[str, str]
) -> Finding | None:
    """Return how the version in a reference is known, or None if it is a guess."""
    options, version = planner.options, installed.get(name, "")
    if options.python:
        return Finding(version, VersionSource.USER, "--from-python")
    origin = plan.pinned.origin or model.origin
    if name == PYTHON and len(origin.pythons) == 1:
        return origin.versions.get(name, plan.pinned.pins.get(name)) or Finding(
            version, VersionSource.PINS
        )
    for found in (origin.versions.get(name), plan.pinned.pins.get(name)):
        is_known = found and found.is_exact and found.source <= VersionSource.PINS
        # A library that the file states is known even where a neighbour has to read it.
        if (
            found
            and is_known
            and (found.source == VersionSource.FILE or minor(found.version) == minor(version))
        ):
            return found
    pinned = {pin[0] for pin in map(catalog.pin_in, options.packages) if pin}
    return Finding(version, VersionSource.USER, "--with") if name in pinned else None


class Ends:
    """One file's search. `first` has the versions of the environment that was tried first."""

    def __init__(
        self, model: UserModel, plan: WriterPlan, planner: Planner, first: Mapping[str, str]
    ) -> None:
        self._model, self._plan, self._planner, self._first = model, plan, planner, first
        self._origin = plan.pinned.origin or model.origin

    def search(self, guessed: list[str], *, newest: bool, found: Written | None = None) -> Search:
        """Work inwards from one end. Each failure moves one package by one minor release."""
        try:
            left = {name: self._releases(name)[:: -1 if newest else 1] for name in guessed}
        except CrossloadError as error:
            raise Unsearchable(error.problem.removesuffix(".")) from None
        misreadings = 0
        while all(left.values()):
            chosen = {name: releases[0] for name, releases in left.items()}
            if found and all(
                minor(str(r.version)) == minor(self._first[n]) for n, r in chosen.items()
            ):
                return found
            environment = self._environment(chosen)
            result = (yield environment) if environment else Failure("", was_built=False)
            if environment and isinstance(result, SavedModel):
                return Written(environment.name, result)
            assert isinstance(result, Failure)
            misreadings += result.was_built
            if result.is_accident or misreadings > _MOST_MISREADINGS:
                raise Unsearchable(result.problem)
            # No end lies further in than the versions that are known to read it.
            movable = [
                name
                for name, release in chosen.items()
                if not (found and self._is_reached(name, release, newest))
            ]
            if not movable:
                return found
            suspects = _suspects(movable, result)
            del left[(max if newest else min)(suspects, key=lambda name: chosen[name].date)][0]
        return found

    def _is_reached(self, name: str, release: Published, newest: bool) -> bool:
        own, first = (Version(minor(str(one))) for one in (release.version, self._first[name]))
        return own <= first if newest else own >= first

    def _pythons(self) -> list[str]:
        """Those that can read the file, and that its known releases have wheels for."""
        origin = self._origin
        found = list(origin.pythons or PYTHONS[minor(self._first[PYTHON]) != "3.7" :])
        for release in self._known_releases():
            found = [python for python in found if python in release.pythons] or found
        return found

    def _known_releases(self) -> list[Published]:
        return [
            catalog.nearest_release(name, Version(found.version))
            for name, found in self._origin.versions.items()
            if found.is_exact and catalog.releases_of(name)
        ]

    def _releases(self, name: str) -> list[Published]:
        """The last of each minor release that the file allows, oldest first."""
        pythons = self._pythons()
        if name == PYTHON:
            days = (datetime.date(2011 + Version(python).minor, 10, 1) for python in pythons)
            return [Published(Version(p), day, (p,)) for p, day in zip(pythons, days, strict=True)]
        if (
            name in self._plan.pinned.pins
            and self._origin.versions.get(name) != self._plan.pinned.pins[name]
        ):
            wanted = f"{name}=={self._plan.pinned.pins[name].version}"
        else:
            wanted = self._planner.options.unpinned.get(name) or self._origin.requirement(name)
        allowed = catalog.parse_requirement(wanted).specifier
        published = catalog.releases_of(name) or _published(name)
        usable = [r for r in published if r.version in allowed and {*r.pythons} & {*pythons}]
        series = list({minor(str(release.version)): release for release in usable}.values())
        if not series:
            raise Unsearchable(f"no index lists a release of {name} that could have written it")
        own = catalog.main_distribution(self._model.library)
        if name == own or own not in self._first or not catalog.releases_of(own):
            return series
        since = catalog.nearest_release(own, Version(Version(self._first[own]).public)).date
        since = min(since, datetime.date.today()) - _OLDEST
        return [
            old
            for old, new in zip(series, [*series[1:], None], strict=True)
            if not new or new.date > since
        ]

    def _environment(self, chosen: Mapping[str, Published]) -> Environment | None:
        """None if these releases share no Python."""
        pythons = [p for p in self._pythons() if all(p in r.pythons for r in chosen.values())]
        if not pythons:
            return None
        first = Version(self._first[PYTHON]).minor
        python = min(pythons, key=lambda one: abs(Version(one).minor - first))
        pins = {name: str(release.version) for name, release in chosen.items() if name != PYTHON}
        guesses = {name: Finding(version, VersionSource.GUESS) for name, version in pins.items()}
        companions = {
            text for text in self._origin.companions if re.split(r"[^\w.-]", text)[0] not in pins
        }
        origin: Origin = replace(
            self._origin,
            versions={**self._origin.versions, **guesses},
            pythons=(python,),
            companions={*companions, *(f"{name}=={version}" for name, version in pins.items())},
        )
        recipes = self._planner.solve(origin, self._model.library)
        if not recipes:
            return None
        recipe, days = recipes[0], [one.date for one in chosen.values()]
        if recipe.as_of:  # the other packages are those of the day on which all of these were out
            day = max(
                recipe.as_of,
                *(min(day, datetime.date.today()) + datetime.timedelta(7) for day in days),
            )
            recipe = replace(recipe, as_of=day if day < datetime.date.today() else None)
        known = {name: found.version for name, found in self._plan.pinned.pins.items()}
        return self._planner.options.environment(recipe, known)


def _suspects(names: list[str], failure: Failure) -> list[str]:
    """Those that it names. numpy and its like are in every environment, and are seldom at fault."""
    said = f"{failure.problem} {failure.details}".lower().replace("_", "-")
    named = [name for name in names if name in said and name != PYTHON]
    unusual = [name for name in names if name not in COMMON_PACKAGES]
    return named or (unusual if failure.was_built else []) or names


@functools.cache
def _published(name: str) -> list[Published]:
    """From the user's indexes. A file with no upload time counts as today's."""
    from crossload.environments.index import published_files
    from crossload.environments.wheel_tags import pythons_with_wheels

    platform, today = PLATFORMS.get(this_platform()), datetime.date.today()
    found = []
    for version, files in sorted(published_files(name, store_matrix().folder).items()):
        date = min((file.upload_time.date() for file in files if file.upload_time), default=today)
        pythons = pythons_with_wheels(files, today, platform.tags if platform else ".*")
        is_source = not any(file.is_wheel for file in files) and name not in COMMON_PACKAGES
        found.append(Published(version, date, PYTHONS if is_source else tuple(pythons)))
    return found
