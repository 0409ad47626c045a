"""Schedules that survive any version change, as they pickle by name and hold no bytecode.

Each is called with the share of training that remains, from 1 down to 0, as stable-baselines3 calls
`learning_rate` and `clip_range`. This module runs on Python 3.7 and imports nothing of crossload's.
"""

from __future__ import annotations

import bisect
import math
from typing import Any, Iterable, Mapping

__all__ = ["Constant", "Cosine", "Exponential", "Linear", "PiecewiseLinear", "Schedule"]


class Schedule:
    """Base class of the schedules. Their state is their constructor's arguments."""

    def __call__(self, progress_remaining: float) -> float:
        # The last rollout can run past the end of training.
        return float(self._at(min(1.0, max(0.0, progress_remaining))))

    def _at(self, remaining: float) -> float:
        raise NotImplementedError

    def state_dict(self) -> dict[str, Any]:
        return dict(vars(self))

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        if set(state) != set(vars(self)):
            raise ValueError(
                f"{type(self).__name__} takes {sorted(vars(self))}, not {sorted(state)}"
            )
        vars(self).update(vars(type(self)(**state)))

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __repr__(self) -> str:
        arguments = ", ".join(f"{name}={value!r}" for name, value in vars(self).items())
        return f"{type(self).__name__}({arguments})"


class Constant(Schedule):
    """Always `value`."""

    def __init__(self, value: float) -> None:
        self.value = _finite(value)

    def _at(self, remaining: float) -> float:
        return self.value


class Linear(Schedule):
    """From `start` to `end` over the first `end_fraction` of training, and `end` from then on."""

    def __init__(self, start: float, end: float = 0.0, end_fraction: float = 1.0) -> None:
        self.start, self.end, self.end_fraction = map(_finite, (start, end, end_fraction))
        if not 0 < end_fraction <= 1:
            raise ValueError(f"end_fraction must be above 0 and at most 1, not {end_fraction}")

    def _at(self, remaining: float) -> float:
        return _between(self.start, self.end, min(1.0, (1 - remaining) / self.end_fraction))


class PiecewiseLinear(Schedule):
    """Straight lines through `(progress_remaining, value)` points, and flat beyond them."""

    def __init__(self, points: Iterable[tuple[float, float]]) -> None:
        self.points = tuple(sorted((_finite(at), _finite(value)) for at, value in points))
        places = [at for at, _ in self.points]
        if not places or len(set(places)) < len(places) or places[0] < 0 or places[-1] > 1:
            raise ValueError("give one or more points, with distinct progress values from 0 to 1")

    def _at(self, remaining: float) -> float:
        after = bisect.bisect([at for at, _ in self.points], remaining)
        if after in (0, len(self.points)):
            return self.points[-1 if after else 0][1]
        (left, low), (right, high) = self.points[after - 1 : after + 1]
        return _between(low, high, (remaining - left) / (right - left))


class Exponential(Schedule):
    """From `start` to `end`, by the same factor at each step."""

    def __init__(self, start: float, end: float) -> None:
        self.start, self.end = _finite(start), _finite(end)
        if start <= 0 or end <= 0:
            raise ValueError(f"start and end must be above 0, not {start} and {end}")

    def _at(self, remaining: float) -> float:
        return math.pow(self.start, remaining) * math.pow(self.end, 1 - remaining)


class Cosine(Schedule):
    """From `start` to `end` along half a cosine wave."""

    def __init__(self, start: float, end: float = 0.0) -> None:
        self.start, self.end = _finite(start), _finite(end)

    def _at(self, remaining: float) -> float:
        return _between(self.start, self.end, (1 + math.cos(math.pi * remaining)) / 2)


def _between(start: float, end: float, share: float) -> float:
    return start * (1 - share) + end * share


def _finite(value: float) -> float:
    if not math.isfinite(value):
        raise ValueError(f"a schedule takes finite numbers, not {value}")
    return float(value)  # a numpy scalar would tie the pickle to a numpy version
