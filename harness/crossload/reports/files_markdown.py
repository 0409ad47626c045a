"""The results of `check` and `migrate` as Markdown: a row for each file."""

from crossload.portable.protocol import MIGRATED
from crossload.reports import glance, summary
from crossload.reports.files import conclusion, fallback_lines
from crossload.reports.markdown import escape, prose, table
from crossload.results import UNKNOWN, CellResult, Checked, Results

#: GitHub cuts a job's summary at 1 MB.
_MAX_ROWS = 500


def render(results: Results) -> str:
    cells = sorted(results.cells, key=lambda cell: cell.verdict == "exact")
    run, rest = results.files, len(cells) - _MAX_ROWS
    heads = ["file", "verdict", "what happened", "checked", "what to do"]
    sections = [
        f"## crossload: {escape(conclusion(results))}",
        "<br>".join(map(escape, [*(run.readers if run else ()), glance.counts(results)])),
        f"Next: {prose(f'`{run.repair}`')}" if run and run.repair else "",
        "\n".join(table(heads, map(_row, cells[:_MAX_ROWS]))),
        f"And {summary.count(rest, 'more file')}." if rest > 0 else "",
        "\n".join(f"- {escape(note)}" for note in glance.notes_of(results)),
    ]
    return "\n\n".join(filter(None, sections)) + "\n"


def _row(cell: CellResult) -> list[str]:
    status = f"<br>{cell.status}" if cell.loader != MIGRATED else ""
    is_known = cell.explanation and cell.explanation.id != UNKNOWN
    cause = [prose(cell.explanation.cause)] if cell.explanation and is_known else []
    changes = [f"changed: {escape(change)}" for change in cell.changes]
    fallbacks = [f"{name} is {verdict}" for name, verdict in cell.fallbacks.items()]
    fallbacks += map(escape, fallback_lines(cell))
    checked = [summary.checked_line(cell)] if cell.checked != Checked() else []
    checked += [f"unchecked: {line}" for line in summary.unchecked_lines(cell) if checked]
    checked += [f"writer: {summary.writer_line(cell)}"] if cell.writer_versions else []
    changes += [f"only the reader warns: {escape(line)}" for line in summary.new_warnings(cell)]
    return [
        escape(cell.case),
        cell.verdict if cell.verdict == "exact" else f"**{cell.verdict}**{status}",
        "<br>".join([escape(cell.summary), *cause, *fallbacks, *changes]),
        "<br>".join(map(escape, checked)),
        prose(cell.next_step or summary.remedy_of(cell)),
    ]
