"""Estimators around other estimators: pipelines, searches, calibration and multiclass."""

from __future__ import annotations

from typing import Any

from crossload.libraries.sklearn.steps.declaring import (
    added,
    become,
    changed,
    derived,
    drop,
    dropped,
    is_sklearn_class,
    remapped,
    renamed,
    superseded,
)
from crossload.portable.steps import State

remapped("0.22", "CalibratedClassifierCV", "cv", {"warn": 3})
added("0.24", "CalibratedClassifierCV", n_jobs=None, ensemble=True)
renamed("0.24", "_CalibratedClassifier", calibrators_="calibrators", classes_="classes")
dropped("0.24", "_CalibratedClassifier", "label_encoder_")
renamed("1.2", "_CalibratedClassifier", base_estimator="estimator")
superseded("1.2", "1.4", "CalibratedClassifierCV", "base_estimator", "estimator")


@changed("1.0", "CalibratedClassifierCV", needs="calibrated_classifiers_")
def count_features(old: State) -> None:
    estimator = old["calibrated_classifiers_"][0].estimator
    if hasattr(estimator, "n_features_in_"):
        old.add(n_features_in_=estimator.n_features_in_)


@changed("1.10", "_CalibratedClassifier", "its sigmoids still take probabilities, not their logits")
def sigmoid_of_probabilities(old: State) -> None:
    """Here "isotonic" only decides what the calibrators are given. They remain sigmoids."""
    if old["method"] == "sigmoid" and not hasattr(old["estimator"], "decision_function"):
        old["method"] = "isotonic"


@changed("1.8", "CalibratedClassifierCV", "cv='prefit' became a FrozenEstimator")
def prefit_is_frozen(old: State) -> None:
    from sklearn.frozen import FrozenEstimator

    if old.is_one_of("cv", "prefit"):
        old["estimator"] = FrozenEstimator(old["estimator"])
        old["cv"], old["ensemble"] = None, "auto"


added("0.21", "ColumnTransformer", verbose=False)
added("1.0", "ColumnTransformer", verbose_feature_names_out=True)


@changed("1.0", "ColumnTransformer", needs="transformers_")
def columns_by_position(old: State) -> None:
    """A table's columns are now found through their names and positions during `fit`."""
    import numpy

    names = old.get("_df_columns", old.get("_feature_names_in"))
    if names is not None and all(isinstance(name, str) for name in names):
        old.add(feature_names_in_=numpy.array(list(names), dtype=object))
    if "n_features_in_" in old:  # early patches of 0.20 and 0.21 stored neither number nor names
        positions = {
            name: _positions(columns, old["n_features_in_"], names)
            for name, _, columns in old["transformers_"]
        }
        old.add(_transformer_to_input_indices={"remainder": [], **positions})
    if old["_remainder"][2] is None:
        old["_remainder"] = (*old["_remainder"][:2], [])
    drop(old, "_df_columns", "_feature_names_in", "_has_str_cols")


def _positions(columns: Any, width: int, names: Any) -> list[int]:
    import numpy

    bounds = [columns.start, columns.stop] if isinstance(columns, slice) else []
    keys = bounds or numpy.atleast_1d(numpy.asarray(columns, dtype=object)).tolist()
    if not any(isinstance(key, str) for key in keys):
        chosen = numpy.arange(width)[columns if bounds else keys]
        return [int(position) for position in chosen]
    found = [None if key is None else list(names).index(key) for key in keys]
    if bounds:  # a slice of names includes its end
        return list(range(found[0] or 0, width if found[1] is None else found[1] + 1))
    return [position for position in found if position is not None]


added("1.2", "ColumnTransformer", "transformers_", _name_to_fitted_passthrough={})


@changed(
    "1.4",
    "ColumnTransformer",
    "a fitted 'passthrough' is now a FunctionTransformer",
    "transformers_",
)
def passthrough_is_a_transformer(old: State) -> None:
    fitted = old["transformers_"]
    for index, (name, transformer, columns) in enumerate(fitted):
        if isinstance(transformer, str) and transformer == "passthrough":
            made = old["_name_to_fitted_passthrough"].get(name) or _identity(old, name)
            fitted[index] = (name, made, columns)
            old.changed_inside(old.instance, f"transformers_.{index}")


