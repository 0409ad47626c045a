"""The user's own rows, in the form that an estimator takes."""

from __future__ import annotations

from typing import Any, Callable, Sequence

from crossload.libraries.sklearn.inputs import samples
from crossload.libraries.sklearn.inputs.batches import Batch, has_pandas
from crossload.libraries.sklearn.inputs.samples import TABLE, Column, Sample
from crossload.plugin import Rows

Reader = Callable[[Rows, Sample], Batch]

_NAN = float("nan")


def readers(sample: Sample) -> Sequence[Reader]:
    """Return the ways to read the rows, likeliest first. The user's own step may take any."""
    if sample.kind == TABLE:
        is_numbers = not sample.names and not any(c.is_fixed for c in sample.columns.values())
        # Without pandas the original gets an array, and could not object to other names.
        own_names = [_own_table] if has_pandas() or not sample.names else []
        return [*([_matrix] if is_numbers else []), _table, *own_names, _texts]
    return {
        samples.TEXTS: [_texts, _own_table],
        samples.RECORDS: [_records],
        samples.TOKENS: [_tokens],
        samples.LABELS: [_labels],
        samples.NUMBERS: [_numbers],
        samples.IMAGES: [_matrix],
    }[sample.kind]


def _batch(kind: str, values: Any, names: Sequence[str] | None = None) -> Batch:
    return {"kind": kind, "names": names, "values": values}


def _matrix(rows: Rows, sample: Sample) -> Batch:
    return _batch(TABLE, rows.array(width=sample.width))


def _table(rows: Rows, sample: Sample) -> Batch:
    keys = sample.names or range(sample.width or 0)
    known = [sample.columns.get(at, Column()) for at in range(len(keys))]
    text = [key for key, column in zip(keys, known) if column.is_text]
    found = rows.columns(sample.names, sample.width, text)
    return _batch(TABLE, [_column(values) for values in found.values()], sample.names)


def _own_table(rows: Rows, sample: Sample) -> Batch:
    """With the file's own columns, for a step that picks them by name and does not say which."""
    found = rows.columns(rows.column_names())
    return _batch(TABLE, [_column(values) for values in found.values()], list(found))


def _column(values: list[Any]) -> list[Any]:
    """With NaN for a gap, as pandas reads it."""
    return [_NAN if value is None else value for value in values]


def _texts(rows: Rows, sample: Sample) -> Batch:
    return _batch(samples.TEXTS, rows.lines())


def _tokens(rows: Rows, sample: Sample) -> Batch:
    return _batch(samples.TOKENS, [line.split() for line in rows.lines()])


def _numbers(rows: Rows, sample: Sample) -> Batch:
    return _batch(samples.NUMBERS, rows.array(width=1).ravel())


def _labels(rows: Rows, sample: Sample) -> Batch:
    is_text = sample.columns[0].is_text
    (found,) = rows.columns(None, 1, [0] if is_text else ()).values()
    return _batch(samples.LABELS, _column(found))


def _records(rows: Rows, sample: Sample) -> Batch:
    known = sample.columns[0].values
    text = {name for record in known for name, value in record.items() if isinstance(value, str)}
    found = rows.columns(rows.column_names(), text=text)
    records = [
        {name: value for name, value in zip(found, row) if value is not None}
        for row in zip(*found.values())
    ]
    return _batch(samples.RECORDS, records)
