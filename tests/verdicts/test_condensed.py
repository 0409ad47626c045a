"""A condensed snapshot is as small as it must be, and still shows every change."""

import copy
import json

import msgspec
import numpy
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crossload.portable.protocol import Change
from crossload.portable.snapshot.describe import Describer
from crossload.portable.snapshot.shrinking import summarized
from crossload.verdicts.compare import compare
from crossload.verdicts.condensed import LEVELS, condensed
from crossload.verdicts.declared import without_declared
from crossload.verdicts.snapshots import Snapshot, Tensor

TREES = 40


class Node:
    def __init__(self, number):
        self.number = number


def model():
    fields = {f"trees.{n}.seed": n for n in range(TREES)}
    fields.update({f"trees.{n}.depth": 3 for n in range(TREES)})
    fields.update(words={f"word{n}": n for n in range(500)}, folder="/data/a", rate=0.5)
    fields.update(nodes=[Node(n) for n in range(50)], files={"/data/b": 1})
    return fields, {f"trees.{n}.value": f"{n:032}" for n in range(TREES)}


def snapshot(fields, digests, changes=()):
    tensors = [Tensor(n, "numpy", "int8", [1], 0, 1, digest=one) for n, one in digests.items()]
    return Snapshot(3, parameters=tensors, fields=Describer({}).fields(fields), changes=[*changes])


def differences(level, after):
    return compare(*without_declared(condensed(snapshot(*model()), level), after)[:2], [])


CHANGES = {
    "a seed": lambda fields, _: fields.update({"trees.7.seed": 0}),
    "a common value": lambda fields, _: fields.update({"trees.7.depth": 4}),
    "every common value": lambda fields, _: fields.update({n: 4 for n in fields if "depth" in n}),
    "one lost attribute": lambda fields, _: fields.pop("trees.7.depth"),
    "swapped seeds": lambda fields, _: fields.update({"trees.0.seed": 1, "trees.1.seed": 0}),
    "a word": lambda fields, _: fields["words"].update(word3=4),
    "a path": lambda fields, _: fields.update(folder="/data/c"),
    "a key that is a path": lambda fields, _: fields.update(files={"/data/c": 1}),
    "an object": lambda fields, _: setattr(fields["nodes"][9], "number", 0),
    "a tensor": lambda _, digests: digests.update({"trees.7.value": "f" * 32}),
    "a lost tensor": lambda _, digests: digests.pop("trees.39.value"),
    "an added tensor": lambda _, digests: digests.update({"trees.40.value": "f" * 32}),
}


@pytest.mark.parametrize("level", LEVELS)
def test_each_change_shows(level):
    fields, digests = model()
    fields["words"] = {word: float(n) for word, n in reversed(fields["words"].items())}
    assert differences(level, snapshot(fields, digests)) == []
    for name, change in CHANGES.items():
        changed = copy.deepcopy(model())
        change(*changed)
        assert differences(level, snapshot(*changed)), name


def test_each_level_is_smaller_and_none_has_a_path():
    texts = [msgspec.json.encode(condensed(snapshot(*model()), level)) for level in LEVELS]
    assert [*map(len, texts)] == sorted({*map(len, texts)}, reverse=True)
    assert not any(b"/data" in text for text in texts)
    assert len(json.loads(texts[-1])["fields"]) == 1


def test_a_change_that_is_declared_for_one_member_excuses_no_group():
    fields, digests = model()
    changed = dict.fromkeys(digests, "f" * 32)
    assert differences(1, snapshot(fields, changed, [Change("", converted=["trees.0.value"])]))
    assert not differences(1, snapshot(fields, changed, [Change("", converted=[*digests])]))


@given(st.integers(0, 9999), st.sampled_from([(2, 5000), (10000,), (5000, 2)]))
def test_a_summary_of_an_output_shows_any_value_but_no_rounding(place, shape):
    output = numpy.random.RandomState(0).randn(*shape)
    changed = output.copy()
    changed.flat[place] += 9
    before, rounded, after = (
        summarized("", one, 400) for one in (output, output * (1 + 1e-7), changed)
    )
    assert before.size <= 420
    assert numpy.allclose(rounded, before, 1e-5, 1e-6)
    assert not numpy.allclose(after, before, 1e-5, 1e-6)
    labels, other = (summarized("", (one > 4) * 1, 400) for one in (output, changed))
    assert (labels != other).any() == (output.flat[place] <= 4)
