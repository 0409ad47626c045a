"""What `check` and `migrate` share: the reader, the references, and batches of files."""

import functools
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import crossload
from crossload.commands.user_files import catalog
from crossload.commands.user_files.discovery import FoundFile, FoundFiles
from crossload.commands.user_files.file_types import is_archive_of_other_files, is_placeholder
from crossload.commands.user_files.guesses import Load, settle_guesses
from crossload.commands.user_files.models import Supplied, UserModel, read_model
from crossload.commands.user_files.next_commands import MigrateCommands
from crossload.commands.user_files.reader import existing_environment, store_matrix
from crossload.commands.user_files.reading import Files, read_all
from crossload.commands.user_files.references import NO_WRITER, Reference, References
from crossload.commands.user_files.row_values import RowValues
from crossload.commands.user_files.third_parties import Suppliers
from crossload.commands.user_files.writers import GIVEN, Planner, WriterOptions
from crossload.environments.installed import ReadyEnvironment
from crossload.matrix.plan import Cell
from crossload.portable.case import loaders_of
from crossload.portable.errors import UNRECOGNIZED, UNSUPPORTED, Unreadable
from crossload.portable.library import Library
from crossload.portable.protocol import MIGRATED, NATIVE
from crossload.portable.steps import release_of
from crossload.progress import Progress
from crossload.results import (
    CellResult,
    EnvironmentResult,
    FallbackResult,
    Outcome,
    Results,
    Unchecked,
)
from crossload.running.evaluation import Evaluation
from crossload.running.session import Options, Session, open_session
from crossload.storage import display
from crossload.verdicts.advice import CheckedFile
from crossload.verdicts.expected import ExpectedFiles
from crossload.verdicts.explaining import Causes

#: Few enough that an interrupted run loses little, and that scratch space stays small.
_BATCH = 40


@dataclass(frozen=True)
class FilesRequest:
    inventory: FoundFiles
    reader: ReadyEnvironment
    options: Options
    writer: WriterOptions = field(default_factory=WriterOptions)
    supplied: Supplied = field(default_factory=Supplied)
    #: Owns the files that several libraries claim.
    library: Library | None = None
    #: The project's own known outcomes and causes.
    expected: ExpectedFiles = field(default_factory=lambda: ExpectedFiles(None))
    causes: Causes = field(default_factory=Causes)
    #: The options that were given, which advice must not suggest again.
    flags: frozenset[str] = frozenset()
    commands: MigrateCommands = field(default_factory=MigrateCommands)
    #: Gives a private folder that lasts for the command, to unpack archives in.
    scratch: Callable[[], Path] = field(kw_only=True)


@dataclass(frozen=True)
class Context:
    session: Session
    reader: ReadyEnvironment
    loader: str
    expected: ExpectedFiles
    references: References

    def result(
        self, name: str, writer: str, verdict: Outcome, summary: str, **more: Any
    ) -> CellResult:
        names = (name, writer, self.reader.name, self.loader)
        return CellResult(
            "/".join(names), *names, verdict, more.pop("stage", "plan"), summary, [], **more
        )

    def cell(self, model: UserModel, reference: Reference, **changes: Any) -> Cell:
        case = model.case(uses_contents=bool(reference.lacking), **changes)
        return Cell(case, reference.writer, self.reader.name, NATIVE)

    def evaluate(
        self,
        loads: dict[Cell, Load],
        title: str,
        settle: Callable[[Load, CellResult], CellResult] = lambda load, result: result,
    ) -> list[CellResult]:
        """One result for each cell. `settle` has the last word before it is reviewed."""
        by_case = {cell.case: load for cell, load in loads.items()}

        def judge(cells: list[Cell], *, title: str, may_fall_back: bool) -> list[CellResult]:
            loaded = self.session.load({cell: by_case[cell.case].saved for cell in cells}, title)
            loaded = settle_guesses(
                self.references, {cell: by_case[cell.case] for cell in cells}, loaded
            )
            for cell, result in loaded.items():
                _note_reference(by_case[cell.case], result)
            return [settle(by_case[cell.case], loaded[cell]) for cell in cells]

        def fallbacks_of(cell: Cell) -> list[Cell]:
            load = by_case[cell.case]
            identity = load.model.identity
            # Only the original's own answers can verify a migration.
            loaders = [
                name
                for name in loaders_of(identity.case)
                if name != MIGRATED or not load.reference.lacking or identity.is_own_reference
            ]
            return [cell.with_loader(name) for name in loaders if self.loader == NATIVE]

        results = Evaluation(judge, self.expected.review, fallbacks_of).run(
            list(loads), title=title
        )
        natives = {result.case: result for result in results if not result.is_fallback}
        for result in results:
            if result.is_fallback:
                native = natives[result.case]
                said = {result.loader: FallbackResult(result.summary, result.checked)}
                native.fallback_results = {**native.fallback_results, **said}
        return list(natives.values())


def _note_reference(load: Load, result: CellResult) -> None:
    """Say where the reference is not from the very release that wrote the file."""
    has_writer = not load.reference.lacking
    result.unverified |= not has_writer and not load.model.identity.is_own_reference
    for name, found in load.model.origin.versions.items() if has_writer else ():
        used = load.saved.versions.get(name, found.version).partition("+")[0]
        if name != "python" and not found.inferred_from and used != found.version:
            reason = f"{used} read the original in its place"
            result.unchecked = [*result.unchecked, Unchecked(f"{name} {found.version}", reason)]


