"""The report in a terminal: it reads the same with colour and without."""

import shutil
import textwrap
from collections.abc import Iterator, Sequence

import click

from crossload.matrix.definition import CURRENT
from crossload.matrix.plan import NATIVE
from crossload.reports import summary
from crossload.reports.changes import Changes
from crossload.reports.summary import as_text, count
from crossload.results import CellResult, Difference, Results, version_changes

_COLOURS = {
    "exact": "green",
    "degraded": "cyan",
    "refused": "cyan",
    "obscure": "yellow",
    "wrong": "red",
    "crashed": "red",
    "error": "magenta",
}
_MAX_FINDINGS = 10
_MAX_KNOWN = 8
_MAX_DIFFERENCES = 3


def render(results: Results, *, everything: bool = False) -> str:
    sections = [
        _known(results, None if everything else _MAX_KNOWN),
        _skipped(results),
        _findings(results, None if everything else _MAX_FINDINGS),
        _errors(results, None if everything else _MAX_FINDINGS),
    ]
    blocks = [
        "\n".join(section)
        for section in (*map(_grid, summary.grids_of(results)), *sections, _ending(results))
    ]
    return "\n\n".join(filter(None, blocks))


def render_changes(changes: Changes) -> str:
    lines = [click.style(changes.headline, bold=True)]
    for title, items in changes.sections():
        lines += [f"  {title}", *(_line(item, 4) for item in items[:_MAX_FINDINGS])]
        lines += [f"    and {len(items) - _MAX_FINDINGS} more"] * (len(items) > _MAX_FINDINGS)
    return "\n".join(lines)


def render_brief(results: Results) -> str:
    return "\n".join(_ending(results))


def render_cell(cell: CellResult, results: Results) -> str:
    heading = [f"{cell.id}: {styled_verdict(cell.verdict)}", *wrap(cell.summary, 2), ""]
    return "\n".join([*heading, describe_cell(cell, _version_changes(cell, results))])


def describe_cell(cell: CellResult, version_changes: Sequence[str] = ()) -> str:
    lines = []
    facts = {
        "stage": cell.stage,
        "sign": cell.cause,
        "cause": cell.explanation.cause if cell.explanation else "",
        "remedy": cell.explanation.remedy if cell.explanation else "",
        "known": cell.known,
        "finding": cell.finding,
        "others": ", ".join(f"{n} is {v}" for n, v in cell.fallbacks.items()),
    }
    for label, text in facts.items():
        lines += wrap(f"{label + ':':9}{text}", 0, hanging=9) if text else []
    sections = {
        "Differences": [line for d in cell.differences for line in _difference(d, 2, cut=False)],
        "Warnings": [
            line
            for w in cell.warnings
            for line in wrap(f"[{w.stage}] {w.category}: {w.message}", 2, 2)
        ],
        **{f"Exception at the {e.stage} stage": _block(e.traceback) for e in cell.exceptions},
        "Trace": _block(cell.trace),
        "Output": _block(cell.output),
        "Versions that differ (writer -> reader)": version_changes,
        "Run it again": [f"  crossload run --no-cache -k '{cell.id}'"] * (cell.reader != CURRENT),
    }
    for title, body in sections.items():
        lines += ["", click.style(title, bold=True), *body] if body else []
    return "\n".join(lines)


def _grid(grid: summary.Grid) -> Iterator[str]:
    corner = "saved in \\ loaded in" + f" by {grid.loader}" * (grid.loader != NATIVE)
    first = max(map(len, [corner, *grid.writers]))
    widths = {
        reader: max(
            len(reader), *(len(str(grid.squares.get((w, reader), ""))) for w in grid.writers)
        )
        for reader in grid.readers
    }
    bands: list[list[str]] = [[]]  # more readers than fit go on below
    for reader in grid.readers:
        if bands[-1] and first + sum(widths[r] + 2 for r in (*bands[-1], reader)) > _width():
            bands.append([])
        bands[-1].append(reader)
    for readers in bands:
        header = [corner.ljust(first), *(reader.ljust(widths[reader]) for reader in readers)]
        yield click.style("  ".join(header).rstrip(), bold=True)
        for writer in grid.writers:
            row = [writer.ljust(first)]
            for reader in readers:
                square = grid.squares.get((writer, reader))
                text = str(square or ".")
                colour = _COLOURS.get(square.worst) if square else None
                row.append(click.style(text, fg=colour) + " " * (widths[reader] - len(text)))
            yield "  ".join(row).rstrip()
    yield f"({summary.GRID_KEY})"


def _known(results: Results, limit: int | None) -> Iterator[str]:
    groups = summary.known_of(results)
    if groups:
        yield click.style("Known or acceptable, by cause", bold=True)
    for cells in groups[:limit]:
        example = cells[0]
        yield _heading(cells, summary.why(example), in_full=limit is None)
        if example.differences and example.verdict in ("wrong", "degraded"):
            first = _telling(example.differences)[0]
            yield _line(f"{example.id}: {first.name}: {first.saved} -> {first.loaded}", 4)
        else:
            yield _line(f"{example.id}: {example.summary}", 4)
        yield from _rescues(cells)
    yield from _more(groups, limit)


