"""A changed case excuses names that the earlier case vouches for, and never a value."""

import itertools
from types import SimpleNamespace

import pytest

from crossload.results import Raised
from crossload.verdicts.classify import Evidence, judge
from crossload.verdicts.growth import Growth, Recheck
from snapshots import write

TRAINED = {"moved": ["w"], "not_finite": []}
GOLDEN = {
    "parameters": {"w": b"1", "b": b"22"},
    "fields": {"rate": 1, "depth": 2},
    "stored": {"seed": 3},
    "outputs": {"y": b"4", "z": b"5"},
    "described": ["outputs", "stored_fields"],
}
NO_OUTPUTS = {"outputs": {}, "described": ["stored_fields"]}
ADDED = "the case added it after the saved snapshot was recorded"


@pytest.fixture
def snapshot(tmp_path):
    numbers = itertools.count()

    def make(*changes):
        (folder := tmp_path / str(next(numbers))).mkdir()
        parts = dict(GOLDEN)
        for change in changes:
            parts.update(change)
        return write(folder, parts)

    return make


@pytest.fixture
def cell(snapshot):
    """`now` is what today's case finds, and `earlier` what the golden model's own case finds."""

    def judged(now, earlier=(), *, golden=(), evidence=None):
        saved, loaded = snapshot(golden), snapshot(golden, now)
        recheck = Recheck()
        if earlier is not None:
            recheck = Recheck.of(saved, snapshot(golden, earlier), evidence or Evidence())
        growth = Growth(saved, loaded, recheck)
        found = judge(growth.saved, loaded, Evidence("outputs"), {}, {}, growth.explains)
        return SimpleNamespace(
            verdict=found.verdict,
            differing=[difference.name for difference in found.differences],
            unchecked={item.what: item.reason for item in growth.unchecked()},
            is_outgrown=growth.is_outgrown(),
            recheck=recheck,
        )

    return judged


def raising(stage):
    return Evidence(exceptions=[Raised(stage=stage, type="KeyError", message="w", traceback="")])


DROPPED = {
    "b": {"parameters": {"w": b"1"}},
    "depth": {"fields": {"rate": 1}},
    "seed": {"stored": {}},
    "z": {"outputs": {"y": b"4"}},
}
GROWN = {"parameters": {**GOLDEN["parameters"], "v": b"333"}}
REORDERED = {"parameters": {"b": b"22", "w": b"1"}}


def test_an_unchanged_description_needs_nothing(cell):
    found = cell({})
    assert (found.verdict, found.unchecked, found.is_outgrown) == ("exact", {}, False)
    assert found.recheck.is_exact


@pytest.mark.parametrize("change", [*DROPPED.values(), GROWN, REORDERED])
def test_other_names_are_the_cases_only_if_the_earlier_case_finds_its_own(cell, change):
    assert cell(change).verdict == "exact"
    assert cell(change, earlier=change).verdict == "wrong"
    assert not cell(change, earlier=change).recheck.is_exact
    assert cell(change, earlier=None).verdict == "wrong"
    assert not cell(change, earlier=None).recheck.is_exact


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("w", {"parameters": {"w": b"9", "b": b"22"}}),
        ("rate", {"fields": {"rate": 9, "depth": 2}}),
        ("rate", {"fields": {"rate": None, "depth": 2}}),
        ("seed", {"stored": {"seed": 9}}),
        ("y", {"outputs": {"y": b"9", "z": b"5"}}),
    ],
)
def test_another_value_is_always_the_models(cell, name, change):
    assert cell(change).differing == [name]


@pytest.mark.parametrize(
    ("evidence", "earlier", "vouched_for"),
    [
        (Evidence(ending="SIGSEGV"), {}, set()),
        (raising("load"), {}, set()),
        (Evidence(), {"fields": None}, set()),
        (raising("outputs"), {"outputs": None}, {"b", "depth", "seed"}),
        (raising("read"), {}, {"b", "depth", "z"}),
        (Evidence(), {"stored": None}, {"b", "depth", "z"}),
        (Evidence(), {"parameters": {"b": b"22"}}, {"depth", "seed", "z"}),
        (Evidence(), REORDERED, {"depth", "seed", "z"}),
        (Evidence(), {"parameters": {"w": b"9", "b": b"22"}}, {"b", "depth", "seed", "z"}),
        (Evidence(), {"fields": {"depth": 2}}, {"b", "depth", "seed", "z"}),
        (Evidence(), {"outputs": {"z": b"5"}}, {"b", "depth", "seed", "z"}),
    ],
)
def test_the_earlier_case_vouches_only_for_what_it_described(cell, evidence, earlier, vouched_for):
    cells = {name: cell(now, earlier, evidence=evidence) for name, now in DROPPED.items()}
    assert {name for name, found in cells.items() if found.verdict == "exact"} == vouched_for


