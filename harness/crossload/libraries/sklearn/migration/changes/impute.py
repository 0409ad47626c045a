"""`sklearn.impute`, and the `Imputer` of `sklearn.preprocessing` that it replaced."""

from __future__ import annotations

from crossload.libraries.sklearn.migration.chain import (
    added,
    derived,
    dropped,
    respelled,
    step,
)
from crossload.libraries.sklearn.migration.stored import Stored

ALL = "SimpleImputer KNNImputer IterativeImputer"


@step("0.22", "Imputer", "it became a SimpleImputer")
def imputer_became_simple(old: Stored) -> None:
    from sklearn.impute import SimpleImputer

    if old["axis"] != 0:
        old.refuse("SimpleImputer, which replaced it, does not impute along rows (axis=1)")
    missing = float("nan") if old.is_one_of("missing_values", "NaN") else old["missing_values"]
    old.become(SimpleImputer(missing_values=missing), "strategy", "copy", "statistics_")


added("0.21", "SimpleImputer", add_indicator=False)
added("0.22", "SimpleImputer", "statistics_", indicator_=None)
added("0.22", "IterativeImputer", skip_complete=False)
added("0.24", "MissingIndicator", "features_", _precomputed=False)
respelled("0.24", "IterativeImputer", "min_value", {None: float("-inf")})
respelled("0.24", "IterativeImputer", "max_value", {None: float("inf")})


@step(
    "0.24", "SimpleImputer KNNImputer IterativeImputer", "its indicator takes a mask", "indicator_"
)
def indicator_takes_a_mask(old: Stored) -> None:
    """The imputer now hands it the mask of missing values, where it used to hand it the data."""
    indicator = old["indicator_"]
    if indicator is not None:
        indicator._precomputed = True
        old.changed_inside(indicator, "_precomputed")


@step("0.23", "IterativeImputer", needs="_min_value")
def a_limit_for_each_feature(old: Stored) -> None:
    import numpy

    width = len(old["initial_imputer_"].statistics_)
    for name, unlimited in (("_min_value", -numpy.inf), ("_max_value", numpy.inf)):
        if numpy.ndim(old[name]) == 0:
            old[name] = numpy.full(width, unlimited if numpy.isnan(old[name]) else old[name])


derived("1.1", "KNNImputer", "_mask_fit_X", _valid_mask=lambda old: ~old["_mask_fit_X"].all(axis=0))
derived("1.1.1", "SimpleImputer", "statistics_", _fit_dtype=lambda old: old["statistics_"].dtype)
derived("1.3", "MissingIndicator", "_n_features", n_features_in_=lambda old: old["_n_features"])
added("1.2", ALL, keep_empty_features=False)
dropped("1.3", "SimpleImputer", "verbose")
added("1.3", "IterativeImputer", fill_value=None)


@step("1.6", "IterativeImputer", needs="initial_imputer_")
def mark_empty_features(old: Stored) -> None:
    import numpy

    old.add(_is_empty_feature=numpy.isnan(old["initial_imputer_"].statistics_))


# The statistics used to be written into the data as they were.
derived("1.8", "SimpleImputer", "statistics_", _fill_dtype=lambda old: old["statistics_"].dtype)


@step("1.8", "SimpleImputer", needs="statistics_")
def constants_filled_empty_features(old: Stored) -> None:
    """Its statistics are the constant for every feature, so only NaN would now drop a column."""
    statistics = old["statistics_"]
    if old["strategy"] == "constant" and (statistics != statistics).any():
        old["keep_empty_features"] = True
