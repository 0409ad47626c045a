"""`sklearn.feature_extraction`."""

from __future__ import annotations

from crossload.libraries.sklearn.migration.chain import (
    step,
)
from crossload.libraries.sklearn.migration.stored import Stored


@step("0.21", "FeatureHasher HashingVectorizer")
def no_absolute_values(old: Stored) -> None:
    if old.get("non_negative") and old["alternate_sign"]:
        old.refuse("scikit-learn 0.21 removed non_negative=True")
    old.drop("non_negative")


@step("1.1", "TfidfVectorizer", needs="_tfidf")
def keeps_its_own_parameters(old: Stored) -> None:
    """They were properties that read the inner transformer."""
    for name in ("norm", "use_idf", "smooth_idf", "sublinear_tf"):
        old.add(**{name: getattr(old["_tfidf"], name)})


@step("1.0", "TfidfTransformer", needs="_idf_diag")
def count_features(old: Stored) -> None:
    old.add(n_features_in_=old["_idf_diag"].shape[0])


@step("1.5", "TfidfTransformer", "its weights moved from a diagonal matrix to idf_", "_idf_diag")
def weights_are_a_vector(old: Stored) -> None:
    """Without this step `transform` runs, and leaves the weights out."""
    old["idf_"] = old["_idf_diag"].diagonal()
    old.drop("_idf_diag")


@step("1.0", "TfidfTransformer", "with use_idf=False it is marked with is_fitted_")
def must_look_fitted(old: Stored) -> None:
    """It stored nothing, and `transform` now checks that it was fitted."""
    if not old["use_idf"]:
        old.add(is_fitted_=True)
