"""What `check` and `migrate` share: the reader, the references, and batches of files."""

import os
import shutil
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import crossload
from crossload.carrying.discovery import Found
from crossload.carrying.models import Model, read_model
from crossload.carrying.references import GIVEN, NO_WRITER, Reference, References, plan_environments
from crossload.environments.installed import ReadyEnvironment, borrow, python_of
from crossload.errors import BadInput, MissingInterpreter
from crossload.matrix.definition import Environment, Matrix
from crossload.matrix.plan import NATIVE, Cell
from crossload.portable.errors import LoadError, NoModel
from crossload.progress import Progress
from crossload.results import CellResult, EnvironmentResult, Outcome, Results
from crossload.running.session import Options, Session, open_session
from crossload.storage import store_folder
from crossload.verdicts.explaining import Causes

#: Few enough that an interrupted run loses little, and that scratch space stays small.
_BATCH = 40


@dataclass(frozen=True)
class Request:
    files: list[Found]
    reader: ReadyEnvironment
    options: Options
    from_python: Path | None = None
    packages: tuple[str, ...] = ()
    paths: tuple[Path, ...] = ()


@dataclass(frozen=True)
class Context:
    session: Session
    reader: ReadyEnvironment
    loader: str

    def result(
        self, name: str, writer: str, verdict: Outcome, summary: str, **more: Any
    ) -> CellResult:
        names = (name, writer, self.reader.name, self.loader)
        return CellResult(
            "/".join(names), *names, verdict, more.pop("stage", "plan"), summary, [], **more
        )

    def cell(self, model: Model, reference: Reference, **settings: Any) -> Cell:
        class_name = "Contents" if reference.lacking else None
        return Cell(model.case(class_name, **settings), reference.writer, self.reader.name, NATIVE)


def store_matrix(environments: tuple[Environment, ...] = ()) -> Matrix:
    """The writers' environments, as a matrix whose locks lie in the store."""
    folder = store_folder() / "writers"
    folder.mkdir(parents=True, exist_ok=True)
    return Matrix(folder / "matrix.toml", environments)


def existing_environment(name: str, python: Path | None) -> ReadyEnvironment:
    """By default the active one."""
    if python is None:
        conda = (prefix := os.environ.get("CONDA_PREFIX")) and Path(
            prefix, "python.exe" if os.name == "nt" else "bin/python"
        )
        python = (
            python_of(Path(active))
            if (active := os.environ.get("VIRTUAL_ENV"))
            else conda or Path(sys.executable)
        )
    try:
        return borrow(name, Path(os.path.abspath(shutil.which(python) or python)), store_matrix())
    except (BadInput, MissingInterpreter):
        raise BadInput(
            f"{python}: is no Python 3.7 or later.", "Give an environment's python."
        ) from None


def carry(
    request: Request,
    loader: str,
    progress: Progress,
    settle_early: Callable[[Context, Model], CellResult | None],
    handle: Callable[[Context, dict[Model, Reference]], list[CellResult]],
) -> Results:
    """`settle_early` answers for the files that need no reference; `handle` gets the others."""
    start, reader = time.perf_counter(), request.reader
    models: list[Model] = []
    unread: dict[Found, LoadError] = {}
    with progress.step("looking at the files", total=len(request.files)) as advance:
        for found in request.files:
            try:
                models.append(read_model(found, request.paths))
            except LoadError as error:
                unread[found] = error
            advance(found.name)
    plans = plan_environments(models, request.packages)
    if request.from_python:
        plans = {model: [Environment(GIVEN, interpreter=request.from_python)] for model in models}
    matrix = store_matrix(tuple(dict.fromkeys(e for plan in plans.values() for e in plan)))
    options = replace(request.options, keep_workers=True, is_guarded=True)

    with open_session(matrix, options, progress) as session:
        session.environments.ready[reader.name] = reader
        if request.from_python:
            session.environments.ready[GIVEN] = existing_environment(GIVEN, request.from_python)
        context = Context(session, reader, loader)
        results = [_unread(context, found, error) for found, error in unread.items()]
        early = {
            model: settle_early(context, model) or _lacks_library(context, model)
            for model in models
        }
        results += filter(None, early.values())
        pending = [model for model, result in early.items() if result is None]
        references = References(session, plans, reader.name, progress)
        for line in list(references.announce(pending)):
            progress.note(line)
        with progress.step("files", total=len(pending)) as advance:
            for first in range(0, len(pending), _BATCH):
                for result in handle(context, references.get(pending[first : first + _BATCH])):
                    results.append(result)
                    advance(result.case)
        used = {
            name: session.environments.ready.get(name)
            for r in results
            for name in (r.writer, r.reader)
        }
    described = {n: EnvironmentResult(e.python, e.packages) for n, e in used.items() if e}
    Causes().explain(
        [result for result in results if result.cause and not result.changes], described
    )
    return Results(
        crossload=crossload.__version__,
        environments=described,
        seconds=round(time.perf_counter() - start, 2),
        cells=sorted(results, key=lambda result: result.case),
    )


def _unread(context: Context, found: Found, error: LoadError) -> CellResult:
    problem = error.problem.removeprefix(f"{found.path}: ").removesuffix(".")
    if isinstance(error.__context__, NoModel) and not found.is_named:
        return context.result(found.name, NO_WRITER, "skipped", problem)
    return context.result(
        found.name, NO_WRITER, "error", problem, next_step=error.next_step, bad_input=True
    )


def _lacks_library(context: Context, model: Model) -> CellResult | None:
    if lacking := context.reader.lacks(model.requires):
        return context.result(
            model.name,
            NO_WRITER,
            "error",
            f"{context.reader.executable} does not have {lacking}",
            next_step="Install it there, or name another reader with --python EXE or -e ENV.",
            bad_input=True,
        )
    return None
