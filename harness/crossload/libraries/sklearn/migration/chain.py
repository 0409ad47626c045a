"""The chain of steps, each for one release's change to one class, and ways to declare one.

A step runs when the writer is older than its release, and the reader is not. It applies to the
classes that it names, separated by spaces, and to their subclasses.
"""

from __future__ import annotations

import copy
import functools
from typing import Any, Callable, Mapping, NamedTuple

from crossload.libraries.sklearn.migration.releases import Version, parse_version
from crossload.libraries.sklearn.migration.stored import Stored

Change = Callable[[Stored], None]


class Step(NamedTuple):
    release: str
    classes: frozenset[str]
    change: Change
    #: A line of its own in the list of changes, for a step that does more than bookkeeping.
    text: str
    #: An attribute without which there is nothing to do, as in an unfitted estimator.
    needs: str


STEPS: list[Step] = []


@functools.lru_cache(maxsize=None)
def steps_between(writer: Version, reader: Version) -> list[Step]:
    """Return the steps in the order of their releases, and within one as they were declared."""
    due = [step for step in STEPS if writer < parse_version(step.release) <= reader]
    return sorted(due, key=lambda step: parse_version(step.release))


def step(release: str, classes: str, text: str = "", needs: str = "") -> Callable[[Change], Change]:
    def declare(change: Change) -> Change:
        STEPS.append(Step(release, frozenset(classes.split()), change, text, needs))
        return change

    return declare


def added(release: str, classes: str, needs: str = "", **values: Any) -> None:
    """New attributes, each with the value that keeps the old behaviour."""
    step(release, classes, needs=needs)(lambda old: old.add(**copy.deepcopy(values)))


def derived(release: str, classes: str, needs: str, **rules: Callable[[Stored], Any]) -> None:
    """New fitted attributes that follow from the stored ones."""

    @step(release, classes, needs=needs)
    def derive(old: Stored) -> None:
        for name, rule in rules.items():
            if name not in old:
                old[name] = rule(old)


def dropped(release: str, classes: str, names: str) -> None:
    step(release, classes)(lambda old: old.drop(*names.split()))


def renamed(release: str, classes: str, **new_names: str) -> None:
    step(release, classes)(lambda old: old.rename(**new_names))


def respelled(release: str, classes: str, name: str, new_values: Mapping[Any, Any]) -> None:
    """Values of a parameter that the release dropped or gave another meaning, and their equals."""

    @step(release, classes)
    def respell(old: Stored) -> None:
        for value, new_value in new_values.items():
            if old.is_one_of(name, value):
                old[name] = new_value
                return


def superseded(since: str, until: str, classes: str, name: str, new_name: str) -> None:
    """A parameter that got a new name, and kept the old one as "deprecated" for some releases."""

    @step(since, classes)
    def introduce(old: Stored) -> None:
        if new_name not in old:
            old.rename(**{name: new_name})
        old.add(**{name: "deprecated"})

    @step(until, classes)
    def retire(old: Stored) -> None:
        if old.is_one_of(name, "deprecated"):
            old.drop(name)
        else:
            old.rename(**{name: new_name})