def _findings(results: Results, limit: int | None) -> Iterator[str]:
    groups = summary.findings_of(results)
    if groups or results.findings:
        yield click.style("Findings, by cause", bold=True)
    for cells in groups[:limit]:
        example = cells[0]
        yield _heading(cells, example.cause or example.summary, in_full=True)
        yield from wrap(example.finding, 4)
        yield _line(", ".join(cell.id for cell in cells[:10]), 4)
        differences = _telling(example.differences)
        if example.exceptions or not differences or example.verdict == "crashed":
            yield from wrap(example.summary, 4)
        for difference in differences[:_MAX_DIFFERENCES]:
            yield from _difference(difference, 4, cut=True)
        if len(differences) > _MAX_DIFFERENCES:
            yield f"    and {count(len(differences) - _MAX_DIFFERENCES, 'more difference')}"
        if example.explanation:
            yield from wrap(f"cause: {example.explanation.cause}", 4, 2)
            yield from wrap(f"remedy: {example.explanation.remedy}", 4, 2)
        yield from _rescues(cells)
    yield from _more(groups, limit)
    for finding in results.findings:
        yield from wrap(finding, 2, hanging=2)
    if groups:
        yield "`crossload show CELL` shows one in full; `crossload accept` records them as known."


def _errors(results: Results, limit: int | None) -> Iterator[str]:
    groups = summary.errors_of(results)
    if groups:
        yield click.style("Errors", bold=True)
    for cells in groups[:limit]:
        yield _heading(cells, cells[0].summary, in_full=True)
        yield f"    details: crossload show {cells[0].id}"
    yield from _more(groups, limit)


def _skipped(results: Results) -> Iterator[str]:
    for note in summary.notes_of(results):
        yield click.style("\n".join(wrap(note, 0, 2)), fg="yellow", bold=True)
    skipped = (cell for cell in results.cells if cell.verdict == "skipped")
    if groups := summary.worst_first(summary.group(skipped, lambda cell: cell.summary)):
        reasons = [f"{cells[0].summary} ({len(cells)})" for cells in groups[:4]]
        reasons += [count(len(groups) - 4, "more reason")] * (len(groups) > 4)
        yield from wrap(f"Skipped: {'; '.join(reasons)}", 0, 2)


def _ending(results: Results) -> Iterator[str]:
    if natives := [cell for cell in results.cells if cell.fallbacks]:
        yield _line(f"Fallbacks that work, of {len(natives)} cells: {summary.rescues(natives)}", 0)
    cached = sum(cell.cached for cell in summary.main_cells(results))
    yield f"{summary.totals(results)} ({cached} cached, {results.seconds:.1f} s)"
    colour = "red" if results.exit_status() else "green"
    yield click.style(summary.conclusion(results), fg=colour, bold=True)


def _rescues(cells: list[CellResult]) -> Iterator[str]:
    if text := summary.rescues(cells):
        yield _line(f"fallbacks that work: {text}", 4)


def _telling(differences: list[Difference]) -> list[Difference]:
    """One for each name, the inexcusable first."""
    by_name: dict[str, Difference] = {}
    for difference in sorted(differences, key=lambda d: (d.excused, d.kind == "stored field")):
        by_name.setdefault(difference.name, difference)
    return list(by_name.values())


def _heading(cells: list[CellResult], text: str, *, in_full: bool) -> str:
    verdicts = summary.verdicts_in(cells)
    whole = f"{verdicts}, {count(len(cells), 'cell')}: {text}"
    plain = "\n".join(wrap(whole, 2, hanging=2)) if in_full else _line(whole, 2)
    return plain.replace(verdicts, click.style(verdicts, fg=_COLOURS[cells[0].verdict]), 1)


def _difference(difference: Difference, indent: int, *, cut: bool) -> Iterator[str]:
    rows = [
        (f"{difference.kind} {difference.name}: {difference.detail}", indent),
        (f"saved:  {difference.saved}", indent + 2),
        (f"loaded: {difference.loaded}", indent + 2),
    ]
    for text, depth in rows:
        yield from [_line(text, depth)] if cut else wrap(text, depth, hanging=8)


def _version_changes(cell: CellResult, results: Results) -> list[str]:
    if cell.writer not in results.environments or cell.reader not in results.environments:
        return []
    changes = version_changes(results.environments[cell.writer], results.environments[cell.reader])
    lines = [
        f"  {name} {old} -> {new}"
        for name, (old, new) in changes.items()
        if "none" not in (old, new)
    ]
    for label, other in (("writer", 1), ("reader", 0)):
        names = sorted(name for name, pair in changes.items() if pair[other] == "none")
        lines += wrap(f"only in the {label}: {', '.join(names)}", 2, 2) if names else []
    return lines


def _more(groups: list[list[CellResult]], limit: int | None) -> Iterator[str]:
    if limit is not None and (rest := groups[limit:]):
        cells = count(sum(map(len, rest)), "cell")
        yield f"  and {count(len(rest), 'more cause')} in {cells}: --all shows them"


def styled_verdict(verdict: str) -> str:
    return click.style(verdict, fg=_COLOURS.get(verdict), bold=True)


def _width() -> int:
    return max(60, shutil.get_terminal_size((120, 40)).columns)


def wrap(text: str, indent: int, hanging: int = 0) -> list[str]:
    return textwrap.wrap(
        as_text(text),
        _width(),
        initial_indent=" " * indent,
        subsequent_indent=" " * (indent + hanging),
        break_long_words=False,
        break_on_hyphens=False,
    )


def _line(text: str, indent: int) -> str:
    line = " " * indent + as_text(text).replace("\n", " ")
    return line if len(line) <= _width() else f"{line[: _width() - 3]}..."


def _block(text: str) -> list[str]:
    return [f"  {line}" for line in as_text(text).splitlines()]
