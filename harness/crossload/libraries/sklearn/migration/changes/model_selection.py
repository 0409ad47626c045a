"""`sklearn.model_selection`, and the scorers that a search keeps."""

from __future__ import annotations

from crossload.libraries.sklearn.migration.chain import (
    added,
    dropped,
    respelled,
    step,
)
from crossload.libraries.sklearn.migration.stored import Stored

SCORERS = {
    "_PredictScorer": "predict",
    "_ProbaScorer": "predict_proba",
    "_ThresholdScorer": ("decision_function", "predict_proba"),
}

dropped("0.21", "BaseSearchCV", "fit_params")
respelled("0.21", "BaseSearchCV", "return_train_score", {"warn": True})
respelled("0.21", "BaseShuffleSplit", "test_size", {"default": None})
added("0.21", "GroupShuffleSplit", _default_test_size=0.2)
added("0.21", "BaseShuffleSplit", _default_test_size=0.1)


@step("0.21", "BaseSearchCV", needs="cv_results_")
@step("1.2", "GraphicalLassoCV", needs="cv_results_")
def results_are_a_plain_dict(old: Stored) -> None:
    if type(old["cv_results_"]) is not dict:
        old["cv_results_"] = dict(old["cv_results_"])


respelled("0.22", "BaseSearchCV", "cv", {"warn": 3})
respelled("0.22", "BaseSearchCV", "error_score", {"raise-deprecating": "raise"})
dropped("0.24", "BaseSearchCV", "iid")
added("0.24", "TimeSeriesSplit", test_size=None, gap=0)


@step("1.0", "BaseSuccessiveHalving")
def refit_is_a_flag(old: Stored) -> None:
    if getattr(old["refit"], "__name__", "") == "_refit_callable":
        old["refit"] = True


added("1.2.2", "_MultimetricScorer", _raise_exc=True)


@step("1.3", "BaseSearchCV BaseHistGradientBoosting")
def default_scorer_is_an_object(old: Stored) -> None:
    from sklearn.metrics._scorer import _PassthroughScorer

    for name in ("scorer_", "_scorer"):
        if getattr(old.get(name), "__name__", "") == "_passthrough_scorer":
            old[name] = _PassthroughScorer(old.get("estimator", old.made))


@step("1.4", " ".join(SCORERS), "it became a _Scorer")
def one_class_of_scorer(old: Stored) -> None:
    from sklearn.metrics._scorer import _Scorer

    blank = _Scorer(old["_score_func"], old["_sign"], old["_kwargs"], SCORERS[old.name])
    old.become(blank, "_metadata_request")


@step("1.4", "_BaseScorer")
@step("1.6", "_BaseScorer")
def root_of_squared_errors(old: Stored) -> None:
    """The `squared` argument warns from 1.4 and is gone in 1.6: roots have their own functions."""
    import sklearn.metrics

    name, arguments = getattr(old["_score_func"], "__name__", ""), dict(old["_kwargs"])
    if name in ("mean_squared_error", "mean_squared_log_error") and "squared" in arguments:
        if not arguments.pop("squared"):
            old["_score_func"] = getattr(sklearn.metrics, f"root_{name}")
        old["_kwargs"] = arguments


added("1.6", "_BaseScorer", _deprecation_msg=None)
dropped("1.8", "_BaseScorer", "_deprecation_msg")
added("1.6", "GroupKFold", shuffle=False, random_state=None)
