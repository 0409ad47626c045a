"""AdaBoost, bagging, voting, stacking, forests and their trees."""

from __future__ import annotations

import copy
from typing import Any, Iterator

from crossload.libraries.sklearn.steps.declaring import (
    added,
    changed,
    derived,
    drop,
    dropped,
    remapped,
    renamed,
    superseded,
)
from crossload.portable.steps import State

#: Each extra voter is a copy of a tree. Past this many nodes the model would be of no use.
MAX_NODES = 2_000_000


@changed("0.22", "AdaBoostClassifier", needs="estimators_")
def probabilities_follow_the_votes(old: State) -> None:
    if old.is_one_of("algorithm", "SAMME"):
        old.refuse("scikit-learn 0.22 changed the probabilities of algorithm='SAMME'")


@changed(
    "1.3.1",
    "AdaBoostClassifier",
    "a vote now counts against the other classes, so voters that undo this follow each estimator",
    "estimators_",
)
def symmetric_votes(old: State) -> None:
    """One voter abstains, which restores the level of the scores. The rest restore the scale."""
    import numpy

    classes = old["classes_"]
    if not old.is_one_of("algorithm", "SAMME") or len(classes) == 1:
        return
    votes = []
    for estimator, weight in zip(old["estimators_"], old["estimator_weights_"]):
        votes += [(estimator, weight), (_constant_voter(estimator, numpy.array([None])), -weight)]
        for index in range(len(classes)):
            voter = _constant_voter(estimator, classes[index : index + 1])
            votes.append((voter, weight / (len(classes) - 1)))
    _replace_voters(old, votes)


@changed(
    "1.6",
    "AdaBoostClassifier",
    "SAMME.R is gone, so each tree became several whose votes add up to the same scores",
    "estimators_",
)
def scores_to_votes(old: State) -> None:
    if not old.is_one_of("algorithm", "SAMME.R") or len(old["classes_"]) == 1:
        return
    votes, n_nodes = [], 0
    for estimator, weight in zip(old["estimators_"], old["estimator_weights_"]):
        if not hasattr(estimator, "tree_"):
            name = type(estimator).__name__
            old.refuse(f"scikit-learn 1.6 removed SAMME.R, and the scores of {name} are not votes")
        for vote in _votes_of(estimator, weight):
            votes.append(vote)
            n_nodes += estimator.tree_.node_count
            if n_nodes > MAX_NODES:
                old.refuse(
                    "scikit-learn 1.6 removed SAMME.R, and as votes its trees would have over"
                    f" {MAX_NODES:,} nodes"
                )
    _replace_voters(old, votes)
    old.lose("it would be fitted again with SAMME, as SAMME.R is gone")


remapped("1.6", "AdaBoostClassifier", "algorithm", {"SAMME.R": "deprecated", "SAMME": "deprecated"})
dropped("1.8", "AdaBoostClassifier", "algorithm")


def _votes_of(estimator: Any, total: float) -> Iterator[tuple[Any, float]]:
    """Yield voters and weights that give each leaf its SAMME.R scores, and weigh `total` in all.

    Of K classes, SAMME gives one the score (K * its tally - all weight) / (K - 1). SAMME.R gave it
    (K - 1) * its centred log probability. So each class has a tally to reach in each leaf.
    """
    import numpy

    tree, n_classes = estimator.tree_, estimator.n_classes_
    logs = numpy.log(numpy.clip(tree.value[:, 0], numpy.finfo(float).eps, None))
    centred = logs - logs.mean(axis=1, keepdims=True)
    tallies = (centred * (n_classes - 1) ** 2 + total) / n_classes
    rest = total
    for index in range(1, n_classes):
        # A staircase: one voter for each level, who votes for the first class below it.
        levels = numpy.unique(tallies[tree.children_left < 0, index])
        for level, weight in zip(levels, numpy.diff(levels, prepend=0)):
            yield _voter(estimator, numpy.where(tallies[:, index] >= level, index, 0)), weight
        rest -= levels[-1]
    yield _voter(estimator, numpy.zeros(tree.node_count, int)), rest


def _voter(estimator: Any, choices: Any) -> Any:
    """Return a tree with the same splits, that predicts the class with each node's index."""
    import numpy

    voter = copy.deepcopy(estimator)
    voter.tree_.value[:, 0] = numpy.eye(estimator.n_classes_)[choices]
    return voter


def _constant_voter(estimator: Any, label: Any) -> Any:
    """Return an estimator that always predicts the one label in an array."""
    import numpy
    from sklearn.dummy import DummyClassifier

    if hasattr(estimator, "tree_"):  # a copy keeps the ensemble's feature importances as they are
        voter = copy.copy(estimator)
        voter.classes_ = label.repeat(estimator.n_classes_)
        return voter
    voter = DummyClassifier(strategy="prior")
    vars(voter).update(classes_=label, n_classes_=1, class_prior_=numpy.ones(1), n_outputs_=1)
    vars(voter).update(_strategy="prior", sparse_output_=False)
    return voter


