"""`migrate`: copies for the reader, each proved against its reference before it is kept."""

import contextlib
import functools
import json
import os
import shutil
import tempfile
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from crossload.carrying.job import Context, Request, carry
from crossload.carrying.models import Model
from crossload.carrying.references import NO_WRITER, Reference
from crossload.errors import CrossloadError
from crossload.files.origin import origin_of
from crossload.matrix.plan import Cell
from crossload.portable.files.saved import open_saved
from crossload.portable.journal import MIGRATED, MODEL_FOLDER
from crossload.portable.snapshot import SNAPSHOT_FILE, TENSORS_FILE
from crossload.progress import Progress
from crossload.results import CellResult, Results
from crossload.running.cache import cache_folder, own_digest
from crossload.running.job_records import JobRecord
from crossload.running.pool import Task
from crossload.running.saving import SavedModel
from crossload.storage import digest, display, file_digest, folder_digest, write_atomically
from crossload.verdicts.classify import describe_exception


@dataclass(frozen=True)
class Migration:
    """The arguments of `rewrite`."""

    settings: dict[str, str] = field(default_factory=dict)
    approximate: bool = False
    adopt_bounds: bool = False
    env_id: str | None = None


@dataclass(frozen=True)
class _Copy:
    #: The reference's snapshot, beside the new file.
    saved: SavedModel
    file: Path
    changes: list[dict[str, Any]]
    advice: list[str]


class _Receipt(msgspec.Struct):
    """Lets a later run know a copy as its own, and as proved."""

    sha256: str
    result: CellResult


def migrate(
    request: Request, migration: Migration, into: Path, progress: Progress, *, replace: bool
) -> Results:
    migrator = _Migrator(
        migration, into, replace, {found.path.resolve() for found in request.files}
    )
    results = carry(request, MIGRATED, progress, migrator.settle_early, migrator.migrate_batch)
    done = " ".join(change for cell in results.cells for change in cell.changes)
    for name in migration.settings:
        if f"{name.rpartition('.')[2]} is set to" not in done:
            results.notes.append(f"--set {name} was used for no copy.")
    return results


