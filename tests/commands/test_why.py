import json
import sys

import pytest

from support import LIBRARY, LIBRARY_CASE, PYTHON, REPOSITORY, Project, publish, python_in

pytestmark = pytest.mark.mostly_integration

ENTRY = '[[environment]]\nname = "{}"\npython = "{}"\npackages = {}\n'
BOX = """
from crossload import GymCase

class Box(GymCase):
    name = "box"
    def build(self):
        return self.gym.spaces.Box(-1, 2, (3,))
"""
TEXT = """
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline

from crossload import SklearnCase

class Text(SklearnCase):
    name = "text"
    def build(self):
        texts = ["cheap pills now", "cheap cheap offer", "lunch now", "notes for lunch now"]
        return make_pipeline(TfidfVectorizer(), MultinomialNB()).fit(texts, [1, 1, 0, 0])
"""


def two(project, python, old, new):
    project.write(
        "matrix/matrix.toml", ENTRY.format("old", python, old) + ENTRY.format("new", python, new)
    )


def why(project, cell, *arguments, status=0):
    output = project.crossload(
        "why", cell, "--json", "why.json", "-o", "repro", *arguments, status=status
    )
    answer = json.loads(project.read("why.json"))
    return output, answer, [tuple(culprit.values()) for culprit in answer["culprits"]]


@pytest.mark.sweep
def test_gym_0_20_broke_the_box(project):
    two(
        project,
        "3.8",
        ["gym==0.17.3", "numpy==1.19.5", "cloudpickle==1.3.0"],
        ["gym==0.20.0", "numpy==1.22.4", "cloudpickle==2.2.1"],
    )
    project.write("matrix/cases/box.py", BOX)
    output, answer, culprits = why(project, "box/old/new")
    assert culprits == [("gym", "0.19.0", "0.20.0", [])]
    assert "gym: last good 0.19.0, first bad 0.20.0" in output
    assert answer["reproduction_confirmed"]


@pytest.mark.sweep
def test_scikit_learn_1_3_broke_the_tree_and_the_reproduction_stands_alone(project, store):
    project.copy(REPOSITORY / "examples/sklearn/matrix/cases", "matrix/cases")
    two(
        project,
        "3.11",
        ["scikit-learn==1.2.2", "numpy==1.24.3", "scipy==1.10.1"],
        ["scikit-learn==1.5.0", "numpy==1.26.4", "scipy==1.13.1"],
    )
    assert why(project, "tree/old/new")[2] == [("scikit-learn", "1.2.2", "1.3.0", [])]

    repro = Project(project.folder / "repro", store)
    assert len(repro.read("save.py").splitlines()) < 80
    for step, status in (("save", 0), ("load", 1)):
        repro.uv("venv", "--python", "3.11" if PYTHON != "3.11" else sys.executable, step)
        repro.uv("pip", "install", "--python", step, "-r", f"requirements-{step}.txt")
        output = repro.execute(python_in(repro.folder / step), f"{step}.py", status=status)
    assert "ValueError: node array from the pickle has an incompatible dtype" in output


def test_changed_answers_are_reproduced_on_the_derived_inputs(project):
    project.write("matrix/cases/text.py", TEXT)
    others = ["numpy==1.26.4", "scipy==1.13.1"]
    two(project, "3.11", ["scikit-learn==1.4.2", *others], ["scikit-learn==1.5.0", *others])
    _, answer, culprits = why(project, "text/old/new")
    assert culprits == [("scikit-learn", "1.4.2", "1.5.0", [])]
    assert answer["reproduction_confirmed"]
    assert "cheap" in project.read("repro/inputs.py")
    assert "crossload" not in project.read("repro/save.py")


@pytest.mark.sweep  # it builds a torch that no other test needs
def test_python_and_not_stable_baselines3_crashes_ppo(tmp_path):
    project = Project(tmp_path, store=None)
    project.copy(REPOSITORY / "matrix", "matrix")
    _, answer, culprits = why(project, "ppo/sb3_2.6/sb3_2.9")
    assert culprits == [("python", "3.12", "3.13", [])]
    assert {
        "moves": {"stable-baselines3": "2.9.2"},
        "outcome": "good",
        "result": "exact: everything matches",
    } in answer["experiments"]
    assert answer["reproduction_confirmed"]
    assert "crossload" not in project.read("repro/save.py")


@pytest.fixture
def released(lone_project):
    """1.3 renames an attribute, and 1.2 cannot be installed."""
    project = lone_project
    for version in ("1.0", "1.1", "1.2", "1.3", "1.4", "1.5"):
        if version == "1.3":
            project.edit("toy/__init__.py", "coefficient", "slope")
        publish(project, version)
        if version == "1.2":
            project.edit(
                "pyproject.toml", "description", 'dependencies = ["six==0.0.404"]\ndescription'
            )
            project.uv("build", "--wheel", "-o", project.variables["UV_FIND_LINKS"])
    project.write("matrix/cases/line.py", LIBRARY_CASE)
    return project


def test_a_range_a_budget_and_a_cell_that_is_exact(released):
    two(released, PYTHON, [f"{LIBRARY}==1.0"], [f"{LIBRARY}==1.5"])
    output, answer, _ = why(released, "line/old/new", "--max-builds", "1", status=1)
    assert "The budget ran out" in output
    assert answer["builds"] == 1
    output, _, culprits = why(released, "line/old/new", status=1)
    assert culprits == [(LIBRARY, "1.1", "1.3", ["1.2"])]
    assert "could not be tested: 1.2" in output
    assert why(released, "line/old/new", "--max-builds", "0", status=1)[2] == culprits
    assert why(released, "line/new/new")[1]["experiments"] == []
    assert "matches 3 cells" in released.crossload("why", "line", status=2)


@pytest.mark.quick
def test_the_working_tree_can_be_the_culprit(released):
    two(released, PYTHON, [f"{LIBRARY}==1.3"], [".."])
    released.edit("toy/__init__.py", "self.slope", "self.gradient")
    assert why(released, "line/old/new")[2] == [(LIBRARY, "1.5", "the working tree", [])]


def test_a_failure_in_the_writer_itself_blames_no_change(released):
    two(released, PYTHON, [f"{LIBRARY}==1.0"], [f"{LIBRARY}==1.1"])
    released.edit("matrix/cases/line.py", "toy.load(path)", "1 / 0")
    output, _, culprits = why(released, "line/old/new", status=1)
    assert culprits == []
    assert "fails in the same way" in output
