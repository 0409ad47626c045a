"""Values that differ are told apart, and equal ones are not, through real workers."""

from pathlib import Path

import pytest

from pairs import differing, pairs_in
from support import Project, existing, light_python

CASES = Path(__file__).with_name("cases")
RELEASES = """
[[environment]]
name = "old"
python = "3.8"
packages = ["pandas==1.5.3", "numpy==1.24.4"]
as-of = 2024-10-01

[[environment]]
name = "new"
python = "3.11"
packages = ["pandas==2.2.3", "numpy==1.26.4"]
as-of = 2024-10-01
"""


@pytest.fixture(
    scope="module", params=["current", pytest.param("releases", marks=pytest.mark.integration)]
)
def project(request, tmp_path_factory, store):
    project = Project(tmp_path_factory.mktemp("pairs"), store)
    matrix = RELEASES if request.param == "releases" else existing("new", light_python())
    project.write("matrix/matrix.toml", matrix)
    project.write("matrix/cases/value_pairs.py", (CASES / "value_pairs.py").read_text())
    project.crossload("run", status=1)
    return project


def cells_of(project, case):
    """Its cells for every pair of a writer and a reader."""
    cells = [cell for cell in project.cells().values() if cell["case"] == case]
    assert len(cells) == {1: 1, 2: 3}[len(project.results()["environments"])]
    return cells


def test_each_pair_that_differs_is_told_apart(project):
    for cell in cells_of(project, "different"):
        assert differing(cell) == pairs_in(CASES / "value_pairs.py", "DIFFERENT"), cell["id"]


@pytest.mark.parametrize("case", ["same", "frame"])
def test_equal_values_are_no_alarm(project, case):
    for cell in cells_of(project, case):
        assert (cell["verdict"], cell["differences"]) == ("exact", []), cell["id"]


def test_what_a_rule_lets_pass_is_listed(project):
    listed = {u["reason"]: u["what"] for u in project.cells()["same/new/new/native"]["unchecked"]}
    assert listed["only the reader has it"] == "added_attribute.b"
    assert "emptied_cache._cache" in listed["a cache that is empty on one side"]
    assert "equal_forms" in listed["a function that is compared by sampled results only"]
    assert listed["the model was not called"] == "outputs"


def test_the_labels_of_an_output_count(project):
    assert differing(project.cells()["relabelled_output/new/new/native"]) == {"scores (labels)"}


def test_the_class_and_attributes_of_a_parameter_count(project):
    assert differing(project.cells()["subclass_as_parameter/new/new/native"]) == {"kept", "lost"}


def test_a_lone_surrogate_can_be_shown(project):
    assert "caf\\udce8" in project.crossload("show", "different/new/new")
