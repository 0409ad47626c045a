"""`sklearn.neighbors`. Its search trees and metrics are rebuilt in `compiled`."""

from __future__ import annotations

from typing import Any

from crossload.libraries.sklearn.migration.chain import (
    added,
    derived,
    renamed,
    respelled,
    step,
)
from crossload.libraries.sklearn.migration.stored import Stored

added("0.20", "RadiusNeighborsClassifier RadiusNeighborsRegressor", n_jobs=None)
added("0.20", "LocalOutlierFactor", novelty=False)
renamed("0.20", "LocalOutlierFactor", threshold_="offset_")
respelled("0.22", "LocalOutlierFactor", "contamination", {"legacy": 0.1})
derived("0.22", "NeighborsBase", "_fit_X", n_samples_fit_=lambda old: _count(old["_fit_X"]))


def _count(samples: Any) -> int | None:
    return None if samples is None else int(samples.shape[0])


@step("0.22", "RadiusNeighborsClassifier", needs="classes_")
def an_outlier_label_for_each_output(old: Stored) -> None:
    label, count = old["outlier_label"], len(old["classes_"]) if old["outputs_2d_"] else 1
    old.add(outlier_label_=None if label is None else [label] * count)


derived(
    "1.1",
    "KNeighborsTransformer RadiusNeighborsTransformer",
    "n_samples_fit_",
    _n_features_out=lambda old: old["n_samples_fit_"],
)
derived("1.2", "KernelDensity", "tree_", bandwidth_=lambda old: old["bandwidth"])


@step("1.1", "NeighborhoodComponentsAnalysis", needs="components_")
def count_output_features(old: Stored) -> None:
    if not hasattr(type(old.made), "_n_features_out"):  # a property since 1.5
        old.add(_n_features_out=len(old["components_"]))


added("1.6", "NearestCentroid", priors="uniform")


@step("1.6", "NearestCentroid", needs="centroids_")
def uniform_priors(old: Stored) -> None:
    import numpy

    old.add(class_prior_=numpy.full(len(old["classes_"]), 1 / len(old["classes_"])))
