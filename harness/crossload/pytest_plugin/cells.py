"""Cells as pytest items: a finding fails, and a known outcome is a strict xfail."""

import contextlib
import sys
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import click
import pytest

from crossload.errors import BadInput, CrossloadError
from crossload.matrix.definition import CURRENT, Environment, find_matrix, read_matrix
from crossload.matrix.plan import Cell, Plan, Selection
from crossload.progress import Progress
from crossload.reports.terminal import describe_cell
from crossload.results import CellResult
from crossload.running.session import Options, Session, open_session
from crossload.storage import display
from crossload.verdicts.expected import Expected

_VERDICT = "crossload_verdict"


class KnownOutcome(Exception):
    """The cell came out as expected.toml says."""


class CellsPlugin:
    def __init__(self, config: pytest.Config) -> None:
        self._resources = contextlib.ExitStack()
        self._verdicts: list[object] = []
        self.options = Options(jobs=1, keep_workers=True)
        try:
            self._plan_cells(config)
        except CrossloadError as error:
            raise pytest.UsageError(str(error)) from None
        config.addinivalue_line("markers", "crossload: a cell of crossload's matrix")

    def _plan_cells(self, config: pytest.Config) -> None:
        given = config.getoption("crossload_config")
        matrix = read_matrix(find_matrix(Path(given) if given else None))
        self.plan, self.expected = Plan(matrix), Expected(matrix)
        self.findings = self.expected.findings(self.plan.all_ids)
        self.cells: list[Cell] = []
        if config.getoption("crossload"):
            readers, labels, loaders = (
                tuple(config.getoption(f"crossload_{kind}")) for kind in ("env", "label", "loader")
            )
            self.cells += self.plan.select(Selection(readers, labels, loaders=loaders))
        if config.getoption("crossload_golden"):
            if not (golden := self.plan.golden_cells(CURRENT)):
                raise BadInput(
                    f"{display(matrix.golden_folder)}: has no golden models.",
                    "`crossload golden add ENV` saves some.",
                )
            self.cells += golden
            current = Environment(CURRENT, interpreter=Path(sys.executable))
            self.plan.matrix = replace(matrix, environments=(*matrix.environments, current))

    @cached_property
    def session(self) -> Session:
        return self._resources.enter_context(open_session(self.plan, self.options, Progress()))

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self, session: pytest.Session) -> None:
        config, path = session.config, self.plan.matrix.path
        named = [
            config.invocation_params.dir / argument.partition("::")[0] for argument in config.args
        ]
        if not any(path.resolve().is_relative_to(place.resolve()) for place in named):
            config.args.append(str(path))

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> "MatrixFile | None":
        if file_path.name == self.plan.matrix.path.name and file_path.samefile(
            self.plan.matrix.path
        ):
            return MatrixFile.from_parent(parent, path=file_path, plugin=self)
        return None

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        # Through the report, which also arrives from a pytest-xdist worker.
        if report.when == "call":
            self._verdicts += [value for key, value in report.user_properties if key == _VERDICT]

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        self._resources.close()
        if self._judged_nothing and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        for note in self.plan.notes:
            terminalreporter.write_line(note, yellow=True)
        if self._judged_nothing:
            terminalreporter.write_line("crossload: every cell was skipped; -rs says why", red=True)

    @property
    def _judged_nothing(self) -> bool:
        return set(self._verdicts) == {"skipped"}


class MatrixFile(pytest.File):
    def __init__(self, *, plugin: CellsPlugin, **node: Any) -> None:
        super().__init__(**node)
        self._plugin = plugin

    def collect(self) -> Iterator[pytest.Item]:
        for cell in self._plugin.cells:
            yield CellItem.from_parent(self, name=cell.id, cell=cell, plugin=self._plugin)
        if self._plugin.findings:
            yield FindingsItem.from_parent(self, name="patterns", findings=self._plugin.findings)


class CellItem(pytest.Item):
    def __init__(self, *, cell: Cell, plugin: CellsPlugin, **node: Any) -> None:
        super().__init__(**node)
        self._cell, self._plugin = cell, plugin
        self.add_marker("crossload")
        entry = plugin.expected.entry_for(cell.id)
        if entry and not plugin.expected.must_be_exact(cell.id):
            is_strict = "exact" not in entry.verdicts
            self.add_marker(
                pytest.mark.xfail(reason=entry.reason, raises=KnownOutcome, strict=is_strict)
            )

    def runtest(self) -> None:
        result = self._judge()
        self.user_properties.append((_VERDICT, result.verdict))
        missing = self._plugin.session.environments.missing
        lacking = "; ".join(
            str(missing[name]) for name in self._cell.environments if name in missing
        )
        if lacking and self._plugin.options.require_interpreters:
            pytest.fail(lacking, pytrace=False)
        if result.verdict == "skipped":
            pytest.skip(lacking or result.summary)
        if result.finding or result.verdict == "error":
            details = click.unstyle(describe_cell(result))
            pytest.fail(f"{result.verdict}: {result.summary}\n\n{details}", pytrace=False)
        if result.known and result.verdict != "exact":
            raise KnownOutcome(f"{result.verdict}: {result.summary}")

    def _judge(self) -> CellResult:
        try:
            (result,) = self._plugin.session.judge([self._cell])
        except CrossloadError as error:
            raise pytest.fail.Exception(str(error), pytrace=False) from None
        self._plugin.expected.review(result)
        return result

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name


class FindingsItem(pytest.Item):
    def __init__(self, *, findings: list[str], **node: Any) -> None:
        super().__init__(**node)
        self._findings = findings

    def runtest(self) -> None:
        pytest.fail("\n".join(self._findings), pytrace=False)
