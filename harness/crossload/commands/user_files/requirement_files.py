"""The versions that a requirements or conda file beside a model pins.

Such text selects only versions of known packages: it can name no other package, index or option.
"""

import functools
import re
from dataclasses import replace
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from crossload.commands.user_files.origin import COMMON_PACKAGES, known_distributions
from crossload.errors import BadInput
from crossload.portable.library import Finding, Origin, as_version
from crossload.storage import read_text

_NAMES = ("requirements.txt", "conda.yaml", "environment.yml", "environment.yaml")
_PIN = re.compile(
    r"^[ \t-]*([\w.-]+)(?:\[[\w, -]*\])?[ \t]*={1,2}[ \t]*([\w.+]+)(?=[\s=;]|$)", re.M
)
_MAX_BYTES = 10**6


def with_pins_beside(origin: Origin, model: Path) -> Origin | None:
    """Return the origin with the pins of the nearest file that agrees with the model's own."""
    known = known_distributions()
    named = {known[package] for package in origin.packages & known.keys()}
    wanted = {*named, *origin.versions, *origin.companions, *COMMON_PACKAGES[2:]}
    for path in (folder / name for folder in model.parents[:2] for name in _NAMES):
        pins = {name: version for name, version in _pins(path).items() if name in wanted}
        if pins and all(_agrees(origin, name, version) for name, version in pins.items()):
            found = {name: Finding(version, path.name) for name, version in pins.items()}
            stated = {name: one for name, one in origin.versions.items() if not one.inferred_from}
            return replace(origin, versions={**origin.versions, **found, **stated})
    return None


def _agrees(origin: Origin, name: str, version: str) -> bool:
    return Requirement(origin.requirement(name)).specifier.contains(version, prereleases=True)


@functools.lru_cache(maxsize=64)
def _pins(path: Path) -> dict[str, str]:
    try:
        text = read_text(path) if path.is_file() and path.stat().st_size < _MAX_BYTES else ""
    except BadInput:
        return {}  # it is only a hint
    known = set(known_distributions().values())
    pins = ((canonicalize_name(name), as_version(version)) for name, version in _PIN.findall(text))
    return {name: version for name, version in pins if name in known and version}
