"""`Sample`: what an estimator takes, and rows that are worth giving it."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any, Mapping, Sequence

import numpy as np

ROWS = 128
#: A table of more columns than this, as behind a vectorizer, is too large to derive cell by cell.
WIDE = 2_000

#: Rows of columns. Every other kind of input has one item for each row, in column 0.
TABLE = "table"
TEXTS, RECORDS, TOKENS = "texts", "records", "tokens"
LABELS, NUMBERS, IMAGES = "labels", "numbers", "images"


@dataclass(frozen=True)
class Column:
    #: An array with a value for each of `ROWS` rows; None if any number will do.
    values: Any = None
    #: Whether these values alone are allowed, as for categories, words and counts.
    is_fixed: bool = False
    takes_gaps: bool = False
    #: What stands for a gap.
    gap: Any = float("nan")
    takes_unknown: bool = False

    @property
    def is_text(self) -> bool:
        return self.is_fixed and any(isinstance(value, str) for value in self.values)


@dataclass(frozen=True)
class Sample:
    kind: str = TABLE
    #: The number of columns; None if the estimator does not show it.
    width: int | None = None
    names: Sequence[str] | None = None
    #: By position. Nothing is known of a column that is not here.
    columns: Mapping[int, Column] = field(default_factory=dict)

    def select(self, positions: Sequence[int]) -> Sample:
        """Return the sample of a table that has these columns alone."""
        kept = {new: self.columns[old] for new, old in enumerate(positions) if old in self.columns}
        return Sample(width=len(positions), columns=kept)

    def arranged(self, names: Sequence[str]) -> Sample:
        """Return the sample of a table with these names, which has this one's columns by name."""
        places = {name: at for at, name in enumerate(names)}
        moved = self.spread([places.get(name) for name in self.names or ()], len(names))
        return replace(moved, names=names)

    def spread(self, positions: Sequence[int | None], width: int | None = None) -> Sample:
        """Return the sample of a table that has these columns at `positions`."""
        places = ((at, self.columns.get(old)) for old, at in enumerate(positions))
        kept = {int(at): column for at, column in places if at is not None and column}
        return Sample(width=width, columns=kept)


def one_column(kind: str, values: Sequence[Any], **settings: Any) -> Sample:
    return Sample(kind, columns={0: Column(as_objects(values), is_fixed=True, **settings)})


def from_matrix(matrix: Any, is_fixed: bool = False) -> Sample:
    columns = {index: Column(values, is_fixed) for index, values in enumerate(matrix.T)}
    return Sample(width=matrix.shape[1], columns=columns)


def as_objects(values: Sequence[Any]) -> Any:
    """Unlike `numpy.array`, this keeps each item as it is, even a list."""
    found = np.empty(len(values), object)
    for index, value in enumerate(values):
        found[index] = value
    return found


def merged(samples: Sequence[Sample]) -> Sample:
    """Combine what several estimators show of the same input. They take turns with the rows."""
    special = [sample for sample in samples if sample.kind != TABLE]
    if special:
        samples = [sample for sample in special if sample.kind == special[0].kind]
    if len(samples) <= 1:
        return samples[0] if samples else Sample()
    names = list(dict.fromkeys(name for sample in samples for name in sample.names or ()))
    samples = [sample.arranged(names) if sample.names else sample for sample in samples]
    positions = sorted({position for sample in samples for position in sample.columns})
    return Sample(
        samples[0].kind,
        next((sample.width for sample in samples if sample.width), None),
        names or None,
        {at: _merged([s.columns[at] for s in samples if at in s.columns]) for at in positions},
    )


def _merged(columns: Sequence[Column]) -> Column:
    fixed = [column for column in columns if column.is_fixed]
    sources = fixed or [column for column in columns if column.values is not None] or columns[:1]
    values = sources[0].values
    if len(sources) > 1:
        values = np.stack([column.values for column in sources])
        values = values[np.arange(ROWS) % len(sources), np.arange(ROWS)]
    imputed = [column for column in columns if column.takes_gaps]
    return replace(
        imputed[0] if imputed else sources[0],
        values=values,
        is_fixed=bool(fixed),
        takes_unknown=bool(fixed) and all(column.takes_unknown for column in fixed),
    )


def any_numbers(width: int, random: Any) -> Any:
    """Most rows are near 1 in size. The rest suit a model of much smaller or larger numbers."""
    sizes = np.resize([1.0, 2.0, 1.0, 0.1, 1.0, 10.0, 2.0, 100.0], ROWS)
    return random.normal(size=(ROWS, width)) * sizes[:, None]


def fill_in(matrix: Any, sample: Sample) -> None:
    """Overwrite the columns for which the sample has numbers."""
    for index, column in sample.columns.items():
        if index < matrix.shape[1] and column.values is not None and not column.is_text:
            matrix[:, index] = column.values[: len(matrix)]


def each_in_turn(choices: Sequence[Any], random: Any) -> list[Any]:
    """Return a choice for each row. None comes twice before all have come once."""
    order = random.permutation(np.resize(random.permutation(len(choices)), ROWS))
    return [choices[index] for index in order]
