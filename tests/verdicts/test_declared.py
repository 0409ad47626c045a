"""A migration's declared changes excuse what they name, and nothing else."""

import pytest

from crossload.portable.protocol import Change, Gap
from crossload.verdicts.classify import Evidence, judge
from crossload.verdicts.declared import without_declared
from crossload.verdicts.snapshots import Resumed, Snapshot, Tensor
from snapshots import write

ORIGINAL = {
    "parameters": {"base.coef": b"1", "counts": b"2", "counts_total": b"3"},
    "fields": {"base.alpha": 1, "sparse": True},
    "outputs": {"predict": b"4"},
}
COPY = {
    "parameters": {"counts": b"9", "counts_total": b"3", "inner.coef": b"1", "mask": b"0"},
    "fields": {"inner.alpha": 1, "sparse_output": True},
    "outputs": {"predict": b"4"},
}
RENAMES = {"base": "inner", "sparse": "sparse_output"}
CHANGE = {"text": "", "renames": RENAMES, "converted": ["counts", "mask"]}


def judged(tmp_path, copy=(), change=(), both=()):
    folders = [tmp_path / "saved", tmp_path / "loaded"]
    for folder in folders:
        folder.mkdir()
    changes = [{**CHANGE, **dict(change)}]
    saved = write(folders[0], {**ORIGINAL, **dict(both)})
    loaded = write(folders[1], {**COPY, **dict(copy), **dict(both), "changes": changes})
    before, after, unchecked = without_declared(saved, loaded)
    return judge(before, after, Evidence("outputs"), {}, {}), unchecked


def test_a_restated_part_is_listed_as_unchecked(tmp_path):
    judgement, unchecked = judged(tmp_path)
    assert judgement.verdict == "exact"
    assert [(item.what, item.reason) for item in unchecked] == [
        ("counts", "the migration converted it")
    ]


SPLIT = {"renames": {"sparse": "sparse_output"}, "copies": {"base": ["inner", "outer"]}}


@pytest.mark.parametrize(
    ("coef", "alpha", "names"),
    [
        (b"1", 1, []),
        (b"7", 1, ["outer.coef"]),
        (None, 1, ["outer.coef"]),
        (b"1", 2, ["outer.alpha"]),
    ],
)
def test_each_copy_of_a_part_must_match_it(tmp_path, coef, alpha, names):
    copy = {
        "parameters": {**COPY["parameters"], **({"outer.coef": coef} if coef else {})},
        "fields": {**COPY["fields"], "outer.alpha": alpha},
    }
    judgement, _ = judged(tmp_path, copy, SPLIT)
    assert [one.name for one in judgement.differences] == names
    assert judgement.verdict == ("wrong" if names else "exact")


def compared(tmp_path, before, after):
    snapshots = []
    for name, parts in (("saved", before), ("loaded", after)):
        (tmp_path / name).mkdir()
        snapshots.append(write(tmp_path / name, {"parameters": {"w": b"1"}, "fields": {}, **parts}))
    *snapshots, unchecked = without_declared(*snapshots)
    return judge(*snapshots, Evidence("outputs"), {}, {}).verdict, unchecked


@pytest.mark.parametrize(("rate", "verdict"), [(1, "degraded"), (2, "wrong")])
def test_a_changed_key_excuses_no_other_key_of_its_dict(tmp_path, rate, verdict):
    change = {"text": "", "alters_training": True, "fields": ["options.layers"]}
    before = {"fields": {"options": {"layers": 1, "rate": 1}}}
    after = {"fields": {"options": {"layers": 2, "rate": rate}}, "changes": [change]}
    assert compared(tmp_path, before, after)[0] == verdict


@pytest.mark.parametrize(
    ("outputs", "verdict"),
    [({"runs": b"2"}, "exact"), ({}, "wrong"), ({"runs": b"2", "run.a": b"9"}, "wrong")],
)
def test_only_a_skipped_output_may_be_missing(tmp_path, outputs, verdict):
    before = {"outputs": {"run.a": b"1", "runs": b"2"}}
    after = {"outputs": outputs, "gaps": [Gap("run", "it is random", Gap.NOT_REPEATED)]}
    assert compared(tmp_path, before, after)[0] == verdict


def test_a_restated_field_is_listed_and_nothing_else_is(tmp_path):
    change = {"text": "", "converted": ["rate"]}
    after = {"fields": {"rate": 2}, "changes": [change]}
    verdict, unchecked = compared(tmp_path, {"fields": {"rate": 1}}, after)
    assert (verdict, [item.what for item in unchecked]) == ("exact", ["rate"])


def test_without_outputs_nothing_vouches_for_a_converted_parameter(tmp_path):
    judgement, _ = judged(tmp_path, both={"outputs": {}})
    assert (judgement.verdict, judgement.gap.what) == ("unverified", "parameters")


@pytest.mark.parametrize("part", ["parameters", "fields"])
def test_a_part_that_the_reader_did_not_reach_stays_unfinished(tmp_path, part):
    assert compared(tmp_path, {}, {part: None, "changes": [{"text": ""}]})[0] == "error"


@pytest.mark.parametrize(
    ("before", "after", "verdict"),
    [
        ({"options": 1}, {"options": 2}, "wrong"),
        ({"options": (1, 2)}, {"options": (1, 3)}, "wrong"),
        ({"options": {"rate": 1}}, {"options": {"rate": 1}}, "exact"),
        (
            {"options": {"layers": 1}, "options.layers": 1},
            {"options": {"layers": 2}, "options.layers": 1},
            "wrong",
        ),
    ],
)
def test_a_change_that_names_no_key_of_a_field_leaves_it_whole(tmp_path, before, after, verdict):
    change = {"text": "", "fields": ["options.layers"]}
    found, _ = compared(tmp_path, {"fields": before}, {"fields": after, "changes": [change]})
    assert found == verdict


def test_only_a_rename_may_reorder_parameters(tmp_path):
    before = {"parameters": {"a": b"1", "b": b"2"}}
    after = {"parameters": {"b": b"2", "a": b"1"}, "changes": [{"text": ""}]}
    assert compared(tmp_path, before, after)[0] == "wrong"


def test_ties_and_training_follow_a_rename():
    def snapshot(first, **more):
        tensors = [Tensor(first, "torch", "uint8", [0], 0, 0)]
        tensors.append(Tensor("tied", "torch", "uint8", [0], 0, 0, alias=first))
        return Snapshot(2, parameters=tensors, resume=Resumed([first], [first]), **more)

    loaded = snapshot("new", changes=[Change("", renames={"old": "new"})])
    saved, _, _ = without_declared(snapshot("old"), loaded)
    assert (saved.parameters, saved.resume) == (loaded.parameters, loaded.resume)


def parameters(**changes):
    return {"copy": {"parameters": {**COPY["parameters"], **changes}}}


@pytest.mark.parametrize(
    ("fault", "name"),
    [
        (parameters(**{"inner.coef": b"7"}), "inner.coef"),
        (parameters(counts_total=b"7"), "counts_total"),
        (parameters(extra=b"7"), "extra"),
        ({"copy": {"fields": {"inner.alpha": 2, "sparse_output": True}}}, "inner.alpha"),
        ({"copy": {"fields": {"inner.alpha": 1}}}, "sparse_output"),
        ({"copy": {"outputs": {"predict": b"5"}}}, "predict"),
        ({"change": {"converted": ["mask"]}}, "counts"),
    ],
)
def test_all_else_must_still_match(tmp_path, fault, name):
    judgement, _ = judged(tmp_path, **fault)
    assert (judgement.verdict, [one.name for one in judgement.differences]) == ("wrong", [name])
