import sys

import pytest

from crossload.storage import folder_digest
from support import LIBRARY_CASE, ONE_ENVIRONMENT, finish, wait_for, write_library

pytestmark = pytest.mark.mostly_integration

SIX = f'{ONE_ENVIRONMENT}packages = ["six"]\nas-of = 2020-01-20\n'
MISSING = f'[[environment]]\nname = "future"\npython = "3.99"\n{ONE_ENVIRONMENT}'


def built(project):
    return [path for path in project.store.glob("environments/*") if path.is_dir()]


def packages(project):
    return project.results()["environments"]["new"]["packages"]


@pytest.mark.quick
def test_a_lock_is_made_on_first_use_and_then_obeyed(project):
    project.with_cases(SIX, sound="").crossload("run")
    lock = project.read("matrix/locks/new.txt")
    assert lock.endswith("\nsix==1.14.0\n")
    assert "/" not in lock
    project.edit("matrix/locks/new.txt", "1.14.0", "1.12.0")
    project.crossload("run")
    assert packages(project) == {"six": "1.12.0"}
    assert "six 1.12.0 -> 1.14.0" in project.crossload("lock")


def test_a_lock_follows_its_entry_and_keeps_the_other_pins(project):
    project.with_cases(SIX, sound="").crossload("lock")
    project.edit("matrix/locks/new.txt", "1.14.0", "1.12.0")
    project.edit("matrix/matrix.toml", '"six"', '"six", "idna"')
    assert "changed in the matrix" in project.crossload("run")
    assert packages(project) == {"six": "1.12.0", "idna": "2.8"}


def test_a_damaged_lock(project):
    project.with_cases(SIX, sound="").crossload("lock")
    project.edit("matrix/locks/new.txt", "six==", "<<<<<<< HEAD\nsix==")
    assert "matrix/locks/new.txt, line 4" in project.crossload("run", status=2)
    project.crossload("lock")
    project.crossload("run")


@pytest.mark.quick
def test_an_unresolvable_package(project):
    project.with_cases(f'{ONE_ENVIRONMENT}packages = ["six==0.0.404"]', sound="")
    output = project.crossload("run", status=2)
    assert "matrix/matrix.toml: the packages of new cannot be resolved" in output
    assert "six==0.0.404" in output
    assert "Check the names and versions" in output
    assert not (project.folder / "matrix/locks").exists()


def test_an_unlocked_environment_reports_what_moved(project):
    latest = ONE_ENVIRONMENT.replace("new", "latest") + 'packages = ["six<1.17"]\nlock = false'
    output = project.with_cases(SIX + latest, sound="").crossload("run")
    assert "Packages that moved from new to latest: six 1.14.0 -> 1.16.0" in output
    assert not (project.folder / "matrix/locks/latest.txt").exists()


def test_a_missing_interpreter_skips_loudly_and_fails_in_ci(project):
    project.with_cases(MISSING, sound="")
    project.variables["UV_PYTHON_DOWNLOADS"] = "never"
    output = project.crossload("run")
    assert "future DID NOT RUN" in output
    assert "uv python install 3.99" in output
    assert project.verdicts()["sound/future/new/native"] == "skipped"
    assert "could not run future" in project.crossload("run", CI="true", status=3)
    project.crossload("run", "--require-interpreters", status=3)
    assert "nothing was judged" in project.crossload("run", "-e", "future", status=3)


@pytest.mark.quick
def test_a_run_in_which_no_case_applies_fails(project):
    output = project.with_cases(absent="requires = ['torch']").crossload("run", status=3)
    assert "nothing was judged" in output


@pytest.mark.posix
def test_a_python_is_found_under_pyenv_without_being_active(project, tmp_path):
    from crossload.environments.interpreters import find_interpreter
    from crossload.progress import Progress

    python = find_interpreter("3.7", Progress()).executable
    (tmp_path / "pyenv/versions/3.7.99/bin").mkdir(parents=True)
    (tmp_path / "pyenv/versions/3.7.99/bin/python").symlink_to(python)
    project.with_cases('[[environment]]\nname = "new"\npython = "3.7"', sound="")
    hidden = {
        "PATH": str(tmp_path),
        "UV_PYTHON_DOWNLOADS": "never",
        "UV_PYTHON_INSTALL_DIR": str(tmp_path / "uv"),
    }
    project.crossload("run", PYENV_ROOT=str(tmp_path), status=3, **hidden)
    project.crossload("run", PYENV_ROOT=str(tmp_path / "pyenv"), **hidden)
    assert project.results()["environments"]["new"]["python"].startswith("3.7.")


@pytest.mark.posix
def test_an_existing_environment_is_used_and_never_changed(project):
    project.uv("venv", "--python", sys.executable, ".venv")
    project.uv("pip", "install", "--python", ".venv", "six==1.15.0")
    before = sorted(map(str, (project.folder / ".venv").rglob("*")))
    matrix = '[[environment]]\nname = "new"\ninterpreter = "../.venv/bin/python"'
    project.with_cases(matrix, sound="import six").crossload("run")
    assert packages(project) == {"six": "1.15.0"}
    assert sorted(map(str, (project.folder / ".venv").rglob("*"))) == before


def test_a_working_tree_is_installed_again_when_its_content_changes(project):
    write_library(project, "1.0")
    project.write("matrix/matrix.toml", f'{ONE_ENVIRONMENT}packages = [".."]')
    project.write("matrix/cases/line.py", LIBRARY_CASE)
    project.crossload("run")
    assert str(project.folder) not in project.read("matrix/locks/new.txt")
    assert "building" not in project.crossload("run")
    assert project.ran() == set()
    project.edit("toy/__init__.py", "pickle.loads(path.read_bytes())", "Line().fit(0.0)")
    assert "coefficient" in project.crossload("run", status=1)


@pytest.mark.quick
def test_clean_gives_the_space_back_and_spares_the_project(lone_project, tmp_path):
    lone_project.variables["UV_CACHE_DIR"] = str(tmp_path / "uv")
    lone_project.with_cases(SIX, sound="").crossload("run")
    before = folder_digest(lone_project.folder)
    assert list((tmp_path / "uv").rglob("six.py"))
    assert "Removed 0 environments" in lone_project.crossload("clean", "--cache")
    assert "Removed 1 environment" in lone_project.crossload("clean")
    assert list(tmp_path.rglob("six.py")) == list(tmp_path.rglob("tensors.bin")) == []
    assert folder_digest(lone_project.folder) == before
    lone_project.crossload("run")


def test_clean_leaves_an_environment_that_is_in_use(lone_project, tmp_path):
    waits = f"""
    def build(self):
        import os, time
        open({str(tmp_path / "started")!r}, "w").close()
        while not os.path.exists({str(tmp_path / "go")!r}):
            time.sleep(0.01)
        return super().build()
    """
    run = lone_project.with_cases(waits=waits).start_crossload("run")
    wait_for((tmp_path / "started").exists)
    assert "another run is using" in lone_project.crossload("clean", "--all")
    (tmp_path / "go").touch()
    finish(run)
