"""The environments that may recreate a file's writer, likeliest first."""

import datetime
import functools
from dataclasses import replace

import tomlkit
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from crossload.commands.user_files.origin import known_distributions
from crossload.environments.locks import pins_in
from crossload.portable import registry
from crossload.portable.library import Library, Origin, Recipe, Release, as_version
from crossload.portable.platforms import APPLE_SILICON, LINUX, PLATFORMS, this_platform, title_of

#: The minor version of the Python to use, or to come closest to.
_USUAL_MINOR = 11
_NEWEST_MINOR = 15
#: Of a range, the last few releases before the date say which Pythons have wheels.
_RECENT = 3


def recipes_for(
    origin: Origin, owner: Library | None, *, builds_from_source: bool = False
) -> list[Recipe]:
    """The owner's proposals, or else another library's, with all else that the file names."""
    proposals = dict(registry.answers(lambda library: list(library.writers(origin))))
    recipes = proposals.get(owner) if owner else None
    recipes = recipes or next(iter(proposals.values()), None)
    if recipes:
        return [_dated_for_platform(_completed(recipe, origin, set())) for recipe in recipes]
    if not builds_from_source:
        origin = _with_installable_releases(origin)
    # A format of a library's own names no module.
    needed = origin.versions.keys() & set(known_distributions().values())
    needed.update(list(owner.distributions.values())[:1] if owner else ())
    return [_dated_for_platform(_completed(r, origin, needed)) for r in _default_recipes(origin)]


def _dated_for_platform(recipe: Recipe) -> Recipe:
    """No earlier than the first wheels for this machine."""
    platform = PLATFORMS.get(this_platform())
    if not (platform and recipe.as_of):
        return recipe
    return replace(
        recipe,
        as_of=max(recipe.as_of, datetime.date.fromisoformat(platform.since)),
        substitute=recipe.substitute and _dated_for_platform(recipe.substitute),
    )


def obstacle_to(recipe: Recipe) -> str:
    """Why this platform cannot install what Linux can; empty if nothing is known against it."""
    here = this_platform()
    for name, version in pins_in([*recipe.packages, *recipe.without_dependencies]).items():
        on_linux, on_this = (
            any(
                Version(release.version) == Version(version) and recipe.python in release.pythons
                for release in _releases(name, platform)[0]
            )
            for platform in (LINUX, here)
        )
        if on_linux and not on_this:
            return f"{name} {version} has no wheel for Python {recipe.python} on {title_of(here)}"
    if (here, recipe.python) == (APPLE_SILICON, "3.7"):
        return f"it needs Python 3.7, for which there are no wheels on {title_of(here)}"
    return ""


@functools.cache
def _releases(distribution: str, platform: str = "") -> tuple[list[Release], bool]:
    """Oldest first, and whether the distribution is too slow to build from source."""
    owners = [one for one in registry.libraries() if distribution in one.distributions.values()]
    found = dict(
        registry.answers(lambda one: one in owners and one.releases(distribution, platform))
    )
    releases = next(iter(found.values()), None) or []
    return list(releases), any(distribution in owner.wheels_only for owner in owners)


def _fitting(origin: Origin, distribution: str) -> list[Release]:
    return list(_allowed_by(origin.requirement(distribution)))


@functools.cache
def _allowed_by(text: str) -> list[Release]:
    requirement = Requirement(text)
    return [one for one in _releases(requirement.name)[0] if one.version in requirement.specifier]


def _with_installable_releases(origin: Origin) -> Origin:
    """Put the nearest patch release in the place of one that has no wheel, or was withdrawn."""
    versions = dict(origin.versions)
    for name, found in origin.versions.items():
        releases, is_compiled = _releases(name)
        if not (is_compiled and as_version(found.version)):
            continue
        wanted = Version(found.version)
        usable = [Version(release.version) for release in releases if release.pythons]
        series = [version for version in usable if version.release[:2] == wanted.release[:2]]
        # One that is newer than our list is taken at its word.
        if series and wanted not in series and wanted < max(usable):
            nearest = min(
                series, key=lambda version: (version < wanted, abs(version.micro - wanted.micro))
            )
            versions[name] = found._replace(version=str(nearest))
    return replace(origin, versions=versions)


