"""`sklearn.compose`."""

from __future__ import annotations

from typing import Any

from crossload.libraries.sklearn.migration.chain import (
    added,
    dropped,
    respelled,
    step,
)
from crossload.libraries.sklearn.migration.stored import Stored

added("0.21", "ColumnTransformer", verbose=False)
added("1.0", "ColumnTransformer", verbose_feature_names_out=True)


@step("1.0", "ColumnTransformer", needs="transformers_")
def columns_by_position(old: Stored) -> None:
    """A table's columns are now found through their names and positions during `fit`."""
    import numpy

    names = old.get("_df_columns", old.get("_feature_names_in"))
    if names is not None and all(isinstance(name, str) for name in names):
        old.add(feature_names_in_=numpy.array(list(names), dtype=object))
    if "n_features_in_" in old:  # early patches of 0.20 and 0.21 stored neither number nor names
        positions = {
            name: _positions(columns, old["n_features_in_"], names)
            for name, _, columns in old["transformers_"]
        }
        old.add(_transformer_to_input_indices={"remainder": [], **positions})
    if old["_remainder"][2] is None:
        old["_remainder"] = (*old["_remainder"][:2], [])
    old.drop("_df_columns", "_feature_names_in", "_has_str_cols")


def _positions(columns: Any, width: int, names: Any) -> list[int]:
    import numpy

    bounds = [columns.start, columns.stop] if isinstance(columns, slice) else []
    keys = bounds or numpy.atleast_1d(numpy.asarray(columns, dtype=object)).tolist()
    if not any(isinstance(key, str) for key in keys):
        chosen = numpy.arange(width)[columns if bounds else keys]
        return [int(position) for position in chosen]
    found = [None if key is None else list(names).index(key) for key in keys]
    if bounds:  # a slice of names includes its end
        return list(range(found[0] or 0, width if found[1] is None else found[1] + 1))
    return [position for position in found if position is not None]


added("1.2", "ColumnTransformer", "transformers_", _name_to_fitted_passthrough={})


@step(
    "1.4",
    "ColumnTransformer",
    "a fitted 'passthrough' is now a FunctionTransformer",
    "transformers_",
)
def passthrough_is_a_transformer(old: Stored) -> None:
    fitted = old["transformers_"]
    for index, (name, transformer, columns) in enumerate(fitted):
        if isinstance(transformer, str) and transformer == "passthrough":
            made = old["_name_to_fitted_passthrough"].get(name) or _identity(old, name)
            fitted[index] = (name, made, columns)
            old.changed_inside(old.made, f"transformers_.{index}")


def _identity(old: Stored, name: str) -> Any:
    from sklearn.preprocessing import FunctionTransformer

    made = FunctionTransformer(accept_sparse=True, check_inverse=False)
    if "_transformer_to_input_indices" in old:
        positions = old["_transformer_to_input_indices"][name]
        made.feature_names_out, made.n_features_in_ = "one-to-one", len(positions)
        if "feature_names_in_" in old:
            made.feature_names_in_ = old["feature_names_in_"][positions]
    return made


dropped("1.4", "ColumnTransformer", "_name_to_fitted_passthrough _n_features")
added("1.5", "ColumnTransformer", force_int_remainder_cols=True)


@step("1.7", "ColumnTransformer", "the remainder's columns are a plain list", "transformers_")
def plain_remainder(old: Stored) -> None:
    def plain(entry: Any) -> Any:
        is_special = type(entry[2]).__name__ == "_RemainderColsList"
        return (*entry[:2], list(entry[2].data)) if is_special else entry

    last = len(old["transformers_"]) - 1
    if plain(old["_remainder"]) is not old["_remainder"]:
        old["_remainder"] = plain(old["_remainder"])
    if last >= 0 and plain(old["transformers_"][last]) is not old["transformers_"][last]:
        old["transformers_"][last] = plain(old["transformers_"][last])
        old.changed_inside(old.made, f"transformers_.{last}")


respelled("1.7", "ColumnTransformer", "force_int_remainder_cols", {True: "deprecated"})
dropped("1.9", "ColumnTransformer", "force_int_remainder_cols")
