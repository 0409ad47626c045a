"""Dates in an output, as text: releases count time in other units, and box it in other classes."""

from __future__ import annotations

import datetime
import re
import sys
from typing import Any

from crossload.portable.snapshot import arrays

_TRAILING_ZEROS = re.compile(r"\.0+\b|(\.\d*[1-9])0+\b")


def with_dates_as_text(output: Any) -> Any:
    """Return the output itself unless it holds a date, a duration or a special kind of gap."""
    if isinstance(output, (list, tuple, dict)):
        items = list(output.values() if isinstance(output, dict) else output)
        plain = [with_dates_as_text(item) for item in items]
        if all(new is old for new, old in zip(plain, items)):
            return output
        return dict(zip(output, plain)) if isinstance(output, dict) else plain
    if output is None or type(output) in (bool, int, float, str) or arrays.is_tensor(output):
        return output
    numpy = sys.modules.get("numpy")
    if numpy is None or arrays.is_numpy_scalar(output) or not hasattr(output, "__array__"):
        return _as_text(output)
    array = numpy.asarray(output)
    if array.dtype.kind not in "mMO":
        return output
    items = [with_dates_as_text(item) for item in array.flat]
    if array.dtype.kind == "O" and all(new is old for new, old in zip(items, array.flat)):
        return output
    found = numpy.empty(len(items), object)
    found[:] = items
    return found.reshape(array.shape)


def _as_text(value: Any) -> Any:
    kind = value.dtype.kind if arrays.is_numpy_scalar(value) else ""
    if type(value).__name__ in ("NaTType", "NAType") or (kind in ("m", "M") and value != value):
        return "(missing)"
    if kind == "m":
        return f"{float(value / sys.modules['numpy'].timedelta64(1, 's'))} s"
    if isinstance(value, datetime.timedelta):
        return f"{value.total_seconds()} s"
    if kind == "M":
        unit = sys.modules["numpy"].datetime_data(value.dtype)[0]
        text = str(value if unit in ("ms", "us", "ns") else value.astype("datetime64[s]"))
    elif isinstance(value, (datetime.date, datetime.time)):
        text = value.isoformat()
    elif type(value).__name__ == "Period":
        text = str(value)
    else:
        return value
    return _TRAILING_ZEROS.sub(lambda found: found[1] or "", text)
