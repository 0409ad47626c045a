"""Where a guessed version matters, find the oldest and the newest release that read the file."""

import datetime
import re
from collections.abc import Generator, Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

from packaging.version import Version

from crossload.commands.user_files import catalog
from crossload.commands.user_files.catalog import PYTHONS, Published
from crossload.commands.user_files.models import UserModel
from crossload.commands.user_files.writers import Planner, WriterPlan
from crossload.errors import CrossloadError
from crossload.matrix.environment import Environment
from crossload.portable.origin import Finding, Origin, VersionSource
from crossload.running.saving import SavedModel

PYTHON = "python"
#: A release that was superseded this long before the model's own library came out is left out.
_OLDEST = datetime.timedelta(3 * 365)
#: How many other environments may fail to read a file that the first one did not.
_MOST_MISREADINGS = 8


class Failure(NamedTuple):
    """Why an environment gave no reference."""

    problem: str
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
    origin = plan.origin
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
        self._origin = plan.origin

    def end(self, guessed: list[str], *, newest: bool, found: Written) -> Search:
        """Try the furthest releases. If they misread the file, bisect towards those that do not."""
        clip = max if newest else min
        releases = self._releases_by_name(guessed)
        start = {name: self._first_among(name, releases[name]) for name in guessed}
        steps = (
            {name: clip(position, start[name]) for name, position in step.items()}
            for step in _in_order_of_time(releases)[:: -1 if newest else 1]
        )
        left = self._environments(releases, (step for step in steps if step != start))
        is_bracketed = False
        while left:
            at = len(left) // 2 if is_bracketed else 0
            result = yield left[at]
            if isinstance(result, SavedModel) and _misreads(result, found.saved):
                result = Failure("it misreads the file")
            if isinstance(result, SavedModel):
                found, left = Written(left[at].name, result), left[:at]
            elif result.is_accident:
                raise Unsearchable(result.problem)
            elif result.was_built:
                is_bracketed, left = True, left[at + 1 :]
            else:  # releases that cannot be installed together say nothing of their neighbours
                del left[at]
        return found

    def any_reader(self, guessed: list[str]) -> Search:
        """Where the first guess misread the file: try ever further from it, on both sides."""
        releases = self._releases_by_name(guessed)
        start = {name: self._first_among(name, releases[name]) for name in guessed}
        steps = _in_order_of_time(releases)
        middle = min(
            range(len(steps)), key=lambda at: sum(abs(steps[at][n] - start[n]) for n in guessed)
        )
        offsets = (sign * 3**power for power in range(5) for sign in (-1, 1))
        spread = (steps[min(max(middle + offset, 0), len(steps) - 1)] for offset in offsets)
        misreadings = 0
        for environment in self._environments(releases, (one for one in spread if one != start)):
            result = yield environment
            if isinstance(result, SavedModel):
                return Written(environment.name, result)
            misreadings += result.was_built
            if result.is_accident or misreadings == _MOST_MISREADINGS:
                break
        return None

    def _releases_by_name(self, guessed: list[str]) -> dict[str, list[Published]]:
        try:
            return {name: self._releases(name) for name in guessed}
        except CrossloadError as error:
            raise Unsearchable(error.problem.removesuffix(".")) from None

    def _first_among(self, name: str, releases: list[Published]) -> int:
        """The place of the release that stands for the one which was tried first."""
        first = Version(Version(self._first[name]).public)
        first = Version(minor(str(first))) if name == PYTHON else first
        later = (at for at, release in enumerate(releases) if release.version >= first)
        return next(later, len(releases) - 1)

    def _environments(
        self, releases: Mapping[str, list[Published]], steps: Iterable[Mapping[str, int]]
    ) -> list[Environment]:
        chosen = ({name: releases[name][at] for name, at in step.items()} for step in steps)
        return list(dict.fromkeys(filter(None, map(self._environment, chosen))))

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

    def _earliest_day(self, name: str) -> datetime.date | None:
        """When the libraries whose objects it holds were all out."""
        origin, own = self._origin, catalog.main_distribution(self._model.library)
        days = [
            release.date
            for one in origin.indexed
            if one in origin.versions
            for release in catalog.allowed_by(origin.requirement(one), True)[:1]
        ]
        is_known = own in origin.versions and origin.versions[own].is_exact
        if (
            name != own
            and own in self._first
            and catalog.releases_of(own)
            and (is_known or not days)
        ):
            days.append(
                catalog.nearest_release(own, Version(Version(self._first[own]).public)).date
            )
        return min(max(days), datetime.date.today()) if days else None

    def _releases(self, name: str) -> list[Published]:
        """Those that the file allows, oldest first: mostly the last of each minor release."""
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
        published = catalog.releases_of(name) or catalog.index_releases(name)
        usable = [r for r in published if r.version in allowed and {*r.pythons} & {*pythons}]
        series = list({minor(str(release.version)): release for release in usable}.values())
        if name in self._origin.third_parties.values():  # any release may change its objects
            series = usable
        if not series:
            raise Unsearchable(f"no index lists a release of {name} that could have written it")
        if not (day := self._earliest_day(name)):
            return series
        since = day - _OLDEST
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
        # A pure wheel installs on a Python that came out years later, and may fail there.
        last = max(one.date.year for one in chosen.values()) - 2011
        minors = {one: Version(one).minor for one in pythons}
        python = min(
            pythons, key=lambda one: (max(minors[one] - last, 0), abs(minors[one] - first))
        )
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


def _misreads(candidate: SavedModel, reference: SavedModel) -> bool:
    return candidate.is_converted or (reference.has_outputs and not candidate.has_outputs)


def _in_order_of_time(releases: Mapping[str, list[Published]]) -> list[dict[str, int]]:
    """Return the place of each package's latest release, after each day on which one came out."""
    steps = [dict.fromkeys(releases, 0)]
    while waiting := [name for name, at in steps[-1].items() if at + 1 < len(releases[name])]:
        name = min(waiting, key=lambda one: releases[one][steps[-1][one] + 1].date)
        steps.append({**steps[-1], name: steps[-1][name] + 1})
    return steps
