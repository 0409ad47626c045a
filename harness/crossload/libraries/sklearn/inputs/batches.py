"""A batch is a model's input in plain values, which the writer stores and the reader rebuilds.

Its keys are `kind`, `names` (a table's, or None) and `values`: a matrix of numbers, a list of a
table's columns, or a list with an item for each row.
"""

from __future__ import annotations

import copy
import importlib.util
from typing import Any, Dict, Iterator

import numpy as np

from crossload.libraries.sklearn.inputs import samples
from crossload.libraries.sklearn.inputs.samples import ROWS, TABLE, WIDE, Column, Sample
from crossload.portable.pickled.rough_rows import is_typed_text

Batch = Dict[str, Any]

#: Fewer rows are made for a model of very many features.
_MOST_CELLS = 500_000
#: For an estimator that takes any number of columns.
_ANY_WIDTH = 4


def has_pandas() -> bool:
    return importlib.util.find_spec("pandas") is not None


def as_argument(batch: Batch) -> Any:
    """Return a new object each time, as an estimator with `copy=False` changes what it is given."""
    kind, names, values = batch["kind"], batch["names"], batch["values"]
    if kind in (samples.NUMBERS, samples.IMAGES):
        return np.array(values)
    if kind != TABLE:
        return copy.deepcopy(values)
    if names and has_pandas():
        import pandas

        columns = values.T if isinstance(values, np.ndarray) else values
        return pandas.DataFrame({name: copy.copy(column) for name, column in zip(names, columns)})
    if isinstance(values, np.ndarray):
        return values.copy()
    table = np.array([samples.as_objects(column) for column in values]).T
    is_numbers = not any(value is None or isinstance(value, str) for value in table.flat)
    return table.astype(float) if is_numbers else table


def batch_of(sample: Sample, random: Any, rows: int = ROWS) -> Batch:
    if sample.kind != TABLE:
        return {
            "kind": sample.kind,
            "names": None,
            "values": sample.columns[0].values[:rows].tolist(),
        }
    width = sample.width or max(_ANY_WIDTH, max(sample.columns, default=0) + 1)
    rows = min(rows, max(8, _MOST_CELLS // width))
    if width > WIDE:  # such as counts of words, most of which are zero
        values: Any = np.zeros((rows, width))
        values[np.arange(rows)[:, None], random.randint(width, size=(rows, 40))] = random.rand(40)
    else:
        values = samples.any_numbers(width, random)[:rows]
    samples.fill_in(values, sample)
    fixed = {at: c for at, c in sample.columns.items() if c.is_fixed and c.values.dtype == object}
    if fixed:
        values = [
            fixed[at].values[:rows].tolist() if at in fixed else values[:, at].copy()
            for at in range(width)
        ]
    return {"kind": TABLE, "names": sample.names, "values": values}


def columns_of(batch: Batch) -> Any:
    """Return a table's columns, which can be changed in place."""
    values = batch["values"]
    return values.T if isinstance(values, np.ndarray) else values


def first_rows(batch: Batch, rows: int) -> Batch:
    values = batch["values"]
    is_columns = batch["kind"] == TABLE and isinstance(values, list)
    return {
        **batch,
        "values": [column[:rows] for column in values] if is_columns else values[:rows],
    }


def narrowed(batch: Batch, sample: Sample) -> Iterator[Batch]:
    """Yield the batch with ties and without, and then in the ranges that some steps demand."""
    yield with_ties(batch, sample)
    if batch["kind"] != TABLE:
        return
    yield batch
    for narrow in (np.abs, lambda x: np.ceil(np.abs(x)), lambda x: np.abs(x) / (1 + np.abs(x))):
        other = copy.deepcopy(batch)
        for at, column in enumerate(columns_of(other)):
            if not sample.columns.get(at, Column()).is_fixed:
                column[:] = narrow(column)
        yield other


def with_gaps(batch: Batch, columns: dict[int, Column]) -> Batch:
    """Return a copy in which a few rows have gaps in these columns."""
    other = copy.deepcopy(batch)
    for order, (at, column) in enumerate(columns.items()):
        values = columns_of(other)[at]
        if isinstance(values, list) or isinstance(column.gap, (int, float)):
            # Row 1 has them all, so that a trial on the first rows meets each.
            for row in (1, *range(4 + 4 * (order % 4), len(values), 16)):
                values[row] = column.gap
    return other


def with_unknown(batch: Batch, columns: dict[int, Column]) -> Batch:
    """Return a copy in which a few rows have a new category in these columns."""
    other = copy.deepcopy(batch)
    for order, (at, column) in enumerate(columns.items()):
        values = columns_of(other)[at]
        known = [value for value in column.values if value is not None and value == value]
        if known and not isinstance(known[0], bool):
            for row in (2, *range(6 + 4 * (order % 8), len(values), 32)):
                values[row] = "(unseen)" if column.is_text else max(known) + 1
    return other


def with_stray_text(batch: Batch, columns: dict[int, Column]) -> Batch:
    """Return a copy in which a few categories have another case, or spaces around them."""
    other = copy.deepcopy(batch)
    changes = (str.upper, " {} ".format, str.lower, str.title, "{} ".format)
    for order, at in enumerate(columns):
        values = columns_of(other)[at]
        for turn, row in enumerate((3, *range(5 + 4 * (order % 2), len(values), 8))):
            if is_typed_text(values[row]):
                values[row] = changes[turn % len(changes)](values[row])
    return other


def with_ties(batch: Batch, sample: Sample) -> Batch:
    """Return a copy in which some rows have whole numbers, as ages and counts do."""
    if batch["kind"] != TABLE or len(columns_of(batch)) > WIDE:
        return batch
    other = copy.deepcopy(batch)
    for at, column in enumerate(columns_of(other)):
        if not sample.columns.get(at, Column()).is_fixed and np.ptp(column) >= 2:
            column[7::8] = np.round(column[7::8])
    return other
