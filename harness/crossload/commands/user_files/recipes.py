"""The solver: from a file's versions to the environments that may recreate its writer.

A library with a `constraints.toml` gets a release chosen and pinned here. For any other, the file's
own versions and ranges are resolved as of their time.
"""

import datetime
import functools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain

from packaging.utils import canonicalize_name
from packaging.version import Version

from crossload.commands.user_files import catalog
from crossload.commands.user_files.catalog import (
    PYTHONS,
    UNLISTED,
    Constraint,
    Constraints,
    Published,
    allowed_by,
    nearest_release,
    parse_requirement,
    releases_of,
)
from crossload.environments.store import built_releases
from crossload.portable import registry
from crossload.portable.library import Library
from crossload.portable.origin import Origin, VersionSource
from crossload.portable.platforms import APPLE_SILICON, LINUX, PLATFORMS, this_platform, title_of

_PINNED = (VersionSource.USER, VersionSource.PINS)
#: The minor version of the Python to use, or to come closest to.
_USUAL_MINOR = 11
#: Of a range, the last few releases before the date say which Pythons have wheels.
_RECENT = 3
_YEAR = datetime.timedelta(365)
#: A day by which the large compiled packages had wheels for each Python.
_WHEELS_SINCE = {
    "3.7": "2020-10-01",
    "3.8": "2020-10-01",
    "3.9": "2021-04-08",
    "3.10": "2022-04-01",
    "3.11": "2023-04-08",
    "3.12": "2024-03-01",
    "3.13": "2025-02-01",
    "3.14": "2025-12-01",
}

_built_releases = functools.cache(built_releases)
#: What the store has: `{distribution: [(version, python), ...]}`.
_Installed = Mapping[str, Sequence[tuple[str, str]]]


@dataclass(frozen=True)
class Recipe:
    """An environment that may be like a file's writer. Its `repr` names its lock in the store."""

    name: str
    python: str
    packages: tuple[str, ...]
    without_dependencies: tuple[str, ...] = ()
    as_of: datetime.date | None = None
    needs: tuple[tuple[str, str], ...] = ()
    #: Distributions that `packages` bring.
    includes: tuple[str, ...] = ()
    #: The release that was chosen from a library's constraints.
    release: str = ""
    #: False if only `inspect` shows it.
    is_usable: bool = True


def recipes_for(
    origin: Origin,
    owner: Library | None,
    *,
    builds_from_source: bool = False,
    has_python_37: Callable[[], bool] = lambda: True,
    installed: _Installed | None = None,
) -> list[Recipe]:
    """Likeliest first. The owner's constraints are used, or else another library's."""
    installed = _built_releases() if installed is None else installed
    for library in filter(None, (owner, *registry.libraries())):
        name = catalog.main_distribution(library)
        is_used = name in origin.versions or name in catalog.distributions_in(origin)
        if is_used and (constraints := catalog.constraints_of(name)):
            search = _Constrained(origin, name, constraints)
            if recipes := list(dict.fromkeys(search.recipes(installed, has_python_37))):
                return [_completed(recipe, origin, set()) for recipe in recipes]
    if not builds_from_source:
        origin = _with_installable_releases(origin)
    # A format of a library's own names no module.
    needed = origin.versions.keys() & set(catalog.known_distributions().values())
    needed.update(list(owner.distributions.values())[:1] if owner and not needed else ())
    return [_completed(recipe, origin, needed) for recipe in _unconstrained(origin)]


def can_share(origin: Origin, owner: Library, class_name: str, own: Recipe, other: Recipe) -> bool:
    """Whether another file's environment reads this file as well as its own would."""
    name = catalog.main_distribution(owner)
    constraints = catalog.constraints_of(name)
    is_chosen = all(f"{name}=={one.release}" in one.packages for one in (own, other))
    if not (constraints and constraints.eras and is_chosen):
        is_same_base = replace(own, packages=other.packages) == other
        return is_same_base and set(own.packages) <= set(other.packages)
    ours, theirs = Version(own.release), Version(other.release)
    eras = map(Version, constraints.eras)
    is_near = theirs >= ours and all((ours >= first) == (theirs >= first) for first in eras)
    return (
        class_name.partition(":")[2] not in constraints.unshared
        and (other.python == own.python or not origin.pythons)
        and (is_near or not (name in origin.versions and origin.versions[name].is_exact))
        and _Constrained(origin, name, constraints).can_read(theirs, other.python)
    )


