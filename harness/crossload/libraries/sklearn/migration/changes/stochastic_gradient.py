"""The linear models that are fitted by stochastic gradient descent."""

from __future__ import annotations

from crossload.libraries.sklearn.migration.chain import (
    added,
    renamed,
    respelled,
    step,
)
from crossload.libraries.sklearn.migration.stored import Stored, is_sklearn_class

PASSIVE = "PassiveAggressiveClassifier PassiveAggressiveRegressor"
ALL = f"BaseSGD {PASSIVE}"

added("0.20", ALL, early_stopping=False, validation_fraction=0.1, n_iter_no_change=5)


@step("0.21", ALL)
def max_iter_is_a_number(old: Stored) -> None:
    if old.get("n_iter") is not None:
        old["max_iter"], old["tol"] = old["n_iter"], None
    elif old["max_iter"] is None:
        old["max_iter"] = 5 if old["tol"] is None else 1000
    old.drop("n_iter", "_max_iter", "_tol")


renamed(
    "0.23",
    ALL,
    average_coef_="_average_coef",
    average_intercept_="_average_intercept",
    standard_coef_="_standard_coef",
    standard_intercept_="_standard_intercept",
)
added("0.24", "Perceptron", l1_ratio=0.15)
respelled("1.2", ALL, "loss", {"squared_loss": "squared_error"})
respelled("1.2", ALL, "penalty", {"none": None})
respelled("1.3", ALL, "loss", {"log": "log_loss"})
renamed("1.4", ALL, loss_function_="_loss_function_")


@step("1.6", ALL, needs="_loss_function_")
def common_loss_classes(old: Stored) -> None:
    from sklearn._loss import _loss

    name = type(old["_loss_function_"]).__name__
    if name == "Log":
        old["_loss_function_"] = _loss.CyHalfBinomialLoss()
    elif name == "SquaredLoss":
        old["_loss_function_"] = _loss.CyHalfSquaredError()
    elif name == "Huber":
        old["_loss_function_"] = _loss.CyHuberLoss(old["epsilon"])


@step("1.8", "SGDClassifier SGDOneClassSVM")
def eta0_is_positive(old: Stored) -> None:
    """The only schedule that allowed zero does not use it."""
    if old["eta0"] == 0:
        old["eta0"] = 0.01


_REPLACED = "it became the SGD estimator with a passive-aggressive learning rate, which replaces it"


@step("1.8", PASSIVE, _REPLACED)
@step("1.9", PASSIVE, _REPLACED)
@step("1.10", PASSIVE, _REPLACED)
def passive_aggressive_is_a_learning_rate(old: Stored) -> None:
    """In 1.8 and 1.9 the old classes warn on each load. A user's subclass has to keep its base."""
    from sklearn.linear_model import SGDClassifier, SGDRegressor

    if not is_sklearn_class(type(old.made)):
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
    old.become(blank, *(name for name in old.state if name not in replaced))
