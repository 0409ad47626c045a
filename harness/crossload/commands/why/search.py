"""Find the smallest change that gives the failure, then bisect to the first bad release."""

import re
from dataclasses import dataclass, field

import msgspec

from crossload.commands.why.commits import CommitSearch, FirstBad
from crossload.commands.why.experiments import Experiments, Moves, OverBudget, Trial
from crossload.commands.why.versions import (
    ABSENT,
    COMMIT,
    PYTHON,
    VARIABLE,
    WORKING_TREE,
    is_from_source,
    is_gpu_runtime,
)

_UNKNOWN = "unknown"


class Culprit(msgspec.Struct):
    package: str
    last_good: str
    first_bad: str
    #: Releases between the two that gave no clear result; None where they were never listed.
    undecided: list[str] | None = None
    #: Where its commits were bisected.
    commit: FirstBad | msgspec.UnsetType = msgspec.UNSET

    @property
    def is_settled(self) -> bool:
        return (self.commit or self).undecided == []


@dataclass
class Findings:
    culprits: list[Culprit] = field(default_factory=list)
    good: Trial | None = None
    bad: Trial | None = None
    #: Whether the failure shows in an environment that loads its own file.
    is_round_trip: bool = False
    notes: list[str] = field(default_factory=list)


def search(experiments: Experiments, evidence: str, required: set[str]) -> Findings:
    """`evidence` and `required` only set the order of the experiments."""
    found = Findings()
    try:
        baseline = experiments.run_baseline()
        if baseline.outcome in ("bad", "untried"):
            _without_a_good_writer(experiments, baseline, found)
            return found
        found.good = baseline
        _minimise(experiments, _suspects(experiments, evidence, required), found)
        for culprit in found.culprits:
            _bisect(experiments, culprit, found)
        for culprit in found.culprits:
            if culprit.package in experiments.histories:
                others = {c.package: c.first_bad for c in found.culprits if c is not culprit}
                _bisect_commits(experiments, culprit, others, found)
    except OverBudget:
        found.notes.append(
            "The budget ran out. --max-builds and --max-disk raise it; what was built is reused."
        )
    if len(found.culprits) > 1:
        found.notes.append("No single one of these changes was shown to cause the failure.")
    return found


def _without_a_good_writer(experiments: Experiments, baseline: Trial, found: Findings) -> None:
    """A package's own history may still have a good commit, with all else held as it fails."""
    found.is_round_trip = baseline.outcome == "bad"
    failing = experiments.start if found.is_round_trip else experiments.end
    where = "fails in the same way" if found.is_round_trip else "cannot be built again"
    names = [name for name in experiments.histories if is_from_source(failing.get(name, ""))]
    if not names:
        found.notes.append(f"The writer's own environment {where}, so no change can be blamed.")
        return
    found.notes.append(f"The writer's own environment {where}, so only commits were tried.")
    others = {
        name: failing.get(name, ABSENT)
        for name in {**experiments.start, **failing}
        if failing.get(name) != experiments.start.get(name) and not is_gpu_runtime(name)
    }
    moves = {**others, **{name: failing[name] for name in names}}
    found.bad = experiments.run(moves, saves_too=found.is_round_trip)
    if found.bad.outcome != "bad":
        found.notes.append("A new environment does not give this failure, so none can be blamed.")
        return
    for name in names:
        found.culprits = [Culprit(name, _UNKNOWN, failing[name])]
        _bisect_commits(experiments, found.culprits[0], others, found)
        if found.good:
            return
    found.culprits = []


def _bisect_commits(
    experiments: Experiments, culprit: Culprit, others: Moves, found: Findings
) -> None:
    name, history = culprit.package, experiments.histories[culprit.package]

    def commit_of(version: str, *, is_last: bool) -> str:
        if is_from_source(version):
            return history.commit(version.removeprefix(COMMIT).replace(WORKING_TREE, "HEAD"))
        if version in (ABSENT, _UNKNOWN):
            return ""
        if tagged := history.commit_of_version(version):
            return tagged
        stating = history.commits_stating(version)
        if not stating:
            found.notes.append(
                f"No tag names {name} {version}, and no commit states that version. Run `git fetch "
                "--tags`, or tag the release's commit, and ask again."
            )
        # Each end is tested, so the widest range that it may lie in is safe.
        return stating[is_last] if stating else ""

    def attempt(commit: str) -> Trial:
        return experiments.run({**others, name: COMMIT + commit}, saves_too=found.is_round_trip)

    tip, start = (
        commit_of(culprit.first_bad, is_last=True),
        commit_of(culprit.last_good, is_last=False),
    )
    is_below_tree = culprit.first_bad == WORKING_TREE
    # Where the reader is the older one, the first bad commit is not among its ancestors.
    is_backwards = start and start != tip and history.common_ancestor(start, tip) == tip
    if not tip or culprit.last_good == ABSENT or (is_backwards and not is_below_tree):
        return
    search = CommitSearch(history, attempt, found.notes)
    try:
        search.run(tip, start, is_below_tree=is_below_tree)
    finally:
        result = search.result()
        # A release stays the answer unless its commits give a better one.
        is_better = result.undecided is not None or is_from_source(culprit.first_bad)
        if is_below_tree or (result.hash and is_better):
            culprit.commit = result
            found.good, found.bad = search.good_trial or found.good, search.bad_trial or found.bad
        if is_below_tree and not result.hash:
            result.uncommitted = history.uncommitted(experiments.own_folders)
        if culprit.last_good == _UNKNOWN and search.good_trial:
            culprit.last_good = search.good_trial.moves[name]


