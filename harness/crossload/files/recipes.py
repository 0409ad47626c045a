"""The environments that may recreate a file's writer, likeliest first."""

import datetime
from collections.abc import Iterator
from dataclasses import dataclass, replace

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from crossload.files.origin import (
    KNOWN_PACKAGES,
    LEGACY_PACKAGES,
    MPI,
    SB3_RELEASES,
    Finding,
    Origin,
)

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
}


@dataclass(frozen=True)
class Recipe:
    name: str
    python: str
    packages: tuple[str, ...]
    without_dependencies: tuple[str, ...] = ()
    as_of: datetime.date | None = None
    needs: tuple[tuple[str, str], ...] = ()
    #: Of stable-baselines3, where it has that.
    release: Version | None = None

    def as_toml(self) -> str:
        def listed(items: tuple[str, ...]) -> str:
            return "[" + ", ".join(f'"{item}"' for item in items) + "]"

        lines = ["[[environment]]", f'name = "{self.name}"', f'python = "{self.python}"']
        lines += [f"packages = {listed(self.packages)}"]
        lines += [f"no-deps = {listed(self.without_dependencies)}"] * bool(
            self.without_dependencies
        )
        lines += [f"as-of = {self.as_of}"] * bool(self.as_of)
        lines += [f'needs = {{ {program} = "{advice}" }}' for program, advice in self.needs]
        return "\n".join(lines)


def recipes_for(origin: Origin) -> Iterator[Recipe]:
    if found := origin.versions.get("stable-baselines"):
        release = {"<2.6": "2.5.1", ">=2.6": "2.7.0"}.get(found.version, "2.10.2")
        pin = f"stable-baselines=={release}"
        yield Recipe(f"sb_{release}", "3.7", LEGACY_PACKAGES, (pin,), needs=(MPI,))
    elif _SB3 in origin.versions or "stable_baselines3" in origin.packages:
        for nearby in _nearest_releases(origin):
            for python in origin.pythons or [_python_for(origin, nearby)]:
                if recipe := sb3_recipe(origin, nearby, python):
                    yield from _with_retry(recipe)
    else:
        names = sorted(KNOWN_PACKAGES[name] for name in origin.packages & KNOWN_PACKAGES.keys())
        packages = tuple(_requirement(name, origin.versions.get(name)) for name in names)
        yield Recipe("writer", next(iter(origin.pythons), "3.11"), packages)


def sb3_recipe(origin: Origin, release: Version, python: str) -> Recipe | None:
    """None where that release cannot read such a file, or run on that Python."""
    if Version(python) < Version(_step(_OLDEST_PYTHON, release)):
        return None
    if (release.major >= 2) != _uses_gymnasium(origin):
        return None
    packages = [f"{_SB3}=={release}"]
    if release >= Version("0.10"):  # it is tiny, and lets more files share the environment
        packages.append(f"sb3-contrib=={_CONTRIB.get(str(release), release)}")
    as_of = SB3_RELEASES.get(release)
    if release.major < 2:
        is_old_gym = _has_old_gym(origin, release)
        # From 1.3 on, each release pins gym to one side of 0.20.
        if release >= Version("1.3") and is_old_gym != (release < Version("1.5")):
            return None
        packages += ["gym==0.17.3" if is_old_gym else "gym==0.21.0", "setuptools"]  # torch needs it
        packages += ["pickle5"] * (python == "3.7")  # cloudpickle then reads protocol 5
    else:
        # As stated: a pickled space or array does not always cross to a neighbouring version.
        stated = [name for name in ("gymnasium", "numpy") if name in origin.versions]
        packages += [_requirement(name, origin.versions[name]) for name in stated]
        torch = origin.versions.get("torch")
        if torch and not Version(torch.version).is_prerelease:  # a nightly is on no index
            packages.append(_requirement("torch", torch))
            as_of = None
    if as_of:
        as_of = max(as_of, datetime.date.fromisoformat(_WHEELS_SINCE.get(python, "2025-12-01")))
        # People go on using a release with the packages that come out after it.
        as_of += datetime.timedelta(days=200 * ("gymnasium" in origin.versions))
    name = f"sb3_{release}_py{python.replace('.', '')}"
    return Recipe(name, python, tuple(packages), as_of=as_of, release=release)


def _with_retry(recipe: Recipe) -> Iterator[Recipe]:
    """And then without its day, for a file whose stated packages came later still."""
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
    found = origin.versions.get(_SB3, Finding(">=0", "nothing"))
    if found.inferred_from:
        usual = [Version(v) for v in ("1.4.0", "1.8.0", "2.3.2", "2.6.0", "0.8.0")]
        nearest = [release for release in usual if release in SpecifierSet(found.version)]
    else:
        version = Version(found.version)
        later = [release for release in SB3_RELEASES if release >= version]
        earlier = [release for release in reversed(SB3_RELEASES) if release < version]
        # One that is newer than this table is taken at its word.
        nearest = [*(later[:1] or [Version(version.base_version)]), *earlier[:1], *later[1:2]]
    # 1.4 still reads the files of all the releases before it.
    return list(dict.fromkeys([*nearest, *[Version("1.4.0")] * (nearest[0] < Version("1.4"))]))


def _uses_gymnasium(origin: Origin) -> bool:
    if origin.packages & {"gym", "gymnasium"}:
        return "gymnasium" in origin.packages
    return "gymnasium" in origin.versions


def _python_for(origin: Origin, release: Version) -> str:
    stated = origin.versions.get("python")
    if stated and not stated.inferred_from:
        return ".".join(stated.version.split(".")[:2])
    usual = _step(_USUAL_PYTHON, release)
    return "3.8" if usual == "3.7" and origin.protocol == 5 else usual


def _step(table: dict[str, str], release: Version) -> str:
    return [python for since, python in table.items() if release >= Version(since)][-1]


def _requirement(name: str, finding: Finding | None) -> str:
    if finding is None:
        return name
    return name + (
        finding.version if finding.inferred_from else f"=={Version(finding.version).base_version}"
    )
