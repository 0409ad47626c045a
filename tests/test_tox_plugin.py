from pathlib import Path

import pytest

from support import CHANGES_RATE, PLAIN_MATRIX, PYTHON

TOX_INI = "[tox]\nrequires = crossload\n[testenv]\ncommands = python -c 'raise SystemExit(7)'\n"
LABELLED = PLAIN_MATRIX.replace("python =", 'labels = ["default", "full"]\npython =') + (
    f'[[environment]]\nname = "extra_1.0"\npython = "{PYTHON}"\nlabels = ["full"]\n'
)


@pytest.fixture
def tox(lone_project):
    lone_project.with_cases(LABELLED, sound="").write("tox.ini", TOX_INI)
    return lambda *arguments, **options: lone_project.python("tox", *arguments, **options)


def pairs(project):
    return [f"{cell['writer']}>{cell['reader']}" for cell in project.cells().values()]


@pytest.mark.parametrize("arguments", [[], ["-p"]])
def test_a_bare_tox_runs_the_default_matrix_and_ends_with_the_grid(tox, lone_project, arguments):
    output = tox(*arguments)
    assert output.count("saved in \\ loaded in") == 1
    assert "3 cells: 3 exact" in output
    assert f"Report: {lone_project.folder}/.crossload/report.html" in output
    assert pairs(lone_project) == ["old>old", "old>new", "new>new"]
    assert "building" not in lone_project.crossload("run")  # one store, one cache
    assert lone_project.ran() == set()


def test_a_finding_fails_tox(tox, lone_project):
    lone_project.with_cases(LABELLED, changes=CHANGES_RATE)
    assert "fields differ: rate" in tox(status=1)


def test_one_reader_and_a_label(tox, lone_project):
    assert "saved in" in tox("-e", "new")
    assert pairs(lone_project) == ["old>new", "new>new"]
    tox("-e", "extra_1.0")
    tox("-m", "full", "--", "-k", "sound")
    assert len(pairs(lone_project)) == 6


def test_exec_list_and_recreate(tox):
    assert "Python 3.7." in tox("exec", "-e", "old", "--", "python", "-V")
    default, _, additional = tox("list").partition("additional environments")
    assert [line.split()[0] for line in default.strip().splitlines()[1:]] == ["old", "new", "grid"]
    assert "extra_1.0" in additional
    prefix = tox("exec", "-qq", "-e", "old", "--", "python", "-c", "import sys; print(sys.prefix)")
    marker = Path(prefix.splitlines()[0], "marker")
    marker.touch()
    tox("-e", "old")
    assert marker.exists()
    tox("-r", "-p")
    assert not marker.exists()


def test_golden(tox, lone_project):
    tox("-e", "golden", "--", "old")
    assert (lone_project.folder / "golden_models/old/sound").is_dir()


def test_a_missing_interpreter(tox, lone_project):
    lone_project.edit("matrix/matrix.toml", "3.7", "3.99")
    lone_project.variables["UV_PYTHON_DOWNLOADS"] = "never"
    output = tox()
    assert "old: SKIP" in output
    assert "old DID NOT RUN" in output
    assert "old: FAIL" in tox(CI="true", status=1)
    assert "congratulations" not in tox("-e", "old", status=None)


def test_a_mistake_in_the_matrix(tox, lone_project):
    lone_project.edit("matrix/matrix.toml", "labels", "lables")
    output = tox(status=None)
    assert "unknown key 'lables'" in output
    assert "Traceback" not in output


def test_a_project_without_a_matrix_is_left_alone(project):
    project.write("tox.ini", "[tox]\nenv_list = docs\n")
    assert project.python("tox", "list", "--no-desc").split() == ["docs"]
