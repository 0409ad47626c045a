"""Commands for users' own model files."""

import ast
import contextlib
import dataclasses
import functools
import json
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from crossload.cli import options

if TYPE_CHECKING:
    from crossload.commands.user_files.batches import FilesRequest
    from crossload.commands.user_files.discovery import FoundFiles
    from crossload.commands.user_files.models import Supplied
    from crossload.commands.user_files.writers import WriterOptions
    from crossload.progress import Progress
    from crossload.results import Results
    from crossload.verdicts.expected import ExpectedFiles
    from crossload.verdicts.explaining import Causes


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
_DOTTED = r"\w+([.:]\w+)*"
_REPEATED = (
    *("--python", "--requirements", "--env", "--config", "--from-python", "--with"),
    *("--build-from-source", "--inputs", "--path", "--writer-path", "--reader-path", "--script"),
    *("--from-requirements", "--call", "--pass-env"),
    *("--class", "--library", "--timeout", "--memory", "--isolation"),
)

_shared_options = options.together(
    click.argument("paths", metavar="PATH...", nargs=-1, required=True),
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
        help="Build the reader from this requirements file.",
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
        "packages",
        multiple=True,
        metavar="PACKAGE",
        help="Add this to each writer's environment.",
    ),
    click.option(
        "--build-from-source",
        is_flag=True,
        help="Let a writer's environment compile a release that has no wheel.",
    ),
    click.option(
        "--inputs",
        type=_EXISTING_FILE,
        metavar="FILE",
        help="Rows to compare on, besides derived ones: csv, parquet, npy or lines of text.",
    ),
    click.option(
        "--call",
        "calls",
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
        "folders",
        multiple=True,
        type=_EXISTING_FOLDER,
        help="A folder with modules that the files need.",
    ),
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
        "--script",
        type=_EXISTING_FILE,
        metavar="FILE",
        help="The script or notebook that defined classes in __main__. Its training is not run.",
    ),
    click.option(
        "--class",
        "model_class",
        metavar="MODULE:NAME",
        help="The model's class, for a file that does not name it. With --script, NAME is enough.",
    ),
    click.option(
        "--exclude",
        multiple=True,
        metavar="PATTERN",
        help="Leave out files and folders whose name or path matches this glob.",
    ),
    click.option(
        "--expected",
        type=click.Path(exists=True, dir_okay=False, path_type=Path),
        metavar="FILE",
        help="Known outcomes.  [default: the expected.toml beside the matrix, if there is one]",
    ),
    click.option("--library", metavar="NAME", help="The plugin for files that several claim."),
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
def check(**given: Any) -> int:
    """Check that models load here and behave as before.

    PATH is a file, a folder or a glob. This runs the files' pickles.
    """
    from crossload.commands import check

    return _run(given, None, check.check)


@click.command()
@_shared_options
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(file_okay=False, resolve_path=True, path_type=Path),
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
def migrate(output: Path, settings: tuple[str, ...], replace: bool, **given: Any) -> int:
    """Write verified copies that the reader's own `load` opens.

    This runs the files' pickles. The originals are never changed.
    """
    from crossload.commands import migrate
    from crossload.portable.protocol import MigrationOptions

    if bad := [
        setting for setting in settings if not re.fullmatch(r"[^=.]+(\.[^=.]+)*=.+", setting)
    ]:
        raise click.UsageError(f"--set {bad[0]} is not PATH=VALUE, such as func=cleaning:squash.")
    asked = MigrationOptions(
        dict(setting.split("=", 1) for setting in settings),
        *(given.pop(name) for name in ("approximate", "adopt_bounds", "env_id", "to")),
    )
    source, name = _steps_in(given["steps"])
    asked = dataclasses.replace(asked, steps=source, steps_name=name)
    given["replacements"] = tuple(asked.settings.values())
    return _run(
        given,
        output,
        lambda request, shown: migrate.migrate(
            request, asked, output, shown, replace=replace, reports=_report_files(given)
        ),
    )


def _steps_in(path: Path | None) -> tuple[str, str]:
    """Return the source and the name of `--steps`."""
    from crossload.errors import BadInput
    from crossload.storage import display, read_text

    if path is None:
        return "", ""
    source = read_text(path)
    try:
        ast.parse(source)
    except (SyntaxError, ValueError) as error:
        raise BadInput(f"{display(path)}: is not Python ({error}).", "Correct it.") from None
    return source, display(path)


