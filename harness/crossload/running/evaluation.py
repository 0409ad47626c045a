"""Evaluate cells: their verdicts, their fallbacks, and what was expected of them.

`run`, tox, pytest, `check` and `migrate` all go through here. They differ in how a cell is judged.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from crossload.matrix.plan import Cell
from crossload.results import CellResult


class Judge(Protocol):
    def __call__(
        self, cells: list[Cell], *, title: str, may_fall_back: bool
    ) -> list[CellResult]: ...


@dataclass(frozen=True)
class Evaluation:
    judge: Judge
    #: Marks a result as a finding, as known, or as neither.
    review: Callable[[CellResult], None]
    #: The cells to try where a native one is not exact.
    fallbacks_of: Callable[[Cell], list[Cell]] = lambda cell: []
    #: Whether a fallback runs even after another was exact.
    is_required: Callable[[Cell], bool] = lambda cell: False
    #: Whether it is tried beside the others, and spares none of them by being exact.
    is_extra: Callable[[Cell], bool] = lambda cell: False

    def run(
        self, cells: list[Cell], *, title: str = "loading", may_fall_back: bool = False
    ) -> list[CellResult]:
        """Return the results of the cells, and then those of their fallbacks."""
        judged = self.judge(cells, title=title, may_fall_back=may_fall_back)
        ran = {cell.id for cell in cells}
        natives = {
            fallback: result
            for cell, result in zip(cells, judged, strict=True)
            if result.is_judged and result.verdict != "exact"
            for fallback in self.fallbacks_of(cell)
            if fallback.id not in ran
        }
        tried = self._try_fallbacks(natives)
        for cell, native in natives.items():
            if cell in tried:
                tried[cell].is_fallback = True
                native.fallbacks = {**native.fallbacks, cell.loader: tried[cell].verdict}
            else:
                native.fallbacks_not_tried = [*native.fallbacks_not_tried, cell.loader]
        results = judged + [tried[cell] for cell in natives if cell in tried]
        for result in results:
            self.review(result)
        return results

    def _try_fallbacks(self, natives: dict[Cell, CellResult]) -> dict[Cell, CellResult]:
        """The required ones, then one more for each native cell at a time, until one is exact.

        The native cell's error is no guide: after a failed import, most fallbacks work.
        """
        tried: dict[Cell, CellResult] = {}
        recovered: set[str] = set()
        batch = [cell for cell in natives if self.is_required(cell) or self.is_extra(cell)]
        while True:
            has_more = len(tried) + len(batch) < len(natives)
            results = self.judge(batch, title="trying fallbacks", may_fall_back=has_more)
            tried.update(zip(batch, results, strict=True))
            exact = (cell for cell in batch if tried[cell].verdict == "exact")
            recovered.update(natives[cell].id for cell in exact if not self.is_extra(cell))
            upcoming: dict[str, Cell] = {}
            for cell, native in natives.items():
                if cell not in tried and native.id not in recovered:
                    upcoming.setdefault(native.id, cell)
            if not upcoming:
                return tried
            batch = list(upcoming.values())
