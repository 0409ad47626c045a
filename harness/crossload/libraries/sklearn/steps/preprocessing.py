"""Encoders, text vectorizers, imputers and scalers."""

from __future__ import annotations

from functools import partial

from crossload.libraries.sklearn.steps.declaring import (
    added,
    become,
    changed,
    derived,
    drop,
    dropped,
    remapped,
    superseded,
)
from crossload.portable.steps import State


@changed("0.22", "OneHotEncoder")
def no_legacy_mode(old: State) -> None:
    """The legacy mode took integers, and kept the columns that were active during `fit`."""
    import numpy

    chosen = old.get("_categorical_features", old.get("categorical_features"))
    if chosen is not None and not (isinstance(chosen, str) and chosen == "all"):
        old.refuse("scikit-learn 0.22 removed categorical_features; ColumnTransformer replaced it")
    starts = old.get("_feature_indices_", old.get("feature_indices_"))
    if starts is not None:
        active = old.get("_active_features_", old.get("active_features_", numpy.arange(starts[-1])))
        old["categories_"] = [
            active[(start <= active) & (active < end)] - start
            for start, end in zip(starts, starts[1:])
        ]
    if old.get("categories") is None:
        old["categories"] = "auto"
    drop(old, "n_values", "categorical_features", "_legacy_mode", "_categories")
    drop(old, "_n_values", "_categorical_features")
    for name in ("active_features_", "feature_indices_", "n_values_"):
        drop(old, name, f"_{name}")


added("0.21", "OneHotEncoder", drop=None)
added("0.22", "OneHotEncoder", "categories_", drop_idx_=None)
dropped("0.22", "OrdinalEncoder", "_categories")
added("0.24", "OrdinalEncoder", handle_unknown="error", unknown_value=None)
added("1.0", "OrdinalEncoder", "categories_", _missing_indices={})
added("1.1", "OrdinalEncoder", encoded_missing_value=float("nan"))
added("1.1", "OneHotEncoder", min_frequency=None, max_categories=None)
added("1.1", "OneHotEncoder", "categories_", _infrequent_enabled=False)


@changed("1.1", "OneHotEncoder", needs="categories_")
def count_output_columns(old: State) -> None:
    drops = [None] * len(old["categories_"]) if old["drop_idx_"] is None else old["drop_idx_"]
    counts = [len(kinds) - (drop is not None) for kinds, drop in zip(old["categories_"], drops)]
    old.add(_n_features_outs=counts)


superseded("1.2", "1.4", "OneHotEncoder", "sparse", "sparse_output")


@changed("1.2.2", "OneHotEncoder", needs="categories_")
def dropped_index_after_grouping(old: State) -> None:
    """That is what `drop_idx_` was. It now counts the infrequent categories too."""
    import numpy

    if "_drop_idx_after_grouping" in old:
        return
    old["_drop_idx_after_grouping"] = drops = old["drop_idx_"]
    if old["_infrequent_enabled"] and drops is not None:
        indices = [
            drop if drop is None or groups is None else numpy.flatnonzero(groups == drop)[0]
            for drop, groups in zip(drops, old["_default_to_infrequent_mappings"])
        ]
        old["drop_idx_"] = numpy.array(indices, dtype=object)


added("1.3", "OneHotEncoder", feature_name_combiner="concat")
added("1.3", "OrdinalEncoder", min_frequency=None, max_categories=None)
added("1.3", "OrdinalEncoder", "categories_", _infrequent_enabled=False)


@changed("1.4", "TargetEncoder", needs="target_type_")
def continuous_targets_have_no_classes(old: State) -> None:
    """A binary target's classes were not stored, and only their number is ever read."""
    old.add(classes_=None)


@changed("0.21", "FeatureHasher HashingVectorizer")
def no_absolute_values(old: State) -> None:
    if old.get("non_negative") and old["alternate_sign"]:
        old.refuse("scikit-learn 0.21 removed non_negative=True")
    drop(old, "non_negative")


@changed("1.1", "TfidfVectorizer", needs="_tfidf")
def keeps_its_own_parameters(old: State) -> None:
    """They were properties that read the inner transformer."""
    for name in ("norm", "use_idf", "smooth_idf", "sublinear_tf"):
        old.add(**{name: getattr(old["_tfidf"], name)})


@changed("1.0", "TfidfTransformer", needs="_idf_diag")
def count_features(old: State) -> None:
    old.add(n_features_in_=old["_idf_diag"].shape[0])


@changed("1.5", "TfidfTransformer", "its weights moved from a diagonal matrix to idf_", "_idf_diag")
def weights_are_a_vector(old: State) -> None:
    """Without this step `transform` runs, and leaves the weights out."""
    old["idf_"] = old["_idf_diag"].diagonal()
    drop(old, "_idf_diag")


@changed("1.0", "TfidfTransformer", "with use_idf=False it is marked with is_fitted_")
def must_look_fitted(old: State) -> None:
    """It stored nothing, and `transform` now checks that it was fitted."""
    if not old["use_idf"]:
        old.add(is_fitted_=True)


IMPUTERS = "SimpleImputer KNNImputer IterativeImputer"


@changed("0.22", "Imputer", "it became a SimpleImputer")
def imputer_became_simple(old: State) -> None:
    from sklearn.impute import SimpleImputer

    if old["axis"] != 0:
        old.refuse("SimpleImputer, which replaced it, does not impute along rows (axis=1)")
    missing = float("nan") if old.is_one_of("missing_values", "NaN") else old["missing_values"]
    become(old, SimpleImputer(missing_values=missing), "strategy", "copy", "statistics_")


