"""Inputs for a model that takes a table: an array, or named columns that become a DataFrame."""

from __future__ import annotations

import importlib.util
import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Collection, Mapping, Sequence

if TYPE_CHECKING:
    from crossload.plugin import Rows


_MOST_ROWS, _FEWEST_ROWS, _MOST_CELLS = 512, 32, 2_000_000


@dataclass(frozen=True)
class Features:
    """What a model shows of its inputs. Features go by their index."""

    width: int
    #: None if it was fitted on an array.
    names: Sequence[str] | None = None
    #: The labels of each column of the dtype `category`; None if the model knows only codes.
    categories: Mapping[int, Sequence[Any] | None] = field(default_factory=dict)
    #: Those that hold codes of categories, whatever their dtype.
    coded: Collection[int] = ()
    integers: Collection[int] = ()
    #: The value that stands for a gap.
    missing: float = math.nan

    def inputs(self, split_points: Mapping[int, Sequence[float]], rows: Rows | None) -> Any:
        """Return the user's rows, or rows that reach both sides of the split points."""
        if rows is not None:
            return self._given(rows)
        drawn = self._drawn(split_points)
        if self.names is None:
            return drawn
        return {name: self._column(n, drawn[:, n].copy()) for n, name in enumerate(self.names)}

    def as_argument(self, inputs: Any) -> Any:
        """Return named columns as a DataFrame, or as an array where there is no pandas."""
        import numpy

        if not isinstance(inputs, dict):
            return inputs
        columns = dict(enumerate(inputs.values()))
        for index, labels in self.categories.items():
            if labels is not None:
                codes = {label: code for code, label in enumerate(labels)}
                columns[index] = [codes.get(label, math.nan) for label in columns[index]]
        if not importlib.util.find_spec("pandas"):
            return numpy.array(list(columns.values()), float).T.copy()
        import pandas

        for index, labels in self.categories.items():
            column = numpy.nan_to_num(numpy.array(columns[index], float), nan=-1).astype(int)
            known = range(max(column.max(), 0) + 1) if labels is None else labels
            columns[index] = pandas.Categorical.from_codes(column, list(known))
        return pandas.DataFrame(dict(zip(inputs, columns.values())))

    def _drawn(self, split_points: Mapping[int, Sequence[float]]) -> Any:
        import numpy

        random = numpy.random.RandomState(1)
        count = max(min(_MOST_ROWS, _MOST_CELLS // max(self.width, 1)), _FEWEST_ROWS)
        rows = rows_around(split_points, self.width, count=count)
        for index, column in enumerate(rows.T):
            points = [point for point in split_points.get(index, ()) if abs(point) < 1e37]
            labels = self.categories.get(index)
            if labels:
                column[:] = random.randint(len(labels), size=count)
            elif index in self.coded:  # one more: no split need name the last category
                column[:] = random.choice([0, *points, max(points, default=0) + 1], count)
            else:
                # On a threshold, `<` differs from `<=`. Some models take zero for a gap.
                is_special = random.rand(count) < 0.1
                column[is_special] = random.choice([0, *points], is_special.sum())
            if index in self.integers:
                column[:] = numpy.floor(column + random.rand(count))
            else:
                is_category = index in self.categories
                column[random.rand(count) < 0.05] = math.nan if is_category else self.missing
        return rows

    def _column(self, index: int, values: Any) -> Any:
        labels = self.categories.get(index)
        if labels:
            return [None if math.isnan(code) else labels[int(code)] for code in values]
        return values.astype("int64") if index in self.integers else values

    def _given(self, rows: Rows) -> Any:
        import numpy

        if self.names is None:
            return rows.array(None, self.width)
        names = list(self.names)
        text = [names[n] for n, known in self.categories.items() if known and _has_text(known)]
        columns: dict[str, Any] = rows.columns(names, text=text)
        for index, (name, values) in enumerate(columns.items()):
            if self.categories.get(index):
                continue
            if _has_text(values) and index in self.categories:  # as `astype("category")` codes them
                codes = {label: n for n, label in enumerate(sorted({*values} - {None}))}
                values = [codes.get(label) for label in values]
            rows.require_numbers(repr(name), values)
            columns[name] = numpy.array(values, float)
        return columns


def as_frame(inputs: Any) -> Any:
    """Return `Features.inputs` as a DataFrame, without the model. Only categories are lists."""
    if not isinstance(inputs, dict):
        return inputs
    import pandas

    kinds = {name: "category" for name, values in inputs.items() if isinstance(values, list)}
    return pandas.DataFrame(inputs).astype(kinds)


def _has_text(values: Sequence[Any]) -> bool:
    return any(isinstance(value, str) for value in values)


def rows_around(
    split_points: Mapping[int, Sequence[float]],
    width: int,
    *,
    missing: Collection[int] = (),
    count: int = 128,
) -> Any:
    """Return float64 rows with values on both sides of each feature's split points.

    The features in `missing` are NaN in some rows. The rows are the same on every call.
    """
    import numpy

    random = numpy.random.RandomState(0)
    rows = random.normal(0, 2, (count, width))
    for feature in range(width):
        points = numpy.unique(numpy.asarray(split_points.get(feature, ()), float))
        points = points[numpy.abs(points) < 1e37]  # a split on missing values has no real point
        if len(points):
            margin = max(points[-1] - points[0], abs(points[0]), 1.0) / 4
            edges = numpy.concatenate([[points[0] - margin], points, [points[-1] + margin]])
            # Between two points, so that no rounding to float32 decides the side.
            rows[:, feature] = random.choice((edges[:-1] + edges[1:]) / 2, count)
        if feature in missing:
            rows[random.rand(count) < 0.1, feature] = numpy.nan
    return rows
