"""Options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

if TYPE_CHECKING:
    from crossload.matrix.definition import Matrix

F = TypeVar("F", bound=Callable[..., Any])
FILE = click.Path(dir_okay=False, path_type=Path)


def _together(*options: Callable[[Any], Any]) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        for option in reversed(options):
            function = option(function)
        return function

    return decorate


def _split_commas(
    _: click.Context, __: click.Parameter, values: tuple[str, ...]
) -> tuple[str, ...]:
    return tuple(name.strip() for value in values for name in value.split(",") if name.strip())


def _size(_: click.Context, __: click.Parameter, value: str | None) -> int | None:
    if value is None:
        return None
    from crossload.matrix.definition import parse_size

    try:
        return parse_size(value)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


def names(*declarations: str, metavar: str, help: str) -> Callable[[F], F]:
    """An option that can be repeated, or given a list with commas."""
    return click.option(
        *declarations, multiple=True, metavar=metavar, callback=_split_commas, help=help
    )


config = click.option(
    "-c",
    "--config",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="The matrix file.  [default: matrix/matrix.toml, here or above]",
)
patterns = click.option(
    "-k",
    "patterns",
    multiple=True,
    metavar="GLOB",
    help="Only cells whose id, case/writer/reader/loader, matches; !GLOB leaves cells out.",
)
everything = click.option("--all", "everything", is_flag=True, help="Show every cause.")
selection = _together(
    names("-e", "--env", "readers", metavar="ENV", help="Load into this environment only."),
    names("-m", "--label", "labels", metavar="LABEL", help="Use the environments with this label."),
    patterns,
    names("--loader", "loaders", metavar="NAME", help="Use this loader only."),
)
limits = _together(
    click.option(
        "-j", "--jobs", type=click.IntRange(1), metavar="N", help="Cells at once.  [default: cores]"
    ),
    click.option(
        "--timeout",
        type=click.FloatRange(0, min_open=True),
        metavar="SECONDS",
        help="The time that a cell may take.  [default: 60]",
    ),
    click.option(
        "--memory",
        callback=_size,
        metavar="SIZE",
        help="The memory that a cell may take.  [default: 8GB]",
    ),
    click.option(
        "--isolation",
        type=click.Choice(["fork", "process"]),
        help="Fork each cell from a warm worker, or start it afresh.  [default: fork, on Linux]",
    ),
)


def open_matrix(path: Path | None) -> "Matrix":
    from crossload.matrix.definition import find_matrix, read_matrix

    return read_matrix(find_matrix(path))
