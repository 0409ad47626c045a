"""The commands for golden models."""

from pathlib import Path
from typing import Any

import click

from crossload.cli import options
from crossload.errors import BadInput, ExitStatus


@click.group()
def golden() -> None:
    """Golden models: files that a release saved, committed for every later one to load."""


@golden.command()
@click.argument("names", metavar="[ENV]...", nargs=-1)
@options.config
@click.option(
    "--release",
    metavar="PACKAGE==VERSION",
    help="First add this release to the matrix, as ENV if that is given, and lock it.",
)
@click.option("--python", metavar="X.Y", help="The release's Python.  [default: its neighbour's]")
@click.option(
    "-k", "patterns", multiple=True, metavar="GLOB", help="Only cases whose name matches."
)
@click.option("--replace", is_flag=True, help="Save again the cases that are there already.")
@click.option("--keep-paths", is_flag=True, help="Allow this machine's folders inside the files.")
@options.limits
def add(
    names: tuple[str, ...],
    config: Path | None,
    release: str | None,
    python: str | None,
    patterns: tuple[str, ...],
    replace: bool,
    keep_paths: bool,
    **settings: Any,
) -> None:
    """Save every case that applies to ENV, and that it has no golden model of yet."""
    from crossload.cli.progress import ShownProgress
    from crossload.environments.releases import add_release
    from crossload.matrix.plan import Plan
    from crossload.reports.summary import count
    from crossload.running.golden_adding import add_golden_models
    from crossload.storage import display

    if len(names) > 1 if release else (python or not names):
        raise click.UsageError("Name environments, or give --release with at most one name for it.")
    matrix, progress = options.open_matrix(config), ShownProgress()
    plan = Plan(matrix)  # a mistake in a case shows before the matrix is changed
    if release:
        matrix, environment = add_release(
            matrix, release, next(iter(names), None), python, progress
        )
        plan, names = Plan(matrix), (environment.name,)
    for environment in list(map(matrix.environment, names)):
        added = add_golden_models(
            plan,
            environment,
            patterns,
            options.run_options(settings),
            progress,
            replace_existing=replace,
            keep_paths=keep_paths,
        )
        others = {
            "replaced": added.replaced,
            "already there": added.kept,
            "not applicable": added.skipped,
        }
        told = [f"{len(cases)} {what}" for what, cases in others.items() if cases]
        told.insert(0, f"{count(len(added.new), 'model')} added")
        click.echo(f"{display(added.folder)}: {', '.join(told)}")


@golden.command()
@options.config
def verify(config: Path | None) -> int:
    """Check every golden file against its manifest. Nothing is loaded."""
    from crossload.golden.verify import verify_all
    from crossload.reports.summary import count
    from crossload.storage import display

    root = options.open_matrix(config).golden_folder
    verified = verify_all(root)
    if verified.problems:
        click.echo(
            "\n".join([*verified.problems, f"FAILED: {count(len(verified.problems), 'problem')}"])
        )
        return ExitStatus.FINDINGS
    if not verified.models:
        raise BadInput(
            f"{display(root)}: has no golden models.", "`crossload golden add ENV` saves some."
        )
    click.echo(f"OK: {count(verified.models, 'golden model')} in {display(root)}, all intact")
    return ExitStatus.OK


@golden.command("list")
@options.config
def list_folders(config: Path | None) -> None:
    """List the folders of golden models, and what wrote each."""
    from crossload.environments.disk import format_size
    from crossload.golden.manifest import read_all
    from crossload.reports.summary import count
    from crossload.storage import display

    root = options.open_matrix(config).golden_folder
    folders = read_all(root)
    width = max((len(folder.name) for folder in folders), default=0)
    for folder in folders:
        models, first = folder.manifest.cases.values(), folder.manifest.provenance[0]
        size = sum(file.size for model in models for file in model.files.values())
        click.echo(
            f"{folder.name:{width}}  {count(len(models), 'model'):>10}  "
            f"{format_size(size):>8}  {first.date}  Python {first.python} on {first.platform}"
        )
    if not folders:
        click.echo(f"{display(root)} has no golden models; `crossload golden add ENV` saves some.")
