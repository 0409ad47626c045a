"""A factor whose values are a package's releases on the index, and the lock that lists them."""

import datetime
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
from packaging.requirements import InvalidRequirement, Requirement
from packaging.version import InvalidVersion, Version

from crossload.errors import BadInput
from crossload.matrix.toml_tables import Table
from crossload.storage import display, read_text
from crossload.storage.writing import write_generated

FORMAT = 1
KEY = "from-index"

#: How many parts of a version tell two groups of releases apart.
_GROUPS = {"major": 1, "minor": 2, "patch": None}
_HEADER = "The releases of each `from-index` factor. `crossload lock` takes in new ones."


class Release(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    version: str
    #: None where no Python that crossload supports can install it.
    python: str | None = None
    #: None where the index gives no upload times.
    date: datetime.date | None = None

    def as_factor(self) -> dict[str, Any]:
        version = Version(self.version)
        parts = {"minor": f"{version.major}.{version.minor}", "major": str(version.major)}
        return {**msgspec.to_builtins(self), **parts}


@dataclass(frozen=True)
class ReleaseQuery:
    requirement: str
    #: The newest release of each such group is taken.
    each: str = "minor"
    last: int | None = None
    index_variable: str = ""

    def __str__(self) -> str:
        last = f", last {self.last}" if self.last else ""
        index = f", in {self.index_variable}" if self.index_variable else ""
        return f"{self.requirement}, each {self.each}{last}{index}"

    def choose(self, published: list[Version]) -> list[Version]:
        allowed = sorted(Requirement(self.requirement).specifier.filter(published))
        size = _GROUPS[self.each]
        newest = {(v.epoch, (*v.release, 0)[:size]): v for v in allowed}
        return list(newest.values())[-(self.last or 0) :]


ReleaseSource = Callable[[ReleaseQuery], list[Release]]
ReleaseLists = dict[str, list[Release]]


def read_query(table: Table, index_variable: str) -> ReleaseQuery:
    table.allow_only([KEY, "each", "last"])
    try:
        requirement = Requirement(table.text(KEY))
    except InvalidRequirement:
        requirement = None
    if requirement is None or requirement.url or requirement.marker or requirement.extras:
        raise table.wrong_value(KEY, 'a package and its versions, such as "mylib>=1.4"')
    each = table.get("each", str, '"major", "minor" or "patch"') or "minor"
    if each not in _GROUPS:
        raise table.wrong_value("each", '"major", "minor" or "patch"')
    last = table.get("last", int, "a whole number above 0")
    if last is not None and last < 1:
        raise table.wrong_value("last", "a whole number above 0")
    return ReleaseQuery(str(requirement), each, last, index_variable)


def lock_path(matrix_path: Path) -> Path:
    return matrix_path.parent / "locks" / "releases.toml"


def locked_releases(matrix_path: Path) -> ReleaseSource:
    def look_up(query: ReleaseQuery) -> list[Release]:
        if found := read_lists(lock_path(matrix_path)).get(str(query)):
            return found
        raise BadInput(
            f"{display(matrix_path)}: the releases of {query.requirement!r} are not locked yet.",
            "Run `crossload lock --new`.",
        )

    return look_up


def read_lists(path: Path) -> ReleaseLists:
    if not path.exists():
        return {}
    document = Table.parse(path, read_text(path), newest_format=FORMAT)
    try:
        lists = msgspec.convert(document.values.get("releases", {}), ReleaseLists)
        for release in (release for releases in lists.values() for release in releases):
            Version(release.version)
    except (msgspec.ValidationError, InvalidVersion) as error:
        raise document.error(str(error), "Fix it, or run `crossload lock`.") from None
    return lists


def write_lists(path: Path, lists: ReleaseLists) -> None:
    import tomlkit

    table = tomlkit.table()
    for query, releases in lists.items():
        rows = tomlkit.array().multiline(True)
        for release in releases:
            row = tomlkit.inline_table()
            row.update(msgspec.to_builtins(release, builtin_types=[datetime.date]))
            rows.append(row)
        table[query] = rows
    document = tomlkit.document().add(tomlkit.comment(_HEADER))
    document.update(format=FORMAT, releases=table)
    write_generated(path, tomlkit.dumps(document), signature="[releases]")
