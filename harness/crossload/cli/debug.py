"""The command that runs one cell under the debugger."""

from pathlib import Path

import click

from crossload.cli import options
from crossload.cli.output import echo
from crossload.progress import Progress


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
    chosen = command.one_cell(plan, cell)
    with Environments(plan.matrix, ShownProgress()) as environments:
        for name in chosen.environments:  # now, while a progress bar can be shown
            environments.require(name)
    results = command.debug(plan, chosen, _Notes())
    echo(f"\n{terminal.render_cell(results.cells[0], results)}")
    return results.exit_status()
