"""`sklearn.tree`. The `Tree` itself is rebuilt in `compiled`."""

from __future__ import annotations

from crossload.libraries.sklearn.migration.chain import (
    added,
    dropped,
    respelled,
    step,
)
from crossload.libraries.sklearn.migration.stored import Stored

TREES = "BaseDecisionTree BaseForest"
CRITERIA = {"mse": "squared_error", "mae": "absolute_error"}

added("0.22", "BaseDecisionTree ForestClassifier ForestRegressor", ccp_alpha=0.0)
dropped("0.24", "BaseDecisionTree", "presort")
dropped("1.0", TREES, "min_impurity_split")
respelled("1.2", TREES, "criterion", CRITERIA)
dropped("1.2", TREES, "n_features_")
respelled("1.3", "DecisionTreeClassifier ForestClassifier", "max_features", {"auto": "sqrt"})
respelled("1.3", "DecisionTreeRegressor ForestRegressor", "max_features", {"auto": 1.0})
added("1.4", "BaseDecisionTree ForestClassifier ForestRegressor", monotonic_cst=None)


@step("1.4", "DecisionTreeClassifier", "its nodes hold fractions of classes, not counts", "tree_")
def counts_to_fractions(old: Stored) -> None:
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
