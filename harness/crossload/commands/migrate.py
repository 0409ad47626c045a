"""`migrate`: write copies for the reader, each verified against its reference first."""

import ast
import dataclasses
import filecmp
import functools
import os
import re
import tempfile
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

from crossload.commands.records.copies import record_copies, supplied_for_copy
from crossload.commands.records.file import record_path
from crossload.commands.user_files.batches import Context, judge_files
from crossload.commands.user_files.guesses import Load, what_would_settle
from crossload.commands.user_files.models import Supplied, UserModel
from crossload.commands.user_files.origin import origin_of
from crossload.commands.user_files.output import (
    FileState,
    Receipt,
    receipt_for,
    state_of,
    write_copy,
)
from crossload.commands.user_files.reading import Files
from crossload.commands.user_files.references import NO_WRITER, Reference
from crossload.commands.user_files.run import Run
from crossload.commands.user_files.surroundings import copy_neighbours, write_archives
from crossload.errors import BadInput, CrossloadError
from crossload.matrix.plan import Cell
from crossload.portable import protocol, registry
from crossload.portable.case import overrides
from crossload.portable.errors import UNRECOGNIZED, LoadError
from crossload.portable.formats import containers
from crossload.portable.formats.saved import open_saved
from crossload.portable.protocol import (
    ANSWER_FILE,
    MIGRATED,
    MODEL_FOLDER,
    NO_REFERENCE,
    Migrated,
    MigrateJob,
    MigrationOptions,
    Refusal,
)
from crossload.portable.side_files import side_paths
from crossload.progress import Progress
from crossload.results import CellResult, Outcome, Results, Unchecked
from crossload.running.cache import own_digest
from crossload.running.job_records import JobRecord, failure_of, has_failed
from crossload.running.pool import Task
from crossload.running.saving import SavedModel
from crossload.storage import digest, display, folder_digest, read_text
from crossload.storage.permissions import limit_access
from crossload.storage.temporary import tidy_once
from crossload.storage.writing import copy_path
from crossload.verdicts.classify import Evidence, describe_exception
from crossload.verdicts.snapshots import copy_snapshot, read_snapshot

_KEEP = "Keep the environment that wrote it."


@dataclass(frozen=True)
class _Copy:
    #: The reference's snapshot, beside the new file.
    saved: SavedModel
    file: Path
    migrated: Migrated


def migrate(
    run: Run, migration: MigrationOptions, *, replace: bool, reports: Mapping[str, Path]
) -> Results:
    """`reports` has the file of each report's option, which must not be the place of a copy."""
    inventory, into, progress = run.inventory, run.output, run.progress
    assert into is not None
    kept = (*(file.path for file in inventory.files), *filter(os.path.isfile, inventory.excluded))
    parts = {
        context: Files([_prepared(model, migration.to) for model in own.models], own.unread)
        for context, own in run.read(run.files).items()
    }
    models = [model for own in parts.values() for model in own.models]
    files = Files(models, {f: why for own in parts.values() for f, why in own.unread.items()})
    sources = defaultdict(list)
    for model in models:
        sources[_place(into / model.copy_name)].append(model.name)
        for flag, path in reports.items():
            copy = _whole_copy(model, into)
            if _overlap(path, copy) or _overlap(path, record_path(copy)):
                problem = f"{flag} would replace the copy of {model.name}."
                raise BadInput(problem, "Choose another path.")
    staging = functools.cache(lambda: Path(tempfile.mkdtemp(dir=run.scratch())))
    migrator = _Migrator(run, migration, into, staging, replace, set(map(_real, kept)), sources)
    by_name = {}
    with progress.step("files", total=len(models) + len(files.unread)) as advance:
        for context, own in parts.items():
            judged = judge_files(
                context, own, advance, migrator.migrate_batch, migrator.settle_early
            )
            run.take_note(context, own, judged)
            by_name.update({result.case: result for result in judged})
    write_archives(files, by_name, staging, into, migrator.may_replace, progress)
    notes = list(copy_neighbours(files, inventory, by_name, into, progress))
    run.mirror.upload(into)
    for context, own in parts.items():
        copies = defaultdict(list)
        for model in (model for model in own.models if by_name[model.name].copy):
            made = model, migrator.for_records[model.name], by_name[model.name]
            copies[_whole_copy(model, into)].append(made)
        recorded = record_copies(run, context, copies, migration.steps) if copies else []
        if with_rows := sum(bool(one.rows) for one in recorded):
            notes.append(f"{with_rows} of the copies' records hold rows of yours.")
    for result in by_name.values():
        if not result.copy and (target := migrator.existing.get(result.case)):
            left = f"{display(target)} is left as it was, and is not verified."
            result.next_step = f"{result.next_step} {left}".strip()
    for name in migration.settings:
        if name not in migrator.used_settings:
            notes.append(f"--set {name} was used for no copy.")
    if migration.steps_name and migration.steps_name not in migrator.used_settings:
        notes.append(f"No step of {migration.steps_name} was used for a copy.")
    run.notes.update(dict.fromkeys(notes))
    return run.results([by_name[name] for name in sorted(by_name)])


