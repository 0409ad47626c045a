"""Keep a record's snapshot small, however large the model's inputs and outputs are."""

from __future__ import annotations

import hashlib
import math
import re
from typing import Any, Iterator

from crossload.portable.gaps import report_gap
from crossload.portable.protocol import Gap
from crossload.portable.snapshot import arrays
from crossload.portable.snapshot.arrays import RawArray

#: Stands for the number in the name of a group of like parts, and alone for all parts.
GROUP = "(#)"
_NUMBER = re.compile(r"(?<![^.])\d+(?![^.])")
#: Random floats do not compress, so inputs get a smaller share than outputs, which often do.
_INPUTS_SHARE = 8


def group_of(name: str) -> str:
    """As `trees.(#).value` for `trees.17.value`."""
    return _NUMBER.sub(GROUP, name)


def summarized(name: str, output: Any, most_values: int) -> Any:
    """Return a large output in a short form in which every value still counts."""
    raw = output if isinstance(output, RawArray) else arrays.to_raw(output, name)
    count = _product(raw.shape)
    is_float = raw.dtype in ("float16", "float32", "float64")
    if count <= most_values or not (is_float or raw.dtype.startswith(("int", "uint", "bool"))):
        return output
    import numpy

    height = raw.shape[0] if raw.shape[0] * 8 <= most_values else 2 - count % 2
    rows = numpy.frombuffer(b"".join(raw.pieces()), raw.dtype).reshape(height, -1)
    if not is_float:
        digests = (hashlib.sha256(row.astype("int64").tobytes()).digest()[:8] for row in rows)
        return numpy.frombuffer(b"".join(digests), "uint8").reshape(height, 8)
    size = math.ceil(count * 4 / most_values)
    reason = f"it is too large for a record, which has four figures for each {size} values"
    report_gap(f"single values of {name}", reason, Gap.LEFT_OUT)
    # Values that are each within the tolerance give figures that are within it too.
    starts, weights = numpy.arange(0, rows.shape[1], size), 1 + numpy.arange(rows.shape[1]) % size
    with numpy.errstate(all="ignore"):
        mean = numpy.add.reduceat(abs(rows) * weights, starts, 1) / weights[:size].sum()
        ends = (one.reduceat(rows, starts, 1) for one in (numpy.minimum, numpy.maximum))
        return numpy.hstack([rows[:, starts], *ends, mean]).astype(raw.dtype)


def _product(shape: list[int]) -> int:
    return shape[0] * _product(shape[1:]) if shape else 1


def make_repetitive(inputs: Any, most_values: int) -> None:
    """Repeat the start of each array of large derived inputs, in place, so that they compress."""
    found = [one for one in _arrays_in(inputs) if one.ndim and one.dtype.kind == "f"]
    share = most_values / _INPUTS_SHARE / max(1, sum(one.size for one in found))
    if share >= 1:
        return
    import numpy

    for array in (one for one in found if one.size and one.flags.writeable):
        kept = max(2, int(len(array) * share))
        # An odd length, so that the rows of an image differ.
        length = int(array.size * share / kept) | 1
        for at, row in enumerate(array[:kept] if len(array) * share < 2 < array.ndim else ()):
            array[at] = numpy.resize(row.ravel()[:length], row.shape)
        array[:] = numpy.resize(array[:kept], array.shape)
    reason = f"they are too large for a record, which has {share:.1%} of their values"
    report_gap("the rest of the derived inputs", reason, Gap.LEFT_OUT)


def _arrays_in(value: Any) -> Iterator[Any]:
    if arrays.is_tensor(value):
        value = arrays.as_bits(value)
    if arrays.is_array(value) and not arrays.is_tensor(value):
        yield value
    elif isinstance(value, (dict, list, tuple)):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _arrays_in(item)
