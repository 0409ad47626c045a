import itertools
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crossload.libraries.sb3.migration.sampling import sample
from crossload.schedules import PiecewiseLinear


@pytest.mark.parametrize(
    ("function", "corners"),
    [
        (lambda p: 3e-4, 2),
        (lambda p: 0.0, 2),
        (lambda p: 1e-3 * p + 1e-5, 2),
        (lambda p: max(1e-4, 1e-3 * p), 3),
        (lambda p: 1e-3 * min(1, (1 - p) / 0.07) if p > 0.5 else 2e-3 * p, 4),
        (lambda p: 1e-3 if p > 0.5 else 1e-4, 4),
        (lambda p: 1e-3 if p >= 0.3 else 1e-4, 4),
        (lambda p: 1e-3 * 0.5 ** int((1 - p) * 3.5), 8),
    ],
)
def test_straight_pieces_are_found_exactly(function, corners):
    found = sample(function)
    assert (found["error"], len(found["points"])) == (0, corners)
    for at in [*np.linspace(0, 1, 101), 0.3, 0.5, math.nextafter(0.5, 1)]:
        assert np.interp(at, *zip(*found["points"], strict=True)) == pytest.approx(
            function(at), 1e-12, 1e-18
        )


@pytest.mark.parametrize(
    "function", [lambda p: p * p, math.cos, lambda p: p + 1e-9 * math.sin(9 * p)]
)
def test_a_curve_is_never_taken_for_lines(function):
    found = sample(function)
    places = np.random.RandomState(0).rand(500)
    worst = max(
        abs(np.interp(at, *zip(*found["points"], strict=True)) - function(at)) for at in places
    )
    assert found["error"] == pytest.approx(worst, rel=0.1)
    assert found["error"] > 0


def test_what_is_no_schedule():
    counter = itertools.count()
    for function in (
        lambda p: next(counter),
        lambda p: 1 / p,
        lambda: 1,
        lambda p: "a",
        lambda p: math.nan,
    ):
        assert sample(function) is None


@settings(max_examples=30)
@given(st.dictionaries(st.integers(0, 50), st.integers(0, 1000), min_size=1, max_size=6))
def test_any_piecewise_line(points):
    schedule = PiecewiseLinear([(at / 50, value * 1e-6) for at, value in points.items()])
    assert sample(schedule)["error"] == 0
