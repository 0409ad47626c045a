"""Bisect a package's commits. Each end of the range is tested before it is believed."""

from collections.abc import Callable

import msgspec

from crossload.commands.why.experiments import Outcome, Trial
from crossload.commands.why.history import History

#: So many commits in a row may give no clear result before the search stops.
_MAX_UNCLEAR = 8


class FirstBad(msgspec.Struct, kw_only=True):
    #: Empty where the first version that is known to be bad has uncommitted changes.
    hash: str = ""
    date: str = ""
    subject: str = ""
    #: Whether it joins branches that are each good alone.
    is_merge: bool = False
    uncommitted: list[str] = []
    #: Earlier commits that may be the first bad one; None where no good one was found.
    undecided: list[str] | None = None


class CommitSearch:
    """Its attributes say what is known so far, also when the budget ends it early."""

    def __init__(self, history: History, attempt: Callable[[str], Trial], notes: list[str]) -> None:
        self._history, self._attempt, self._notes = history, attempt, notes
        self._outcomes: dict[str, Outcome] = {}
        self._tip = ""
        #: The first commit that was seen to be bad.
        self.bad = ""
        self.good_trial: Trial | None = None
        self.bad_trial: Trial | None = None

    def run(self, tip: str, start: str, *, is_below_tree: bool) -> None:
        """`start` is thought to be good, or empty. Above `tip` there may be a bad working tree."""
        self._tip = tip
        outcome = self._test(tip)
        if outcome == "good" or (outcome != "bad" and not is_below_tree):
            return
        if self._find_good(start):
            self._bisect()
        if self.result().undecided is None and self._history.is_shallow:
            self._notes.append(
                "This clone is shallow, and the failure is older than it. Run `git fetch "
                "--unshallow --tags`, or give actions/checkout `fetch-depth: 0`, and ask again."
            )

    def result(self) -> FirstBad:
        found = FirstBad(hash=self.bad)
        if self.bad:
            found.date, found.subject = self._history.describe(self.bad)
        parents = self._history.parents(self.bad) if self.bad else []
        is_cut_off = self.bad and not parents and self._history.is_shallow
        if self._good and not is_cut_off:
            found.undecided = self._candidates()
            found.is_merge = len(parents) > 1 and not found.undecided
        return found

    @property
    def _good(self) -> list[str]:
        return [commit for commit, outcome in self._outcomes.items() if outcome == "good"]

    def _candidates(self) -> list[str]:
        listed = self._history.between(self._good, self.bad or self._tip)
        return [commit for commit in listed if commit != self.bad]

    def _test(self, commit: str) -> Outcome:
        if commit not in self._outcomes:
            trial = self._attempt(commit)
            self._outcomes[commit] = trial.outcome
            if trial.outcome == "bad":
                self.bad, self.bad_trial = commit, trial
            elif trial.outcome == "good":
                self.good_trial = trial
        return self._outcomes[commit]

    def _find_good(self, start: str) -> bool:
        # A release's tag often lies on a branch of its own.
        base = self._history.common_ancestor(start, self._tip) if start else ""
        if base and self._test(base) == "good":
            return True
        line = self._history.mainline(self.bad or self._tip)
        steps = [2**power for power in range(len(line).bit_length()) if 2**power < len(line)]
        if any(self._test(line[step]) == "good" for step in [*steps, len(line) - 1]):
            return True
        if not self._history.is_shallow:
            self._notes.append("No commit that was tried is good, back to the first one.")
        return False

    def _bisect(self) -> None:
        unclear = 0
        while left := [commit for commit in self._candidates() if commit not in self._outcomes]:
            # The neighbours of a commit that does not build seldom do, so step further each time.
            outcome = self._test(left[min(2**unclear - 1, len(left) - 1)])
            unclear = 0 if outcome in ("good", "bad") else unclear + 1
            if unclear == _MAX_UNCLEAR:
                return
        # On a side branch, a parent may be good only by inference from a later commit.
        if self.bad and not self._candidates():
            for parent in self._history.parents(self.bad):
                if self._test(parent) == "bad":
                    self._outcomes = {c: o for c, o in self._outcomes.items() if o != "good"}
                    self._notes.append("The failure was fixed once, and came back with a merge.")
                    if self._find_good(""):
                        self._bisect()
                    return
