"""Pair a release of a library that builds on torch with a torch and a Python. Controller only."""

from __future__ import annotations

import datetime
from collections.abc import Iterator, Sequence

from packaging.requirements import Requirement
from packaging.version import Version

from crossload.libraries.torch import Plugin
from crossload.plugin import Origin, Recipe
from crossload.portable.library import Release

#: A library works with the torch releases of about a year before and after its own.
_NEARBY = datetime.timedelta(days=365)


def nearest_release(releases: Sequence[Release], version: str) -> Release:
    """The release itself; for a development version or a withdrawn release, the next one."""
    wanted = Version(Version(version).base_version)
    return next((r for r in releases if Version(r.version) >= wanted), releases[-1])


def recipes_with_torch(
    origin: Origin, name: str, release: Release, packages: Sequence[str]
) -> Iterator[Recipe]:
    """First with a torch that the store has, as another is gigabytes; then with that of its day."""
    allowed = Requirement(origin.requirement("torch")).specifier
    builds = {b.version: b for b in Plugin().releases("torch") if b.version in allowed}
    usable = [b for b in builds.values() if _pythons(origin, release, b)]
    installed = [
        (builds[version], python)
        for local, python in origin.installed.get("torch", ())
        for version in [Version(local).public]
        if version in builds and python in _pythons(origin, release, builds[version])
    ]
    nearby = [pair for pair in installed if abs(pair[0].date - release.date) <= _NEARBY]
    pairs = sorted(nearby, key=lambda pair: abs(pair[0].date - release.date))[:1]
    for build in [b for b in usable if b.date <= release.date][-1:] or usable[:1]:
        # The newest Python of a day still lacks wheels of other packages.
        pythons = _pythons(origin, release, build)
        settled = [python for python in pythons[:-1] if python != "3.7"]
        pairs.append((build, (settled or pythons)[-1]))
    for build, python in dict.fromkeys((b._replace(pythons=()), python) for b, python in pairs):
        yield Recipe(
            f"{name}_{release.version}",
            python,
            # torch 1.10 imports pkg_resources without declaring setuptools.
            (*packages, f"torch=={build.version}", "numpy", "setuptools"),
            as_of=max(release.date, build.date) + datetime.timedelta(days=1),
            release=release.version,
        )


def _pythons(origin: Origin, release: Release, build: Release) -> list[str]:
    shared = [python for python in release.pythons if python in build.pythons]
    return [python for python in shared if python in origin.pythons or not origin.pythons]
