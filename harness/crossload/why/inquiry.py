"""One inquiry, from a cell's id to its answer."""

from pathlib import Path

import msgspec

from crossload.errors import BadInput, CrossloadError
from crossload.matrix.plan import Cell, Plan, Selection
from crossload.progress import Progress
from crossload.running.session import Options, open_session
from crossload.verdicts.snapshots import read_snapshot
from crossload.why.laboratory import Laboratory
from crossload.why.reproduction import write_reproduction
from crossload.why.search import Culprit, search

FORMAT = 1


class Experiment(msgspec.Struct):
    moves: dict[str, str]
    outcome: str
    result: str


class Answer(msgspec.Struct, kw_only=True):
    format: int = FORMAT
    cell: str
    verdict: str
    summary: str
    culprits: list[Culprit] = []
    notes: list[str] = []
    experiments: list[Experiment] = []
    builds: int = 0
    disk: int = 0
    #: Each file's text, by its name.
    reproduction: dict[str, str] = {}
    reproduction_confirmed: bool = False

    @property
    def is_settled(self) -> bool:
        return self.verdict == "exact" or (
            len(self.culprits) == 1 and self.culprits[0].undecided == []
        )


def why(
    plan: Plan, pattern: str, options: Options, max_builds: int, max_disk: int, progress: Progress
) -> Answer:
    cell = _one_cell(plan, pattern)
    with open_session(plan, options, progress) as session:
        (failure,) = session.judge([cell])
        if not failure.is_judged:
            kind = BadInput if failure.bad_input or failure.verdict == "skipped" else CrossloadError
            raise kind(
                f"{cell.id} has no verdict: {failure.summary}", "Choose a cell that was judged."
            )
        answer = Answer(cell=cell.id, verdict=failure.verdict, summary=failure.summary)
        if failure.verdict == "exact":
            return answer
        saved = session.model_of(cell)
        laboratory = Laboratory(plan, session, cell, saved, failure, progress)
        laboratory.max_builds, laboratory.max_disk = max_builds, max_disk
        evidence = "\n".join(
            [failure.summary, failure.trace, *(e.traceback for e in failure.exceptions)]
        )
        found = search(laboratory, evidence, set(cell.case.warm_up.requires))
        answer.culprits, answer.notes = found.culprits, found.notes
        answer.experiments = [Experiment(t.moves, t.outcome, t.told) for t in laboratory.trials]
        answer.builds, answer.disk = laboratory.builds, laboratory.disk
        if found.good and found.bad:
            with progress.step("trying the reproduction"):
                answer.reproduction, answer.reproduction_confirmed = write_reproduction(
                    cell,
                    failure,
                    read_snapshot(Path(saved.folder)),
                    laboratory.trials[0],
                    found.good,
                    found.bad,
                )
    return answer


def _one_cell(plan: Plan, pattern: str) -> Cell:
    whole = f"{pattern}/native" if pattern.count("/") == 2 else pattern
    cells = plan.select(Selection(patterns=(whole,)))
    if len(cells) > 1:
        raise BadInput(
            f"{pattern!r} matches {len(cells)} cells.", f"Name one, such as {cells[0].id}."
        )
    return cells[0]
