"""Options that several commands share."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from crossload.cli.output import remember_matrix

if TYPE_CHECKING:
    from crossload.matrix.definition import Matrix
    from crossload.running.session import Options

F = TypeVar("F", bound=Callable[..., Any])
FILE = click.Path(dir_okay=False, path_type=Path)


VERBOSE = "crossload.verbose"


def is_verbose() -> bool:
    return VERBOSE in click.get_current_context().meta


def together(*options: Callable[[Any], Any]) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        for option in reversed(options):
            function = option(function)
        return function

    return decorate


def _split_commas(
    _: click.Context, __: click.Parameter, values: tuple[str, ...]
) -> tuple[str, ...]:
    return tuple(name.strip() for value in values for name in value.split(",") if name.strip())


def size(_: click.Context, option: click.Parameter, value: str | None) -> int | None:
    if value is None:
        return None
    from crossload.matrix.definition import parse_size

    try:
        return parse_size(value, 1000 if option.name == "max_size" else 10**6)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


def _shard(_: click.Context, __: click.Parameter, value: str | None) -> tuple[int, int] | None:
    if value is None:
        return None
    index, _slash, count = value.partition("/")
    if not (index.isdecimal() and count.isdecimal() and 1 <= int(index) <= int(count)):
        raise click.BadParameter(f"{value!r} is not I/N with I from 1 to N, such as 2/3")
    return int(index), int(count)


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
    callback=remember_matrix,
    help="The matrix file.  [default: matrix/matrix.toml, here or above]",
)
patterns = click.option(
    "-k",
    "patterns",
    multiple=True,
    metavar="GLOB",
    help="Only cells whose id, case/writer/reader/loader, matches; !GLOB leaves cells out.",
)
shard = click.option(
    "--shard", callback=_shard, metavar="I/N", help="Only part I of N; `report` merges the parts."
)
html = click.option(
    "--html", "html_file", type=FILE, help="Write the report as one HTML page here."
)
everything = click.option("--all", "everything", is_flag=True, help="Show every cause.")
selection = together(
    names("-e", "--env", "readers", metavar="ENV", help="Load into this environment only."),
    names("-m", "--label", "labels", metavar="LABEL", help="Use the environments with this label."),
    patterns,
    names(
        "--loader",
        "loaders",
        metavar="NAME",
        help="Use this loader on every cell, and no fallback.",
    ),
)
limits = together(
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
        callback=size,
        metavar="SIZE",
        help="The memory that a cell may take.  [default: 8GB]",
    ),
    click.option(
        "--isolation",
        type=click.Choice(["fork", "process"]),
        help="Fork each cell from a warm worker, or start it afresh.  [default: fork, on Linux]",
    ),
)
build_limits = together(
    click.option(
        "--max-builds",
        default=25,
        show_default=True,
        type=click.IntRange(0),
        help="The most environments to build in all.",
    ),
    click.option(
        "--max-disk",
        default="15GB",
        show_default=True,
        callback=size,
        metavar="SIZE",
        help="The most disk space for them.",
    ),
)


def run_options(settings: dict[str, Any]) -> "Options":
    from crossload.running.session import Options

    if settings["isolation"] == "fork" and not hasattr(os, "fork"):
        raise click.UsageError("This system cannot fork; use --isolation process.")
    return Options(**{name: value for name, value in settings.items() if value is not None})


def open_matrix(path: Path | None) -> "Matrix":
    from crossload.cli.progress import ShownProgress
    from crossload.environments import release_search
    from crossload.matrix.definition import find_matrix

    return release_search.open_matrix(find_matrix(path), ShownProgress())


results = click.option(
    "--results",
    "results_file",
    type=FILE,
    help="Read this results file, not the last run's.",
)


def last_results(config: Path | None) -> list[Path]:
    """The results of the matrix and those of `check` or `migrate`, the newest first."""
    from crossload.commands.user_files.known_outcomes import last_results_path
    from crossload.errors import BadInput
    from crossload.matrix.definition import Matrix, find_matrix

    own = last_results_path()
    try:
        matrix = Matrix(find_matrix(config), ()).results_path
    except BadInput as error:
        if config:
            raise
        if not own.exists():
            raise BadInput(
                error.problem, f"{error.next_step} Or run `crossload check` first."
            ) from None
        return [own]
    found = [path for path in (matrix, *([] if config else [own])) if path.exists()]
    return sorted(found, key=lambda path: path.stat().st_mtime_ns, reverse=True) or [matrix]
