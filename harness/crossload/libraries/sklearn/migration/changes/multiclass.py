"""`sklearn.multiclass`, `sklearn.multioutput` and `sklearn.semi_supervised`."""

from __future__ import annotations

from crossload.libraries.sklearn.migration.chain import (
    added,
    derived,
    dropped,
    renamed,
    superseded,
)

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
