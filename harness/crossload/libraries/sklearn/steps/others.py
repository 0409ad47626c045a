"""Naive Bayes, discriminants, Gaussian processes, kernels, neighbors, networks and SVMs."""

from __future__ import annotations

from typing import Any

from crossload.libraries.sklearn.steps.declaring import (
    added,
    changed,
    derived,
    dropped,
    remapped,
    renamed,
)
from crossload.portable.steps import State

LDA, QDA = "LinearDiscriminantAnalysis", "QuadraticDiscriminantAnalysis"

added("0.20", "GaussianNB", var_smoothing=1e-9)
added("0.24", "CategoricalNB", min_categories=None)
renamed("1.0", "GaussianNB", sigma_="var_")
added("1.2", "_BaseDiscreteNB", force_alpha=False)
dropped("1.2", "_BaseDiscreteNB", "n_features_")
remapped("1.4", "_BaseDiscreteNB", "force_alpha", {"warn": False})


@changed("0.24", "CategoricalNB", needs="category_count_")
def count_categories(old: State) -> None:
    import numpy

    old.add(n_categories_=numpy.array([counts.shape[1] for counts in old["category_count_"]]))


@changed("0.21", LDA, needs="coef_")
def probabilities_are_a_softmax(old: State) -> None:
    if len(old["classes_"]) > 2:
        old.refuse("scikit-learn 0.21 changed its probabilities for three or more classes")


dropped("0.21", QDA, "store_covariances")
added("0.24", LDA, covariance_estimator=None)
derived("1.1", LDA, "coef_", _n_features_out=lambda old: old["_max_components"])
added("1.8", QDA, solver="svd", shrinkage=None, covariance_estimator=None)

derived("0.22", "DummyClassifier", "classes_", _strategy=lambda old: old["strategy"])
remapped("0.24", "DummyClassifier", "strategy", {"warn": "stratified"})


added("0.23", "GaussianProcessRegressor", "X_train_", _y_train_std=1)
dropped("0.24.2", "GaussianProcessRegressor", "_K_inv")
added("1.3", "GaussianProcessRegressor", n_targets=None)
added("1.10", "GaussianProcessRegressor", n_jobs=None)


added("0.24", "Nystroem", n_jobs=None)
derived("1.1", "Nystroem", "components_", _n_features_out=lambda old: len(old["components_"]))
derived(
    "1.1",
    "RBFSampler SkewedChi2Sampler",
    "random_weights_",
    _n_features_out=lambda old: old["n_components"],
)
derived("1.1", "PolynomialCountSketch", "bitHash_", _n_features_out=lambda old: old["n_components"])
derived("1.2", "RBFSampler", "random_weights_", _gamma=lambda old: old["gamma"])
renamed("1.3", "AdditiveChi2Sampler", sample_interval_="_sample_interval")

added("1.1", "BaseRandomProjection", compute_inverse_components=False)
derived(
    "1.3",
    "BaseRandomProjection",
    "components_",
    _n_features_out=lambda old: old["components_"].shape[0],
)

renamed("0.24", "IsotonicRegression", _necessary_X_="X_thresholds_", _necessary_y_="y_thresholds_")


added("0.20", "RadiusNeighborsClassifier RadiusNeighborsRegressor", n_jobs=None)
added("0.20", "LocalOutlierFactor", novelty=False)
renamed("0.20", "LocalOutlierFactor", threshold_="offset_")
remapped("0.22", "LocalOutlierFactor", "contamination", {"legacy": 0.1})
derived("0.22", "NeighborsBase", "_fit_X", n_samples_fit_=lambda old: _count(old["_fit_X"]))


def _count(samples: Any) -> int | None:
    return None if samples is None else int(samples.shape[0])


@changed("0.22", "RadiusNeighborsClassifier", needs="classes_")
def an_outlier_label_for_each_output(old: State) -> None:
    label, count = old["outlier_label"], len(old["classes_"]) if old["outputs_2d_"] else 1
    old.add(outlier_label_=None if label is None else [label] * count)


derived(
    "1.1",
    "KNeighborsTransformer RadiusNeighborsTransformer",
    "n_samples_fit_",
    _n_features_out=lambda old: old["n_samples_fit_"],
)
derived("1.2", "KernelDensity", "tree_", bandwidth_=lambda old: old["bandwidth"])


@changed("1.1", "NeighborhoodComponentsAnalysis", needs="components_")
def count_output_features(old: State) -> None:
    if not hasattr(type(old.instance), "_n_features_out"):  # a property since 1.5
        old.add(_n_features_out=len(old["components_"]))


added("1.6", "NearestCentroid", priors="uniform")


@changed("1.6", "NearestCentroid", needs="centroids_")
def uniform_priors(old: State) -> None:
    import numpy

    old.add(class_prior_=numpy.full(len(old["classes_"]), 1 / len(old["classes_"])))


added("0.20", "BaseMultilayerPerceptron", n_iter_no_change=2)
added("0.22", "BaseMultilayerPerceptron", max_fun=15000)
derived("1.1", "BernoulliRBM", "components_", _n_features_out=lambda old: len(old["components_"]))
remapped("1.0", "MLPRegressor", "loss", {"squared_loss": "squared_error"})
added("1.7", "MLPRegressor", loss="squared_error")


@changed("0.21", "BaseSVC OneVsOneClassifier", needs="classes_")
def confidence_no_longer_depends_on_the_batch(old: State) -> None:
    if len(old["classes_"]) > 2 and old.get("decision_function_shape", "ovr") == "ovr":
        old.refuse(
            "for three or more classes its decision_function was scaled by the batch,"
            " which scikit-learn 0.21 no longer does"
        )


added("0.22", "BaseSVC", break_ties=False)
remapped("0.22", "BaseLibSVM", "gamma", {"auto_deprecated": "auto"})
derived("0.20", "OneClassSVM", "_intercept_", offset_=lambda old: -old["_intercept_"])
renamed("0.22", "BaseLibSVM", n_support_="_n_support")
renamed("0.23", "BaseLibSVM", probA_="_probA", probB_="_probB")


@changed("1.0", "SVR NuSVR OneClassSVM", needs="_n_support")
def count_the_support_vectors(old: State) -> None:
    """Old releases left this array uninitialized, and `predict` now checks it."""
    import numpy

    count = old["support_vectors_"].shape[0]
    if count and old["_n_support"][0] != count:
        old["_n_support"] = numpy.full(2, count, numpy.int32)


remapped("1.5", "LinearSVC LinearSVR", "dual", {"warn": True})
derived("1.9", "BaseLibSVM", "support_", _effective_probability=lambda old: old["probability"])
remapped("1.9", "BaseSVC", "probability", {False: "deprecated"})
