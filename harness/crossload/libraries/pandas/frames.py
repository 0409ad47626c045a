"""Frames and series as plain tables, and back."""

from __future__ import annotations

import datetime
from typing import Any

import numpy
import pandas

from crossload.plugin import CaseError
from crossload.portable.tables import Table


def as_table(value: Any) -> Table | None:
    if not isinstance(value, (pandas.DataFrame, pandas.Series)):
        return None
    is_series = isinstance(value, pandas.Series)
    named = [(value.name, value)] if is_series else value.items()
    table = {"columns": [_plain(name, column) for name, column in named], "is_series": is_series}
    if value.index.nlevels > 1:
        levels = map(value.index.get_level_values, range(value.index.nlevels))
        table["levels"] = [_plain(level.name, pandas.Series(level)) for level in levels]
    elif not value.index.equals(pandas.RangeIndex(len(value))):
        table["index"] = _plain(value.index.name, pandas.Series(value.index))
    return table


def _plain(name: Any, column: Any) -> dict[str, Any]:
    dtype = str(column.dtype)
    more: dict[str, Any] = {}
    gaps = column.isna().tolist()
    if getattr(column.dtype, "tz", None):
        more, column = {"zone": str(column.dt.tz)}, column.dt.tz_convert(None)
    if column.dtype.kind in "mM":
        dtype, column = str(column.dtype), column.to_numpy().view("int64")
    elif dtype == "category":
        categories = _plain(None, pandas.Series(column.cat.categories))
        more, column = {"categories": categories, "ordered": column.cat.ordered}, column.cat.codes
    elif dtype in ("object", "str"):  # each release has its own dtype for text
        dtype = ""
    elif dtype.startswith(("period", "interval", "Sparse")):
        raise CaseError(f"the column {name!r} of `inputs` is of {dtype}, which cannot be stored")
    values = [item.item() if isinstance(item, numpy.generic) else item for item in column.tolist()]
    # In a column of objects, None and NaN are different gaps.
    keeps = not dtype and any(gap and item is None for gap, item in zip(gaps, values))
    found = [None if gap else item for gap, item in zip(gaps, values)]
    return {"name": name, "values": found, "dtype": dtype, "has_none": keeps, **more}


def from_table(table: Table) -> Any:
    columns = [_series(column) for column in table["columns"]]
    frame = columns[0] if table.get("is_series") else pandas.concat(columns, axis=1)
    levels = [*map(_series, [table["index"]] if "index" in table else table.get("levels", ()))]
    if levels:
        is_single = len(levels) == 1
        frame.index = (
            pandas.Index(levels[0]) if is_single else pandas.MultiIndex.from_arrays(levels)
        )
    return frame


def _series(column: dict[str, Any]) -> Any:
    values, dtype, name = column["values"], column.get("dtype", ""), column["name"]
    if dtype.startswith(("datetime64", "timedelta64")):
        times = pandas.Series(numpy.array(values, dtype), name=name)
        zone = column.get("zone")
        return times.dt.tz_localize("UTC").dt.tz_convert(zone) if zone else times
    if dtype == "category":
        codes = [-1 if code is None else code for code in values]
        categories = _series(column["categories"]).rename(None)
        values = pandas.Categorical.from_codes(codes, categories, column["ordered"])
        return pandas.Series(values, name=name)
    if dtype == "date":
        values, dtype = [day and datetime.date.fromisoformat(day) for day in values], "object"
    elif not column.get("has_none"):
        values = [numpy.nan if value is None else value for value in values]
    return pandas.Series(values, dtype=dtype or None, name=name)
