"""Environments, then saves, then loads: what every front asks cells of."""

import contextlib
import functools
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from crossload.environments.interpreters import clean_variables, guarded_variables
from crossload.environments.store import Environments
from crossload.errors import CrossloadError
from crossload.golden.manifest import GoldenFolder
from crossload.matrix.definition import Matrix
from crossload.matrix.plan import Cell, Plan
from crossload.progress import Progress
from crossload.results import CellResult
from crossload.running.cache import Cache
from crossload.running.jobs import Jobs
from crossload.running.loader import Loader, result_of
from crossload.running.pool import Pool
from crossload.running.processes import Isolation, Limits, default_isolation
from crossload.running.saver import Saver
from crossload.running.saving import NotSaved, Save, SavedModel, from_golden
from crossload.running.scratch import scratch_folder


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

    def prepare(self, cells: list[Cell]) -> None:
        needs = dict.fromkeys(cell.environments for cell in cells)
        possible = [names for names in needs if all(map(self.environments.is_available, names))]
        self.environments.prepare(dict.fromkeys(name for names in possible for name in names))

    def inputs_of(self, cells: list[Cell]) -> list[object]:
        """What their results rest on, besides the plan and the modules that their jobs import."""
        golden = dict.fromkeys((cell.writer, cell.case.name) for cell in cells if cell.is_golden)
        return [
            self.jobs.setting,
            sorted((name, ready.fingerprint) for name, ready in self.environments.ready.items()),
            [self._golden(*names) for names in golden],
        ]

    def judge(
        self, cells: list[Cell], *, title: str = "loading", may_fall_back: bool = False
    ) -> list[CellResult]:
        self.prepare(cells)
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
