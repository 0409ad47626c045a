"""One run of a matrix: its cells, their fallbacks, and what was expected of them."""

import time
from pathlib import Path

import crossload
from crossload.environments import locks
from crossload.environments.store import Environments
from crossload.matrix.definition import Environment
from crossload.matrix.plan import Cell, Plan, Selection
from crossload.progress import Progress
from crossload.results import CellResult, EnvironmentResult, Results
from crossload.running import last_run
from crossload.running.session import Options, Session, open_session
from crossload.storage import digest, file_digest
from crossload.verdicts.expected import Expected
from crossload.verdicts.explaining import Causes


def run(
    plan: Plan, selection: Selection, cells: list[Cell], options: Options, progress: Progress
) -> Results:
    """`cells` are those of the selection, or one shard of them."""
    start = time.perf_counter()
    with open_session(plan, options, progress) as session:
        results = _recall_or_judge(session, plan, selection, cells)
    results.notes, results.require_interpreters = plan.notes, options.require_interpreters
    results.seconds = round(time.perf_counter() - start, 2)
    return results


def _recall_or_judge(
    session: Session, plan: Plan, selection: Selection, cells: list[Cell]
) -> Results:
    # Read first, so that a mistake in either file shows before anything is built.
    files = [
        p.exists() and file_digest(p) for p in (plan.matrix.expected_path, plan.matrix.causes_path)
    ]
    expected, causes = Expected(plan.matrix), Causes(plan.matrix.causes_path)
    session.prepare(cells)
    environments = _describe_environments(plan, session.environments, cells)
    if cache := session.jobs.cache:
        key = digest(plan.matrix.path, selection, [cell.id for cell in cells])
        # The current folder decides how a finding spells a path.
        inputs = digest(plan.inputs, session.inputs_of(cells), environments, files, Path.cwd())
        if recalled := last_run.recall(cache, key, inputs):
            return recalled

    judged = session.judge(cells, may_fall_back=not selection.loaders)
    judged += _try_fallbacks(session, selection, dict(zip(cells, judged, strict=True)))
    for result in judged:
        expected.review(result)
    causes.explain(judged, environments)
    results = Results(
        crossload=crossload.__version__,
        plan=plan.digest,
        order=plan.order,
        environments=environments,
        findings=expected.findings(plan.all_ids),
        cells=judged,
    )
    if cache and session.jobs.all_are_remembered:
        last_run.keep(cache, key, inputs, results)
    return results


def _try_fallbacks(
    session: Session, selection: Selection, judged: dict[Cell, CellResult]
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
