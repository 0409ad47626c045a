import datetime

import pytest

from crossload.errors import BadInput
from crossload.matrix import shards
from crossload.matrix.definition import parse_matrix, read_matrix
from crossload.matrix.gaps import gaps_in
from crossload.matrix.plan import Plan, Selection

WIDE = """\
[[environment]]
name = "lib_{release}_py{py}_np{numpy}"
factors.release = ["1.0", "1.1", "1.2", "1.3", "1.4", "1.5"]
factors.py = [3.10, 3.11, 3.12]
factors.numpy = [1, 2]
role = "writer"
python = "{py}"
packages = ["mylib=={release}", "numpy=={numpy}.*"]
"""
READER = '[[environment]]\nname = "dev"\npython = "3.13"\n'


def read(tmp_path, text):
    return parse_matrix(tmp_path / "matrix.toml", text).environments


def plan_of(project, text):
    project.with_cases(text, sound="")
    return Plan(read_matrix(project.folder / "matrix/matrix.toml"))


def test_six_releases_by_three_pythons_by_two_numpys_take_ten_lines(tmp_path):
    assert len(WIDE.splitlines()) <= 10
    found = read(tmp_path, WIDE)
    assert len({(e.python, e.requirements) for e in found}) == len(found) == 36
    assert [e.name for e in found[:3]] == [
        "lib_1.0_py3.10_np1",
        "lib_1.0_py3.10_np2",
        "lib_1.0_py3.11_np1",
    ]
    assert (found[-1].python, found[-1].requirements) == ("3.12", ("mylib==1.5", "numpy==2.*"))


def test_exclude_takes_values_lists_and_globs(tmp_path):
    rules = 'exclude = [{ release = "1.[0-3]", numpy = 2 }, { py = [3.10, "3.11"] }]'
    assert [e.name for e in read(tmp_path, WIDE + rules)] == [
        *(f"lib_1.{minor}_py3.12_np1" for minor in range(4)),
        *(f"lib_1.{minor}_py3.12_np{numpy}" for minor in (4, 5) for numpy in (1, 2)),
    ]


def test_a_table_gives_a_release_its_own_python_date_and_packages(tmp_path):
    old, new = read(
        tmp_path,
        """
        [[environment]]
        name = "lib_{release}"
        factors.release = [
            { version = "1.0", python = 3.10, date = 2021-09-10, more = ["six", "gym<1"] },
            { version = "1.5", python = "3.11", date = 2022-01-01, more = [] },
            { version = "2.0", python = "3.12", date = 2024-01-02, more = [] },
        ]
        exclude = [{ release.python = "3.11" }]
        python = "{release.python}"
        as-of = "{release.date}"
        packages = ["mylib=={release.version}", "{release.more}"]
        cases = ["{a,b}_*"]
        env = { RELEASE = "{release}", FORMAT = "{{release}}" }
        """,
    )
    assert (old.name, old.python, old.as_of) == ("lib_1.0", "3.10", datetime.date(2021, 9, 10))
    assert (old.requirements, new.requirements) == (("mylib==1.0", "six", "gym<1"), ("mylib==2.0",))
    assert new.cases == ("{a,b}_*",)
    assert dict(new.variables) == {"RELEASE": "2.0", "FORMAT": "{release}"}


@pytest.mark.parametrize(
    ("text", "cause", "next_step"),
    [
        (WIDE.replace('"{py}"', '"{pyy}"'), "{pyy} is not a factor", "'py'?"),
        (WIDE.replace('"{py}"', '"3.12"'), "no setting uses the factor 'py'", "Put {py}"),
        (WIDE.replace("_np{numpy}", ""), "the same name, 'lib_1.0_py3.10'", "each factor"),
        (WIDE.replace("[1, 2]", "[]"), "'numpy' has no value", "at least one"),
        (WIDE.replace("[1, 2]", "[[1]]"), "numpy = [[1]]", "list of strings"),
        (WIDE.replace("[1, 2]", str(list(range(999)))), "17982 combinations", "fewer"),
        (WIDE.replace('"{py}"', '"{py.x}"'), "py 3.10 has no 'x'", "as a table"),
        (WIDE.replace("3.11", "3.6"), "(lib_1.0_py3.6_np1): python = '3.6'", "3.7"),
        (WIDE + 'exclude = [{ py = "3.1" }]', "exclude 1: matches no combination", "Correct"),
        (WIDE + 'exclude = [{ nunpy = "1" }]', "'nunpy' is not a factor", "'numpy'?"),
        (WIDE + 'exclude = [{ py = "*" }]', "leaves no combination", "Exclude less"),
        (WIDE.replace('"writer"', '"write"'), "role = 'write'", '"reader"'),
        (READER + "exclude = []", "no 'factors'", "Add factors"),
        (READER + 'env = { PYTHONPATH = "x" }', "would change which packages", "Remove"),
        (READER + "env = { A = true }", "A = True", "in quotes"),
        (READER + 'env = ["A=1"]', "env = ['A=1']", "a table"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, cause, next_step):
    with pytest.raises(BadInput) as caught:
        read(tmp_path, text)
    assert cause in caught.value.problem
    assert next_step in caught.value.next_step


def test_writers_load_nothing_and_readers_save_nothing(project):
    plan = plan_of(project, f'direction = "both"\n{WIDE}{READER}role = "reader"')
    cells = plan.select(Selection())
    assert len(cells) == 36
    assert {cell.reader for cell in cells} == {"dev"} != {cell.writer for cell in cells} & {"dev"}
    assert sorted(c.id for part in shards.split(cells, 4) for c in part) == [c.id for c in cells]
    assert list(gaps_in(plan)) == []
    with pytest.raises(BadInput, match='role = "writer"'):
        plan.select(Selection(readers=("lib_1.0_py3.10_np1",)))


@pytest.mark.parametrize("text", [READER + WIDE, f'{WIDE}{READER}labels = ["default"]'])
def test_a_writer_that_no_reader_reaches_is_a_finding(project, text):
    gaps = list(gaps_in(plan_of(project, text)))
    assert len(gaps) == 36
    assert "lib_1.0_py3.10_np1 is in no cell" in gaps[0]
