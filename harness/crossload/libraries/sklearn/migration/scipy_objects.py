"""The scipy objects that estimators hold: sparse matrices, splines and frozen distributions."""

from __future__ import annotations

import importlib
from typing import Any, Callable

from crossload.plugin import pickle_graph

#: Their modules became private in scipy 1.8 and numpy 2. The public names have stayed.
_NUMPY_MODULES = ("numpy.lib.function_base", "numpy.lib.nanfunctions")
_PACKAGES = ("scipy.sparse", "scipy.interpolate", "scipy.spatial", "scipy.optimize", "scipy.stats")


class ScipyObjects:
    def __init__(self) -> None:
        #: By id: each object that was built anew, with a text for the list of changes.
        self.rebuilt: dict[int, tuple[Any, str]] = {}

    def find(self, module: str, name: str) -> Any:
        package, _, last = module.rpartition(".")
        if module in _NUMPY_MODULES:
            return getattr(importlib.import_module("numpy"), name, None)
        if package not in _PACKAGES or last.startswith("_"):
            return None
        found: Any = importlib.import_module(package)
        for part in name.split("."):
            found = getattr(found, part, None)
        return found

    def rebuild(self, node: pickle_graph.Call, unpickle: Callable[[Any], Any]) -> Any:
        """These are pickled with scipy's internals, but their arguments suffice."""
        module, _, name = node.name.rpartition(".")
        state = pickle_graph.attributes_of(node)
        if state and module.startswith("scipy.stats.") and name.endswith("_frozen"):
            made, what = _distribution(state, unpickle), "A frozen distribution"
        elif state and module.startswith("scipy.interpolate.") and name == "BSpline":
            made, what = _spline(state, unpickle), name
        else:
            return NotImplemented
        if made is not NotImplemented:
            self.rebuilt[id(made)] = made, f"{what}: rebuilt from its arguments"
        return made

    def set_state(self, made: Any, state: Any) -> bool:
        """Since scipy 1.13 a COO matrix keeps its rows and columns in one tuple."""
        cls = type(made)
        is_sparse = cls.__module__.startswith("scipy.sparse") and isinstance(state, dict)
        if not (is_sparse and "row" in state and isinstance(getattr(cls, "row", None), property)):
            return False
        rest = {name: value for name, value in state.items() if name not in ("row", "col")}
        vars(made).update(rest, coords=(state["row"], state["col"]))
        return True

    def texts_about(self, value: Any, depth: int = 3) -> list[str]:
        """Say which rebuilt objects lie in a value, or in its lists and dicts."""
        if id(value) in self.rebuilt:
            return [self.rebuilt[id(value)][1]]
        if not self.rebuilt or not depth or not isinstance(value, (list, tuple, dict)):
            return []
        items = value.values() if isinstance(value, dict) else value
        return [text for item in items for text in self.texts_about(item, depth - 1)]


def _distribution(state: dict[str, Any], unpickle: Callable[[Any], Any]) -> Any:
    import scipy.stats

    module, _, kind = getattr(state.get("dist"), "name", "").rpartition(".")
    name = kind[: -len("_gen")]  # `uniform` is the one instance of `uniform_gen`
    if not module.startswith("scipy.stats.") or not hasattr(scipy.stats, name):
        return NotImplemented
    made = getattr(scipy.stats, name)(*unpickle(state["args"]), **unpickle(state["kwds"]))
    inner = state["dist"].state  # a pair before scipy 1.6
    made.random_state = unpickle(inner[1] if isinstance(inner, tuple) else inner["_random_state"])
    return made


def _spline(state: dict[str, Any], unpickle: Callable[[Any], Any]) -> Any:
    from scipy.interpolate import BSpline

    names = ("t", "c", "k", "extrapolate", "axis")  # some releases keep the first two private
    return BSpline.construct_fast(*(unpickle(state.get(n, state.get(f"_{n}"))) for n in names))
