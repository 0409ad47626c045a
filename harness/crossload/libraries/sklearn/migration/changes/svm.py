"""`sklearn.svm`, and the one-vs-one scores that it shares with `sklearn.multiclass`."""

from __future__ import annotations

from crossload.libraries.sklearn.migration.chain import (
    added,
    derived,
    renamed,
    respelled,
    step,
)
from crossload.libraries.sklearn.migration.stored import Stored


@step("0.21", "BaseSVC OneVsOneClassifier", needs="classes_")
def confidence_no_longer_depends_on_the_batch(old: Stored) -> None:
    if len(old["classes_"]) > 2 and old.get("decision_function_shape", "ovr") == "ovr":
        old.refuse(
            "for three or more classes its decision_function was scaled by the batch,"
            " which scikit-learn 0.21 no longer does"
        )


added("0.22", "BaseSVC", break_ties=False)
respelled("0.22", "BaseLibSVM", "gamma", {"auto_deprecated": "auto"})
derived("0.20", "OneClassSVM", "_intercept_", offset_=lambda old: -old["_intercept_"])
renamed("0.22", "BaseLibSVM", n_support_="_n_support")
renamed("0.23", "BaseLibSVM", probA_="_probA", probB_="_probB")


@step("1.0", "SVR NuSVR OneClassSVM", needs="_n_support")
def count_the_support_vectors(old: Stored) -> None:
    """Old releases left this array uninitialized, and `predict` now checks it."""
    import numpy

    count = old["support_vectors_"].shape[0]
    if count and old["_n_support"][0] != count:
        old["_n_support"] = numpy.full(2, count, numpy.int32)


@step("1.5", "LinearSVC LinearSVR")
def dual_was_true(old: Stored) -> None:
    if old.is_one_of("dual", "warn"):
        old["dual"] = True


derived("1.9", "BaseLibSVM", "support_", _effective_probability=lambda old: old["probability"])
respelled("1.9", "BaseSVC", "probability", {False: "deprecated"})
