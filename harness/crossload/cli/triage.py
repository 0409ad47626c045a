"""The command that turns a failed run into the text of an issue."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from crossload.cli import options
from crossload.errors import CrossloadError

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
    from crossload.reports import issue, why
    from crossload.reports.changes import changes_since
    from crossload.results import read_results
    from crossload.storage.writing import write_atomically

    plan, run_options = Plan(options.open_matrix(config)), options.run_options(settings)
    results = read_results(results_file or plan.matrix.results_path)
    changes = changes_since(read_results(against), results) if against else None
    answers: list[str] = []
    for cell in _one_cell_a_cause(results, changes)[:causes]:
        if output:  # in case a time limit ends the search
            write_atomically(output, issue.render(results, changes, answers))
        try:
            answer = inquiry.why(plan, cell, run_options, max_builds, max_disk, ShownProgress())
        except CrossloadError as error:
            answers.append(f"$ crossload why {cell}\nerror: {error}")
            continue
        max_builds, max_disk = max_builds - answer.builds, max_disk - answer.disk
        answers.append(f"$ crossload why {cell}\n{why.render(answer, None).strip()}")
    if output:
        write_atomically(output, issue.render(results, changes, answers))
    else:
        click.echo(issue.render(results, changes, answers))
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