def obstacle_to(recipe: Recipe) -> str:
    """Why this platform cannot install what Linux can; empty if nothing is known against it."""
    here = this_platform()
    for name, version in _pins([*recipe.packages, *recipe.without_dependencies]).items():
        on_linux, on_this = (
            any(r.version == version and recipe.python in r.pythons for r in releases_of(name, on))
            for on in (LINUX, here)
        )
        if on_linux and not on_this:
            return f"{name} {version} has no wheel for Python {recipe.python} on {title_of(here)}"
    if (here, recipe.python) == (APPLE_SILICON, "3.7"):
        return f"it needs Python 3.7, for which there are no wheels on {title_of(here)}"
    return ""


@dataclass(frozen=True)
class _Constrained:
    """Choose a release of one distribution, a Python and a date, within its constraints."""

    origin: Origin
    name: str
    constraints: Constraints

    def recipes(self, installed: _Installed, has_python_37: Callable[[], bool]) -> Iterator[Recipe]:
        needs_bytecode = self.origin.pythons and not self.origin.is_bytecode_unused
        for version, python, base in self._choices(installed):
            # uv has no download of Python 3.7.
            is_free = python == "3.7" and not (needs_bytecode or base)
            if is_free and self.can_read(version, "3.8") and not has_python_37():
                yield from self._variants(version, "3.8", base)
            elif self.can_read(version, python):
                yield from self._variants(version, python, base)

    def can_read(self, version: Version, python: str) -> bool:
        wheels = nearest_release(self.name, version).pythons
        # A pure wheel is listed only for the Pythons of its day, and installs on later ones too.
        is_later = wheels and not self.constraints.large and Version(python) > Version(wheels[-1])
        is_excluded = any(rule.excluded for rule in self._rules(version, python))
        return bool(python in wheels or is_later or not wheels) and not is_excluded

    def _choices(self, installed: _Installed) -> Iterator[tuple[Version, str, tuple[str, ...]]]:
        """Each release with a Python, and the pin of its base."""
        if self.constraints.large:
            # A release that the file states of another library decides the Python instead.
            if not any(found.is_stated for found in self.origin.versions.values()):
                yield from ((*build, ()) for build in self._builds_alone(installed))
            return
        for release in self._releases():
            if self.constraints.base:
                for version, python in self._builds_under(release, installed):
                    yield release.version, python, (f"{self.constraints.base}=={version}",)
            else:
                yield from ((release.version, python, ()) for python in self._pythons(release))

    def _releases(self) -> list[Published]:
        found, constraints = self.origin.versions.get(self.name), self.constraints
        listed = [one.version for one in releases_of(self.name)]
        if found and found.is_exact:
            first = nearest_release(self.name, Version(found.version)).version
            later = [first, *(version for version in listed if version > first)]
            if constraints.neighbours:
                chosen = [first, *[one for one in listed if one < first][-1:], *later[1:2]]
            else:
                usable = (v for v in later if not any(r.excluded for r in self._rules(v, "")))
                chosen = [next(usable, first)]
        else:
            allowed = [one.version for one in allowed_by(self.origin.requirement(self.name))]
            preferred = [one for one in map(Version, constraints.preferred) if one in allowed]
            chosen = preferred or (allowed[-1:] if found else [])
        fallbacks = map(Version, constraints.fallbacks)
        chosen += [version for version in fallbacks if chosen and version >= chosen[0]][:1]
        return [nearest_release(self.name, version) for version in chosen]

    def _pythons(self, release: Published) -> Sequence[str]:
        stated = self.origin.versions.get("python")
        if self.origin.pythons:
            return self.origin.pythons
        if stated and stated.is_stated:
            return [max(".".join(stated.version.split(".")[:2]), PYTHONS[0], key=Version)]
        usual = [rule.python for rule in self._rules(release.version, "") if rule.python]
        others = sorted(release.pythons, key=lambda python: _preference(python, release.date))
        return _suited(self.origin, [*usual, *others])[:1]

    def _stored(self, name: str, installed: _Installed) -> list[tuple[Version, str]]:
        allowed = parse_requirement(self.origin.requirement(name)).specifier
        stored = ((Version(Version(text).public), py) for text, py in installed.get(name, ()))
        return sorted(
            (version, python)
            for version, python in stored
            if version in allowed and not version.is_prerelease and _suited(self.origin, [python])
        )

    def _builds_alone(self, installed: _Installed) -> list[tuple[Version, str]]:
        """Two releases in the file's range that the store has, or else the newest in it."""
        wanted = self.origin.requirement(self.name)
        stored = list(dict(self._stored(self.name, installed)).items())
        # The newest reads the most. But in an open range it is the reader, and shows no change.
        is_open = ">" in wanted and "<" not in wanted
        published = [
            (release.version, min(pythons, key=_preference))
            for release in allowed_by(wanted)
            if (pythons := _suited(self.origin, release.pythons))
        ]
        return (stored if is_open else stored[::-1])[:2] or published[-1:]

    def _builds_under(self, release: Published, installed: _Installed) -> list[tuple[Version, str]]:
        """A base from the store that is within a year of the release, then that of its day."""
        base, allowed = self.constraints.base, _suited(self.origin, release.pythons)

        def distance(build: tuple[Version, str]) -> datetime.timedelta:
            return abs(nearest_release(base, build[0]).date - release.date)

        stored = [b for b in self._stored(base, installed) if b[1] in allowed]
        chosen = sorted((build for build in stored if distance(build) <= _YEAR), key=distance)[:1]
        usable = [b for b in allowed_by(self.origin.requirement(base)) if {*b.pythons} & {*allowed}]
        for build in [one for one in usable if one.date <= release.date][-1:] or usable[:1]:
            pythons = [python for python in allowed if python in build.pythons]
            # The newest Python of a day still lacks wheels of other packages.
            settled = [python for python in pythons[:-1] if python != "3.7"]
            chosen.append((build.version, (settled or pythons)[-1]))
        return chosen

    def _variants(self, version: Version, python: str, base: tuple[str, ...]) -> Iterator[Recipe]:
        constraints, rules = self.constraints, self._rules(version, python)
        own, siblings = (f"{self.name}=={version}",), [n for rule in rules for n in rule.siblings]
        listed = [(self._from_file(rule, python), rule.packages) for rule in rules]
        from_file = _pins([text for texts, _ in listed for text in texts])
        days = next((rule.days_later for rule in rules if rule.days_later is not None), None)
        if any(map(_is_large, from_file)):  # it may be years newer than the library
            days = None
        for names in (siblings, [*siblings, *(n for r in rules for n in r.optional_siblings)]):
            first: dict[str, str] = {}
            for text in chain(own, *(_sibling(n, version) for n in names), base, *chain(*listed)):
                first.setdefault(_name(text), text)
            packages = tuple(first.values())
            recipe = Recipe(
                constraints.name.format(release=version, python=python.replace(".", "")),
                python,
                packages[1:] if constraints.no_deps else packages,
                own if constraints.no_deps else (),
                None if days is None else _day_after(packages, python, days),
                tuple(constraints.needs.items()),
                constraints.includes,
                str(version),
                not any(rule.unsupported for rule in rules),
            )
            yield recipe
            if from_file:  # in case those are newer than the date
                yield replace(recipe, as_of=None)

    def _from_file(self, rule: Constraint, python: str) -> list[str]:
        """A large distribution counts only at a stated release that has a wheel for this Python."""
        versions = self.origin.versions

        def is_installable(name: str) -> bool:
            version = Version(versions[name].version)
            return not version.is_prerelease and python in nearest_release(name, version).pythons

        return [
            self.origin.requirement(name)
            for name in rule.from_file
            if name in versions
            and (not _is_large(name) or (versions[name].is_exact and is_installable(name)))
        ]

    def _rules(self, version: Version, python: str) -> list[Constraint]:
        return [
            rule
            for rule in self.constraints.constraint
            if version in parse_requirement(self.name + rule.releases).specifier
            and all(self._holds(text, python) for text in rule.when)
            and not any(self._holds(text, python) for text in rule.unless)
        ]

    def _holds(self, requirement: str, python: str) -> bool:
        wanted = parse_requirement(requirement)
        found = self.origin.versions.get(wanted.name)
        if wanted.name == "python":
            versions = [Version(python)] if python else []
        elif not wanted.specifier:
            return bool(found) or wanted.name in catalog.distributions_in(self.origin)
        elif found and not found.is_exact:
            versions = [one.version for one in allowed_by(self.origin.requirement(wanted.name))]
        else:
            versions = [Version(found.version)] if found else []
        return bool(versions) and all(wanted.specifier.contains(v, True) for v in versions)