added("0.21", "SimpleImputer", add_indicator=False)
added("0.22", "SimpleImputer", "statistics_", indicator_=None)
added("0.22", "IterativeImputer", skip_complete=False)
added("0.24", "MissingIndicator", "features_", _precomputed=False)
remapped("0.24", "IterativeImputer", "min_value", {None: float("-inf")})
remapped("0.24", "IterativeImputer", "max_value", {None: float("inf")})


@changed("0.24", IMPUTERS, "its indicator takes a mask", "indicator_")
def indicator_takes_a_mask(old: State) -> None:
    """The imputer now hands it the mask of missing values, where it used to hand it the data."""
    indicator = old["indicator_"]
    if indicator is not None:
        indicator._precomputed = True
        old.changed_inside(indicator, "_precomputed")


@changed("0.23", "IterativeImputer", needs="_min_value")
def a_limit_for_each_feature(old: State) -> None:
    import numpy

    width = len(old["initial_imputer_"].statistics_)
    for name, unlimited in (("_min_value", -numpy.inf), ("_max_value", numpy.inf)):
        if numpy.ndim(old[name]) == 0:
            old[name] = numpy.full(width, unlimited if numpy.isnan(old[name]) else old[name])


derived("1.1", "KNNImputer", "_mask_fit_X", _valid_mask=lambda old: ~old["_mask_fit_X"].all(axis=0))
derived("1.1.1", "SimpleImputer", "statistics_", _fit_dtype=lambda old: old["statistics_"].dtype)
derived("1.3", "MissingIndicator", "_n_features", n_features_in_=lambda old: old["_n_features"])
added("1.2", IMPUTERS, keep_empty_features=False)
dropped("1.3", "SimpleImputer", "verbose")
added("1.3", "IterativeImputer", fill_value=None)


@changed("1.6", "IterativeImputer", needs="initial_imputer_")
def mark_empty_features(old: State) -> None:
    import numpy

    old.add(_is_empty_feature=numpy.isnan(old["initial_imputer_"].statistics_))


# The statistics used to be written into the data as they were.
derived("1.8", "SimpleImputer", "statistics_", _fill_dtype=lambda old: old["statistics_"].dtype)


@changed("1.8", "SimpleImputer", needs="statistics_")
def constants_filled_empty_features(old: State) -> None:
    """Its statistics are the constant for every feature, so only NaN would now drop a column."""
    statistics = old["statistics_"]
    if old["strategy"] == "constant" and (statistics != statistics).any():
        old["keep_empty_features"] = True


added("0.20", "FunctionTransformer", check_inverse=False)
added("0.21", "PolynomialFeatures", order="C")
added("0.21", "MultiLabelBinarizer", _cached_dict=None)
derived(
    "0.21", "QuantileTransformer", "quantiles_", n_quantiles_=lambda old: len(old["quantiles_"])
)
remapped("0.22", "FunctionTransformer", "validate", {None: True})
dropped("0.22", "FunctionTransformer", "pass_y _validate")
added("0.24", "KBinsDiscretizer", dtype=None)
added("0.24", "MinMaxScaler", clip=False)
added("0.24", "RobustScaler", unit_variance=False)
derived(
    "1.0",
    "PolynomialFeatures",
    "n_output_features_",
    _min_degree=lambda old: 0,
    _max_degree=lambda old: old["degree"],
    _n_out_full=lambda old: old["n_output_features_"],
)
dropped("1.2", "PolynomialFeatures", "n_input_features_")
added("1.1", "FunctionTransformer", feature_names_out=None)
added("1.1", "KBinsDiscretizer", subsample=None, random_state=None)


@changed("1.1", "KBinsDiscretizer", "its inner edges now include the old tolerance", "bin_edges_")
def edges_without_tolerance(old: State) -> None:
    """`transform` added 1e-8 + 1e-5 * |x| to each value before it looked for the bin."""
    import numpy

    result = numpy.empty(len(old["bin_edges_"]), object)
    for feature, edges in enumerate(old["bin_edges_"]):
        inner = numpy.asarray(edges[1:-1], float) - 1e-8
        result[feature] = numpy.r_[edges[0], inner / (1 + 1e-5 * numpy.sign(inner)), edges[-1]]
    old["bin_edges_"] = result


added("1.3", "SplineTransformer", sparse_output=False)
remapped("1.5", "KBinsDiscretizer", "subsample", {"warn": None})


@changed("1.6", "FunctionTransformer", "force_all_finite became ensure_all_finite", needs="func")
def ensure_all_finite(old: State) -> None:
    """Histogram gradient boosting keeps such a function when it has categorical features."""
    from sklearn.utils import check_array

    func = old["func"]
    if isinstance(func, partial) and func.func is check_array:
        keywords = dict(func.keywords)
        if "force_all_finite" in keywords:
            keywords["ensure_all_finite"] = keywords.pop("force_all_finite")
            old["func"] = partial(check_array, *func.args, **keywords)


added("1.7", "KBinsDiscretizer", quantile_method="linear")
added("1.8", "MaxAbsScaler", clip=False)
added("1.8", "SplineTransformer", handle_missing="error")
remapped("1.9", "KBinsDiscretizer", "quantile_method", {"warn": "linear"})


@changed("1.10", "SplineTransformer", needs="bsplines_")
def no_feature_is_skipped(old: State) -> None:
    import numpy

    old.add(_unique_knot_mask=numpy.zeros(len(old["bsplines_"]), bool))


@changed(
    "1.10", "SplineTransformer", "its splines now wrap around by themselves", needs="bsplines_"
)
def periodic_splines(old: State) -> None:
    """`transform` used to move each value into the first period."""
    if old["extrapolation"] == "periodic":
        for spline in old["bsplines_"]:
            spline.extrapolate = "periodic"
        old.changed_inside(old.instance, "bsplines_")
