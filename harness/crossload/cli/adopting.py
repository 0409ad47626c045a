"""The command that sets another project up."""

from pathlib import Path

import click


@click.command()
@click.argument(
    "folder", default=".", type=click.Path(exists=True, file_okay=False, path_type=Path)
)
@click.option("--name", help="The project's name on its index, where it cannot be read.")
def init(folder: Path, name: str | None) -> None:
    """Write a matrix, an example case, the tox section and a workflow. Nothing is overwritten."""
    from crossload.adoption.project import read_project
    from crossload.adoption.scaffold import set_up

    for line in set_up(read_project(folder.resolve(), name)):
        click.echo(line)
    click.echo("\nNext: run `crossload run`, then put a model of your own in matrix/cases/.")
