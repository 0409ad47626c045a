"""The names of an estimator's columns, and which of them a ColumnTransformer picks."""

from __future__ import annotations

from typing import Any

import numpy as np


def names_of(model: Any) -> list[str] | None:
    state = vars(model)
    for attribute in ("feature_names_in_", "_feature_names_in", "_df_columns"):
        names = state.get(attribute)
        if names is not None and len(names) and all(isinstance(name, str) for name in names):
            return [str(name) for name in names]
    return None


def _listed(columns: Any) -> list[Any]:
    return [columns] if isinstance(columns, (str, int, np.integer)) else list(columns)


def guess_names(transformers: Any) -> list[str] | None:
    """Old releases kept the names of the chosen columns alone, and the positions of the rest."""
    chosen = [
        column
        for _, _, columns in transformers
        if not isinstance(columns, slice) and not callable(columns)
        for column in _listed(columns)
    ]
    names = list(dict.fromkeys(str(column) for column in chosen if isinstance(column, str)))
    if not names:
        return None
    for position in sorted({column for column in chosen if not isinstance(column, str)}):
        names.insert(position, f"column {position}")
    return names


def positions_of(columns: Any, names: list[str] | None, width: int | None) -> list[int]:
    """Resolve a ColumnTransformer's choice of columns."""
    if callable(columns):
        return []
    if isinstance(columns, slice):
        start, stop = columns.start, columns.stop
        start = names.index(start) if names and isinstance(start, str) else start
        stop = names.index(stop) + 1 if names and isinstance(stop, str) else stop
        return list(range(width or stop or 0)[start : stop : columns.step])
    listed = _listed(columns)
    if listed and all(isinstance(column, (bool, np.bool_)) for column in listed):
        return [index for index, is_chosen in enumerate(listed) if is_chosen]
    return [
        (names or []).index(column) if isinstance(column, str) else int(column) % (width or 2**31)
        for column in listed
    ]
