"""Run cells: build environments, save models, load them."""

import contextlib
import functools
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from crossload.environments.commands import (
    clean_variables,
    guarded_variables,
    significant,
    with_empty_home,
)
from crossload.environments.store import Environments
from crossload.errors import CrossloadError
from crossload.golden.manifest import GoldenFolder
from crossload.matrix.definition import Matrix
from crossload.matrix.plan import Cell, Plan
from crossload.portable.protocol import NONDEFAULT
from crossload.progress import Progress
from crossload.results import CellResult
from crossload.running.cache import Cache
from crossload.running.ci import in_ci
from crossload.running.jobs import Jobs
from crossload.running.loader import Loader, result_of
from crossload.running.pool import Pool
from crossload.running.processes import Isolation, Limits, default_isolation
from crossload.running.saving import NotSaved, Save, SavedModel, Saver, from_golden
from crossload.running.traits import TraitFinder
from crossload.storage import digest
from crossload.storage.own_folders import scratch_folder


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclass(frozen=True)
class Options:
    jobs: int = field(default_factory=_cores)
    timeout: float | None = None
    memory: int | None = None
    isolation: Isolation = field(default_factory=default_isolation)
    use_cache: bool = True
    require_interpreters: bool = field(default_factory=in_ci)
    #: For a caller that asks for one cell at a time.
    keep_workers: bool = False
    #: For other people's files: workers get only an allow-list of environment variables.
    is_guarded: bool = False
    #: The variables that they get all the same.
    passed_variables: tuple[str, ...] = ()
    make_pool: Callable[..., Pool] = Pool


@contextlib.contextmanager
def open_session(
    source: Plan | Matrix, options: Options, progress: Progress
) -> Iterator["Session"]:
    """A bare matrix is for cases that are not in a cases folder."""
    plan, matrix = (source, source.matrix) if isinstance(source, Plan) else (None, source)
    limits = Limits(options.timeout or matrix.timeout, options.memory or matrix.memory)
    with Environments(matrix, progress) as environments, scratch_folder() as scratch:
        inherited = guarded_variables() if options.is_guarded else clean_variables()
        variables = with_empty_home(inherited, scratch) if options.is_guarded else inherited
        passed = {name: os.environ[name] for name in options.passed_variables if name in os.environ}
        inherited, variables = inherited | passed, variables | passed
        with options.make_pool(
            scratch, options.jobs, options.isolation, variables, options.keep_workers
        ) as pool:
            cache = Cache() if options.use_cache else None
            names = [case.name for case in plan.declared] if plan else []
            jobs = Jobs(
                environments, pool, cache, limits, names, progress, digest(significant(inherited))
            )
            yield Session(plan.golden if plan else {}, jobs, scratch)
            try:
                environments.check_unchanged()
            except CrossloadError:
                if cache:
                    cache.take_back()
                raise


class Session:
    """Built environments and warm workers, for as many batches of cells as the caller has."""

    def __init__(self, golden: dict[str, GoldenFolder], jobs: Jobs, scratch: Path) -> None:
        self.environments = jobs.environments
        self.saver = Saver(jobs, scratch, jobs.progress)
        self.jobs = jobs
        self.scratch = scratch
        self._loader = Loader(jobs, self.saver)
        self._golden = functools.cache(lambda name, case: from_golden(golden[name], case))
        self._golden_folders = golden
        self.traits = TraitFinder(jobs)
        self._lacking = functools.cache(self.traits.lacking)

    def load(self, cells: dict[Cell, SavedModel], title: str = "loading") -> dict[Cell, CellResult]:
        """For models that were saved some other way than by their cell's writer."""
        hits = {
            cell: hit for cell, saved in cells.items() if (hit := self._loader.cached(cell, saved))
        }
        return hits | self._loader.load(
            title, {c: s for c, s in cells.items() if c not in hits}, ()
        )

    def forget_cases(self) -> None:
        """Free what is kept for each case so far, when none of them will be asked for again."""
        self.saver.forget()
        self._loader.evidence.forget()
        self.jobs.forget_cases()

    def prepare(self, cells: list[Cell]) -> None:
        needs = dict.fromkeys(cell.environments for cell in cells)
        possible = [names for names in needs if all(map(self.environments.is_available, names))]
        self.environments.prepare(dict.fromkeys(name for names in possible for name in names))

    def inputs_of(self, cells: list[Cell]) -> list[object]:
        """What their results rest on, besides the plan and the files that their jobs read."""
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
        self.traits.ask(
            (cell.case, name)
            for cell in cells
            if cell.case.has_unread_base
            for name in cell.environments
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
        return [self._with_origin(cell, results[cell] or loaded[cell]) for cell in cells]

    def _with_origin(self, cell: Cell, result: CellResult) -> CellResult:
        result.suite = self.traits.of(cell.case, cell.reader).suite
        if cell.case.discover and cell.case.variant:
            result.estimator = cell.case.variant.partition(NONDEFAULT)[0]
        result.is_own_file = result.is_judged and (
            self._is_own_golden_model(cell) if cell.is_golden else cell.writer == cell.reader
        )
        return result

    def _is_own_golden_model(self, cell: Cell) -> bool:
        """An environment such as a working tree keeps its name while its versions move on."""
        manifest = self._golden_folders[cell.writer].manifest
        if manifest.environment != cell.reader:
            return False
        made = manifest.provenance[manifest.cases[cell.case.name].provenance]
        reader = self.environments.ready[cell.reader]
        # Another machine may have another patch release of Python, and packages for its platform.
        shared = made.packages.keys() & reader.packages.keys()
        return made.python.split(".")[:2] == reader.python.split(".")[:2] and all(
            made.packages[name] == reader.packages[name] for name in shared
        )

    def model_of(self, cell: Cell) -> SavedModel:
        """The file behind a cell that was judged, made again if the cache has lost it."""
        if not cell.is_golden:
            self.saver.save([Save(cell.case, cell.writer)])
        saved = self._saved(cell)
        assert isinstance(saved, SavedModel)
        return saved

    def _without_a_worker(self, cell: Cell) -> CellResult | None:
        if skipped := self._skipped(cell):
            return skipped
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
            skipped_for="build" if saved.is_skip else "",
            skipped_in=[cell.writer] if saved.is_skip else [],
        )

    def _saved(self, cell: Cell) -> SavedModel | NotSaved | None:
        if cell.is_golden:
            return self._golden(cell.writer, cell.case.name)
        return self.saver.known(Save(cell.case, cell.writer))

    def _skipped(self, cell: Cell) -> CellResult | None:
        names = dict.fromkeys(cell.environments)
        if found := [name for name in names if name in self.environments.missing]:
            why, summary = "missing", f"{found[0]} is not available on this machine"
        elif found := [name for name in names if self._lacking(cell.case, name)]:
            lacking = self._lacking(cell.case, found[0])
            why, summary = "requires", f"{found[0]} does not meet {lacking}"
        else:
            return None
        return result_of(cell, "skipped", "plan", summary, skipped_for=why, skipped_in=found)
