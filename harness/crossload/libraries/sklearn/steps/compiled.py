"""Objects that are built from their arguments: compiled ones, and those of scipy.

A compiled class checks its state as soon as it gets it, and scipy pickles its internals.
"""

from __future__ import annotations

import importlib
from typing import Any, Iterator, Mapping

from crossload.libraries.sklearn.steps.declaring import installed, minor_of
from crossload.plugin import pickle_graph, tensors
from crossload.portable.errors import Damaged
from crossload.portable.steps import State, step
from crossload.portable.unpickle import Upgrade

_LEAF = -1
_SCIPY = ("scipy.sparse", "scipy.interpolate", "scipy.spatial", "scipy.optimize", "scipy.stats")


def with_dtype(records: Any, dtype: Any, new_names: Mapping[str, str] | None = None) -> Any:
    """Copy a structured array field by field. Fields that it lacks are zero."""
    import numpy

    result = numpy.zeros(records.shape, dtype)
    for field in records.dtype.names:
        result[(new_names or {}).get(field, field)] = records[field]
    return result


@step("sklearn.*.Tree", on="call")
def decision_tree(node: pickle_graph.Call, upgrade: Upgrade) -> Any:
    import numpy
    from sklearn.tree._tree import NODE_DTYPE, Tree

    n_features, n_classes, n_outputs, *rest = upgrade.unpickle(node.args)
    if minor_of(installed()) >= (1, 10) and not rest:  # the number of categories of each feature
        rest = [numpy.full(n_features, -1, numpy.intp)]
    tree = Tree(n_features, n_classes.astype(numpy.intp), n_outputs, *rest)
    state = {key: upgrade.unpickle(node.state[key]) for key in ("max_depth", "node_count")}
    stored, state["values"] = (_take_array(node.state, key) for key in ("nodes", "values"))
    state["nodes"] = nodes = with_dtype(stored, NODE_DTYPE)
    new_fields = [field for field in NODE_DTYPE.names if field not in stored.dtype.names]
    is_leaf = nodes["left_child"] == _LEAF
    if "missing_go_to_left" in new_fields:
        # A tree that saw no missing values sends them to the larger child.
        sizes = nodes["n_node_samples"]
        is_larger = sizes[nodes["left_child"]] > sizes[nodes["right_child"]]
        nodes["missing_go_to_left"] = is_larger & ~is_leaf
    if "split_kind" in new_fields:
        nodes["split_kind"][is_leaf] = _LEAF
    tree.__setstate__(state)
    if new_fields:
        text = f"Tree: added {', '.join(new_fields)} to its nodes"
        upgrade.record(text, tree, converted=[f"nodes.{field}" for field in new_fields])
    return tree


def _take_array(state: dict[str, Any], key: str) -> Any:
    """Move an array out of the graph, so that a forest is never in memory twice."""
    node = state.pop(key)
    stored = tensors.as_tensor(node)
    if stored is None:
        raise Damaged(f"the {key} of one of its trees are not an array")
    array = stored.read()
    node.state, node.args = None, ()
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def _neighbor_tree(cls: Any, state: tuple[Any, ...], upgrade: Upgrade) -> Any:
    import numpy

    tree, metric = cls.__new__(cls), state[11]
    power, weights, *rest = metric.__getstate__()
    if type(metric).__name__.startswith("Minkowski") and list(weights) == [0]:
        # Before 1.1 that was a placeholder. Read as weights, it gives other neighbours.
        metric.__setstate__((power, numpy.empty(0), *rest))
        text = f"{cls.__name__}: its Minkowski metric has no weights (scikit-learn 1.1)"
        upgrade.record(text, tree, converted=["metric"])
    # A 32-bit Python wrote narrower indices, and before 0.20 there were no sample weights.
    columns = [(name, float if name == "radius" else numpy.intp) for name in state[2].dtype.names]
    indices, nodes = state[1].astype(numpy.intp, copy=False), state[2].astype(columns, copy=False)
    tree.__setstate__((state[0], indices, nodes, *state[3:], None)[:13])
    return tree


