"""From two snapshots to what was checked and what was not, rule by rule."""

import functools
import math

import numpy as np
import pytest

from crossload.results import Checked
from crossload.verdicts.coverage import checked_in, unchecked_in
from snapshots import write

MODEL = {
    "parameters": {"weight": b"12", "bias": b"3"},
    "fields": {"rate": 0.13, "depth": 3, "name": "a"},
    "stored": {"rate": 0.13, "only_stored": 1},
    "inputs": [1, 2, 3, 4, 5],
    "inputs_source": "case",
    "outputs": {"action": b"4"},
    "resume": {"moved": [], "not_finite": []},
    "described": ["outputs", "resume"],
}
ALL = {"parameters": 2, "fields": 4, "outputs": 1, "inputs": "case", "rows": 5, "resumed": True}
UNCALLED = {"outputs": 0, "inputs": "none", "rows": 0}


@pytest.fixture(scope="module")
def snapshots(tmp_path_factory):
    folders = [tmp_path_factory.mktemp("snapshot") for _ in range(2)]
    return lambda saved, loaded: (
        write(folders[0], {**MODEL, **saved}),
        write(folders[1], {**MODEL, **saved, **loaded}),
    )


@pytest.mark.parametrize(
    ("saved", "loaded", "counts"),
    [
        ({}, {}, {}),
        ({}, {"parameters": None}, {"parameters": 0}),
        ({}, {"stored": None}, {"fields": 3}),
        ({}, {"fields": None}, {"fields": 2}),
        ({}, {"rules": {"weights_only": True}}, {"fields": 2}),
        ({}, {"rules": {"reset_fields": ["d*"]}}, {"fields": 3}),
        ({}, {"outputs": None}, UNCALLED),
        ({"outputs": {"action": b""}}, {}, UNCALLED),
        ({"inputs": None}, {}, {"inputs": "none", "rows": 0}),
        ({}, {"resume": None}, {"resumed": False}),
        ({"resume": None}, {"resume": MODEL["resume"]}, {"resumed": False}),
    ],
)
def test_only_what_both_sides_have_is_counted(snapshots, saved, loaded, counts):
    assert checked_in(*snapshots(saved, loaded)) == Checked(**{**ALL, **counts})


@pytest.mark.parametrize(
    ("inputs", "rows"),
    [
        (np.zeros((7, 2)), 7),
        ({"a": np.zeros(3), "b": [1, 2, 3]}, 3),
        ({"a": np.zeros(3), "b": [1, 2]}, 0),
        (np.float64(1), 0),
        (b"abc", 0),
        ((1, 2), 0),
        ("text", 0),
    ],
)
def test_rows_are_counted_only_in_a_batch(snapshots, inputs, rows):
    assert checked_in(*snapshots({"inputs": inputs}, {})).rows == rows


def field(value):
    return {"fields": {"x": value}}


class Thing:
    def __init__(self, **attributes):
        vars(self).update(attributes)


def needs_a_layer(layer):
    return layer.weight


class Scale(Thing):
    def __call__(self, value):
        return 2 * value


class OtherScale(Scale):
    pass


class Memo:
    @functools.cached_property
    def table(self):
        return [1]


def filled():
    memo = Memo()
    assert memo.table
    return memo


ADDED, SAMPLED = "only the reader has it", "sampled results only"
LOCAL = type("Local", (), {})
UNRECORDED = {"outputs": None, "resume": None, "described": []}
NAMES = [f"f{number}" for number in range(9)]


@pytest.mark.parametrize(
    ("saved", "loaded", "listed"),
    [
        ({}, {}, {}),
        ({}, {"parameters": None}, {"the whole model": "did not get as far"}),
        ({"unchecked": {"log": "too long"}}, {}, {"log": "too long"}),
        ({"format": 1}, {}, {"layers' attributes": "too old"}),
        ({}, {"rules": {"weights_only": True}}, {"fields": "weights alone"}),
        ({}, {"fields": None}, {"fields": "failed before"}),
        ({}, {"unchecked": {"get_params": "it raises"}}, {"get_params": "it raises"}),
        ({}, {"rules": {"reset_fields": ["d*"]}}, {"depth": "resets"}),
        (
            {**field(1), "internal": {"x": True}},
            {"fields": {}, "internal": {"x": False}},
            {"x": "no longer uses"},
        ),
        # Attributes that only the reader has.
        (field(1), {"fields": {"x": 1, "y": 2}}, {"y": ADDED}),
        ({"fields": {}, "unchecked": {"x": "why"}}, field(1), {"x": "why"}),
        (field(1), {"fields": {"y": 1}, "rules": {"renames": {"x": "y"}}}, {}),
        (field(Thing(a=1)), field(Thing(a=1, b=2)), {"x.b": ADDED}),
        (field([Thing(a=1)] * 2), field([Thing(a=1, b=2)] * 2), {"x.b": ADDED}),
        (field({1: Thing(a=1)}), field({1: Thing(a=1, b=2)}), {"x.b": ADDED}),
        (field(Thing(a=Thing(b=1))), field(Thing(a=Thing(b=1, c=2))), {"x.a.c": ADDED}),
        ({"fields": {}}, {"fields": dict.fromkeys(NAMES[:8])}, {", ".join(NAMES[:8]): ADDED}),
        ({"fields": {}}, {"fields": dict.fromkeys(NAMES)}, {"f7 and 1 more": ADDED}),
        # Values of different kinds are a difference, and nothing in them was skipped.
        *((field(a), field(b), {}) for a, b in [([1], 1), (1, [1]), (Thing(), 1), (1, Thing())]),
        (field({1: 2}), field(Thing()), {}),
        (field(Thing()), field({1: 2}), {}),
        # Caches, functions and classes.
        (field(filled()), field(Memo()), {"x.table": "cache"}),
        (field(Thing(_cache={})), {}, {}),
        (field(math.sin), {}, {}),
        (field(lambda value: 2 * value), {}, {"x": SAMPLED}),
        (field(Scale()), {}, {}),
        (field(Scale(a=1)), field(OtherScale(b=1)), {"x": SAMPLED}),
        (field(needs_a_layer), {}, {"x": "could not be called"}),
        (field(LOCAL), {}, {"x": "methods"}),
        (field(LOCAL()), {}, {"x": "methods"}),
        # Outputs and training.
        ({}, {"outputs": None}, {"outputs": "failed before"}),
        ({}, {"resume": None}, {"resumed training": "failed before"}),
        (UNRECORDED, {}, {"outputs": "not called"}),
        ({"outputs": None, "resume": None}, {}, {"outputs": "not called"}),
        (UNRECORDED, MODEL, {"outputs": "older", "resumed training": "older"}),
        ({"described": []}, MODEL, {}),
        ({}, {"rules": {"compares_movement": False}}, {"training moves": "varies"}),
        ({"resume": None}, {"rules": {"compares_movement": False}}, {}),
        ({"resume": {**MODEL["resume"], "by_chance": ["bias"]}}, {}, {"moves bias": "rounding"}),
        ({}, {"resume": {**MODEL["resume"], "by_chance": ["bias"]}}, {}),
        ({}, {"outputs": {"action": b"4", "value": b"5"}}, {"output value": "never recorded"}),
    ],
)
def test_what_was_passed_over_is_listed_with_its_reason(snapshots, saved, loaded, listed):
    found = unchecked_in(*snapshots(saved, loaded))
    assert len(found) == len(listed), found
    for item, (what, reason) in zip(found, listed.items(), strict=True):
        assert item.what == what or (" " in what and what in item.what)
        assert reason in item.reason
