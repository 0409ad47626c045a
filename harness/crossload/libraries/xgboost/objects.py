"""Describe and call XGBoost's boosters and scikit-learn wrappers, in any release."""

from __future__ import annotations

import math
import sys
from typing import TYPE_CHECKING, Any, Iterator, Mapping, Sequence

from crossload.libraries.pandas.tables import Features, as_frame
from crossload.libraries.xgboost.models import XGBoostModel
from crossload.plugin import Objects, pickle_graph
from crossload.portable.rows import unsuitable_on_error
from crossload.portable.uses import Use

if TYPE_CHECKING:
    from crossload.plugin import Rows, tensors

#: Early stopping's results, which releases keep in the wrapper, the booster or its model.
BEST = ("best_iteration", "best_score", "best_ntree_limit")
#: A wrapper's attributes that later releases read from its booster, or from `classes_`.
DERIVED = (*BEST, "_le", "classes_", "_features_count", "n_features_in_")
TRAINING_SETTINGS = "its training settings"
_BOOSTER_STATE = (*BEST, "handle", "booster", "feature_names", "feature_types")


class XGBoostObjects(Objects):
    def stored_tensors(self, node: pickle_graph.Call) -> Mapping[str, tensors.StoredTensor] | None:
        model = stored_model(node)
        return model.tensors() if model else None

    def children(self, value: Any) -> Mapping[Any, Any] | None:
        if is_a(value, "Booster"):
            return booster_parts(value)
        if not is_a(value, "XGBModel"):
            return None
        # A setting that was one of `kwargs` is a named parameter in a later release.
        state = {**vars(value), **(vars(value).get("kwargs") or {})}
        parts = {name: state[name] for name in sorted(state) if name not in (*DERIVED, "kwargs")}
        if parts.get("_Booster") is None:
            parts.pop("_Booster", None)
        return {"(class)": type(value).__name__, **parts, **class_labels(value)}

    def is_model(self, value: Any) -> bool:
        return booster_of(value) is not None

    def split_points(self, model: Any) -> Mapping[int, Sequence[float]]:
        stored = model_of(booster_of(model))
        return {**dict.fromkeys(range(stored.width), ()), **stored.split_points()}

    def inputs(self, model: Any, rows: Rows | None) -> Any:
        stored = model_of(booster_of(model))
        inputs = _features(model, stored).inputs(stored.split_points(), rows)
        if rows is not None:
            with unsuitable_on_error():
                self.outputs(model, inputs)
        return inputs

    def is_constant(self, model: Any) -> bool:
        stored = model_of(booster_of(model))
        return not stored.is_linear and not stored.split_points()

    def uses(self, model: Any, inputs: Any, may_train: bool) -> Iterator[Use]:
        from crossload.libraries.xgboost import uses

        booster = booster_of(model)
        if is_a(model, "XGBModel"):
            yield from uses.wrapper_uses(model)
        elif booster is not None:
            yield Use(TRAINING_SETTINGS, lambda: uses.training_settings(booster))
        if booster is not None and inputs is not None and may_train:
            stored = model_of(booster)
            features, classes = _features(model, stored), int(stored.settings["num_class"])
            data = features.as_argument(inputs)
            yield from uses.uses_of(
                model, booster, data, lambda: _matrix(booster, data, features), classes
            )

    def outputs(self, model: Any, inputs: Any) -> Mapping[str, Any]:
        booster = booster_of(model)
        stored = model_of(booster)
        features = _features(model, stored)
        data = features.as_argument(inputs)
        matrix = _matrix(booster, data, features)
        # Without pandas, named columns come as an array.
        options = {} if hasattr(data, "columns") or not features.names else _UNNAMED
        if model is booster:
            data, options = matrix, {}
        found = {
            "predict": _as_labels(model, model.predict(data, **options)),
            "margin": model.predict(data, output_margin=True, **options),
        }
        if hasattr(model, "predict_proba") and _has_probabilities(model):
            found["predict_proba"] = model.predict_proba(data, **options)
        if stored.trees and not stored.has_vector_leaves:
            leaves = booster.predict(matrix, pred_leaf=True)
            found["leaves"] = leaves.reshape(matrix.num_row(), -1).astype("int32")
        return found

    def argument(self, inputs: Any) -> Any:
        return as_frame(inputs)


