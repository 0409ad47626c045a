"""The conformance suite for plugins: an unchanged model is `exact`, and a spoilt one is not.

It works from any test runner, and runs real workers in an environment of the author's matrix.
"""

import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from crossload.commands.user_files.discovery import FoundFile
from crossload.commands.user_files.models import Supplied, library_named, read_model
from crossload.errors import BadInput, suggest
from crossload.matrix.cases import CaseSource
from crossload.matrix.definition import read_matrix
from crossload.matrix.plan import Cell, Plan
from crossload.portable import protocol, spoiling
from crossload.portable.errors import LoadError
from crossload.portable.library import Library
from crossload.portable.worker.case_files import PACKAGE
from crossload.progress import Progress
from crossload.results import CellResult
from crossload.running.session import Options, Session, open_session
from crossload.verdicts.snapshots import Snapshot, read_snapshot

__all__ = ["ConformanceError", "assert_conforms"]

_MODULE = """from crossload.portable.spoiling import mutable

from . import {module} as cases

Mutable = mutable(cases.{class_name}, {user_file!r})
"""


class ConformanceError(AssertionError):
    """A plugin failed the suite. `failures` has the reason for each check that failed."""

    def __init__(self, failures: dict[str, str]) -> None:
        lines = [f"  {check}: {reason}" for check, reason in failures.items()]
        super().__init__("\n".join(["The plugin does not conform:", *lines]))
        self.failures = failures


def assert_conforms(
    plugin: str, *, matrix: str | os.PathLike[str], environment: str, case: str
) -> list[str]:
    """Run the suite on one case of a matrix.toml, and return the names of the checks that passed.

    The case has methods `spoil_NAME(self, model)`, each of which changes a loaded model in place
    or returns another. Between them they must change a parameter, a field and an output, as far as
    the case has those. If the plugin identifies files, the saved file is checked as a user's too.

    Raises `ConformanceError`. An environment that cannot be built is an error, never a skip.
    """
    library, plan = library_named(plugin), Plan(read_matrix(Path(matrix).absolute()))
    plan.matrix.environment(environment)
    cases = {source.name: source for source in plan.cases}
    if case not in cases:
        raise BadInput(f"{plan.matrix.cases_folder}: has no case {case!r}.", suggest(case, cases))
    with open_session(plan, Options(use_cache=False, keep_workers=True), Progress()) as session:
        session.environments.require(environment)
        # Under the name that pickles know it by, so that a user's file can import from it.
        folder = Path(shutil.copytree(plan.matrix.cases_folder, session.scratch / PACKAGE))
        suite = _Suite(session, environment, cases[case], folder)
        file = suite.check_case()
        if file and (type(library).identify is not Library.identify or library.objects()):
            suite.check_user_file(library, file)
    if suite.failures:
        raise ConformanceError(suite.failures)
    return suite.passed


