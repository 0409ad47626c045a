"""`LogisticRegression`, and `LogisticRegressionCV`, which is a subclass of it."""

from __future__ import annotations

from crossload.libraries.sklearn.migration.chain import (
    added,
    dropped,
    respelled,
    step,
)
from crossload.libraries.sklearn.migration.stored import Stored

ALL, CV = "LogisticRegression", "LogisticRegressionCV"

added("0.21", ALL, l1_ratio=None)
added("0.21", CV, l1_ratios=None)
respelled("0.22", ALL, "solver", {"warn": "liblinear"})
respelled("0.22", ALL, "multi_class", {"warn": "ovr"})
respelled("0.22", CV, "cv", {"warn": 3})
respelled("1.4", ALL, "penalty", {"none": None})


@step("0.20", ALL, needs="coef_")
def two_classes_were_never_multinomial(old: Stored) -> None:
    if len(old["classes_"]) == 2 and old.is_one_of("multi_class", "multinomial"):
        old["multi_class"] = "ovr"


@step("1.6", ALL, needs="coef_")
def newton_cholesky_became_multinomial(old: Stored) -> None:
    is_default = old.is_one_of("multi_class", "auto", "deprecated")
    if is_default and old["solver"] == "newton-cholesky" and len(old["classes_"]) > 2:
        old["multi_class"] = "ovr"


@step(
    "1.8",
    ALL,
    "one-vs-rest is gone, so it became an SGDClassifier with the same coefficients and answers;"
    " to fit it again, use OneVsRestClassifier(LogisticRegression())",
    "coef_",
)
def one_vs_rest(old: Stored) -> None:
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
        fitted = [name for name in old.state if name.endswith("_") and name != "n_iter_"]
        old.become(SGDClassifier(loss="log_loss"), *shared, *fitted)


dropped("1.8", ALL, "multi_class")
added("1.8", CV, use_legacy_attributes=True)


@step("1.10", ALL)
def l1_ratio_is_the_penalty(old: Stored) -> None:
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
    old.drop("penalty", *([] if is_cv else ["n_jobs"]))


@step("1.10", ALL)
def alpha_beside_c(old: Stored) -> None:
    """C still rules while it is set. A parameter at its old default need not warn."""
    old.add(**({"alphas": 10} if "Cs" in old else {"alpha": 1.0}))
    if "coef_" in old:
        old.add(solver_=old["solver"])


@step("1.10", CV, needs="C_")
def c_became_a_property(old: Stored) -> None:
    old.add(alpha_=1 / old["C_"], alphas_=1 / old["Cs_"])
    old.rename(C_="_C_", Cs_="_Cs_")


respelled("1.10", CV, "use_legacy_attributes", {"warn": True})
