"""One run: environments, then saves, then loads, then what was expected."""

import contextlib
import functools
import os
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import crossload
from crossload.environments import locks
from crossload.environments.interpreters import clean_variables, guarded_variables
from crossload.environments.store import Environments
from crossload.errors import CrossloadError
from crossload.golden.manifest import GoldenFolder
from crossload.matrix.definition import Environment, Matrix
from crossload.matrix.plan import Cell, Plan, Selection
from crossload.progress import Progress
from crossload.results import CellResult, EnvironmentResult, Results
from crossload.running.cache import Cache
from crossload.running.jobs import Jobs
from crossload.running.loader import Loader, result_of
from crossload.running.pool import Pool
from crossload.running.processes import Isolation, Limits, default_isolation
from crossload.running.saver import Saver
from crossload.running.saving import NotSaved, Save, SavedModel, from_golden
from crossload.running.scratch import scratch_folder
from crossload.verdicts.expected import Expected
from crossload.verdicts.explaining import Causes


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
    #: For a front that asks for one cell at a time.
    keep_workers: bool = False
    #: For other people's files: workers get only an allow-list of environment variables.
    is_guarded: bool = False


def run(
    plan: Plan, selection: Selection, cells: list[Cell], options: Options, progress: Progress
) -> Results:
    """`cells` are those of the selection, or one shard of them."""
    start = time.perf_counter()
    expected, causes = Expected(plan.matrix), Causes(plan.matrix.causes_path)
    with open_session(plan, options, progress) as session:
        results = session.judge(cells, may_fall_back=not selection.loaders)
        results += _try_fallbacks(session, selection, dict(zip(cells, results, strict=True)))
    for result in results:
        expected.review(result)
    environments = _describe_environments(plan, session.environments, cells)
    causes.explain(results, environments)
    return Results(
        crossload=crossload.__version__,
        plan=plan.digest,
        order=plan.order,
        environments=environments,
        findings=expected.findings(plan.all_ids),
        notes=plan.notes,
        require_interpreters=options.require_interpreters,
        seconds=round(time.perf_counter() - start, 2),
        cells=results,
    )


def _try_fallbacks(
    session: "Session", selection: Selection, judged: dict[Cell, CellResult]
) -> list[CellResult]:
    ran = {cell.id for cell in judged}
    natives = {
        fallback: result
        for cell, result in judged.items()
        if result.is_judged and result.verdict != "exact"
        for fallback in selection.fallbacks_of(cell)
        if fallback.id not in ran
    }
    results = session.judge(list(natives), title="trying fallbacks")
    for native, result in zip(natives.values(), results, strict=True):
        result.is_fallback = True
        native.fallbacks = {**native.fallbacks, result.loader: result.verdict}
    return results


@contextlib.contextmanager
def open_session(
    source: Plan | Matrix, options: Options, progress: Progress
) -> Iterator["Session"]:
    """A bare matrix is for cases that lie in no cases folder."""
    plan, matrix = (source, source.matrix) if isinstance(source, Plan) else (None, source)
    limits = Limits(options.timeout or matrix.timeout, options.memory or matrix.memory)
    with Environments(matrix, progress) as environments, scratch_folder() as scratch:
        variables = guarded_variables(scratch) if options.is_guarded else clean_variables()
        with Pool(
            scratch, options.jobs, options.isolation, variables, options.keep_workers
        ) as pool:
            cache = Cache() if options.use_cache else None
            names = [case.name for case in plan.cases] if plan else []
            jobs = Jobs(environments, pool, cache, limits, names, progress)
            yield Session(plan.golden if plan else {}, jobs, scratch)
            try:
                environments.check_unchanged()
            except CrossloadError:
                if cache:
                    cache.take_back()
                raise


