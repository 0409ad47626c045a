"""One run: environments, then saves, then loads, then verdicts."""

import contextlib
import functools
import os
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import crossload
from crossload.environments.installed import ReadyEnvironment
from crossload.environments.store import Environments
from crossload.matrix.cases import CaseSource
from crossload.matrix.plan import Cell, Plan
from crossload.matrix.requirements import unmet
from crossload.portable.journal import MODEL_FOLDER
from crossload.progress import Progress
from crossload.results import CellResult, EnvironmentResult, Outcome, Results
from crossload.running.cache import Cache, own_digest
from crossload.running.job_records import JobRecord
from crossload.running.pool import Pool, Task, WorkerKey
from crossload.running.processes import Isolation, Limits, default_isolation
from crossload.running.saving import NotSaved, Save, SavedModel, case_failure, collect
from crossload.running.scratch import scratch_folder
from crossload.storage import digest
from crossload.verdicts.causes import cause_of
from crossload.verdicts.classify import judge
from crossload.verdicts.expected import Expected
from crossload.verdicts.snapshots import read_snapshot

#: Training a model takes longer than loading it.
_SAVE_TIME_FACTOR = 5


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_ci() -> bool:
    return os.environ.get("CI", "").lower() not in ("", "0", "false")


@dataclass(frozen=True)
class Options:
    jobs: int = field(default_factory=_cores)
    timeout: float | None = None
    memory: int | None = None
    isolation: Isolation = field(default_factory=default_isolation)
    use_cache: bool = True
    require_interpreters: bool = field(default_factory=in_ci)


def run(plan: Plan, cells: list[Cell], options: Options, progress: Progress) -> Results:
    start = time.perf_counter()
    expected = Expected(plan.matrix)
    with open_session(plan, options, progress) as session:
        results = session.judge(cells)
    for result in results:
        expected.review(result)
    return Results(
        crossload=crossload.__version__,
        plan=plan.digest,
        order=[environment.name for environment in plan.matrix.environments],
        environments=session.describe_environments(),
        findings=expected.findings([cell.id for cell in plan.all_cells]),
        require_interpreters=options.require_interpreters,
        seconds=round(time.perf_counter() - start, 2),
        cells=results,
    )


@contextlib.contextmanager
def open_session(plan: Plan, options: Options, progress: Progress) -> Iterator["Session"]:
    with (
        Environments(plan.matrix, progress) as environments,
        scratch_folder() as scratch,
        Pool(scratch, options.jobs, options.isolation) as pool,
    ):
        yield Session(plan, options, progress, environments, pool, scratch)