def _is_large(distribution: str) -> bool:
    constraints = catalog.constraints_of(distribution)
    return constraints is not None and constraints.large


def _sibling(name: str, version: Version) -> list[str]:
    """Pin the release of the same number, or else the last one before it."""
    listed = [one.version for one in (*releases_of(name), nearest_release(name, version))]
    return [f"{name}=={one}" for one in listed if one <= version][-1:]


def _day_after(packages: Sequence[str], python: str, days: int) -> datetime.date | None:
    """None where a release or the Python is so new that it needs the newest wheels."""
    dates = [nearest_release(n, v).date for n, v in _pins(packages).items() if releases_of(n)]
    last = max([*dates, datetime.date.fromisoformat(_WHEELS_SINCE.get(python, str(UNLISTED)))])
    return None if last == UNLISTED else last + datetime.timedelta(days)


def _with_installable_releases(origin: Origin) -> Origin:
    """Put the nearest patch release in the place of one that has no wheel, or was withdrawn."""
    versions = dict(origin.versions)
    compiled = {name for library in registry.libraries() for name in library.wheels_only}
    for name, found in origin.versions.items():
        if not (name in compiled and found.is_exact):
            continue
        wanted = Version(found.version)
        usable = [release.version for release in releases_of(name) if release.pythons]
        series = [version for version in usable if version.release[:2] == wanted.release[:2]]
        # One that is newer than our list is trusted.
        if series and wanted not in series and wanted < max(usable):
            nearest = min(series, key=lambda one: (one < wanted, abs(one.micro - wanted.micro)))
            versions[name] = found._replace(version=str(nearest))
    return replace(origin, versions=versions)


