"""What people do with a booster besides predicting."""

from __future__ import annotations

import copy
import functools
import json
import sys
from typing import Any, Callable, Iterator

import numpy

from crossload.libraries.sklearn.uses import basic_uses
from crossload.portable.uses import Use, doing

_ROUNDS = 2
#: Settings of further training that every release has, and that mean the same in each.
_TRAINING_SETTINGS = ("eta", "gamma", "max_depth", "min_child_weight", "subsample", "lambda")


def wrapper_uses(model: Any) -> Iterator[Use]:
    """For the scikit-learn wrappers of XGBoost and of LightGBM."""
    yield from basic_uses(model)
    for name in ("feature_importances_", "n_features_in_"):
        if hasattr(type(model), name):
            yield Use(name, lambda name=name: getattr(model, name))  # type: ignore[misc]


def targets_for(model: Any, answers: Any, class_count: int) -> Any:
    """`class_count` is for a bare booster, and 0 unless it has several classes."""
    classes = getattr(model, "classes_", numpy.arange(class_count))
    if len(classes):
        return numpy.resize(classes, len(answers))
    is_probability = ((answers >= 0) & (answers <= 1)).all()
    return numpy.resize([0.0, 1.0, 1.0] if is_probability else [1.0, 2.0, 4.0], answers.shape)


def training_further(scores: Callable[[Any], Any], train: Callable[[], Any], model: Any) -> Use:
    """It gives 1 if that changes the answers, which a stale best iteration prevents."""
    return Use("training it further", lambda: int((scores(model) != scores(train())).any()), True)


def uses_of(model: Any, booster: Any, data: Any, matrix: Any, class_count: int) -> Iterator[Use]:
    """`data` are rows for the wrapper, and `matrix` makes them a DMatrix."""
    xgboost = sys.modules["xgboost"]

    def train_booster() -> Any:
        labelled = matrix()
        labelled.set_label(targets_for(booster, booster.predict(labelled), class_count))
        return xgboost.train({}, labelled, _ROUNDS, xgb_model=booster)

    def fit(**options: Any) -> Any:
        short = copy.copy(model)
        short.n_estimators = _ROUNDS
        return short.fit(data, targets_for(model, model.predict(data), 0), **options)

    if model is booster:
        yield training_further(lambda it: it.predict(matrix(), True), train_booster, model)
    else:
        further = functools.partial(fit, xgb_model=booster)
        yield training_further(lambda it: it.predict(data, output_margin=True), further, model)
        yield doing("fitting it again", fit)


def training_settings(booster: Any) -> list[float]:
    """XGBoost drops them from the pickle of another release."""
    found: dict[str, Any] = {}
    json.loads(booster.save_config(), object_hook=lambda section: found.update(section))
    return [float(found[name]) for name in _TRAINING_SETTINGS if name in found]
