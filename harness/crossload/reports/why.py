"""The text of an answer of `why`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from crossload.commands.why.versions import PYTHON, shown
from crossload.environments.disk import format_size

if TYPE_CHECKING:
    from crossload.commands.why.commits import FirstBad
    from crossload.commands.why.inquiry import Answer

_MAX_LISTED = 10


def render(answer: "Answer", folder: str | None = None) -> str:
    """Plain text, not escaped. `folder` is where the reproduction was written, if it was."""
    return "\n".join(_lines(answer, folder))


def _lines(answer: "Answer", folder: str | None) -> Iterator[str]:
    yield f"{answer.cell} is {answer.verdict}: {answer.summary}"
    if answer.experiments:
        disk = format_size(answer.disk)
        yield f"{len(answer.experiments)} experiments; {answer.builds} builds, about {disk}.\n"
    yield from answer.notes
    for culprit in answer.culprits:
        name = "Python" if culprit.package == PYTHON else culprit.package
        yield f"{name}: last good {shown(culprit.last_good)}, first bad {shown(culprit.first_bad)}"
        if culprit.commit:
            yield from _commit_lines(culprit.commit)
        elif culprit.undecided is None:
            yield "  a suspect only: the releases in between were not tried"
        elif culprit.undecided:
            yield f"  or one of these, which could not be tested: {', '.join(culprit.undecided)}"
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
