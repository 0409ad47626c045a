"""Values are described, then compared: equal meanings match, and no two others do."""

import collections
import copy
import dataclasses
import datetime
import decimal
import enum
import fractions
import functools
import itertools
import json
import math
import pathlib
import pickle
import random
import re
import types

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crossload.portable.snapshot.describe import Describer
from crossload.verdicts.values import holds_bytecode, is_default, mismatch, show


def describe(value):
    describer = Describer({})
    described = describer.fields({"field": value})
    describer.call_functions(lambda field: None)
    return json.loads(json.dumps(described, allow_nan=False))["field"]


def same(saved, loaded):
    return mismatch(describe(saved), describe(loaded)) is None


class Colour(enum.IntEnum):
    RED = 1
    BLUE = 2


@dataclasses.dataclass
class Settings:
    rate: object


@dataclasses.dataclass(slots=True)
class Slotted:
    rate: float


class Private:
    __slots__ = ("__rate",)

    def __init__(self, rate):
        self.__rate = rate


class Tagged(dict):
    pass


class Scaled:
    def __init__(self, factor, spare=0):
        self.factor, self.spare = factor, spare

    def __call__(self, x):
        return self.factor * x

    def apply(self, text):
        return text.upper() * self.factor


Pair = collections.namedtuple("Pair", "a b")
DISTINCT = [
    *(None, True, False, 1, 0.0, -0.0, 0.1, math.nextafter(0.1, 1), math.inf, -math.inf, math.nan),
    *(
        2**70,
        2**70 + 1,
        1j,
        2j,
        "1",
        "",
        b"1",
        b"2",
        bytearray(b"3"),
        bytearray(b"4"),
        np.float32(0.1),
    ),
    *(
        [],
        [1],
        [1, 2],
        [2, 1],
        [[1]],
        {1},
        {2},
        {},
        {1: 2},
        {"1": 2},
        {"type": "absent"},
        {"uncalled": True},
    ),
    *(collections.deque([1]), collections.deque([1], 5), range(2), range(3), slice(1), slice(2)),
    *(
        collections.defaultdict(list, a=1),
        collections.defaultdict(list, a=2),
        Tagged(a=1),
        Tagged(a=2),
    ),
    *(
        np.zeros(2),
        np.zeros(2, np.int64),
        np.zeros((1, 2)),
        np.array([0.0, 1.0]),
        np.dtype("f4"),
        np.dtype("f8"),
    ),
    *(
        np.array([{"a": 1}]),
        np.array([{"a": 2}]),
        np.ma.array([1, 2], mask=[0, 1]),
        np.ma.array([1, 2], mask=[1, 0]),
    ),
    *(
        np.datetime64("2021-09-10"),
        np.datetime64("2021-09-11"),
        datetime.date(2021, 9, 10),
        datetime.date(2021, 9, 11),
    ),
    *(
        decimal.Decimal("0.1"),
        decimal.Decimal("0.2"),
        fractions.Fraction(1, 3),
        fractions.Fraction(1, 4),
    ),
    *(
        Colour.RED,
        Colour.BLUE,
        pathlib.PurePosixPath("a"),
        pathlib.PurePosixPath("b"),
        int,
        float,
        Settings,
    ),
    *(
        Settings(1),
        Settings(2),
        Settings([Settings(3)]),
        Slotted(1),
        Slotted(2),
        Private(1),
        Private(2),
    ),
    *(
        Pair(1, 2),
        Pair(1, 3),
        types.SimpleNamespace(a=1),
        types.SimpleNamespace(a=2),
        ValueError(1),
        ValueError(2),
    ),
    *(re.compile("a"), re.compile("b"), random.Random(1), random.Random(2)),
    *(
        np.random.RandomState(1),
        np.random.RandomState(2),
        np.random.default_rng(1),
        np.random.default_rng(2),
    ),
    *(
        math.sin,
        math.cos,
        np.tanh,
        str.upper,
        str.lower,
        functools.partial(pow, 2),
        functools.partial(pow, 3),
    ),
    *(Scaled(2), Scaled(3), Scaled(2, spare=1), Scaled(2).apply, Scaled(3).apply),
]


def test_no_two_different_values_match():
    described = [(value, describe(value)) for value in DISTINCT]
    confused = [
        (a, b)
        for (a, one), (b, two) in itertools.permutations(described, 2)
        if not mismatch(one, two)
    ]
    assert confused == []


@pytest.mark.parametrize("value", DISTINCT, ids=range(len(DISTINCT)))
def test_a_value_matches_its_own_pickle_and_can_be_shown(value):
    assert same(value, pickle.loads(pickle.dumps(value)))
    assert isinstance(show(describe(value)), str)


