"""What `check`, `migrate` and `record` share: a reader, the references, and batches of files."""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from crossload.commands.records.evidence import rows_in
from crossload.commands.records.file import BadRecord
from crossload.commands.records.sampling import TRIED_ROWS, sample
from crossload.commands.user_files import catalog
from crossload.commands.user_files.discovery import FoundFile
from crossload.commands.user_files.file_types import is_archive_of_other_files, is_placeholder
from crossload.commands.user_files.guesses import NOT_RECORDED, Load, settle_guesses
from crossload.commands.user_files.models import INPUTS, UserModel
from crossload.commands.user_files.next_commands import MigrateCommands
from crossload.commands.user_files.questions import Questions
from crossload.commands.user_files.reading import Files
from crossload.commands.user_files.references import NO_WRITER, Reference, References
from crossload.commands.user_files.row_values import RowValues
from crossload.environments.installed import ReadyEnvironment
from crossload.matrix.cases import CaseSource
from crossload.matrix.plan import Cell
from crossload.portable.case import loaders_of
from crossload.portable.errors import UNRECOGNIZED, UNSUPPORTED, Unreadable
from crossload.portable.protocol import MIGRATED, NATIVE, Gap
from crossload.portable.steps import release_of
from crossload.portable.unknown_code import COMMON_PACKAGES
from crossload.results import CellResult, EnvironmentResult, FallbackResult, Outcome, Unchecked
from crossload.running.evaluation import Evaluation
from crossload.running.session import Session
from crossload.storage import display
from crossload.verdicts.advice import CheckedFile
from crossload.verdicts.expected import ExpectedFiles
from crossload.verdicts.explaining import Causes

#: Few enough that an interrupted run loses little, and that scratch space stays small. A
#: check of records takes little of either, and has larger ones.
BATCH = 40
FOR_ANOTHER = "it was taken to be for another of the models"


@dataclass(frozen=True, eq=False)
class Context:
    """For the files that have one reader, and the same limits."""

    session: Session
    reader: ReadyEnvironment
    loader: str
    references: References
    questions: Questions
    #: The project's own known outcomes and causes.
    expected: ExpectedFiles
    causes: Causes
    commands: MigrateCommands

    def result(
        self, file: UserModel | FoundFile, writer: str, verdict: Outcome, summary: str, **more: Any
    ) -> CellResult:
        names = (file.name, writer, self.reader.name, self.loader)
        stage = more.pop("stage", "plan")
        result = CellResult("/".join(names), *names, verdict, stage, summary, [], **more)
        _note_file(file, result)
        return result

    def case(self, model: UserModel, reference: Reference, **changes: Any) -> CaseSource:
        """For the reader, which takes its rows from the reference."""
        left_out = model.record.facts.left_out if model.record else ()
        if left_out and model.runs_own_code and model.supplied.inputs:
            whole = sample(model.supplied.inputs, TRIED_ROWS, self.session.scratch)
            changes["whole_rows"] = str(whole)
        case = model.case(inputs="" if model.record else model.file.inputs, **changes)
        rows = rows_in(reference.saved) if reference.saved and model.record else None
        return replace(case, redact=RowValues(rows).hide) if rows else case

    def cell(self, model: UserModel, reference: Reference, **changes: Any) -> Cell:
        case = self.case(model, reference, uses_contents=bool(reference.lacking), **changes)
        return Cell(case, reference.writer, self.reader.name, NATIVE)

    def references_for(self, models: list[UserModel]) -> dict[UserModel, Reference]:
        """A model takes the place of another here if it goes without some rows or calls."""
        found = {}
        while models:
            references, models = self.references.get(models), []
            for model, reference in references.items():
                self.questions.note(model, reference)
            for model, reference in references.items():
                question = reference.unanswered
                what = question if question == INPUTS else f"--call {question}"
                if question and self.questions.is_for_another(model, question):
                    models.append(model.without([question], Gap(what, FOR_ANOTHER)))
                elif question and model.record:
                    gap = Gap(what, NOT_RECORDED, Gap.NO_EVIDENCE)
                    models.append(model.without([question], gap))
                else:
                    found[model] = reference
        return found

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
                _note_reference(by_case[cell.case], result, self.reader)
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

        # It decides whether a file is repairable, even where another loader is exact.
        evaluation = Evaluation(judge, self.expected.review, fallbacks_of, is_extra=_is_migration)
        results = evaluation.run(list(loads), title=title)
        natives = {result.case: result for result in results if not result.is_fallback}
        lack_exports = {load.model.name for load in loads.values() if load.reference.lacks_export}
        for one in (result for result in results if result.is_fallback):
            native = natives[one.case]
            if one.loader == MIGRATED and one.case in lack_exports and one.verdict != "exact":
                del native.fallbacks[MIGRATED]  # with its writer, it may fare better
                native.fallbacks_not_tried = [*native.fallbacks_not_tried, MIGRATED]
                continue
            said = FallbackResult(one.summary, one.checked, one.outputs, one.unchecked, one.changes)
            native.fallback_results = {**native.fallback_results, one.loader: said}
        return list(natives.values())

    def environment(self, name: str) -> EnvironmentResult | None:
        ready = self.session.environments.ready.get(name)
        own = EnvironmentResult(ready.python, ready.packages) if ready else None
        return own or self.references.recorded.get(name)

    def environments_of(self, results: list[CellResult]) -> dict[str, EnvironmentResult]:
        names = dict.fromkeys(name for one in results for name in (one.writer, one.reader))
        return {name: found for name in names if (found := self.environment(name))}


