"""The report as Markdown, for a CI job's summary."""

import re
from collections.abc import Iterator

from crossload.matrix.plan import NATIVE
from crossload.reports import summary
from crossload.reports.summary import as_text, count
from crossload.results import CellResult, Results

_MAX_GROUPS = 40


def render(results: Results) -> str:
    sections = [
        [f"## crossload: {_escape(summary.conclusion(results))}", "", summary.totals(results)],
        *map(_grid, summary.grids_of(results)),
        _table("Findings", summary.findings_of(results)),
        [f"- {_escape(finding)}" for finding in results.findings],
        _table("Errors", summary.errors_of(results)),
        [f"- {_escape(note)}" for note in summary.notes_of(results)],
        _table("Known or acceptable", summary.known_of(results)),
    ]
    return "\n\n".join(filter(None, map("\n".join, sections))) + "\n"


def _grid(grid: summary.Grid) -> Iterator[str]:
    corner = "saved in / loaded in" + f" by {_escape(grid.loader)}" * (grid.loader != NATIVE)
    yield _row([corner, *map(_escape, grid.readers)])
    yield _row(["---"] * (len(grid.readers) + 1))
    for writer in grid.writers:
        squares = (grid.squares.get((writer, reader)) for reader in grid.readers)
        texts = [f"**{s}**" if s and s.needs_attention else str(s or "") for s in squares]
        yield _row([_escape(writer), *texts])
    yield f"\nEach square: {summary.GRID_KEY}."


def _table(title: str, groups: list[list[CellResult]]) -> Iterator[str]:
    if groups:
        yield f"### {title}\n"
        yield _row(["verdict", "cells", "why", "for example", "fallbacks that work"])
        yield _row(["---"] * 5)
    for cells in groups[:_MAX_GROUPS]:
        cell = cells[0]
        why = cell.known or "; ".join(filter(None, [cell.cause, cell.finding]))
        example = f"{_escape(cell.id)}: {_escape(cell.summary)}"
        yield _row(
            [
                summary.verdicts_in(cells),
                str(len(cells)),
                _escape(why),
                example,
                _escape(summary.rescues(cells)),
            ]
        )
    if len(groups) > _MAX_GROUPS:
        yield f"\nAnd {count(len(groups) - _MAX_GROUPS, 'more cause')}."


def _row(texts: list[str]) -> str:
    return f"| {' | '.join(texts)} |"


def _escape(text: str) -> str:
    """Text from a file or an exception stays text: no markup, no link, no second line."""
    line = " ".join(as_text(text).split())
    return re.sub(
        r"[\\`*\[\]<>|~&#$@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.", r"\\\g<0>", line
    )
