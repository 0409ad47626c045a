"""Load saved models into readers, and judge the results."""

import shutil
import sys
from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from crossload.matrix.plan import Cell
from crossload.portable.protocol import MIGRATED, LoadJob
from crossload.portable.snapshot.writer import SNAPSHOT_FILE, TENSORS_FILE
from crossload.results import CellResult, Outcome, Unchecked
from crossload.running.job_records import JobRecord, failure_of
from crossload.running.jobs import Jobs
from crossload.running.pool import Task, WorkerKey
from crossload.running.saving import TIME_FACTOR, Save, SavedModel, Saver
from crossload.storage import text_digest
from crossload.verdicts.causes import cause_of
from crossload.verdicts.classify import judge
from crossload.verdicts.coverage import checked_in, outputs_in, unchecked_in
from crossload.verdicts.declared import without_declared
from crossload.verdicts.growth import Growth, Recheck, is_in_names_only
from crossload.verdicts.snapshots import read_snapshot
from crossload.verdicts.state import checksums, close_checksums


class SharedEvidence:
    def __init__(self) -> None:
        self._lists: dict[int, list[Any]] = {}
        self._encode = msgspec.msgpack.Encoder().encode

    def forget(self) -> None:
        self._lists.clear()

    def share(self, result: CellResult) -> CellResult:
        """Its lists must not be changed afterwards."""
        result.differences = self._one_of(result.differences)
        result.exceptions = self._one_of(result.exceptions)
        result.warnings = self._one_of(result.warnings)
        result.unchecked = self._one_of(result.unchecked)
        result.state = self._one_of(result.state)
        result.summary, result.cause = sys.intern(result.summary), sys.intern(result.cause)
        return result

    def _one_of(self, items: list[Any]) -> list[Any]:
        first = self._lists.setdefault(hash(self._encode(items)) if items else 0, items)
        return first if first == items else items


def result_of(cell: Cell, verdict: Outcome, stage: str, summary: str, **more: Any) -> CellResult:
    return CellResult(*cell.names, verdict, stage, summary, **{"differences": [], **more})