class Session:
    """Built environments and warm workers, for as many batches of cells as a front has."""

    def __init__(self, golden: dict[str, GoldenFolder], jobs: Jobs, scratch: Path) -> None:
        self.environments = jobs.environments
        self.saver = Saver(jobs, scratch, jobs.progress)
        self.jobs = jobs
        self.scratch = scratch
        self._loader = Loader(jobs)
        self._golden = functools.cache(lambda name, case: from_golden(golden[name], case))
        self._reason_to_skip = functools.cache(self._find_reason_to_skip)

    def load(self, cells: dict[Cell, SavedModel], title: str = "loading") -> dict[Cell, CellResult]:
        """For models that were saved some other way than by their cell's writer."""
        hits = {
            cell: hit for cell, saved in cells.items() if (hit := self._loader.cached(cell, saved))
        }
        return hits | self._loader.load(
            title, {c: s for c, s in cells.items() if c not in hits}, ()
        )

    def judge(
        self, cells: list[Cell], *, title: str = "loading", may_fall_back: bool = False
    ) -> list[CellResult]:
        possible = [
            cell for cell in cells if all(map(self.environments.is_available, cell.environments))
        ]
        self.environments.prepare(
            dict.fromkeys(name for cell in possible for name in cell.environments)
        )
        results = {cell: self._without_a_worker(cell) for cell in cells}
        pending = [cell for cell, result in results.items() if result is None]
        self.saver.save(
            (Save(cell.case, cell.writer) for cell in pending if not cell.is_golden),
            needed_later={self.jobs.worker(cell.case, cell.reader) for cell in pending},
        )
        results.update({cell: self._without_a_worker(cell) for cell in pending})
        saved = {cell: self._saved(cell) for cell in pending if results[cell] is None}
        to_load = {cell: model for cell, model in saved.items() if isinstance(model, SavedModel)}
        again = {
            self.jobs.worker(c.case, c.reader) for c in pending if may_fall_back and c.case.loaders
        }
        loaded = self._loader.load(title, to_load, needed_later=again)
        return [results[cell] or loaded[cell] for cell in cells]

    def model_of(self, cell: Cell) -> SavedModel:
        """The file behind a cell that was judged, made again if the cache has lost it."""
        self.saver.save([Save(cell.case, cell.writer)] * (not cell.is_golden))
        saved = self._saved(cell)
        assert isinstance(saved, SavedModel)
        return saved

    def _without_a_worker(self, cell: Cell) -> CellResult | None:
        if reason := self._reason_to_skip(cell.case.requires, cell.environments):
            return result_of(cell, "skipped", "plan", reason)
        saved = self._saved(cell)
        if not isinstance(saved, NotSaved):
            return self._loader.cached(cell, saved) if saved else None
        return result_of(
            cell,
            "skipped" if saved.is_skip else "error",
            saved.stage,
            saved.summary,
            exceptions=saved.exceptions,
            trace=saved.trace,
            output=saved.output,
            bad_input=saved.is_case_at_fault,
        )

    def _saved(self, cell: Cell) -> SavedModel | NotSaved | None:
        if cell.is_golden:
            return self._golden(cell.writer, cell.case.name)
        return self.saver.known(Save(cell.case, cell.writer))

    def _find_reason_to_skip(self, requires: tuple[str, ...], names: tuple[str, ...]) -> str:
        for name in names:
            if name in self.environments.missing:
                return f"{name} cannot be had on this machine"
        for name in names:
            if lacking := self.environments.ready[name].lacks(requires):
                return f"{name} does not meet {lacking}"
        return ""


def _describe_environments(
    plan: Plan, environments: Environments, cells: list[Cell]
) -> dict[str, EnvironmentResult]:
    described = {}
    baseline: Environment | None = None
    for environment in plan.matrix.environments:
        name = environment.name
        if missing := environments.missing.get(name):
            described[name] = EnvironmentResult(missing=f"{missing.problem} {missing.next_step}")
        elif ready := environments.ready.get(name):
            described[name] = EnvironmentResult(ready.python, ready.packages)
            if baseline and not environment.is_locked:
                before = locks.read_lock(plan.matrix.lock_path(baseline))[1]
                described[name].moved = locks.moves(before, environments.pins[name])
                described[name].moved_since = baseline.name
        if environment.is_locked and plan.matrix.lock_path(environment).exists():
            baseline = environment
    for name in sorted({cell.writer for cell in cells if cell.is_golden}):
        first = plan.golden[name].manifest.provenance[0]
        described[name] = EnvironmentResult(first.python, first.packages)
    return described
