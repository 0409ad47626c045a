"""`sklearn.linear_model`."""

from __future__ import annotations

from crossload.libraries.sklearn.parts import lineage
from crossload.libraries.sklearn.steps.declaring import (
    added,
    become,
    changed,
    derived,
    drop,
    dropped,
    is_sklearn_class,
    minor_of,
    remapped,
    rename,
    renamed,
    superseded,
)
from crossload.portable.steps import State

PATHS = "ElasticNetCV LassoCV MultiTaskElasticNetCV MultiTaskLassoCV"
LARS = "Lars OrthogonalMatchingPursuit OrthogonalMatchingPursuitCV"
RIDGE_CV = "RidgeCV RidgeClassifierCV"
BAYESIAN = "ARDRegression BayesianRidge"
GLM = "_GeneralizedLinearRegressor"

added("0.20", RIDGE_CV, store_cv_values=False)
dropped("0.20", "RANSACRegressor", "residual_metric")
added("0.22", "BayesianRidge", alpha_init=None, lambda_init=None)
remapped("0.22", f"LinearModelCV {LARS}", "cv", {"warn": 3})
added("0.23", "Lars", jitter=None, random_state=None)
added("0.24", "LinearRegression", positive=False)
added("0.24", RIDGE_CV, alpha_per_target=False)
added("1.0", "Ridge RidgeClassifier", positive=False)
added("1.0.2", "LassoLarsIC", noise_variance=None)
superseded("1.1", "1.3", "RANSACRegressor", "base_estimator", "estimator")
remapped(
    "1.2",
    "RANSACRegressor",
    "loss",
    {"absolute_loss": "absolute_error", "squared_loss": "squared_error"},
)


@changed("1.1", GLM, needs="_link_instance")
def common_loss_classes(old: State) -> None:
    from sklearn._loss import loss

    power = old["_family_instance"]._power
    is_log = type(old["_link_instance"]).__name__ == "LogLink"
    if "TweedieRegressor" not in lineage(old.instance):
        old["_base_loss"] = loss.HalfPoissonLoss() if power == 1 else loss.HalfGammaLoss()
    else:
        cls = loss.HalfTweedieLoss if is_log else loss.HalfTweedieLossIdentity
        old["_base_loss"] = cls(power=power)
    drop(old, "_family_instance", "_link_instance")


@changed("1.1", "TweedieRegressor")
def power_is_stored(old: State) -> None:
    if "power" not in old:
        old["power"] = old["_family"]._power if "_family" in old else old["family"]._power
    drop(old, "family", "_family")


dropped("1.1", "PoissonRegressor GammaRegressor", "link")
added("1.2", GLM, solver="lbfgs")


def _was_normalized(old: State) -> bool:
    return old.stored.get("normalize") is True and bool(old["fit_intercept"])


@changed("1.2", BAYESIAN, "its covariance is now that of the unscaled features", needs="sigma_")
def covariance_of_unscaled_features(old: State) -> None:
    if _was_normalized(old) and "X_scale_" in old:
        scale = old["X_scale_"]
        if "threshold_lambda" in old:  # ARD keeps only the relevant features
            scale = scale[old["lambda_"] < old["threshold_lambda"]]
        old["sigma_"] = old["sigma_"] / scale / scale[:, None]


@changed("1.2", f"LinearRegression ElasticNet _BaseRidge _BaseRidgeCV LinearModelCV {BAYESIAN}")
@changed("1.4", LARS)
def no_normalize(old: State) -> None:
    """The coefficients were stored for the unscaled features, so the answers stay."""
    classes = lineage(old.instance)
    was_default = bool(classes & set(LARS.split())) and minor_of(old.writer) < (1, 2)
    was_on = old.is_one_of("normalize", True, *(["deprecated"] if was_default else []))
    if was_on and old["fit_intercept"] and "LinearRegression" not in classes:
        old.lose("normalize=True is gone; to fit it again as it was, scale its features first")
    drop(old, "normalize", "_normalize")


