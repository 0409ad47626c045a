"""Cells as pytest items: a finding fails, and a known outcome is a strict xfail."""

import contextlib
import sys
from collections.abc import Generator, Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import click
import msgspec
import pytest

from crossload.environments.release_search import open_matrix
from crossload.errors import BadInput, CrossloadError
from crossload.matrix.definition import find_matrix
from crossload.matrix.environment import CURRENT, Environment
from crossload.matrix.plan import Cell, Plan, Selection
from crossload.progress import Progress
from crossload.reports.terminal import describe_cell
from crossload.results import CellResult
from crossload.running.discovery import discover_for
from crossload.running.review import Review
from crossload.running.session import Options, Session, open_session
from crossload.storage import display

_VERDICT = "crossload_verdict"
#: The attribute of a report that holds its cell, and the key of an xdist worker's last error.
_CELL = "crossload_cell"
_ERROR = "crossload_error"


class KnownOutcome(Exception):
    """The cell came out as expected.toml says."""


def are_asked_for(config: pytest.Config, *, is_optional: bool) -> bool:
    """A project that has models of its own need not have a matrix."""
    is_named = config.getoption("crossload_golden") or config.getoption("crossload_config")
    try:
        has_matrix = is_named or not is_optional or find_matrix(None)
    except BadInput:
        return False
    return bool(
        has_matrix and (config.getoption("crossload") or config.getoption("crossload_golden"))
    )


class CellsPlugin:
    def __init__(self, config: pytest.Config) -> None:
        self._resources = contextlib.ExitStack()
        self._results: list[CellResult] = []
        self._problems: list[str] = []
        self.options = Options(jobs=1, keep_workers=True)
        try:
            self._plan_cells(config)
        except CrossloadError as error:
            raise pytest.UsageError(str(error)) from None

    def _plan_cells(self, config: pytest.Config) -> None:
        given = config.getoption("crossload_config")
        matrix = open_matrix(find_matrix(Path(given) if given else None), Progress())
        readers, labels, loaders = (
            tuple(config.getoption(f"crossload_{kind}")) for kind in ("env", "label", "loader")
        )
        all_fallbacks = config.getoption("crossload_all_fallbacks")
        selection = Selection(readers, labels, loaders=loaders, all_fallbacks=all_fallbacks)
        self.plan = Plan(matrix)
        if config.getoption("crossload"):
            discover_for(self.plan, selection, Progress())
        self.review = Review(self.plan, selection)
        self.findings = [*self.review.pattern_findings(), *self.review.coverage_findings({})]
        self.cells = self.plan.select(selection) if config.getoption("crossload") else []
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

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, Any, None]:
        report = (yield).get_result()
        if isinstance(item, CellItem) and item.result and report.when == "call":
            # Through the report, which also arrives from a pytest-xdist worker.
            bare = msgspec.structs.replace(item.result, differences=[], exceptions=[], warnings=[])
            setattr(report, _CELL, msgspec.json.encode(bare).decode())

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if encoded := getattr(report, _CELL, None):
            self._results.append(msgspec.json.decode(encoded, type=CellResult))

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        self._problems += getattr(node, "workeroutput", {}).get(_ERROR, [])

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        try:
            self._resources.close()
        except CrossloadError as error:
            self._problems.append(str(error))
        if hasattr(session.config, "workeroutput"):  # which saw only some of the cells
            session.config.workeroutput[_ERROR] = self._problems
            return
        if self._results:  # these count even where -k left their item out
            self._problems += self.review.pattern_findings()
            self._problems += self.review.coverage_findings(self.review.untried(self._results))
        if {result.verdict for result in self._results} == {"skipped"}:
            self._problems.append("every cell was skipped; -rs says why")
        if self._problems and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        for note in self.review.notes(self._results):
            terminalreporter.write_line(f"crossload: {note}", yellow=True)
        for problem in self._problems:
            terminalreporter.write_line(f"crossload: {problem}", red=True)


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
        self.result: CellResult | None = None
        entry = plugin.review.expected.entry_for(cell.id)
        if entry and not plugin.review.expected.must_be_exact(cell.id):
            is_strict = "exact" not in entry.verdicts
            self.add_marker(
                pytest.mark.xfail(reason=entry.reason, raises=KnownOutcome, strict=is_strict)
            )

    def runtest(self) -> None:
        result, *fallbacks = self._judge()
        self.result = result
        self.user_properties.append((_VERDICT, result.verdict))
        missing = self._plugin.session.environments.missing
        lacking = "; ".join(
            str(missing[name]) for name in self._cell.environments if name in missing
        )
        if lacking and self._plugin.options.require_interpreters:
            pytest.fail(lacking, pytrace=False)
        if failed := [r for r in (result, *fallbacks) if r.finding or r.verdict == "error"]:
            told = [f"{r.id} is {r.verdict}: {r.summary}\n\n{describe_cell(r)}" for r in failed]
            pytest.fail(click.unstyle("\n\n".join(told)), pytrace=False)
        if finding := self._plugin.review.expected.forbidden_skip(result):
            pytest.fail(finding, pytrace=False)
        if result.verdict == "skipped":
            pytest.skip(lacking or result.summary)
        if result.known and result.verdict != "exact":
            raise KnownOutcome(f"{result.verdict}: {result.summary}")

    def _judge(self) -> list[CellResult]:
        try:
            return self._plugin.review.judge(self._plugin.session, [self._cell])
        except CrossloadError as error:
            raise pytest.fail.Exception(str(error), pytrace=False) from None

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name


class FindingsItem(pytest.Item):
    def __init__(self, *, findings: list[str], **node: Any) -> None:
        super().__init__(**node)
        self._findings = findings
        self.add_marker("crossload")

    def runtest(self) -> None:
        pytest.fail("\n".join(self._findings), pytrace=False)