def migration_options(
    settings: Iterable[str], steps: Path | None, **others: Any
) -> MigrationOptions:
    """From `--set`, `--steps` and the options that need no checking."""
    if bad := [one for one in settings if not re.fullmatch(r"[^=.]+(\.[^=.]+)*=.+", one)]:
        raise BadInput(f"--set {bad[0]} is not PATH=VALUE.", "An example is func=cleaning:squash.")
    source = read_text(steps) if steps else ""
    try:
        ast.parse(source)
    except (SyntaxError, ValueError) as error:
        raise BadInput(
            f"{steps and display(steps)}: is not Python ({error}).", "Correct it."
        ) from None
    pairs = dict(one.split("=", 1) for one in settings)
    return MigrationOptions(
        pairs, steps=source, steps_name=display(steps) if steps else "", **others
    )


def _whole_copy(model: UserModel, into: Path) -> Path:
    return into / (model.archive.name if model.archive else model.copy_name)


def _prepared(model: UserModel, to: str | None) -> UserModel:
    formats = model.identity.formats
    identity = dataclasses.replace(formats.get(to or "", model.identity), formats=formats)
    file = dataclasses.replace(
        model.file,
        case=registry.reference_to(identity.case),
        settings=identity.settings,
        is_own_reference=identity.is_own_reference,
        exports=overrides(identity.case, "export"),
    )
    return dataclasses.replace(model, identity=identity, file=file)


def _overlap(one: Path, other: Path) -> bool:
    """Whether one is or holds the other, even on a file system that ignores case."""
    one, other = (Path(os.path.realpath(path).casefold()) for path in (one, other))
    return one.is_relative_to(other) or other.is_relative_to(one)


def _real(path: Path) -> Path:
    """Unlike `Path.resolve`, it does not raise on a loop of links."""
    return Path(os.path.realpath(path))


def _place(target: Path) -> Path:
    """What writing `target` replaces: a link itself, not the file that it points to."""
    return _real(target.parent) / target.name


