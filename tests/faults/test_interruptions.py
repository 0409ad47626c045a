"""The controller or a worker is stopped, at each step of the pipeline."""

import os
import shutil
import signal
from pathlib import Path

import psutil
import pytest

from crossload.portable import protocol
from crossload.storage import file_digest
from support import (
    CHANGES_RATE,
    LIBRARY_CASE,
    ONE_ENVIRONMENT,
    Gate,
    Project,
    case_class,
    finish,
    golden_file,
    real_python,
    wait_for,
    write_library,
)

pytestmark = [pytest.mark.mostly_integration, pytest.mark.posix]

#: What is done to the controller, and its exit status then.
STOPS = {
    "killed": (lambda run: run.kill(), -9),
    "terminated": (lambda run: run.terminate(), 3),
    "ctrl-c": (lambda run: os.killpg(run.pid, signal.SIGINT), 3),
}
SDIST = '[tool.flit.sdist]\ninclude = ["backend.py"]\n'
each_stop = pytest.mark.parametrize("how", STOPS)
each_isolation = pytest.mark.parametrize("isolation", ["fork", "process"])


def stop(project, run, how):
    action, status = STOPS[how]
    action(run)
    assert ("Interrupted" in finish(run, status)) is (status == 3)
    project.assert_no_process_is_left(within=0 if status == 3 else 20)


def kill_worker(project, run, pid, status, words):
    os.kill(pid, signal.SIGKILL)
    assert words in finish(run, status)
    project.assert_no_process_is_left()


def goes_on_correctly(project):
    """One case is wrong, so that a run which passes everything does not pass here."""
    project.crossload("run", status=1)
    assert {cell["case"]: cell["verdict"] for cell in project.cells().values()} == {
        "changes": "wrong",
        "held": "exact",
    }
    assert list((project.store / "scratch").iterdir()) == []


@pytest.fixture
def gate(tmp_path):
    return Gate(tmp_path / "gate")


@pytest.fixture
def building(lone_project, gate):
    """A run that is held inside the build backend of its library, below uv."""
    write_library(lone_project, "1.0")
    lone_project.edit("pyproject.toml", '"flit_core.buildapi"', '"backend"\nbackend-path = ["."]')
    lone_project.edit("pyproject.toml", "[tool.flit.module]", SDIST + "[tool.flit.module]")
    lone_project.write("backend.py", f"from flit_core.buildapi import *\n{gate.statement}")
    lone_project.write("matrix/matrix.toml", f'{ONE_ENVIRONMENT}packages = [".."]')
    lone_project.write("matrix/cases/line.py", LIBRARY_CASE)
    yield lone_project.start_crossload("run"), gate.arrival()
    gate.open()
    assert "1 cell: 1 exact" in lone_project.crossload("run")


@each_stop
def test_while_it_builds(lone_project, building, how):
    stop(lone_project, building[0], how)


def test_the_installer_is_killed(lone_project, building):
    run, backend = building
    (uv,) = [parent for parent in psutil.Process(backend).parents() if parent.name() == "uv"]
    kill_worker(lone_project, run, uv.pid, 3, "uv was killed")


@pytest.mark.quick
@each_stop
@each_isolation
@pytest.mark.parametrize("method", ["save", "load"])
def test_while_it_saves_or_loads(lone_project, gate, method, isolation, how):
    lone_project.with_cases(changes=CHANGES_RATE, held=gate.before(method))
    run = lone_project.start_crossload("run", "--isolation", isolation)
    gate.arrival()
    stop(lone_project, run, how)
    gate.open()
    goes_on_correctly(lone_project)


@each_isolation
@pytest.mark.parametrize(("method", "status"), [("save", 3), ("load", 1)])
def test_a_job_is_killed(lone_project, gate, method, status, isolation):
    lone_project.with_cases(changes=CHANGES_RATE, held=gate.before(method))
    run = lone_project.start_crossload("run", "--isolation", isolation)
    kill_worker(lone_project, run, gate.arrival(), status, "SIGKILL")
    gate.open()
    goes_on_correctly(lone_project)


@pytest.mark.parametrize("method", ["save", "load"])
def test_a_killed_warm_worker_costs_no_cell_and_is_replaced(lone_project, gate, method):
    tells_parent = """
    def load(self, path):
        import os, warnings
        warnings.warn(str(os.getppid()))
        return super().load(path)
    """
    lone_project.with_cases(held=gate.before(method), later=tells_parent)
    run = lone_project.start_crossload("run", "--jobs", "1")
    psutil.Process(gate.arrival()).parent().kill()
    gate.open()
    assert "2 cells: 2 exact" in finish(run)
    lone_project.assert_no_process_is_left()
    (parent,) = lone_project.cells()["later/new/new/native"]["warnings"]
    assert int(parent["message"]) != run.pid  # forked again, not started by the controller


