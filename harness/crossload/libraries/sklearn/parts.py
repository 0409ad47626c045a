"""Take scikit-learn's objects apart, in a way that no release affects."""

from __future__ import annotations

import contextlib
import functools
from typing import Any, Iterator, Mapping

from crossload.plugin import arrays
from crossload.portable.snapshot.attributes import attributes_of
from crossload.portable.unknown_code import package_of

#: Attributes that are made anew from the others on each load or call, by the class that has them.
_DERIVED = {
    "IsotonicRegression": ("f_",),
    "CountVectorizer": ("_stop_words_id",),
    "HashingVectorizer": ("_stop_words_id",),
}
_LOSS_SETTINGS = ("delta", "power", "quantile")
#: Birch's leaves are a doubly linked list, and each of them is reached through the tree as well.
_LINKS = ("prev_leaf_", "next_leaf_")


def lineage(value: Any) -> frozenset[str]:
    """Return the names of the value's classes in scikit-learn, whose modules vary by release."""
    value_class: Any = type(value)
    return _lineage(value_class)


@functools.lru_cache(maxsize=None)
def _lineage(value_class: type) -> frozenset[str]:
    packages = ("sklearn", "_loss")
    own = (base for base in value_class.__mro__ if str(base.__module__).split(".")[0] in packages)
    return frozenset(base.__name__ for base in own)


def is_search_tree(value: Any) -> bool:
    return not lineage(value).isdisjoint(("KDTree", "BallTree"))


def children(value: Any) -> Mapping[Any, Any] | None:
    kind, classes = type(value).__name__, lineage(value)
    if "Tree" in classes:
        sizes = {name: getattr(value, name) for name in ("n_features", "n_outputs")}
        state = dict(sorted(value.__getstate__().items()))
        return {**state, **sizes, "n_classes": value.n_classes.tolist()}
    if is_search_tree(value):
        # The rest of its state counts the queries so far.
        state = value.__getstate__()
        weights = [weights.tolist() for weights in state[12:] if weights is not None]
        settings = {"leaf_size": state[4], "metric": _metric(state[11]), "sample_weight": weights}
        return {**dict(enumerate(value.get_arrays())), **settings}
    if type(value).__module__.endswith("sgd_fast"):  # a loss, such as Hinge(threshold)
        return {"(class)": kind, "(arguments)": list(value.__reduce__()[1])}
    if "CyLossFunction" in classes or kind == "CyHalfMultinomialLoss":
        # How it reduces itself for pickle depends on the Cython that compiled it.
        settings = {name: getattr(value, name) for name in _LOSS_SETTINGS if hasattr(value, name)}
        return {"(class)": kind, **settings}
    if isinstance(value, dict) or not hasattr(value, "__dict__"):
        return None
    state = attributes_of(value)
    for name in (name for owner in classes & _DERIVED.keys() for name in _DERIVED[owner]):
        state.pop(name, None)
    if kind == "TreePredictor":  # later releases widen this column as they load it
        types = state["nodes"].dtype
        columns = [(name, "i8" if name == "feature_idx" else types[name]) for name in types.names]
        state["nodes"] = state["nodes"].astype(columns)
    if kind == "_CFNode":
        state.update({name: state[name] is not None for name in _LINKS if name in state})
    return {"(class)": kind, **dict(sorted(state.items()))}


def _metric(metric: Any) -> list[Any]:
    """Its class has moved between modules, and gained a suffix for its precision."""
    name = type(metric).__name__.replace("64", "")
    return [
        name,
        [part.tolist() if arrays.is_array(part) else part for part in metric.__getstate__()],
    ]


def objects_in(model: Any) -> Iterator[Any]:
    """Yield the model, and each of scikit-learn's objects inside it."""
    seen, waiting = set(), [model]
    while waiting:
        value = waiting.pop()
        if isinstance(value, (str, int, float)) or value is None or id(value) in seen:
            continue
        seen.add(id(value))
        if isinstance(value, (list, tuple)):
            waiting += value
        elif arrays.is_array(value):
            waiting += list(value.flat) if arrays.holds_objects(value) else []
        elif lineage(value):
            yield value
            waiting += getattr(value, "__dict__", {}).values()


def looks_fitted(model: Any) -> bool:
    """A reader that misses one attribute calls the model unfitted too, and that is a fault."""
    names = (name for part in objects_in(model) for name in getattr(part, "__dict__", ()))
    return any(name.endswith("_") and not name.startswith("_") for name in names)


def is_constant(model: Any) -> bool:
    """Whether its stored state allows only one answer, whatever the input."""
    state, classes = getattr(model, "__dict__", {}), lineage(model)
    if not package_of(type(model)).startswith("sklearn"):
        return False
    if "Pipeline" in classes:
        return any(is_constant(step) for _, step in state.get("steps", ()))
    if "best_estimator_" in state or classes & {"TransformedTargetRegressor", "RANSACRegressor"}:
        inner = (state.get(name) for name in ("best_estimator_", "regressor_", "estimator_"))
        return any(map(is_constant, inner))
    if classes & {"DummyRegressor", "DummyClassifier"}:
        return True
    if "BaseDecisionTree" in classes:
        return "tree_" in state and bool(state["tree_"].node_count == 1)
    if classes & {"BaseForest", "BaseGradientBoosting", "BaseWeightBoosting", "BaseBagging"}:
        members = list(getattr(state.get("estimators_"), "flat", state.get("estimators_", ())))
        return bool(members) and all(map(is_constant, members))
    if "BaseHistGradientBoosting" in classes:
        sizes = {len(tree.nodes) for stage in state.get("_predictors", ()) for tree in stage}
        return sizes == {1}
    if classes & {"MeanShift", "AffinityPropagation"}:
        return "cluster_centers_" in state and len(state["cluster_centers_"]) <= 1
    if "MissingIndicator" in classes:
        return "features_" in state and not len(state["features_"])
    if "SelectorMixin" in classes:
        with contextlib.suppress(Exception):  # it is not fitted
            return not model.get_support().any()
    weights: Any = state.get("coef_")
    return arrays.is_array(weights) and not weights.any() and not hasattr(model, "transform")
