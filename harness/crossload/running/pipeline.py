"""One run of a matrix: its cells, their fallbacks, and what was expected of them."""

import functools
import time
from pathlib import Path

import crossload
from crossload.environments import locks
from crossload.environments.store import Environments
from crossload.golden.content_search import modules_named
from crossload.matrix import shards
from crossload.matrix.environment import Environment
from crossload.matrix.plan import Cell, Plan, Selection
from crossload.portable.protocol import MODEL_FOLDER
from crossload.progress import Progress
from crossload.results import EnvironmentResult, Results, Shard
from crossload.running import last_run
from crossload.running.discovery import discover
from crossload.running.review import Review
from crossload.running.session import Options, Session, open_session
from crossload.storage import digest, file_digest
from crossload.verdicts.explaining import Causes
from crossload.verdicts.known_causes import read_causes
from crossload.verdicts.suspects import FindModules


def run(
    plan: Plan,
    selection: Selection,
    options: Options,
    progress: Progress,
    shard: tuple[int, int] | None = None,
) -> Results:
    start = time.perf_counter()
    # Before they are read, so that an edit in between cannot be cached under the later digest.
    files = [
        p.exists() and file_digest(p) for p in (plan.matrix.expected_path, plan.matrix.causes_path)
    ]
    review = Review(plan, selection)
    with open_session(plan, options, progress) as session:
        discover(plan, session, plan.writers_in(selection))
        cells = plan.select(selection)
        taken = shards.take(cells, *shard) if shard else cells
        results = _recall_or_judge(session, review, taken, digest(files))
    if shard:
        results.shard = Shard(*shard, selection=digest([cell.id for cell in cells]))
    results.untried = review.untried(results.cells)
    results.findings = [*results.findings, *review.coverage_findings(results.untried)]
    results.notes = review.notes(results.cells)
    results.require_interpreters = options.require_interpreters
    results.seconds = round(time.perf_counter() - start, 2)
    return results


def _recall_or_judge(session: Session, review: Review, cells: list[Cell], files: str) -> Results:
    plan = review.plan
    read_causes([plan.matrix.causes_path])  # so that a mistake in it shows before anything is built
    session.prepare(cells)
    environments = _describe_environments(plan, session.environments, cells)
    if cache := session.jobs.cache:
        key = digest(plan.matrix.path, review.selection, [cell.id for cell in cells])
        # The current folder decides how a finding spells a path.
        rests_on = plan.inputs, session.inputs_of(cells), environments, files, cache.generation
        inputs = digest(rests_on, Path.cwd())
        if recalled := last_run.recall(cache, key, inputs):
            return recalled

    causes = Causes(plan.matrix.causes_path)
    judged = review.judge(session, cells)
    causes.explain(judged, environments, find_modules=_module_finder(session, cells))
    results = Results(
        crossload=crossload.__version__,
        plan=plan.digest,
        order=plan.order,
        environments=environments,
        findings=[
            *review.pattern_findings(),
            *filter(None, map(review.expected.forbidden_skip, judged)),
        ],
        cells=judged,
    )
    if cache and session.jobs.all_are_remembered:
        last_run.keep(cache, key, inputs, results)
    return results


def _module_finder(session: Session, cells: list[Cell]) -> FindModules:
    """Search each saved file at most once for the same modules, and only when asked."""
    by_file = {(cell.case.name, cell.writer): cell for cell in cells}

    @functools.cache
    def search(case: str, writer: str, modules: frozenset[str]) -> set[str]:
        return modules_named(
            Path(session.model_of(by_file[case, writer]).folder, MODEL_FOLDER), modules
        )

    return lambda cell, modules: search(cell.case, cell.writer, frozenset(modules))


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
            described[name] = EnvironmentResult(
                ready.python, ready.packages, working_trees=list(ready.working_trees)
            )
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
