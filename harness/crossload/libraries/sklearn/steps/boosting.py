"""Gradient boosting, with and without histograms, and its losses."""

from __future__ import annotations

from crossload.libraries.sklearn.steps.compiled import with_dtype
from crossload.libraries.sklearn.steps.declaring import (
    added,
    changed,
    derived,
    drop,
    dropped,
    remapped,
    rename,
    renamed,
)
from crossload.portable.steps import State

BOOSTING, CLASSIFIER = "BaseGradientBoosting", "GradientBoostingClassifier"

added("0.20", BOOSTING, validation_fraction=0.1, n_iter_no_change=None, tol=1e-4)
derived("0.20", BOOSTING, "init_", n_estimators_=lambda old: len(old["estimators_"]))


@changed("0.21", BOOSTING, "its initial estimator is now a dummy estimator", needs="init_")
def dummy_for_initial_estimator(old: State) -> None:
    """The old ones predicted raw scores. A classifier's new one predicts probabilities."""
    import numpy
    from scipy.special import softmax
    from sklearn.dummy import DummyClassifier, DummyRegressor

    initial, is_classifier = old["init_"], "classes_" in old
    kind, fitted = type(initial).__name__, {"n_outputs_": 1, "n_features_in_": old["n_features_"]}
    if kind == "ZeroEstimator":
        old["init_"] = "zero"
    elif kind in ("MeanEstimator", "QuantileEstimator"):
        is_mean = kind == "MeanEstimator"
        settings = {} if is_mean else {"strategy": "quantile", "quantile": initial.alpha}
        old["init_"] = DummyRegressor(**settings)
        constant = numpy.array([[initial.mean if is_mean else initial.quantile]])
        vars(old["init_"]).update(fitted, constant_=constant)
    elif kind.endswith(("LogOddsEstimator", "PriorProbabilityEstimator")):
        if kind == "PriorProbabilityEstimator":
            prior = softmax(initial.priors)
            _shift_first_stage(old, float(initial.priors[0] - numpy.log(prior[0])))
        else:
            prior = softmax([0, initial.prior * (2 if kind.startswith("Scaled") else 1)])
        old["init_"] = DummyClassifier(strategy="prior")
        vars(old["init_"]).update(fitted, _strategy="prior", sparse_output_=False)
        classes = numpy.arange(len(prior))
        vars(old["init_"]).update(classes_=classes, n_classes_=len(prior), class_prior_=prior)
    elif is_classifier and old.get("init") is not None and kind != "str":
        old.refuse(f"scikit-learn 0.21 changed how the predictions of init={kind} are used")


added("0.22", BOOSTING, ccp_alpha=0.0)
dropped("0.24", BOOSTING, "presort")
derived("0.24", CLASSIFIER, "n_classes_", _n_classes=lambda old: old["n_classes_"])
renamed("1.1", BOOSTING, loss_="_loss")
remapped("1.2", BOOSTING, "criterion", {"mse": "squared_error"})
remapped("1.2", BOOSTING, "loss", {"ls": "squared_error", "lad": "absolute_error"})
remapped("1.3", CLASSIFIER, "loss", {"deviance": "log_loss"})
remapped("1.3", CLASSIFIER, "max_features", {"auto": "sqrt"})
remapped("1.3", "GradientBoostingRegressor", "max_features", {"auto": 1.0})
remapped(
    "1.9", BOOSTING, "criterion", dict.fromkeys(["friedman_mse", "squared_error"], "deprecated")
)


@changed("1.3", BOOSTING, "its out-of-bag scores were not stored, and are NaN", "oob_improvement_")
def out_of_bag_scores(old: State) -> None:
    """`warm_start` appends to them."""
    import numpy

    old.add(oob_scores_=numpy.full(len(old["oob_improvement_"]), numpy.nan), oob_score_=numpy.nan)


@changed("1.4", BOOSTING, needs="_loss")
def common_loss_classes(old: State) -> None:
    from sklearn._loss import loss

    if isinstance(old["_loss"], loss.BaseLoss):
        return
    name, n_trees = old["loss"], old["estimators_"].shape[1]
    if name == "log_loss" and n_trees > 1:
        old["_loss"] = loss.HalfMultinomialLoss(n_classes=n_trees)
    elif name in ("huber", "quantile"):
        cls = loss.HuberLoss if name == "huber" else loss.PinballLoss
        old["_loss"] = cls(quantile=old["alpha"])
    else:
        old["_loss"] = {
            "log_loss": loss.HalfBinomialLoss,
            "exponential": loss.ExponentialLoss,
            "squared_error": loss.HalfSquaredError,
            "absolute_error": loss.AbsoluteError,
        }[name]()
    old.add(n_trees_per_iteration_=n_trees)
    drop(old, "_n_classes")


@changed("1.4", CLASSIFIER, "a constant moved from its prior into its first trees", needs="init_")
def centred_initial_scores(old: State) -> None:
    """The initial scores of three or more classes were log(p). Now their mean is taken off."""
    import numpy

    initial = old["init_"]
    if old["estimators_"].shape[1] == 1 or isinstance(initial, str):
        return
    if getattr(initial, "strategy", None) != "prior":
        old.refuse(
            f"scikit-learn 1.4 centres the scores of init={type(initial).__name__},"
            " which changes decision_function for three or more classes"
        )
    _shift_first_stage(old, float(numpy.log(initial.class_prior_).mean()))


