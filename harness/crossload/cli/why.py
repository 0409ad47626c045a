"""The command that finds what broke a cell."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from crossload.cli import options
from crossload.errors import ExitStatus

if TYPE_CHECKING:
    from crossload.why.inquiry import Answer


@click.command()
@click.argument("cell")
@options.config
@click.option(
    "--max-builds",
    default=25,
    show_default=True,
    type=click.IntRange(0),
    help="New environments to build.",
)
@click.option(
    "--max-disk",
    default="15GB",
    show_default=True,
    callback=options.size,
    metavar="SIZE",
    help="Disk for them.",
)
@click.option(
    "-o",
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    help="Where the reproduction goes.  [default: under .crossload/why]",
)
@click.option("--json", "json_file", type=options.FILE, help="Write the answer here as well.")
@options.limits
def why(
    cell: str,
    config: Path | None,
    max_builds: int,
    max_disk: int,
    output: Path | None,
    json_file: Path | None,
    **settings: Any,
) -> int:
    """Find the package and the release that broke CELL, by experiment."""
    import msgspec

    from crossload.cli.progress import ShownProgress
    from crossload.environments.disk import format_size
    from crossload.matrix.plan import Plan
    from crossload.reports.summary import as_text
    from crossload.storage import display, write_atomically
    from crossload.why import inquiry

    plan, progress = Plan(options.open_matrix(config)), ShownProgress()
    progress.note(f"This builds up to {max_builds} environments, in up to {format_size(max_disk)}.")
    answer = inquiry.why(plan, cell, options.run_options(settings), max_builds, max_disk, progress)
    folder = output or plan.matrix.results_path.parent / "why" / answer.cell.replace(
        "/", "--"
    ).replace(":", "-")
    for name, text in answer.reproduction.items():
        write_atomically(folder / name, text)
    click.echo(as_text("\n".join(_lines(answer, display(folder), format_size(answer.disk)))))
    if json_file:
        write_atomically(json_file, msgspec.json.encode(answer) + b"\n")
    return ExitStatus.OK if answer.is_settled else ExitStatus.FINDINGS


def _lines(answer: "Answer", folder: str, disk: str) -> Iterator[str]:
    yield f"\n{answer.cell} is {answer.verdict}: {answer.summary}"
    if answer.experiments:
        yield f"{len(answer.experiments)} experiments; {answer.builds} builds, about {disk}.\n"
    yield from answer.notes
    for culprit in answer.culprits:
        name = "Python" if culprit.package == "python" else culprit.package
        yield f"{name}: last good {culprit.last_good}, first bad {culprit.first_bad}"
        if culprit.undecided is None:
            yield "  a suspect only: the releases in between were not tried"
        elif culprit.undecided:
            yield f"  or one that could not be told: {', '.join(culprit.undecided)}"
    if answer.reproduction:
        state = (
            "run and seen to fail"
            if answer.reproduction_confirmed
            else "NOT seen to fail, so check it"
        )
        yield f"\nA reproduction, {state}, is in {folder}:\n  {', '.join(answer.reproduction)}"
