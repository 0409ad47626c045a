"""From two snapshots and a job's evidence to a verdict and its cause, rule by rule."""

import math

import pytest

from crossload.portable.snapshot.writer import FORMAT
from crossload.results import Raised, Warned
from crossload.verdicts.causes import cause_of
from crossload.verdicts.classify import Evidence, describe_exception, judge
from snapshots import write

MODEL = {
    "parameters": {"layer.weight": b"12", "layer.bias": b"3"},
    "fields": {"clip_range": 0.13, "schedule": lambda p: p / 2},
    "stored": {"clip_range": 0.13},
    "outputs": {"action": b"4"},
    "resume": {"moved": ["layer.weight"], "not_finite": []},
}
NOTHING = dict.fromkeys(MODEL)
WRITER, READER = {"python": "3.7.16"}, {"python": "3.13.0"}


def fields(**changes):
    return {"fields": {**MODEL["fields"], **changes}}


def raised(message="no", stage="load", kind="ValueError", case_at_fault=False):
    return {"exceptions": [Raised(stage, kind, message, "", case_at_fault)], "stage": stage}


def warned(message="lost clip_range", stage="load"):
    return {"warnings": [Warned(stage, "UserWarning", message)]}


@pytest.fixture(scope="module")
def cell(tmp_path_factory):
    folders = [tmp_path_factory.mktemp("snapshot") for _ in range(2)]

    def judged(loaded, evidence, saved=(), is_foreign=False):
        evidence = Evidence(**{"stage": "read", **evidence})
        before = write(folders[0], {**MODEL, **dict(saved)})
        after = write(folders[1], {**MODEL, **dict(saved), **loaded, "format": FORMAT})
        judgement = judge(before, after, evidence, WRITER, READER)
        return judgement, cause_of(judgement, evidence, foreign_bytecode=is_foreign)

    return judged


LOST = fields(clip_range=None)
DEFAULT = {**fields(clip_range=0.2), "defaults": {"clip_range": 0.2}}
OTHER_WEIGHT = {"parameters": {"layer.weight": b"13", "layer.bias": b"3"}}
OTHER_OUTPUT = {"outputs": {"action": b"5"}}
OTHER_SCHEDULE = fields(schedule=lambda p: p)
FROZEN = {"resume": {"moved": [], "not_finite": []}}
BY_CHANCE = {"resume": {"moved": [], "not_finite": [], "by_chance": ["layer.weight"]}}
SPOILT = {"resume": {"moved": ["layer.weight"], "not_finite": ["layer.bias"]}}
SEGFAULT = {"ending": "SIGSEGV", "stage": "functions", "calling": "schedule"}
FIELD, EXCUSED = "fields differ: clip_range", "fields lost: clip_range"


