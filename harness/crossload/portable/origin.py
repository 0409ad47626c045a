"""What a file shows of the environment that wrote it, and where each version comes from."""

from __future__ import annotations

import enum
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Collection, NamedTuple

_VERSION = re.compile(r"\d{1,4}(\.\d{1,4}){0,3}((a|b|rc)\d{1,8})?(\.post\d{1,8})?(\.dev\d{1,8})?")
_BOUND = rf"([<>]=?|[=!~]=){_VERSION.pattern}"
_RANGE = re.compile(rf"{_BOUND}(,{_BOUND})*")


def as_version(text: object) -> str:
    """Return the version number in a file's text, or "". Nothing else may reach a requirement."""
    version = text.strip().partition("+")[0] if isinstance(text, str) else ""
    return version if _VERSION.fullmatch(version) else ""


class VersionSource(enum.IntEnum):
    """Where a version comes from, the most reliable first."""

    USER = enum.auto()
    #: The model's own file states it.
    FILE = enum.auto()
    #: A manifest or a list of requirements that was saved as part of the model.
    MANIFEST = enum.auto()
    #: A requirements file beside the model.
    PINS = enum.auto()
    INFERRED = enum.auto()
    GUESS = enum.auto()


class Finding(NamedTuple):
    """A version, or a range of them such as `<0.20`."""

    version: str
    source: VersionSource
    #: What it was inferred from, or the name of the file that has it.
    evidence: str = ""

    @property
    def is_stated(self) -> bool:
        return self.source <= VersionSource.MANIFEST

    @property
    def is_exact(self) -> bool:
        return bool(_VERSION.fullmatch(self.version))

    @property
    def inferred_from(self) -> str:
        return "" if self.is_stated else self.evidence


@dataclass
class Origin:
    """What a file shows of the environment that wrote it."""

    #: By the name of the distribution, and "python".
    versions: dict[str, Finding] = field(default_factory=dict)
    #: The Pythons that can have written its bytecode, likeliest first; empty if any will do.
    pythons: tuple[str, ...] = ()
    #: The modules that its pickles name.
    modules: set[str] = field(default_factory=set)
    protocol: int = 0
    #: True if the library replaces every function that the file holds as bytecode, on each load.
    is_bytecode_unused: bool = False
    #: Whether it names a module that no plugin knows, or holds bytecode.
    has_unknown_code: bool = False
    #: Requirements, from a plugin's own code, that the writer needs though the file omits them.
    companions: set[str] = field(default_factory=set)
    #: Whether it is called on a table, so that its worker should import a library for those.
    takes_tables: bool = False
    #: Distributions that only run the file, so that their range says nothing of what saved it.
    runtimes: set[str] = field(default_factory=set)
    #: Requirements and conda files that are part of the model, and the distributions each may pin.
    manifests: dict[Path, Collection[str]] = field(default_factory=dict)

    #: The names that it needs of libraries with no plugin, each with the attributes that it stores.
    stored: dict[str, tuple[str, ...]] = field(default_factory=dict)
    #: The versions of those that it states, by top-level package.
    stamps: dict[str, str] = field(default_factory=dict)
    #: `{top-level package: distribution}` for those that the reader has.
    third_parties: dict[str, str] = field(default_factory=dict)
    #: The distributions whose releases are looked up on the index, as no plugin lists them.
    indexed: tuple[str, ...] = ()

    @property
    def packages(self) -> set[str]:
        """The top-level packages of `modules`."""
        return {module.partition(".")[0] for module in self.modules}

    def state(self, distribution: str, text: object, manifest: str = "") -> None:
        """Record a version that the file, or the manifest of that name, states.

        Anything but a version number is ignored.
        """
        if as_version(text):
            source = VersionSource.MANIFEST if manifest else VersionSource.FILE
            self.add(distribution, Finding(as_version(text), source, manifest))

    def infer(self, distribution: str, version: str, reason: str) -> None:
        """Record a version or a range, unless it is empty or one is known already."""
        if version:
            self.add(distribution, Finding(version, VersionSource.INFERRED, reason))

    def add(self, distribution: str, found: Finding) -> None:
        """Keep the first finding of the most reliable source."""
        if found.source < self.versions.setdefault(distribution, found).source:
            self.versions[distribution] = found

    def requirement(self, distribution: str) -> str:
        """Return a requirement for the version or range that is known."""
        found = self.versions.get(distribution)
        if found is None or not found.is_exact:
            is_range = found and _RANGE.fullmatch(found.version)  # it may be a file's own text
            return distribution + (found.version if found and is_range else "")
        release = re.split(r"a|b|rc|\.dev", found.version)[0]  # a pre-release may be on no index
        return f"{distribution}=={release}"
