"""The commands `lock`, `accept`, `fix` and `clean`."""

import shutil
from pathlib import Path
from typing import TYPE_CHECKING

import click

from crossload.cli import options
from crossload.cli.output import echo
from crossload.errors import ExitStatus

if TYPE_CHECKING:
    from crossload.results import Results


@click.command()
@options.config
@options.names("-e", "--env", "names", metavar="ENV", help="Lock this environment only.")
@options.names("-m", "--label", "labels", metavar="LABEL", help="Lock those with this label only.")
@click.option(
    "--new", "new_only", is_flag=True, help="Take in new releases, and keep the current locks."
)
def lock(
    config: Path | None, names: tuple[str, ...], labels: tuple[str, ...], new_only: bool
) -> None:
    """Take in new releases, resolve each environment's packages again, and write its lock file."""
    from crossload.cli.progress import ShownProgress
    from crossload.commands.lock import lock_environments
    from crossload.matrix.definition import find_matrix

    for line in lock_environments(find_matrix(config), names, labels, new_only, ShownProgress()):
        echo(line)


@click.command()
@options.config
@options.patterns
@click.option("--reason", default="", metavar="TEXT", help="The reason to record for these cells.")
@options.results
def accept(
    config: Path | None, patterns: tuple[str, ...], reason: str, results_file: Path | None
) -> int:
    """Record the findings of the last run, `check` or `migrate` as known outcomes."""
    from crossload.errors import BadInput
    from crossload.matrix.gaps import gaps_in
    from crossload.matrix.patterns import matches
    from crossload.matrix.plan import Plan
    from crossload.reports.summary import count
    from crossload.results import read_results
    from crossload.storage import display
    from crossload.verdicts import accept as accepting
    from crossload.verdicts.skips import never_run

    path = results_file or options.last_results(config)[0]
    results = read_results(path)
    if results.files:
        return _accept_files(results, Path(results.files.expected), patterns, reason)
    matrix = options.open_matrix(config)
    cells = [cell for cell in results.cells if matches(cell.id, patterns or ["*"])]
    if not cells:
        raise BadInput(f"{display(path)}: no cell matches -k.", "`crossload list` shows the cells.")
    plan = Plan(matrix)
    plan.add_estimators(cell.case for cell in results.cells)
    done = accepting.accept(matrix, cells, plan.all_ids, reason, plan.cases)
    echo(
        f"{display(matrix.expected_path)}: {count(done.recorded, 'cell')} recorded, "
        f"{done.cleared} now acceptable, {count(done.entries_removed, 'outcome')} removed."
    )
    if done.unexplained:
        echo(f"Replace each {accepting.UNEXPLAINED!r} there with the reason that you found.")
    if errors := sum(cell.verdict == "error" for cell in cells):
        echo(f"{count(errors, 'cell')} with an error cannot be accepted; fix the case.")
    if unverified := sum(cell.verdict == "unverified" and bool(cell.finding) for cell in cells):
        echo(f"{count(unverified, 'unverified cell')} cannot be accepted; make the case call it.")
    if done.demanded:
        echo(
            f"{count(len(done.demanded), 'cell')} cannot be accepted: require-exact in "
            f"{display(matrix.path)} demands exact. "
            f"To exempt one, add '!{done.demanded[0]}' there. For a baseline, in which only new "
            "breaks fail, rename it to expect-exact."
        )
    gaps = [] if patterns else [*gaps_in(plan), *never_run(results.untried)]
    places = tuple(f"{case.where}: " for case in plan.declared if case.discover)
    gaps += [text for text in results.findings if text.startswith(places) and text not in gaps]
    for gap in gaps:
        echo(f"Cannot be accepted: {gap}")
    return ExitStatus.FINDINGS if errors or unverified or done.demanded or gaps else ExitStatus.OK


def _accept_files(results: "Results", path: Path, patterns: tuple[str, ...], reason: str) -> int:
    from crossload.errors import BadInput
    from crossload.portable.protocol import MIGRATED
    from crossload.reports.files import named
    from crossload.reports.summary import as_text, count
    from crossload.verdicts.accept import UNEXPLAINED, accept_files

    def chosen(is_left_out: bool) -> set[str]:
        own = (p.removeprefix("!") for p in patterns if p.startswith("!") == is_left_out)
        return {cell.case for pattern in own for cell in named(results, pattern)}

    is_all = all(pattern.startswith("!") for pattern in patterns)
    taken, left_out = chosen(False), chosen(True)
    cells = [c for c in results.cells if (is_all or c.case in taken) and c.case not in left_out]
    if not cells:
        raise BadInput("No file of the last results matches -k.", "`crossload report` lists them.")
    done = accept_files(path, cells, reason)
    click.echo(f"{path}: {count(done.recorded, 'file')} accepted, {done.cleared} no longer listed.")
    if results.shard:
        click.echo("That was one shard. For all files, merge the shards with `crossload report`.")
    if any(cell.loader == MIGRATED for cell in cells):
        click.echo("That was for the last `migrate`. For the results of `check`, run it again.")
    if done.unexplained:
        click.echo(f"Replace each {UNEXPLAINED!r} there with your reason.")
    unjudged = [c for c in cells if not c.is_judged and (c.finding or c.verdict == "error")]
    for cell in unjudged:
        click.echo(
            as_text(f"{cell.case} was not checked, so it cannot be accepted. {cell.next_step}")
        )
    return ExitStatus.FINDINGS if unjudged else ExitStatus.OK


@click.command()
@options.config
@options.results
@click.option("--all", "with_known", is_flag=True, help="Also for known and harmless changes.")
def fix(config: Path | None, results_file: Path | None, with_known: bool) -> int:
    """Print the __setstate__ that the last run's findings need. No file is changed."""
    from crossload.reports.fix import fixes_for
    from crossload.reports.summary import as_text
    from crossload.results import read_results

    results = read_results(results_file or options.open_matrix(config).results_path)
    fixes = fixes_for(results, with_known=with_known)
    if fixes.parts:
        echo(as_text("\n\n".join(fixes.parts)))
    elif results.exit_status():
        echo("# No missing attribute explains the findings. `crossload why CELL` finds the commit.")
    else:
        echo("# The last run has no finding. With --all, known changes get their fixes too.")
    is_answered = fixes.is_complete and (fixes.parts or not results.exit_status())
    return ExitStatus.OK if is_answered else ExitStatus.FINDINGS


@click.command()
@options.config
@click.option(
    "--all", "everything", is_flag=True, help="Remove every project's environments, and Pythons."
)
@click.option("--cache", "cache_only", is_flag=True, help="Remove only cached saves and results.")
def clean(config: Path | None, everything: bool, cache_only: bool) -> None:
    """Free disk space: remove this matrix's environments, their downloads, and the cache."""
    from crossload.cli.progress import ShownProgress
    from crossload.commands import clean
    from crossload.environments.disk import format_size
    from crossload.reports.summary import count
    from crossload.storage.own_folders import store_location

    matrix = None if everything or cache_only else options.open_matrix(config)
    if not store_location().exists():
        echo(f"{store_location()} is empty.")
        return
    free_before = shutil.disk_usage(store_location()).free
    with ShownProgress().step("cleaning"):
        cleaned = clean.clean(matrix, environments=not cache_only)
    freed = max(0, shutil.disk_usage(store_location()).free - free_before)
    echo(f"Removed {count(cleaned.removed, 'environment')}; {format_size(freed)} freed.")
    for left in cleaned.left:
        echo(f"Kept {left}.")


COMMANDS = (lock, accept, fix, clean)
