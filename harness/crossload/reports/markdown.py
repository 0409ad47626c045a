"""The report as Markdown, for a CI job's summary."""

import re
from collections.abc import Iterator

import msgspec

from crossload.matrix.patterns import GOLDEN_PREFIX
from crossload.matrix.plan import NATIVE
from crossload.reports import summary
from crossload.reports.changes import Changes
from crossload.reports.summary import as_text, count
from crossload.results import CellResult, Results

_MAX_GROUPS = 40


def render(results: Results, changes: Changes | None = None) -> str:
    sections = [
        [f"## crossload: {_escape(summary.conclusion(results))}", "", summary.totals(results)],
        _changes(changes) if changes else [],
        *map(_grid, summary.grids_of(results)),
        _table("Findings", summary.findings_of(results)),
        [f"- {_escape(finding)}" for finding in results.findings],
        _table("Errors", summary.errors_of(results)),
        [f"- {_escape(note)}" for note in summary.notes_of(results)],
        _table("Known or acceptable", summary.known_of(results)),
    ]
    return "\n\n".join(filter(None, map("\n".join, sections))) + "\n"


def render_compatibility(results: Results) -> str:
    """For a library's docs: what loads where, and what to do where it does not."""
    has_live = {c.writer for c in results.cells}
    cells = [  # a golden model says the same as its environment, where that ran too
        cell
        for cell in summary.main_cells(results)
        if cell.is_judged
        and not (
            cell.writer.startswith(GOLDEN_PREFIX)
            and cell.writer.removeprefix(GOLDEN_PREFIX) in has_live
        )
    ]
    lines = [
        "# Compatibility",
        "",
        "Made by `crossload report --compatibility FILE`. Each square has the worst verdict,",
        "and how many of the cases come back exactly.",
        "",
    ]
    unmarked = [msgspec.structs.replace(cell, finding="") for cell in cells]
    for grid in summary.grids_of(msgspec.structs.replace(results, cells=unmarked)):
        lines += [*list(_grid(grid))[:-1], ""]
    lines += [
        "## What breaks",
        "",
        _row(["cause", "remedy", "saved in → loaded in", "cases"]),
        _row(["---"] * 4),
    ]
    explained = (cell for cell in cells if cell.explanation)
    for group in summary.worst_first(
        summary.group(explained, lambda c: c.explanation and c.explanation.cause)
    ):
        assert group[0].explanation
        pairs = _pairs(group, results)
        cases = list(dict.fromkeys(cell.case for cell in group))
        shown = ", ".join(cases[:4]) + f" and {len(cases) - 4} more" * (len(cases) > 4)
        cause, remedy = (
            _keep_code(text) for text in (group[0].explanation.cause, group[0].explanation.remedy)
        )
        lines.append(
            _row(
                [
                    f"**{summary.verdicts_in(group)}**: {cause}",
                    remedy,
                    _escape("; ".join(pairs)),
                    _escape(shown),
                ]
            )
        )
    return "\n".join(lines) + "\n"


def _pairs(cells: list[CellResult], results: Results) -> list[str]:
    """Writers that fail in the same readers share a phrase."""
    writers: dict[str, list[str]] = {}
    for writer in sorted({cell.writer for cell in cells}, key=results.position):
        readers = sorted({c.reader for c in cells if c.writer == writer}, key=results.position)
        writers.setdefault(", ".join(readers), []).append(writer)
    return [f"{', '.join(names)} → {readers}" for readers, names in writers.items()]


def _keep_code(text: str) -> str:
    parts = re.split(r"(`[\w .=-]+`)", text)
    return " ".join(
        "".join(p if n % 2 else _escape(f"x{p}x")[1:-1] for n, p in enumerate(parts)).split()
    )


def _changes(changes: Changes) -> Iterator[str]:
    yield f"### {changes.headline}"
    for title, items in changes.sections():
        yield f"\n{title}:\n"
        yield from (f"- {_escape(item)}" for item in items[:_MAX_GROUPS])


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
        why = " ".join([summary.why(cell), *[f"({cell.finding})"] * bool(cell.finding)])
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