def _default_recipes(origin: Origin) -> list[Recipe]:
    """A Python that the file's releases have wheels for, and the packages of their time."""
    known = {name: found for name in origin.versions if (found := _fitting(origin, name))}
    as_of = _date_of(origin, known)
    shared = {f"3.{minor}" for minor in range(7, _NEWEST_MINOR + 1)}
    for releases in known.values():
        then = [one for one in releases if as_of is None or one.date <= as_of] or releases
        shared &= {python for one in then[-_RECENT:] for python in one.pythons} or shared
    if origin.pythons:
        pythons = [python for python in origin.pythons if python in shared] or [origin.pythons[0]]
    else:
        usable = shared - {"3.7"} if origin.protocol == 5 else shared
        pythons = sorted(usable, key=lambda python: _preference(python, as_of))
    first, *others = (
        Recipe("writer", p, (), as_of=as_of) for p in pythons or [f"3.{_USUAL_MINOR}"]
    )
    # People go on using a release with newer packages, and not every index has upload times.
    later = as_of and as_of + datetime.timedelta(365)
    later = later if later and later < datetime.date.today() else None
    undated = [replace(recipe, as_of=None) for recipe in (first, *others[:1])]
    recipes = dict.fromkeys([first, replace(first, as_of=later), *others[:1], *undated])
    # Until Python 3.12 every environment had setuptools, and releases import it undeclared.
    return [
        replace(recipe, packages=("setuptools",))
        if recipe.as_of and Version(recipe.python).minor < 12
        else recipe
        for recipe in recipes
    ]


def _date_of(origin: Origin, known: dict[str, list[Release]]) -> datetime.date | None:
    """The day on which the last of the file's releases was superseded; None if one never was.

    A mere range moves an exact version's date only as far as the range's oldest release.
    """
    exact = [name for name in known if as_version(origin.versions[name].version)]
    dates: list[datetime.date | None] = [releases[0].date for releases in known.values()]
    for name in exact or known:
        newest, releases = known[name][-1], _releases(name)[0]
        later = releases[releases.index(newest) + 1 :]
        dates.append(min((one.date for one in later if one.date > newest.date), default=None))
    return max(filter(None, dates)) if dates and all(dates) else None


def _preference(python: str, as_of: datetime.date | None) -> tuple[bool, int, int]:
    minor = Version(python).minor
    # Python comes out each October, and numpy and scipy have wheels for it by the new year.
    is_too_new = minor > 7 and as_of is not None and as_of.year < 2012 + minor
    return is_too_new, minor if is_too_new else abs(minor - _USUAL_MINOR), minor


def _completed(recipe: Recipe, origin: Origin, needed: set[str]) -> Recipe:
    listed = (*recipe.packages, *recipe.without_dependencies, *recipe.includes)
    present = {canonicalize_name(Requirement(text).name) for text in listed}
    known = known_distributions()
    named = needed | {known[package] for package in origin.packages & known.keys()}
    added = sorted(name for name in named if canonicalize_name(name) not in present)
    present.update(map(canonicalize_name, added))
    companions = [text for text in origin.companions if Requirement(text).name not in present]
    return replace(
        recipe,
        packages=(*recipe.packages, *map(origin.requirement, added), *sorted(companions)),
        substitute=recipe.substitute and _completed(recipe.substitute, origin, needed),
    )


def as_toml(recipe: Recipe) -> str:
    """As an `[[environment]]` for matrix.toml."""
    needs = tomlkit.inline_table()
    needs.update(dict(recipe.needs))
    optional = {"no-deps": recipe.without_dependencies, "as-of": recipe.as_of, "needs": needs}
    table = {"name": recipe.name, "python": recipe.python, "packages": recipe.packages}
    given = {key: value for key, value in optional.items() if value}
    return tomlkit.dumps({"environment": [{**table, **given}]}).strip()