@step("sklearn.*.newObj", on="call")
def neighbor_tree_or_metric(node: pickle_graph.Call, upgrade: Upgrade) -> Any:
    if not node.has_state:
        return None
    cls, state = upgrade.unpickle(node.args[0]), upgrade.unpickle(node.state)
    if node.name.endswith(("kd_tree.newObj", "ball_tree.newObj")):
        return _neighbor_tree(cls, state, upgrade)
    metric = cls.__new__(cls)
    metric.__setstate__(state)
    return metric


@step("sklearn.*", "_loss.*", on="call")
def loss(node: pickle_graph.Call, upgrade: Upgrade) -> Any:
    """Cython refuses a state from another build. A loss is its constructor's arguments."""
    if ".__pyx_unpickle_Cy" not in node.name:
        return None
    cls = upgrade.unpickle(node.args[0])
    return cls(*upgrade.unpickle(node.state if node.has_state else node.args[2]))


@step("scipy.*", "numpy.lib.function_base.*", "numpy.lib.nanfunctions.*", on="name")
def public_name(module: str, name: str, _: Upgrade) -> Any:
    """Their modules became private in scipy 1.8 and numpy 2. The public names have stayed."""
    package, _dot, last = module.rpartition(".")
    if package != "numpy.lib" and (package not in _SCIPY or last.startswith("_")):
        return None
    found: Any = importlib.import_module("numpy" if package == "numpy.lib" else package)
    for part in name.split("."):
        found = getattr(found, part, None)
    return found


@step("scipy.sparse.*", needs="row", lossless=True)
def coordinates_in_one_tuple(old: State) -> None:
    """As a COO matrix keeps them since scipy 1.13."""
    if isinstance(getattr(type(old.instance), "row", None), property):
        old["coords"] = old.pop("row"), old.pop("col")


@step("scipy.stats.*_frozen", on="call")
def frozen_distribution(node: pickle_graph.Call, upgrade: Upgrade) -> Any:
    import scipy.stats

    state, unpickle = pickle_graph.attributes_of(node) or {}, upgrade.unpickle
    module, _, kind = getattr(state.get("dist"), "name", "").rpartition(".")
    name = kind[: -len("_gen")]  # `uniform` is the one instance of `uniform_gen`
    if not module.startswith("scipy.stats.") or not hasattr(scipy.stats, name):
        return None
    made = getattr(scipy.stats, name)(*unpickle(state["args"]), **unpickle(state["kwds"]))
    inner = state["dist"].state  # a pair before scipy 1.6
    made.random_state = unpickle(inner[1] if isinstance(inner, tuple) else inner["_random_state"])
    upgrade.memo.setdefault("rebuilt", {})[id(made)] = "A frozen distribution"
    return made


@step("scipy.interpolate.*.BSpline", on="call")
def spline(node: pickle_graph.Call, upgrade: Upgrade) -> Any:
    from scipy.interpolate import BSpline

    state = pickle_graph.attributes_of(node)
    if not state:
        return None
    names = ("t", "c", "k", "extrapolate", "axis")  # some releases keep the first two private
    made = BSpline.construct_fast(
        *upgrade.unpickle([state.get(n, state.get(f"_{n}")) for n in names])
    )
    upgrade.memo.setdefault("rebuilt", {})[id(made)] = "BSpline"
    return made


@step("sklearn.*", last=True)
def declare_rebuilt_objects(old: State) -> None:
    """The comparison takes the list or dict that holds them as one value."""
    rebuilt = old.upgrade.memo.get("rebuilt")
    for name, value in old.stored.items() if rebuilt else ():
        for what in {rebuilt[id(item)] for item in _nested(value) if id(item) in rebuilt}:
            text = f"{what}: rebuilt from its arguments"
            old.upgrade.record(text, old.instance, converted=[name])


def _nested(value: Any, depth: int = 3) -> Iterator[Any]:
    yield value
    if depth and isinstance(value, (list, tuple, dict)):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _nested(item, depth - 1)
