"""Keep a report from taking the place of a file that the run reads."""

import os
from pathlib import Path

from crossload.commands.records.file import SUFFIX
from crossload.commands.user_files.file_types import may_be_model
from crossload.commands.user_files.run import Run
from crossload.commands.user_files.settings import flag_of
from crossload.errors import BadInput


def check_report_path(flag: str, report: Path, run: Run, steps: Path | None) -> None:
    place, config = _real(report), run.config
    is_model = report.is_file() and report.stat().st_size and may_be_model(report)
    above = {place, *place.parents}
    if is_model or any(_real(file.path) in above for file in run.inventory.files):
        raise BadInput(f"{flag} would replace one of the models.", "Choose another path.")
    every = [
        run.settings,
        *([config.defaults, *(e.settings for e in config.entries)] if config else ()),
    ]
    read = [(flag_of(name), value) for one in every for name, value in one.given().items()]
    read += [
        ("--steps", steps),
        ("--expected", run.expected.path),
        ("options", config and config.path),
    ]
    read += [("a record", report)] if report.suffix == SUFFIX else []
    for what, path in read:
        if isinstance(path, Path) and _real(path) == place:
            raise BadInput(f"{flag} would replace the file of {what}.", "Choose another path.")


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path).casefold())  # as some file systems compare names