def _is_migration(cell: Cell) -> bool:
    return cell.loader == MIGRATED


def _note_file(file: UserModel | FoundFile, result: CellResult) -> None:
    result.member = file.name.removeprefix(f"{file.archive.name}/") if file.archive else ""
    result.path = "/".join(filter(None, [display((file.archive or file).path), result.member]))
    if isinstance(file, UserModel):
        stated = (pair for pair in file.origin.versions.items() if pair[1].is_stated)
        result.saved_with = next((f"{n} {one.version}" for n, one in stated if n != "python"), "")
        result.sha256 = file.sha256
        result.recorded = file.record.whole.date if file.record else ""


def _saved_with(load: Load, result: CellResult, reader: ReadyEnvironment) -> str:
    """Its library, and the likeliest cause among the other versions that matter."""
    versions = [
        one
        for one in result.writer_versions
        if not (one.source.startswith("guessed; no unknown") and result.saved_with)
    ]
    others = (one for one in versions[1:] if one.version != reader.versions.get(one.name))
    shown = [*versions[:1], *sorted(others, key=lambda one: one.name in COMMON_PACKAGES)[:1]]
    told = (f"{v.name} {v.version}{' (guessed)' * v.source.startswith('guessed')}" for v in shown)
    python = f"Python {load.saved.versions['python']}" if load.model.record else ""
    return ", ".join(told) or result.saved_with or python


def _note_reference(load: Load, result: CellResult, reader: ReadyEnvironment) -> None:
    """Say where the reference is not from the very release that wrote the file."""
    _note_file(load.model, result)
    has_writer = not load.reference.lacking
    result.saved_with = _saved_with(load, result, reader)
    result.unverified |= not has_writer and not load.model.identity.is_own_reference
    for name, found in load.model.origin.versions.items() if has_writer else ():
        used = load.saved.versions.get(name, found.version).partition("+")[0]
        if name != "python" and not found.inferred_from and used != found.version:
            reason = f"{used} read the original in its place"
            result.unchecked = [*result.unchecked, Unchecked(f"{name} {found.version}", reason)]


def judge_files(
    context: Context,
    files: Files,
    advance: Callable[[str], None],
    handle: Callable[[Context, dict[UserModel, Reference]], list[CellResult]],
    settle_early: Callable[[Context, UserModel], CellResult | None] = lambda context, model: None,
) -> list[CellResult]:
    """`settle_early` answers for the files that need no reference; `handle` gets the others."""
    results = [result_of_unread(context, found, error) for found, error in files.unread.items()]
    early = {m: settle_early(context, m) or obstacle_to(context, m) for m in files.models}
    results += filter(None, early.values())
    pending = [model for model, result in early.items() if result is None]
    for line in list(context.references.announce(pending)):
        context.session.jobs.progress.note(line)
    for result in results:
        advance(result.case)
    size = BATCH * (3 if context.loader == NATIVE and all(m.record for m in pending) else 1)
    for first in range(0, len(pending), size):
        batch = context.references_for(pending[first : first + size])
        unfit = {m: one for m, r in batch.items() if (one := without_use(context, m, r))}
        fit = {model: reference for model, reference in batch.items() if model not in unfit}
        for result in (*unfit.values(), *handle(context, fit)):
            results.append(result)
            advance(result.case)
        context.references.forget()
    _explain(context, files.models, results)
    return results


