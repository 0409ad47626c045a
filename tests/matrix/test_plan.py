import pytest

from crossload.errors import BadInput
from crossload.matrix import shards
from crossload.matrix.definition import read_matrix
from crossload.matrix.environment import unmet
from crossload.matrix.plan import Plan, Selection


def environments(**labels):
    return "".join(
        f'[[environment]]\nname = "{name}"\npython = "3.12"\nlabels = {list(given)}\n'
        for name, given in labels.items()
    )


def plan_of(project, matrix, **cases):
    project.with_cases(matrix, **(cases or {"ppo": ""}))
    return Plan(read_matrix(project.folder / "matrix/matrix.toml"))


LABELLED = environments(a=["default", "full"], b=["full"], c=["default", "full"], d=["old"])


@pytest.mark.parametrize(
    ("matrix", "selection", "pairs"),
    [
        (environments(a=[], b=["x"]), {}, "aa ab bb"),
        ('direction = "both"\n' + environments(a=[], b=[]), {}, "aa ab ba bb"),
        (LABELLED, {}, "aa ac cc"),
        (LABELLED, {"labels": ("full",)}, "aa ab ac bb bc cc"),
        (LABELLED, {"labels": ("default", "old")}, "aa ac cc dd"),
        (LABELLED, {"readers": ("c",)}, "ac cc"),
        (LABELLED, {"readers": ("c",), "labels": ("full",)}, "ac bc cc"),
        (LABELLED, {"readers": ("d",)}, "dd"),
        (LABELLED, {"patterns": ("ppo/a",)}, "aa ac"),
        (LABELLED, {"patterns": ("*/*/{a,b}/*",)}, "aa"),
        (LABELLED, {"patterns": ("p?o/{a/{a,[!a-b]},z}",)}, "aa ac"),
        (LABELLED, {"patterns": ("!*/a/c",)}, "aa cc"),
        (LABELLED, {"patterns": ("ppo/b/d/native",)}, "bd"),
    ],
)
def test_selection(project, matrix, selection, pairs):
    cells = plan_of(project, matrix).select(Selection(**selection))
    assert " ".join(cell.writer + cell.reader for cell in cells) == pairs


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["-k", "pop"], "-k 'pop' matches no cell.\nDid you mean 'ppo'?"),
        (["-k", "ppo", "-k", "zzz"], "-k 'zzz' matches no cell"),
        (["-k", "ppo/b"], "outside the selection"),
        (["-k", "!ppo"], "matches no cell"),
        (["-e", "cc"], "has no environment 'cc'.\nDid you mean 'c'?"),
        (["-m", "ful"], "Did you mean 'full'?"),
        (["--loader", "nativ"], "Did you mean 'native'?"),
        (["--shard", "4/3"], "is not I/N"),
        (["--shard", "1/9"], "only 3 cells"),
    ],
)
def test_a_selection_that_matches_nothing(project, arguments, words):
    assert words in project.with_cases(LABELLED, ppo="").crossload("run", *arguments, status=2)


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("def broken(:", "extra.py:2: does not import: SyntaxError"),
        ("class A(Case):\n    name = 'ppo'", "the case name 'ppo' is taken by"),
        ("class A(Case):\n    nmae = 'a'", "extra.py:2: the case A has no `name`"),
        ("class A(Case):\n    name = 'a'.upper()", "is not a literal"),
        ("class A(Case):\n    name = 'a'\n    suite = 'damagd'", "Did you mean 'damaged'?"),
        ("class A(Case):\n    name = 'a b'", "cannot be the name of a case"),
        ("class A(Case):\n    name = 'a'\n    requires = 'numpy'", "not a list of requirements"),
    ],
)
def test_a_mistake_that_shows_in_a_cases_source(project, source, words):
    project.write("matrix/cases/extra.py", f"from crossload import Case\n{source}")
    with pytest.raises(BadInput) as caught:
        plan_of(project, LABELLED)
    assert words in str(caught.value)


def test_requires_is_inherited_through_files_and_adapters(project):
    project.write(
        "matrix/cases/_shared.py", "import crossload\nclass Mine(crossload.SB3Case): pass"
    )
    project.write(
        "matrix/cases/extra.py",
        """
        from . import _shared
        NEEDS = ["x>=2"]
        class A(_shared.Mine):
            name = "a"
        class B(A):
            name: str = "b"
            requires = NEEDS
        class C(B):
            name = "c"
        class NoCase:
            name = "d"
        """,
    )
    found = {case.name: case.requires for case in plan_of(project, LABELLED).cases}
    assert found == {"a": ("stable-baselines3",), "b": ("x>=2",), "c": ("x>=2",), "ppo": ()}


@pytest.mark.parametrize(
    ("requirement", "is_met"),
    [
        ("Scikit_Learn>=1.2", True),
        ("scikit-learn<1.2", False),
        ("torch==2.16.0", True),
        ("gymnasium | gym", True),
        ("gymnasium", False),
        ("python>=3.9", False),
        ("absent; python_version >= '3.9'", True),
    ],
)
def test_requirements(requirement, is_met):
    packages = {"scikit-learn": "1.3.0rc1", "gym": "0.17.3", "torch": "2.16.0+cpu"}
    assert (unmet([requirement], "3.8.18", packages) is None) is is_met


@pytest.mark.parametrize("count", [1, 2, 3, 7, 15, 20, 50])
def test_shards_hold_each_cell_once_and_none_is_empty(project, count):
    matrix = 'direction = "both"\n' + environments(a=[], b=[], c=[], d=[], e=[])
    cells = plan_of(project, matrix, one="", two="").all_cells
    parts = shards.split(cells, count)
    assert sorted(cell.id for part in parts for cell in part) == sorted(cell.id for cell in cells)
    assert all(parts)


@pytest.mark.parametrize(("count", "builds"), [(3, 11), (10, 20)])
def test_shards_build_the_fewest_environments(project, count, builds):
    """Every pair of five must meet in some shard, and no shard may take most of the cells."""
    matrix = 'direction = "both"\n' + environments(a=[], b=[], c=[], d=[], e=[])
    jobs = shards.as_jobs(plan_of(project, matrix).all_cells, count)
    assert sum(len(job["environments"].split()) for job in jobs) <= builds