def _replace_voters(old: State, votes: list[tuple[Any, float]]) -> None:
    import numpy

    old["estimators_"] = [voter for voter, _ in votes]
    old["estimator_weights_"] = numpy.array([weight for _, weight in votes])
    drop(old, "estimator_errors_")
    old.lose("it has more stages than it had, so the staged_ methods give other results")


added("0.21", "IsolationForest", warm_start=False)
added("0.22", "ForestClassifier ForestRegressor RandomTreesEmbedding", max_samples=None)
remapped("0.22", "BaseForest", "n_estimators", {"warn": 10})
remapped("0.21", "VotingClassifier", "flatten_transform", {None: False})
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


@changed("0.24", "VotingClassifier VotingRegressor", needs="estimators")
def drop_is_no_longer_none(old: State) -> None:
    if any(estimator is None for _, estimator in old["estimators"]):
        pairs = old["estimators"]
        old["estimators"] = [(name, "drop" if one is None else one) for name, one in pairs]


@changed("0.20", "VotingClassifier", needs="estimators_")
def name_the_voters(old: State) -> None:
    from sklearn.utils import Bunch

    names = [name for name, estimator in old["estimators"] if estimator is not None]
    old.add(named_estimators_=Bunch(**dict(zip(names, old["estimators_"]))))


@changed("0.21", "IsolationForest", "small leaves keep their old path lengths", needs="estimators_")
def keep_path_lengths(old: State) -> None:
    """Leaves of one and two samples now count otherwise. Every reader takes stored lengths."""
    import numpy as np

    def lengths(sizes: Any) -> Any:
        others = np.maximum(sizes - 1.0, 1.0)
        estimate = 2 * (np.log(others) + np.euler_gamma - others / (others + 1))
        return np.where(sizes <= 1, 1.0, estimate)

    sizes = [estimator.tree_.n_node_samples for estimator in old["estimators_"]]
    old.add(_average_path_length_per_tree=tuple(map(lengths, sizes)))


@changed("0.22", "IsolationForest")
def one_threshold(old: State) -> None:
    if "estimators_" in old and old.get("behaviour", "old") == "old":
        old.refuse(
            "with behaviour='old', predict and decision_function use different thresholds,"
            " and scikit-learn 0.22 has only one"
        )
    if old.is_one_of("contamination", "legacy"):
        old["contamination"] = 0.1
    drop(old, "_contamination", "_threshold_")


dropped("0.24", "IsolationForest", "behaviour")


@changed("1.3", "IsolationForest", needs="estimators_")
def store_path_lengths(old: State) -> None:
    from sklearn.ensemble._iforest import _average_path_length

    trees = [estimator.tree_ for estimator in old["estimators_"]]
    old.add(
        _average_path_length_per_tree=tuple(_average_path_length(t.n_node_samples) for t in trees),
        _decision_path_lengths=tuple(tree.compute_node_depths() for tree in trees),
    )


def _hand_down(release: str, classes: str, name: str, *, is_new: bool = True) -> None:
    """`estimator_params` names the parameters that `fit` hands down to each tree."""

    @changed(release, classes, needs="estimator_params")
    def update(old: State) -> None:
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


TREES = "BaseDecisionTree BaseForest"
CRITERIA = {"mse": "squared_error", "mae": "absolute_error"}

added("0.22", "BaseDecisionTree ForestClassifier ForestRegressor", ccp_alpha=0.0)
dropped("0.24", "BaseDecisionTree", "presort")


@changed("1.0", f"{TREES} BaseGradientBoosting")
def no_min_impurity_split(old: State) -> None:
    if (old.get("min_impurity_split") or 0) > 1e-7:  # the old default
        old.lose("min_impurity_split is gone, so it would be fitted again with deeper trees")
    drop(old, "min_impurity_split")


remapped(
    "1.9", "DecisionTreeRegressor ForestRegressor", "criterion", {"friedman_mse": "squared_error"}
)
remapped("1.2", TREES, "criterion", CRITERIA)
dropped("1.2", TREES, "n_features_")
remapped("1.3", "DecisionTreeClassifier ForestClassifier", "max_features", {"auto": "sqrt"})
remapped("1.3", "DecisionTreeRegressor ForestRegressor", "max_features", {"auto": 1.0})
added("1.4", "BaseDecisionTree ForestClassifier ForestRegressor", monotonic_cst=None)


@changed(
    "1.4", "DecisionTreeClassifier", "its nodes hold fractions of classes, not counts", "tree_"
)
def counts_to_fractions(old: State) -> None:
    """`predict_proba` no longer divides, so without this step it runs and is wrong."""
    values = old["tree_"].value  # a view of the tree's own memory
    totals = values.sum(axis=2, keepdims=True)
    totals[totals == 0] = 1
    values /= totals
    old.changed_inside(old["tree_"], "values")


added("1.10", TREES, categorical_features=None)
_NO_CATEGORIES = dict.fromkeys(
    ["is_categorical_", "_categorical_counts", "_categorical_encoder", "_preprocessor"]
)
added("1.10", "BaseDecisionTree", "tree_", **_NO_CATEGORIES)
added("1.10", "BaseForest", "estimators_", **_NO_CATEGORIES)
