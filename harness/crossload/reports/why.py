"""The text of an answer of `why`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from crossload.commands.why.versions import PYTHON, shown
from crossload.environments.disk import format_size
from crossload.reports import terminal
from crossload.reports.changes import Changes
from crossload.reports.summary import as_text
from crossload.results import Results

if TYPE_CHECKING:
    from crossload.commands.why.commits import FirstBad
    from crossload.commands.why.inquiry import Answer


_MAX_LISTED = 10


def render(answer: "Answer", folder: str | None = None) -> str:
    """Plain text, not escaped. `folder` is where the reproduction was written, if it was."""
    return "\n".join(_lines(answer, folder))


def _lines(answer: "Answer", folder: str | None) -> Iterator[str]:
    for culprit in answer.culprits:
        name = "Python" if culprit.package == PYTHON else culprit.package
        yield f"{name}: last good {shown(culprit.last_good)}, first bad {shown(culprit.first_bad)}"
        if culprit.commit:
            yield from _commit_lines(culprit.commit)
        elif culprit.undecided is None:
            yield "  a suspect only: the releases in between were not tried"
        elif culprit.undecided:
            yield f"  or one of these, which could not be tested: {', '.join(culprit.undecided)}"
    yield from answer.notes
    yield (
        "\n" * bool(answer.culprits or answer.notes)
        + f"{answer.cell} is {answer.verdict}: {answer.summary}"
    )
    if answer.experiments:
        disk = format_size(answer.disk)
        yield f"{len(answer.experiments)} experiments; {answer.builds} builds, about {disk}."
    if answer.reproduction and folder:
        yield f"\nA reproduction is in {folder}:\n  {', '.join(answer.reproduction)}"
        if answer.reproduction_confirmed:
            yield "It was run, and it fails in the same way."
        else:
            yield "It was NOT confirmed to fail. Check it before you share it."


def _commit_lines(commit: "FirstBad") -> Iterator[str]:
    named = f"{commit.hash[:10]} {commit.subject} ({commit.date})"
    files = _listed(commit.uncommitted) or "files that git ignores"
    if commit.undecided is None:
        already = f"; {named} is already bad" if commit.hash else ""
        yield f"  the first bad commit is not known{already}"
    elif commit.undecided:
        yield f"  first seen bad: {named if commit.hash else 'the working tree'}"
        hashes = _listed([other[:10] for other in commit.undecided])
        yield f"  but the first bad commit may be one of these, which are not tested: {hashes}"
    elif commit.hash:
        yield f"  first bad commit: {named}"
        if commit.is_merge:
            yield "  It is a merge of branches that are each good alone."
    else:
        yield f"  The last commit is good, so the cause is in what is not committed: {files}"


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - _MAX_LISTED} more" if len(names) > _MAX_LISTED else ""
    return ", ".join(names[:_MAX_LISTED]) + more


#: Three of these stay below the 65,536 characters that GitHub allows an issue.
_MAX_SECTION = 20_000


def render_issue(results: Results, changes: Changes | None, answers: list[str]) -> str:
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
