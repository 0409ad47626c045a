"""`sklearn.linear_model`, apart from logistic regression and stochastic gradient descent."""

from __future__ import annotations

from crossload.libraries.sklearn.migration.chain import (
    added,
    derived,
    dropped,
    renamed,
    respelled,
    step,
    superseded,
)
from crossload.libraries.sklearn.migration.stored import Stored
from crossload.libraries.sklearn.parts import lineage

PATHS = "ElasticNetCV LassoCV MultiTaskElasticNetCV MultiTaskLassoCV"
LARS = "Lars OrthogonalMatchingPursuit OrthogonalMatchingPursuitCV"
RIDGE_CV = "RidgeCV RidgeClassifierCV"
BAYESIAN = "ARDRegression BayesianRidge"
GLM = "_GeneralizedLinearRegressor"

added("0.20", RIDGE_CV, store_cv_values=False)
dropped("0.20", "RANSACRegressor", "residual_metric")
added("0.22", "BayesianRidge", alpha_init=None, lambda_init=None)
respelled("0.22", f"LinearModelCV {LARS}", "cv", {"warn": 3})
added("0.23", "Lars", jitter=None, random_state=None)
added("0.24", "LinearRegression", positive=False)
added("0.24", RIDGE_CV, alpha_per_target=False)
added("1.0", "Ridge RidgeClassifier", positive=False)
added("1.0.2", "LassoLarsIC", noise_variance=None)
superseded("1.1", "1.3", "RANSACRegressor", "base_estimator", "estimator")
respelled(
    "1.2",
    "RANSACRegressor",
    "loss",
    {"absolute_loss": "absolute_error", "squared_loss": "squared_error"},
)


@step("1.1", GLM, needs="_link_instance")
def common_loss_classes(old: Stored) -> None:
    from sklearn._loss import loss

    power = old["_family_instance"]._power
    is_log = type(old["_link_instance"]).__name__ == "LogLink"
    if "TweedieRegressor" not in lineage(old.made):
        old["_base_loss"] = loss.HalfPoissonLoss() if power == 1 else loss.HalfGammaLoss()
    else:
        cls = loss.HalfTweedieLoss if is_log else loss.HalfTweedieLossIdentity
        old["_base_loss"] = cls(power=power)
    old.drop("_family_instance", "_link_instance")


@step("1.1", "TweedieRegressor")
def power_is_stored(old: Stored) -> None:
    if "power" not in old:
        old["power"] = old["_family"]._power if "_family" in old else old["family"]._power
    old.drop("family", "_family")


dropped("1.1", "PoissonRegressor GammaRegressor", "link")
added("1.2", GLM, solver="lbfgs")


def _was_normalized(old: Stored) -> bool:
    return old.in_file.get("normalize") is True and bool(old["fit_intercept"])


@step("1.2", BAYESIAN, "its covariance is now that of the unscaled features", needs="sigma_")
def covariance_of_unscaled_features(old: Stored) -> None:
    if _was_normalized(old) and "X_scale_" in old:
        scale = old["X_scale_"]
        if "threshold_lambda" in old:  # ARD keeps only the relevant features
            scale = scale[old["lambda_"] < old["threshold_lambda"]]
        old["sigma_"] = old["sigma_"] / scale / scale[:, None]


@step("1.2", f"LinearRegression ElasticNet _BaseRidge _BaseRidgeCV LinearModelCV {BAYESIAN}")
@step("1.4", LARS)
def no_normalize(old: Stored) -> None:
    """The coefficients were stored for the unscaled features, so the answers stay."""
    old.drop("normalize", "_normalize")


superseded("1.3", "1.5", BAYESIAN, "n_iter", "max_iter")
respelled("1.5", BAYESIAN, "max_iter", {None: 300})
respelled("1.4", "QuantileRegressor", "solver", dict.fromkeys(["warn", "interior-point"], "highs"))
superseded("1.5", "1.7", RIDGE_CV, "store_cv_values", "store_cv_results")
renamed("1.5", RIDGE_CV, cv_values_="cv_results_")
respelled("1.7", RIDGE_CV, "store_cv_results", {None: False})
added("1.7", "LinearRegression", tol=1e-6)
derived(
    "1.8",
    "RidgeClassifier RidgeClassifierCV",
    "_label_binarizer",
    classes_=lambda old: old["_label_binarizer"].classes_,
)


@step("1.9", BAYESIAN, "X_offset_ is zero, which keeps its standard deviations", needs="sigma_")
def deviations_of_uncentred_features(old: Stored) -> None:
    """`predict(return_std=True)` now takes X_offset_ off its input."""
    import numpy

    if not _was_normalized(old):
        old["X_offset_"] = numpy.zeros(len(old["coef_"]))


@step("1.9", PATHS)
def alphas_may_be_a_count(old: Stored) -> None:
    if old.is_one_of("alphas", None, "warn"):
        old["alphas"] = 100 if old.is_one_of("n_alphas", "deprecated") else old["n_alphas"]
    old.drop("n_alphas", "_alphas")


added("1.10", GLM, l1_ratio=0.0)
derived("1.10", GLM, "coef_", solver_=lambda old: old["solver"])
