"""The environments that may have written a file. This module runs in the controller only."""

from __future__ import annotations

import datetime
import functools
from collections.abc import Iterator
from dataclasses import replace

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from crossload.libraries.sb3 import Plugin
from crossload.libraries.torch import Plugin as Torch
from crossload.plugin import Origin, Recipe

_SB3 = "stable-baselines3"
#: The first release that needs each Python, and the Python of its day.
_OLDEST_PYTHON = {"0": "3.7", "2.1": "3.8", "2.5": "3.9", "2.8": "3.10"}
_USUAL_PYTHON = {
    "0": "3.7",
    "1.5": "3.8",
    "2.0": "3.10",
    "2.3": "3.11",
    "2.6": "3.12",
    "2.7": "3.13",
}
#: Where sb3-contrib had no release of the same number.
_CONTRIB = {"2.3.2": "2.3.0", "2.4.1": "2.4.0"}
#: A day by which torch, numpy and gym 0.17.3 all had releases for each Python.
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


#: The cases cannot describe a model in a release before this one.
_OLDEST_DESCRIBED = Version("0.11")
#: The first release of each run of releases whose files the last of the run reads as they were.
_ERAS = [Version(version) for version in ("0", "0.11", "1.5", "1.8", "2.0", "2.4")]
#: What any release brings, at a version that suits it.
_INCLUDES = ("torch", "numpy", "pandas", "cloudpickle", "gym", "gymnasium", "sb3-contrib")


def writers(origin: Origin) -> Iterator[Recipe]:
    if _SB3 in origin.versions or "stable_baselines3" in origin.packages:
        for nearby in _nearest_releases(origin):
            for python in origin.pythons or [_python_for(origin, nearby)]:
                recipe = _recipe(origin, nearby, python)
                if recipe and python == "3.7" and (origin.is_bytecode_unused or not origin.pythons):
                    # uv has no download of 3.7, and this file does not depend on it.
                    recipe = replace(recipe, substitute=_recipe(origin, nearby, "3.8"))
                if recipe:
                    yield from _with_retry(recipe)


def can_share(class_name: str, origin: Origin, own: Recipe, other: Recipe) -> bool:
    if not (own.release and other.release):
        return own == other
    ours, theirs = Version(own.release), Version(other.release)
    if (origin.pythons and other.python != own.python) or not _recipe(origin, theirs, other.python):
        return False
    is_stated = _SB3 in origin.versions and not origin.versions[_SB3].inferred_from
    same_era = all((ours >= first) == (theirs >= first) for first in _ERAS)
    is_old_her = class_name.endswith(":HER")
    return not is_old_her and (not is_stated or (same_era and theirs >= ours))


@functools.cache
def _releases() -> dict[Version, datetime.date]:
    """From 0.8 on, each with the day by which sb3-contrib had its release too."""
    contrib = {release.version: release.date for release in Plugin().releases("sb3-contrib")}
    return {
        Version(version): max(date, contrib.get(_CONTRIB.get(version, version), date))
        for version, date, _ in Plugin().releases(_SB3)
        if Version(version) >= Version("0.8") and version != "0.11.0"  # 0.11.1 came the same day
    }


