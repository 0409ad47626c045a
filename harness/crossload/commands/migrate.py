"""`migrate`: write copies for the reader, each verified against its reference first."""

import contextlib
import dataclasses
import functools
import os
import tempfile
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path

import msgspec

from crossload.commands.user_files.batches import (
    Context,
    Load,
    Request,
    judge_files,
    read_files,
)
from crossload.commands.user_files.models import Model
from crossload.commands.user_files.origin import origin_of
from crossload.commands.user_files.output import write_copy
from crossload.commands.user_files.references import NO_WRITER, Reference
from crossload.errors import BadInput, CrossloadError
from crossload.matrix.plan import Cell
from crossload.portable import protocol, registry
from crossload.portable.errors import UNRECOGNIZED, LoadError
from crossload.portable.formats.saved import open_saved
from crossload.portable.protocol import (
    ANSWER_FILE,
    MIGRATED,
    MODEL_FOLDER,
    Migrated,
    MigrateJob,
    MigrationOptions,
    Refusal,
)
from crossload.progress import Progress
from crossload.results import CellResult, Outcome, Results
from crossload.running.cache import cache_folder, own_digest
from crossload.running.failures import failure_of, has_failed
from crossload.running.job_records import JobRecord
from crossload.running.pool import Task
from crossload.running.saving import SavedModel
from crossload.storage import digest, display, folder_digest, path_digest, write_atomically
from crossload.verdicts import user_files as rules
from crossload.verdicts.snapshots import copy_snapshot, read_snapshot

_KEEP = "Keep the environment that wrote it."


@dataclass(frozen=True)
class _Copy:
    #: The reference's snapshot, beside the new file.
    saved: SavedModel
    file: Path
    migrated: Migrated


class _Receipt(msgspec.Struct):
    """Lets a later run recognize a copy that was already verified."""

    sha256: str
    result: CellResult
    used_settings: list[str]


def migrate(
    request: Request,
    migration: MigrationOptions,
    into: Path,
    progress: Progress,
    *,
    replace: bool,
    reports: Mapping[str, Path],
) -> Results:
    """`reports` has the file of each report's option, which must not be the place of a copy."""
    inventory, files = request.inventory, read_files(request, progress)
    kept = (*(file.path for file in inventory.files), *filter(os.path.isfile, inventory.excluded))
    models = [_prepared(model, migration.to) for model in files.models]
    sources = defaultdict(list)
    for model in models:
        sources[_place(into / model.copy_name)].append(model.name)
        for flag, path in reports.items():
            if _overlap(path, into / model.copy_name):
                problem = f"{flag} would replace the copy of {model.name}."
                raise BadInput(problem, "Choose another path.")
    migrator = _Migrator(migration, into, replace, set(map(_real, kept)), sources)
    results = judge_files(
        request,
        files._replace(models=models),
        MIGRATED,
        progress,
        migrator.settle_early,
        migrator.migrate_batch,
    )
    for name in migration.settings:
        if name not in migrator.used_settings:
            results.notes.append(f"--set {name} was used for no copy.")
    return results


