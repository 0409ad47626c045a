"""The arguments with which a saved function is called. They are part of the snapshot format."""

from __future__ import annotations

import inspect
import math
import sys
from typing import Any, Callable, Iterator, Sequence

#: Every function is called at these. A schedule takes the share of training that remains.
POINTS = (1.0, 0.99, 0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2, 0.1, 0.01, 0.0)
#: Between those, and on no round number.
_BETWEEN = tuple(round((step + 0.37) / 25, 4) for step in range(25))
#: Negative numbers, each epoch up to 128, then steps up to a million. Floats, as a large integer
#: could be taken for a size.
_OUTSIDE = (
    *(-100.0, -7.5, -2.0, -1.0, -0.3, 1.5),
    *map(float, range(2, 129)),
    *(float(round(128 * 1.5**power)) for power in range(1, 23)),
)
_VECTOR = (-2.0, -0.5, 0.25, 0.75, 3.0, 7.0)


def calls_at_points(function: Callable[..., Any]) -> list[tuple[float, ...]]:
    return _staggered(POINTS, _argument_count(function))


def further_calls(
    function: Callable[..., Any],
    takes_numbers: bool,
    is_schedule: bool,
    thresholds: Sequence[float],
) -> Iterator[tuple[str, Sequence[Any]]]:
    """Yield labelled arguments that tell apart functions which agree at POINTS."""
    count = _argument_count(function)
    if not count:
        return
    if takes_numbers:
        calls = _staggered(_BETWEEN, count)
        if not is_schedule:
            calls += _staggered(_OUTSIDE, count)
            near = (number * factor for number in thresholds for factor in (0.999999, 1, 1.000001))
            calls += [(number,) * count for number in near]
        for arguments in calls:
            yield ", ".join(f"{number:.12g}" for number in arguments), arguments
    if is_schedule:
        return
    vectors = [_VECTOR[start:] + _VECTOR[:start] for start in range(count)]
    numpy, torch = sys.modules.get("numpy"), sys.modules.get("torch")
    if numpy is not None:
        yield "an array", [numpy.array(vector) for vector in vectors]
    if torch is not None and not takes_numbers:  # a schedule's `//` changed its meaning for tensors
        yield "a tensor", [torch.tensor(vector, dtype=torch.float64) for vector in vectors]


def label_of(arguments: Sequence[Any]) -> Any:
    if len(arguments) == 1 and isinstance(arguments[0], (int, float)):
        return arguments[0] if math.isfinite(arguments[0]) else str(arguments[0])
    return ", ".join(repr(a) if isinstance(a, (int, float, str)) else "..." for a in arguments)


def _argument_count(function: Callable[..., Any]) -> int:
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        return 1
    positional = [p for p in parameters if p.kind not in (p.KEYWORD_ONLY, p.VAR_KEYWORD)]
    required = sum(p.default is p.empty and p.kind != p.VAR_POSITIONAL for p in positional)
    return max(1, required) if positional else 0


def _staggered(points: Sequence[float], count: int) -> list[tuple[float, ...]]:
    """Each argument varies on its own."""
    if not count:
        return [()]
    return [
        tuple(points[(start + 5 * offset) % len(points)] for offset in range(count))
        for start in range(len(points))
    ]
