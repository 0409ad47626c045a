"""Cases and golden models that are skipped everywhere, which may take a run's parts to show."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from crossload.matrix.cases import CaseSource
from crossload.matrix.patterns import GOLDEN_PREFIX
from crossload.matrix.plan import Cell, Plan
from crossload.results import CellResult

#: The `writer/reader` pairs that might still run each `case` or `case/golden:NAME`.
Untried = dict[str, list[str]]


def untried_in(
    plan: Plan, cells: list[CellResult], may_meet: Callable[[CaseSource, str], bool]
) -> Untried:
    """`may_meet` says whether an environment that was not asked could meet a case's `requires`."""
    skipped = [cell for cell in cells if cell.verdict == "skipped"]
    subjects = _subjects(skipped) - _subjects(cell for cell in cells if cell.verdict != "skipped")
    ruled_out = {
        reason: {
            (c.case, name) for c in skipped if c.skipped_for == reason for name in c.skipped_in
        }
        for reason in ("requires", "build")
    }

    def may_run(cell: Cell) -> bool:
        return (cell.case.name, cell.writer) not in ruled_out["build"] and all(
            (cell.case.name, name) not in ruled_out["requires"] and may_meet(cell.case, name)
            for name in cell.environments
        )

    pairs = defaultdict(list)
    for cell in plan.labelled_cells if subjects else ():
        for subject in subjects.intersection(_subjects_of(cell.case.name, cell.writer)):
            if may_run(cell):
                pairs[subject].append(f"{cell.writer}/{cell.reader}")
    return {subject: pairs[subject] for subject in sorted(subjects)}


def merge_untried(parts: Iterable[Untried], cells: list[CellResult]) -> Untried:
    ran = _subjects(cell for cell in cells if cell.verdict != "skipped")
    merged: Untried = {}
    for part in parts:
        for subject in part.keys() - ran:
            merged[subject] = sorted({*part[subject]} & {*merged.get(subject, part[subject])})
    return dict(sorted(merged.items()))


def never_run(untried: Untried) -> list[str]:
    findings = []
    for subject in (subject for subject, pairs in untried.items() if not pairs):
        case, _, writer = subject.partition("/")
        if not writer:
            findings.append(
                f"The case {case} is skipped in every environment, so it checks nothing. "
                "Correct its `requires` or its `build`, or remove it."
            )
        elif untried.get(case) != []:
            findings.append(
                f"The golden model {subject} is skipped in every reader. Correct the case's "
                f"`requires`, or run `crossload golden remove {case} "
                f"--from {writer.removeprefix(GOLDEN_PREFIX)}`."
            )
    return findings


def _subjects(cells: Iterable[CellResult]) -> set[str]:
    sources = {(cell.case, cell.writer) for cell in cells}
    return {subject for source in sources for subject in _subjects_of(*source)}


def _subjects_of(case: str, writer: str) -> tuple[str, ...]:
    return (case, f"{case}/{writer}") if writer.startswith(GOLDEN_PREFIX) else (case,)
