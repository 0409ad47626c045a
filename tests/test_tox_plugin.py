from pathlib import Path

import pytest

from support import CHANGES_RATE, PLAIN_MATRIX, PYTHON

pytestmark = pytest.mark.mostly_integration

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
    again = [name for name, cell in lone_project.cells().items() if not cell.get("cached")]
    assert again == ["sound/old/old/native"]  # what Python 3.7 runs is never cached


@pytest.mark.quick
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


@pytest.mark.quick
def test_a_project_without_a_matrix_is_left_alone(project):
    project.write("tox.ini", "[tox]\nenv_list = docs\n")
    assert project.python("tox", "list", "--no-desc").split() == ["docs"]


def test_readers_share_one_run_and_each_has_its_own_status(tox, lone_project):
    in_new_only = CHANGES_RATE.replace("0.2", '0.2 if hasattr("", "removeprefix") else 0.13')
    lone_project.with_cases(LABELLED, changes=in_new_only)
    output = tox(status=1)
    assert output.count("-m crossload run") == 1
    assert "old: OK" in output
    assert "new: FAIL" in output
    assert list(lone_project.cells(".tox/old/results.json")) == ["changes/old/old/native"]
    findings = {name: cell.get("finding") for name, cell in lone_project.cells().items()}
    lone_project.crossload("run", status=1)
    assert findings == {name: cell.get("finding") for name, cell in lone_project.cells().items()}


def test_arguments_that_narrow_or_widen_the_shared_run(tox, lone_project):
    assert "old: SKIP" in tox("--", "-k", "*/*/new/*")
    assert pairs(lone_project) == ["old>new", "new>new"]
    tox("--", "-e", "extra_1.0")
    assert "extra_1.0>extra_1.0" in pairs(lone_project)
    output = tox("--", "-k", "nothing", status=1)
    assert output.count("matches no cell") == 1
    assert "OK" not in output
    assert "saved in" not in output


def test_a_reader_with_settings_of_its_own_runs_alone(tox, lone_project):
    by_variable = CHANGES_RATE.replace("0.2", 'float(__import__("os").getenv("RATE", 0.13))')
    lone_project.with_cases(LABELLED, changes=by_variable)
    lone_project.write("tox.ini", f"{TOX_INI}[testenv:old]\nset_env = RATE=0.2\n")
    output = tox("-m", "full", status=1)
    assert "--env=new --env=extra_1.0" in output
    assert [cell["reader"] for cell in lone_project.cells().values() if "finding" in cell] == [
        "old"
    ]


def test_notest_builds_and_loads_nothing(tox, lone_project):
    assert tox("--notest").count("building") == 2
    assert not (lone_project.folder / ".crossload").exists()


@pytest.mark.parametrize("file", ["tox.ini", "tox.toml"])
def test_a_projects_own_environment_keeps_its_name_and_hides_no_finding(lone_project, file):
    settings = {
        "tox.ini": "[testenv:{new,grid}]\nskip_install = true\ncommands = python -c 'print(6*7)'",
        "tox.toml": 'no_package = true\n[env.new]\ncommands = [["python", "-c", "print(6*7)"]]',
    }
    lone_project.with_cases(changes=CHANGES_RATE).write(file, settings[file])
    assert "42" in lone_project.python("tox", "-e", "new").split()
    output = lone_project.python("tox", status=1)
    assert "crossload_new: FAIL" in output
    assert "fields differ: rate" in output


def test_a_writer_loads_nothing(tox, lone_project):
    lone_project.edit("matrix/matrix.toml", 'name = "old"', 'name = "old"\nrole = "writer"')
    tox()
    assert pairs(lone_project) == ["old>new", "new>new"]
    assert "3 cells" not in tox("-e", "old", status=None)
    assert "Python 3.7." in tox("exec", "-e", "old", "--", "python", "-V")
