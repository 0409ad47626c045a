"""The workflows' own commands, run in a small project. Only installing and GitHub are left out."""

import json
import os
import re
import shutil
import sys
from pathlib import Path

import pytest
import yaml

from support import (
    CHANGES_RATE,
    LIBRARY,
    LIBRARY_CASE,
    ONE_ENVIRONMENT,
    PLAIN_MATRIX,
    REPOSITORY,
    publish,
)

OWN = REPOSITORY / ".github/workflows"
TEMPLATE = REPOSITORY / "harness/crossload/adoption/templates/workflow.yml"
ALL = [*sorted(OWN.glob("*.yml")), TEMPLATE]


def run_job(project, workflow, job, context, status=0):
    """Return what the job wrote as its outputs and as its summary."""
    document = yaml.safe_load(workflow.read_text())
    files = {
        name: project.write(f"../{name}", "") for name in ("GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY")
    }
    variables = {name: str(path) for name, path in files.items()}
    variables["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    steps = [
        s
        for s in document["jobs"][job]["steps"]
        if "run" in s and s.get("id") not in ("install", "pull-request")
    ]
    assert steps
    for step in steps:
        for name, value in step.get("env", {}).items():
            variables[name] = re.sub(
                r"\$\{\{ (\S+) }}", lambda found: str(context[found[1]]), value
            )
        project.execute("bash", "-e", "-c", step["run"], status=status, CI="true", **variables)
    return [path.read_text() for path in files.values()]


@pytest.mark.parametrize("workflow", [OWN / "scheduled.yml", TEMPLATE], ids=["own", "init"])
def test_the_scheduled_matrix(project, workflow):
    matrix = (PLAIN_MATRIX + ONE_ENVIRONMENT.replace("new", "next")).replace(
        "python =", 'labels = ["scheduled"]\npython ='
    )
    project.with_cases(matrix, sound="", changes=CHANGES_RATE).crossload("golden", "add", "old")
    outputs, _ = run_job(project, workflow, "plan", {})
    jobs = json.loads(outputs.removeprefix("jobs="))
    assert len(jobs) >= 3
    for job in jobs:
        run_job(
            project,
            workflow,
            "cells",
            {f"matrix.{key}": value for key, value in job.items()},
            status=1,
        )
    _, summary = run_job(project, workflow, "report", {}, status=1)
    assert "18 cells: 9 exact, 9 wrong" in summary
    assert "| saved in / loaded in | old | new | next |" in summary


def test_the_release_workflow_commits_golden_models_to_a_branch(project):
    for version in ("1.0", "1.1"):
        publish(project, version)
    project.write("matrix/matrix.toml", f'{ONE_ENVIRONMENT}packages = ["{LIBRARY}==1.0"]')
    project.write("matrix/cases/line.py", LIBRARY_CASE)
    for command in (["init"], ["add", "."], ["commit", "-m", "Add"]):
        project.git(*command)
    run_job(project, OWN / "release.yml", "golden", {"inputs.release": f"{LIBRARY}==1.1"})
    changed = project.git("show", "--name-only", "HEAD")
    assert "matrix/matrix.toml" in changed
    assert "golden_models/crossload_toy_library_1.1/line/files/model" in changed
    assert project.git("branch", "--show-current").strip() == f"golden/{LIBRARY}-1.1"


@pytest.mark.parametrize("workflow", ALL, ids=lambda path: path.name)
def test_only_the_release_job_may_write(workflow):
    document = yaml.safe_load(workflow.read_text())
    assert document["permissions"] == {"contents": "read"}
    raised = [name for name, job in document["jobs"].items() if "permissions" in job]
    assert raised == (["golden"] if workflow.name == "release.yml" else [])


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not on PATH")
def test_actionlint_finds_nothing(project):
    assert project.execute("actionlint", *ALL) == ""