def _identity(old: State, name: str) -> Any:
    from sklearn.preprocessing import FunctionTransformer

    made = FunctionTransformer(accept_sparse=True, check_inverse=False)
    if "_transformer_to_input_indices" in old:
        positions = old["_transformer_to_input_indices"][name]
        made.feature_names_out, made.n_features_in_ = "one-to-one", len(positions)
        if "feature_names_in_" in old:
            made.feature_names_in_ = old["feature_names_in_"][positions]
    return made


dropped("1.4", "ColumnTransformer", "_name_to_fitted_passthrough _n_features")
added("1.5", "ColumnTransformer", force_int_remainder_cols=True)


@changed("1.7", "ColumnTransformer", "the remainder's columns are a plain list", "transformers_")
def plain_remainder(old: State) -> None:
    def plain(entry: Any) -> Any:
        is_special = type(entry[2]).__name__ == "_RemainderColsList"
        return (*entry[:2], list(entry[2].data)) if is_special else entry

    last = len(old["transformers_"]) - 1
    if plain(old["_remainder"]) is not old["_remainder"]:
        old["_remainder"] = plain(old["_remainder"])
    if last >= 0 and plain(old["transformers_"][last]) is not old["transformers_"][last]:
        old["transformers_"][last] = plain(old["transformers_"][last])
        old.changed_inside(old.instance, f"transformers_.{last}")


remapped("1.7", "ColumnTransformer", "force_int_remainder_cols", {True: "deprecated"})
dropped("1.9", "ColumnTransformer", "force_int_remainder_cols")


added("0.20", "RFECV", min_features_to_select=1)
added("0.20", "SelectFromModel", max_features=None)
remapped("0.22", "RFECV", "cv", {"warn": 3})
added("0.24", "RFE SelectFromModel", importance_getter="auto")
added("1.1", "SequentialFeatureSelector", tol=None)
remapped("1.3", "SequentialFeatureSelector", "n_features_to_select", {"warn": "auto", None: "auto"})


@changed("1.1", "SelectFromModel", needs="estimator_")
def store_max_features(old: State) -> None:
    if old["max_features"] is not None:
        old.add(max_features_=old["max_features"])


@changed("1.10", "MethodMetadataRequest")
def requests_may_be_automatic(old: State) -> None:
    explicit = {name for name, alias in old["_requests"].items() if alias is not None}
    old.add(_auto_requests=set(), _explicit_requests=explicit)


@changed("1.10", "MetadataRequest")
def requests_for_callbacks(old: State) -> None:
    old.add(**vars(type(old.instance)(owner=old.get("owner"))))


@changed("1.4", "MetadataRequest")
def requests_know_their_owner(old: State) -> None:
    old.add(owner=old["fit"].owner)


SCORERS = {
    "_PredictScorer": "predict",
    "_ProbaScorer": "predict_proba",
    "_ThresholdScorer": ("decision_function", "predict_proba"),
}

dropped("0.21", "BaseSearchCV", "fit_params")
remapped("0.21", "BaseSearchCV", "return_train_score", {"warn": True})
remapped("0.21", "BaseShuffleSplit", "test_size", {"default": None})
added("0.21", "GroupShuffleSplit", _default_test_size=0.2)
added("0.21", "BaseShuffleSplit", _default_test_size=0.1)


@changed("0.21", "BaseSearchCV", needs="cv_results_")
@changed("1.2", "GraphicalLassoCV", needs="cv_results_")
def results_are_a_plain_dict(old: State) -> None:
    if type(old["cv_results_"]) is not dict:
        old["cv_results_"] = dict(old["cv_results_"])


remapped("0.22", "BaseSearchCV", "cv", {"warn": 3})
remapped("0.22", "BaseSearchCV", "error_score", {"raise-deprecating": "raise"})
dropped("0.24", "BaseSearchCV", "iid")
added("0.24", "TimeSeriesSplit", test_size=None, gap=0)


@changed("1.0", "BaseSuccessiveHalving")
def refit_is_a_flag(old: State) -> None:
    if getattr(old["refit"], "__name__", "") == "_refit_callable":
        old["refit"] = True


added("1.2.2", "_MultimetricScorer", _raise_exc=True)