@dataclass
class _Suite:
    session: Session
    environment: str
    case: CaseSource
    #: A copy of the cases folder.
    folder: Path
    passed: list[str] = field(default_factory=list)
    failures: dict[str, str] = field(default_factory=dict)

    def check_case(self) -> Path | None:
        """Return the saved file, unless the unchanged model already fails."""
        cell = self._cell(self._mutable("case"))
        (result,) = self.session.judge([cell])
        if not self._record("case/unchanged", _not_exact(result)):
            return None
        saved = Path(self.session.model_of(cell).folder)
        self._check_spoilt("case", cell)
        return saved / protocol.MODEL_FOLDER / read_snapshot(saved).file

    def check_user_file(self, library: Library, path: Path) -> None:
        try:
            model = read_model(
                FoundFile("user-file", path, True), Supplied((self.folder.parent,)), library
            )
            problem = "" if model.library is library else f"only {model.library.name} claims it"
        except LoadError as error:
            problem = error.problem.removeprefix(f"{path}: ")
        if not self._record("file/identified", problem):
            return
        cell = self._cell(replace(model.case(), warm_up=self.case.warm_up))
        (result,) = self.session.judge([cell])
        if self._record("file/unchanged", _not_exact(result)):
            mutable = self._mutable("file", protocol.encode(model.case().user_file))
            self._check_spoilt("file", self._cell(mutable))

    def _check_spoilt(self, title: str, cell: Cell) -> None:
        snapshot = read_snapshot(Path(self.session.model_of(cell).folder))
        parts = _parts_of(snapshot)
        spoilers = snapshot.remembered[spoiling.SPOILERS]
        descriptions = {
            loader: method.removesuffix("s")
            for loader, (method, _) in spoiling.DESCRIPTIONS.items()
            if parts[method.removesuffix("s")]
        }
        loaders = [spoiling.EMPTY_FILE, *descriptions, *spoilers]
        cells = [cell.with_loader(loader) for loader in loaders]
        results = dict(zip(loaders, self.session.judge(cells), strict=True))

        empty = results[spoiling.EMPTY_FILE]
        is_noticed = empty.is_judged and empty.verdict not in ("exact", "degraded")
        problem = f"an empty file is {empty.verdict} ({empty.summary}); `load` must read its path"
        self._record(f"{title}/{spoiling.EMPTY_FILE}", "" if is_noticed else problem)
        for loader, kind in descriptions.items():
            names = {spoiling.ADDED} if loader == "added_parameter" else parts[kind]
            self._record(f"{title}/{loader}", _missed(results[loader], kind, names))
        for loader in spoilers:
            self._record(f"{title}/{loader}", _not_caught(results[loader]))
        seen = {d.kind for loader in spoilers for d in results[loader].differences}
        unseen = " or ".join(kind for kind, names in parts.items() if names and kind not in seen)
        advice = f"no `{spoiling.PREFIX}NAME` method of the case changes any {unseen}; add one"
        self._record(f"{title}/coverage", advice if unseen else "")

    def _mutable(self, title: str, user_file: str = "") -> CaseSource:
        path = self.folder / f"_conformance_{title}.py"
        names = {"module": self.case.file.stem, "class_name": self.case.class_name}
        path.write_text(_MODULE.format(**names, user_file=user_file), encoding="utf-8")
        return replace(self.case, name=title, file=path, class_name="Mutable")

    def _cell(self, case: CaseSource) -> Cell:
        return Cell(case, self.environment, self.environment)

    def _record(self, check: str, problem: str) -> bool:
        if problem:
            self.failures[check] = problem
        else:
            self.passed.append(check)
        return not problem


def _parts_of(snapshot: Snapshot) -> dict[str, set[str]]:
    """By kind, the names that the case's own methods describe, and that hold something."""
    return {
        "parameter": {tensor.name for tensor in snapshot.parameters or () if tensor.size},
        "field": (snapshot.fields or {}).keys() - snapshot.internal.keys(),
        "output": {tensor.title for tensor in snapshot.outputs or () if tensor.size},
    }


def _not_exact(result: CellResult) -> str:
    return "" if result.verdict == "exact" else f"it is {result.verdict}: {result.summary}"


def _not_caught(result: CellResult) -> str:
    if result.verdict == "wrong":
        return ""
    if result.verdict == "exact":
        return "the spoilt model is exact; describe that part of the model that is passed in"
    return f"it is {result.verdict}, not wrong: {result.summary}"


def _missed(result: CellResult, kind: str, names: set[str]) -> str:
    """Fields are exempt one by one, as a case may say that loading resets some."""
    missed = names - set(_differing(result, kind))
    if missed == names or (missed and kind != "field"):
        listed = ", ".join(sorted(missed)[:5])
        return f"no difference was found in the {kind} {listed} ({result.summary})"
    return _not_caught(result)


def _differing(result: CellResult, kind: str) -> Iterator[str]:
    return (d.name for d in result.differences if d.kind == kind and not d.excused)
