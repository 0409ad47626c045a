"""How much evidence a user's file needs for `exact`, and what spoils a migrated copy."""

import numpy as np
import pytest

from crossload.portable.protocol import Refusal
from crossload.results import CellResult, Difference, Raised, Unchecked, Warned
from crossload.verdicts import user_files
from crossload.verdicts.classify import Evidence
from snapshots import write

VARIED = {"outputs": {"constant": np.zeros(2), "score": np.array([0.0, 1.0])}}
UNREAD = {"unchecked": {"extra": "unknown format", "other": "too large"}}
NOT_CALLED = Unchecked("outputs", "the model was not called")
LOG = Unchecked("log", "too long")


def constant(what="outputs"):
    return Unchecked(what, "they are the same for every generated input")


def models(**outputs):
    return {"remembered": {"outputs_by_model": outputs}}


def result(verdict="exact", differences=(), **parts):
    return CellResult(
        "id", "case", "old", "new", "native", verdict, "", "seen", list(differences), **parts
    )


@pytest.fixture
def required(tmp_path):
    def require(cell, parts, has_writer=True, is_data=False):
        reference = write(tmp_path, {"rules": {"atol": 0.25, "rtol": 0.125}, **parts})
        user_files.require_evidence(cell, reference, has_writer=has_writer, is_data=is_data)
        return cell

    return require


@pytest.mark.parametrize("verdict", ["exact", "degraded"])
@pytest.mark.parametrize(
    ("parts", "has_writer", "is_data", "gap"),
    [
        (VARIED, True, False, None),
        (VARIED, False, False, user_files.NO_REFERENCE),
        ({}, True, False, Unchecked("outputs", "it has no method to call")),
        ({"unchecked": {"outputs": "no rows"}}, True, False, Unchecked("outputs", "no rows")),
        ({"outputs": {"table": np.zeros(2), "table (labels)": b"ab"}}, True, False, constant()),
        (
            {**VARIED, **models(first=["score"], second=["constant"])},
            True,
            False,
            constant("second"),
        ),
        ({**VARIED, **models(first=["score"], second=["sc"])}, True, False, constant("second")),
        ({**VARIED, **models(first=["score"], second=["constant", "score"])}, True, False, None),
        ({}, True, True, None),
        ({}, False, True, None),
        (UNREAD, True, True, Unchecked("extra", "unknown format")),
        ({**VARIED, **UNREAD}, True, False, None),
        (
            {**VARIED, **UNREAD, "remembered": {"unread": ["other"]}},
            True,
            False,
            Unchecked("other", "too large"),
        ),
    ],
)
def test_a_pass_needs_evidence(required, verdict, parts, has_writer, is_data, gap):
    cell = required(result(verdict, unchecked=[LOG]), parts, has_writer, is_data)
    assert (cell.verdict, cell.unverified) == (("unverified", True) if gap else (verdict, False))
    assert cell.unchecked == ([gap, LOG] if gap else [LOG])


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
def test_outputs_that_never_vary_are_no_evidence(required, rows, varies):
    cell = required(result(), {"outputs": {"score": np.asarray(rows)}})
    assert cell.verdict == ("exact" if varies else "unverified")


@pytest.mark.parametrize(
    ("parts", "has_writer", "is_data", "listed"),
    [
        ({}, True, False, NOT_CALLED),
        ({}, False, False, user_files.NO_REFERENCE),
        ({}, True, True, None),
        (VARIED, True, True, NOT_CALLED),
        ({"unchecked": {"outputs": "no rows"}}, True, True, NOT_CALLED),
    ],
)
def test_a_fault_keeps_its_verdict(required, parts, has_writer, is_data, listed):
    cell = required(result("wrong", unchecked=[NOT_CALLED]), parts, has_writer, is_data)
    assert (cell.verdict, cell.summary, cell.unverified) == ("wrong", "seen", not has_writer)
    assert cell.unchecked == ([listed] if listed else [])


def test_an_unverified_summary_keeps_the_differences(required):
    lost = Difference("field", "rate", "1", "None", "")
    assert required(result("degraded", [lost]), {}).summary.startswith("seen; not verified")
    assert required(result(), {}).summary.startswith("it loads with no fault; not verified")


@pytest.mark.parametrize(
    ("evidence", "refusal", "verdict", "cause"),
    [
        ({"ending": "SIGSEGV"}, Refusal("no", ""), "crashed", "the migration ended with SIGSEGV"),
        ({}, Refusal("one; two", ""), "refused", "one"),
        ({"exceptions": [Raised("load", "OSError", "no", "")]}, None, "obscure", "OSError: no"),
        ({}, None, "error", ""),
    ],
)
def test_a_migration_that_left_no_copy(evidence, refusal, verdict, cause):
    found = user_files.judge_failed_migration(Evidence(stage="load", **evidence), refusal)
    assert (found[0], user_files.cause_of_no_copy(*found)) == (verdict, cause)


@pytest.mark.parametrize(
    ("verdict", "warning", "unwanted", "after"),
    [
        ("exact", ("load", "UserWarning"), [], "refused"),
        ("exact", ("load", "ResourceWarning"), [], "exact"),
        ("exact", ("outputs", "UserWarning"), [], "exact"),
        ("degraded", ("outputs", "UserWarning"), ["gym"], "refused"),
        ("wrong", ("load", "UserWarning"), ["gym"], "wrong"),
    ],
)
def test_a_copy_must_load_cleanly(verdict, warning, unwanted, after):
    cell = result(verdict, warnings=[Warned(*warning, "careful")])
    user_files.require_clean_copy(cell, unwanted)
    assert cell.verdict == after
