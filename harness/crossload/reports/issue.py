"""A failed run as the text of an issue."""

import click

from crossload.reports import terminal
from crossload.reports.changes import Changes
from crossload.reports.summary import as_text
from crossload.results import Results

#: Three of these stay below the 65,536 characters that GitHub allows an issue.
_MAX_SECTION = 20_000


def render(results: Results, changes: Changes | None, answers: list[str]) -> str:
    """`answers` are those of `why`."""
    each = _MAX_SECTION // max(len(answers), 1)
    sections = {
        "What broke it": "\n\n".join(_code(answer, each) for answer in answers),
        "What changed": _code(terminal.render_changes(changes), _MAX_SECTION) if changes else "",
        "Findings": _code(terminal.render(results), _MAX_SECTION),
    }
    return "\n".join(f"### {title}\n\n{body}\n" for title, body in sections.items() if body)


def _code(text: str, limit: int) -> str:
    """An indented block, which no text can close.

    Outside of code, GitHub makes links of `@name` and `#1` however they are escaped.
    """
    lines = as_text(click.unstyle(text)).strip("\n").split("\n")
    block = "\n".join(f"    {line}".rstrip() for line in lines)
    if len(block) <= limit:
        return block
    # A report has its grids first and its findings last.
    return f"{block[: limit // 4]}\n    [...]\n    {block[-limit * 3 // 4 :]}"
