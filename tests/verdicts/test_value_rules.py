"""The rules for functions, caches and components, on descriptions as a snapshot stores them."""

import pytest

from crossload.verdicts import values
from crossload.verdicts.compare import compare, compared_fields, is_complete, retired_fields
from crossload.verdicts.snapshots import Rules, Snapshot

RAISED = {"type": "raised", "error": "TypeError"}


def cache(value):
    return {"type": "cache", "value": value}


def function(**parts):
    return {"type": "function", **parts}


def instance(name="a.A", state=(), **parts):
    return {
        "type": "object",
        "class": {"type": "class", "name": name},
        "state": dict(state),
        **parts,
    }


def answering(result, **parts):
    return {"results": [result], "at": ["x"], **parts}


def nameless(result=None, **parts):
    return function(**answering(result), **{"source": "f", "code": "1", **parts})


@pytest.mark.parametrize(
    ("saved", "loaded", "where"),
    [
        # Samples count where the writer got an answer and the reader made the same call.
        (function(samples={"1": 2}), function(samples={"1": 2}), None),
        (function(samples={"1": 2}), function(samples={"1": 3}), "f(1)"),
        (function(samples={"1": 2}), function(samples={"1": None}), "f(1)"),
        (function(samples={"1": 2}), function(), "f(1)"),
        (function(samples={"1": 2, "2": None}), function(samples={"1": 2, "2": 3}), None),
        (function(samples={"1": 2, "2": 3}), function(samples={"1": 2}), None),
        (instance(samples={"1": 2}), instance(), "f"),
        (instance(**answering(1)), instance(), "f"),
        (function(**answering(1)), function(samples={"1": 2}), "f"),
        # Two names must agree, whatever the results.
        (function(**answering(1, name="a")), function(**answering(1, name="b")), "f.__name__"),
        (function(**answering(1, name="a")), nameless(1), None),
        (nameless(1), function(**answering(1, name="a")), None),
        (function(name="a", self=1), function(name="a", self=2), "f.__self__"),
        (function(name="a", self=1), function(name="a", self=1), None),
        (function(name="a"), function(name="a", self=1), None),
        # The values in a closure count only where both come from one definition.
        (nameless(1, captured={"n": 1}), nameless(1, captured={"n": 2}), "f.n"),
        (nameless(1, captured={"n": 0.1}), nameless(1, captured={"n": 0.1 + 1e-16}), "f.n"),
        (nameless(1, captured={"n": 1}), nameless(1, captured={"n": 2}, source="g"), None),
        (nameless(1, captured={"n": 1}), nameless(1, captured={"m": 2}), None),
        # Without answers, only the same code is the same function.
        (nameless(), nameless(), None),
        (nameless(), nameless(code="2"), "f"),
        (nameless(), nameless(source="g"), "f"),
        (nameless(RAISED), nameless(RAISED, code="2"), "f"),
        (nameless(1), nameless(1, code="2"), None),
        (nameless(samples={"1": 2}), nameless(samples={"1": 2}, code="2"), None),
        (instance(**answering(None)), instance("b.B", **answering(None)), "f"),
        (instance(**answering(1)), instance("b.B", **answering(1)), None),
        (
            function(results=[None, 1], at=["x", "y"]),
            nameless() | {"results": [None, 1], "at": ["x", "y"]},
            None,
        ),
        # An array's own attributes.
        (
            {"type": "array", "state": {"unit": "m"}},
            {"type": "array", "state": {"unit": "ft"}},
            "f.unit",
        ),
        (instance(state={"table": cache([1])}), instance(), None),
        (
            instance(state={"table": cache([1])}),
            instance(state={"table": cache([2])}),
            "f.table[0]",
        ),
    ],
)
def test_where_two_descriptions_differ(saved, loaded, where):
    found = values.mismatch(saved, loaded, "f")
    assert (found and found.path) == where


@pytest.mark.parametrize(
    ("loaded", "in_results"),
    [(nameless(2), True), (function(), True), (nameless(1, captured={"n": 2}), False)],
)
def test_a_mismatch_says_whether_it_is_in_the_results(loaded, in_results):
    assert values.mismatch(nameless(1, captured={"n": 1}), loaded).in_results is in_results


@pytest.mark.parametrize(
    ("side", "is_empty"),
    [
        *((side, True) for side in (values.ABSENT, None, [], {"type": "dict", "items": {}})),
        (instance(state={"(value)": []}), True),
        (instance(state={"(value)": {"type": "dict", "items": {}}}), True),
        *((side, False) for side in (0, "", [0], {"type": "set", "items": [1]}, instance())),
        (instance(state={"(value)": [1]}), False),
    ],
)
def test_only_a_cache_may_be_empty_on_one_side(side, is_empty):
    assert values.is_empty_cache(cache([1]), side) is is_empty
    assert values.is_empty_cache(cache(side), cache([1])) is is_empty
    assert not values.is_empty_cache(side, [1])
    assert not values.is_empty_cache(cache(True), side)  # a switch, such as `cache=True`
    assert not values.is_empty_cache(cache(side), cache(True))


@pytest.mark.parametrize(
    ("one", "other", "by_results"),
    [
        (function(name="a"), function(name="a"), False),
        (function(name="a"), function(), True),
        (instance(), instance(), False),
        (instance(), instance("b.B"), True),
        (instance(), function(name="a"), True),
    ],
)
def test_which_functions_are_known_by_their_results_alone(one, other, by_results):
    assert values.is_known_by_results(one, other) is by_results
    assert values.is_known_by_results(other, one) is by_results


def snapshot(**parts):
    return Snapshot(2, **{"parameters": [], "fields": {}, **parts})


@pytest.mark.parametrize(
    ("was_used", "internal", "fields", "is_retired"),
    [
        (True, {"x": False}, {}, True),
        (True, {"x": False}, {"x": 1}, False),
        (True, {"x": True}, {}, False),
        (True, {"y": False}, {}, False),
        (False, {"x": False}, {}, False),
    ],
)
def test_an_attribute_is_retired_only_if_the_class_stopped_using_it(
    was_used, internal, fields, is_retired
):
    saved = snapshot(fields={"x": 1}, internal={"x": was_used})
    loaded = snapshot(fields=fields, internal=internal)
    assert retired_fields(saved, loaded) == (["x"] if is_retired else [])
    assert ("x" in compared_fields(saved, loaded)) is not is_retired


def test_a_reader_that_never_described_the_components_is_incomplete():
    saved = snapshot(fields={"x": 1}, internal={"x": True})
    assert compare(saved, snapshot(), []) == []
    assert not is_complete(saved, snapshot())
    assert is_complete(saved, saved)
    assert is_complete(saved, snapshot(rules=Rules(weights_only=True)))


def test_the_attributes_of_parameters_are_compared_and_caches_are_not():
    saved = snapshot(attributes={"w.unit": "m"}, fields={"table": cache([1])})
    assert [d.name for d in compare(saved, snapshot(attributes={"w.unit": "ft"}), [])] == ["w.unit"]