_UNNAMED = {"validate_features": False}


def is_a(value: Any, name: str) -> bool:
    return isinstance(value, getattr(sys.modules["xgboost"], name, ()))


def installed_version() -> tuple[int, ...]:
    parts = sys.modules["xgboost"].__version__.replace("-", ".").split(".")[:3]
    return tuple(int(part) for part in parts if part.isdecimal())


def booster_of(value: Any) -> Any:
    """Return a booster itself, or that of a fitted wrapper; otherwise None."""
    if is_a(value, "XGBModel"):
        return vars(value).get("_Booster")
    return value if is_a(value, "Booster") else None


def model_of(booster: Any) -> XGBoostModel:
    # The bytes for a pickle, since XGBoost 1.0 rounds the base score when it writes JSON.
    return XGBoostModel(booster.__getstate__()["handle"])


def stored_model(node: pickle_graph.Call) -> XGBoostModel | None:
    """Return the model of a booster in a pickle, without running anything."""
    state = pickle_graph.attributes_of(node) if node.name == "xgboost.core.Booster" else None
    return (
        XGBoostModel(pickle_graph.as_bytes(state["handle"]))
        if state and state.get("handle")
        else None
    )


def given_names(names: Any, types: Any) -> list[str] | None:
    """Before 1.4, the columns of an array got the names f0, f1 and so on."""
    is_made_up = not types and list(names or ()) == [f"f{n}" for n in range(len(names or ()))]
    return None if is_made_up or not names else list(names)


def _types_of(booster: Any) -> list[str] | None:
    """Before 1.4, a booster that was loaded from a file has no such attribute."""
    return list(getattr(booster, "feature_types", None) or ()) or None


def booster_parts(booster: Any) -> dict[str, Any]:
    stored = model_of(booster)
    types = _types_of(booster)
    best = {name: getattr(booster, name, stored.attributes.get(name)) for name in BEST[:2]}
    return {
        **{name: item for name, item in vars(booster).items() if name not in _BOOSTER_STATE},
        **stored.arrays(),
        "objective": stored.objective,
        "num_feature": stored.width,
        "feature_names": given_names(booster.feature_names, types),
        "feature_types": types,
        "categories": stored.categories(),
        **{name: None if item is None else float(item) for name, item in best.items()},
        "attributes": {n: item for n, item in sorted(stored.attributes.items()) if n not in BEST},
    }


def class_labels(model: Any) -> dict[str, Any]:
    if not hasattr(model, "predict_proba") or booster_of(model) is None:
        return {}
    classes = getattr(vars(model).get("_le", model), "classes_", None)
    return {} if classes is None else {"classes_": _as_labels(model, classes).tolist()}


def _as_labels(model: Any, values: Any) -> Any:
    """The labels False and True, or 0.0 and 1.0, count as the integers that they equal."""
    import numpy

    labels = numpy.asarray(values)
    if not hasattr(model, "predict_proba") or labels.dtype.kind not in "biuf":
        return labels
    return labels.astype("int64") if (labels == labels.astype("int64")).all() else labels


def _has_probabilities(model: Any) -> bool:
    """XGBoost 1.6 raises for this objective, which the releases around it take."""
    return model.objective != "multi:softmax" or installed_version()[:2] != (1, 6)


def _features(model: Any, stored: XGBoostModel) -> Features:
    booster = booster_of(model)
    types = dict(enumerate(_types_of(booster) or ()))
    names, labels = given_names(booster.feature_names, types), stored.categories()
    coded = [index for index, kind in types.items() if kind == "c"]
    missing = getattr(model, "missing", None)
    return Features(
        stored.width,
        names,
        categories={index: labels.get(index) for index in coded} if names else {},
        coded=coded,
        integers=[index for index, kind in types.items() if kind in ("int", "i")],
        missing=math.nan if missing is None else missing,
    )


def _matrix(booster: Any, data: Any, features: Features) -> Any:
    options: dict[str, Any] = {"enable_categorical": True} if features.coded else {}
    if not hasattr(data, "columns"):
        options.update(feature_names=features.names, feature_types=_types_of(booster))
    return sys.modules["xgboost"].DMatrix(data, missing=features.missing, **options)
