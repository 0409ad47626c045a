"""`sklearn.naive_bayes`, `sklearn.discriminant_analysis` and `sklearn.dummy`."""

from __future__ import annotations

from crossload.libraries.sklearn.migration.chain import (
    added,
    derived,
    dropped,
    renamed,
    respelled,
    step,
)
from crossload.libraries.sklearn.migration.stored import Stored

LDA, QDA = "LinearDiscriminantAnalysis", "QuadraticDiscriminantAnalysis"

added("0.20", "GaussianNB", var_smoothing=1e-9)
added("0.24", "CategoricalNB", min_categories=None)
renamed("1.0", "GaussianNB", sigma_="var_")
added("1.2", "_BaseDiscreteNB", force_alpha=False)
dropped("1.2", "_BaseDiscreteNB", "n_features_")
respelled("1.4", "_BaseDiscreteNB", "force_alpha", {"warn": False})


@step("0.24", "CategoricalNB", needs="category_count_")
def count_categories(old: Stored) -> None:
    import numpy

    old.add(n_categories_=numpy.array([counts.shape[1] for counts in old["category_count_"]]))


@step("0.21", LDA, needs="coef_")
def probabilities_are_a_softmax(old: Stored) -> None:
    if len(old["classes_"]) > 2:
        old.refuse("scikit-learn 0.21 changed its probabilities for three or more classes")


dropped("0.21", QDA, "store_covariances")
added("0.24", LDA, covariance_estimator=None)
derived("1.1", LDA, "coef_", _n_features_out=lambda old: old["_max_components"])
added("1.8", QDA, solver="svd", shrinkage=None, covariance_estimator=None)

derived("0.22", "DummyClassifier", "classes_", _strategy=lambda old: old["strategy"])
respelled("0.24", "DummyClassifier", "strategy", {"warn": "stratified"})
