"""The command that finds what broke a cell."""

import itertools
from pathlib import Path
from typing import Any

import click

from crossload.cli import options
from crossload.cli.output import echo
from crossload.errors import ExitStatus


@click.command()
@click.argument("cell")
@options.config
@options.build_limits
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
    """Find the package, the release and the commit that broke CELL, by experiment."""
    import msgspec

    from crossload.cli.progress import ShownProgress
    from crossload.commands.why import inquiry
    from crossload.environments.disk import format_size
    from crossload.matrix.plan import Plan
    from crossload.reports.summary import as_text
    from crossload.reports.why import render
    from crossload.storage import display
    from crossload.storage.writing import numbered, write_atomically, write_to_free_folder

    plan, progress = Plan(options.open_matrix(config)), ShownProgress()
    progress.note(f"This builds up to {max_builds} environments, in up to {format_size(max_disk)}.")
    answer = inquiry.why(plan, cell, options.run_options(settings), max_builds, max_disk, progress)
    name = answer.cell.replace("/", "--").replace(":", "-")
    own = plan.matrix.results_path.parent / "why" / name
    places = itertools.chain([output], numbered(output / name)) if output else numbered(own)
    folder = write_to_free_folder(places, answer.reproduction)
    echo(as_text(f"\n{render(answer, display(folder))}"))
    if json_file:
        write_atomically(json_file, msgspec.json.encode(answer) + b"\n")
    return ExitStatus.OK if answer.is_settled else ExitStatus.FINDINGS
