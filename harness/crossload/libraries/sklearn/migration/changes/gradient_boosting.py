"""`GradientBoostingClassifier` and `GradientBoostingRegressor`."""

from __future__ import annotations

from crossload.libraries.sklearn.migration.chain import (
    added,
    derived,
    dropped,
    renamed,
    respelled,
    step,
)
from crossload.libraries.sklearn.migration.stored import Stored

ALL, CLASSIFIER = "BaseGradientBoosting", "GradientBoostingClassifier"

added("0.20", ALL, validation_fraction=0.1, n_iter_no_change=None, tol=1e-4)
derived("0.20", ALL, "init_", n_estimators_=lambda old: len(old["estimators_"]))


@step("0.21", ALL, "its initial estimator is now a dummy estimator", needs="init_")
def dummy_for_initial_estimator(old: Stored) -> None:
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


added("0.22", ALL, ccp_alpha=0.0)
dropped("0.24", ALL, "presort")
derived("0.24", CLASSIFIER, "n_classes_", _n_classes=lambda old: old["n_classes_"])
dropped("1.0", ALL, "min_impurity_split")
renamed("1.1", ALL, loss_="_loss")
respelled("1.2", ALL, "criterion", {"mse": "squared_error"})
respelled("1.2", ALL, "loss", {"ls": "squared_error", "lad": "absolute_error"})
respelled("1.3", CLASSIFIER, "loss", {"deviance": "log_loss"})
respelled("1.3", CLASSIFIER, "max_features", {"auto": "sqrt"})
respelled("1.3", "GradientBoostingRegressor", "max_features", {"auto": 1.0})


@step("1.4", ALL, needs="_loss")
def common_loss_classes(old: Stored) -> None:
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
    old.drop("_n_classes")


@step("1.4", CLASSIFIER, "a constant moved from its prior into its first trees", needs="init_")
def centred_initial_scores(old: Stored) -> None:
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


def _shift_first_stage(old: Stored, constant: float) -> None:
    """Add a constant to the raw score of every class."""
    for estimator in old["estimators_"][0]:
        estimator.tree_.value[...] += constant / old["learning_rate"]
        old.changed_inside(estimator.tree_, "values")
