"""Short ways to declare a step for one release's change, and to write one.

A step applies to the classes that it names, separated by spaces, and to their subclasses.
"""

from __future__ import annotations

import copy
import functools
import inspect
import re
from typing import Any, Callable, Mapping

from crossload.portable.steps import State, step

Repair = Callable[[State], None]


def changed(
    release: str, classes: str, text: str = "", needs: str = ""
) -> Callable[[Repair], Repair]:
    """`text` is for a step that does more than bookkeeping. Modules vary by release."""
    names = (f"sklearn.*.{name}" for name in classes.split())
    return step(
        *names, since=release, text=text and f"{text} (scikit-learn {release})", needs=needs
    )


def added(release: str, classes: str, needs: str = "", **values: Any) -> None:
    """New attributes, each with the value that keeps the old behaviour."""
    changed(release, classes, needs=needs)(lambda old: old.add(**copy.deepcopy(values)))


def derived(release: str, classes: str, needs: str, **rules: Callable[[State], Any]) -> None:
    """New fitted attributes that follow from the stored ones."""

    @changed(release, classes, needs=needs)
    def derive(old: State) -> None:
        old.update({name: rule(old) for name, rule in rules.items() if name not in old})


def dropped(release: str, classes: str, names: str) -> None:
    changed(release, classes)(lambda old: drop(old, *names.split()))


def renamed(release: str, classes: str, **new_names: str) -> None:
    """A step for each, since attributes with the same value could not be told apart in one."""
    for name, new_name in new_names.items():

        @changed(release, classes, needs=name)
        def rename_one(old: State, name: str = name, new_name: str = new_name) -> None:
            rename(old, **{name: new_name})


def remapped(release: str, classes: str, name: str, new_values: Mapping[Any, Any]) -> None:
    """Values of a parameter that the release dropped or gave another meaning, and their equals."""

    @changed(release, classes)
    def remap(old: State) -> None:
        if old.is_one_of(name, *new_values):
            old[name] = new_values[old[name]]


def superseded(since: str, until: str, classes: str, name: str, new_name: str) -> None:
    """A parameter that got a new name, and kept the old one as "deprecated" for some releases."""

    @changed(since, classes)
    def introduce(old: State) -> None:
        if new_name not in old:
            rename(old, **{name: new_name})
        old.add(**{name: "deprecated"})

    @changed(until, classes)
    def retire(old: State) -> None:
        if old.is_one_of(name, "deprecated"):
            drop(old, name)
        else:
            rename(old, **{name: new_name})


def drop(old: State, *names: str) -> None:
    """Remove attributes, except those that a user's subclass may still read."""
    cls: Any = type(old.instance)
    for name in old.keys() & names:
        is_fitted_attribute = name.endswith("_") and not name.startswith("_")
        takes_it = not is_sklearn_class(cls.__init__) and name in parameters_of(cls)
        if is_sklearn_class(cls) or not (is_fitted_attribute or takes_it):
            del old[name]


def rename(old: State, **new_names: str) -> None:
    old.update({new: old[name] for name, new in new_names.items() if name in old})
    drop(old, *new_names)


def become(old: State, blank: Any, *kept: str) -> None:
    """Take a new estimator's class and parameters, in place, so that later steps apply to it."""
    if not is_sklearn_class(type(old.instance)):
        old.refuse(f"its base class would have to be {type(blank).__name__}")
    old.instance.__class__ = type(blank)
    state = {**vars(blank), **{name: old[name] for name in kept if name in old}}
    old.clear()
    old.update(state)


def is_sklearn_class(cls: Any) -> bool:
    return str(getattr(cls, "__module__", "")).partition(".")[0] == "sklearn"


@functools.lru_cache(maxsize=None)
def parameters_of(cls: Any) -> Mapping[str, Any]:
    """Return the default of each constructor parameter; `inspect.Parameter.empty` for none."""
    found = list(inspect.signature(cls.__init__).parameters.values())[1:]
    return {p.name: p.default for p in found if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)}


def installed() -> str:
    import sklearn

    return str(sklearn.__version__)


def minor_of(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)[:2]))
