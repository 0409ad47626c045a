"""The answer of `check` at a glance: a line for each file, in plain words."""

import shutil
import sys
from collections import Counter
from collections.abc import Iterator, Sequence

import click

from crossload.commands.user_files.batches import FOR_ANOTHER
from crossload.portable.protocol import MIGRATED
from crossload.reports import files
from crossload.reports.files import conclusion, ignored_lines
from crossload.reports.summary import as_text, new_warnings
from crossload.results import STATUSES, CellResult, Results
from crossload.verdicts.classify import READING, describe_exception
from crossload.verdicts.coverage import NOT_CALLED, listed

_COLOURS = dict(zip(STATUSES, ("green", "yellow", "red", "magenta"), strict=True))
_WIDEST_COLUMN, _LONGEST_CAUSE, _SHORTEST_CAUSE = 44, 100, 40


def render(results: Results) -> str:
    return "\n".join(lines(results))


def lines(results: Results) -> Iterator[str]:
    yield from _file_lines(results.cells)
    yield ""
    yield from map(_one_line, notes_of(results))
    yield f"{counts(results)} ({results.seconds:.1f} s)"
    if results.files and results.files.repair:
        yield f"Next: {_one_line(results.files.repair)}"
    ending = conclusion(results)
    if has_failed := results.exit_status():
        ending += ". `crossload show FILE` has the details."
    yield click.style(ending, fg="red" if has_failed else "green", bold=True)


def _file_lines(cells: Sequence[CellResult]) -> Iterator[str]:
    """What needs attention comes last, where a terminal leaves it in sight."""
    statuses, widths = [], [0, 0]
    for cell in cells:  # they may be on disk, and too many to hold
        statuses.append(cell.status)
        for at, text in enumerate((_one_line(cell.case), saved_with(cell))):
            widths[at] = max(widths[at], len(text) if len(text) <= _WIDEST_COLUMN else 0)
    room = shutil.get_terminal_size().columns - sum(widths) - 17 if sys.stdout.isatty() else 0
    for status in STATUSES:
        styled = click.style(f"{status:11}", fg=_COLOURS[status], bold=True)
        for cell in (cells[at] for at, one in enumerate(statuses) if one == status):
            name, writer, cause = _one_line(cell.case), saved_with(cell), in_brief(cell)
            if room and status != "not checked":  # that one's next step must stay
                cause = _cut(cause, max(room, _SHORTEST_CAUSE))
            yield f"{styled}  {name:{widths[0]}}  {writer:{widths[1]}}  {cause}".rstrip()


def render_whole(results: Results) -> str:
    """What `check` or `migrate` printed, with the readers."""
    readers = results.files.readers if results.files else []
    is_migration = any(cell.loader == MIGRATED for cell in results.cells[:1])
    return "\n".join([*map(as_text, readers), (files.render if is_migration else render)(results)])


def counts(results: Results) -> str:
    found = Counter(cell.status for cell in results.cells)
    return ", ".join(f"{found[status]} {status}" for status in STATUSES)


def notes_of(results: Results) -> Iterator[str]:
    yield from ignored_lines(results)
    without: dict[str, list[str]] = {}
    for cell in results.cells:
        for part in (part for part in cell.unchecked if part.reason == FOR_ANOTHER):
            without.setdefault(part.what, []).append(cell.case)
    for option, names in without.items():
        yield f"Checked without {option}, which is for another model: {listed(names)}"
    yield from results.notes


def saved_with(cell: CellResult) -> str:
    return _one_line(cell.saved_with) or "unknown versions"


def in_brief(cell: CellResult) -> str:
    if not cell.is_judged:
        is_lacking = cell.verdict == "unverified"
        why = cell.summary.partition("; not verified ")[2] if is_lacking else cell.summary
        why = why.removeprefix("(").replace("): ", ": ", 1) if is_lacking else why
        why = why.removesuffix("; give --call")  # as the next step says
        return _one_line(f"{why or cell.summary}. {cell.next_step}")
    marks = ["accepted"] if cell.known and cell.verdict != "exact" else []
    if cell.finding and " than " in cell.finding:
        marks.append("no longer as accepted")
    if cell.status == "repairable" and cell.fallbacks[MIGRATED] == "degraded":
        marks.append("repairable in part")
    elif cell.status == "broken" and cell.may_be_repairable:
        marks.append("`migrate` may repair it")
    elif cell.status == "broken":
        marks += [f"the loader `{n}` works" for n, one in cell.fallbacks.items() if one == "exact"]
    cause = _cut(_one_line(_cause(cell)), _LONGEST_CAUSE)
    return f"({'; '.join(marks)}) {cause}" if marks else cause


def _cause(cell: CellResult) -> str:
    if cell.verdict == "exact":
        uncalled = (f"not called: {one.what}" for one in cell.unchecked if one.reason == NOT_CALLED)
        return "; ".join([*uncalled, *(f"only the reader warns: {w}" for w in new_warnings(cell))])
    if cell.verdict == "crashed":
        return f"crashes: {cell.summary}"
    for raised in cell.exceptions[:1]:
        what = "does not load" if raised.stage in READING else "loads, then fails"
        return f"{what}: {describe_exception(raised)}"
    faults = [one for one in cell.differences if not one.excused or cell.verdict == "degraded"]
    for output in (one for one in faults if one.kind == "output"):
        return f"answers differently: {output.name}: {output.detail}"
    if faults and cell.verdict == "degraded":
        return f"answers as before, but has lost {listed(dict.fromkeys(f.name for f in faults))}"
    return f"has changed: {cell.summary}"


def _one_line(text: str) -> str:
    return as_text(text).replace("\n", " ").replace("\t", " ").strip()


def _cut(text: str, width: int) -> str:
    return text if len(text) <= width else f"{text[: width - 3].rstrip()}..."