def _explain(context: Context, models: list[UserModel], results: list[CellResult]) -> None:
    by_name, by_flags = {model.name: model for model in models}, defaultdict(list)
    for result in sorted(results, key=lambda result: result.case):
        if result.cause and not result.changes:
            by_flags[by_name[result.case].supplied.flags].append(result)
    for flags, own in by_flags.items():
        # `migrate` declines a file that has no reference.
        files = {
            one.case: _as_checked_file(
                by_name[one.case], context.loader != MIGRATED and one.writer != NO_WRITER, context
            )
            for one in own
        }
        context.causes.explain(own, context.environments_of(own), files=files, flags=flags)


def newer_than_known(models: list[UserModel], reader: ReadyEnvironment) -> Iterator[str]:
    origins = {id(model.origin): model.origin for model in models}.values()
    names = {name for origin in origins for name in catalog.distributions_in(origin)}
    names.update(map(catalog.main_distribution, {model.library for model in models}))
    for name in sorted(names & reader.packages.keys()):
        for last in catalog.releases_of(name)[-1:]:
            if release_of(reader.packages[name])[:2] > last.version.release[:2]:
                yield (
                    f"The reader's {name} {reader.packages[name]} is newer than {last.version}, "
                    "the last that crossload has steps for, so `migrate` may lack a repair."
                )


def _as_checked_file(model: UserModel, may_migrate: bool, context: Context) -> CheckedFile:
    own = [name for name in loaders_of(model.identity.case) if name != MIGRATED]
    loaders = (*own, *([MIGRATED] if may_migrate and model.can_migrate else []))
    command = functools.partial(context.commands.for_model, model)
    return CheckedFile(
        display((model.archive or model).path), loaders, model.origin.modules, command
    )


def result_of_unread(context: Context, found: FoundFile, error: Unreadable) -> CellResult:
    """A possible model that was not judged fails the run."""
    result = functools.partial(context.result, found, NO_WRITER)
    if found.is_named or isinstance(error, BadRecord):
        return result("error", str(error), next_step=error.next_step, bad_input=True)
    if not found.problem and found.path.is_file() and is_archive_of_other_files(found.path):
        return result("skipped", "it is a zip of logs, tables or images")
    next_step = f"{error.next_step} To leave it out, use --exclude."
    if error.kind in (UNRECOGNIZED, UNSUPPORTED) and not is_placeholder(found.path):
        return result("skipped", str(error), next_step=next_step, finding="it was not judged")
    return result("error", str(error), next_step=error.next_step, bad_input=True)


def without_use(context: Context, model: UserModel, reference: Reference) -> CellResult | None:
    """The result of a file whose rows, calls or record are at fault."""
    fail = functools.partial(context.result, model, reference.writer, "error", bad_input=True)
    if model.record and reference.problem:
        return fail(reference.problem, next_step=reference.lacking)
    if not reference.unsuitable:
        return None
    if reference.unanswered != INPUTS:
        return fail(reference.unsuitable, next_step="Correct the expression.")
    return fail(
        f"{model.supplied.inputs_name} does not suit it: {reference.unsuitable}",
        next_step="Give rows as the model takes them, or leave --inputs out to have some derived.",
    )


def obstacle_to(context: Context, model: UserModel) -> CellResult | None:
    fail = functools.partial(context.result, model, NO_WRITER, "error", bad_input=True)
    if lacking := context.reader.lacks(model.requires):
        return fail(
            f"{context.reader.executable} does not have {lacking.replace(' | ', ' or ')}",
            next_step="Install it there, or name another environment with --python EXE.",
        )
    given = model.supplied
    if (
        given.inputs_name
        and not given.inputs
        and not (model.record and model.record.facts.rows_digest)
    ):
        return fail(f"its rows, {given.inputs_name}, do not exist", next_step="Check the path.")
    return None
