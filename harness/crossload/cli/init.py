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
@click.option(
    "--models/--library",
    "is_team",
    default=None,
    help="Guard this repository's trained models, or test its library.  [default: by its files]",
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
    is_team: bool | None,
    name: str | None,
    module: str | None,
    python: str | None,
    releases: int,
    packages: tuple[str, ...],
) -> None:
    """Set a repository up. No file is replaced.

    One with trained models gets crossload.toml and a job for pull requests. A library gets a
    matrix, a first case, the tox section and three workflows.
    """
    from crossload.cli.progress import ShownProgress
    from crossload.commands.init.project import read_project
    from crossload.commands.init.scaffold import set_up, set_up_team
    from crossload.commands.init.source import find_source
    from crossload.commands.init.team import is_library, team_in
    from crossload.commands.user_files.config import find_config

    folder, config = folder.resolve(), find_config(folder.resolve())
    is_configured = bool(config and config.folder == folder)
    may_be_team = is_team or (is_team is None and not (name or module or python or packages))
    team = team_in(folder) if may_be_team else None
    if team and (is_configured or (team.models and (is_team or not is_library(folder)))):
        for line in set_up_team(team, find_source(source, folder)):
            click.echo(line)
        click.echo(
            "\nNext: run `crossload record` where the models were trained, and commit these files "
            "with the records."
        )
        return
    if is_team:
        raise click.UsageError(f"{folder} has no model. For URLs, write crossload.toml first.")
    if team and team.models:
        click.echo(
            f"This is a library. To guard models such as {team.models[0].name}, use --models."
        )
    project = read_project(folder.resolve(), name, module, python)
    origin = find_source(source, project.folder)
    for line in set_up(project, origin, releases, packages, ShownProgress()):
        click.echo(line)
    click.echo(
        "\nNext: run `crossload run`, then `crossload accept` to take what is already broken as "
        "the baseline. Commit these files with the locks and the expected.toml that those write."
    )
