"""The results of `record` in a terminal."""

import click

from crossload.commands.records.writing import RecordedFile
from crossload.environments.disk import format_size
from crossload.reports.summary import as_text, count
from crossload.verdicts.coverage import listed


def render(files: list[RecordedFile]) -> str:
    lines = [as_text(line_of(one)) for one in files]
    if any(one.rows for one in files):
        lines.append("A record holds rows of yours. Keep it only where they may be seen.")
    failed = sum(not one.record for one in files)
    ending = f"FAILED: {count(failed, 'file')} got no record" if failed else "OK"
    return "\n".join([*lines, click.style(ending, fg="red" if failed else "green", bold=True)])


def line_of(file: RecordedFile) -> str:
    if not file.record:
        return f"not recorded  {file.name}: {file.problem}. {file.next_step}"
    rows = "derived rows only"
    if file.rows:
        part = f"{file.rows:,} of " if file.rows < file.rows_offered else ""
        columns = f", with the columns {listed(file.columns)}" if file.columns else ""
        rows = f"{part}your {file.rows_offered:,} rows{columns}"
    size = f"{file.size / 1000:.0f} kB" if file.size < 10**6 else format_size(file.size)
    kept = "" if file.is_new else "; --force would record these bytes again"
    word = "recorded" if file.is_new else "unchanged"
    return f"{word:12}  {file.record}: {size}; holds {rows}{kept}"