def _shift_first_stage(old: State, constant: float) -> None:
    """Add a constant to the raw score of every class."""
    for estimator in old["estimators_"][0]:
        estimator.tree_.value[...] += constant / old["learning_rate"]
        old.changed_inside(estimator.tree_, "values")


HIST = "BaseHistGradientBoosting"
HIST_CLASSIFIER, HIST_REGRESSOR = "HistGradientBoostingClassifier", "HistGradientBoostingRegressor"

added("0.22", HIST, warm_start=False)
remapped("0.22", HIST, "max_bins", {256: 255})


@changed("0.22", "_BinMapper", needs="max_bins")
def bin_for_missing_values(old: State) -> None:
    rename(old, max_bins="n_bins", actual_n_bins_="n_bins_non_missing_")
    old.add(missing_values_bin_idx_=old["n_bins"] - 1)


added("0.23", HIST, monotonic_cst=None)


@changed("0.23", HIST)
def early_stopping_has_a_switch(old: State) -> None:
    old.add(early_stopping=bool(old["n_iter_no_change"]))
    if not old["n_iter_no_change"]:
        old["n_iter_no_change"] = 10


added("0.24", HIST, categorical_features=None)
added("0.24", HIST, "_predictors", is_categorical_=None)
renamed("0.24", HIST, bin_mapper_="_bin_mapper", loss_="_loss", scorer_="_scorer")
renamed("0.24", HIST, n_features_="_n_features")


@changed("0.24", "_BinMapper")
def no_categorical_bins(old: State) -> None:
    import numpy

    old.add(is_categorical=None, known_categories=None)
    old.add(is_categorical_=numpy.zeros(len(old["bin_thresholds_"]), numpy.uint8))


@changed("0.24", "TreePredictor")
def no_categorical_splits(old: State) -> None:
    import numpy

    empty = numpy.zeros((0, 8), numpy.uint32)
    old.add(binned_left_cat_bitsets=empty, raw_left_cat_bitsets=empty.copy())


@changed("0.24", "TreePredictor")
@changed("1.3.1", "TreePredictor")
def new_node_layout(old: State) -> None:
    """0.24 added fields, and 1.3.1 widened one."""
    from sklearn.ensemble._hist_gradient_boosting.common import PREDICTOR_RECORD_DTYPE

    nodes = old["nodes"]
    if nodes.dtype != PREDICTOR_RECORD_DTYPE:
        old["nodes"] = with_dtype(nodes, PREDICTOR_RECORD_DTYPE, {"threshold": "num_threshold"})


added("1.0", "_BinMapper", n_threads=None)
added("1.1", HIST_REGRESSOR, quantile=None)
_OLD_LOSSES = {
    "LeastSquares": "HalfSquaredError",
    "LeastAbsoluteDeviation": "AbsoluteError",
    "Poisson": "HalfPoissonLoss",
    "BinaryCrossEntropy": "HalfBinomialLoss",
}


@changed("1.1", HIST, needs="_loss")
def common_loss_classes_for_histograms(old: State) -> None:
    import numpy
    from sklearn._loss import loss

    name = type(old["_loss"]).__name__
    if name == "CategoricalCrossEntropy":
        old["_loss"] = loss.HalfMultinomialLoss(n_classes=old["n_trees_per_iteration_"])
    elif name in _OLD_LOSSES:
        old["_loss"] = getattr(loss, _OLD_LOSSES[name])()
    old["_baseline_prediction"] = numpy.reshape(old["_baseline_prediction"], (1, -1))


added("1.2", HIST, interaction_cst=None)
added("1.2", HIST_CLASSIFIER, class_weight=None)
remapped(
    "1.2",
    HIST_REGRESSOR,
    "loss",
    {"least_squares": "squared_error", "least_absolute_deviation": "absolute_error"},
)
remapped(
    "1.3",
    HIST_CLASSIFIER,
    "loss",
    dict.fromkeys(["auto", "binary_crossentropy", "categorical_crossentropy"], "log_loss"),
)
added("1.4", HIST, max_features=1.0)
# Without a preprocessor the categories reach the trees as they are, as they did before.
added("1.4", HIST, "_predictors", _preprocessor=None)
derived("1.4", HIST, "_predictors", _is_categorical_remapped=lambda old: old["is_categorical_"])


@changed("1.4", HIST, needs="_predictors")
def seeds_for_warm_start(old: State) -> None:
    """With max_features=1.0 the generator decides nothing."""
    import numpy

    old.add(_random_seed=old.get("_train_val_split_seed", 0))
    old.add(_feature_subsample_rng=numpy.random.default_rng(0))


remapped("1.6", HIST, "categorical_features", {"warn": None})


@changed("1.7", HIST_CLASSIFIER, needs="classes_")
def keep_the_label_encoder(old: State) -> None:
    from sklearn.preprocessing import LabelEncoder

    encoder = LabelEncoder()
    encoder.classes_ = old["classes_"]
    old.add(_label_encoder=encoder)


renamed("1.10", "_BinMapper", n_threads="max_n_threads")

added("1.9", "BaseLoss", xp=None, device=None)
added(
    "1.9", "HalfMultinomialLoss", class_indexing_offsets=None, y_true_int=None, y_true_one_hot=None
)