def _suspects(experiments: Experiments, evidence: str, required: set[str]) -> list[str]:
    """Those that the failure names come first, and large packages last."""
    start, end = experiments.start, experiments.end

    def is_named(name: str) -> bool:
        return bool(re.search(rf"\b{re.escape(name.replace('-', '_'))}\b", evidence))

    differing = [name for name in {**start, **end} if start.get(name) != end.get(name)]
    # One that only one side has matters where the failure names it; else it just follows another.
    suspects = [
        name
        for name in differing
        if not is_gpu_runtime(name)
        and (
            name in start.keys() & end.keys()
            or is_named(name)
            or name in required
            or name.startswith(VARIABLE)
        )
    ]

    def cost(name: str) -> tuple[bool, bool, bool, bool]:
        is_likely = is_named(name) or name in required or name.startswith(VARIABLE)
        return (
            name in experiments.large,
            not (is_likely or name == PYTHON),
            name == PYTHON,
            not is_named(name),
        )

    return sorted(suspects, key=cost)


def _minimise(experiments: Experiments, suspects: list[str], found: Findings) -> None:
    start = experiments.start
    target = {name: experiments.end.get(name, ABSENT) for name in suspects}

    def moved_in(trial: Trial) -> dict[str, str]:
        now = {name: trial.versions.get(name, ABSENT) for name in suspects}
        return {
            name: version for name, version in now.items() if version != start.get(name, ABSENT)
        }

    def accept(trial: Trial) -> None:
        found.bad = trial
        found.culprits = [
            Culprit(name, start.get(name, ABSENT), v) for name, v in moved_in(trial).items()
        ]

    found.culprits = [
        Culprit(name, start.get(name, ABSENT), version) for name, version in target.items()
    ]
    singles = (experiments.run({name: target[name]}) for name in suspects)
    bad = next((trial for trial in singles if trial.outcome == "bad"), None) or experiments.run(
        target
    )
    if bad.outcome != "bad":
        found.culprits = []
        found.notes.append(
            "A new environment with the reader's versions does not give this failure, "
            "so the versions are not its cause."
        )
        return
    accept(bad)
    # One move can force others. Undo each in turn, the most expensive first.
    kept_back: dict[str, str] = {}
    forced, asked = [], bad.moves
    for name in reversed(suspects):
        moved = moved_in(bad)
        if name in moved and len(moved) > 1:
            trial = experiments.run({**moved, **kept_back, name: start.get(name, ABSENT)})
            if trial.outcome == "bad" and name not in moved_in(trial):
                kept_back[name] = start.get(name, ABSENT)
                accept(bad := trial)
            elif trial.outcome == "untried" and name not in asked:
                forced.append(name)
    # Had one of those been enough, the others would have been undone.
    needing = [culprit for culprit in found.culprits if culprit.package not in forced]
    found.culprits = needing or found.culprits


def _bisect(experiments: Experiments, culprit: Culprit, found: Findings) -> None:
    assert found.bad is not None
    if ABSENT in (culprit.last_good, culprit.first_bad):
        culprit.undecided = []
        return
    others = {other.package: other.first_bad for other in found.culprits if other is not culprit}
    releases = experiments.releases(culprit.package, found.bad.versions[PYTHON])
    left = (
        releases[1 : releases.index(culprit.first_bad)]
        if culprit.first_bad in releases
        else releases[1:-1]
    )
    culprit.undecided, unclear = left, set[str]()
    while open_places := [place for place, release in enumerate(left) if release not in unclear]:
        place = open_places[len(open_places) // 2]
        trial = experiments.run({**others, culprit.package: left[place]})
        if trial.outcome == "bad":
            culprit.first_bad, found.bad, left = left[place], trial, left[:place]
        elif trial.outcome == "good":
            culprit.last_good, found.good, left = left[place], trial, left[place + 1 :]
        else:
            unclear.add(left[place])
        culprit.undecided = left