@each_stop
def test_while_a_worker_warms_up(lone_project, gate, how):
    lone_project.uv("venv", ".venv")
    (site,) = (lone_project.folder / ".venv").glob("lib/*/site-packages")
    (site / "slow.py").write_text(gate.statement)
    matrix = '[[environment]]\nname = "new"\ninterpreter = "../.venv"'
    lone_project.with_cases(matrix, changes=CHANGES_RATE, held="import slow")
    run = lone_project.start_crossload("run")
    gate.arrival()
    stop(lone_project, run, how)
    gate.open()
    goes_on_correctly(lone_project)


@each_isolation
def test_a_cell_that_is_stuck_in_c_code_does_not_outlive_a_killed_controller(
    lone_project, gate, isolation
):
    gate.open()
    holds_the_gil = f"def load(self, path):\n    {gate.statement}\n    sum(range(10**14))"
    run = lone_project.with_cases(stuck=holds_the_gil).start_crossload(
        "run", "--isolation", isolation
    )
    gate.arrival()
    stop(lone_project, run, "killed")


@each_stop
def test_while_it_caches(lone_project, gate, how):
    """Entries are written all the time here, and the last case keeps the run from ending."""
    cases = {f"case{n}": CHANGES_RATE if n % 2 else "" for n in range(80)}
    run = lone_project.with_cases(**cases, last=gate.before("load")).start_crossload("run")
    wait_for(lambda: len(list(lone_project.store.glob("cache/entries/*/*"))) > len(cases) + 20)
    stop(lone_project, run, how)
    gate.open()
    lone_project.crossload("run", status=1)
    assert lone_project.verdicts() == {
        f"{name}/new/new/native": "wrong" if body else "exact"
        for name, body in {**cases, "last": ""}.items()
    }
    assert len(lone_project.ran()) < len(cases)


@pytest.fixture
def adding(lone_project):
    """A project with one golden model, to which a test adds a second case."""
    lone_project.with_cases(sound="").crossload("golden", "add", "new")
    yield lambda body: lone_project.write(
        "matrix/cases/more.py", "from ._base import Base" + case_class("more", body)
    )
    lone_project.crossload("golden", "add", "new")
    assert "2 golden models" in lone_project.crossload("golden", "verify")
    assert not (lone_project.folder / "golden_models/.staging").exists()


@each_stop
def test_while_it_copies_golden_models(lone_project, adding, how):
    adding("""
    def save(self, model, path):
        path.mkdir()
        for number in range(3000):
            (path / str(number)).touch()
    """)
    run = lone_project.start_crossload("golden", "add", "new")
    wait_for((lone_project.folder / "golden_models/.staging/new.new/more").exists)
    stop(lone_project, run, how)
    assert "1 golden model " in lone_project.crossload("golden", "verify")


def test_a_job_is_killed_while_it_makes_a_golden_model(lone_project, adding, gate):
    adding(gate.before("save"))
    run = lone_project.start_crossload("golden", "add", "new")
    kill_worker(lone_project, run, gate.arrival(), 3, "Nothing was added")
    assert "1 golden model " in lone_project.crossload("golden", "verify")
    gate.open()


def job_doing(project, action):
    for process in project.processes():
        try:
            job = protocol.decode(Path(process.cwd()).with_name(protocol.JOB_FILE).read_text())
        except (OSError, ValueError, psutil.Error):
            continue
        if type(job).__name__ == f"{action.title()}Job":
            return process.pid
    return None


@pytest.mark.parametrize(
    ("action", "how"),
    [("migrate", "killed"), ("load", "ctrl-c"), ("save", 3), ("migrate", 3), ("load", 3)],
)
def test_while_it_migrates(tmp_path, action, how):
    """`how` is a way to stop the controller, or the exit status after the job is killed."""
    team = Project(tmp_path / "team", tmp_path / "store")
    original = Path(shutil.copyfile(golden_file("sb3_1.4/ppo"), team.folder / "ppo.zip"))
    python = real_python("sb3_1.4")
    command = ["migrate", original, "-o", "new", "--python", python, "--from-python", python]
    run = team.start_crossload(*command, "--isolation", "process")  # so that a job takes a while
    pid = wait_for(lambda: job_doing(team, action))
    if how in STOPS:
        stop(team, run, how)
    else:
        kill_worker(team, run, pid, how, "SIGKILL")
    assert list(team.folder.glob("new/*")) == []
    assert "1 exact" in team.crossload(*command)
    assert {path.name for path in team.folder.glob("new/*")} == {"ppo.zip", "ppo.zip.crossload"}
    assert file_digest(original) == file_digest(golden_file("sb3_1.4/ppo"))
