"""Runs that use one store at the same time."""

import sys

import pytest

from support import CHANGES_RATE, ONE_ENVIRONMENT, TWO_ENVIRONMENTS, Gate, Project, finish, wait_for

pytestmark = pytest.mark.mostly_integration

SIX = f'{ONE_ENVIRONMENT}packages = ["six==1.16.0"]\n'
CASES = {f"case{n}": CHANGES_RATE if n % 2 else "" for n in range(12)}


def wrong_cases(project, results):
    cells = project.cells(results).values()
    assert {cell["verdict"] for cell in cells} == {"exact", "wrong"}
    return {cell["case"] for cell in cells if cell["verdict"] == "wrong"}


@pytest.mark.quick
def test_runs_at_once_build_and_save_once_and_all_are_right(lone_project):
    lone_project.with_cases(SIX, **CASES)
    runs = [lone_project.start_crossload("run", "--json", f"{n}.json") for n in range(3)]
    outputs = "".join(finish(run, 1) for run in runs)
    assert outputs.count("building new") == outputs.count("saving: 0/") == 1
    for number in range(3):
        assert wrong_cases(lone_project, f"{number}.json") == {n for n in CASES if CASES[n]}
    lone_project.assert_no_process_is_left()


def test_two_projects_with_the_same_names_keep_their_own_verdicts(tmp_path):
    one, other = (Project(tmp_path / name, tmp_path / "store") for name in ("one", "other"))
    runs = [
        one.with_cases(TWO_ENVIRONMENTS, model="").start_crossload("run"),
        other.with_cases(TWO_ENVIRONMENTS, model=CHANGES_RATE).start_crossload("run"),
    ]
    assert "3 cells: 3 exact" in finish(runs[0])
    assert "3 cells: 3 wrong" in finish(runs[1], 1)


@pytest.mark.posix
def test_a_run_takes_over_from_the_killed_one_that_it_waited_for(lone_project, tmp_path):
    gate = Gate(tmp_path / "gate")
    first = lone_project.with_cases(held=gate.before("save")).start_crossload("run")
    gate.arrival()
    second = lone_project.start_crossload("run")
    assert "waiting for another run" in second.stdout.readline()
    first.kill()
    finish(first, -9)
    gate.open()
    finish(second)
    assert set(lone_project.verdicts().values()) == {"exact"}
    lone_project.assert_no_process_is_left(within=20)


def test_runs_that_find_the_same_damage_rebuild_once(lone_project):
    matrix = TWO_ENVIRONMENTS.replace("python =", 'packages = ["six==1.16.0"]\npython =')
    lone_project.with_cases(matrix, sound="import six").crossload("run")
    for file in lone_project.store.rglob("six.py"):
        file.unlink()
    runs = [lone_project.start_crossload("run") for _ in range(3)]
    outputs = "".join(map(finish, runs))
    assert outputs.count("building old") == outputs.count("building new") == 1


def test_tox_in_parallel_beside_a_run(lone_project):
    lone_project.with_cases(TWO_ENVIRONMENTS, **CASES).write(
        "tox.ini", "[tox]\nrequires = crossload"
    )
    tox = lone_project.start(sys.executable, "-m", "tox", "-p")
    wait_for(lone_project.store.exists)
    lone_project.crossload("run", "--json", "own.json", status=1)
    assert "36 cells: 18 exact, 18 wrong" in finish(tox, None)
    assert tox.returncode != 0
    assert wrong_cases(lone_project, "own.json") == {name for name in CASES if CASES[name]}
    lone_project.assert_no_process_is_left()
