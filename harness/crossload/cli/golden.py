"""The commands for golden models."""

import os
from pathlib import Path
from typing import Any

import click

from crossload.cli import options
from crossload.cli.output import echo
from crossload.errors import BadInput, ExitStatus, suggest

_cases = click.option(
    "-k", "patterns", multiple=True, metavar="GLOB", help="Only cases whose name matches."
)
_replace = click.option("--replace", is_flag=True, help="Overwrite existing golden models.")
_keep_paths = click.option(
    "--keep-paths", is_flag=True, help="Allow absolute paths inside the files."
)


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
@_cases
@click.option(
    "--as", "name", metavar="NAME", help="The folder's name.  [default: ENV, or a tree's version]"
)
@click.option("--allow-dirty", is_flag=True, help="Take a working tree with uncommitted changes.")
@_replace
@_keep_paths
@options.limits
def add(
    names: tuple[str, ...],
    config: Path | None,
    release: str | None,
    python: str | None,
    patterns: tuple[str, ...],
    name: str | None,
    allow_dirty: bool,
    replace: bool,
    keep_paths: bool,
    **settings: Any,
) -> None:
    """Save a golden model of every case that applies to ENV and has none yet."""
    from crossload.cli.progress import ShownProgress
    from crossload.commands.golden.add import AddRequest, add_golden_models
    from crossload.environments.releases import add_release
    from crossload.matrix.plan import Plan
    from crossload.reports.golden import added_line

    if len(names) > 1 if release else (python or not names):
        raise click.UsageError("Name environments, or give --release with at most one name for it.")
    if name and len(names) > 1:
        raise click.UsageError("--as names one folder, so give one environment.")
    matrix, progress = options.open_matrix(config), ShownProgress()
    plan = Plan(matrix)  # a mistake in a case shows before the matrix is changed
    if release:
        matrix, environment = add_release(
            matrix, release, next(iter(names), None), python, progress
        )
        plan, names = Plan(matrix), (environment.name,)
    request = AddRequest(patterns, name, replace, keep_paths, allow_dirty)
    for environment in list(map(matrix.environment, names)):
        added = add_golden_models(
            plan, environment, request, options.run_options(settings), progress
        )
        echo(added_line(added))


@golden.command("import")
@click.argument("source", metavar="FILE", type=click.Path(exists=True, path_type=Path))
@options.config
@click.option("--case", metavar="CASE", help="The case that loads it.  [default: the file's name]")
@click.option(
    "--as", "name", metavar="NAME", required=True, help="Keep it as the writer golden:NAME."
)
@click.option(
    "--reference",
    metavar="ENV",
    help="Compare with the file as ENV loads it, not with the case's build().",
)
@click.option(
    "--build-in", metavar="ENV", help="Where to call build().  [default: the last locked writer]"
)
@click.option("--python", metavar="X.Y", help="The Python that wrote it, if you know.")
@options.names(
    "--package", "packages", metavar="NAME==VERSION", help="A package that wrote it, if you know."
)
@click.option(
    "--date",
    type=click.DateTime(["%Y-%m-%d"]),
    metavar="DATE",
    help="When it was written, if you know.",
)
@click.option(
    "--oldest-reader", metavar="ENV", help="The environments before ENV need not load it."
)
@click.option(
    "-k",
    "patterns",
    multiple=True,
    metavar="GLOB",
    help="Only a folder's files whose name matches; !GLOB leaves files out.",
)
@click.option("--one-model", is_flag=True, help="The folder is one model, not many.")
@_replace
@_keep_paths
@options.limits
def import_files(source: Path, config: Path | None, **given: Any) -> None:
    """Keep an existing FILE, or each file of a folder, as a golden model."""
    from crossload.cli.progress import ShownProgress
    from crossload.commands.golden import importing
    from crossload.commands.golden.provenance import stated
    from crossload.matrix.plan import Plan
    from crossload.reports.golden import imported_lines

    reference, build_in = given.pop("reference"), given.pop("build_in")
    if reference and build_in:
        raise click.UsageError("Give --reference or --build-in, not both.")
    request = importing.ImportRequest(
        Path(os.path.abspath(source)),
        given.pop("name"),
        given.pop("case"),
        stated(given.pop("python"), given.pop("packages"), given.pop("date")),
        "load" if reference else "build",
        reference or build_in,
        given.pop("patterns"),
        given.pop("one_model"),
        given.pop("oldest_reader") or "",
        given.pop("replace"),
        given.pop("keep_paths"),
    )
    plan = Plan(options.open_matrix(config))
    imported = importing.import_files(plan, request, options.run_options(given), ShownProgress())
    echo("\n".join(imported_lines(imported, request, plan.matrix.golden_folder)))


