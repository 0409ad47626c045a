"""`check`, `migrate` and `record` from Python. Options are named as on the command line."""

import os
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from crossload.commands import check as checking
from crossload.commands import migrate as migrating
from crossload.commands import record as recording
from crossload.commands.records.writing import MAX_SIZE, RecordedFile
from crossload.commands.user_files.run import Command, Run
from crossload.commands.user_files.settings import Settings
from crossload.errors import CrossloadError
from crossload.progress import Progress
from crossload.reports import glance
from crossload.reports.recording import line_of
from crossload.results import CellResult as FileResult
from crossload.results import Results

__all__ = ["FileResult", "RecordedFile", "Report", "check", "migrate", "record"]

_Path = str | os.PathLike[str]
_Paths = _Path | Iterable[_Path]


@dataclass(frozen=True, repr=False)
class Report:
    """What `check` or `migrate` found. It is true if the command would have exited with 0."""

    results: Results

    @property
    def files(self) -> Sequence[FileResult]:
        return self.results.cells

    @property
    def exit_status(self) -> int:
        return self.results.exit_status()

    @property
    def passed(self) -> bool:
        return not self.exit_status

    def __bool__(self) -> bool:
        return self.passed

    def __iter__(self) -> Iterator[FileResult]:
        return iter(self.files)

    def __repr__(self) -> str:
        return click.unstyle(glance.render_whole(self.results))


def check(paths: _Paths = (), **options: Any) -> Report:
    """Check files, folders, globs or URLs; by default, the models of crossload.toml.

    The reader is this Python, unless an option or that file names another.
    """
    with _run("check", paths, options) as run:
        run.prepare()
        return Report(checking.check(run))


def migrate(
    paths: _Paths,
    output: _Path,
    *,
    steps: _Path | None = None,
    set: Mapping[str, object] | None = None,
    to: str | None = None,
    approximate: bool = False,
    adopt_bounds: bool = False,
    env_id: str | None = None,
    replace: bool = False,
    **options: Any,
) -> Report:
    """Write a verified copy of each file below `output`, with its record."""
    asked = migrating.migration_options(
        [f"{name}={value}" for name, value in (set or {}).items()],
        Path(steps).resolve() if steps else None,
        to=to,
        approximate=approximate,
        adopt_bounds=adopt_bounds,
        env_id=env_id,
    )
    more = {"output": os.fspath(output), "replacements": tuple(asked.settings.values())}
    with _run("migrate", paths, options, **more) as run:
        run.prepare()
        return Report(migrating.migrate(run, asked, replace=replace, reports={}))


def record(
    paths: _Paths = (),
    inputs: Any = None,
    *,
    max_size: int = MAX_SIZE,
    force: bool = False,
    **options: Any,
) -> list[RecordedFile]:
    """Write NAME.crossload beside each model. Raise `CrossloadError` if one gets no record.

    `inputs` is a DataFrame, an array, a tensor, a list of texts, or a file. The record holds rows
    of it. Your own classes are found as this program finds them.
    """
    with _run("record", paths, {**options, "inputs": inputs}) as run:
        run.prepare()
        found = recording.record(run, max_size, force=force)
    if failed := [one for one in found if not one.record]:
        raise CrossloadError("\n".join(map(line_of, failed)), "Only the other files have records.")
    return found


def _run(command: Command, paths: _Paths, options: Mapping[str, Any], **more: Any) -> Run:
    settings = Settings.parse(options, Path.cwd(), f"crossload.{command}")
    listed = [paths] if isinstance(paths, str | os.PathLike) else paths
    return Run(
        command, [os.fspath(one) for one in listed], settings, Progress(), here=_here(), **more
    )


def _here() -> Settings:
    """This program as an environment: its Python, its own folders of modules, and its script."""
    prefixes = (sys.prefix, sys.base_prefix)
    folders = (Path(entry).resolve() for entry in sys.path)
    own = [
        folder
        for folder in dict.fromkeys(folders)
        if folder.is_dir() and not folder.name.endswith("-packages")
        if folder == Path.cwd()
        or not any(folder.is_relative_to(Path(p).resolve()) for p in prefixes)
    ]
    script = Path(getattr(sys.modules["__main__"], "__file__", None) or "").resolve()
    is_users = script.is_file() and script.suffix == ".py" and script.parent in own
    return Settings(Path(sys.executable), path=tuple(own), script=script if is_users else None)