@pytest.mark.parametrize(
    ("loaded", "evidence", "verdict", "cause"),
    [
        ({}, {}, "exact", ""),
        ({}, warned(), "exact", ""),
        (fields(added=1), {}, "exact", ""),
        (OTHER_WEIGHT, warned("layer.weight"), "wrong", "parameters differ"),
        (OTHER_OUTPUT, {}, "wrong", "outputs differ"),
        (FROZEN, {}, "wrong", "training differs"),
        (BY_CHANCE, {}, "wrong", "training differs"),
        (SPOILT, {}, "wrong", "training differs"),
        ({**FROZEN, "rules": {"compares_movement": False}}, {}, "exact", ""),
        ({**SPOILT, "rules": {"compares_movement": False}}, {}, "wrong", "training differs"),
        (LOST, {}, "wrong", FIELD),
        (LOST, warned(), "degraded", EXCUSED),
        (LOST, warned("lost schedule"), "wrong", FIELD),
        (LOST, warned(stage="resume"), "wrong", FIELD),
        (LOST, warned(stage="read"), "wrong", FIELD),
        ({"fields": {"schedule": lambda p: p / 2}}, warned(), "degraded", EXCUSED),
        (DEFAULT, {}, "wrong", FIELD),
        (DEFAULT, warned(), "degraded", EXCUSED),
        ({**DEFAULT, **fields(clip_range=lambda p: 0.2)}, warned(), "degraded", EXCUSED),
        ({**DEFAULT, **fields(clip_range=lambda p: 0.2 * p)}, warned(), "wrong", FIELD),
        ({**DEFAULT, **fields(clip_range=0.3)}, warned(), "wrong", FIELD),
        (fields(clip_range=0.2), warned(), "wrong", FIELD),
        ({**LOST, **OTHER_OUTPUT}, warned(), "wrong", "outputs differ"),
        ({**LOST, **OTHER_OUTPUT}, {}, "wrong", f"{FIELD}; outputs differ"),
        ({"stored": {}}, warned(stage="read"), "degraded", EXCUSED),
        ({"stored": {}}, warned(stage="load"), "wrong", FIELD),
        ({**LOST, "rules": {"reset_fields": ["x", "clip_*"]}}, {}, "exact", ""),
        ({**LOST, "rules": {"reset_fields": ["clip"]}}, {}, "wrong", FIELD),
        ({**LOST, "rules": {"changed_fields": ["x", "clip_*"]}}, {}, "degraded", EXCUSED),
        ({**LOST, "rules": {"changed_fields": ["clip"]}}, {}, "wrong", FIELD),
        ({**LOST, "rules": {"weights_only": True}}, {}, "degraded", "fields not restored"),
        ({**OTHER_WEIGHT, "rules": {"weights_only": True}}, {}, "wrong", "parameters differ"),
        (NOTHING, raised(), "obscure", "ValueError: no"),
        (NOTHING, raised(""), "obscure", "ValueError"),
        (NOTHING, raised("bad schedule"), "refused", "ValueError: bad schedule"),
        (NOTHING, raised("bad layer.bias"), "refused", "ValueError: bad layer.bias"),
        (NOTHING, raised("from Python 3.7"), "refused", "ValueError: from Python 3.7"),
        (NOTHING, raised("at /a/b/c.py\nmore"), "obscure", "ValueError: at PATH"),
        ({"stored": None}, raised(stage="read"), "obscure", "ValueError: no"),
        ({}, raised("bad schedule", "outputs"), "wrong", "ValueError: bad schedule"),
        (LOST, raised("bad schedule", "read"), "wrong", f"{FIELD}; ValueError: bad schedule"),
        (
            NOTHING,
            raised("schedule", kind="MemoryError"),
            "crashed",
            "out of memory; MemoryError: schedule",
        ),
        (NOTHING, raised("", kind="SystemExit"), "crashed", "an exit; SystemExit"),
        ({}, SEGFAULT, "crashed", "SIGSEGV"),
        (LOST, SEGFAULT, "crashed", f"SIGSEGV; {FIELD}"),
    ],
)
def test_a_verdict_and_its_cause(cell, loaded, evidence, verdict, cause):
    judgement, found = cell(loaded, evidence)
    assert (judgement.verdict, found) == (verdict, cause)


@pytest.mark.parametrize(
    ("loaded", "evidence"),
    [
        *(({part: None}, {}) for part in MODEL),
        ({"is_called": False}, {}),
        ({"is_called": False, **fields(schedule=[lambda p: p / 2, 1])}, {}),
        ({}, raised(case_at_fault=True)),
        (NOTHING, {**raised(stage="import"), "stage": "load"}),
        (NOTHING, {"stage": "start", "ending": "SIGSEGV"}),
    ],
)
def test_what_was_not_compared_is_an_error(cell, loaded, evidence):
    saved = {"fields": loaded["fields"]} if loaded.get("fields") else {}
    assert cell(loaded, evidence, saved)[0].verdict == "error"


