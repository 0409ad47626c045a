"""`HistGradientBoostingClassifier` and `HistGradientBoostingRegressor`."""

from __future__ import annotations

from crossload.libraries.sklearn.migration.chain import (
    added,
    derived,
    renamed,
    respelled,
    step,
)
from crossload.libraries.sklearn.migration.compiled import with_dtype
from crossload.libraries.sklearn.migration.stored import Stored

ALL = "BaseHistGradientBoosting"
CLASSIFIER, REGRESSOR = "HistGradientBoostingClassifier", "HistGradientBoostingRegressor"

added("0.22", ALL, warm_start=False)
respelled("0.22", ALL, "max_bins", {256: 255})


@step("0.22", "_BinMapper", needs="max_bins")
def bin_for_missing_values(old: Stored) -> None:
    old.rename(max_bins="n_bins", actual_n_bins_="n_bins_non_missing_")
    old.add(missing_values_bin_idx_=old["n_bins"] - 1)


@step("0.23", ALL)
def early_stopping_has_a_switch(old: Stored) -> None:
    old.add(monotonic_cst=None, early_stopping=bool(old["n_iter_no_change"]))
    if not old["n_iter_no_change"]:
        old["n_iter_no_change"] = 10


added("0.24", ALL, categorical_features=None)
added("0.24", ALL, "_predictors", is_categorical_=None)
renamed("0.24", ALL, bin_mapper_="_bin_mapper", loss_="_loss", scorer_="_scorer")
renamed("0.24", ALL, n_features_="_n_features")


@step("0.24", "_BinMapper")
def no_categorical_bins(old: Stored) -> None:
    import numpy

    old.add(is_categorical=None, known_categories=None)
    old.add(is_categorical_=numpy.zeros(len(old["bin_thresholds_"]), numpy.uint8))


@step("0.24", "TreePredictor")
def no_categorical_splits(old: Stored) -> None:
    import numpy

    empty = numpy.zeros((0, 8), numpy.uint32)
    old.add(binned_left_cat_bitsets=empty, raw_left_cat_bitsets=empty.copy())


@step("0.24", "TreePredictor")
@step("1.3.1", "TreePredictor")
def new_node_layout(old: Stored) -> None:
    """0.24 added fields, and 1.3.1 widened one."""
    from sklearn.ensemble._hist_gradient_boosting.common import PREDICTOR_RECORD_DTYPE

    nodes = old["nodes"]
    if nodes.dtype != PREDICTOR_RECORD_DTYPE:
        old["nodes"] = with_dtype(nodes, PREDICTOR_RECORD_DTYPE, {"threshold": "num_threshold"})


added("1.0", "_BinMapper", n_threads=None)
added("1.1", REGRESSOR, quantile=None)
_OLD_LOSSES = {
    "LeastSquares": "HalfSquaredError",
    "LeastAbsoluteDeviation": "AbsoluteError",
    "Poisson": "HalfPoissonLoss",
    "BinaryCrossEntropy": "HalfBinomialLoss",
}


@step("1.1", ALL, needs="_loss")
def common_loss_classes(old: Stored) -> None:
    import numpy
    from sklearn._loss import loss

    name = type(old["_loss"]).__name__
    if name == "CategoricalCrossEntropy":
        old["_loss"] = loss.HalfMultinomialLoss(n_classes=old["n_trees_per_iteration_"])
    elif name in _OLD_LOSSES:
        old["_loss"] = getattr(loss, _OLD_LOSSES[name])()
    old["_baseline_prediction"] = numpy.reshape(old["_baseline_prediction"], (1, -1))


added("1.2", ALL, interaction_cst=None)
added("1.2", CLASSIFIER, class_weight=None)
respelled(
    "1.2",
    REGRESSOR,
    "loss",
    {"least_squares": "squared_error", "least_absolute_deviation": "absolute_error"},
)
respelled(
    "1.3",
    CLASSIFIER,
    "loss",
    dict.fromkeys(["auto", "binary_crossentropy", "categorical_crossentropy"], "log_loss"),
)
added("1.4", ALL, max_features=1.0)
# Without a preprocessor the categories reach the trees as they are, as they did before.
added("1.4", ALL, "_predictors", _preprocessor=None)
derived("1.4", ALL, "_predictors", _is_categorical_remapped=lambda old: old["is_categorical_"])
respelled("1.6", ALL, "categorical_features", {"warn": None})


@step("1.7", CLASSIFIER, needs="classes_")
def keep_the_label_encoder(old: Stored) -> None:
    from sklearn.preprocessing import LabelEncoder

    encoder = LabelEncoder()
    encoder.classes_ = old["classes_"]
    old.add(_label_encoder=encoder)


@step("1.10", "_BinMapper")
def threads_became_a_limit(old: Stored) -> None:
    old.rename(n_threads="max_n_threads")
