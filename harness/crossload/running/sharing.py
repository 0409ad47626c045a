"""Keep each piece of evidence once. Thousands of cells fail with the same traceback."""

import sys
from typing import Any

import msgspec

from crossload.results import CellResult


class SharedEvidence:
    def __init__(self) -> None:
        self._lists: dict[int, list[Any]] = {}
        self._encode = msgspec.msgpack.Encoder().encode

    def share(self, result: CellResult) -> CellResult:
        """Its lists must not be changed afterwards."""
        result.differences = self._one_of(result.differences)
        result.exceptions = self._one_of(result.exceptions)
        result.warnings = self._one_of(result.warnings)
        result.unchecked = self._one_of(result.unchecked)
        result.summary, result.cause = sys.intern(result.summary), sys.intern(result.cause)
        return result

    def _one_of(self, items: list[Any]) -> list[Any]:
        first = self._lists.setdefault(hash(self._encode(items)) if items else 0, items)
        return first if first == items else items
