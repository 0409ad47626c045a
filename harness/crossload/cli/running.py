"""The commands that list cells, run them and show their results."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from crossload.cli import options
from crossload.cli.output import echo
from crossload.cli.triage import debug, triage
from crossload.errors import BadInput, suggest

if TYPE_CHECKING:
    from crossload.reports.changes import Changes
    from crossload.results import Results


@click.command()
@options.config
@options.selection
@options.shard
@options.limits
@click.option("--all-fallbacks", is_flag=True, help="Go on trying fallbacks after one is exact.")
@click.option("--no-cache", is_flag=True, help="Save and load everything again, without the cache.")
@click.option(
    "--require-interpreters/--skip-missing-interpreters",
    default=None,
    help="Whether a missing Python fails the run.  [default: only where CI is set]",
)
@click.option("--json", "json_file", type=options.FILE, help="Write the results here as well.")
@options.html
@click.option("--brief", is_flag=True, help="Show the totals only.")
@options.everything
def run(
    config: Path | None,
    readers: tuple[str, ...],
    labels: tuple[str, ...],
    patterns: tuple[str, ...],
    loaders: tuple[str, ...],
    shard: tuple[int, int] | None,
    all_fallbacks: bool,
    no_cache: bool,
    json_file: Path | None,
    html_file: Path | None,
    brief: bool,
    everything: bool,
    **settings: Any,
) -> int:
    """Save each case in the writers, load it in the readers, and judge every cell."""
    from crossload.cli.progress import ShownProgress
    from crossload.matrix import shards
    from crossload.matrix.plan import Plan, Selection
    from crossload.reports import terminal
    from crossload.results import Shard
    from crossload.running import pipeline
    from crossload.storage import digest

    plan = Plan(options.open_matrix(config))
    selection = Selection(readers, labels, patterns, loaders, all_fallbacks)
    cells = plan.select(selection)
    run_options = options.run_options({**settings, "use_cache": not no_cache})
    results = pipeline.run(
        plan,
        selection,
        shards.take(cells, *shard) if shard else cells,
        run_options,
        ShownProgress(),
    )
    if shard:
        results.shard = Shard(*shard, selection=digest([cell.id for cell in cells]))
    results.write_as_latest(plan.matrix.results_path)
    echo(
        terminal.render_brief(results) if brief else terminal.render(results, everything=everything)
    )
    if json_file:
        results.write(json_file)
    if html_file:
        _write_page(html_file, results, None)
    return results.exit_status()


def _write_page(path: Path, results: "Results", changes: "Changes | None") -> None:
    from crossload.reports import html
    from crossload.storage.writing import write_atomically

    write_atomically(path, html.render(results, changes))
    echo(f"Report: {path.absolute()}")


@click.command("list")
@options.config
@options.selection
@options.shard
@click.option(
    "--shards",
    "count",
    type=click.IntRange(1),
    metavar="N",
    help="Print up to N CI jobs as JSON, in place of the ids.",
)
def list_cells(
    config: Path | None,
    readers: tuple[str, ...],
    labels: tuple[str, ...],
    patterns: tuple[str, ...],
    loaders: tuple[str, ...],
    shard: tuple[int, int] | None,
    count: int | None,
) -> None:
    """List the ids of the cells that `run` would run. Nothing is built."""
    from crossload.matrix import shards
    from crossload.matrix.plan import Plan, Selection

    cells = Plan(options.open_matrix(config)).select(Selection(readers, labels, patterns, loaders))
    if count:
        click.echo(json.dumps(shards.as_jobs(cells, count)))
    else:
        echo("\n".join(cell.id for cell in (shards.take(cells, *shard) if shard else cells)))


@click.command()
@click.argument("cell")
@options.config
@click.option(
    "--results",
    "results_file",
    type=options.FILE,
    help="Read this results file, not the last run's.",
)
def show(cell: str, config: Path | None, results_file: Path | None) -> None:
    """Show one cell of the last run in full."""
    from crossload.matrix.patterns import matches
    from crossload.reports import terminal
    from crossload.results import read_results
    from crossload.storage import display

    path = results_file or options.open_matrix(config).results_path
    results = read_results(path)
    found = [result for result in results.cells if matches(result.id, [cell])]
    if len({result.id.rpartition("/")[0] for result in found}) == 1:
        found = found[:1]  # the native cell, which lists its fallbacks
    if not found:
        raise BadInput(
            f"{display(path)}: has no cell {cell!r}.",
            f"{suggest(cell, (result.id for result in results.cells))} "
            f"To run a cell: crossload run -k '{cell}'",
        )
    if len(found) > 1:
        raise BadInput(
            f"{display(path)}: {cell!r} matches {len(found)} cells.",
            f"Name one, such as {found[0].id}.",
        )
    echo(terminal.render_cell(found[0], results))


@click.command()
@click.argument("results_files", metavar="[RESULTS]...", nargs=-1, type=options.FILE)
@options.config
@click.option("--json", "json_file", type=options.FILE, help="Write the merged results here.")
@click.option("--markdown", "markdown_file", type=options.FILE, help="Write Markdown here.")
@click.option(
    "--compatibility",
    "table_file",
    type=options.FILE,
    help="Write a compatibility page for your docs here.",
)
@click.option(
    "--against", type=options.FILE, metavar="OLD.json", help="Show what changed since that run."
)
@options.html
@click.option("--junit", "junit_file", type=options.FILE, help="Write JUnit XML here.")
@options.everything
def report(
    results_files: tuple[Path, ...],
    config: Path | None,
    json_file: Path | None,
    markdown_file: Path | None,
    table_file: Path | None,
    against: Path | None,
    html_file: Path | None,
    junit_file: Path | None,
    everything: bool,
) -> int:
    """Report on the last run, or on results files, merging the shards of a run."""
    from crossload.reports import compatibility, junit, markdown, terminal
    from crossload.reports.changes import changes_since
    from crossload.reports.merging import merge_files
    from crossload.results import read_results
    from crossload.storage.writing import write_atomically

    results = merge_files(list(results_files) or [options.open_matrix(config).results_path])
    changes = changes_since(read_results(against), results) if against else None
    echo(terminal.render(results, everything=everything))
    if changes:
        echo(f"\n{terminal.render_changes(changes)}")
    if json_file:
        results.write(json_file)
    if markdown_file:
        write_atomically(markdown_file, markdown.render(results, changes))
    for file, render in ((table_file, compatibility.render), (junit_file, junit.render)):
        if file:
            write_atomically(file, render(results))
    if html_file:
        _write_page(html_file, results, changes)
    return results.exit_status()


COMMANDS = (run, list_cells, show, report, debug, triage)