@dataclass(frozen=True)
class _Migrator:
    run: Run
    migration: MigrationOptions
    into: Path
    #: Gives the folder for the copies that go into archives.
    staging: Callable[[], Path]
    replace: bool
    originals: set[Path]
    #: The names of the files whose copies would go to each place.
    sources: dict[Path, list[str]]
    used_settings: set[str] = field(default_factory=set)
    #: By the model's name, the targets that were there already, to be verified or replaced.
    existing: dict[str, Path] = field(default_factory=dict)
    #: What the record of each copy is made with.
    for_records: dict[str, Supplied] = field(default_factory=dict)
    _earlier: dict[str, Migrated] = field(default_factory=dict)
    _replaceable: dict[str, FileState | None] = field(default_factory=dict)

    def settle_early(self, context: Context, model: UserModel) -> CellResult | None:
        target = self._target(model)
        fail = functools.partial(context.result, model, NO_WRITER, "error", bad_input=True)
        if not model.can_migrate:
            return fail(
                f"the plugin {model.library.name} cannot migrate such a file",
                next_step="Run `crossload check` on it, and leave it out with --exclude.",
            )
        if self.migration.to not in (None, *model.identity.formats):
            formats = " or ".join(model.identity.formats)
            return fail(
                f"it cannot be written as {self.migration.to}",
                next_step=f"Choose --to {formats}." if formats else "Leave --to out.",
            )
        if not {_real(target), *_real(target).parents}.isdisjoint(self.originals):
            return fail(
                f"its copy would replace the original {display(target)}",
                next_step="Choose another -o.",
            )
        if others := [name for name in self.sources[_place(target)] if name != model.name]:
            return fail(
                f"its copy and that of {others[0]} would both be {display(target)}",
                next_step="Rename one of them, or leave one out with --exclude.",
            )
        tidy_once(target.parent)  # even if this run writes nothing there
        if not os.path.lexists(target):
            return None
        if self.replace and not target.is_dir():
            self._replaceable[model.name] = state_of(target)
        elif (receipt := receipt_for(target)) and receipt.made_of == self._made_of(model):
            self._earlier[model.name] = protocol.decode(receipt.migrated)
        else:
            return _taken(context, model, target, receipt)
        self.existing[model.name] = target
        return None

    def migrate_batch(
        self, context: Context, references: dict[UserModel, Reference]
    ) -> list[CellResult]:
        for model, reference in references.items():
            self.for_records[model.name] = supplied_for_copy(self.run, context, model, reference)
        new = {m: one for m, one in references.items() if m.name not in self._earlier}
        references = {**references, **context.references.with_exports(new)}
        results = {
            model: _no_copy(
                context,
                model,
                reference,
                "unverified",
                f"it was not migrated: {NO_REFERENCE}",
                reference.lacking,
            )
            for model, reference in references.items()
            if reference.lacking and not (reference.saved and model.identity.is_own_reference)
        }
        with tempfile.TemporaryDirectory(dir=context.session.scratch) as scratch:
            copies = {
                model: self._earlier_copy(model, reference, Path(scratch))
                for model, reference in references.items()
                if model.name in self._earlier and model not in results
            }

            def make_task(model: UserModel, advance: Callable[[str], None]) -> Task:
                return self._task(
                    context, model, references[model], Path(scratch), copies, results, advance
                )

            pending = [m for m in references if m not in results and m not in copies]
            context.session.jobs.run("rewriting", pending, make_task)
            for result in results.values():
                context.expected.review(result)
            loads = {
                _verification_cell(context, model, references[model], copy): Load(
                    model,
                    references[model],
                    copy.saved,
                    functools.partial(_beside, copy, Path(scratch)),
                )
                # A folder's copy must be in place before those of the models inside it.
                for model, copy in sorted(copies.items(), key=lambda pair: pair[0].name)
            }

            def keep(load: Load, result: CellResult) -> CellResult:
                return self._keep_if_verified(context, load.model, copies[load.model], result)

            return [*results.values(), *context.evaluate(loads, "verifying", keep)]

    def _earlier_copy(self, model: UserModel, reference: Reference, scratch: Path) -> _Copy:
        """It is verified like a new one, since anything that it rested on may have changed."""
        target = self._target(model)

        def unzip(source: Path, file: Path) -> None:
            containers.write_clean_copy(str(source), file)

        place = unzip if _zipped_as(model) else copy_path
        return self._staged(model, reference, scratch, target, place, self._earlier[model.name])

    def _staged(
        self,
        model: UserModel,
        reference: Reference,
        scratch: Path,
        source: Path,
        place: Callable[[Path, Path], object],
        migrated: Migrated,
    ) -> _Copy:
        """`place` copies or moves a file of the copy at `source`."""
        assert reference.saved is not None
        folder = Path(tempfile.mkdtemp(dir=scratch))
        file = folder / MODEL_FOLDER / _file_name(model, reference.saved)
        file.parent.mkdir()
        sides = model.identity.side_files
        place(source, file)
        for pair in zip(side_paths(source, sides), side_paths(file, sides), strict=True):
            if pair[0].exists():  # or else the copy fails to load
                copy_path(*pair)
        copy_snapshot(Path(reference.saved.folder), folder, file=file.name)
        self.used_settings.update(migrated.used_settings)
        saved = SavedModel.of(folder, folder_digest(folder), False, reference.saved.versions)
        return _Copy(saved, file, migrated)

    def _task(
        self,
        context: Context,
        model: UserModel,
        reference: Reference,
        scratch: Path,
        copies: dict[UserModel, _Copy],
        failures: dict[UserModel, CellResult],
        advance: Callable[[str], None],
    ) -> Task:
        assert reference.saved is not None
        original, case = Path(reference.saved.folder), context.case(model, reference)
        assert case.user_file is not None
        name = _file_name(model, reference.saved)

        def finish(folder: Path, record: JobRecord) -> None:
            failure = failure_of(record, case, context.reader.name) if has_failed(record) else None
            if failure and failure.was_killed:
                raise CrossloadError(failure.summary, "The copies so far are kept.")
            answer = None if failure else protocol.decode((folder / ANSWER_FILE).read_bytes())
            written = folder / MIGRATED / name
            is_written = written.exists()
            if (
                is_written
                and isinstance(answer, Migrated)
                and (unwanted := _unwanted_packages(written, answer))
            ):
                answer = Refusal(
                    f"the copy would need {min(unwanted)}", f"No copy was kept. {_KEEP}"
                )
            if is_written and isinstance(answer, Migrated):
                copies[model] = self._staged(
                    model, reference, scratch, written, Path.rename, answer
                )
            else:
                refusal = answer if isinstance(answer, Refusal) else None
                judged = _judge_failed_migration(record.evidence, refusal)
                advice = refusal.next_step if refusal else _KEEP
                failures[model] = _no_copy(context, model, reference, *judged, advice)
                failures[model].exceptions = record.evidence.exceptions
                failures[model].steps = refusal.steps if refusal else ""
            advance(model.name)

        job = MigrateJob(case.user_file, str(original), self.migration, name)
        return context.session.jobs.task(
            case,
            context.reader.name,
            job,
            finish,
            files=reference.saved.files,
            time_factor=2,
        )

    def _keep_if_verified(
        self, context: Context, model: UserModel, copy: _Copy, result: CellResult
    ) -> CellResult:
        result.loader, result.id = MIGRATED, f"{result.id.rpartition('/')[0]}/{MIGRATED}"
        result.changes = list(dict.fromkeys(c.text for c in copy.migrated.changes if c.text))
        if result.verdict == "error":
            result.next_step = "No copy was kept, as it could not be compared with the original."
            return result
        if result.verdict in ("exact", "degraded"):
            result.steps = copy.migrated.steps
            return self._write(context, model, copy, result)
        if result.verdict == "unverified":
            result.next_step = (
                f"No copy was kept. {what_would_settle(result, model.supplied.flags)}"
            )
        elif model.name not in self._earlier:
            advice = copy.migrated.if_it_fails
            result.steps = "" if advice else copy.migrated.skeleton
            advice = advice or (protocol.WRITE_A_STEP if result.steps else _KEEP)
            result.next_step = f"No copy was kept. {advice}"
        elif copy.file.is_dir():
            result.next_step = "An earlier run's copy no longer passes. Try another -o."
        else:
            result.next_step = "An earlier run's copy no longer passes. --replace tries a new one."
        return result

    def _write(
        self, context: Context, model: UserModel, copy: _Copy, result: CellResult
    ) -> CellResult:
        target, progress = self._target(model), context.session.jobs.progress
        fail = functools.partial(context.result, model, result.writer, "error")
        receipt = Receipt(str(model.path), self._made_of(model), protocol.encode(copy.migrated))
        try:
            if model.name in self._earlier:  # the original may have become more private since
                limit_access(target, target, [model.path])
            else:
                self._write_side_files(model, copy, receipt, progress)
                write_copy(
                    _wrapped(copy.file, _zipped_as(model)),
                    target,
                    receipt,
                    self._replaceable.get(model.name),
                    progress,
                )
        except OSError as error:
            if isinstance(error, FileExistsError) and os.path.lexists(error.filename or target):
                taken = Path(error.filename or target)
                how = "was written while this ran" if taken == target else "is another file"
                problem = f"{display(taken)} {how}, and is left as it is"
                return fail(problem, next_step="Choose another -o.")
            problem = f"{display(target)} cannot be written ({error.strerror})"
            return fail(problem, next_step="Check -o and its disk.")
        result.copy, result.is_earlier_copy = display(target), model.name in self._earlier
        result.next_step = " ".join(
            f"{text[0].upper()}{text[1:]}." for text in copy.migrated.advice
        )
        return result

    def _write_side_files(
        self, model: UserModel, copy: _Copy, receipt: Receipt, progress: Progress
    ) -> None:
        """Before the file itself, which then is never there without them."""
        sides = (side_paths(p, model.identity.side_files) for p in (copy.file, self._target(model)))
        for source, target in zip(*sides, strict=True):
            earlier = receipt_for(target)
            is_ours = self.may_replace(target) or (earlier and earlier.original == receipt.original)
            if not (target.is_file() and filecmp.cmp(source, target, shallow=False)):
                write_copy(source, target, receipt, state_of(target) if is_ours else None, progress)

    def _target(self, model: UserModel) -> Path:
        return (self.staging() if model.archive else self.into) / model.copy_name

    def may_replace(self, target: Path) -> bool:
        return self.replace and not target.is_dir() and _real(target) not in self.originals

    def _made_of(self, model: UserModel) -> str:
        return digest(own_digest(), model.content, model.supplied.moved, asdict(self.migration))


