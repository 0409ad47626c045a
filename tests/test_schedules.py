import math
import pickle

import numpy as np
import pytest

from crossload.schedules import Constant, Cosine, Exponential, Linear, PiecewiseLinear

#: Each with its values where all, three quarters, half and none of training remains.
VALUES = [
    (Constant(0.3), [0.3, 0.3, 0.3, 0.3]),
    (Linear(4, 2), [4, 3.5, 3, 2]),
    (Linear(4, 2, end_fraction=0.5), [4, 3, 2, 2]),
    (PiecewiseLinear([(0.5, 8), (0.9, 0), (0.1, 2)]), [0, 3, 8, 2]),
    (Exponential(16, 1), [16, 8, 4, 1]),
    (Cosine(4, 2), [4, 3 + math.sqrt(0.5), 3, 2]),
]


@pytest.mark.parametrize(("schedule", "values"), VALUES, ids=repr)
def test_values_and_state(schedule, values):
    assert [schedule(p) for p in (1, 0.75, 0.5, 0)] == pytest.approx(values)
    assert schedule(-0.2) == schedule(0)
    assert type(schedule(np.float32(0.5))) is float
    assert pickle.loads(pickle.dumps(schedule)) == schedule


def test_a_state_can_be_loaded_and_is_checked():
    schedule = Linear(1)
    schedule.load_state_dict(Linear(4, 2, 0.5).state_dict())
    assert schedule(0.75) == 3
    with pytest.raises(ValueError, match="Linear takes"):
        schedule.load_state_dict(Cosine(1).state_dict())


def test_a_pickle_names_only_the_class():
    data = pickle.dumps(Cosine(np.float32(1)), 0)
    assert b"crossload.schedules\nCosine" in data
    assert b"numpy" not in data


@pytest.mark.parametrize(
    ("kind", "arguments"),
    [
        (Constant, [math.nan]),
        (Linear, [1, 0, 0]),
        (Exponential, [1, 0]),
        (PiecewiseLinear, [[(0, 1), (0, 2)]]),
    ],
)
def test_bad_arguments(kind, arguments):
    with pytest.raises(ValueError, match=r"finite|must be above|distinct progress"):
        kind(*arguments)
