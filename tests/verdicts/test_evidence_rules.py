"""How much evidence a pass needs, and what spoils a migrated copy."""

import numpy as np
import pytest

from crossload.portable.protocol import Gap
from crossload.results import Warned
from crossload.verdicts.classify import Evidence, judge
from crossload.verdicts.coverage import unchecked_in
from snapshots import write

VARIED = {"a.constant": np.zeros(2), "b.score": np.array([0.0, 1.0])}
CONSTANT = "they are the same for every generated input"
LEFT_OUT, NEEDED = Gap("log", "too long"), Gap("extra", "unknown format", Gap.NO_EVIDENCE)


@pytest.fixture
def judged(tmp_path):
    def judge_copy(outputs, paths=("",), before=(), after=(), warnings=(), rate=1, **rules):
        snapshots = []
        for name, gaps, value in (("saved", before, 1), ("loaded", after, rate)):
            (tmp_path / name).mkdir()
            parts = {
                "rules": {"atol": 0.25, "rtol": 0.125, **rules},
                "parameters": {},
                "fields": {"rate": value},
                "outputs": outputs,
                "model_paths": paths,
            }
            snapshots.append(write(tmp_path / name, parts))
            snapshots[-1].gaps = list(gaps)
        judgement = judge(*snapshots, Evidence("outputs", warnings=list(warnings)), {}, {})
        listed = unchecked_in(*snapshots, judgement.gap)
        return judgement, [(item.what, item.reason) for item in listed]

    return judge_copy


@pytest.mark.parametrize(
    ("outputs", "paths", "gap"),
    [
        (VARIED, [""], None),
        (VARIED, ["b"], None),
        (VARIED, ["a", "b"], ("outputs of a", CONSTANT)),
        (VARIED, ["", "b"], ("outputs", CONSTANT)),
        (VARIED, ["b", "b.sc"], ("outputs of b.sc", "it could not be called on any inputs")),
        ({}, [""], ("outputs", "it could not be called on any inputs")),
        ({}, [], None),
        ({"score": np.zeros(2)}, None, None),
    ],
)
def test_each_model_must_show_something(judged, outputs, paths, gap):
    judgement, listed = judged(outputs, paths)
    assert (judgement.verdict, listed) == (("unverified", [gap]) if gap else ("exact", []))


@pytest.mark.parametrize(
    ("rows", "varies"),
    [
        ([[1.0, 5.0], [1.0, 9.0]], True),
        ([[1.0, 9.0], [1.0, 9.0]], False),
        ([[0.0, 100.0], [1.0, 100.0]], True),
        ([1.5, 2.0], False),  # just the tolerance
        ([100.0, 101.0], False),
        ([np.nan, np.inf, 1.0], False),
        ([np.nan, np.nan], False),
        ([100, 101], True),
        ([[1, 2], [1, 2]], False),
        ([7], False),
        (np.array(["a", "a", "b"], object), True),
        (np.array(["a"], object), False),
        (np.zeros((0, 2)), False),
        (1.5, False),
    ],
)
def test_outputs_that_never_vary_are_no_evidence(judged, rows, varies):
    judgement, _ = judged({"score": np.asarray(rows)})
    assert judgement.verdict == ("exact" if varies else "unverified")


@pytest.mark.parametrize("side", ["before", "after"])
@pytest.mark.parametrize(("gap", "verdict"), [(LEFT_OUT, "exact"), (NEEDED, "unverified")])
def test_only_a_gap_in_the_evidence_keeps_it_from_passing(judged, side, gap, verdict):
    judgement, listed = judged(VARIED, **{side: [gap]})
    assert (judgement.verdict, listed) == (verdict, [(gap.what, gap.reason)])


def test_a_fault_keeps_its_verdict(judged):
    assert judged(VARIED, before=[NEEDED], rate=2)[0].verdict == "wrong"


def test_an_unverified_summary_keeps_the_differences(judged):
    judgement, _ = judged(VARIED, before=[NEEDED], rate=2, changed_fields=["rate"])
    assert judgement.summary.endswith("came back as 2; not verified (extra): unknown format")


@pytest.mark.parametrize(
    ("warning", "allowed", "verdict"),
    [
        (("load", "UserWarning"), [], "refused"),
        (("load", "UserWarning"), ["^care"], "exact"),
        (("load", "UserWarning"), None, "exact"),
        (("load", "ResourceWarning"), [], "exact"),
        (("outputs", "UserWarning"), [], "exact"),
    ],
)
def test_a_copy_must_load_cleanly(judged, warning, allowed, verdict):
    judgement, _ = judged(VARIED, warnings=[Warned(*warning, "careful")], allowed_warnings=allowed)
    assert judgement.verdict == verdict
