"""Print text whose commands can be pasted: with the matrix file that the user named."""

import re
import shlex
from pathlib import Path

import click

from crossload.errors import BadInput

#: The commands that take -c, where they stand as code or at the start of a line.
_COMMAND = re.compile(
    r"(`|^ *)crossload (run|list|show|debug|accept|report|why|triage|lock|clean|golden \w+)\b",
    re.MULTILINE,
)
_named_matrix: list[Path] = []


def remember_matrix(_: click.Context, __: click.Parameter, path: Path | None) -> Path | None:
    _named_matrix[:] = [path] if path else []
    return path


def echo(text: str, *, err: bool = False) -> None:
    if _named_matrix and _is_needed(_named_matrix[0]):
        option = f" -c {shlex.quote(str(_named_matrix[0]))}"
        text = _COMMAND.sub(lambda command: command[0] + option, text)
    click.echo(text, err=err)


def _is_needed(path: Path) -> bool:
    from crossload.matrix.definition import find_matrix

    try:
        return find_matrix(None) != find_matrix(path)
    except BadInput:
        return path.exists()