def _prepared(model: Model, to: str | None) -> Model:
    formats = model.identity.formats
    identity = dataclasses.replace(formats.get(to or "", model.identity), formats=formats)
    file = dataclasses.replace(
        model.file,
        case=registry.reference_to(identity.case),
        settings=identity.settings,
        exports=identity.case.defines("export"),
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
    migration: MigrationOptions
    into: Path
    replace: bool
    originals: set[Path]
    #: The names of the files whose copies would go to each place.
    sources: dict[Path, list[str]]
    used_settings: set[str] = field(default_factory=set)
    #: The original of each copy so far, by the copy's device and inode.
    _written: dict[tuple[int, int], str] = field(default_factory=dict)

    def settle_early(self, context: Context, model: Model) -> CellResult | None:
        target = self._target(model)
        fail = functools.partial(context.result, model.name, NO_WRITER, "error", bad_input=True)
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
            return self._collision(context, model, others[0])
        if not os.path.lexists(target):
            return None
        with contextlib.suppress(OSError, msgspec.MsgspecError):
            receipt = msgspec.json.decode(self._receipt(context, model).read_bytes(), type=_Receipt)
            if receipt.sha256 == path_digest(target):
                receipt.result.cached = True
                self.used_settings.update(receipt.used_settings)
                self._written[_identity(target)] = model.name
                context.expected.review(receipt.result)
                return receipt.result
        if self.replace and not target.is_dir():
            return None
        return fail(
            f"{display(target)} exists, and is left as it is",
            next_step="Remove it, or choose another -o."
            if target.is_dir()
            else "Pass --replace, or another -o.",
        )

    def migrate_batch(
        self, context: Context, references: dict[Model, Reference]
    ) -> list[CellResult]:
        results = {
            model: _no_copy(
                context, model, reference, *rules.judge_missing_reference(), reference.lacking
            )
            for model, reference in references.items()
            if reference.lacking and not (reference.saved and model.identity.is_own_reference)
        }
        with tempfile.TemporaryDirectory(dir=context.session.scratch) as scratch:
            copies: dict[Model, _Copy] = {}

            def make_task(model: Model, advance: Callable[[str], None]) -> Task:
                return self._task(
                    context, model, references[model], Path(scratch), copies, results, advance
                )

            context.session.jobs.run(
                "rewriting", [m for m in references if m not in results], make_task
            )
            for result in results.values():
                context.expected.review(result)
            loads = {
                _verification_cell(context, model, references[model], copy): Load(
                    model, references[model], copy.saved
                )
                for model, copy in copies.items()
            }

            def keep(load: Load, result: CellResult) -> CellResult:
                return self._keep_if_verified(context, load.model, copies[load.model], result)

            return [*results.values(), *context.evaluate(loads, "verifying", keep)]

    def _task(
        self,
        context: Context,
        model: Model,
        reference: Reference,
        scratch: Path,
        copies: dict[Model, _Copy],
        failures: dict[Model, CellResult],
        advance: Callable[[str], None],
    ) -> Task:
        assert reference.saved is not None
        original, versions = Path(reference.saved.folder), reference.saved.versions
        case, suffix = model.case(), model.identity.copy_suffix
        assert case.user_file is not None
        name = read_snapshot(original).file if suffix is None else f"model{suffix}"

        def finish(folder: Path, record: JobRecord) -> None:
            failure = failure_of(record, case, context.reader.name) if has_failed(record) else None
            if failure and failure.was_killed:
                raise CrossloadError(failure.summary, "The copies so far are kept.")
            answer = None if failure else protocol.decode((folder / ANSWER_FILE).read_bytes())
            if isinstance(answer, Migrated) and (folder / MIGRATED / name).exists():
                kept = Path(tempfile.mkdtemp(dir=scratch))
                (folder / MIGRATED).rename(kept / MODEL_FOLDER)
                copy_snapshot(original, kept, file=name)
                saved = SavedModel.of(kept, folder_digest(kept), False, versions)
                copies[model] = _Copy(saved, kept / MODEL_FOLDER / name, answer)
                self.used_settings.update(answer.used_settings)
            else:
                refusal = answer if isinstance(answer, Refusal) else None
                judged = rules.judge_failed_migration(record.evidence, refusal)
                advice = refusal.next_step if refusal else _KEEP
                failures[model] = _no_copy(context, model, reference, *judged, advice)
                failures[model].exceptions = record.evidence.exceptions
            advance(model.name)

        job = MigrateJob(case.user_file, str(original), self.migration, name)
        return context.session.jobs.task(
            case, context.reader.name, job, finish, files=str(original / MODEL_FOLDER)
        )

    def _keep_if_verified(
        self, context: Context, model: Model, copy: _Copy, result: CellResult
    ) -> CellResult:
        result.loader, result.id = MIGRATED, f"{result.id.rpartition('/')[0]}/{MIGRATED}"
        result.changes = list(dict.fromkeys(c.text for c in copy.migrated.changes if c.text))
        if result.verdict == "error":
            result.next_step = "No copy was kept, as it could not be compared with the original."
            return result
        harmless = [
            library.own_warnings for library in registry.libraries() if library.own_warnings
        ]
        rules.require_clean_copy(result, _unwanted_packages(copy), harmless)
        if result.verdict not in rules.WORKING:
            result.next_step = f"No copy was kept. {_KEEP}"
            return result
        return self._write(context, model, copy, result)

    def _write(self, context: Context, model: Model, copy: _Copy, result: CellResult) -> CellResult:
        target = self._target(model)
        # Some file systems take names that differ in case for one name.
        if target.exists() and (other := self._written.get(_identity(target))):
            return self._collision(context, model, other)
        result.copy = display(target)
        result.next_step = " ".join(
            f"{text[0].upper()}{text[1:]}." for text in copy.migrated.advice
        )
        # The receipt first: a copy without one would look like somebody else's file.
        write_atomically(
            self._receipt(context, model),
            msgspec.json.encode(
                _Receipt(path_digest(copy.file), result, list(copy.migrated.used_settings))
            ),
        )
        try:
            write_copy(copy.file, target, context.session.jobs.progress)
            self._written[_identity(target)] = model.name
        except OSError as error:
            problem = f"{display(target)} cannot be written ({error.strerror})"
            return context.result(
                model.name, result.writer, "error", problem, next_step="Check -o and its disk."
            )
        return result

    def _collision(self, context: Context, model: Model, other: str) -> CellResult:
        problem = f"its copy and that of {other} would both be {display(self._target(model))}"
        next_step = "Rename one of them, or leave one out with --exclude."
        return context.result(
            model.name, NO_WRITER, "error", problem, next_step=next_step, bad_input=True
        )

    def _target(self, model: Model) -> Path:
        return self.into / model.copy_name

    def _receipt(self, context: Context, model: Model) -> Path:
        code = model.supplied.digest_of(model.unknown_modules)
        made_of = (own_digest(), model.case().digest, code, context.reader.fingerprint)
        return (
            cache_folder()
            / "receipts"
            / digest(self._target(model), made_of, asdict(self.migration))
        )


def _verification_cell(context: Context, model: Model, reference: Reference, copy: _Copy) -> Cell:
    return context.cell(model, reference, changes=copy.migrated.changes, is_copy=True)


def _identity(path: Path) -> tuple[int, int]:
    status = path.lstat()
    return status.st_dev, status.st_ino


def _unwanted_packages(copy: _Copy) -> set[str]:
    try:
        with open_saved(copy.file) as file:
            return origin_of(file).packages & {"crossload", *copy.migrated.unwanted_modules}
    except LoadError as error:
        if error.kind != UNRECOGNIZED:
            raise
        return set()  # it is no pickle, and so names no module


def _no_copy(
    context: Context,
    model: Model,
    reference: Reference,
    verdict: Outcome,
    summary: str,
    next_step: str,
) -> CellResult:
    return context.result(
        model.name,
        reference.writer,
        verdict,
        summary,
        stage="migrate",
        next_step=next_step,
        cause=rules.cause_of_no_copy(verdict, summary),
        unverified=bool(reference.lacking),
        unchecked=[rules.NO_REFERENCE] if reference.lacking else [],
    )
