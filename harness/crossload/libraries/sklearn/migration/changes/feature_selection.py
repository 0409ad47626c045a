"""`sklearn.feature_selection`."""

from __future__ import annotations

from crossload.libraries.sklearn.migration.chain import (
    added,
    respelled,
    step,
)
from crossload.libraries.sklearn.migration.stored import Stored

added("0.20", "RFECV", min_features_to_select=1)
added("0.20", "SelectFromModel", max_features=None)
respelled("0.22", "RFECV", "cv", {"warn": 3})
added("0.24", "RFE SelectFromModel", importance_getter="auto")
added("1.1", "SequentialFeatureSelector", tol=None)
respelled(
    "1.3", "SequentialFeatureSelector", "n_features_to_select", {"warn": "auto", None: "auto"}
)


@step("1.1", "SelectFromModel", needs="estimator_")
def store_max_features(old: Stored) -> None:
    if old["max_features"] is not None:
        old.add(max_features_=old["max_features"])
