"""Each result says what was compared and what was skipped."""

import json

import pytest

from support import Project

CALLED = """
def inputs(self, model):
    return [1, 2, 3]

def outputs(self, model, inputs):
    return {"doubled": bytes(2 * number for number in inputs)}
"""
CASES = {
    "called": CALLED,
    "uncalled": "",
    "reset": 'reset_fields = ["rate"]\ndef unchecked(self, model): return {"the log": "long"}',
    "refused": "def load(self, path): raise ValueError('no')",
    "broken": f"{CALLED}\ndef load(self, path): self.outputs = None; return super().load(path)",
    "grown": "",
}


@pytest.fixture(scope="module")
def project(tmp_path_factory, store):
    project = Project(tmp_path_factory.mktemp("coverage"), store).with_cases(**CASES)
    project.crossload("golden", "add", "new", "-k", "grown")
    grown = "def fields(self, model): return {**super().fields(model), 'depth': 3}"
    project.with_cases(**{**CASES, "grown": f"{CALLED}\n{grown}"})
    project.crossload("run", status=1)
    return project


def unchecked(project, case, writer="new"):
    cell = project.cells()[f"{case}/{writer}/new/native"]
    return {item["what"]: item["reason"] for item in cell["unchecked"]}


def test_every_result_has_both_keys(project):
    assert all({"checked", "unchecked"} <= cell.keys() for cell in project.cells().values())


def test_what_was_compared_is_counted_and_shown(project):
    assert project.cells()["called/new/new/native"]["checked"] == {
        "parameters": 1,
        "fields": 1,
        "outputs": 1,
        "inputs": "case",
        "rows": 3,
        "resumed": False,
        "further_outputs": {},
        "uses": 0,
    }
    assert unchecked(project, "called") == {}
    shown = project.crossload("show", "called/new/new")
    assert "1 parameter, 1 field, 1 output on 3 rows of the case's inputs" in shown


def test_a_model_that_was_not_called_says_so(project):
    assert unchecked(project, "uncalled") == {"outputs": "the model was not called"}
    assert "outputs: the model was not called" in project.crossload("show", "uncalled/new/new")


def test_what_the_case_leaves_out_is_listed_and_not_counted(project):
    assert {"rate", "the log"} <= unchecked(project, "reset").keys()
    assert project.cells()["reset/new/new/native"]["checked"]["fields"] == 0


def test_a_failure_counts_only_what_came_before_it(project):
    refused, broken = (
        project.cells()[f"{n}/new/new/native"]["checked"] for n in ("refused", "broken")
    )
    assert (refused["parameters"], refused["fields"], refused["outputs"]) == (0, 0, 0)
    assert (broken["parameters"], broken["fields"], broken["outputs"]) == (1, 1, 0)
    assert list(unchecked(project, "refused")) == ["the whole model"]
    assert "failed" in unchecked(project, "broken")["outputs"]


def test_what_an_older_snapshot_never_recorded_is_unchecked(project):
    cell = project.cells()["grown/golden:new/new/native"]
    assert (cell["verdict"], cell["checked"]["outputs"]) == ("exact", 0)
    listed = unchecked(project, "grown", "golden:new")
    assert "never recorded" in listed["outputs"]
    assert "depth" in listed
    snapshot = json.loads(project.read("golden_models/new/grown/snapshot.json"))
    assert (snapshot["format"], snapshot["described"]) == (3, [])


def test_a_use_that_ends_the_writer_leaves_the_reference_and_is_listed(tmp_path, store):
    uses = """
    def uses(self, model, may_train):
        import os
        from crossload.plugin import Use
        yield Use("printing", os.abort)
    """
    project = Project(tmp_path, store).with_cases(ending=uses)
    project.crossload("run")
    assert "ends the writer" in unchecked(project, "ending")["its other uses"]