def _run(
    given: dict[str, Any], output: Path | None, run: "Callable[[FilesRequest, Progress], Results]"
) -> int:
    from crossload.cli.progress import ShownProgress
    from crossload.commands.user_files.batches import FilesRequest
    from crossload.commands.user_files.discovery import find_files
    from crossload.commands.user_files.models import library_named
    from crossload.commands.user_files.next_commands import MigrateCommands
    from crossload.commands.user_files.reader import (
        describe,
        existing_environment,
        reader_from_requirements,
    )
    from crossload.environments.store import Environments
    from crossload.matrix.environment import CURRENT
    from crossload.reports.files import render
    from crossload.reports.summary import as_text
    from crossload.storage.own_folders import scratch_folder

    if given["python"] and given["env"]:
        raise click.UsageError("Name the reader with --python or with -e, not with both.")
    if given["requirements"] and given["env"]:
        raise click.UsageError("Name the reader with --requirements or with -e, not with both.")
    if given["from_python"] and given["from_requirements"]:
        raise click.UsageError("Give --from-python or --from-requirements, not both.")
    if bad := [package for package in given["packages"] if package.startswith("-")]:
        raise click.UsageError(f"--with {bad[0]} is not a package. Give a requirement or a path.")
    library = library_named(given["library"]) if given["library"] else None
    inventory, reports = find_files(given["paths"], output, given["exclude"]), _report_files(given)
    for flag, path in reports.items():
        _check_report_path(flag, path, inventory, given)
    writer = _writer_options(given)
    expected, causes = _project_files(given["config"], given["expected"])
    progress = ShownProgress()
    limits = {name: given[name] for name in ("jobs", "timeout", "memory", "isolation")}
    with contextlib.ExitStack() as held:
        supplied = _supplied(given, held)
        if given["env"]:
            matrix = options.open_matrix(given["config"])
            environments = held.enter_context(Environments(matrix, progress))
            reader = environments.require(given["env"])
            environments.repair([reader.name])
        elif given["requirements"]:
            reader = held.enter_context(
                reader_from_requirements(
                    given["requirements"],
                    given["python"],
                    progress,
                    builds_from_source=given["build_from_source"],
                )
            )
        else:
            reader = existing_environment(CURRENT, given["python"])
        click.echo(as_text(describe(reader, given["requirements"])))
        more = {"use_cache": not given["no_cache"], "passed_variables": given["pass_env"]}
        run_options = options.run_options(limits | more)
        results = run(
            FilesRequest(
                inventory,
                reader,
                run_options,
                writer,
                supplied,
                library,
                expected,
                causes,
                _given_flags(),
                MigrateCommands(_repeated_options()),
                scratch=functools.cache(lambda: held.enter_context(scratch_folder())),
            ),
            progress,
        )
    click.echo(render(results))
    _write_reports(results, reports)
    return results.exit_status()


def _report_files(given: dict[str, Any]) -> dict[str, Path]:
    paths = {f"--{name}": given[f"{name}_file"] for name in ("json", "junit", "markdown", "html")}
    return {flag: path for flag, path in paths.items() if path}


def _write_reports(results: "Results", reports: dict[str, Path]) -> None:
    from crossload.reports import files_markdown, html, junit
    from crossload.storage.writing import write_atomically

    renderers: dict[str, Callable[[Results], str]] = {
        "--junit": junit.render,
        "--markdown": files_markdown.render,
        "--html": html.render,
    }
    for flag, path in reports.items():
        if flag in renderers:
            write_atomically(path, renderers[flag](results))
        else:
            results.write(path)


def _writer_options(given: dict[str, Any]) -> "WriterOptions":
    from crossload.commands.user_files.pins import given_pins
    from crossload.commands.user_files.writers import WriterOptions

    if given["from_requirements"] and given["from_requirements"] == given["requirements"]:
        raise click.UsageError(
            "--from-requirements is the reader's own file. Give the pins from before the upgrade."
        )
    return WriterOptions(
        given["from_python"],
        given["from_requirements"] and given_pins(given["from_requirements"]),
        tuple(os.path.abspath(p) if _is_path(p) else p for p in given["packages"]),
        given["build_from_source"],
        given["requirements"],
    )