class Session:
    """Built environments and warm workers, for as many batches of cells as a front has."""

    def __init__(
        self,
        plan: Plan,
        options: Options,
        progress: Progress,
        environments: Environments,
        pool: Pool,
        scratch: Path,
    ) -> None:
        self._plan = plan
        self._options = options
        self._progress = progress
        self._environments = environments
        self._pool = pool
        self._cache = Cache() if options.use_cache else None
        self._saves_folder = (self._cache.folder if self._cache else scratch) / "saves"
        self._limits = Limits(
            options.timeout or plan.matrix.timeout, options.memory or plan.matrix.memory
        )
        self._saved: dict[Save, SavedModel | NotSaved] = {}
        self._results: dict[str, CellResult] = {}
        self._unmet = functools.cache(self._unmet_requirement)

    def judge(self, cells: list[Cell]) -> list[CellResult]:
        available = self._environments.is_available
        possible = [cell for cell in cells if available(cell.reader) and available(cell.writer)]
        self._environments.prepare({n for cell in possible for n in (cell.writer, cell.reader)})
        pending = [cell for cell in cells if not self._settle_if_skipped(cell)]
        pending = [cell for cell in pending if not self._settle_from_cache(cell)]

        saves = dict.fromkeys(Save(cell.case, cell.writer) for cell in pending)
        readers = {self._worker(cell.case, cell.reader) for cell in pending}
        self._run("saving", [s for s in saves if not self._has_intact(s)], self._save_task, readers)
        pending = [cell for cell in pending if not self._settle_from_cache(cell)]
        self._run("loading", pending, self._load_task, set())
        return [self._results.pop(cell.id) for cell in cells]

    def describe_environments(self) -> dict[str, EnvironmentResult]:
        described = {}
        for name in (environment.name for environment in self._plan.matrix.environments):
            if ready := self._environments.ready.get(name):
                described[name] = EnvironmentResult(ready.python, ready.packages)
            elif missing := self._environments.missing.get(name):
                described[name] = EnvironmentResult(
                    missing=f"{missing.problem} {missing.next_step}"
                )
        return described

    def _run(
        self, title: str, items: list[Any], make_task: Callable[..., Task], keep: set[WorkerKey]
    ) -> None:
        if items:
            with self._progress.step(title, total=len(items)) as advance:
                self._pool.run([make_task(item, advance) for item in items], keep)

    def _settle(
        self, cell: Cell, verdict: Outcome, stage: str, summary: str, **more: Any
    ) -> CellResult:
        more.setdefault("differences", [])
        names = (cell.id, cell.case.name, cell.writer, cell.reader, cell.loader)
        self._results[cell.id] = CellResult(*names, verdict, stage, summary, **more)
        return self._results[cell.id]

    def _settle_if_skipped(self, cell: Cell) -> bool:
        names = (cell.reader, cell.writer)
        reasons = [
            f"the Python of {n} is missing" for n in names if n in self._environments.missing
        ]
        reasons = reasons or [
            reason for n in names if (reason := self._unmet(cell.case.requires, n))
        ]
        if reasons:
            self._settle(cell, "skipped", "plan", reasons[0])
        return bool(reasons)

    def _unmet_requirement(self, requires: tuple[str, ...], name: str) -> str:
        environment = self._environments.ready[name]
        lacking = unmet(requires, environment.python, environment.packages)
        return f"{name} does not meet {lacking}" if lacking else ""

    def _settle_from_cache(self, cell: Cell) -> bool:
        saved = self._known_save(Save(cell.case, cell.writer))
        if isinstance(saved, NotSaved):
            self._settle(
                cell,
                "skipped" if saved.is_skip else "error",
                saved.stage,
                saved.summary,
                exceptions=saved.exceptions,
                trace=saved.trace,
                output=saved.output,
                bad_input=not saved.is_skip and saved.stage != "start",
            )
        elif (
            saved
            and self._cache
            and (hit := self._cache.get(self._cell_key(cell, saved), CellResult))
        ):
            hit.cached = True
            self._results[cell.id] = hit
        return cell.id in self._results

    def _known_save(self, save: Save) -> SavedModel | NotSaved | None:
        if save not in self._saved and self._cache:
            key = self._job_key(save.case, save.writer)
            if hit := self._cache.get(key, SavedModel) or self._cache.get(key, NotSaved):
                self._saved[save] = hit
        return self._saved.get(save)

    def _has_intact(self, save: Save) -> bool:
        saved = self._known_save(save)
        return isinstance(saved, SavedModel) and saved.is_intact()

    def _job_key(self, case: CaseSource, name: str) -> str:
        environment = self._environments.ready[name]
        setting = (own_digest(), self._options.isolation, self._limits.seconds, self._limits.memory)
        return digest(setting, str(case.file), case.digest, name, environment.fingerprint)

    def _cell_key(self, cell: Cell, saved: SavedModel) -> str:
        writer = self._environments.ready[cell.writer].fingerprint
        return digest(self._job_key(cell.case, cell.reader), cell.id, saved.digest, writer)

    def _remember(
        self, key: str, value: object, record: JobRecord, case: CaseSource, name: str
    ) -> None:
        # A case that was edited during the run is no longer the one that the key was made from.
        if self._cache and case.file.stat().st_mtime_ns == case.modified_ns:
            self._cache.put(key, value, record, self._environments.ready[name], case.file)

    def _worker(self, case: CaseSource, name: str) -> WorkerKey:
        return self._environments.ready[name], case.warm_up

    def _request(self, case: CaseSource, action: str, **more: str) -> dict[str, Any]:
        where = {
            "folder": str(case.file.parent),
            "module": case.file.stem,
            "class": case.class_name,
        }
        known = [other.name for other in self._plan.cases]
        return {"action": action, "case": {**where, "known": known}, **more}

    def _save_task(self, save: Save, advance: Callable[[str], None]) -> Task:
        def finish(folder: Path, record: JobRecord) -> None:
            saved = self._saved[save] = collect(save, folder, record, self._saves_folder)
            if isinstance(saved, SavedModel) or saved.is_skip:
                key = self._job_key(save.case, save.writer)
                self._remember(key, saved, record, save.case, save.writer)
            advance(f"{save.case.name} in {save.writer}")

        limits = Limits(self._limits.seconds * _SAVE_TIME_FACTOR, self._limits.memory)
        worker = self._worker(save.case, save.writer)
        return Task(worker, self._request(save.case, "save"), limits, finish)

    def _load_task(self, cell: Cell, advance: Callable[[str], None]) -> Task:
        saved = self._saved[Save(cell.case, cell.writer)]
        assert isinstance(saved, SavedModel)

        def finish(folder: Path, record: JobRecord) -> None:
            result = self._judge_load(cell, saved, folder, record)
            if result.is_judged:
                self._remember(self._cell_key(cell, saved), result, record, cell.case, cell.reader)
            advance(cell.id)

        request = self._request(cell.case, "load", saved=saved.folder)
        files = Path(saved.folder, MODEL_FOLDER)
        return Task(self._worker(cell.case, cell.reader), request, self._limits, finish, files)

    def _judge_load(
        self, cell: Cell, saved: SavedModel, folder: Path, record: JobRecord
    ) -> CellResult:
        writer, reader = (
            _versions(self._environments.ready[n]) for n in (cell.writer, cell.reader)
        )
        snapshots = read_snapshot(Path(saved.folder)), read_snapshot(folder)
        judgement = judge(*snapshots, record.evidence, writer, reader)
        summary, cause = judgement.summary, ""
        if judgement.verdict == "error":
            summary = case_failure(cell.case, cell.reader, judgement.stage, summary)
        else:
            is_other_python = writer["python"].split(".")[:2] != reader["python"].split(".")[:2]
            foreign = saved.holds_bytecode and is_other_python
            cause = cause_of(judgement, record.evidence, foreign_bytecode=foreign)
        is_exact = judgement.verdict == "exact"
        return self._settle(
            cell,
            judgement.verdict,
            judgement.stage,
            summary,
            differences=judgement.differences,
            cause=cause,
            exceptions=record.evidence.exceptions,
            warnings=record.evidence.warnings,
            trace=record.trace,
            output="" if is_exact else record.output,
            bad_input=judgement.verdict == "error" and judgement.stage != "start",
            seconds=round(record.seconds, 3),
        )


def _versions(environment: ReadyEnvironment) -> dict[str, str]:
    return {**environment.packages, "python": environment.python}
