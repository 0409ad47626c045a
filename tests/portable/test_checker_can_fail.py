"""The checker is fed wrong models through real workers, in Python 3.7 and in this one."""

from pathlib import Path

import pytest

from support import Project, existing, light_python

pytestmark = pytest.mark.posix
LIMITS = 'timeout = 10\nmemory = "400MB"\n'
OLDEST = '[[environment]]\nname = "old"\npython = "3.7"\npackages = ["numpy==1.21.6"]\n'
#: The verdict, and words that its summary must have.
OUTCOMES = {
    "sound": ("exact", ""),
    "flipped_bit": ("wrong", "parameter second: 1 of 6 values differ"),
    "changed_dtype": ("wrong", "parameter first: its dtype changed"),
    "changed_shape": ("wrong", "parameter first: its shape changed"),
    "swapped": ("wrong", "parameter second: 6 of 6 values differ"),
    "reordered": ("wrong", "the order changed"),
    "dropped": ("wrong", "parameter edges: it is missing"),
    "added": ("wrong", "parameter third: it was added"),
    "added_alias": ("exact", ""),
    "duplicated": ("wrong", "parameter first: it is duplicated"),
    "negative_zero": ("wrong", "parameter edges: 1 of 2"),
    "other_nan": ("wrong", "parameter edges: 1 of 2"),
    "other_strides": ("exact", ""),
    "spoilt_by_saving": ("wrong", "parameter first"),
    "renamed": ("exact", ""),
    "changed_field": ("wrong", "gamma came back as 0.9300000000000002"),
    "reset_by_design": ("exact", ""),
    "added_field": ("exact", ""),
    "read_wrongly": ("wrong", "gamma came back as 0.13"),
    "changed_schedule": ("wrong", "schedule came back as f(1.0) = 0.00101"),
    "same_schedule": ("exact", ""),
    "changed_output": ("wrong", "output values: 4 of 4 values differ"),
    "rounded_output": ("exact", ""),
    "loose_tolerance": ("exact", ""),
    "changed_action": ("wrong", "output actions: 1 of 1"),
    "frozen": ("wrong", "training second: stays still"),
    "diverges": ("wrong", "NaN or infinite"),
    "broken_after_load": ("wrong", "fails at the outputs stage: KeyError"),
    "silent_default": ("wrong", "clip_range came back as 0.2"),
    "warned_default": ("degraded", "clip_range came back as 0.2"),
    "warned_none": ("degraded", "clip_range came back as None"),
    "logged_absent": ("degraded", "gamma came back as nothing"),
    "warned_other_value": ("wrong", "clip_range came back as 0.93"),
    "warned_other_field": ("wrong", "clip_range came back as None"),
    "warned_of_parameter": ("wrong", "parameter edges: it is missing"),
    "names_field": ("refused", "cannot read clip_range"),
    "names_version": ("refused", "older version"),
    "names_nothing": ("obscure", "AssertionError, with no message"),
    "skips_in_load": ("obscure", "SkipCase"),
    "hangs": ("crashed", "a time-out at the load stage"),
    "aborts": ("crashed", "SIGABRT at the load stage"),
    "segfaults_in_schedule": ("crashed", "SIGSEGV calling schedule"),
    "exits": ("crashed", "an exit at the load stage"),
    "exits_at_once": ("crashed", "an exit with status 0"),
    "eats_memory": ("crashed", "the memory cap"),
    "noisy": ("exact", ""),
    "wrecks_its_file": ("exact", ""),
}


@pytest.fixture(
    scope="module",
    params=[
        "one Python",
        pytest.param("fork", marks=pytest.mark.integration),
        pytest.param("process", marks=pytest.mark.integration),
    ],
)
def cells(request, tmp_path_factory, store):
    """The writer is "old". The quick run has no other reader."""
    project = Project(tmp_path_factory.mktemp("faults"), store)
    if request.param == "one Python":
        environments, options = existing("old", light_python()), []
    else:
        environments = OLDEST + existing("new", light_python())
        options = ["--isolation", request.param]
    project.write("matrix/matrix.toml", LIMITS + environments)
    project.copy(Path(__file__).with_name("cases"), "matrix/cases")
    project.crossload("run", "-k", "*/old/*/native", *options, status=1)
    return project.cells()


def last(cells, case):
    return cells.get(f"{case}/old/new/native") or cells[f"{case}/old/old/native"]


@pytest.mark.parametrize("case", OUTCOMES)
def test_verdict(cells, case):
    verdict, words = OUTCOMES[case]
    for reader in {cell["reader"] for cell in cells.values()}:
        cell = cells[f"{case}/old/{reader}/native"]
        assert (cell["verdict"], words in cell["summary"]) == (verdict, True), cell["summary"]


def test_every_case_has_its_outcome_here(cells):
    assert {cell["case"] for cell in cells.values()} == set(OUTCOMES)


def test_a_crash_keeps_its_stage_its_warnings_and_a_trace(cells):
    cell = last(cells, "aborts")
    assert cell["stage"] == "load"
    assert [warning["message"] for warning in cell["warnings"]] == ["last words"]
    assert "in spoil" in cell["trace"]


def test_a_hang_shows_where_it_was(cells):
    assert "in spoil" in last(cells, "hangs")["trace"]


def test_a_function_that_was_never_reached_is_not_told_as_a_difference(cells):
    assert last(cells, "segfaults_in_schedule")["differences"] == []


def test_a_difference_shows_both_values(cells):
    (difference,) = last(cells, "warned_default")["differences"]
    assert (difference["kind"], difference["name"]) == ("field", "clip_range")
    assert (difference["saved"], difference["loaded"]) == ("0.13", "0.2")
    assert "the default took its place" in difference["detail"]
