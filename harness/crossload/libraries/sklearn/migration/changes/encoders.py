"""The encoders of categories in `sklearn.preprocessing`."""

from __future__ import annotations

from crossload.libraries.sklearn.migration.chain import (
    added,
    dropped,
    step,
    superseded,
)
from crossload.libraries.sklearn.migration.stored import Stored


@step("0.22", "OneHotEncoder")
def no_legacy_mode(old: Stored) -> None:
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
    old.drop("n_values", "categorical_features", "_legacy_mode", "_categories")
    old.drop("_n_values", "_categorical_features")
    for name in ("active_features_", "feature_indices_", "n_values_"):
        old.drop(name, f"_{name}")


added("0.21", "OneHotEncoder", drop=None)
added("0.22", "OneHotEncoder", "categories_", drop_idx_=None)
dropped("0.22", "OrdinalEncoder", "_categories")
added("0.24", "OrdinalEncoder", handle_unknown="error", unknown_value=None)
added("1.0", "OrdinalEncoder", "categories_", _missing_indices={})
added("1.1", "OrdinalEncoder", encoded_missing_value=float("nan"))
added("1.1", "OneHotEncoder", min_frequency=None, max_categories=None)
added("1.1", "OneHotEncoder", "categories_", _infrequent_enabled=False)


@step("1.1", "OneHotEncoder", needs="categories_")
def count_output_columns(old: Stored) -> None:
    drops = [None] * len(old["categories_"]) if old["drop_idx_"] is None else old["drop_idx_"]
    counts = [len(kinds) - (drop is not None) for kinds, drop in zip(old["categories_"], drops)]
    old.add(_n_features_outs=counts)


superseded("1.2", "1.4", "OneHotEncoder", "sparse", "sparse_output")


@step("1.2.2", "OneHotEncoder", needs="categories_")
def dropped_index_after_grouping(old: Stored) -> None:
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


@step("1.4", "TargetEncoder", needs="target_type_")
def continuous_targets_have_no_classes(old: Stored) -> None:
    """A binary target's classes were not stored, and only their number is ever read."""
    old.add(classes_=None)
