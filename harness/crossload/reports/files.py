"""The results of `check` and `migrate` in a terminal: a file a line, and what to do next."""

from collections.abc import Iterator

import click

from crossload.reports import summary
from crossload.reports.terminal import styled_verdict, wrap
from crossload.results import UNKNOWN, CellResult, Results


def render(results: Results) -> str:
    lines = [line for cell in results.cells for line in _file(cell)]
    lines += ["", *(line for note in results.notes for line in wrap(note, 0, 2))]
    lines.append(f"{summary.totals(results).replace('cell', 'file', 1)} ({results.seconds:.1f} s)")
    troubled = sum(bool(cell.finding) or cell.verdict == "error" for cell in results.cells)
    if copies := [cell for cell in results.cells if cell.copy]:
        earlier = sum(cell.cached for cell in copies)
        lines.append(
            f"Proved and kept: {len(copies)}"
            + f", {earlier} of them by an earlier run" * bool(earlier)
        )
    if results.exit_status():
        ending = f"FAILED: {troubled} to look at" if troubled else "FAILED: no model was found"
        return "\n".join([*lines, click.style(ending, fg="red", bold=True)])
    return "\n".join([*lines, click.style("OK", fg="green", bold=True)])


def _file(cell: CellResult) -> Iterator[str]:
    mark = " (unverified)" * cell.unverified
    name = summary.as_text(cell.case).replace("\n", " ")
    yield f"{styled_verdict(cell.verdict)}{' ' * (9 - len(cell.verdict))}{name}{mark}"
    texts = [cell.summary] * (cell.verdict != "exact")
    if cell.explanation and cell.explanation.id != UNKNOWN:
        texts.append(f"cause: {cell.explanation.cause}")
    texts += [f"changed: {change}" for change in cell.changes]
    texts += [f"next: {cell.next_step}"] * bool(cell.next_step)
    for text in texts:
        yield from wrap(text, 9, hanging=2)
