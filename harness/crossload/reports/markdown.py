"""The report as Markdown, for a CI job's summary."""

import re
from collections.abc import Iterable, Iterator

from crossload.reports import grids, state, summary
from crossload.reports.changes import Changes
from crossload.reports.summary import as_text, count
from crossload.results import CellResult, Results

_MAX_GROUPS, _MAX_STATE_LINES = 40, 300
#: Code that needs no escape in a table, and that cannot close its own span.
_SAFE_CODE = re.compile(r"(`[\w .,=:'(){}/-]+`)")


def render(results: Results, changes: Changes | None = None) -> str:
    all_grids = [grids.fitted(grid) for grid in grids.grids_of(results)]
    sections = [
        [f"## crossload: {escape(summary.conclusion(results))}"],
        _saved_state(state.lines_of(results, _MAX_STATE_LINES)),
        [escape(summary.changes_line(results))],
        [f"- {escape(grid.title)} {grid.answer}." for grid in all_grids],
        [summary.totals(results)],
        _changes(changes) if changes else [],
        _table("Findings", summary.findings_of(results)),
        [f"- {escape(finding)}" for finding in results.findings],
        _table("Errors", summary.errors_of(results)),
        *([f"### {escape(grid.title)}\n", *grid_table(grid, is_brief=True)] for grid in all_grids),
        [escape(grids.key_of(all_grids))],
        [f"- {prose(note)}" for note in summary.notes_of(results)],
        *(
            _table(
                f"{grid.question.failures}{escape(grid.loader_note)}",
                summary.by_cause(cell for cell in grid.cells if not cell.finding),
            )
            for grid in all_grids
        ),
    ]
    return "\n\n".join(filter(None, map("\n".join, sections))) + "\n"


def _saved_state(lines: list[str]) -> list[str]:
    """As an indented block, which no text can close."""
    indented = [f"    {' '.join(line.splitlines())}" for line in lines]
    return [f"### {state.TITLE}\n", *indented] if lines else []


def _changes(changes: Changes) -> Iterator[str]:
    yield f"### {changes.headline}"
    for title, items in changes.sections():
        yield f"\n{title}:\n"
        yield from (f"- {escape(item)}" for item in items[:_MAX_GROUPS])


def grid_table(grid: grids.Grid, *, is_brief: bool = False) -> Iterator[str]:
    rows = []
    for row in grid.rows:
        squares = (row.squares.get(reader) for reader in grid.readers)
        texts = [f"**{s}**" if s and s.is_unexpected else str(s or "") for s in squares]
        rows.append([escape(row.label if is_brief else ", ".join(row.names)), *texts])
    return table(["saved in / loaded in", *map(escape, grid.readers)], rows)


def _table(title: str, groups: list[list[CellResult]]) -> Iterator[str]:
    if groups:
        yield f"### {title}\n"
        heads = ["verdict", "cells", "cause", "example", "what to do", "fallbacks that work"]
        yield from table(heads, map(_group_row, groups[:_MAX_GROUPS]))
    if len(groups) > _MAX_GROUPS:
        yield f"\nAnd {count(len(groups) - _MAX_GROUPS, 'more cause')}."


def _group_row(cells: list[CellResult]) -> list[str]:
    cell = summary.example_of(cells)
    note = cell.finding or summary.shared_reason(cells)
    return [
        summary.verdicts_in(cells),
        str(len(cells)),
        prose(f"{summary.why(cell)} ({note})" if note else summary.why(cell)),
        f"{escape(cell.id)}: {escape(cell.summary)}",
        prose(summary.remedy_of(cell)),
        escape(summary.rescues(cells)),
    ]


def table(heads: list[str], rows: Iterable[list[str]]) -> Iterator[str]:
    """The texts must be escaped already."""
    for texts in (heads, ["---"] * len(heads), *rows):
        yield f"| {' | '.join(texts)} |"


def prose(text: str) -> str:
    """Escape text, but keep its simple `code` spans."""
    parts = _SAFE_CODE.split(text)
    # The padding keeps the spaces at the edges of each part.
    escaped = (part if n % 2 else escape(f"x{part}x")[1:-1] for n, part in enumerate(parts))
    return " ".join("".join(escaped).split())


def escape(text: str) -> str:
    """Make untrusted text one line with no markup and no link."""
    line = " ".join(as_text(text).split())
    return re.sub(
        r"[\\`*\[\]<>|~&#$@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.", r"\\\g<0>", line
    )
