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


_markdown = click.option(
    "--markdown", "markdown_file", type=options.FILE, help="Write Markdown here."
)
_annotations = click.option(
    "--annotations",
    is_flag=True,
    help="For GitHub Actions: mark the line that reads each attribute that breaks old files.",
)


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
@_markdown
@_annotations
@click.option("--brief", is_flag=True, help="Show the totals only.")
@click.option("--quiet", is_flag=True, help="Show no report.")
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
    markdown_file: Path | None,
    annotations: bool,
    brief: bool,
    quiet: bool,
    everything: bool,
    **settings: Any,
) -> int:
    """Save each case in the writers, load it in the readers, and judge every cell."""
    from crossload.cli.progress import ShownProgress
    from crossload.matrix.plan import Plan, Selection
    from crossload.reports import terminal
    from crossload.running import pipeline

    plan = Plan(options.open_matrix(config))
    selection = Selection(readers, labels, patterns, loaders, all_fallbacks)
    run_options = options.run_options({**settings, "use_cache": not no_cache})
    results = pipeline.run(plan, selection, run_options, ShownProgress(is_quiet=quiet), shard)
    results.write_as_latest(plan.matrix.results_path)
    if brief:
        echo(terminal.render_brief(results))
    elif not quiet:
        echo(terminal.render(results, everything=everything))
    _publish(results, None, json_file, markdown_file, html_file, annotations)
    return results.exit_status()


def _publish(
    results: "Results",
    changes: "Changes | None",
    json_file: Path | None,
    markdown_file: Path | None,
    html_file: Path | None,
    annotations: bool,
) -> None:
    from crossload.reports import files_markdown, html, markdown, state
    from crossload.storage.writing import write_atomically

    if json_file:
        results.write(json_file)
    if markdown_file:
        text = (
            files_markdown.render(results) if results.files else markdown.render(results, changes)
        )
        write_atomically(markdown_file, text)
    if html_file:
        write_atomically(html_file, html.render(results, changes))
        echo(f"Report: {html_file.absolute()}")
    for command in state.annotations(results, Path()) if annotations else ():
        click.echo(command)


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
    """List the ids of the cells that `run` would run. Only `discover` needs anything built."""
    from crossload.cli.progress import ShownProgress
    from crossload.matrix import shards
    from crossload.matrix.plan import Plan, Selection
    from crossload.running.discovery import discover_for

    plan, selection = (
        Plan(options.open_matrix(config)),
        Selection(readers, labels, patterns, loaders),
    )
    discover_for(plan, selection, ShownProgress())
    cells = plan.select(selection)
    if count:
        click.echo(json.dumps(shards.as_jobs(cells, count)))
    else:
        echo("\n".join(cell.id for cell in (shards.take(cells, *shard) if shard else cells)))


@click.command()
@click.argument("cell")
@options.config
@options.results
def show(cell: str, config: Path | None, results_file: Path | None) -> None:
    """Show one cell of the last run in full, or one file of the last `check` or `migrate`."""
    from crossload.matrix.patterns import matches
    from crossload.reports import files, terminal
    from crossload.results import read_results
    from crossload.storage import display

    for path in [results_file] if results_file else options.last_results(config):
        results = read_results(path)
        if results.files and (named := files.named(results, cell)):
            click.echo("\n\n".join(files.render_one(one, results) for one in named))
            return
        if not results.files and any(matches(result.id, [cell]) for result in results.cells):
            break
    if results.files:
        names = (result.case for result in results.cells)
        raise BadInput(f"The last results have no file {cell!r}.", suggest(cell, names))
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
@_markdown
@_annotations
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
@click.option("--brief", is_flag=True, help="Show only the grids, and what changed.")
@options.everything
def report(
    results_files: tuple[Path, ...],
    config: Path | None,
    json_file: Path | None,
    markdown_file: Path | None,
    annotations: bool,
    table_file: Path | None,
    against: Path | None,
    html_file: Path | None,
    junit_file: Path | None,
    brief: bool,
    everything: bool,
) -> int:
    """Report on the last run, or on results files, merging the shards of a run."""
    from crossload.commands.user_files.known_outcomes import last_results_path
    from crossload.reports import compatibility, glance, junit, terminal
    from crossload.reports.changes import changes_since
    from crossload.reports.merging import merge_files
    from crossload.results import read_results
    from crossload.storage.writing import write_atomically

    results = merge_files(list(results_files) or options.last_results(config)[:1])
    changes = changes_since(read_results(against), results) if against else None
    if results.files:
        if results_files:  # for `show` and `accept`, in the place of a shard's
            results.write(last_results_path())
        click.echo(glance.render_whole(results))
    else:
        echo(terminal.render(results, everything=everything, is_brief=brief))
    if changes:
        echo(f"\n{terminal.render_changes(changes)}")
    for file, render in ((table_file, compatibility.render), (junit_file, junit.render)):
        if file:
            write_atomically(file, render(results))
    _publish(results, changes, json_file, markdown_file, html_file, annotations)
    return results.exit_status()


COMMANDS = (run, list_cells, show, report, debug, triage)