@pytest.mark.parametrize(
    ("saved", "loaded"),
    [
        ((0.9, 0.99), [0.9, 0.99]),
        (3, np.int64(3)),
        (3, 3.0),
        (0.5, np.float32(0.5)),
        ({"a": 1, "b": 2}, {"b": 2, "a": 1}),
        (collections.OrderedDict(a=1), {"a": 1}),
        (lambda x: 2 * x, Scaled(2)),
        (Scaled(2), lambda x: x + x),
    ],
)
def test_the_same_meaning_matches(saved, loaded):
    assert same(saved, loaded)


def test_order_counts_where_both_sides_are_ordered():
    assert not same(collections.OrderedDict(a=1, b=2), collections.OrderedDict(b=2, a=1))


def test_an_attribute_may_be_added_but_not_lost():
    newer = Settings(1)
    newer.extra = 2
    assert same(Settings(1), newer)
    assert not same(newer, Settings(1))


def test_a_function_that_starts_to_raise_differs():
    assert not same(lambda p: p, lambda p: p * p / p)
    assert not same(lambda p: p, lambda p: p.missing)


def test_each_argument_of_a_function_varies_on_its_own():
    assert not same(lambda a, b: a - b, lambda a, b: b - a)


def test_a_cycle_ends():
    loop = Settings(None)
    loop.rate = [loop]
    assert same(loop, copy.deepcopy(loop))


def test_what_cannot_be_described_matches_nothing():
    generator = (x for x in "a")
    assert not same(generator, generator)


def test_the_path_to_a_nested_difference():
    found = mismatch(describe({"a": [0, Settings(1)]}), describe({"a": [0, Settings(2)]}), "kwargs")
    assert found[:3] == ("kwargs['a'][1].rate", 1, 2)


nested = st.recursive(
    st.none() | st.integers(2, 5) | st.sampled_from([0.5, -1.5, "a", "type", b"a"]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["type", "results", "items", 2, "2"]), inner, max_size=3)
        | st.builds(Settings, inner)
    ),
    max_leaves=6,
)


@given(nested, nested)
def test_values_match_just_when_they_are_equal(a, b):
    assert same(a, b) == (a == b)
    assert same(a, copy.deepcopy(a))


class Doubler:
    def __init__(self, note=""):
        self.note = note

    def __call__(self, value):
        return 2 * value


class OtherDoubler(Doubler):
    pass


def made_here(**body):
    """A class that can only be pickled by value."""
    return type("Local", (), body)


def test_a_callable_of_another_class_is_known_by_its_results_alone():
    assert same(Doubler("a"), OtherDoubler("b"))
    assert same(lambda value: 2 * value, Doubler())
    assert not same(Doubler("a"), Doubler("b"))


def test_a_function_that_cannot_be_called_is_known_by_its_name():
    named = {"type": "function", "name": "a.b"}
    assert mismatch(named, dict(named)) is None
    assert mismatch(named, {**named, "name": "a.c"})
    assert mismatch({"type": "function"}, {"type": "function"})
    assert mismatch({**named, "self": 1}, named).path == ".__self__"
    assert mismatch(named, {**named, "error": "it raised"}) is None


def test_results_at_other_points_do_not_match():
    called = {"type": "function", "results": [1], "at": [0.5]}
    assert mismatch(called, {**called, "at": [0.25]})


def test_an_uncalled_function_stands_in_only_for_a_function():
    uncalled = {"type": "function", "uncalled": True}
    assert mismatch(describe(Doubler()), uncalled) is None
    assert mismatch({"type": "function", "name": "a.b"}, uncalled) is None
    assert mismatch(describe({"a": 1}), uncalled)


def test_the_body_of_a_class_that_is_pickled_by_value_counts():
    assert same(made_here(offset=1), made_here(offset=1, added=2))
    assert not same(made_here(offset=1), made_here(offset=2))
    assert not same(made_here(offset=1)(), made_here(offset=2)())


def test_order_does_not_count_where_one_side_is_a_plain_dict():
    ordered, turned = collections.OrderedDict(a=1, b=2), {"b": 2, "a": 1}
    assert same(ordered, turned)
    assert same(turned, ordered)
    assert same(ordered, ordered.copy())


@pytest.mark.parametrize(
    ("loaded", "default", "is_it"),
    [
        (describe(lambda p: 0.2), 0.2, True),
        (describe(lambda p: 0.2), describe(lambda p: 0.2), True),
        ({"type": "function", "uncalled": True}, 0.2, False),
    ],
)
def test_a_default_may_come_back_as_a_constant_schedule(loaded, default, is_it):
    assert is_default(loaded, default) is is_it


@pytest.mark.parametrize(
    ("value", "holds"),
    [
        (lambda p: p, True),
        ([1, lambda p: p], True),
        ({"a": 1, "b": lambda p: p}, True),
        (math.sin, False),
        ([{"a": 1}], False),
    ],
)
def test_which_values_are_pickled_as_bytecode(value, holds):
    assert holds_bytecode(describe(value)) is holds


def test_an_integer_too_large_for_a_float():
    assert same(10**400, 10**400)
