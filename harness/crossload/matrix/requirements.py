"""Whether an environment meets a case's `requires`."""

import functools
from collections.abc import Iterable, Mapping

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name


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
