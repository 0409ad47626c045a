"""`sklearn.calibration`."""

from __future__ import annotations

from crossload.libraries.sklearn.migration.chain import (
    added,
    dropped,
    renamed,
    respelled,
    step,
    superseded,
)
from crossload.libraries.sklearn.migration.stored import Stored

respelled("0.22", "CalibratedClassifierCV", "cv", {"warn": 3})
added("0.24", "CalibratedClassifierCV", n_jobs=None, ensemble=True)
renamed("0.24", "_CalibratedClassifier", calibrators_="calibrators", classes_="classes")
dropped("0.24", "_CalibratedClassifier", "label_encoder_")
renamed("1.2", "_CalibratedClassifier", base_estimator="estimator")
superseded("1.2", "1.4", "CalibratedClassifierCV", "base_estimator", "estimator")


@step("1.0", "CalibratedClassifierCV", needs="calibrated_classifiers_")
def count_features(old: Stored) -> None:
    estimator = old["calibrated_classifiers_"][0].estimator
    if hasattr(estimator, "n_features_in_"):
        old.add(n_features_in_=estimator.n_features_in_)


@step("1.10", "_CalibratedClassifier", "its sigmoids still take probabilities, not their logits")
def sigmoid_of_probabilities(old: Stored) -> None:
    """Here "isotonic" only decides what the calibrators are given. They remain sigmoids."""
    if old["method"] == "sigmoid" and not hasattr(old["estimator"], "decision_function"):
        old["method"] = "isotonic"


@step("1.8", "CalibratedClassifierCV", "cv='prefit' became a FrozenEstimator")
def prefit_is_frozen(old: Stored) -> None:
    from sklearn.frozen import FrozenEstimator

    if old.is_one_of("cv", "prefit"):
        old["estimator"] = FrozenEstimator(old["estimator"])
        old["cv"], old["ensemble"] = None, "auto"