@pytest.mark.parametrize(
    ("saved", "rules", "verdict"),
    [
        ({}, {}, "error"),
        ({"parameters": {"weight": b""}}, {}, "error"),
        ({"parameters": {"empty": b"", "weight": b"1"}}, {}, "exact"),
        ({"outputs": {"action": b"1"}}, {}, "exact"),
        ({"fields": {"rate": 1}}, {}, "exact"),
        ({"fields": {"rate": 1}}, {"reset_fields": ["rate"]}, "error"),
        ({"fields": {"rate": 1}}, {"weights_only": True}, "error"),
    ],
)
def test_an_empty_snapshot_is_never_exact(cell, saved, rules, verdict):
    saved = {**NOTHING, "parameters": {}, "fields": {}, **saved}
    assert cell({"rules": rules}, {}, saved)[0].verdict == verdict


def test_only_the_native_loader_has_stored_fields_to_show(cell):
    assert cell({"stored": None, "rules": {"is_native": False}}, {})[0].verdict == "exact"


@pytest.mark.parametrize(
    ("renames", "loaded", "verdict"),
    [
        ({"clip_range": "clip"}, {"clip": 0.13}, "exact"),
        ({"clip_range": "clip"}, {"clip_range": 0.13}, "exact"),
        ({"clip_range": "clip"}, {"clip": 0.2, "clip_range": 0.13}, "wrong"),
        ({"clip_range": "clip"}, {"clip_range": 0.2, "clip": 0.13}, "exact"),
        ({"clip": "cut"}, {"cut_range": 0.13}, "wrong"),
    ],
)
def test_a_renamed_field(cell, renames, loaded, verdict):
    loaded = {"fields": loaded, "rules": {"renames": renames}}
    assert cell(loaded, {}, {"fields": {"clip_range": 0.13}})[0].verdict == verdict


def test_a_rename_covers_the_parameters_below_it(cell):
    loaded = {
        "parameters": {"net.weight": b"12", "net.bias": b"3"},
        "resume": {"moved": ["net.weight"], "not_finite": []},
    }
    assert cell({**loaded, "rules": {"renames": {"layer": "net"}}}, {})[0].verdict == "exact"
    assert {d.kind for d in cell(loaded, {})[0].differences} == {"parameter"}


def test_training_is_held_to_what_the_writer_did(cell):
    assert cell({}, {}, SPOILT)[0].verdict == "exact"
    (frozen,) = cell(FROZEN, {})[0].differences
    assert (frozen.name, frozen.saved, frozen.loaded) == ("layer.weight", "moves", "stays still")
    (thawed,) = cell({"resume": MODEL["resume"]}, {}, FROZEN)[0].differences
    assert (thawed.saved, thawed.loaded) == ("stays still", "moves")


@pytest.mark.parametrize(
    ("loaded", "evidence", "cause"),
    [
        ({}, SEGFAULT, "foreign bytecode"),
        ({**OTHER_SCHEDULE, **OTHER_OUTPUT, **FROZEN}, {}, "foreign bytecode"),
        (NOTHING, raised(kind="SystemError"), "foreign bytecode"),
        ({}, raised(stage="resume"), "foreign bytecode"),
        # What bytecode cannot explain keeps its own name, so that no known outcome hides it.
        (OTHER_WEIGHT, SEGFAULT, "foreign bytecode; parameters differ"),
        (LOST, SEGFAULT, f"foreign bytecode; {FIELD}"),
        (LOST, {}, FIELD),
        (OTHER_OUTPUT, {}, "outputs differ"),
        (fields(schedule=None), {}, "fields differ: schedule"),
        (NOTHING, raised(), "ValueError: no"),
        (LOST, raised(stage="resume"), f"{FIELD}; ValueError: no"),
    ],
)
def test_what_foreign_bytecode_is_blamed_for(cell, loaded, evidence, cause):
    assert cell(loaded, evidence, is_foreign=True)[1] == cause