def _unconstrained(origin: Origin) -> list[Recipe]:
    """A Python that the file's releases have wheels for, and the packages of their time."""
    known = {name: found for name in origin.versions if (found := _allowed(origin, name))}
    as_of = _date_of(origin, known)
    shared = set(PYTHONS)
    for releases in known.values():
        then = [one for one in releases if as_of is None or one.date <= as_of] or releases
        shared &= {python for one in then[-_RECENT:] for python in one.pythons} or shared
    if origin.pythons:
        pythons = [python for python in origin.pythons if python in shared] or [origin.pythons[0]]
    else:
        pythons = sorted(_suited(origin, shared), key=lambda python: _preference(python, as_of))
    first, *others = (
        Recipe("writer", p, (), as_of=as_of) for p in pythons or [f"3.{_USUAL_MINOR}"]
    )
    # People go on using a release with newer packages, and not every index has upload times.
    later = as_of + _YEAR if as_of and as_of + _YEAR < datetime.date.today() else None
    # Pins of packages that crossload has no data for may need any of the other Pythons.
    is_pinned = any(found.source in _PINNED for found in origin.versions.values())
    undated = [replace(r, as_of=None) for r in (first, *(others if is_pinned else others[:1]))]
    recipes = dict.fromkeys([first, replace(first, as_of=later), *others[:1], *undated])
    if origin.third_parties and not is_pinned:  # the search for its range finds better ones
        recipes = dict.fromkeys([first, *undated[: not origin.indexed]])
    # Until Python 3.12 every environment had setuptools, and releases import it undeclared.
    return [
        replace(recipe, packages=("setuptools",))
        if recipe.as_of and Version(recipe.python).minor < 12
        else recipe
        for recipe in recipes
    ]


