"""Describe and call LightGBM's boosters and scikit-learn wrappers, in any release."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any, Mapping, Sequence

from crossload.libraries.lightgbm.models import LightGBMModel, stored_model
from crossload.libraries.pandas.tables import Features, as_frame
from crossload.libraries.xgboost.models import as_tensors
from crossload.plugin import Objects

if TYPE_CHECKING:
    from crossload.plugin import Rows, pickle_graph, tensors

#: A booster's public attributes that only training uses, or that 4.0 made private.
_TRAINING_STATE = ("handle", "network", "train_set", "valid_sets", "train_set_version")


class LightGBMObjects(Objects):
    def stored_tensors(self, node: pickle_graph.Call) -> Mapping[str, tensors.StoredTensor] | None:
        model = stored_model(node)
        return as_tensors(model.arrays()) if model else None

    def children(self, value: Any) -> Mapping[Any, Any] | None:
        if is_a(value, "LGBMModel") or type(value).__name__ in ("CVBooster", "_CVBooster"):
            return {"(class)": type(value).__name__, **dict(sorted(vars(value).items()))}
        if not is_a(value, "Booster"):
            return None
        own = {
            n: item for n, item in vars(value).items() if n[0] != "_" and n not in _TRAINING_STATE
        }
        return {**dict(sorted(own.items())), **model_parts(value)}

    def is_model(self, value: Any) -> bool:
        return booster_of(value) is not None

    def split_points(self, model: Any) -> Mapping[int, Sequence[float]]:
        return model_of(booster_of(model)).split_points()

    def inputs(self, model: Any, rows: Rows | None) -> Any:
        stored = model_of(booster_of(model))
        return _features(stored).inputs(stored.split_points(), rows)

    def outputs(self, model: Any, inputs: Any) -> Mapping[str, Any]:
        data = _features(model_of(booster_of(model))).as_argument(inputs)
        found = {
            "predict": model.predict(data),
            "raw_score": model.predict(data, raw_score=True),
            "leaves": model.predict(data, pred_leaf=True),
        }
        if hasattr(model, "predict_proba"):
            found["predict_proba"] = model.predict_proba(data)
        return found

    def argument(self, inputs: Any) -> Any:
        return as_frame(inputs)


def is_a(value: Any, name: str) -> bool:
    return isinstance(value, getattr(sys.modules["lightgbm"], name, ()))


def booster_of(value: Any) -> Any:
    """Return a booster itself, or that of a fitted wrapper; otherwise None."""
    if is_a(value, "LGBMModel"):
        return vars(value).get("_Booster")
    return value if is_a(value, "Booster") else None


def model_of(booster: Any) -> LightGBMModel:
    return LightGBMModel(booster.model_to_string(num_iteration=-1))


def model_parts(booster: Any) -> dict[str, Any]:
    """Return what a booster's text holds."""
    stored = model_of(booster)
    return {
        **stored.header,
        "pandas_categorical": stored.categories,
        "parameters": stored.parameters,
        **stored.arrays(),
    }


def _features(stored: LightGBMModel) -> Features:
    codes, labels, width = stored.codes(), stored.categories or [], len(stored.feature_names)
    if labels and len(labels) != len(codes):
        # Some were ordered or given as integers, and the model does not say which.
        return Features(width, coded=codes)
    return Features(width, stored.given_names, dict(zip(codes, labels)), codes)
