"""`AdaBoostClassifier`, whose two algorithms changed how votes become scores."""

from __future__ import annotations

import copy
from typing import Any, Iterator

from crossload.libraries.sklearn.migration.chain import (
    dropped,
    respelled,
    step,
)
from crossload.libraries.sklearn.migration.stored import Stored

#: Each extra voter is a copy of a tree. Past this many nodes the model would be of no use.
MAX_NODES = 2_000_000


@step("0.22", "AdaBoostClassifier", needs="estimators_")
def probabilities_follow_the_votes(old: Stored) -> None:
    if old.is_one_of("algorithm", "SAMME"):
        old.refuse("scikit-learn 0.22 changed the probabilities of algorithm='SAMME'")


@step(
    "1.3.1",
    "AdaBoostClassifier",
    "a vote now counts against the other classes, so voters that undo this follow each estimator",
    "estimators_",
)
def symmetric_votes(old: Stored) -> None:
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


@step(
    "1.6",
    "AdaBoostClassifier",
    "SAMME.R is gone, so each tree became several whose votes add up to the same scores;"
    " it has more stages, and would be fitted again with SAMME",
    "estimators_",
)
def scores_to_votes(old: Stored) -> None:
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


respelled(
    "1.6", "AdaBoostClassifier", "algorithm", {"SAMME.R": "deprecated", "SAMME": "deprecated"}
)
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


def _replace_voters(old: Stored, votes: list[tuple[Any, float]]) -> None:
    import numpy

    old["estimators_"] = [voter for voter, _ in votes]
    old["estimator_weights_"] = numpy.array([weight for _, weight in votes])
    old.drop("estimator_errors_")