def _recipe(origin: Origin, release: Version, python: str) -> Recipe | None:
    """None where that release cannot read such a file, or run on that Python."""
    if Version(python) < Version(_step(_OLDEST_PYTHON, release)):
        return None
    if (release.major >= 2) != _uses_gymnasium(origin):
        return None
    packages = [f"{_SB3}=={release}"]
    if release >= Version("0.10"):  # it is tiny, and lets more files share the environment
        packages.append(f"sb3-contrib=={_CONTRIB.get(str(release), release)}")
    as_of = _releases().get(release)
    if release.major < 2:
        is_old_gym = _has_old_gym(origin, release)
        # From 1.3 on, each release pins gym to one side of 0.20.
        if release >= Version("1.3") and is_old_gym != (release < Version("1.5")):
            return None
        packages += ["gym==0.17.3" if is_old_gym else "gym==0.21.0", "setuptools"]  # torch needs it
        if python == "3.7":
            packages.append("pickle5")  # cloudpickle then reads protocol 5
    else:
        # As stated: a pickled space or array does not always cross to a neighbouring version.
        stated = [name for name in ("gymnasium", "numpy") if name in origin.versions]
        packages += [origin.requirement(name) for name in stated]
        torch = origin.versions.get("torch")
        if torch and not torch.inferred_from and _has_wheel(torch.version, python):
            packages.append(origin.requirement("torch"))
            as_of = None
    if python not in _WHEELS_SINCE:
        as_of = None  # so new a Python needs the newest wheels
    if as_of:
        as_of = max(as_of, datetime.date.fromisoformat(_WHEELS_SINCE[python]))
        # People go on using a release with the packages that come out after it.
        if "gymnasium" in origin.versions:
            as_of += datetime.timedelta(days=200)
    name = f"sb3_{release}_py{python.replace('.', '')}"
    return Recipe(
        name,
        python,
        tuple(packages),
        as_of=as_of,
        includes=_INCLUDES,
        release=str(release),
        is_usable=release >= _OLDEST_DESCRIBED,
    )


@functools.cache
def _has_wheel(torch: str, python: str) -> bool:
    """For this machine. A nightly has none; a release that is newer than our list is trusted."""
    known = {Version(release.version): release.pythons for release in Torch().releases()}
    return not Version(torch).is_prerelease and python in known.get(Version(torch), [python])


def _with_retry(recipe: Recipe) -> Iterator[Recipe]:
    """The recipe, then the same without its date, in case the stated packages are newer."""
    yield recipe
    if recipe.as_of and any(package.startswith("gymnasium==") for package in recipe.packages):
        yield replace(recipe, as_of=None)


def _has_old_gym(origin: Origin, release: Version) -> bool:
    """From before 0.20, whose `Box` the later ones cannot unpickle."""
    found = origin.versions.get("gym")
    if found is None:
        return release < Version("1.5")
    return (
        found.version == "<0.20"
        if found.inferred_from
        else Version(found.version) < Version("0.20")
    )


def _nearest_releases(origin: Origin) -> list[Version]:
    """A pre-release has most of the release that it led to, so that one comes first."""
    found = origin.versions.get(_SB3)
    if found is None or found.inferred_from:
        usual = [Version(v) for v in ("1.4.0", "1.8.0", "2.3.2", "2.6.0", "0.8.0")]
        nearest = [
            release for release in usual if release in SpecifierSet(found.version if found else "")
        ]
    else:
        version = Version(found.version)
        later = [release for release in _releases() if release >= version]
        earlier = [release for release in reversed(_releases()) if release < version]
        # A release that is newer than this table is used as stated.
        nearest = [*(later[:1] or [Version(version.base_version)]), *earlier[:1], *later[1:2]]
    # 1.4 still reads the files of all the releases before it.
    if nearest[0] < Version("1.4"):
        nearest.append(Version("1.4.0"))
    return list(dict.fromkeys(nearest))


def _uses_gymnasium(origin: Origin) -> bool:
    if origin.packages & {"gym", "gymnasium"}:
        return "gymnasium" in origin.packages
    return "gymnasium" in origin.versions


def _python_for(origin: Origin, release: Version) -> str:
    stated = origin.versions.get("python")
    if stated and not stated.inferred_from:
        return str(max(Version(".".join(stated.version.split(".")[:2])), Version("3.7")))
    usual = _step(_USUAL_PYTHON, release)
    return "3.8" if usual == "3.7" and origin.protocol == 5 else usual


def _step(table: dict[str, str], release: Version) -> str:
    return [python for since, python in table.items() if release >= Version(since)][-1]