def test_an_earlier_case_that_raised_did_not_find_the_model_unchanged(cell):
    assert not cell({}, evidence=raising("read")).recheck.is_exact


def test_a_parameter_that_the_library_added_may_be_any_of_the_new_names(cell):
    added_by_library = {"parameters": {**GOLDEN["parameters"], "u": b"333"}}
    assert cell(GROWN, earlier=added_by_library).differing == ["v"]
    both = {"parameters": {**GROWN["parameters"], "u": b"333"}}
    assert cell(both, earlier=added_by_library).differing == ["u"]
    assert cell(GROWN, earlier={"parameters": {"w": b"9", "b": b"22"}}).verdict == "exact"


@pytest.mark.parametrize(
    ("golden", "others", "differing"),
    [
        (NO_OUTPUTS, {"bias": b"99"}, ["b"]),
        (NO_OUTPUTS, {"bias": b"22"}, []),
        (NO_OUTPUTS, {"scale": b"99", "bias": b"22"}, []),
        (NO_OUTPUTS, {"bias": b"999"}, []),
        ({}, {"bias": b"99"}, []),
    ],
)
def test_without_outputs_a_parameter_of_other_values_cannot_take_anothers_place(
    cell, golden, others, differing
):
    assert cell({"parameters": {"w": b"1", **others}}, golden=golden).differing == differing


def test_a_suspect_parameter_does_not_taint_a_field_of_its_name(cell):
    golden = {**NO_OUTPUTS, "fields": {"rate": 1, "b": 2}}
    now = {"parameters": {"w": b"1", "bias": b"99"}, "fields": {"rate": 1}}
    assert cell(now, golden=golden).differing == ["b"]


@pytest.mark.parametrize(
    ("golden", "now", "unrecorded"),
    [
        ({}, GROWN, "parameter v"),
        ({}, {"outputs_on_other_inputs": ["y", "new"]}, "output new"),
        (NO_OUTPUTS, {"outputs": {"y": b"4"}}, "output y"),
        ({"stored": {}, "described": ["outputs"]}, GOLDEN, "stored fields"),
    ],
)
def test_what_the_snapshot_lacks_is_unchecked(cell, golden, now, unrecorded):
    found = cell(now, golden=golden)
    assert (found.unchecked, found.is_outgrown) == ({unrecorded: ADDED}, True)


def test_a_parameter_that_the_library_added_is_no_growth_of_the_case(cell):
    found = cell(GROWN, earlier=GROWN)
    assert (found.unchecked, found.is_outgrown) == ({}, False)


RESUMES = {"resume": TRAINED, "described": [*GOLDEN["described"], "resume"]}
NEW_FIELD = {"fields": {**GOLDEN["fields"], "width": 7}}


@pytest.mark.parametrize(
    ("golden", "now", "is_outgrown"),
    [
        ({}, NEW_FIELD, True),
        ({"unchecked": {"width": "it cannot be described"}}, NEW_FIELD, False),
        ({}, {**NEW_FIELD, "parameters": None}, False),
        ({}, {"outputs": {**GOLDEN["outputs"], "new": b"6"}}, True),
        ({}, {"outputs_on_other_inputs": ["y"]}, True),
        ({}, RESUMES, True),
        (RESUMES, {}, False),
        ({**RESUMES, "resume": None}, {}, False),
        # Format 1 has fewer fields for any case, and does not say which methods its case had.
        ({"format": 1}, NEW_FIELD, False),
        ({"format": 1, "described": []}, GOLDEN, False),
        ({"format": 1, "described": [], "resume": TRAINED}, RESUMES, False),
    ],
)
def test_a_snapshot_is_outgrown_when_the_case_describes_more(cell, golden, now, is_outgrown):
    assert cell(now, golden=golden).is_outgrown == is_outgrown


def test_training_is_unchecked_only_once_the_case_has_dropped_it(cell):
    dropped = cell({"resume": None, "described": GOLDEN["described"]}, golden=RESUMES)
    assert dropped.verdict == "exact"
    assert dropped.unchecked == {"resumed training": "the case no longer has `resume`"}
    still = cell({"resume": {**TRAINED, "moved": []}}, golden=RESUMES)
    assert (still.differing, still.unchecked) == (["w"], {})
