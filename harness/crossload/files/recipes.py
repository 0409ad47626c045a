"""The environments that may recreate a file's writer, likeliest first."""

import datetime
from collections.abc import Iterator
from dataclasses import dataclass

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
                    yield recipe
    else:
        names = sorted(KNOWN_PACKAGES[name] for name in origin.packages & KNOWN_PACKAGES.keys())
        packages = tuple(_requirement(name, origin.versions.get(name)) for name in names)
        yield Recipe("writer", next(iter(origin.pythons), "3.11"), packages)


def sb3_recipe(origin: Origin, release: Version, python: str) -> Recipe | None:
    """None where that release cannot read such a file, or run on that Python."""
    minor = Version(python)
    if minor < Version(_step(_OLDEST_PYTHON, release)) or (release.major >= 2) != _uses_gymnasium(
        origin
    ):
        return None
    packages = [f"{_SB3}=={release}"]
    if release >= Version("0.10"):  # it is tiny, and lets more files share the environment
        contrib = {"2.3.2": "2.3.0", "2.4.1": "2.4.0"}.get(str(release), release)
        packages.append(f"sb3-contrib=={contrib}")
    as_of = SB3_RELEASES.get(release)
    if release.major < 2:
        is_old_gym = _has_old_gym(origin, release)
        if is_old_gym != (release < Version("1.5")):  # each release pins gym to its side of 0.20
            return None
        packages += ["gym==0.17.3" if is_old_gym else "gym==0.21.0", "setuptools"]  # torch needs it
        if minor < Version("3.8"):
            packages.append("pickle5")  # cloudpickle then reads protocol 5
        elif minor > Version("3.8") and as_of:  # wheels for a later Python came later
            as_of = max(as_of, datetime.date(2021 if minor < Version("3.10") else 2023, 4, 8))
    else:
        # As stated: a pickled space or array does not always cross to a neighbouring version.
        stated = {n: f for n in ("gymnasium", "numpy") if (f := origin.versions.get(n))}
        packages += [_requirement(name, finding) for name, finding in stated.items()]
        if minor > Version(_step(_USUAL_PYTHON, release)) or (
            stated.keys() & {"numpy"} and not stated["numpy"].inferred_from
        ):
            torch = origin.versions.get("torch")
            if torch and not Version(torch.version).is_prerelease:
                packages.append(f"torch=={torch.version}")
                as_of = None
            elif as_of:
                as_of += datetime.timedelta(days=200)
    return Recipe(
        f"sb3_{release}_py{python.replace('.', '')}",
        python,
        tuple(packages),
        as_of=as_of,
        release=release,
    )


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
        return [release for release in usual if release in SpecifierSet(found.version)]
    version = Version(found.version)
    later = [release for release in SB3_RELEASES if release >= version]
    earlier = [release for release in reversed(SB3_RELEASES) if release < version]
    # One that is newer than this table is taken at its word.
    return [*(later[:1] or [Version(version.base_version)]), *earlier[:1], *later[1:2]]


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
