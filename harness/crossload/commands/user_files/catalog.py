"""What the plugins, or else the indexes, say of distributions: modules, releases, constraints."""

import contextlib
import datetime
import functools
import re
import tomllib
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from crossload.errors import CrossloadError
from crossload.portable import registry
from crossload.portable.library import Library
from crossload.portable.origin import Origin, as_version
from crossload.portable.platforms import PLATFORMS, this_platform
from crossload.portable.unknown_code import COMMON_PACKAGES

if TYPE_CHECKING:
    from unearth import Link

#: Those that a worker runs on.
PYTHONS = tuple(f"3.{minor}" for minor in range(7, 16))
#: The date of a release that is newer than `releases.toml`.
UNLISTED = datetime.date.max

parse_requirement = functools.cache(Requirement)


class Published(NamedTuple):
    """A release, as `releases.toml` lists it."""

    version: Version
    date: datetime.date
    #: The Pythons that it has wheels for.
    pythons: tuple[str, ...]


class _StrictStruct(msgspec.Struct, frozen=True, forbid_unknown_fields=True, rename="kebab"):
    pass


class Constraint(_StrictStruct, frozen=True):
    """A `[[constraint]]`. Where several apply, the first to set a key or name a package wins."""

    #: It applies to these releases, if all requirements of `when` hold and none of `unless` does.
    #: "python" is the environment's, and other names are the file's. A bare name holds if the file
    #: uses that distribution.
    releases: str = ""
    when: tuple[str, ...] = ()
    unless: tuple[str, ...] = ()
    #: Such an environment cannot read the file.
    excluded: bool = False
    #: The plugin's adapter does not work there, so only `inspect` shows it.
    unsupported: bool = False
    #: The Python to use if the file names none.
    python: str = ""
    #: Distributions that are released with the library under the same number, and those of them
    #: that are added only on a second try.
    siblings: tuple[str, ...] = ()
    optional_siblings: tuple[str, ...] = ()
    #: Distributions to install at the file's version or range, if it shows one.
    from_file: tuple[str, ...] = ()
    packages: tuple[str, ...] = ()
    #: Resolve as of this many days after the pinned releases. The default is today.
    days_later: int | None = None


class Constraints(_StrictStruct, frozen=True):
    """A `constraints.toml`: how to install the first of a plugin's `distributions`."""

    #: Of an environment. It may have `{release}` and `{python}`.
    name: str
    #: The releases to try, in order, if the file shows no exact one. The default is the newest.
    preferred: tuple[str, ...] = ()
    #: Whether the releases just before and after an exact one are tried too.
    neighbours: bool = False
    #: Releases that read the files of earlier ones. The next of these is tried last.
    fallbacks: tuple[str, ...] = ()
    #: The first release of each run in which a later release reads an earlier one's files
    #: unchanged, so that those share an environment; and the classes for which that is not so.
    eras: tuple[str, ...] = ()
    unshared: tuple[str, ...] = ()
    #: It takes gigabytes, so a release that the store has is preferred.
    large: bool = False
    #: A large distribution that it runs on.
    base: str = ""
    #: Distributions that it brings. Any other that the file names is added.
    includes: tuple[str, ...] = ()
    #: As in matrix.toml. `no-deps` is for the library itself.
    no_deps: bool = False
    needs: dict[str, str] = {}
    constraint: tuple[Constraint, ...] = ()


def pin_in(text: str, python: str = "") -> tuple[str, str] | None:
    """The name and version that a requirement pins, if it applies to that Python here."""
    environment = {"python_version": python, "python_full_version": f"{python}.99"}
    try:
        wanted = parse_requirement(text)
        if wanted.marker and not wanted.marker.evaluate(environment if python else None):
            return None
    except (ValueError, KeyError):  # an option, a path or a URL
        return None
    versions = (as_version(one.version) for one in wanted.specifier if one.operator[:2] == "==")
    version = next(versions, "")
    return (canonicalize_name(wanted.name), version) if version else None


def pypi_name(conda_name: str) -> str:
    """conda puts "py" before some names that the index has without it."""
    bare = re.sub(r"^py-?", "", conda_name)
    known = known_distributions().values()
    return bare if bare in known and conda_name not in known else conda_name


