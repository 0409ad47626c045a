"""The smallest change that gives the failure, and then the first release that does."""

import re
from dataclasses import dataclass, field

import msgspec

from crossload.environments import disk
from crossload.why.laboratory import ABSENT, PYTHON, Laboratory, OverBudget, Trial


class Culprit(msgspec.Struct):
    package: str
    last_good: str
    first_bad: str
    #: Releases between the two that could not be told; None where they were never listed.
    undecided: list[str] | None = None


@dataclass
class Findings:
    culprits: list[Culprit] = field(default_factory=list)
    good: Trial | None = None
    bad: Trial | None = None
    notes: list[str] = field(default_factory=list)


def search(laboratory: Laboratory, evidence: str, favourites: set[str]) -> Findings:
    """`evidence` and `favourites` only set the order of the experiments."""
    found = Findings()
    try:
        found.good = laboratory.run_baseline()
        if found.good.outcome in ("bad", "untried"):
            where = (
                "fails in the same way" if found.good.outcome == "bad" else "cannot be built again"
            )
            found.notes.append(f"The writer's own environment {where}, so no change can be blamed.")
            found.good = None
            return found
        _minimise(laboratory, _suspects(laboratory, evidence, favourites), found)
        for culprit in found.culprits:
            _bisect(laboratory, culprit, found)
    except OverBudget:
        found.notes.append(
            "The budget ran out. --max-builds and --max-disk raise it; what was built is reused."
        )
    if len(found.culprits) > 1:
        found.notes.append("No one of these changes could be shown to be enough on its own.")
    return found


def _suspects(laboratory: Laboratory, evidence: str, favourites: set[str]) -> list[str]:
    """Those that the failure names come first, and a new torch last."""
    start, end = laboratory.start, laboratory.end

    def is_named(name: str) -> bool:
        return bool(re.search(rf"\b{re.escape(name.replace('-', '_'))}\b", evidence))

    differing = [name for name in {**start, **end} if start.get(name) != end.get(name)]
    # One that only one side has matters where the failure names it; else it just follows another.
    suspects = [
        name
        for name in differing
        if not disk.is_companion(name)
        and (name in start.keys() & end.keys() or is_named(name) or name in favourites)
    ]

    def cost(name: str) -> tuple[bool, bool, bool, bool]:
        is_likely = is_named(name) or name in favourites
        return (
            disk.is_large(name),
            not (is_likely or name == PYTHON),
            name == PYTHON,
            not is_named(name),
        )

    return sorted(suspects, key=cost)


def _minimise(laboratory: Laboratory, suspects: list[str], found: Findings) -> None:
    start = laboratory.start
    target = {name: laboratory.end.get(name, ABSENT) for name in suspects}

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
    singles = (laboratory.run({name: target[name]}) for name in suspects)
    bad = next((trial for trial in singles if trial.outcome == "bad"), None) or laboratory.run(
        target
    )
    if bad.outcome != "bad":
        found.culprits = []
        found.notes.append(
            "The reader's versions, built anew, do not give this failure: it lies elsewhere."
        )
        return
    accept(bad)
    # One move can drag others along. Put each back in turn, the dearest first.
    kept_back: dict[str, str] = {}
    for name in reversed(suspects):
        moved = moved_in(bad)
        if name in moved and len(moved) > 1:
            trial = laboratory.run({**moved, **kept_back, name: start.get(name, ABSENT)})
            if trial.outcome == "bad" and name not in moved_in(trial):
                kept_back[name] = start.get(name, ABSENT)
                accept(bad := trial)


def _bisect(laboratory: Laboratory, culprit: Culprit, found: Findings) -> None:
    assert found.bad is not None
    if ABSENT in (culprit.last_good, culprit.first_bad):
        culprit.undecided = []
        return
    others = {other.package: other.first_bad for other in found.culprits if other is not culprit}
    releases = laboratory.releases(culprit.package, found.bad.versions[PYTHON])
    left = (
        releases[1 : releases.index(culprit.first_bad)]
        if culprit.first_bad in releases
        else releases[1:-1]
    )
    culprit.undecided, untold = left, set[str]()
    while open_places := [place for place, release in enumerate(left) if release not in untold]:
        place = open_places[len(open_places) // 2]
        trial = laboratory.run({**others, culprit.package: left[place]})
        if trial.outcome == "bad":
            culprit.first_bad, found.bad, left = left[place], trial, left[:place]
        elif trial.outcome == "good":
            culprit.last_good, found.good, left = left[place], trial, left[place + 1 :]
        else:
            untold.add(left[place])
        culprit.undecided = left
