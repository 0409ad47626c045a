"""A Markdown page for a library's docs: will this model load in that release, and if not, how?"""

import functools
import itertools
import re
from collections.abc import Iterator

import msgspec

from crossload.matrix.patterns import GOLDEN_PREFIX
from crossload.portable.protocol import NATIVE
from crossload.reports import grids, summary
from crossload.reports.markdown import escape, grid_table, prose, table
from crossload.reports.summary import loaders_of
from crossload.results import VERDICTS, CellResult, Results
from crossload.verdicts.advice import best_loader, general_remedy, outcomes_by_file

_INTRODUCTION = """\
Find your kind of model below, then the row that saved it and the column that loads it.

- **yes**: the library's own load gives the same model.
- **crashed: use migrated** and the like: the library's load fails in that way, and that
  [loader](#loaders) gives the same model. "In part" means that it recovers only some of it.
- A verdict alone: no loader is known to help. The number leads to the [cause](#causes).
- An empty square was not tried."""


def render(results: Results) -> str:
    page = _Page(results)
    sections = [
        ["# Compatibility", "", _INTRODUCTION],
        page.index(),
        page.loaders(),
        *page.models(),
        page.verdicts(),
        page.causes(),
        *page.overview(),
        ["Written by `crossload report --compatibility FILE`."],
    ]
    return "\n\n".join(filter(None, map("\n".join, sections))) + "\n"


class _Page:
    def __init__(self, results: Results) -> None:
        self._results = results
        self._loaders = loaders_of(results)
        by_file = outcomes_by_file(results.cells)
        self._outcomes = {c.id: by_file[c.case, c.writer, c.reader] for c in results.cells}
        self._cells = _one_for_each_release(results)
        loaders = {cell.loader for cell in self._cells}
        #: The grids of single cases show one loader; the others appear in them as advice.
        shown = NATIVE if NATIVE in loaders else min(loaders, default=NATIVE)
        self._shown = [
            cell
            for cell in self._cells
            if cell.loader == shown and summary.question_of(cell) is summary.SURVIVAL
        ]
        self._causes = summary.by_cause(self._shown)
        self._numbers = {summary.why(cells[0]): n for n, cells in enumerate(self._causes, 1)}

    @functools.cached_property
    def _cases_by_table(self) -> dict[tuple[str, ...], list[str]]:
        tables: dict[tuple[str, ...], list[str]] = {}
        for cells in summary.group(sorted(self._shown, key=lambda c: c.case), lambda c: c.case):
            tables.setdefault(tuple(self._case_table(cells)), []).append(cells[0].case)
        return tables

    def index(self) -> list[str]:
        links = sorted(
            (case, f"[{escape(case)}](#{_anchor(cases[0])})")
            for cases in self._cases_by_table.values()
            for case in cases
        )
        return [" · ".join(link for _, link in links)]

    def models(self) -> Iterator[list[str]]:
        for lines, (first, *others) in self._cases_by_table.items():
            also = [f"Also {escape(', '.join(others))}.", ""] if others else []
            yield [f"## {escape(first)}", "", *also, *lines]

    def _case_table(self, cells: list[CellResult]) -> Iterator[str]:
        readers = sorted({cell.reader for cell in cells}, key=self._position)
        writers = sorted({cell.writer for cell in cells}, key=self._position)
        texts = {(cell.writer, cell.reader): self._answer(cell) for cell in cells}
        runs = itertools.groupby(writers, lambda w: [texts.get((w, r), "") for r in readers])
        rows = [[escape(", ".join(names)), *answers] for answers, names in runs]
        return table(["saved in / loaded in", *map(escape, readers)], rows)

    def _position(self, name: str) -> tuple[int, str]:
        position = self._results.position
        return min(position(name), position(GOLDEN_PREFIX + name)), name

    def _answer(self, cell: CellResult) -> str:
        if cell.verdict == "exact":
            return "**yes**"
        outcomes = self._outcomes[cell.id]
        text: str = cell.verdict
        if loader := best_loader(cell.verdict, outcomes, self._loaders):
            text += f": use {escape(loader)}{'' if outcomes[loader] == 'exact' else ', in part'}"
        return f"{text} [({self._numbers[summary.why(cell)]})](#causes)"

    def loaders(self) -> Iterator[str]:
        rows = [
            [escape(name), prose(loader.meaning), prose(loader.usage_for())]
            for name, loader in self._loaders.items()
        ]
        yield "## Loaders\n"
        yield from table(["loader", "what it is", "how to use it"], rows)

    def verdicts(self) -> Iterator[str]:
        yield "## Verdicts\n"
        rows = ([verdict, summary.MEANINGS[verdict]] for verdict in reversed(VERDICTS))
        yield from table(["verdict", "meaning"], rows)

    def causes(self) -> Iterator[str]:
        rows = []
        for number, cells in enumerate(self._causes, 1):
            remedy = general_remedy(cells[0].explanation) if cells[0].explanation else ""
            rows.append([str(number), prose(summary.why(cells[0])), prose(remedy)])
        yield "## Causes\n"
        yield from table(["number", "cause", "what else you can do"], rows)

    def overview(self) -> Iterator[list[str]]:
        all_grids = grids.grids_of(msgspec.structs.replace(self._results, cells=self._cells))
        for grid in all_grids:
            yield [f"## {escape(grid.title)}", "", f"{grid.answer}.", "", *grid_table(grid)]
        yield [escape(grids.key_of(all_grids))]


def _one_for_each_release(results: Results) -> list[CellResult]:
    """Name each cell's writer by its release. Of a live and a golden cell, the worse one counts."""
    judged = (cell for cell in summary.main_cells(results) if cell.is_judged)
    twins = summary.group(
        judged, lambda c: (c.case, c.writer.removeprefix(GOLDEN_PREFIX), c.reader, c.loader)
    )
    worst = (min(cells, key=lambda c: summary.WORST_FIRST.index(c.verdict)) for cells in twins)
    return [
        msgspec.structs.replace(cell, writer=cell.writer.removeprefix(GOLDEN_PREFIX), finding="")
        for cell in worst
    ]


def _anchor(heading: str) -> str:
    return re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-")
