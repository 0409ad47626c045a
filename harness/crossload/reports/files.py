"""The details of `check` and `migrate` in a terminal: each file's verdict and next step."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

import click
from msgspec.structs import replace

from crossload.reports import summary
from crossload.reports.terminal import evidence_of, styled_verdict, titled, wrap
from crossload.results import OTHER_FILE, UNKNOWN, CellResult, Checked, ComparedOutput, Results
from crossload.storage import display

_HEADLINES = {"obscure": "does not load"}
_INDENT = len("does not load ")
_MAX_LISTED = 8


def render(results: Results) -> str:
    lines = [line for cell in results.cells for line in _file(cell)]
    notes = [*ignored_lines(results), *results.notes]
    lines += ["", *(line for note in notes for line in wrap(note, 0, 2))]
    lines.append(f"{totals(results)} ({results.seconds:.1f} s)")
    if copies := [cell for cell in results.cells if cell.copy]:
        earlier = sum(cell.is_earlier_copy for cell in copies)
        by_earlier_run = f", {earlier} of them by an earlier run" if earlier else ""
        lines.append(f"Verified and written: {len(copies)}{by_earlier_run}")
    colour = "red" if results.exit_status() else "green"
    return "\n".join([*lines, click.style(conclusion(results), fg=colour, bold=True)])


def named(results: Results, name: str) -> list[CellResult]:
    """The files that have this name or path; or else that match it as a glob or as an id."""
    path = name if "://" in name else os.path.normpath(display(Path(os.path.abspath(name))))
    found = [cell for cell in results.cells if name == cell.case or path == cell.path]
    return found or [
        cell
        for cell in results.cells
        if any(fnmatchcase(text, name) for text in (cell.case, cell.path, cell.id))
    ]


def render_one(cell: CellResult, results: Results) -> str:
    """All that is known of one file."""
    facts = {"file": cell.path, "sha256": cell.sha256, "recorded": cell.recorded}
    lines = [
        *_file(cell),
        *(f"{'':{_INDENT}}{n}: {summary.as_text(v)}" for n, v in facts.items() if v),
    ]
    calls = {"Calls": cell.outputs}
    calls.update({f"Calls with `{n}`": one.outputs for n, one in cell.fallback_results.items()})
    sections = {
        title: [f"  {summary.as_text('; '.join(call_row(one)))}" for one in outputs]
        for title, outputs in calls.items()
    }
    return "\n".join([*lines, *titled({**sections, **evidence_of(cell, results)})])


def call_row(output: ComparedOutput) -> tuple[str, str, str]:
    """The method, its rows, and the largest difference."""
    source = {"given": "of yours", "recorded": "saved with it"}.get(output.inputs, "derived")
    rows = f"{summary.count(output.rows, 'row') if output.rows else 'rows'} {source}"
    gap = (
        "not the same" if output.difference is None else f"differs by up to {output.difference:.3g}"
    )
    return (
        output.name,
        "--call" if output.inputs == "call" else rows,
        "identical" if output.difference == 0 else gap,
    )


def totals(results: Results) -> str:
    return summary.totals(results).replace("cell", "file", 1).removesuffix(": ")


def conclusion(results: Results) -> str:
    if not results.exit_status():
        return "OK"
    failed = sum(bool(cell.finding) or cell.verdict == "error" for cell in results.cells)
    reason = f"{summary.count(failed, 'file')} did not pass" if failed else "no model was found"
    return f"FAILED: {reason}"


def _file(cell: CellResult) -> Iterator[str]:
    mark = " (no reference)" if cell.unverified and cell.verdict != "unverified" else ""
    name = summary.as_text(cell.case).replace("\n", " ")
    headline = _HEADLINES.get(cell.verdict, cell.verdict)
    styled = styled_verdict(cell.verdict).replace(cell.verdict, headline)
    yield f"{styled}{' ' * (_INDENT - len(headline))}{name}{mark}"
    texts = [] if cell.verdict == "exact" else [cell.summary]
    if cell.explanation and cell.explanation.id != UNKNOWN:
        texts.append(f"cause: {cell.explanation.cause}")
    if cell.fallbacks:
        texts.append(f"fallbacks: {', '.join(f'{n} is {v}' for n, v in cell.fallbacks.items())}")
    texts += fallback_lines(cell)
    if cell.known:
        texts.append(f"known: {cell.known}")
    elif cell.finding and cell.is_judged and cell.cause not in ("", cell.summary):
        texts.append(f"signature: {cell.cause}")
    if cell.verdict == "exact" and cell.finding:
        texts.append(cell.finding)
    texts += [f"changed: {change}" for change in cell.changes]
    texts += [f"only the reader warns: {line}" for line in summary.new_warnings(cell)]
    if cell.writer_versions:
        texts.append(f"writer: {summary.writer_line(cell)}")
    if cell.checked != Checked():
        texts.append(f"checked: {summary.checked_line(cell)}")
        texts += [f"unchecked: {line}" for line in summary.unchecked_lines(cell)]
    if next_step := cell.next_step or summary.remedy_of(cell):
        texts.append(f"next: {next_step}")
    for text in texts:
        yield from wrap(text, _INDENT, hanging=2)
    if cell.steps:
        yield from wrap(
            "These steps were found. Keep them for --steps FILE:" if cell.copy else "", _INDENT, 2
        )
        # Not indented, so that it can be pasted into a file.
        yield from ("", *summary.as_text(cell.steps).splitlines(), "")


def fallback_lines(cell: CellResult) -> list[str]:
    """What each fallback compared, or else how it failed."""
    return [
        f"{name} checked: {summary.checked_line(replace(cell, checked=result.checked))}"
        if cell.fallbacks[name] == "exact"
        else f"{name}: {result.summary}"
        for name, result in cell.fallback_results.items()
    ]


def ignored_lines(results: Results) -> Iterator[str]:
    by_reason = defaultdict(list)
    for item in results.ignored:
        by_reason[item.reason].append(item.path)
    if others := by_reason.pop(OTHER_FILE, None):
        suffixes = Counter(PurePosixPath(path).suffix.lower() or "other" for path in others)
        counts = [f"{number} {suffix}" for suffix, number in suffixes.most_common()]
        total = summary.count(len(others), "file")
        yield f"Not models (logs, tables, images, text): {total} ({_listed(counts)})"
    for reason, paths in by_reason.items():
        yield f"Left out ({reason}): {_listed(paths)}"


def _listed(items: list[str]) -> str:
    rest = f", and {len(items) - _MAX_LISTED} more" if len(items) > _MAX_LISTED else ""
    return ", ".join(items[:_MAX_LISTED]) + rest
