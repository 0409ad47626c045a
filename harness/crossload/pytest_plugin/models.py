"""A team's saved models as pytest items, which `check` judges one at a time."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
import pytest

from crossload.commands.check import check_files
from crossload.commands.user_files.config import find_config
from crossload.commands.user_files.discovery import FoundFile
from crossload.commands.user_files.run import Run
from crossload.commands.user_files.settings import Settings
from crossload.errors import CrossloadError
from crossload.progress import Progress
from crossload.reports.files import render_one

_NODE = "crossload"


def are_asked_for(config: pytest.Config) -> bool:
    try:
        found = config.getoption("crossload") and find_config()
    except CrossloadError as error:
        raise pytest.UsageError(str(error)) from None
    return bool(config.getoption("crossload_check") or (found and found.entries))


class ModelsPlugin:
    def __init__(self, config: pytest.Config) -> None:
        paths, here = config.getoption("crossload_check"), Settings(Path(sys.executable))
        try:
            self.run = Run("check", paths, Settings(jobs=1), Progress(), here=here).__enter__()
        except CrossloadError as error:
            raise pytest.UsageError(str(error)) from None

    @pytest.hookimpl(tryfirst=True)  # before -k, -m and --lf choose
    def pytest_collection_modifyitems(
        self, session: pytest.Session, items: list[pytest.Item]
    ) -> None:
        parent = Models.from_parent(session, name=_NODE, nodeid=_NODE, run=self.run)
        items.extend(session.genitems(parent))

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        try:
            self.run.close()
        except CrossloadError as error:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
            raise pytest.UsageError(str(error)) from None


class Models(pytest.Collector):
    def __init__(self, *, run: Run, **node: Any) -> None:
        super().__init__(**node)
        self.run = run

    def collect(self) -> Iterator[pytest.Item]:
        for file in self.run.files:
            yield ModelItem.from_parent(self, name=file.name, file=file, run=self.run)


class ModelItem(pytest.Item):
    def __init__(self, *, file: FoundFile, run: Run, **node: Any) -> None:
        super().__init__(**node)
        self._file, self._run = file, run
        self.add_marker("crossload")

    def runtest(self) -> None:
        try:
            cells = check_files(self._run, [self._file])
        except CrossloadError as error:
            raise pytest.fail.Exception(str(error), pytrace=False) from None
        self.user_properties += [("crossload_verdict", cell.verdict) for cell in cells]
        if failed := [cell for cell in cells if cell.finding or cell.verdict == "error"]:
            told = (render_one(cell, self._run.results(cells)) for cell in failed)
            pytest.fail(click.unstyle("\n\n".join(told)), pytrace=False)
        if known := [cell.known for cell in cells if cell.known and cell.verdict != "exact"]:
            pytest.xfail(known[0])
        if not any(cell.is_judged for cell in cells):
            pytest.skip(cells[0].summary if cells else "it is part of another model")

    def reportinfo(self) -> tuple[Path, int, str]:
        return self._file.path, 0, self.name
