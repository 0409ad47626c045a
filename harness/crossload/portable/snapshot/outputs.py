"""A model's outputs as arrays. Plain Python values need no numpy, and are the same with it."""

from __future__ import annotations

import json
import struct
import sys
from typing import Any

from crossload.portable.case import CaseError
from crossload.portable.snapshot import arrays
from crossload.portable.snapshot.arrays import RawArray


class _NotPlain(Exception):
    pass


def as_arrays(name: str, output: Any, snapshot_format: int) -> list[tuple[str, Any]]:
    if arrays.is_array(output) or isinstance(output, bytes):
        return [(name, output)]
    shape, items = _block(output)
    raw = _uniform(shape, items)
    if raw is not None:
        return [(name, raw)]
    if snapshot_format > 1:  # format 1 left all else to numpy, which reads [1, "a"] as strings
        floats: list[float] = []
        try:
            text = json.dumps(_without_floats(output, floats), ensure_ascii=True)
        except _NotPlain:
            pass
        else:
            structure = RawArray("numpy", "object", [], [text.encode()])
            numbers = [(f"{name} (floats)", _uniform([len(floats)], floats))] if floats else []
            return [(name, structure), *numbers]
    try:
        import numpy
    except ImportError:
        raise CaseError(
            f"the output {name!r} is a {type(output).__name__} that cannot be compared; return "
            "numbers, strings, lists and dicts of those, arrays or bytes"
        ) from None
    return [(name, numpy.asarray(output))]


def _block(value: Any) -> tuple[list[int], list[Any]]:
    """The shape and the items of nested lists, as deep as they are all of one length."""
    shape, items = [], [value]
    while items and all(isinstance(item, (list, tuple)) for item in items):
        if len({len(item) for item in items}) > 1:
            break
        shape.append(len(items[0]))
        items = [inner for item in items for inner in item]
    return shape, items


def _uniform(shape: list[int], items: list[Any]) -> RawArray | None:
    """What `numpy.asarray` would make of them, if that loses nothing."""
    kinds = {type(item) for item in items}
    if kinds == {str} and not any(item.endswith("\0") for item in items):
        width = max(1, *map(len, items))
        order, encoding = ("<", "utf-32-le") if sys.byteorder == "little" else (">", "utf-32-be")
        text = "".join(item.ljust(width, "\0") for item in items)
        return RawArray(
            "numpy", f"{order}U{width}", shape, [text.encode(encoding, "surrogatepass")]
        )
    if not kinds <= {bool, int, float, complex}:
        return None
    limit = 2**63 if kinds <= {bool, int} else 2**53
    if any(type(item) is int and not -limit <= item < limit for item in items):
        return None
    if complex in kinds:
        dtype, code, items = "complex128", "d", [x for z in items for x in (z.real, z.imag)]
    elif float in kinds or not kinds:
        dtype, code = "float64", "d"
    else:
        dtype, code = ("int64", "q") if int in kinds else ("bool", "?")
    return RawArray("numpy", dtype, shape, [struct.pack(f"={len(items)}{code}", *items)])


def _without_floats(value: Any, floats: list[float]) -> Any:
    """As JSON, with each float moved to `floats`, where the tolerance applies."""
    if type(value) is float:
        floats.append(value)
        return 0.0
    if value is None or type(value) in (bool, int, str):
        return value
    if isinstance(value, (list, tuple)):
        return [_without_floats(item, floats) for item in value]
    if isinstance(value, dict) and all(type(key) in (bool, int, str) for key in value):
        return {repr(key): _without_floats(value[key], floats) for key in sorted(value, key=repr)}
    raise _NotPlain
