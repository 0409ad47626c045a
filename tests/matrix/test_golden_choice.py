import shutil

import pytest

from crossload.matrix.definition import read_matrix
from crossload.matrix.gaps import gaps_in, left_out_notes
from crossload.matrix.plan import Plan, Selection
from support import PYTHON, Project

ENVIRONMENTS = "".join(
    f'[[environment]]\nname = "{name}"\npython = "{PYTHON}"\nlabels = {labels}\n'
    for name, labels in {"a": ["full"], "b": ["default", "full"], "c": []}.items()
)


@pytest.fixture(scope="module")
def saved(tmp_path_factory, store):
    project = Project(tmp_path_factory.mktemp("saved"), store)
    project.with_cases(ENVIRONMENTS, one="", two="")
    for name in "ab":
        project.crossload("golden", "add", name)
    return project.folder


@pytest.fixture
def plan_with(project, saved):
    shutil.copytree(saved, project.folder, dirs_exist_ok=True)

    def plan_with(choice, environments=ENVIRONMENTS):
        text = f"{environments}[golden-writers]\n{choice}\n"
        return Plan(read_matrix(project.write("matrix/matrix.toml", text)))

    return plan_with


@pytest.mark.parametrize(
    ("choice", "selection", "pairs", "note"),
    [
        ("", {}, "ab bb", ""),
        ('default = ["a"]', {}, "ab", "default leaves out: b (loaded by -m full)."),
        ('default = ["!a"]', {}, "bb", "default leaves out: a (loaded by -m full)."),
        ("default = []", {}, "", "default leaves out: a, b (loaded by -m full)."),
        ("default = []", {"labels": ("full",)}, "aa ab bb", ""),
        ("default = []", {"readers": ("a",)}, "aa", ""),
        ('default = ["a"]', {"readers": ("c",)}, "ac", "b (loaded by -m full)."),
        ("default = []", {"patterns": ("one/golden:b/b/native",)}, "bb", "a, b (loaded by"),
        (
            'default = ["b"]\nfull = ["a"]',
            {"labels": ("default", "full")},
            "aa ab bb",
            "-m default",
        ),
        ('default = ["a"]\nfull = ["a"]', {}, "ab", "b (no label loads them)."),
    ],
)
def test_a_label_chooses_its_golden_writers(plan_with, choice, selection, pairs, note):
    plan, selection = plan_with(choice), Selection(**selection)
    cells = [cell for cell in plan.select(selection) if cell.is_golden]
    assert " ".join(c.writer[-1] + c.reader for c in cells if c.case.name == "one") == pairs
    notes = " ".join(left_out_notes(plan, selection))
    assert note in notes if note else not notes


def test_a_model_that_no_label_loads_is_a_finding(plan_with):
    assert not list(gaps_in(plan_with("default = []")))
    (gap,) = gaps_in(plan_with('default = ["a"]\nfull = ["a"]'))
    assert "NOT LOADED, as `golden-writers` leaves them out" in gap
    assert "one, two. Add 'b' to one of those labels" in gap

    # The label that chooses the folder has no reader for one of its cases.
    narrow = ENVIRONMENTS.replace("['full']", "['old']\ncases = ['one']")
    plan = plan_with('default = ["b"]\nfull = ["b"]', narrow)
    (gap,) = gaps_in(plan)
    assert "read them: two. Add 'a'" in gap
    assert "a (loaded in part by -m old)" in left_out_notes(plan, Selection())[0]


def test_mistakes_in_the_setting(project, plan_with):
    (gap,) = gaps_in(plan_with('default = ["a", "!z*"]'))
    assert "'!z*' in golden-writers.default matches no folder" in gap
    for choice, words in (("ful = []", "Did you mean 'full'?"), ("full = 3", "a list of strings")):
        project.write("matrix/matrix.toml", f"{ENVIRONMENTS}[golden-writers]\n{choice}")
        assert words in project.crossload("list", status=2)


def test_each_front_says_what_was_left_out(project, plan_with):
    plan_with('default = ["a"]')
    line = "Golden models that the label default leaves out: b (loaded by -m full)."
    assert line in project.crossload("run")
    assert {cell["writer"] for cell in project.cells().values()} == {"b", "golden:a"}
    assert line in project.python("pytest", "--crossload")
    assert "leaves out" not in project.python("pytest", "--crossload-golden")