def read_files(request: FilesRequest, progress: Progress) -> Files:
    suppliers = Suppliers(request.reader)

    def read(found: FoundFile) -> UserModel:
        return read_model(found, request.supplied, request.library, suppliers)

    return read_all(request.inventory, read, request.scratch, progress)


def judge_files(
    request: FilesRequest,
    files: Files,
    loader: str,
    progress: Progress,
    settle_early: Callable[[Context, UserModel], CellResult | None],
    handle: Callable[[Context, dict[UserModel, Reference]], list[CellResult]],
) -> Results:
    """`settle_early` answers for the files that need no reference; `handle` gets the others."""
    start, reader, (models, unread) = time.perf_counter(), request.reader, files
    planner = Planner(request.writer, reader.versions)
    plans = planner.plan(models)
    options = replace(request.options, keep_workers=True, is_guarded=True)
    if request.supplied.inputs:
        options = replace(options, redact=RowValues(request.supplied.inputs).hide)

    with open_session(store_matrix(), options, progress) as session:
        session.environments.ready[reader.name] = reader
        if request.writer.python:
            session.environments.ready[GIVEN] = existing_environment(GIVEN, request.writer.python)
        references = References(session, planner, plans, reader.name, request.flags, progress)
        context = Context(session, reader, loader, request.expected, references)
        results = [_unread(context, found, error) for found, error in unread.items()]
        early = {
            model: settle_early(context, model) or _lacks_library(context, model)
            for model in models
        }
        results += filter(None, early.values())
        pending = [model for model, result in early.items() if result is None]
        for line in list(references.announce(pending)):
            progress.note(line)
        with progress.step("files", total=len(pending)) as advance:
            for first in range(0, len(pending), _BATCH):
                batch = references.get(pending[first : first + _BATCH])
                unsuited = [_unsuited(context, m, r) for m, r in batch.items() if r.unsuitable]
                suited = {m: r for m, r in batch.items() if not r.unsuitable}
                for result in (*unsuited, *handle(context, suited)):
                    results.append(result)
                    advance(result.case)
                session.forget_cases()
        used = {
            name: session.environments.ready.get(name)
            for r in results
            for name in (r.writer, r.reader)
        }
    described = {n: EnvironmentResult(e.python, e.packages) for n, e in used.items() if e}
    # `migrate` declines a file that has no reference.
    may_migrate = {r.case for r in results if loader != MIGRATED and r.writer != NO_WRITER}
    request.causes.explain(
        [result for result in results if result.cause and not result.changes],
        described,
        files={
            model.name: _as_checked_file(model, model.name in may_migrate, request.commands)
            for model in models
        },
        flags=request.flags,
    )
    return Results(
        crossload=crossload.__version__,
        environments=described,
        seconds=round(time.perf_counter() - start, 2),
        notes=[
            *(f"--exclude {text} matched nothing." for text in request.inventory.unused_patterns),
            *_newer_than_known(models, reader),
        ],
        ignored=request.inventory.ignored,
        cells=sorted(results, key=lambda result: result.case),
    )


def _newer_than_known(models: list[UserModel], reader: ReadyEnvironment) -> Iterator[str]:
    origins = {id(model.origin): model.origin for model in models}.values()
    names = {name for origin in origins for name in catalog.distributions_in(origin)}
    names.update(catalog.main_distribution(model.library) for model in models)
    for name in sorted(names & reader.packages.keys()):
        for last in catalog.releases_of(name)[-1:]:
            if release_of(reader.packages[name])[:2] > last.version.release[:2]:
                yield (
                    f"The reader's {name} {reader.packages[name]} is newer than {last.version}, "
                    "the last that crossload has steps for, so `migrate` may lack a repair."
                )


def _as_checked_file(model: UserModel, may_migrate: bool, commands: MigrateCommands) -> CheckedFile:
    own = [name for name in loaders_of(model.identity.case) if name != MIGRATED]
    loaders = (*own, *([MIGRATED] if may_migrate and model.can_migrate else []))
    command = functools.partial(commands.for_model, model)
    return CheckedFile(
        display((model.archive or model).path), loaders, model.origin.modules, command
    )


def _unread(context: Context, found: FoundFile, error: Unreadable) -> CellResult:
    """A possible model that was not judged fails the run."""
    result = functools.partial(context.result, found.name, NO_WRITER)
    if found.is_named:
        return result("error", str(error), next_step=error.next_step, bad_input=True)
    if not found.problem and found.path.is_file() and is_archive_of_other_files(found.path):
        return result("skipped", "it is a zip of logs, tables or images")
    next_step = f"{error.next_step} To leave it out, use --exclude."
    if error.kind in (UNRECOGNIZED, UNSUPPORTED) and not is_placeholder(found.path):
        return result("skipped", str(error), next_step=next_step, finding="it was not judged")
    return result("error", str(error), next_step=error.next_step, bad_input=True)


def _unsuited(context: Context, model: UserModel, reference: Reference) -> CellResult:
    why, is_call = reference.unsuitable, reference.unsuitable.startswith("--call ")
    return context.result(
        model.name,
        reference.writer,
        "error",
        why if is_call else f"{model.supplied.inputs_name} does not suit it: {why}",
        next_step="Correct the expression."
        if is_call
        else "Give rows as the model takes them, or leave --inputs out to have some derived.",
        bad_input=True,
    )


def _lacks_library(context: Context, model: UserModel) -> CellResult | None:
    if lacking := context.reader.lacks(model.requires):
        return context.result(
            model.name,
            NO_WRITER,
            "error",
            f"{context.reader.executable} does not have {lacking.replace(' | ', ' or ')}",
            next_step="Install it there, or name another reader with --python EXE or -e ENV.",
            bad_input=True,
        )
    return None
