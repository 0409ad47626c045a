"""Describe and call LightGBM's boosters and scikit-learn wrappers, in any release."""

from __future__ import annotations

import copy
import sys
from typing import TYPE_CHECKING, Any, Iterator, Mapping, Sequence

from crossload.libraries.lightgbm.models import LightGBMModel, stored_model
from crossload.libraries.pandas.tables import Features, as_frame
from crossload.libraries.xgboost.models import as_tensors
from crossload.plugin import Objects
from crossload.portable.rows import UnsuitableRows, unsuitable_on_error
from crossload.portable.uses import Use, doing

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
        if rows is None:
            return _features(stored).inputs(stored.split_points(), None)
        is_plain = not _has_unplaced_labels(stored) or rows.is_array
        inputs = _features(stored).inputs({}, rows) if is_plain else _coded_rows(stored, rows)
        with unsuitable_on_error():
            self.outputs(model, inputs)
        return inputs

    def is_constant(self, model: Any) -> bool:
        return all(tree["num_leaves"] == "1" for tree in model_of(booster_of(model)).trees)

    def uses(self, model: Any, inputs: Any, may_train: bool) -> Iterator[Use]:
        from crossload.libraries.xgboost import uses

        booster = booster_of(model)
        if is_a(model, "LGBMModel"):
            yield from uses.wrapper_uses(model)
        if booster is None or inputs is None or not may_train:
            return
        stored, lightgbm = model_of(booster), sys.modules["lightgbm"]
        data, count = _features(stored).as_argument(inputs), int(stored.header["num_class"])

        def train() -> None:
            targets = uses.targets_for(model, model.predict(data), count if count > 1 else 0)
            if model is booster:
                settings = {name: stored.parameters[name] for name in ("objective", "num_class")}
                dataset = lightgbm.Dataset(data, targets)
                lightgbm.train({**settings, "verbose": -1}, dataset, 2, init_model=booster)
            else:
                short = copy.copy(model)
                short.n_estimators = 2
                short.fit(data, targets, init_model=booster)

        yield doing("training it further", train)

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
    if _has_unplaced_labels(stored):
        return Features(width, coded=codes)
    return Features(width, stored.given_names, dict(zip(codes, labels)), codes)


def _has_unplaced_labels(stored: LightGBMModel) -> bool:
    """Some categories were ordered or given as integers, and the model does not say which."""
    return bool(stored.categories) and len(stored.categories or ()) != len(stored.codes())


def _coded_rows(stored: LightGBMModel, rows: Rows) -> Any:
    """The lists of labels are in the order of their columns, and the rows show which those are."""
    import numpy

    waiting, codes = list(stored.categories or ()), stored.codes()
    ranges = stored.header["feature_infos"].split(" ")
    columns = rows.columns(stored.given_names, len(ranges))
    for at, (name, values) in enumerate(columns.items()):
        labels = waiting[0] if waiting else []
        known = {*values} & {*labels}
        has_text = any(isinstance(value, str) for value in values)
        if known and (has_text or at in codes or ranges[at] == f"[0:{len(labels) - 1}]"):
            columns[name] = [labels.index(v) if v in known else None for v in values]
            del waiting[0]
        rows.require_numbers(repr(name), columns[name])
    if waiting:
        raise UnsuitableRows("no column of it holds one of the model's lists of categories")
    return numpy.array(list(columns.values()), float).T.copy()
