"""Commands for people's own model files."""

import contextlib
import json
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from crossload.cli import options

if TYPE_CHECKING:
    from crossload.carrying.job import Request
    from crossload.progress import Progress
    from crossload.results import Results


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def inspect(file: Path, as_json: bool) -> None:
    """Show what FILE holds and needs, without running any of it."""
    import msgspec

    from crossload.files.inspection import inspect_file
    from crossload.reports.inspection import render

    found = inspect_file(file)
    click.echo(json.dumps(msgspec.to_builtins(found), indent=1) if as_json else render(found))


_carrying = options.together(
    click.argument("paths", metavar="PATH...", nargs=-1, required=True),
    click.option(
        "--python", type=Path, metavar="EXE", help="The reader.  [default: the active environment]"
    ),
    click.option("-e", "--env", metavar="ENV", help="The reader, from the matrix."),
    options.config,
    click.option(
        "--from-python", type=Path, metavar="EXE", help="The environment that wrote the files."
    ),
    click.option(
        "--with",
        "packages",
        multiple=True,
        metavar="PACKAGE",
        help="Add this to each writer's environment.",
    ),
    click.option(
        "--path",
        "folders",
        multiple=True,
        type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
        help="A folder with modules that the files need.",
    ),
    click.option("--json", "json_file", type=options.FILE, help="Write the results here."),
    click.option("--no-cache", is_flag=True, help="Read every file afresh."),
    options.limits,
)


@click.command()
@_carrying
def check(**given: Any) -> int:
    """Will these models load here, and be the same? PATH is a file, a folder or a glob.

    This runs the files' pickles.
    """
    from crossload.carrying import checking

    return _carry(given, None, checking.check)


@click.command()
@_carrying
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(file_okay=False, resolve_path=True, path_type=Path),
    metavar="DIR",
    help="Where the copies go.",
)
@click.option(
    "--set", "settings", multiple=True, metavar="FIELD=VALUE", help="A literal, or module:name."
)
@click.option(
    "--approximate", is_flag=True, help="Allow straight pieces in place of a curved schedule."
)
@click.option(
    "--adopt-bounds",
    is_flag=True,
    help="Take the observation bounds that the environment has today.",
)
@click.option(
    "--env-id", metavar="ID", help="That environment.  [default: the one in each file's path]"
)
@click.option("--replace", is_flag=True, help="Replace files that are in DIR already.")
def migrate(output: Path, settings: tuple[str, ...], replace: bool, **given: Any) -> int:
    """Write copies that the reader's own `load` opens, and prove each before it is kept.

    This runs the files' pickles. The originals are never changed.
    """
    from crossload.carrying import migration

    if bad := [setting for setting in settings if not re.fullmatch(r"\w+(\.\w+)?=.+", setting)]:
        raise click.UsageError(f"--set {bad[0]} is not FIELD=VALUE or FIELD.KEYWORD=VALUE.")
    asked = migration.Migration(
        dict(setting.split("=", 1) for setting in settings),
        *(given.pop(name) for name in ("approximate", "adopt_bounds", "env_id")),
    )
    return _carry(
        given,
        output,
        lambda request, shown: migration.migrate(request, asked, output, shown, replace=replace),
    )


def _carry(
    given: dict[str, Any], output: Path | None, run: "Callable[[Request, Progress], Results]"
) -> int:
    from crossload.carrying.discovery import find_models
    from crossload.carrying.job import Request, existing_environment
    from crossload.cli.progress import ShownProgress
    from crossload.environments.store import Environments
    from crossload.reports.files import render

    if given["python"] and given["env"]:
        raise click.UsageError("Name the reader with --python or with -e, not with both.")
    if bad := [package for package in given["packages"] if package.startswith("-")]:
        raise click.UsageError(f"--with {bad[0]} is no package.")
    files, json_file = find_models(given["paths"], output), given["json_file"]
    if json_file and any(json_file.resolve() == found.path.resolve() for found in files):
        raise click.UsageError("--json would replace one of the models.")
    progress = ShownProgress()
    limits = {name: given[name] for name in ("jobs", "timeout", "memory", "isolation")}
    with contextlib.ExitStack() as held:
        if given["env"]:
            matrix = options.open_matrix(given["config"])
            environments = held.enter_context(Environments(matrix, progress))
            reader = environments.require(given["env"])
            environments.mend([reader.name])
        else:
            reader = existing_environment("current", given["python"])
        packages = tuple(
            os.path.abspath(p) if os.sep in p and os.path.exists(p) else p
            for p in given["packages"]
        )
        run_options = options.run_options({**limits, "use_cache": not given["no_cache"]})
        results = run(
            Request(files, reader, run_options, given["from_python"], packages, given["folders"]),
            progress,
        )
    click.echo(render(results))
    if json_file:
        results.write(json_file)
    return results.exit_status()


COMMANDS = (inspect, check, migrate)
