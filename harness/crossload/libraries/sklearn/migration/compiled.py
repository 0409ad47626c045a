"""Objects of compiled classes, which check their state as soon as they get it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Callable, Mapping

from crossload.plugin import pickle_graph, tensors
from crossload.portable.errors import Damaged

if TYPE_CHECKING:
    from crossload.libraries.sklearn.migration.releases import Version
    from crossload.portable.objects import Migration

_LEAF = -1


def rebuild(
    node: pickle_graph.Call, unpickle: Callable[[Any], Any], migration: Migration, reader: Version
) -> Any:
    module, _, name = node.name.rpartition(".")
    if name == "Tree":
        return _tree(node, unpickle, migration, reader)
    if name == "newObj" and node.has_state:
        cls = unpickle(node.args[0])
        if module.endswith(("kd_tree", "ball_tree")):
            return _neighbor_tree(cls, unpickle(node.state), migration)
        return _metric(cls, unpickle(node.state))
    if name.startswith("__pyx_unpickle_Cy"):
        # Cython refuses a state from another build. A loss is its constructor's arguments.
        return unpickle(node.args[0])(*unpickle(node.state if node.has_state else node.args[2]))
    return NotImplemented


def with_dtype(records: Any, dtype: Any, new_names: Mapping[str, str] | None = None) -> Any:
    """Copy a structured array field by field. Fields that it lacks are zero."""
    import numpy

    result = numpy.zeros(records.shape, dtype)
    for field in records.dtype.names:
        result[(new_names or {}).get(field, field)] = records[field]
    return result


def _tree(
    node: pickle_graph.Call, unpickle: Callable[[Any], Any], migration: Migration, reader: Version
) -> Any:
    import numpy
    from sklearn.tree._tree import NODE_DTYPE, Tree

    n_features, n_classes, n_outputs, *rest = unpickle(node.args)
    if reader >= (1, 10) and not rest:  # the number of categories of each feature
        rest = [numpy.full(n_features, -1, numpy.intp)]
    tree = Tree(n_features, n_classes.astype(numpy.intp), n_outputs, *rest)
    state = {key: unpickle(node.state[key]) for key in ("max_depth", "node_count")}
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
        migration.record(tree, text, restated=[f"nodes.{field}" for field in new_fields])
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


def _neighbor_tree(cls: Any, state: tuple[Any, ...], migration: Migration) -> Any:
    import numpy

    tree, metric = cls.__new__(cls), state[11]
    power, weights, *rest = metric.__getstate__()
    if type(metric).__name__.startswith("Minkowski") and list(weights) == [0]:
        # Before 1.1 that was a placeholder. Read as weights, it gives other neighbours.
        metric.__setstate__((power, numpy.empty(0), *rest))
        text = f"{cls.__name__}: its Minkowski metric has no weights (scikit-learn 1.1)"
        migration.record(tree, text, restated=["metric"])
    # A 32-bit Python wrote narrower indices, and before 0.20 there were no sample weights.
    columns = [(name, float if name == "radius" else numpy.intp) for name in state[2].dtype.names]
    indices, nodes = state[1].astype(numpy.intp, copy=False), state[2].astype(columns, copy=False)
    tree.__setstate__((state[0], indices, nodes, *state[3:], None)[:13])
    return tree


def _metric(cls: Any, state: tuple[Any, ...]) -> Any:
    metric = cls.__new__(cls)
    metric.__setstate__(state)
    return metric