def known_distributions() -> dict[str, str]:
    """The distribution behind each top-level module that is installed when a file names it."""
    known = {name: name for name in COMMON_PACKAGES}
    for library in registry.libraries():
        known.update(library.distributions)
    return known


def distributions_in(origin: Origin) -> set[str]:
    """The known distributions whose modules the file names."""
    known = known_distributions()
    return {known[package] for package in origin.packages & known.keys()}


def main_distribution(library: Library) -> str:
    return next(iter(library.distributions.values()), "")


@functools.cache
def constraints_of(distribution: str) -> Constraints | None:
    def read(library: Library) -> Constraints | None:
        table = main_distribution(library) == distribution and _read(library, "constraints.toml")
        return msgspec.convert(table, Constraints) if table else None

    return registry.first_answer(read)


@functools.cache
def releases_of(distribution: str, platform: str = "") -> list[Published]:
    """Oldest first, with the wheels for `platform` or for this machine."""
    platform = platform or this_platform()

    def read(library: Library) -> list[Published]:
        is_own = distribution in library.distributions.values()
        rows = _read(library, "releases.toml").get(distribution, {}) if is_own else {}
        return [
            Published(Version(version), row["date"], (*row.get(platform, row.get("pythons", ())),))
            for version, row in rows.items()
        ]

    return registry.first_answer(read) or []


@functools.cache
def allowed_by(requirement: str, is_indexed: bool = False) -> list[Published]:
    wanted = parse_requirement(requirement)
    return [one for one in listed(wanted.name, is_indexed) if one.version in wanted.specifier]


def listed(distribution: str, is_indexed: bool) -> list[Published]:
    """With `is_indexed`, ask the index. If that fails, so will the install, and say why."""
    with contextlib.suppress(CrossloadError):
        return index_releases(distribution) if is_indexed else releases_of(distribution)
    return []


def dated_by_source() -> dict[str, str]:
    """`{top-level package: distribution}` for the plugins that ask for it."""
    plugins = (one for one in registry.libraries() if one.is_dated_by_source)
    return {package: name for one in plugins for package, name in one.distributions.items()}


def unlisted_distributions() -> set[str]:
    """Those of the plugins that have no releases.toml."""
    plugins = (one for one in registry.libraries() if not _read(one, "releases.toml"))
    return {name for library in plugins for name in library.distributions.values()}


def index_folder() -> Path:
    """The folder whose settings choose the indexes."""
    from crossload.commands.user_files.reader import store_matrix

    return store_matrix().folder


@functools.cache
def files_on_index(distribution: str) -> "dict[Version, list[Link]]":
    from crossload.environments.index import published_files

    return dict(sorted(published_files(distribution, index_folder()).items()))


@functools.cache
def index_releases(distribution: str) -> list[Published]:
    """From the user's indexes. A file with no upload time counts as today's."""
    from crossload.environments.wheel_tags import pythons_with_wheels

    platform, today = PLATFORMS.get(this_platform()), datetime.date.today()
    by_version, found = files_on_index(distribution), []
    wheels = (file.filename for files in by_version.values() for file in files if file.is_wheel)
    is_compiled = any(not name.endswith("-any.whl") for name in wheels)
    for version, files in by_version.items():
        date = min((file.upload_time.date() for file in files if file.upload_time), default=today)
        pythons = pythons_with_wheels(files, today, platform.tags if platform else ".*")
        is_source = not is_compiled and not any(file.is_wheel for file in files)
        found.append(Published(version, date, PYTHONS if is_source else tuple(pythons)))
    return found


def nearest_release(distribution: str, version: Version) -> Published:
    """The release itself; for a pre-release or a withdrawn one, the next. A newer is trusted."""
    known = releases_of(distribution)
    oldest = PYTHONS.index(known[-1].pythons[0]) if known and known[-1].pythons else 0
    newer = Published(Version(version.base_version), UNLISTED, PYTHONS[oldest:])
    return next((one for one in known if one.version >= version), newer)


@functools.cache
def _read(library: Library, name: str) -> dict[str, Any]:
    path = library.folder / name
    return tomllib.loads(path.read_text("utf-8")) if path.exists() else {}
