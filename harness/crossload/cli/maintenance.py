"""Commands that keep the matrix's files and the store in order."""

import shutil
from pathlib import Path

import click

from crossload.cli import options
from crossload.errors import ExitStatus


@click.command()
@options.config
@options.names("-e", "--env", "names", metavar="ENV", help="Lock this environment only.")
@options.names("-m", "--label", "labels", metavar="LABEL", help="Lock those with this label only.")
def lock(config: Path | None, names: tuple[str, ...], labels: tuple[str, ...]) -> None:
    """Resolve each environment's packages anew, and write its lock."""
    from crossload.cli.progress import ShownProgress
    from crossload.environments import locks
    from crossload.environments.interpreters import installed_interpreter
    from crossload.errors import BadInput
    from crossload.storage import display

    matrix = options.open_matrix(config)
    chosen = [*map(matrix.environment, names), *(e for m in labels for e in matrix.labelled(m))]
    for environment in dict.fromkeys(chosen or matrix.environments):
        if environment.interpreter or not environment.is_locked:
            click.echo(f"{environment.name}: has no lock, by its entry in the matrix")
            continue
        path = matrix.lock_path(environment)
        try:
            before = locks.read_lock(path)[1]
        except BadInput:  # this command is how a damaged lock gets mended
            before = {}
        python = installed_interpreter(environment.python)
        after = locks.resolve(matrix, environment, python, ShownProgress())
        locks.write_lock(matrix, environment, after)
        moved = ", ".join(locks.moves(before, after)) if before else f"{len(after)} packages"
        click.echo(f"{display(path)}: {moved or 'unchanged'}")


@click.command()
@options.config
@options.patterns
@click.option("--reason", default="", metavar="TEXT", help="Why these cells come out as they do.")
@click.option("--results", "results_file", type=options.FILE, help="Instead of the last run's.")
def accept(
    config: Path | None, patterns: tuple[str, ...], reason: str, results_file: Path | None
) -> int:
    """Record the last run's findings in expected.toml, as known outcomes."""
    from crossload.errors import BadInput
    from crossload.matrix.patterns import matches
    from crossload.matrix.plan import Plan
    from crossload.reports.summary import count
    from crossload.results import read_results
    from crossload.storage import display
    from crossload.verdicts import accept as accepting

    matrix = options.open_matrix(config)
    path = results_file or matrix.results_path
    cells = [cell for cell in read_results(path).cells if matches(cell.id, patterns or ["*"])]
    if not cells:
        raise BadInput(f"{display(path)}: no cell matches -k.", "`crossload list` shows the cells.")
    done = accepting.accept(matrix, cells, Plan(matrix).all_ids, reason)
    click.echo(
        f"{display(matrix.expected_path)}: {count(done.recorded, 'cell')} recorded, "
        f"{done.cleared} now acceptable, {count(done.entries_removed, 'outcome')} removed."
    )
    if done.recorded and not reason:
        click.echo(f"Replace each {accepting.UNEXPLAINED!r} there with the reason that you found.")
    if errors := sum(cell.verdict == "error" for cell in cells):
        click.echo(f"{count(errors, 'cell')} with an error cannot be accepted; mend the case.")
    if done.demanded:
        click.echo(
            f"{count(len(done.demanded), 'cell')} cannot be accepted: require-exact in "
            f"{display(matrix.path)} demands exact. "
            f"To give one up, add '!{done.demanded[0]}' there."
        )
    return ExitStatus.FINDINGS if errors or done.demanded else ExitStatus.OK


@click.command()
@options.config
@click.option(
    "--all", "everything", is_flag=True, help="Every project's environments, and Pythons."
)
@click.option("--cache", "cache_only", is_flag=True, help="Only cached saves and cells.")
def clean(config: Path | None, everything: bool, cache_only: bool) -> None:
    """Give disk back: this matrix's environments, their downloads, and the cache."""
    from crossload.cli.progress import ShownProgress
    from crossload.environments.disk import format_size
    from crossload.reports.summary import count
    from crossload.running import cleaning
    from crossload.storage import store_folder

    matrix = None if everything or cache_only else options.open_matrix(config)
    if not store_folder().exists():
        click.echo(f"{store_folder()} is empty.")
        return
    free_before = shutil.disk_usage(store_folder()).free
    with ShownProgress().step("cleaning"):
        cleaned = cleaning.clean(matrix, environments=not cache_only)
    freed = max(0, shutil.disk_usage(store_folder()).free - free_before)
    click.echo(f"Removed {count(cleaned.removed, 'environment')}; {format_size(freed)} freed.")
    for left in cleaned.left:
        click.echo(f"Left {left}.")


COMMANDS = (lock, accept, clean)