def _date_of(origin: Origin, known: dict[str, list[Published]]) -> datetime.date | None:
    """The day on which the last of the file's releases was superseded; None if one never was.

    A mere range moves an exact version's date only as far as the range's oldest release.
    """
    exact = [name for name in known if origin.versions[name].is_exact]
    dates: list[datetime.date | None] = [releases[0].date for releases in known.values()]
    closed = [name for name in known if name in origin.indexed and "<" in origin.requirement(name)]
    for name in exact or closed or known:
        newest, every = known[name][-1], catalog.listed(name, name in origin.indexed)
        later = [one.date for one in every if one.version > newest.version]
        dates.append(min((date for date in later if date > newest.date), default=None))
    return max(filter(None, dates)) if dates and all(dates) else None


def _allowed(origin: Origin, name: str) -> list[Published]:
    found = allowed_by(origin.requirement(name), name in origin.indexed)
    return [one for one in found if one.pythons or name not in origin.indexed]


def _requirement(origin: Origin, recipe: Recipe, name: str) -> str:
    """A resolver might choose a release of a third party that has to be compiled."""
    is_free = name in origin.indexed and not recipe.release
    usable = (
        [one for one in _allowed(origin, name) if recipe.python in one.pythons] if is_free else []
    )
    then = [one for one in usable if one.date <= (recipe.as_of or UNLISTED)] or usable[:1]
    return f"{name}=={then[-1].version}" if then else origin.requirement(name)


def _suited(origin: Origin, pythons: Iterable[str]) -> list[str]:
    """Those that can read the file's bytecode and its pickle protocol."""
    allowed = origin.pythons or (PYTHONS[1:] if origin.protocol == 5 else PYTHONS)
    return [python for python in pythons if python in allowed]


def _preference(python: str, as_of: datetime.date | None = None) -> tuple[bool, int, int]:
    minor = Version(python).minor
    # Python comes out each October, and numpy and scipy have wheels for it by the new year.
    is_too_new = minor > 7 and as_of is not None and as_of.year < 2012 + minor
    return is_too_new, minor if is_too_new else abs(minor - _USUAL_MINOR), minor


def _completed(recipe: Recipe, origin: Origin, needed: set[str]) -> Recipe:
    """With all else that the file names, and no earlier than this machine's first wheels."""
    present = set(map(_name, (*recipe.packages, *recipe.without_dependencies, *recipe.includes)))
    named = needed | catalog.distributions_in(origin) | {*origin.third_parties.values()}
    added = sorted(name for name in named if _name(name) not in present)
    present.update(map(_name, added))
    companions = sorted(text for text in origin.companions if _name(text) not in present)
    wanted = (_requirement(origin, recipe, name) for name in added)
    packages, as_of = (*recipe.packages, *wanted, *companions), recipe.as_of
    if as_of and (platform := PLATFORMS.get(this_platform())):
        as_of = max(as_of, datetime.date.fromisoformat(platform.since))
    return replace(recipe, packages=packages, as_of=as_of)


def _name(requirement: str) -> str:
    return canonicalize_name(parse_requirement(requirement).name)


def _pins(requirements: Sequence[str]) -> dict[str, Version]:
    pins = filter(None, map(catalog.pin_in, requirements))
    return {name: Version(version) for name, version in pins}