@pytest.mark.parametrize(
    ("loaded", "evidence", "stage", "summary"),
    [
        ({}, {}, "done", "everything matches"),
        ({}, SEGFAULT, "functions", "SIGSEGV calling schedule"),
        ({}, {"ending": "SIGBUS"}, "read", "SIGBUS at the read stage"),
        (NOTHING, {**raised(), "stage": "read"}, "load", "ValueError: no"),
        (LOST, warned(), "done", "with a warning, clip_range came back as None"),
        (
            {**LOST, "rules": {"changed_fields": ["*"]}},
            {},
            "done",
            "by the changes below, clip_range came back as None",
        ),
    ],
)
def test_the_stage_and_the_summary(cell, loaded, evidence, stage, summary):
    judgement = cell(loaded, evidence)[0]
    assert (judgement.stage, judgement.summary) == (stage, summary)


@pytest.mark.parametrize(
    ("loaded", "evidence", "detail"),
    [
        (fields(clip_range=0.3), {}, "no warning named it"),
        (DEFAULT, warned(), "the default took its place; a warning named it"),
        ({**LOST, "defaults": {"clip_range": None}}, warned(), "a warning named it"),
        (OTHER_SCHEDULE, {}, "schedule(1.0) was 0.5 and is 1.0; no warning named it"),
    ],
)
def test_what_is_said_of_a_field(cell, loaded, evidence, detail):
    """Known causes match on these words."""
    assert [difference.detail for difference in cell(loaded, evidence)[0].differences] == [detail]


def test_an_error_may_name_a_field_that_only_the_file_has(cell):
    assert (
        cell(NOTHING, raised("bad policy_class"), {"stored": {"policy_class": 1}})[0].verdict
        == "refused"
    )
    assert cell(NOTHING, raised("bad policy_class"), {"stored": None})[0].verdict == "obscure"


def test_only_the_first_exception_is_the_cause(cell):
    both = raised("first")["exceptions"] + raised("second", "read")["exceptions"]
    assert cell(NOTHING, {"exceptions": both})[1] == "ValueError: first"


def test_bytecode_is_not_blamed_for_a_named_function_or_for_what_never_ran(cell):
    named = cell(fields(schedule=math.cos), {}, fields(schedule=math.sin), is_foreign=True)
    assert named[1] == "fields differ: schedule"
    stored = [{"stored": {"rate": rate}} for rate in (lambda p: p, lambda p: 2 * p)]
    assert cell(stored[0], {}, stored[1], is_foreign=True)[1] == "fields differ: rate"
    assert cell(LOST, {}, is_foreign=True)[1] == FIELD
    assert cell(LOST, warned(), is_foreign=True)[1] == EXCUSED


@pytest.mark.parametrize(
    ("message", "told"),
    [
        ("\x1b[1mbold\x1b[0m", "bold"),
        ("checkpoint " * 40, f"{'checkpoint ' * 27}..."),
        ("x" * 300, "x" * 300),
        ("x" * 301, f"{'x' * 297} ..."),
    ],
)
def test_a_summary_has_no_colour_codes_and_ends_on_a_word(message, told):
    assert describe_exception(Raised("load", "Error", message, "")) == f"Error: {told}"


@pytest.mark.parametrize(
    ("saved", "loaded", "verdict"),
    [
        ({"resume": {**BY_CHANCE["resume"], "moved": ["layer.weight"]}}, BY_CHANCE, "exact"),
        ({"resume": {**BY_CHANCE["resume"], "moved": ["layer.weight"]}}, FROZEN, "wrong"),
        ({"format": 1}, BY_CHANCE, "exact"),
        ({"format": 1}, FROZEN, "wrong"),
    ],
)
def test_movement_by_rounding_error_is_not_compared(cell, saved, loaded, verdict):
    assert cell(loaded, {}, saved)[0].verdict == verdict
