"""The report in a terminal. It reads the same with colour and without."""

import re
import shlex
import shutil
import textwrap
from collections.abc import Iterator, Mapping, Sequence

import click

from crossload.matrix.environment import CURRENT
from crossload.reports import grids, state, summary, tables
from crossload.reports.changes import Changes
from crossload.reports.summary import as_text, count
from crossload.results import UNKNOWN, CellResult, Difference, Results, version_changes

_COLOURS = {
    "exact": "green",
    "degraded": "cyan",
    "refused": "bright_blue",
    "obscure": "yellow",
    "unverified": "bright_yellow",
    "wrong": "red",
    "crashed": "bright_red",
    "error": "magenta",
}
_MAX_FINDINGS = 10
_MAX_STATE_LINES, _MAX_BRIEF_FINDINGS, _MAX_ERRORS = 36, 3, 30
_MAX_CAUSES = {summary.SURVIVAL: 6, summary.CLEAR_FAILURE: 2}
_MAX_DIFFERENCES = 3
_MAX_SKIP_REASONS = 4
_LINES_ON_SCREEN = 30
_VERSIONS = "Versions that differ (writer -> reader)"
_CODE = re.compile("`(?:crossload [^`]+|[^`]{1,200})`")


def render(results: Results, *, everything: bool = False, is_brief: bool = False) -> str:
    if not everything and any(cell.estimator for cell in results.cells):
        return _render_gate(results)
    all_grids = [grid if everything else grids.fitted(grid) for grid in grids.grids_of(results)]
    limit, explained = None if everything else _MAX_FINDINGS, [] if is_brief else all_grids
    sections = [
        _saved_state(results, None if everything else _MAX_STATE_LINES),
        [] if is_brief and not results.exit_status() else _headline(results),
        *map(_grid, all_grids),
        wrap(grids.key_of(all_grids), 0) if all_grids else [],
        *(_causes(grid, None if everything else _MAX_CAUSES[grid.question]) for grid in explained),
        _changes_in_environments(results) if is_brief else _notes(results),
        _findings(results, limit),
        _errors(results, limit),
    ]
    body = "\n\n".join(filter(None, map("\n".join, sections)))
    # The top of a long report scrolls away, so its last lines repeat the answers.
    repeated = explained if body.count("\n") > _LINES_ON_SCREEN else []
    return "\n\n".join(filter(None, [body, "\n".join(_ending(results, repeated))]))


