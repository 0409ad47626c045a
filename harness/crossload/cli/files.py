"""Commands for users' own model files."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from crossload.cli import options

if TYPE_CHECKING:
    from crossload.commands.user_files.run import Command, Run
    from crossload.commands.user_files.settings import Settings
    from crossload.results import Results


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@click.option("--all", "is_whole", is_flag=True, help="List every field and tensor.")
def inspect(file: Path, as_json: bool, is_whole: bool) -> None:
    """Show what FILE holds and needs, without running any of it."""
    import msgspec

    from crossload.commands.inspect import inspect_file
    from crossload.reports.inspection import render

    found = inspect_file(file)
    click.echo(
        json.dumps(msgspec.to_builtins(found), indent=1) if as_json else render(found, is_whole)
    )


_EXISTING_FILE = click.Path(exists=True, dir_okay=False, resolve_path=True, path_type=Path)
_EXISTING_FOLDER = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)
_REPORTS = ("json", "junit", "markdown", "html")

_paths = click.argument("paths", metavar="[PATH]...", nargs=-1)
_reader_and_writer = options.together(
    click.option(
        "--python",
        type=Path,
        metavar="EXE",
        help="The reader; with --requirements, a version too.  [default: `python`]",
    ),
    click.option(
        "--requirements",
        type=_EXISTING_FILE,
        metavar="FILE",
        help="Build the reader from this: requirements, uv.lock, poetry.lock or environment.yml.",
    ),
    click.option("-e", "--env", metavar="ENV", help="The reader, from the matrix."),
    options.config,
    click.option(
        "--from-python", type=Path, metavar="EXE", help="The environment that wrote the files."
    ),
    click.option(
        "--from-requirements",
        type=_EXISTING_FILE,
        metavar="FILE",
        help="The pins of the environment that wrote the files.",
    ),
    click.option(
        "--with",
        "with_",
        multiple=True,
        metavar="PACKAGE",
        help="Add this to the writers that need it.",
    ),
    click.option(
        "--build-from-source",
        is_flag=True,
        help="Let a writer's environment compile a release that has no wheel.",
    ),
)
_model_options = options.together(
    click.option(
        "--inputs",
        metavar="FILE",
        help="Rows to compare on, besides derived ones: csv, parquet, npy or lines of text.",
    ),
    click.option(
        "--call",
        multiple=True,
        metavar="EXPRESSION",
        help="One more output to compare. It may use `model` and `rows`.",
    ),
    click.option(
        "--pass-env",
        multiple=True,
        metavar="NAME",
        help="An environment variable that your own code needs.",
    ),
    click.option(
        "--path",
        multiple=True,
        type=_EXISTING_FOLDER,
        help="A folder with modules that the files need.",
    ),
    click.option(
        "--script",
        type=_EXISTING_FILE,
        metavar="FILE",
        help="The script or notebook that defined classes in __main__. Its training is not run.",
    ),
    click.option(
        "--class",
        "class_",
        metavar="MODULE:NAME",
        help="The model's class, for a file that does not name it. With --script, NAME is enough.",
    ),
    click.option(
        "--exclude",
        multiple=True,
        metavar="PATTERN",
        help="Leave out files and folders whose name or path matches this glob.",
    ),
    click.option("--library", metavar="NAME", help="The plugin for files that several claim."),
)
_shared_options = options.together(
    _paths,
    _reader_and_writer,
    _model_options,
    click.option(
        "--writer-path",
        multiple=True,
        type=_EXISTING_FOLDER,
        help="As --path, for the writer only.",
    ),
    click.option(
        "--reader-path",
        multiple=True,
        type=_EXISTING_FOLDER,
        help="As --path, for the reader only.",
    ),
    click.option(
        "--expected",
        type=click.Path(exists=True, dir_okay=False, path_type=Path),
        metavar="FILE",
        help="Known outcomes.  [default: crossload-expected.toml, or that of the matrix]",
    ),
    click.option("--no-records", is_flag=True, help="Build each writer, even for a recorded file."),
    click.option("--json", "json_file", type=options.FILE, help="Write the results here."),
    click.option("--junit", "junit_file", type=options.FILE, help="Write JUnit XML here."),
    click.option("--markdown", "markdown_file", type=options.FILE, help="Write Markdown here."),
    options.html,
    click.option(
        "--no-cache", is_flag=True, help="Read and load everything again, without the cache."
    ),
    options.limits,
)


@click.command()
@_shared_options
@options.shard
def check(paths: tuple[str, ...], shard: tuple[int, int] | None, **given: Any) -> int:
    """Check that models load here and behave as before.

    PATH is a file, a folder, a glob or a URL; by default, the models of crossload.toml. This runs
    the files' pickles. With --verbose, it shows the evidence for each file.
    """
    from crossload.commands import check
    from crossload.reports import files, glance

    reports = _report_files(given)
    with _run("check", paths, given, shard=shard) as run:
        _begin(run, reports)
        results = check.check(run)
    for text in [files.render(results)] if options.is_verbose() else glance.lines(results):
        click.echo(text)
    return _finish(results, reports)


@click.command()
@_paths
@click.option(
    "--python",
    type=Path,
    metavar="EXE",
    help="The environment that saved them.  [default: `python`]",
)
@_model_options
@click.option(
    "--max-size",
    callback=options.size,
    metavar="SIZE",
    help="The most that a record may take.  [default: 1MB]",
)
@click.option(
    "--force",
    is_flag=True,
    help="Replace any record, and take this environment for the one that saved the files.",
)
@options.limits
def record(paths: tuple[str, ...], max_size: int | None, force: bool, **given: Any) -> int:
    """Write NAME.crossload beside each model: its versions, its rows and its answers.

    Run it where the models were trained. `check` then needs no old environment.
    """
    from crossload.commands import record
    from crossload.commands.records.writing import MAX_SIZE
    from crossload.reports import recording

    with _run("record", paths, given) as run:
        _begin(run, {})
        recorded = record.record(run, max_size or MAX_SIZE, force=force)
    click.echo(recording.render(recorded))
    return record.exit_status(recorded)


@click.command()
@_shared_options
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(file_okay=False),
    metavar="DIR",
    help="Where the copies go.",
)
@click.option(
    "--set",
    "settings",
    multiple=True,
    metavar="PATH=VALUE",
    help="Replace a pickled function or class by MODULE:NAME, or an agent's field by a literal.",
)
@click.option(
    "--steps", type=_EXISTING_FILE, metavar="FILE", help="Your own repairs, written with `step`."
)
@click.option(
    "--approximate", is_flag=True, help="Approximate a curved schedule with line segments."
)
@click.option(
    "--adopt-bounds",
    is_flag=True,
    help="Take the observation bounds that the environment has today.",
)
@click.option(
    "--env-id", metavar="ID", help="That environment.  [default: the one in each file's path]"
)
@click.option(
    "--rename",
    multiple=True,
    metavar="OLD=NEW",
    help="A module or a class of yours that has moved, by its dotted names.",
)
@click.option("--to", metavar="FORMAT", help="Write another format, such as safetensors.")
@click.option("--replace", is_flag=True, help="Replace files that are in DIR already.")
def migrate(
    paths: tuple[str, ...], output: str, settings: tuple[str, ...], replace: bool, **given: Any
) -> int:
    """Write verified copies that the reader's own `load` opens, each with a record.

    This runs the files' pickles. The originals are never changed.
    """
    from crossload.commands import migrate
    from crossload.reports import files

    reports, steps = _report_files(given), given.pop("steps")
    others = {name: given.pop(name) for name in ("approximate", "adopt_bounds", "env_id", "to")}
    asked = migrate.migration_options(settings, steps, **others)
    replacements = tuple(asked.settings.values())
    with _run("migrate", paths, given, output=output, replacements=replacements) as run:
        _begin(run, reports, steps)
        results = migrate.migrate(run, asked, replace=replace, reports=reports)
    click.echo(files.render(results))
    return _finish(results, reports)


def _run(command: "Command", paths: tuple[str, ...], given: dict[str, Any], **more: Any) -> "Run":
    from crossload.cli.progress import ShownProgress
    from crossload.commands.user_files.run import Run

    progress = ShownProgress(is_quiet=not options.is_verbose())
    return Run(command, paths, _settings(given), progress, **more)


def _settings(given: dict[str, Any]) -> "Settings":
    from crossload.commands.user_files.settings import URL, Settings, package_in

    if (inputs := given["inputs"]) is not None and not URL.match(inputs):
        inputs = Path(inputs).resolve()
    packages = tuple(package_in(text, Path.cwd()) for text in given.get("with_", ()))
    settings = Settings(**{**given, "inputs": inputs, "with_": packages})
    settings.check()
    return settings


def _report_files(given: dict[str, Any]) -> dict[str, Path]:
    paths = {f"--{name}": given.pop(f"{name}_file") for name in _REPORTS}
    return {flag: path for flag, path in paths.items() if path}


def _begin(run: "Run", reports: dict[str, Path], steps: Path | None = None) -> None:
    from crossload.commands.user_files.report_paths import check_report_path
    from crossload.reports.summary import as_text

    for flag, path in reports.items():
        check_report_path(flag, path, run, steps)
    for line in run.prepare():
        click.echo(as_text(line.replace("Reader:", "Writer:", run.command == "record")))


def _finish(results: "Results", reports: dict[str, Path]) -> int:
    from crossload.commands.user_files.known_outcomes import last_results_path
    from crossload.storage.writing import write_atomically

    results.write(last_results_path())
    for flag, path in reports.items():
        if flag == "--json":
            results.write(path)
        else:
            from crossload.reports import files_markdown, html, junit

            renderers = {"--junit": junit, "--markdown": files_markdown, "--html": html}
            write_atomically(path, renderers[flag].render(results))
    return results.exit_status()


COMMANDS = (inspect, record, check, migrate)