def _checked_calls(given: dict[str, Any]) -> tuple[str, ...]:
    for text in given["calls"]:
        try:
            nodes = ast.walk(ast.parse(text, mode="eval"))
        except (SyntaxError, ValueError):
            raise click.UsageError(f"--call {text} is not a Python expression.") from None
        if not given["inputs"] and any(getattr(node, "id", "") == "rows" for node in nodes):
            raise click.UsageError(f"--call {text} uses `rows`, so give --inputs FILE.")
    return tuple(dict.fromkeys(given["calls"]))


def _supplied(given: dict[str, Any], held: contextlib.ExitStack) -> "Supplied":
    from crossload.commands.user_files.inputs import read_inputs
    from crossload.commands.user_files.models import Supplied
    from crossload.environments.commands import withheld_variables
    from crossload.storage import display
    from crossload.storage.own_folders import scratch_folder

    renames, model_class, inputs = given.get("rename", ()), given["model_class"], given["inputs"]
    if bad := [text for text in renames if not re.fullmatch(f"{_DOTTED}={_DOTTED}", text)]:
        raise click.UsageError(f"--rename {bad[0]} is not OLD=NEW, such as old.nets.Net=new.Net.")
    if model_class and not re.fullmatch(_DOTTED, model_class):
        raise click.UsageError(f"--class {model_class} is not MODULE:NAME.")
    if model_class and ":" not in model_class:
        module, _, name = model_class.rpartition(".")
        model_class = f"{module or '__main__'}:{name}"
    return Supplied(
        paths=given["folders"],
        writer_paths=given["writer_path"],
        reader_paths=given["reader_path"],
        script=given["script"],
        model_class=model_class or "",
        moved=dict(text.replace(":", ".").split("=") for text in renames),
        inputs=inputs and read_inputs(inputs, held.enter_context(scratch_folder())),
        inputs_name=display(inputs) if inputs else "",
        calls=_checked_calls(given),
        replacements=given.get("replacements", ()),
        withheld=tuple(name for name in withheld_variables() if name not in given["pass_env"]),
    )


def _given_flags() -> frozenset[str]:
    context = click.get_current_context()
    given = (option for option in context.command.params if context.params.get(option.name or ""))
    return frozenset(flag for option in given for flag in option.opts)


def _is_path(package: str) -> bool:
    looks_like_one = os.sep in package or package.endswith((".", ".whl", ".tar.gz"))
    return looks_like_one and os.path.exists(package)


def _repeated_options() -> list[str]:
    """Those that were given, and that a `migrate` of one of the files needs too."""
    from crossload.storage import display

    context, words = click.get_current_context(), []
    for option in context.command.params:
        flag, given = option.opts[-1], context.params.get(option.name or "")
        if given and flag in _REPEATED:
            for value in given if isinstance(given, tuple) else [given]:
                text = display(value) if isinstance(value, Path) else str(value)
                words += [flag] if value is True else [flag, text]
    return words


def _project_files(config: Path | None, known: Path | None) -> "tuple[ExpectedFiles, Causes]":
    """The known outcomes and causes beside the matrix. `check` and `migrate` need no matrix."""
    from crossload.errors import BadInput
    from crossload.matrix.definition import Matrix, find_matrix
    from crossload.verdicts.expected import ExpectedFiles
    from crossload.verdicts.explaining import Causes

    try:
        matrix = Matrix(find_matrix(config), ())
    except BadInput:
        if config:
            raise
        return ExpectedFiles(known), Causes()
    own = matrix.expected_path if matrix.expected_path.exists() else None
    return ExpectedFiles(known or own), Causes(matrix.causes_path)


def _check_report_path(
    flag: str, report: Path, inventory: "FoundFiles", given: dict[str, Any]
) -> None:
    from crossload.commands.user_files.file_types import may_be_model

    def real(path: Path) -> Path:
        return Path(os.path.realpath(path).casefold())  # as some file systems compare names

    place = real(report)
    is_model = report.is_file() and report.stat().st_size and may_be_model(report)
    if is_model or any(place.is_relative_to(real(file.path)) for file in inventory.files):
        raise click.UsageError(f"{flag} would replace one of the models. Choose another path.")
    for name in (
        "inputs",
        "requirements",
        "from_requirements",
        "script",
        "steps",
        "expected",
        "config",
    ):
        if given.get(name) and real(given[name]) == place:
            raise click.UsageError(f"{flag} would replace the file of --{name.replace('_', '-')}.")


COMMANDS = (inspect, check, migrate)
