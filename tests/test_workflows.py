"""This project's workflows, and what holds for those that `init` writes too.

tests/test_year.py runs the latter.
"""

import re

import pytest
import yaml

from crossload.matrix import shards
from crossload.matrix.definition import read_matrix
from crossload.matrix.plan import Plan, Selection
from support import (
    CHANGES_RATE,
    LIBRARY,
    LIBRARY_CASE,
    ONE_ENVIRONMENT,
    REPOSITORY,
    TWO_ENVIRONMENTS,
    publish,
    write_library,
)
from workflow_runner import Hub, holds

OWN = REPOSITORY / ".github/workflows"
TEMPLATES = REPOSITORY / "harness/crossload/commands/init/templates"
ACTION = yaml.safe_load((REPOSITORY / "action.yml").read_text())
ALL = pytest.mark.parametrize(
    "document",
    [
        pytest.param(
            yaml.safe_load(re.sub("@(INPUTS|DEPTH|PATHS)@", "", path.read_text())),
            id=f"{path.parent.name}/{path.name}",
        )
        for folder in (OWN, TEMPLATES)
        for path in sorted(folder.glob("*.yml"))
        if path.name != "action.yml"
    ],
)


def hosted(project):
    project.copy(OWN, ".github/workflows")
    for command in (["init", "-b", "main"], ["add", "."], ["commit", "-m", "Add"]):
        project.git(*command)
    return Hub(project)


@pytest.mark.integration
@pytest.mark.linux
@pytest.mark.tools("jq")
def test_the_scheduled_workflow_keeps_one_issue(project):
    labels = yaml.safe_load((OWN / "scheduled.yml").read_text())["env"]["LABELS"].split(",")
    matrix = TWO_ENVIRONMENTS.replace("python =", f"labels = {labels}\npython =")
    project.with_cases(matrix, sound="", changes=CHANGES_RATE).crossload("golden", "add", "old")
    hub = hosted(project)

    own_tests = ("sweep-plan", "sweep", "newest")

    def week(sweep):
        return hub.run("scheduled.yml", "schedule", results=dict.fromkeys(own_tests, sweep))

    run = week("failure")
    assert "10 cells: 5 exact, 5 wrong" in run.summary, run.log
    (issue,) = hub.state["issues"]
    assert "fields differ: rate" in issue["body"]
    assert "The sweep tests did not pass." in issue["body"]
    assert "The tests fail with the newest dependencies." in issue["body"]

    project.write("matrix/cases/models.py", "not Python (")
    project.git("commit", "-am", "Break the plan")
    assert week("success").failed == ["plan", "report"]
    (issue,) = hub.state["issues"]
    assert issue["body"].startswith("The run did not finish.")
    assert "sweep" not in issue["body"]
    assert hub.state["enabled"] == ["scheduled.yml"] * 2


@pytest.mark.integration
@pytest.mark.linux
def test_the_release_workflow_opens_a_pull_request_with_golden_models(project):
    for version in ("1.0", "1.1"):
        publish(project, version)
    project.write("matrix/matrix.toml", f'{ONE_ENVIRONMENT}packages = ["{LIBRARY}==1.0"]')
    project.write("matrix/cases/line.py", LIBRARY_CASE)
    hub = hosted(project)
    run = hub.run("release.yml", "workflow_dispatch", inputs={"release": f"{LIBRARY}==1.1"})
    assert not run.failed, run.log
    (pull,) = hub.state["pulls"]
    assert pull["branch"] == f"golden/{LIBRARY}-1.1"
    changed = project.git("show", "--name-only", pull["branch"])
    assert "matrix/matrix.toml" in changed
    assert "golden_models/crossload_toy_library_1.1/line/files/model" in changed


@pytest.mark.integration
def test_no_scheduled_job_builds_more_environments_than_a_runner_holds():
    """Eight, at 1.5 GB each with the CPU build of torch, leave room in 14 GB."""
    text = (OWN / "scheduled.yml").read_text()
    labels = tuple(yaml.safe_load(text)["env"]["LABELS"].split(","))
    cells = Plan(read_matrix(REPOSITORY / "matrix/matrix.toml")).select(Selection(labels=labels))
    jobs = shards.as_jobs(cells, int(re.search(r"--shards (\d+)", text)[1]))
    assert max(len(job["environments"].split()) for job in jobs) <= 8


@ALL
def test_a_job_that_may_write_runs_no_code_under_test(document):
    assert document["permissions"] == {"contents": "read"}
    for job in document["jobs"].values():
        if "write" in job.get("permissions", {}).values():
            tasks = [
                step["with"]["task"] for step in job["steps"] if step.get("uses") == "@ACTION@"
            ]
            steps = [
                step
                for task in tasks
                for step in ACTION["runs"]["steps"]
                if holds(step["if"], {"inputs": {"task": task}, "steps": {}}, is_sound=True)
            ]
            commands = "\n".join(step.get("run", "") for step in (*job["steps"], *steps))
            assert "gh " in commands
            assert not re.search(r"(^\s*|\$\()(crossload|uvx?|tox|python) ", commands, re.M)


def test_every_job_takes_the_cpu_build_of_torch():
    steps = [
        s for s in ACTION["runs"]["steps"] if re.search(r"^crossload ", s.get("run", ""), re.M)
    ]
    assert len(steps) == 4
    for holder in (*steps, *(yaml.safe_load(path.read_text()) for path in OWN.glob("*.yml"))):
        assert holder["env"]["UV_TORCH_BACKEND"] == "cpu"


@ALL
def test_every_job_has_a_time_limit(document):
    assert all("timeout-minutes" in job for job in document["jobs"].values())


def test_init_copies_the_action_that_the_repository_offers():
    assert (TEMPLATES / "action.yml").read_text() == (REPOSITORY / "action.yml").read_text()


def test_each_action_has_one_version_everywhere():
    texts = [path.read_text() for path in (*OWN.glob("*.yml"), *TEMPLATES.glob("*.yml"))]
    used = {pair for text in texts for pair in re.findall(r"uses: (\S+)@(.*)", text)}
    assert len(used) == len(dict(used)) > 0


def test_the_quick_tests_run_on_each_system():
    job = yaml.safe_load((OWN / "tests.yml").read_text())["jobs"]["quick"]
    systems = {entry["os"].partition("-")[0] for entry in job["strategy"]["matrix"]["include"]}
    assert systems == {"ubuntu", "windows", "macos"}
    assert job["steps"][-1]["run"].endswith("tox -e test")


def test_the_parts_of_the_integration_tests_leave_nothing_out():
    job = yaml.safe_load((OWN / "tests.yml").read_text())["jobs"]["integration"]
    *named, others = [entry["tests"] for entry in job["strategy"]["matrix"]["include"]]
    assert others.split() == [f"--ignore={path}" for path in named]
    assert all((REPOSITORY / path).exists() for path in named)


@pytest.mark.integration
@pytest.mark.tools("actionlint", "zizmor")
def test_actionlint_and_zizmor_find_nothing(project):
    write_library(project, "1.0")
    project.crossload("init", "--releases", "0", "--source", "git+file:///sources/crossload@v1")
    files = [*OWN.glob("*.yml"), *project.folder.glob(".github/workflows/*.yml")]
    assert len(files) == 6
    project.git("init")  # actionlint checks the inputs of an action that it finds in the repository
    assert project.execute("actionlint", *files) == ""
    project.crossload("init", "--source", f"git+https://github.com/a/crossload@{'1a' * 20}")
    files.append(REPOSITORY / "action.yml")
    assert "No findings" in project.execute("zizmor", "--offline", "--pedantic", *files)
