"""The commands that look into a failed cell: `debug`, `why` and `triage`."""

import itertools
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from crossload.cli import options
from crossload.cli.output import echo
from crossload.errors import CrossloadError, ExitStatus
from crossload.progress import Progress

if TYPE_CHECKING:
    from crossload.reports.changes import Changes
    from crossload.results import Results


@click.command()
@click.argument("results_file", metavar="[RESULTS]", required=False, type=options.FILE)
@options.config
@click.option("-o", "--output", type=options.FILE, help="Write it here, not to standard output.")
@click.option(
    "--against", type=options.FILE, metavar="OLD.json", help="Show what changed since that run."
)
@click.option(
    "--causes",
    default=3,
    show_default=True,
    type=click.IntRange(0, 20),
    metavar="N",
    help="How many causes to ask `why` about.",
)
@options.build_limits
@options.limits
def triage(
    results_file: Path | None,
    config: Path | None,
    output: Path | None,
    against: Path | None,
    causes: int,
    max_builds: int,
    max_disk: int,
    **settings: Any,
) -> int:
    """Ask `why` about the findings of a run, and write them as an issue in Markdown."""
    from crossload.cli.progress import ShownProgress
    from crossload.commands.why import inquiry
    from crossload.matrix.plan import Plan
    from crossload.reports import why
    from crossload.reports.changes import changes_since
    from crossload.results import read_results
    from crossload.storage.writing import write_atomically

    plan, run_options = Plan(options.open_matrix(config)), options.run_options(settings)
    results = read_results(results_file or plan.matrix.results_path)
    changes = changes_since(read_results(against), results) if against else None
    answers: list[str] = []
    for cell in _one_cell_a_cause(results, changes)[:causes]:
        if output:  # in case a time limit ends the search
            write_atomically(output, why.render_issue(results, changes, answers))
        try:
            answer = inquiry.why(plan, cell, run_options, max_builds, max_disk, ShownProgress())
        except CrossloadError as error:
            answers.append(f"$ crossload why {cell}\nerror: {error}")
            continue
        max_builds, max_disk = max_builds - answer.builds, max_disk - answer.disk
        answers.append(f"$ crossload why {cell}\n{why.render(answer, None).strip()}")
    if output:
        write_atomically(output, why.render_issue(results, changes, answers))
    else:
        click.echo(why.render_issue(results, changes, answers))
    return results.exit_status()


def _one_cell_a_cause(results: "Results", changes: "Changes | None") -> list[str]:
    """New failures first. Of each cause, the cell whose writer and reader differ least."""
    from crossload.reports.summary import findings_of

    worse = {change.id for change in changes.worse} if changes else set()
    groups = [cells for cells in findings_of(results) if cells[0].verdict != "exact"]
    groups.sort(key=lambda cells: worse.isdisjoint(cell.id for cell in cells))
    position = results.position
    return [
        min(cells, key=lambda c: (position(c.reader), ":" in c.writer, -position(c.writer))).id
        for cells in groups
    ]


class _Notes(Progress):
    """A live progress bar would draw over the debugger's prompt."""

    def note(self, message: str) -> None:
        click.echo(message, err=True)


@click.command()
@click.argument("cell")
@options.config
def debug(cell: str, config: Path | None) -> int:
    """Run CELL in the foreground: breakpoint() works, and an exception opens pdb.

    The model is saved again and loaded, with no cache and no limit on time or memory. The saved
    file is kept under .crossload/debug.
    """
    from crossload.cli.progress import ShownProgress
    from crossload.commands import debug as command
    from crossload.environments.store import Environments
    from crossload.matrix.plan import Plan
    from crossload.reports import terminal

    plan = Plan(options.open_matrix(config))
    chosen = command.one_cell(plan, cell, ShownProgress())
    with Environments(plan.matrix, ShownProgress()) as environments:
        for name in chosen.environments:  # now, while a progress bar can be shown
            environments.require(name)
    results = command.debug(plan, chosen, _Notes())
    echo(f"\n{terminal.render_cell(results.cells[0], results)}")
    return results.exit_status()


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