def _zipped_as(model: UserModel) -> str:
    """The name of a pickle in its zip, as `to_pickle("table.pkl.zip")` writes one."""
    is_pickle = "storage" in model.identity.settings and not model.file.is_own_format
    return containers.only_member_of(model.path) if is_pickle else ""


def _wrapped(copy: Path, member: str) -> Path:
    if not member:
        return copy
    with zipfile.ZipFile(copy.parent.with_name("zipped"), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(copy, PurePosixPath(member).name)
    return copy.parent.with_name("zipped")


def _beside(copy: _Copy, scratch: Path, reference: SavedModel) -> SavedModel:
    """The same copy, beside another reference's snapshot."""
    folder = Path(tempfile.mkdtemp(dir=scratch))
    (folder / MODEL_FOLDER).mkdir()
    for file in copy.file.parent.iterdir():  # with its side files
        copy_path(file, folder / MODEL_FOLDER / file.name)
    copy_snapshot(Path(reference.folder), folder, file=copy.file.name)
    return SavedModel.of(folder, folder_digest(folder), False, reference.versions)


def _file_name(model: UserModel, reference: SavedModel) -> str:
    """Of the copy, in a job's folder."""
    suffix = model.identity.copy_suffix
    return read_snapshot(Path(reference.folder)).file if suffix is None else f"model{suffix}"


def _taken(context: Context, model: UserModel, target: Path, receipt: Receipt | None) -> CellResult:
    """--replace is advised only where nothing but this model's own copy would be lost."""
    what, next_step = "exists", "Choose another -o, or move it away."
    if receipt and receipt.original != str(model.path):
        what = f"is the copy of {display(Path(receipt.original))}"
    elif receipt and not target.is_dir():
        what, next_step = "is an earlier copy of it", "Pass --replace, or another -o."
    problem = f"{display(target)} {what}, and is left as it is"
    return context.result(model, NO_WRITER, "error", problem, next_step=next_step, bad_input=True)


def _verification_cell(
    context: Context, model: UserModel, reference: Reference, copy: _Copy
) -> Cell:
    return context.cell(model, reference, changes=copy.migrated.changes, is_copy=True)


def _unwanted_packages(copy: Path, migrated: Migrated) -> set[str]:
    try:
        with open_saved(copy) as file:
            return origin_of(file).packages & {"crossload", *migrated.unwanted_modules}
    except LoadError as error:
        if error.kind != UNRECOGNIZED:
            raise
        return set()  # it is no pickle, and so names no module


def _no_copy(
    context: Context,
    model: UserModel,
    reference: Reference,
    verdict: Outcome,
    summary: str,
    next_step: str,
) -> CellResult:
    return context.result(
        model,
        reference.writer,
        verdict,
        summary,
        stage="migrate",
        next_step=next_step,
        cause="" if verdict in ("unverified", "error") else summary.partition("; ")[0],
        unverified=bool(reference.lacking),
        unchecked=[Unchecked("outputs", NO_REFERENCE)] if reference.lacking else [],
    )


def _judge_failed_migration(evidence: Evidence, refusal: Refusal | None) -> tuple[Outcome, str]:
    """For a migration that left no copy."""
    if evidence.ending:
        return "crashed", f"the migration ended with {evidence.ending}"
    if refusal:
        return "refused", refusal.problem
    if evidence.exceptions:
        return "obscure", describe_exception(evidence.exceptions[0])
    return "error", "the plugin's `migrate` wrote no copy, or did not return `Migrated`"