@golden.command()
@click.argument("names", metavar="[NAME]...", nargs=-1)
@options.config
@_cases
@click.option(
    "--in", "environment", metavar="ENV", help="Use ENV, where the recorded one cannot be built."
)
@_keep_paths
@options.limits
def refresh(
    names: tuple[str, ...],
    config: Path | None,
    patterns: tuple[str, ...],
    environment: str | None,
    keep_paths: bool,
    **settings: Any,
) -> int:
    """Describe the saved files again after a case has grown. The files never change."""
    from crossload.cli.progress import ShownProgress
    from crossload.commands.golden import refresh as refreshing
    from crossload.matrix.plan import Plan
    from crossload.reports.golden import refreshed_lines
    from crossload.reports.summary import count

    plan = Plan(options.open_matrix(config))
    request = refreshing.RefreshRequest(names, patterns, environment, keep_paths)
    done = current = failed = 0
    for outcome in refreshing.refresh(
        plan, request, options.run_options(settings), ShownProgress()
    ):
        for line in refreshed_lines(outcome):
            echo(line)
        done, current = done + len(outcome.done), current + len(outcome.current)
        failed += len(outcome.failed)
    totals = f"{count(done, 'model')} refreshed, {current} up to date"
    echo(f"FAILED: {totals}, {failed} left as before" if failed else f"OK: {totals}")
    return ExitStatus.FINDINGS if failed else ExitStatus.OK


@golden.command()
@click.argument("old")
@click.argument("new")
@options.config
def rename(old: str, new: str, config: Path | None) -> None:
    """Rename the golden models of the case OLD to NEW."""
    from crossload.cli.progress import ShownProgress
    from crossload.environments.waiting import alone_with
    from crossload.golden import writing
    from crossload.matrix.cases import find_cases
    from crossload.storage import display

    matrix = options.open_matrix(config)
    names = [case.name for case in find_cases(matrix.cases_folder)]
    if new not in names:
        raise BadInput(
            f"{display(matrix.cases_folder)}: has no case {new!r}.",
            f"Rename the case first. {suggest(new, names)}",
        )
    with alone_with(matrix.golden_folder, ShownProgress(), "changes golden models"):
        changed = writing.rename(matrix.golden_folder, old, new)
    echo(f"Renamed {old} to {new} in {', '.join(changed)}")


@golden.command()
@click.argument("case")
@options.config
@options.names("--from", "folders", metavar="FOLDER", help="From this golden folder only.")
def remove(case: str, config: Path | None, folders: tuple[str, ...]) -> None:
    """Delete the golden models of CASE."""
    from crossload.cli.progress import ShownProgress
    from crossload.environments.waiting import alone_with
    from crossload.golden import writing

    root = options.open_matrix(config).golden_folder
    with alone_with(root, ShownProgress(), "changes golden models"):
        changed = writing.remove(root, case, folders)
    echo(f"Removed {case} from {', '.join(changed)}")


@golden.command()
@options.config
def verify(config: Path | None) -> int:
    """Check every golden file against its manifest. Nothing is loaded."""
    from crossload.golden.verify import verify_all
    from crossload.reports.summary import count
    from crossload.storage import display

    matrix = options.open_matrix(config)
    root = matrix.golden_folder
    verified = verify_all(root, matrix.golden_budget)
    if verified.problems:
        echo("\n".join([*verified.problems, f"FAILED: {count(len(verified.problems), 'problem')}"]))
        return ExitStatus.FINDINGS
    if not verified.models:
        raise BadInput(
            f"{display(root)}: has no golden models.", "Add some with `crossload golden add ENV`."
        )
    echo(f"OK: {count(verified.models, 'golden model')} in {display(root)}, all intact")
    return ExitStatus.OK


@golden.command("list")
@options.config
@click.option(
    "--all", "everything", is_flag=True, help="One line for each, however many there are."
)
def list_folders(config: Path | None, everything: bool) -> None:
    """List the folders of golden models, and what wrote each."""
    from crossload.golden.manifest import read_all
    from crossload.reports.golden import folder_lines
    from crossload.storage import display

    matrix = options.open_matrix(config)
    if folders := read_all(matrix.golden_folder):
        echo("\n".join(folder_lines(folders, matrix.golden_budget, everything=everything)))
    else:
        root = display(matrix.golden_folder)
        echo(f"{root} has no golden models. Add some with `crossload golden add ENV`.")
