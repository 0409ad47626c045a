"""Values and dotted names in a form that stays when a release rebuilds or moves them."""

from __future__ import annotations

import contextlib
import importlib
import random
import sys
from typing import Any, Iterable

from crossload.portable.library import Library, Normalized


def normalize(value: Any, libraries: Iterable[Library]) -> Normalized | None:
    answers = (library.normalize(value) for library in libraries)
    return _random_source(value) or next(filter(None, answers), None)


def _random_source(value: Any) -> Normalized | None:
    if isinstance(value, random.Random):
        own = {} if type(value) is random.Random else {**vars(value), "class": type(value)}
        return Normalized("Random", {**own, "state": repr(value.getstate())})
    numpy = sys.modules.get("numpy")
    if numpy is None:
        return None
    if isinstance(value, numpy.dtype):
        return Normalized("dtype", {"name": str(value), "metadata": dict(value.metadata or {})})
    if not type(value).__module__.startswith(("numpy.random", "mtrand")):
        return None
    if isinstance(value, numpy.random.RandomState):
        state = value.__getstate__()
        if isinstance(state, tuple):  # as numpy before 1.17 gives it
            name, key, position, has_gauss, gauss = state
            inner = {"key": key, "pos": position}
            state = {"bit_generator": name, "state": inner, "has_gauss": has_gauss, "gauss": gauss}
        return Normalized("RandomState", {"state": state})
    if hasattr(value, "bit_generator"):
        return Normalized("Generator", {"state": value.bit_generator.state})
    return None


def importable_name(value: Any) -> str | None:
    """Return the shortest dotted name that leads to `value`."""
    name = getattr(value, "__qualname__", None) or getattr(value, "__name__", None)
    owner = getattr(value, "__objclass__", value)
    module = getattr(owner, "__module__", None) or "numpy"  # old ufuncs name no module
    if not isinstance(name, str) or module == "__main__":
        return None
    parts = module.split(".")
    for length in range(1, len(parts) + 1):
        home = ".".join(parts[:length])
        for path in (name, name.rpartition(".")[2]):
            found: Any = sys.modules.get(home)
            for attribute in path.split("."):
                found = getattr(found, "__dict__", {}).get(attribute)
            if found is value:
                return f"{home}.{path}"
    return None


def name_as_saved(value: Any, saved_names: Iterable[str]) -> str | None:
    """Return the writer's name for `value`, where that name still leads to it."""
    return next((name for name in saved_names if _look_up(name) is value), None)


def name_before_move(current: str, saved_names: Iterable[str]) -> str | None:
    """Return the writer's name for a function that has left its module but not its package."""
    package, function = current.partition(".")[0], current.rpartition(".")[2]
    for name in saved_names:
        if name.startswith(f"{package}.") and name.endswith(f".{function}"):
            with contextlib.suppress(Exception):
                importlib.import_module(name.rpartition(".")[0])
            if _look_up(name) is None:
                return name
    return None


def names_in(described: Any) -> set[str]:
    """Return the names of all classes and functions in a snapshot."""
    if isinstance(described, list):
        return set().union(*map(names_in, described))
    if not isinstance(described, dict):
        return set()
    own = (described.get(key) for key in ("name", "defined"))
    is_named = described.get("type") in ("class", "function")
    found = {name for name in own if isinstance(name, str)} if is_named else set()
    return found.union(*map(names_in, described.values()))


def _look_up(dotted: str) -> Any:
    parent, _, name = dotted.rpartition(".")
    owner = sys.modules.get(parent) or (_look_up(parent) if parent else None)
    return getattr(owner, "__dict__", {}).get(name)
