"""A whole run's results as one cache entry, for when nothing at all has changed."""

from typing import Any

import msgspec

from crossload.results import CellResult, Difference, Raised, Results, Warned
from crossload.running.cache import Cache

_NONE: list[Any] = []


class _Packed(msgspec.Struct):
    inputs: str
    #: Its cells lack their evidence, which stands once in the three lists below.
    results: Results
    differences: list[list[Difference]]
    exceptions: list[list[Raised]]
    warnings: list[list[Warned]]
    #: For each cell, its place in each of them.
    places: list[tuple[int, int, int]]


def recall(cache: Cache, key: str, inputs: str) -> Results | None:
    """`key` names the selection, so each has one entry. `inputs` is all else that it rests on."""
    packed = cache.get(key, _Packed)
    if packed is None or packed.inputs != inputs:
        return None
    for cell, (one, two, three) in zip(packed.results.cells, packed.places, strict=True):
        cell.differences = packed.differences[one]
        cell.exceptions = packed.exceptions[two]
        cell.warnings = packed.warnings[three]
    return packed.results


def keep(cache: Cache, key: str, inputs: str, results: Results) -> None:
    differences, exceptions, warnings = _Table(), _Table(), _Table()
    places = [
        (differences.add(c.differences), exceptions.add(c.exceptions), warnings.add(c.warnings))
        for c in results.cells
    ]
    bare = msgspec.structs.replace(results, cells=list(map(_bare, results.cells)))
    tables = (differences.rows, exceptions.rows, warnings.rows)
    cache.put_summary(key, _Packed(inputs, bare, *tables, places))


def _bare(cell: CellResult) -> CellResult:
    return msgspec.structs.replace(
        cell, differences=_NONE, exceptions=_NONE, warnings=_NONE, cached=cell.is_judged
    )


class _Table:
    def __init__(self) -> None:
        self.rows: list[Any] = []
        self._places: dict[int, int] = {}

    def add(self, row: list[Any]) -> int:
        """By identity, as a run keeps equal evidence once."""
        place = self._places.setdefault(id(row), len(self.rows))
        if place == len(self.rows):
            self.rows.append(row)
        return place