def _render_gate(results: Results) -> str:
    """For a run over all of a library's estimators: only what its author has to act on."""
    notes = [note for note in summary.notes_of(results) if not note.startswith(summary.WARNS)]
    sections = [
        _saved_state(results, _MAX_STATE_LINES if results.exit_status() else _MAX_STATE_LINES // 3),
        _brief_findings(results),
        _errors(results, _MAX_ERRORS),
        [*(line for note in notes for line in wrap(note, 0, 2)), *_skips(results, 1)],
        _ending(results, grids.grids_of(results)),
    ]
    return "\n\n".join(filter(None, map("\n".join, sections)))


def _saved_state(results: Results, limit: int | None) -> list[str]:
    lines = state.lines_of(results, limit)
    return [_bold(state.TITLE), *lines] if lines else []


def _brief_findings(results: Results) -> Iterator[str]:
    def cause(cell: CellResult) -> str:
        return cell.explanation.cause if cell.explanation else cell.finding

    def kind(cell: CellResult) -> str:
        is_known = cell.explanation and cell.explanation.id != UNKNOWN
        return cause(cell) if is_known else cell.cause.partition(":")[0]

    groups = summary.worst_first(summary.group((c for c in results.cells if c.finding), kind))
    for cells in groups[:_MAX_BRIEF_FINDINGS]:
        example = max((c for c in cells if c.verdict == cells[0].verdict), key=results.position_of)
        names = list(dict.fromkeys(cell.estimator or cell.case for cell in cells))
        more = f" and {len(names) - 3} more" if len(names) > 3 else ""
        yield _heading(cells, ", ".join(names[:3]) + more, indent=0)
        yield from wrap(f"{example.id}: {textwrap.shorten(example.summary, 160)}", 2, 2)
        yield from wrap(f"{cause(example)} {summary.remedy_of(example)}", 2)
    yield from _more(groups, _MAX_BRIEF_FINDINGS)
    for finding in results.findings:
        yield from wrap(finding, 0, hanging=2)
    if any(not cell.must_be_exact for cells in groups for cell in cells):
        yield "`crossload show CELL` shows one; `crossload accept --reason TEXT` approves them."


def render_changes(changes: Changes) -> str:
    lines = [_bold(changes.headline)]
    for title, items in changes.sections():
        lines += [f"  {title}", *(_line(item, 4) for item in items[:_MAX_FINDINGS])]
        if len(items) > _MAX_FINDINGS:
            lines.append(f"    and {len(items) - _MAX_FINDINGS} more")
    return "\n".join(lines)


def render_brief(results: Results) -> str:
    return "\n".join(_ending(results, grids.grids_of(results)))


def render_cell(cell: CellResult, results: Results) -> str:
    heading = [f"{cell.id}: {styled_verdict(cell.verdict)}", *wrap(cell.summary, 2), ""]
    return "\n".join([*heading, describe_cell(cell, _version_changes(cell, results))])


def describe_cell(cell: CellResult, version_changes: Sequence[str] = ()) -> str:
    lines = []
    others = [f"{name} is {verdict}" for name, verdict in cell.fallbacks.items()]
    others += [f"{name} was not tried" for name in cell.fallbacks_not_tried]
    command = f"  crossload run --no-cache -k {shlex.quote(as_text(cell.id))}"
    facts = {
        "stage": cell.stage,
        "checked": summary.checked_line(cell),
        "sign": cell.cause,
        "cause": cell.explanation.cause if cell.explanation else "",
        "remedy": summary.remedy_of(cell),
        "known": cell.known,
        "finding": cell.finding,
        "others": ", ".join(others),
    }
    for label, text in facts.items():
        lines += wrap(f"{label + ':':9}{text}", 0, hanging=9) if text else []
    sections = {
        **_differences(cell),
        "Beside a fresh fit": [
            f"  {as_text(f'{one.owner.short_name}: {state.Change([(one, cell)]).text}')}"
            for one in cell.state
        ],
        "Not checked": [
            line for text in summary.unchecked_lines(cell) for line in wrap(text, 2, 2)
        ],
        **_left_behind(cell),
        _VERSIONS: version_changes,
        "Run it again": [] if cell.reader == CURRENT else [command],
    }
    return "\n".join([*lines, *titled(sections)])


def titled(sections: Mapping[str, Sequence[str]]) -> list[str]:
    return [line for title, body in sections.items() if body for line in ("", _bold(title), *body)]


def evidence_of(cell: CellResult, results: Results) -> dict[str, list[str]]:
    return {**_differences(cell), **_left_behind(cell), _VERSIONS: _version_changes(cell, results)}


def _differences(cell: CellResult) -> dict[str, list[str]]:
    return {"Differences": [x for d in cell.differences for x in _difference(d, 2, cut=False)]}


def _left_behind(cell: CellResult) -> dict[str, list[str]]:
    warnings = (f"[{w.stage}] {w.category}: {w.message}" for w in cell.warnings)
    return {
        "Warnings": [line for text in warnings for line in wrap(text, 2, 2)],
        **{f"Exception at the {e.stage} stage": _block(e.traceback) for e in cell.exceptions},
        "Trace": _block(cell.trace),
        "Output": _block(cell.output),
    }


def _headline(results: Results) -> list[str]:
    """Only where there is an expected.toml to compare with, or something to report."""
    if changed := summary.changes_line(results):
        return [_bold(line) for line in wrap(changed, 0, 2)]
    if not results.exit_status() and any(cell.known for cell in results.cells):
        return [_bold(f"{summary.CHANGED}: nothing")]
    return []


def _grid(grid: grids.Grid) -> Iterator[str]:
    yield from map(_bold, wrap(f"{grid.title} {grid.answer}.", 0, 2))
    labels = [as_text(row.label) for row in grid.rows]
    rows = [[_square(row.squares.get(reader)) for reader in grid.readers] for row in grid.rows]
    heads = [_bold(as_text(reader)) for reader in grid.readers]
    corner = _bold("saved in \\ loaded in")
    yield from tables.in_bands([corner, *labels], [heads, *rows], _width())


def _square(square: grids.Square | None) -> str:
    return click.style(str(square), fg=_COLOURS.get(square.worst)) if square else "."


def _causes(grid: grids.Grid, limit: int | None) -> Iterator[str]:
    groups = summary.by_cause(cell for cell in grid.cells if not cell.finding)
    if groups:
        yield _bold(f"{grid.question.failures}, by cause{grid.loader_note}")
    for cells in groups[:limit]:
        example = summary.example_of(cells)
        yield _heading(cells, summary.why(example))
        if (limit is None or len(groups) <= limit) and (reason := summary.shared_reason(cells)):
            yield from wrap(f"known: {reason}", 4, 2)
        if example.differences and example.verdict in ("wrong", "degraded"):
            first = _most_telling(example.differences)[0]
            yield _line(f"{example.id}: {first.name}: {first.saved} -> {first.loaded}", 4)
        else:
            yield _line(f"{example.id}: {example.summary}", 4)
        if example.explanation:
            is_recovered = "exact" in example.fallbacks.values()
            workaround = example.explanation.workaround if is_recovered else ""
            yield from wrap(workaround or example.explanation.remedy, 6)
        yield from _rescues(cells)
    yield from _more(groups, limit)


def _findings(results: Results, limit: int | None) -> Iterator[str]:
    groups = summary.findings_of(results)
    if groups or results.findings:
        yield _bold("Findings, by cause")
    for cells in groups[:limit]:
        example = cells[0]
        yield _heading(cells, example.cause or example.summary)
        yield from wrap(example.finding, 4)
        yield _line(", ".join(cell.id for cell in cells[:10]), 4)
        differences = _most_telling(example.differences)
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
    if any(not cell.must_be_exact for cells in groups for cell in cells):
        yield "`crossload show CELL` shows one in full; `crossload accept` records them as known."
    elif groups:
        yield "`crossload show CELL` shows one in full."


def _errors(results: Results, limit: int | None) -> Iterator[str]:
    groups = summary.errors_of(results)
    if groups:
        yield _bold("Errors")
    for cells in groups[:limit]:
        yield _heading(cells, cells[0].summary)
        yield as_text(f"    details: crossload show {cells[0].id}")
    yield from _more(groups, limit)


def _notes(results: Results) -> Iterator[str]:
    for note in summary.notes_of(results):
        yield click.style("\n".join(wrap(note, 0, 2)), fg="yellow", bold=True)
    yield from _skips(results, _MAX_SKIP_REASONS)


def _changes_in_environments(results: Results) -> Iterator[str]:
    for note in summary.environment_notes(results):
        yield click.style("\n".join(wrap(note, 0, 2)), fg="yellow", bold=True)


def _skips(results: Results, limit: int) -> Iterator[str]:
    skipped = (cell for cell in results.cells if cell.verdict == "skipped")
    if groups := summary.worst_first(summary.group(skipped, lambda cell: cell.summary)):
        reasons = [f"{cells[0].summary} ({len(cells)})" for cells in groups[:limit]]
        if len(groups) > limit:
            reasons.append(count(len(groups) - limit, "more reason"))
        yield from wrap(f"Skipped: {'; '.join(reasons)}", 0, 2)


def _ending(results: Results, all_grids: list[grids.Grid]) -> Iterator[str]:
    for grid in all_grids:
        yield from wrap(f"{grid.title} {grid.answer}.", 0, 2)
    cached = sum(cell.cached for cell in summary.main_cells(results))
    yield f"{summary.totals(results)} ({cached} cached, {results.seconds:.1f} s)"
    colour = "red" if results.exit_status() else "green"
    yield click.style(as_text(summary.conclusion(results)), fg=colour, bold=True)


def _rescues(cells: list[CellResult]) -> Iterator[str]:
    if text := summary.rescues(cells):
        yield from wrap(f"fallbacks that work: {text}", 4, 2)


def _most_telling(differences: list[Difference]) -> list[Difference]:
    """Return one difference for each name, those that no warning excuses first."""
    by_name: dict[str, Difference] = {}
    for difference in sorted(differences, key=lambda d: (d.excused, d.kind == "stored field")):
        by_name.setdefault(difference.name, difference)
    return list(by_name.values())


def _heading(cells: list[CellResult], text: str, indent: int = 2) -> str:
    verdicts = summary.verdicts_in(cells)
    whole = f"{verdicts}, {count(len(cells), 'cell')}: {text}"
    plain = "\n".join(wrap(whole, indent, hanging=2))
    return plain.replace(verdicts, click.style(verdicts, fg=_COLOURS.get(cells[0].verdict)), 1)


def _difference(difference: Difference, indent: int, *, cut: bool) -> Iterator[str]:
    side = "fresh:" if difference.kind == "attribute" else "saved:"
    rows = [
        (f"{difference.kind} {difference.name}: {difference.detail}", indent),
        (f"{side}  {difference.saved}", indent + 2),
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


def _bold(text: str) -> str:
    return click.style(text, bold=True)


def _width() -> int:
    return max(60, shutil.get_terminal_size((120, 40)).columns)


def wrap(text: str, indent: int, hanging: int = 0, *, margin: int = 0) -> list[str]:
    """Wrap untrusted text between words. A `command` stays on one line, so it can be copied."""
    # as_text leaves no NUL, so one can stand for each space that must not break.
    joined = _CODE.sub(lambda code: re.sub(r"\s", "\0", code[0]), as_text(text))
    lines = textwrap.wrap(
        joined,
        _width() - margin,
        initial_indent=" " * indent,
        subsequent_indent=" " * (indent + hanging),
        break_long_words=False,
        break_on_hyphens=False,
    )
    return [line.replace("\0", " ") for line in lines]


def _line(text: str, indent: int) -> str:
    """Fit text on one line, cutting it between words."""
    line = " " * indent + as_text(text).replace("\n", " ")
    if len(line) <= _width():
        return line
    first, *rest = wrap(text, indent, margin=len(" ...")) or [""]
    if len(first) > _width():  # one long word, such as a hash
        return f"{first[: _width() - 3]}..."
    return f"{first} ..." if rest else first


def _block(text: str) -> list[str]:
    return [f"  {line}" for line in as_text(text).splitlines()]