@changed("1.3", "BaseSearchCV BaseHistGradientBoosting")
def default_scorer_is_an_object(old: State) -> None:
    from sklearn.metrics._scorer import _PassthroughScorer

    for name in ("scorer_", "_scorer"):
        if getattr(old.get(name), "__name__", "") == "_passthrough_scorer":
            old[name] = _PassthroughScorer(old.get("estimator", old.instance))


@changed("1.4", " ".join(SCORERS), "it became a _Scorer")
def one_class_of_scorer(old: State) -> None:
    from sklearn.metrics._scorer import _Scorer

    blank = _Scorer(old["_score_func"], old["_sign"], old["_kwargs"], SCORERS[old.name])
    become(old, blank, "_metadata_request")


@changed("1.4", "_BaseScorer")
@changed("1.6", "_BaseScorer")
def root_of_squared_errors(old: State) -> None:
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


CHAINS = "ClassifierChain RegressorChain"

dropped("0.21", "LabelPropagation", "alpha")
derived(
    "0.22",
    "MultiOutputClassifier",
    "estimators_",
    classes_=lambda old: [estimator.classes_ for estimator in old["estimators_"]],
)
added("1.1", "OneVsRestClassifier", verbose=0)
added("1.2", CHAINS, verbose=False)
added("1.5", "ClassifierChain", chain_method="predict")
added("1.5", "ClassifierChain", "estimators_", chain_method_="predict")
superseded("1.6", "1.8", "SelfTrainingClassifier", "base_estimator", "estimator")
renamed("1.6", "SelfTrainingClassifier", base_estimator_="estimator_")
superseded("1.7", "1.9", CHAINS, "base_estimator", "estimator")


added("0.21", "FeatureUnion Pipeline", verbose=False)


@changed("0.24", "FeatureUnion")
def drop_is_no_longer_none(old: State) -> None:
    pairs = old["transformer_list"]
    if any(one is None for _, one in pairs):
        old["transformer_list"] = [(name, "drop" if one is None else one) for name, one in pairs]


added("1.5", "FeatureUnion", verbose_feature_names_out=True)
added("1.6", "Pipeline", transform_input=None)


_MARKED = "a part with no fitted attribute is marked with is_fitted_"
_EXTENDED = "an identity step follows its last one, which is not a BaseEstimator"


@changed("1.6", "Pipeline FeatureUnion", _MARKED)
@changed("1.7", "Pipeline FeatureUnion", _MARKED)
@changed("1.8", "Pipeline FeatureUnion", _MARKED)
def parts_must_look_fitted(old: State) -> None:
    """A pipeline now warns, and from 1.8 raises, unless its last step has such an attribute."""
    from sklearn.base import BaseEstimator

    for part in _checked_parts(old):
        is_users = isinstance(part, BaseEstimator) and not is_sklearn_class(type(part))
        if not is_users or hasattr(part, "__sklearn_is_fitted__"):
            continue
        if not any(name.endswith("_") and not name.startswith("__") for name in vars(part)):
            part.is_fitted_ = True
            old.changed_inside(part, "is_fitted_")


@changed("1.6", "Pipeline", _EXTENDED)
@changed("1.7", "Pipeline", _EXTENDED)
@changed("1.8", "Pipeline", _EXTENDED)
def last_step_must_have_tags(old: State) -> None:
    """Asking whether any other class is fitted now warns, and from 1.8 raises."""
    from sklearn.base import BaseEstimator
    from sklearn.preprocessing import FunctionTransformer

    # `fit` makes a list of the steps.
    for last in _checked_parts(old) if isinstance(old["steps"], list) else ():
        is_transformer = hasattr(last, "transform") and not hasattr(last, "predict")
        if is_transformer and not isinstance(last, BaseEstimator):
            old.changed_inside(old.instance, "steps.(length)")
            old.changed_inside(old.instance, f"steps.{len(old['steps'])}")
            old["steps"].append(("identity", FunctionTransformer()))


def _checked_parts(old: State) -> list[Any]:
    pairs = old["steps"] if "steps" in old else old["transformer_list"]
    parts = [part for _, part in pairs if part is not None and not isinstance(part, str)]
    return parts[-1:] if "steps" in old else parts
