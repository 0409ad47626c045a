"""`sklearn.ensemble`: what all ensembles share, forests, bagging, voting and stacking."""

from __future__ import annotations

from typing import Any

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

added("0.21", "IsolationForest", warm_start=False)
added("0.22", "ForestClassifier ForestRegressor RandomTreesEmbedding", max_samples=None)
respelled("0.22", "BaseForest", "n_estimators", {"warn": 10})
respelled("0.21", "VotingClassifier", "flatten_transform", {None: False})
added("0.23", "VotingClassifier VotingRegressor", verbose=False)
dropped("1.2", "BaseBagging BaseGradientBoosting", "n_features_")
renamed("1.2", "BaseEnsemble", base_estimator_="estimator_", _estimator="estimator_")
superseded("1.2", "1.4", "BaseEnsemble", "base_estimator", "estimator")
renamed("1.2", "StackingClassifier", _le="_label_encoder")
added("1.8", "BaseBagging", "estimators_", _sample_weight=None)
added("1.9", "BaseForest", "estimators_", _sample_weight=None)
derived(
    "1.1",
    "RandomTreesEmbedding",
    "one_hot_encoder_",
    _n_features_out=lambda old: sum(map(len, old["one_hot_encoder_"].categories_)),
)


@step("0.24", "VotingClassifier VotingRegressor", needs="estimators")
def drop_is_no_longer_none(old: Stored) -> None:
    if any(estimator is None for _, estimator in old["estimators"]):
        pairs = old["estimators"]
        old["estimators"] = [(name, "drop" if one is None else one) for name, one in pairs]


@step("0.20", "VotingClassifier", needs="estimators_")
def name_the_voters(old: Stored) -> None:
    from sklearn.utils import Bunch

    names = [name for name, estimator in old["estimators"] if estimator is not None]
    old.add(named_estimators_=Bunch(**dict(zip(names, old["estimators_"]))))


@step("0.21", "IsolationForest", "small leaves keep their old path lengths", needs="estimators_")
def keep_path_lengths(old: Stored) -> None:
    """Leaves of one and two samples now count otherwise. Every reader takes stored lengths."""
    import numpy as np

    def lengths(sizes: Any) -> Any:
        others = np.maximum(sizes - 1.0, 1.0)
        estimate = 2 * (np.log(others) + np.euler_gamma - others / (others + 1))
        return np.where(sizes <= 1, 1.0, estimate)

    sizes = [estimator.tree_.n_node_samples for estimator in old["estimators_"]]
    old.add(_average_path_length_per_tree=tuple(map(lengths, sizes)))


@step("0.22", "IsolationForest")
def one_threshold(old: Stored) -> None:
    if "estimators_" in old and old.get("behaviour", "old") == "old":
        old.refuse(
            "with behaviour='old', predict and decision_function use different thresholds,"
            " and scikit-learn 0.22 has only one"
        )
    if old.is_one_of("contamination", "legacy"):
        old["contamination"] = 0.1
    old.drop("_contamination", "_threshold_")


dropped("0.24", "IsolationForest", "behaviour")


@step("1.3", "IsolationForest", needs="estimators_")
def store_path_lengths(old: Stored) -> None:
    from sklearn.ensemble._iforest import _average_path_length

    trees = [estimator.tree_ for estimator in old["estimators_"]]
    old.add(
        _average_path_length_per_tree=tuple(_average_path_length(t.n_node_samples) for t in trees),
        _decision_path_lengths=tuple(tree.compute_node_depths() for tree in trees),
    )


def _hand_down(release: str, classes: str, name: str, *, is_new: bool = True) -> None:
    """`estimator_params` names the parameters that `fit` hands down to each tree."""

    @step(release, classes, needs="estimator_params")
    def update(old: Stored) -> None:
        names = old["estimator_params"]
        if (name in names) != is_new:
            old["estimator_params"] = (
                (*names, name) if is_new else tuple(n for n in names if n != name)
            )


_FORESTS = "ForestClassifier ForestRegressor"
_hand_down("0.22", _FORESTS, "ccp_alpha")
_hand_down("1.0", "BaseForest", "min_impurity_split", is_new=False)
_hand_down("1.4", _FORESTS, "monotonic_cst")
_hand_down("1.10", _FORESTS, "categorical_features")
