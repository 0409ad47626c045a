"""`why`: find the package and the release that broke one cell."""

from pathlib import Path

import msgspec

from crossload.commands.debug import one_cell
from crossload.commands.why.experiments import Experiments
from crossload.commands.why.reproduction import write_reproduction
from crossload.commands.why.search import Culprit, search
from crossload.errors import BadInput, CrossloadError
from crossload.matrix.plan import Plan
from crossload.progress import Progress
from crossload.running.session import Options, open_session
from crossload.verdicts.snapshots import read_snapshot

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
        return self.verdict == "exact" or (len(self.culprits) == 1 and self.culprits[0].is_settled)


def why(
    plan: Plan, pattern: str, options: Options, max_builds: int, max_disk: int, progress: Progress
) -> Answer:
    cell = one_cell(plan, pattern, progress)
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
        if not saved.versions.get("python"):
            answer.notes = [
                "The file was imported without its writer's versions, so there is nothing to "
                "move from. Import it again with them."
            ]
            return answer
        experiments = Experiments(plan, session, cell, saved, failure, progress)
        experiments.max_builds, experiments.max_disk = max_builds, max_disk
        evidence = "\n".join(
            [failure.summary, failure.trace, *(e.traceback for e in failure.exceptions)]
        )
        found = search(experiments, evidence, set(cell.case.warm_up.requires))
        answer.culprits, answer.notes = found.culprits, found.notes
        answer.experiments = [Experiment(t.moves, t.outcome, t.result) for t in experiments.trials]
        answer.builds, answer.disk = experiments.builds, experiments.disk
        if found.good and found.bad:
            baseline = experiments.trials[0]
            writer = baseline if baseline.environment else found.good
            with progress.step("trying the reproduction"):
                answer.reproduction, answer.reproduction_confirmed = write_reproduction(
                    cell,
                    failure,
                    read_snapshot(Path(saved.folder)),
                    None if found.is_round_trip else writer,
                    found.good,
                    found.bad,
                )
    return answer
