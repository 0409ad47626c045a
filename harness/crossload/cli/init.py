"""The command that sets another project up."""

from pathlib import Path

import click


@click.command()
@click.argument(
    "folder", default=".", type=click.Path(exists=True, file_okay=False, path_type=Path)
)
@click.option(
    "--source",
    metavar="URL",
    help="Where the workflows and tox install crossload from, or a wheel in the project. It "
    "replaces an earlier one.  [default: the URL that this crossload came from]",
)
@click.option("--name", help="The project's package name, if it cannot be detected.")
@click.option("--module", help="The name that it is imported by, if that cannot be detected.")
@click.option("--python", metavar="X.Y", help="The working tree's Python.  [default: this one]")
@click.option(
    "--releases",
    default=3,
    show_default=True,
    type=click.IntRange(0),
    metavar="N",
    help="How many past minor releases save models.",
)
@click.option(
    "--with",
    "packages",
    multiple=True,
    metavar="REQUIREMENT",
    help="A package that the cases need in every environment, besides the project's own.",
)
def init(
    folder: Path,
    source: str | None,
    name: str | None,
    module: str | None,
    python: str | None,
    releases: int,
    packages: tuple[str, ...],
) -> None:
    """Write a matrix, a first case, the tox section and three workflows. No file is replaced."""
    from crossload.cli.progress import ShownProgress
    from crossload.commands.init.project import read_project
    from crossload.commands.init.scaffold import set_up
    from crossload.commands.init.source import find_source

    project = read_project(folder.resolve(), name, module, python)
    origin = find_source(source, project.folder)
    for line in set_up(project, origin, releases, packages, ShownProgress()):
        click.echo(line)
    click.echo(
        "\nNext: run `crossload run`, then `crossload accept` to take what is already broken as "
        "the baseline. Commit these files with the locks and the expected.toml that those write."
    )
