"""Loading saved models into readers, and judging what comes back."""

import os
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

from crossload.matrix.plan import Cell
from crossload.portable.journal import MODEL_FOLDER
from crossload.results import CellResult, Outcome
from crossload.running.job_records import JobRecord
from crossload.running.jobs import Jobs
from crossload.running.pool import Task, WorkerKey
from crossload.running.saving import SavedModel, case_failure
from crossload.running.sharing import SharedEvidence
from crossload.storage import text_digest
from crossload.verdicts.causes import cause_of
from crossload.verdicts.classify import judge
from crossload.verdicts.snapshots import read_snapshot


def result_of(cell: Cell, verdict: Outcome, stage: str, summary: str, **more: Any) -> CellResult:
    return CellResult(*cell.names, verdict, stage, summary, **{"differences": [], **more})


class Loader:
    def __init__(self, jobs: Jobs) -> None:
        self._jobs = jobs
        self._evidence = SharedEvidence()

    def cached(self, cell: Cell, saved: SavedModel) -> CellResult | None:
        cache = self._jobs.cache
        hit = cache.get(self._key(cell, saved), CellResult) if cache else None
        if hit is None:
            return None
        hit.cached = True
        hit.id, hit.case, hit.writer, hit.reader, hit.loader = cell.names  # not a copy of each
        return self._evidence.share(hit)

    def load(
        self, title: str, cells: dict[Cell, SavedModel], needed_later: Collection[WorkerKey]
    ) -> dict[Cell, CellResult]:
        results = {}

        def make_task(cell: Cell, advance: Callable[[str], None]) -> Task:
            saved = cells[cell]

            def finish(folder: Path, record: JobRecord) -> None:
                result = self._judge(cell, saved, folder, record)
                results[cell] = self._evidence.share(result)
                if result.is_judged:
                    self._jobs.remember(
                        self._key(cell, saved), result, record, cell.case, cell.reader
                    )
                advance(cell.id)

            request = {"action": "load", "saved": saved.folder, "loader": cell.loader}
            files = os.path.join(saved.folder, MODEL_FOLDER)
            return self._jobs.task(cell.case, cell.reader, request, finish, files=files)

        self._jobs.run(title, list(cells), make_task, needed_later)
        return results

    def _key(self, cell: Cell, saved: SavedModel) -> str:
        return text_digest(f"{self._jobs.key(cell.case, cell.reader)} {cell.id} {saved.key}")

    def _judge(self, cell: Cell, saved: SavedModel, folder: Path, record: JobRecord) -> CellResult:
        writer, reader = saved.versions, self._jobs.environments.ready[cell.reader].versions
        snapshots = read_snapshot(Path(saved.folder)), read_snapshot(folder)
        judgement = judge(*snapshots, record.evidence, writer, reader)
        summary, cause = judgement.summary, ""
        if judgement.verdict == "error" and record.was_killed:
            summary = f"Its process was killed by {record.evidence.ending}. Run it again."
        elif judgement.verdict == "error":
            summary = case_failure(cell.case, cell.reader, judgement.stage, summary)
        else:
            is_other_python = writer["python"].split(".")[:2] != reader["python"].split(".")[:2]
            foreign = saved.holds_bytecode and is_other_python
            cause = cause_of(judgement, record.evidence, foreign_bytecode=foreign)
        return result_of(
            cell,
            judgement.verdict,
            judgement.stage,
            summary,
            differences=judgement.differences,
            cause=cause,
            holds_bytecode=saved.holds_bytecode,
            repeated=snapshots[0].repeated,
            exceptions=record.evidence.exceptions,
            warnings=record.evidence.warnings,
            trace=record.trace,
            output="" if judgement.verdict == "exact" else record.output,
            bad_input=judgement.verdict == "error"
            and judgement.stage != "start"
            and not record.was_killed,
            seconds=round(record.seconds, 3),
        )