superseded("1.3", "1.5", BAYESIAN, "n_iter", "max_iter")
remapped("1.5", BAYESIAN, "max_iter", {None: 300})
remapped("1.4", "QuantileRegressor", "solver", dict.fromkeys(["warn", "interior-point"], "highs"))
superseded("1.5", "1.7", RIDGE_CV, "store_cv_values", "store_cv_results")
renamed("1.5", RIDGE_CV, cv_values_="cv_results_")
remapped("1.7", RIDGE_CV, "store_cv_results", {None: False})
added("1.7", "LinearRegression", tol=1e-6)


@changed("1.9", "LinearRegression", "its tol keeps a new fit on dense data as precise as it was")
def tolerance_of_dense_fits(old: State) -> None:
    """`tol` now also cuts off small singular values, which only rounding error used to do."""
    if "rank_" in old or "coef_" not in old:  # a fit on sparse data stores no rank
        old["tol"] = min(old["tol"], 1e-13)


derived(
    "1.8",
    "RidgeClassifier RidgeClassifierCV",
    "_label_binarizer",
    classes_=lambda old: old["_label_binarizer"].classes_,
)


@changed("1.9", BAYESIAN, "X_offset_ is zero, which keeps its standard deviations", needs="sigma_")
def deviations_of_uncentred_features(old: State) -> None:
    """`predict(return_std=True)` now takes X_offset_ off its input."""
    import numpy

    if not _was_normalized(old):
        old["X_offset_"] = numpy.zeros(len(old["coef_"]))


@changed("1.9", PATHS)
def alphas_may_be_a_count(old: State) -> None:
    if old.is_one_of("alphas", None, "warn"):
        old["alphas"] = 100 if old.is_one_of("n_alphas", "deprecated") else old["n_alphas"]
    drop(old, "n_alphas", "_alphas")


added("1.10", GLM, l1_ratio=0.0)
derived("1.10", GLM, "coef_", solver_=lambda old: old["solver"])


LOGISTIC, LOGISTIC_CV = "LogisticRegression", "LogisticRegressionCV"

added("0.21", LOGISTIC, l1_ratio=None)
added("0.21", LOGISTIC_CV, l1_ratios=None)
remapped("0.22", LOGISTIC, "solver", {"warn": "liblinear"})
remapped("0.22", LOGISTIC, "multi_class", {"warn": "ovr"})
remapped("0.22", LOGISTIC_CV, "cv", {"warn": 3})
remapped("1.4", LOGISTIC, "penalty", {"none": None})


@changed("0.20", LOGISTIC, needs="coef_")
def two_classes_were_never_multinomial(old: State) -> None:
    if len(old["classes_"]) == 2 and old.is_one_of("multi_class", "multinomial"):
        old["multi_class"] = "ovr"


@changed("1.6", LOGISTIC, needs="coef_")
def newton_cholesky_became_multinomial(old: State) -> None:
    is_default = old.is_one_of("multi_class", "auto", "deprecated")
    if is_default and old["solver"] == "newton-cholesky" and len(old["classes_"]) > 2:
        old["multi_class"] = "ovr"


@changed(
    "1.8",
    LOGISTIC,
    "one-vs-rest is gone, so it became an SGDClassifier with the same coefficients and answers",
    "coef_",
)
def one_vs_rest(old: State) -> None:
    """SGDClassifier is the one class left with these formulas and all of these methods."""
    from sklearn.linear_model import SGDClassifier

    if len(old["classes_"]) == 2:
        if old.is_one_of("multi_class", "multinomial"):
            old.refuse(
                "scikit-learn 1.8 removed multi_class='multinomial' for two classes, and no"
                " coefficients give both the same probabilities and the same decision_function"
            )
        return
    is_default = old.is_one_of("multi_class", "auto", "deprecated")
    if old.is_one_of("multi_class", "ovr") or (is_default and old["solver"] == "liblinear"):
        shared = ("fit_intercept", "class_weight", "random_state")
        fitted = [name for name in old if name.endswith("_") and name != "n_iter_"]
        become(old, SGDClassifier(loss="log_loss"), *shared, *fitted)
        old.lose(
            "it is now an SGDClassifier, without C or a solver; to fit it again, use"
            " OneVsRestClassifier(LogisticRegression())"
        )


dropped("1.8", LOGISTIC, "multi_class")
added("1.8", LOGISTIC_CV, use_legacy_attributes=True)