@dataclass(frozen=True)
class _Migrator:
    migration: Migration
    into: Path
    replace: bool
    originals: set[Path]

    def settle_early(self, context: Context, model: Model) -> CellResult | None:
        target = self._target(model)
        fail = functools.partial(context.result, model.name, NO_WRITER, "error", bad_input=True)
        if not model.can_migrate:
            return fail(
                "only stable-baselines3's files migrate", next_step="`crossload check` judges it."
            )
        if not {target.resolve(), *target.resolve().parents}.isdisjoint(self.originals):
            return fail(
                f"its copy would replace the original {display(target)}",
                next_step="Choose another -o.",
            )
        if not os.path.lexists(target):
            return None
        with contextlib.suppress(OSError, msgspec.MsgspecError):
            receipt = msgspec.json.decode(self._receipt(context, model).read_bytes(), type=_Receipt)
            if receipt.sha256 == file_digest(target):
                receipt.result.cached = True
                return receipt.result
        if self.replace and not target.is_dir():
            return None
        return fail(
            f"{display(target)} exists, and is left as it is",
            next_step="Pass --replace, or another -o.",
        )

    def migrate_batch(
        self, context: Context, references: dict[Model, Reference]
    ) -> list[CellResult]:
        results = {
            model: _refusal(context, model, reference, "no copy could be proved", reference.lacking)
            for model, reference in references.items()
            if reference.lacking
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
            cells = {
                model: _proof_cell(context, model, references[model], copy)
                for model, copy in copies.items()
            }
            proofs = context.session.load(
                {cells[m]: copies[m].saved for m in copies}, title="proving"
            )
            for model, copy in copies.items():
                results[model] = self._keep_if_proved(context, model, copy, proofs[cells[model]])
        return list(results.values())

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

        def finish(folder: Path, record: JobRecord) -> None:
            evidence = record.evidence
            if record.was_killed:
                problem = f"{model.name}: its migration was killed by {evidence.ending}."
                raise CrossloadError(problem, "Run it again; the copies so far are kept.")
            if evidence.exceptions or evidence.ending:
                raised = evidence.exceptions[0] if evidence.exceptions else None
                is_clear = raised is not None and raised.type == "LoadError"
                summary = evidence.ending if raised is None else describe_exception(raised)
                if raised and is_clear:
                    summary = raised.message.replace(str(folder / MODEL_FOLDER), "").partition(
                        "\nsaved with"
                    )[0]
                    summary = " ".join(summary.split())
                advice = (
                    "" if "--" in summary else "Give a failed field a value with --set FIELD=VALUE."
                )
                failures[model] = _refusal(context, model, reference, summary, advice)
                failures[model].exceptions = evidence.exceptions
                if not is_clear:
                    failures[model].verdict = "crashed" if evidence.ending else "obscure"
            else:
                kept = Path(tempfile.mkdtemp(dir=scratch))
                (folder / MIGRATED).rename(kept / MODEL_FOLDER)
                for name in (SNAPSHOT_FILE, TENSORS_FILE):
                    shutil.copyfile(original / name, kept / name)
                told = json.loads((folder / SNAPSHOT_FILE).read_bytes())["migration"]
                saved = SavedModel.of(kept, folder_digest(kept), False, versions)
                copies[model] = _Copy(saved, next((kept / MODEL_FOLDER).iterdir()), **told)
            advance(model.name)

        case = model.case(migration={**asdict(self.migration), "hints": model.path.parts[:-4:-1]})
        request = {"action": "migrate", "saved": str(original)}
        return context.session.jobs.task(
            case, context.reader.name, request, finish, files=str(original / MODEL_FOLDER)
        )

    def _keep_if_proved(
        self, context: Context, model: Model, copy: _Copy, result: CellResult
    ) -> CellResult:
        result.loader, result.id = MIGRATED, f"{result.id.rpartition('/')[0]}/{MIGRATED}"
        result.changes = [change["text"] for change in copy.changes]
        if not result.is_judged:
            result.next_step = "No copy was kept, as it could not be compared with the original."
            return result
        if flaw := _flaw(context, copy, result):
            result.finding = "no copy was kept"
            result.next_step = f"No copy was kept: {flaw}. Keep the environment that wrote it."
            if result.verdict in ("exact", "degraded"):
                result.verdict, result.summary = "refused", flaw
            return result
        target = self._target(model)
        result.copy = display(target)
        result.next_step = " ".join(f"{text[0].upper()}{text[1:]}." for text in copy.advice)
        # The receipt first: a copy without one would look like somebody else's file.
        write_atomically(
            self._receipt(context, model),
            msgspec.json.encode(_Receipt(file_digest(copy.file), result)),
        )
        partial = target.with_name(f".{target.name}.partial")
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(copy.file, partial)
            partial.replace(target)
        except OSError as error:
            with contextlib.suppress(OSError):
                partial.unlink()
            problem = f"{display(target)} cannot be written ({error.strerror})"
            return context.result(
                model.name, result.writer, "error", problem, next_step="Check -o and its disk."
            )
        return result

    def _target(self, model: Model) -> Path:
        return self.into / (
            f"{model.name.removesuffix('.zip')}.zip" if model.path.is_dir() else model.name
        )

    def _receipt(self, context: Context, model: Model) -> Path:
        made_of = (own_digest(), model.content, context.reader.fingerprint, asdict(self.migration))
        return cache_folder() / "receipts" / digest(self._target(model), made_of)


def _proof_cell(context: Context, model: Model, reference: Reference, copy: _Copy) -> Cell:
    """A field that was only restated is proved by the layers, weights and outputs that it gives."""
    restated, changed = (
        [
            name
            for change in copy.changes
            if change["alters_training"] is alters
            for name in change["fields"]
        ]
        for alters in (False, True)
    )
    return context.cell(model, reference, restated=restated, changed=changed)


def _flaw(context: Context, copy: _Copy, result: CellResult) -> str:
    if result.verdict not in ("exact", "degraded"):
        return "it does not match the original"
    for warning in result.warnings:
        # Older releases leave every file that they load unclosed, which is no fault of the copy.
        if warning.stage == "load" and warning.category != "ResourceWarning":
            return f"it loads with the warning {' '.join(warning.message.split())[:200]!r}"
    with open_saved(copy.file) as file:
        needed = origin_of(file).packages
    unwanted = {
        "crossload",
        *["gym", "shimmy"] * (not context.reader.lacks(["stable-baselines3>=2"])),
    }
    return next((f"it would need {package}" for package in sorted(needed & unwanted)), "")


def _refusal(
    context: Context, model: Model, reference: Reference, summary: str, next_step: str
) -> CellResult:
    return context.result(
        model.name,
        reference.writer,
        "refused",
        summary,
        stage="migrate",
        next_step=next_step,
        finding="no copy was kept",
        unverified=bool(reference.lacking),
    )
