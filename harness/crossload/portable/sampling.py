"""Draw rows that exercise a model whose answer jumps at known values, such as a forest."""

from __future__ import annotations

from typing import Any, Collection, Mapping, Sequence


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
