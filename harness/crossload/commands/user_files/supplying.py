"""Check one model's settings, and read the files that they name."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path

from crossload.commands.user_files.inputs import digest_of_rows, read_inputs, take_inputs
from crossload.commands.user_files.models import Supplied, library_named, uses_rows
from crossload.commands.user_files.pins import given_pins
from crossload.commands.user_files.row_values import RowValues
from crossload.commands.user_files.settings import Settings
from crossload.commands.user_files.writer_options import WriterOptions
from crossload.environments.commands import withheld_variables
from crossload.errors import BadInput
from crossload.storage import display

_DOTTED = r"\w+([.:]\w+)*"


def writer_options(settings: Settings, name: str) -> WriterOptions:
    """`name` is for the environment of `--from-python`."""
    if settings.from_requirements and settings.from_requirements == settings.requirements:
        raise BadInput(
            "--from-requirements is the reader's own file.",
            "Give the pins from before the upgrade.",
        )
    pins = given_pins(settings.from_requirements) if settings.from_requirements else None
    packages, builds = settings.with_, settings.build_from_source
    return WriterOptions(settings.from_python, pins, packages, builds, settings.requirements, name)


def supplied_by(
    settings: Settings,
    writer: WriterOptions,
    scopes: Mapping[str, int],
    scratch: Callable[[], Path],
    replacements: tuple[str, ...],
) -> Supplied:
    if bad := [text for text in settings.rename if not re.fullmatch(f"{_DOTTED}={_DOTTED}", text)]:
        raise BadInput(f"--rename {bad[0]} is not OLD=NEW.", "An example is old.nets.Net=new.Net.")
    rows, name = _rows(settings.inputs, scratch)
    return Supplied(
        paths=settings.path,
        writer_paths=settings.writer_path,
        reader_paths=settings.reader_path,
        script=settings.script,
        model_class=_model_class(settings.class_ or ""),
        moved=dict(text.replace(":", ".").split("=") for text in settings.rename),
        inputs=rows,
        inputs_name=name,
        calls=_checked_calls(settings.call, bool(name)),
        replacements=replacements,
        withheld=tuple(name for name in withheld_variables() if name not in settings.pass_env),
        writer=writer,
        library=library_named(settings.library) if settings.library else None,
        uses_records=not settings.no_records,
        flags=settings.flags,
        scopes=scopes,
        rows_digest=digest_of_rows(rows) if rows else "",
        redact=RowValues(rows).hide if rows else str,
    )


def _rows(given: object, scratch: Callable[[], Path]) -> tuple[Path | None, str]:
    """A file may be missing, as on a runner that has only the records."""
    if isinstance(given, Path):
        return read_inputs(given, scratch()) if given.is_file() else None, display(given)
    return (None, "") if given is None else (take_inputs(given, scratch()), "`inputs`")


def _model_class(text: str) -> str:
    if text and not re.fullmatch(_DOTTED, text):
        raise BadInput(f"--class {text} is not MODULE:NAME.", "An example is nets:Net.")
    module, _, name = text.rpartition(".")
    return f"{module or '__main__'}:{name}" if text and ":" not in text else text


def _checked_calls(calls: tuple[str, ...], has_rows: bool) -> tuple[str, ...]:
    for text in calls:
        try:
            needs_rows = uses_rows(text)
        except (SyntaxError, ValueError):
            problem = f"--call {text} is not a Python expression."
            raise BadInput(problem, "An example is model.encode(rows).") from None
        if needs_rows and not has_rows:
            raise BadInput(f"--call {text} uses `rows`.", "Give them with --inputs FILE.")
    return tuple(dict.fromkeys(calls))