class Loader:
    def __init__(self, jobs: Jobs, saver: Saver) -> None:
        self._jobs, self._saver = jobs, saver
        self.evidence = SharedEvidence()

    def cached(self, cell: Cell, saved: SavedModel) -> CellResult | None:
        cache = self._jobs.cache
        hit = cache.get(self._key(cell, saved), CellResult) if cache else None
        if hit is None:
            return None
        hit.cached = True
        hit.id, hit.case, hit.writer, hit.reader, hit.loader = cell.names  # not a copy of each
        return self.evidence.share(hit)

    def load(
        self, title: str, cells: dict[Cell, SavedModel], needed_later: Collection[WorkerKey]
    ) -> dict[Cell, CellResult]:
        results = {}
        #: Golden cells that differ in names, each with its first job's snapshot and record.
        undecided: dict[Cell, tuple[Path, JobRecord]] = {}

        def decide(cell: Cell, result: CellResult, record: JobRecord) -> None:
            results[cell] = self.evidence.share(result)
            if result.verdict != "error":
                key = self._key(cell, cells[cell])
                self._jobs.remember(key, result, record, cell.case, cell.reader)

        def make_task(cell: Cell, advance: Callable[[str], None]) -> Task:
            saved = cells[cell]

            def finish(folder: Path, record: JobRecord) -> None:
                result = self._judge(cell, saved, folder, record, Recheck())
                has_kept_case = result.case_changed and saved.described_by
                if has_kept_case and any(map(is_in_names_only, result.differences)):
                    undecided[cell] = _set_aside(folder), record
                else:
                    decide(cell, result, record)
                advance(cell.id)

            job = LoadJob(
                self._jobs.reference(cell.case),
                saved.folder,
                cell.loader,
                saved.predates(cell.case),
                is_own_file=cell.writer == cell.reader,
                fresh=self._saver.folder_of(Save(cell.case, cell.reader)),
            )
            return self._task(cell, saved, job, finish)

        self._jobs.run(title, list(cells), make_task, needed_later)
        rechecks = self.recheck({cell: cells[cell] for cell in undecided}, needed_later)
        for cell, (folder, record) in undecided.items():
            recheck, is_repeatable = rechecks[cell]
            result = self._judge(cell, cells[cell], folder, record, recheck)
            decide(cell, result, record if is_repeatable else replace(record, is_repeatable=False))
            shutil.rmtree(folder)
        return results

    def recheck(
        self, cells: dict[Cell, SavedModel], needed_later: Collection[WorkerKey] = ()
    ) -> dict[Cell, tuple[Recheck, bool]]:
        """From the cases that described these golden models; each with whether it is repeatable."""
        rechecks = {}

        def make_task(cell: Cell, advance: Callable[[str], None]) -> Task:
            saved = cells[cell]

            def finish(folder: Path, record: JobRecord) -> None:
                snapshots = read_snapshot(Path(saved.folder)), read_snapshot(folder)
                rechecks[cell] = Recheck.of(*snapshots, record.evidence), record.is_repeatable
                # For the modules that it imported, which the run's summary rests on too.
                key = text_digest(f"{self._key(cell, saved)} earlier")
                self._jobs.remember(key, True, record, cell.case, cell.reader)
                advance(cell.id)

            case = self._jobs.reference(cell.case)
            job = LoadJob(case, saved.folder, cell.loader, described_by=saved.described_by)
            return self._task(cell, saved, job, finish)

        self._jobs.run("describing with the earlier cases", list(cells), make_task, needed_later)
        return rechecks

    def _task(
        self, cell: Cell, saved: SavedModel, job: LoadJob, finish: Callable[[Path, JobRecord], None]
    ) -> Task:
        # It may have to build a fresh model as well.
        factor = TIME_FACTOR if self._jobs.environments.ready[cell.reader].working_trees else 1
        # All that a record has there is for a migration.
        files = None if saved.is_record and cell.loader != MIGRATED else saved.files
        return self._jobs.task(cell.case, cell.reader, job, finish, files=files, time_factor=factor)

    def _key(self, cell: Cell, saved: SavedModel) -> str:
        return text_digest(f"{self._jobs.key(cell.case, cell.reader)} {cell.id} {saved.key}")

    def _judge(
        self, cell: Cell, saved: SavedModel, folder: Path, record: JobRecord, recheck: Recheck
    ) -> CellResult:
        writer, reader = saved.versions, self._jobs.environments.ready[cell.reader].versions
        before, after, converted = without_declared(
            read_snapshot(Path(saved.folder)), read_snapshot(folder)
        )
        snapshots = before, after
        growth = Growth(*snapshots, recheck) if saved.predates(cell.case) else None
        if growth:
            snapshots = growth.saved, snapshots[1]
            judgement = judge(*snapshots, record.evidence, writer, reader, growth.explains)
        else:
            judgement = judge(*snapshots, record.evidence, writer, reader)
        is_tree = bool(self._jobs.environments.ready[cell.reader].working_trees)
        is_users = cell.case.user_file is not None
        summed = checksums if is_tree else close_checksums
        summary, cause = judgement.summary, ""
        failure = None
        if judgement.verdict == "error":
            failure = failure_of(record, cell.case, cell.reader, (judgement.stage, summary))
            summary = failure.summary
        else:
            is_other_python = writer["python"].split(".")[:2] != reader["python"].split(".")[:2]
            foreign = saved.holds_bytecode and is_other_python and bool(writer["python"])
            cause = cause_of(judgement, record.evidence, foreign_bytecode=foreign)
        result = result_of(
            cell,
            judgement.verdict,
            judgement.stage,
            summary,
            differences=judgement.differences,
            checked=checked_in(*snapshots),
            unchecked=[
                Unchecked(part.what, cell.case.redact(part.reason))
                for part in (*unchecked_in(*snapshots, judgement.gap), *converted)
            ],
            changes=list(dict.fromkeys(change.text for change in after.changes if change.text)),
            state=after.state,
            answers=summed(after, judgement.differences) if is_tree or is_users else {},
            outputs=outputs_in(*snapshots) if is_users else [],
            cause=cause,
            unverified=judgement.gap is not None,
            holds_bytecode=saved.holds_bytecode,
            repeated=snapshots[0].repeated,
            exceptions=record.evidence.exceptions,
            warnings=record.evidence.warnings,
            trace=record.trace,
            output="" if judgement.verdict == "exact" else record.output,
            bad_input=failure is not None and failure.is_case_at_fault,
            seconds=round(record.seconds, 3),
        )
        if growth:
            # Of a model whose case was not kept, only other names suggest it.
            has_other_names = any(map(is_in_names_only, result.differences))
            result.case_changed = bool(saved.described_by) or has_other_names
            result.is_outgrown = growth.is_outgrown()
            result.unchecked += growth.unchecked()
        return result


def _set_aside(job_folder: Path) -> Path:
    """Keep a job's snapshot, whose folder is about to be removed."""
    kept = job_folder.with_name(f"{job_folder.name}.kept")
    kept.mkdir()
    for name in (SNAPSHOT_FILE, TENSORS_FILE):
        (job_folder / name).rename(kept / name)
    return kept
