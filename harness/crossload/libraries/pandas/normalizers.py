"""pandas values by their labels and data, whatever blocks and index classes a release uses."""

from __future__ import annotations

import sys
from typing import Any

from crossload.plugin import Normalized


def normalize(value: Any) -> Normalized | None:
    pandas = sys.modules["pandas"]
    if isinstance(value, (pandas.DataFrame, pandas.Series)):
        return Normalized(type(value).__name__, labelled_data(value))
    if isinstance(value, pandas.Index):
        levels = [values_of(value.get_level_values(level)) for level in range(value.nlevels)]
        frequency = getattr(value, "freq", None)
        return Normalized(
            "Index", {"names": list(value.names), "levels": levels, "freq": frequency}
        )
    if isinstance(value, pandas.Categorical):
        return Normalized(
            "Categorical", {"dtype": value.dtype, "codes": value.codes.astype("int64")}
        )
    if isinstance(value, pandas.arrays.DatetimeArray) and value.tz is not None:
        times = {"utc": value.tz_convert(None), "local": value.tz_localize(None)}
        return Normalized(
            "DatetimeArray", {"dtype": value.dtype, **{n: t.to_numpy() for n, t in times.items()}}
        )
    if isinstance(value, pandas.arrays.IntervalArray):  # its dtype names the side only from 1.3 on
        return Normalized(
            "IntervalArray", {"left": value.left, "right": value.right, "closed": value.closed}
        )
    if isinstance(value, pandas.api.extensions.ExtensionArray):
        return Normalized("pandas array", {"dtype": value.dtype, "items": list(value)})
    return _dtype(value, pandas) or _scalar(value, pandas)


def labels_of(output: Any) -> list[str] | None:
    """Return the row and column labels of a frame or a series, which its array lacks."""
    pandas = sys.modules["pandas"]
    if not isinstance(output, (pandas.DataFrame, pandas.Series)):
        return None
    return [ascii(label) for axis in output.axes for label in axis.tolist()]


def labelled_data(value: Any) -> dict[str, Any]:
    """Return the parts of a frame or a series."""
    pandas = sys.modules["pandas"]
    found = {"index": value.index, "attrs": dict(getattr(value, "attrs", {}))}
    found["duplicate labels"] = getattr(
        getattr(value, "flags", None), "allows_duplicate_labels", True
    )
    if isinstance(value, pandas.Series):
        base = pandas.Series
        found.update(name=value.name, values=values_of(value))
    else:
        base = pandas.DataFrame
        columns = [values_of(value.iloc[:, place]) for place in range(value.shape[1])]
        found.update(columns=value.columns, values=columns)
    # What a subclass declares, and what a user set on the instance.
    extra = [*type(value)._metadata, *(name for name in vars(value) if not name.startswith("_"))]
    found.update({name: getattr(value, name, None) for name in extra if name not in base._metadata})
    return found


def values_of(column: Any) -> Any:
    is_numpy = isinstance(column.dtype, sys.modules["numpy"].dtype)
    return column.to_numpy() if is_numpy else column.array


def _zone(zone: Any) -> str:
    """The same for pytz and the standard library."""
    offset = zone and zone.utcoffset(None)
    return str(zone) if offset is None else f"UTC{offset.total_seconds():+.0f}s"


def _dtype(value: Any, pandas: Any) -> Normalized | None:
    if isinstance(value, pandas.CategoricalDtype):
        return Normalized(
            "CategoricalDtype", {"categories": value.categories, "ordered": value.ordered}
        )
    if isinstance(value, pandas.PeriodDtype):  # its name has an alias that releases changed
        return Normalized("PeriodDtype", {"freq": value.freq})
    if isinstance(value, pandas.DatetimeTZDtype):
        return Normalized("DatetimeTZDtype", {"unit": value.unit, "zone": _zone(value.tz)})
    if isinstance(value, pandas.api.extensions.ExtensionDtype):
        return Normalized("pandas dtype", {"name": str(value)})
    return None


def _scalar(value: Any, pandas: Any) -> Normalized | None:
    if value is pandas.NaT or value is getattr(pandas, "NA", pandas.NaT):
        return Normalized(str(value), {})
    if isinstance(value, pandas.Timestamp):
        return Normalized("Timestamp", {"time": value.isoformat(), "zone": _zone(value.tz)})
    if isinstance(value, pandas.Timedelta):
        return Normalized("Timedelta", {"length": value.isoformat()})
    if isinstance(value, pandas.Period):
        return Normalized("Period", {"ordinal": value.ordinal, "freq": value.freq})
    if isinstance(value, pandas.Interval):
        return Normalized(
            "Interval", {"left": value.left, "right": value.right, "closed": value.closed}
        )
    if isinstance(value, pandas.DateOffset):
        return Normalized(
            type(value).__name__, {"n": value.n, "normalize": value.normalize, **value.kwds}
        )
    return None