@changed("1.10", LOGISTIC)
def l1_ratio_is_the_penalty(old: State) -> None:
    penalty, is_cv = old.get("penalty", "deprecated"), "Cs" in old
    ratio = {"l1": 1.0, "l2": 0.0, None: 0.0}.get(penalty)
    if is_cv and ratio is not None:
        old["l1_ratios"] = (ratio,)
    elif is_cv and old.is_one_of("l1_ratios", "warn", None):
        old["l1_ratios"] = (0.0,)
    elif ratio is not None or old.is_one_of("l1_ratio", None):
        old["l1_ratio"] = ratio or 0.0
    if penalty is None:
        old["C"] = float("inf")
    drop(old, "penalty", *([] if is_cv else ["n_jobs"]))


@changed("1.10", LOGISTIC)
def alpha_beside_c(old: State) -> None:
    """C still rules while it is set. A parameter at its old default need not warn."""
    old.add(**({"alphas": 10} if "Cs" in old else {"alpha": 1.0}))
    if "coef_" in old:
        old.add(solver_=old["solver"])


@changed("1.10", LOGISTIC_CV, needs="C_")
def c_became_a_property(old: State) -> None:
    old.add(alpha_=1 / old["C_"], alphas_=1 / old["Cs_"])
    rename(old, C_="_C_", Cs_="_Cs_")


remapped("1.10", LOGISTIC_CV, "use_legacy_attributes", {"warn": True})


PASSIVE = "PassiveAggressiveClassifier PassiveAggressiveRegressor"
SGD = f"BaseSGD {PASSIVE}"

added("0.20", SGD, early_stopping=False, validation_fraction=0.1, n_iter_no_change=5)


@changed("0.21", SGD)
def max_iter_is_a_number(old: State) -> None:
    if old.get("n_iter") is not None:
        old["max_iter"], old["tol"] = old["n_iter"], None
    elif old["max_iter"] is None:
        old["max_iter"] = 5 if old["tol"] is None else 1000
    drop(old, "n_iter", "_max_iter", "_tol")


renamed(
    "0.23",
    SGD,
    average_coef_="_average_coef",
    average_intercept_="_average_intercept",
    standard_coef_="_standard_coef",
    standard_intercept_="_standard_intercept",
)
added("0.24", "Perceptron", l1_ratio=0.15)
remapped("1.2", SGD, "loss", {"squared_loss": "squared_error"})
remapped("1.2", SGD, "penalty", {"none": None})
remapped("1.3", SGD, "loss", {"log": "log_loss"})
renamed("1.4", SGD, loss_function_="_loss_function_")


@changed("1.6", SGD, needs="_loss_function_")
def common_loss_classes_for_sgd(old: State) -> None:
    from sklearn._loss import _loss

    name = type(old["_loss_function_"]).__name__
    if name == "Log":
        old["_loss_function_"] = _loss.CyHalfBinomialLoss()
    elif name == "SquaredLoss":
        old["_loss_function_"] = _loss.CyHalfSquaredError()
    elif name == "Huber":
        old["_loss_function_"] = _loss.CyHuberLoss(old["epsilon"])


@changed("1.8", "SGDClassifier SGDOneClassSVM")
def eta0_is_positive(old: State) -> None:
    """The only schedule that allowed zero does not use it."""
    if old["eta0"] == 0:
        old["eta0"] = 0.01


_REPLACED = "it became the SGD estimator with a passive-aggressive learning rate, which replaces it"


@changed("1.8", PASSIVE, _REPLACED)
@changed("1.9", PASSIVE, _REPLACED)
@changed("1.10", PASSIVE, _REPLACED)
def passive_aggressive_is_a_learning_rate(old: State) -> None:
    """In 1.8 and 1.9 the old classes warn on each load. A user's subclass has to keep its base."""
    from sklearn.linear_model import SGDClassifier, SGDRegressor

    if not is_sklearn_class(type(old.instance)):
        return
    is_classifier = "hinge" in old["loss"]
    cls = SGDClassifier if is_classifier else SGDRegressor
    blank = cls(
        loss="hinge" if is_classifier else "epsilon_insensitive",
        learning_rate="pa2" if old["loss"].startswith("squared") else "pa1",
        eta0=old["C"],
        penalty=None,
    )
    replaced = ("loss", "learning_rate", "eta0", "penalty", "C")
    become(old, blank, *(name for name in old if name not in replaced))
