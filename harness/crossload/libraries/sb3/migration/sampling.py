"""Recover a schedule's shape by calling it in the writer's Python."""

from __future__ import annotations

import math
from typing import Any, Callable, List, Tuple

Function = Callable[[float], float]
Points = List[Tuple[float, float]]

_GRID = 1024
_APPROXIMATION_POINTS = 257
_MAX_POINTS = 128
#: Of the schedule's largest value: a few roundings, and nothing that a person would have meant.
_TOLERANCE = 2e-14


def sample(schedule: Callable[[float], Any]) -> dict[str, Any] | None:
    """`points` to draw lines through, and their largest `error`: 0 where they are the function.

    None where it is no function from the share of training that remains to a number.
    """

    def function(at: float) -> float:
        value = float(schedule(at))
        if not math.isfinite(value):
            raise ValueError(value)
        return value

    grid = [step / _GRID for step in range(_GRID + 1)]
    between = [step * 0.6180339887498949 % 1 for step in range(1, 2 * _GRID)]
    try:
        truth = {at: function(at) for at in grid + between}
        if any(function(at) != truth[at] for at in grid[::64]):
            return None  # it has state, or draws random numbers
        tolerance = _TOLERANCE * max(map(abs, truth.values()))
        points = _corners(function, grid, [truth[at] for at in grid], tolerance)
        if points is not None and _largest_error(points, truth) <= 4 * tolerance:
            return {"points": points, "error": 0}
        points = [(at, truth[at]) for at in grid[:: _GRID // (_APPROXIMATION_POINTS - 1)]]
        return {"points": points, "error": _largest_error(points, truth)}
    except Exception:
        return None


def _on_line(left: tuple[float, float], right: tuple[float, float], at: float) -> float:
    return left[1] + (right[1] - left[1]) * (at - left[0]) / (right[0] - left[0])


def _largest_error(points: Points, truth: dict[float, float]) -> float:
    largest, segment = 0.0, 0
    for at in sorted(truth):
        while segment < len(points) - 2 and points[segment + 1][0] <= at:
            segment += 1
        largest = max(largest, abs(_on_line(points[segment], points[segment + 1], at) - truth[at]))
    return largest


def _corners(
    function: Function, grid: list[float], values: list[float], tolerance: float
) -> Points | None:
    points, start = [(0.0, values[0])], 1
    while len(points) < _MAX_POINTS:
        # The furthest grid point that the line from the last corner reaches without bending.
        end = start
        while end < _GRID and _is_straight(points[-1], grid, values, start, end + 1, tolerance):
            end += 1
        if end == _GRID:
            return [*points, (1.0, values[-1])]
        line = points[-1], (grid[end], values[end])
        inside, outside = grid[end], grid[end + 1]
        while inside < (inside + outside) / 2 < outside:
            middle = (inside + outside) / 2
            if abs(function(middle) - _on_line(*line, middle)) <= tolerance:
                inside = middle
            else:
                outside = middle
        if abs(function(outside) - function(inside)) > 16 * tolerance:  # a step
            points += [(at, function(at)) for at in (inside, outside) if at > points[-1][0]]
        else:  # a bend, which people put at a round number
            corner = round(inside, 9) if abs(round(inside, 9) - inside) < 1e-11 else inside
            points.append((corner, function(corner)))
        if points[-1][0] >= 1:
            return points
        start = math.floor(points[-1][0] * _GRID) + 1
    return None


def _is_straight(
    corner: tuple[float, float],
    grid: list[float],
    values: list[float],
    start: int,
    end: int,
    tolerance: float,
) -> bool:
    far = grid[end], values[end]
    checked = {start, (start + end) // 2, end - 1}
    return all(abs(_on_line(corner, far, grid[i]) - values[i]) <= tolerance for i in checked)
