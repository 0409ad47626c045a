"""Run a workflow file on this machine, as GitHub would: each job in a checkout of its own.

Every `run` step is the file's own or the action's, apart from the one that installs crossload. The
checkout, the cache and the artifacts are real clones, archives and copies, and `gh` is
tests/scripts/gh.py.
"""

import copy
import json
import os
import re
import shutil
import sys
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from support import REPOSITORY

_EXPRESSION = re.compile(r"\$\{\{ (.*?) }}")
_TOKEN = re.compile(r"'[^']*'|&&|\|\||!(?!=)|[a-z]+(?:\.[\w-]+)+")
_OPERATORS = {"&&": " and ", "||": " or ", "!": " not "}


@dataclass
class Run:
    #: For each job: "success", "failure" or "skipped".
    results: dict = field(default_factory=dict)
    log: str = ""
    summary: str = ""
    artifacts: Path = None

    @property
    def failed(self):
        return [job for job, result in self.results.items() if result == "failure"]


class Hub:
    """Hosts a project whose branch is `main`."""

    def __init__(self, project):
        self.project, self.folder = project, project.folder.parent / "hub"
        gh = project.write(
            "../hub/bin/gh",
            f'#!/bin/sh\nexec "{sys.executable}" "{REPOSITORY}/tests/scripts/gh.py" "$@"\n',
        )
        gh.chmod(0o755)
        self._store(
            {"runs": [], "labels": [], "issues": [], "pulls": [], "started": [], "enabled": []}
        )

    @property
    def state(self):
        return json.loads((self.folder / "state.json").read_text())

    def _store(self, state):
        (self.folder / "state.json").write_text(json.dumps(state))

    def run(self, workflow, event, ref="main", *, inputs=None, results=None):
        """`results` stands in for jobs that are not to be run."""
        path = self.project.folder / ".github/workflows" / workflow
        document = yaml.safe_load(path.read_text())
        assert event in document[True]  # YAML reads `on` as true
        number = len(self.state["runs"]) + 1
        run = Run(dict(results or {}), artifacts=self.folder / str(number))
        github = {
            "event_name": event,
            "ref_name": ref,
            "ref_type": "tag" if self.project.git("tag", "--list", ref) else "branch",
            "run_id": number,
            "repository": "a/b",
            "server_url": "hub:",
            "event": {"repository": {"default_branch": "main"}},
        }
        needs = {name: {"result": result} for name, result in run.results.items()}
        for name, job in document["jobs"].items():
            if name not in needs:
                permissions = job.get("permissions", document["permissions"])
                github["token"] = yaml.safe_dump(permissions)
                context = {"github": github, "inputs": inputs, "needs": needs}
                needs[name] = self._run_job(document, job, context, run)
                run.results[name] = needs[name]["result"]
        state = self.state
        state["runs"].append({"databaseId": number, "workflow": workflow})
        self._store(state)
        return run

    def _run_job(self, document, job, context, run):
        names = [job["needs"]] if isinstance(job.get("needs"), str) else job.get("needs", [])
        context["needs"] = {name: context["needs"][name] for name in names}
        is_sound = all(need["result"] == "success" for need in context["needs"].values())
        if not holds(job.get("if"), context, is_sound):
            return {"result": "skipped"}
        entries = _fill(job.get("strategy", {}).get("matrix", {}).get("include", [{}]), context)
        runners = [_Runner(self, document, {**context, "matrix": entry}, run) for entry in entries]
        are_sound = [runner.run(job["steps"]) for runner in runners]
        outputs = {k: _fill(v, runners[-1].context) for k, v in job.get("outputs", {}).items()}
        return {"result": "success" if all(are_sound) else "failure", "outputs": outputs}


class _Runner:
    def __init__(self, hub, document, context, run):
        self.hub, self.document, self.record = hub, document, run
        self.machine = copy.copy(hub.project)
        self.workspace, self.temp = hub.folder / "runner/work", hub.folder / "runner/temp"
        self.context = {**context, "steps": {}, "runner": {"temp": str(self.temp)}}
        self.action_folder = ""

    def run(self, steps):
        shutil.rmtree(self.workspace.parent, ignore_errors=True)
        self.workspace.mkdir(parents=True)
        self.temp.mkdir()
        return self._steps(steps)

    def _steps(self, steps):
        is_sound = True
        for step in steps:
            if step.get("id") == "install" or not holds(step.get("if"), self.context, is_sound):
                continue
            settings = {k: _fill(v, self.context) for k, v in step.get("with", {}).items()}
            if "run" in step:
                is_sound &= self._shell(step)
            elif step["uses"].startswith("./"):
                is_sound &= self._composite(step, settings)
            else:
                outputs = self._action(step["uses"].partition("@")[0], settings)
                self.context["steps"][step.get("id")] = {"outputs": outputs}
        return is_sound

    def _composite(self, step, settings):
        outer, self.action_folder = self.context, self.workspace / step["uses"]
        action = yaml.safe_load((self.action_folder / "action.yml").read_text())
        assert settings.keys() <= action["inputs"].keys()
        inputs = {name: one["default"] for name, one in action["inputs"].items()} | settings
        self.context = {**outer, "inputs": inputs, "steps": {}, "needs": None}
        is_sound = self._steps(action["runs"]["steps"])
        outputs = {k: _fill(one["value"], self.context) for k, one in action["outputs"].items()}
        self.context = outer
        outer["steps"][step.get("id")] = {"outputs": outputs}
        return is_sound

    def _shell(self, step):
        assert "${{" not in step["run"]  # a value must reach the shell as a variable
        output, summary = self.temp / "output", self.temp / "summary"
        for file in (output, summary):
            file.write_text("")
        given = {**self.document.get("env", {}), **step.get("env", {})}
        folders = [self.hub.folder / "bin", Path(sys.executable).parent, os.environ["PATH"]]
        variables = {
            **{name: str(_fill(value, self.context)) for name, value in given.items()},
            "GITHUB_OUTPUT": output,
            "GITHUB_STEP_SUMMARY": summary,
            "RUNNER_TEMP": self.temp,
            "GITHUB_REF_NAME": self.context["github"]["ref_name"],
            "GITHUB_REF_TYPE": self.context["github"]["ref_type"],
            "GITHUB_ACTION_PATH": self.action_folder,
            "PATH": os.pathsep.join(map(str, folders)),
        }
        settings = {**self.document.get("defaults", {}).get("run", {}), **step}
        self.machine.folder = self.workspace / _fill(
            settings.get("working-directory", ""), self.context
        )
        process = self.machine.start(
            "bash",
            "-e",
            *(["-o", "pipefail"] if "shell" in step else []),
            "-c",
            step["run"],
            CI="true",
            HUB=self.hub.folder,
            **variables,
        )
        self.record.log += f"$ {step['run']}\n{process.communicate()[0]}\n"
        self.record.summary += summary.read_text()
        outputs = dict(line.split("=", 1) for line in output.read_text().splitlines())
        self.context["steps"][step.get("id")] = {"outputs": outputs}
        return process.returncode == 0

    def _action(self, action, settings):
        artifacts, path = self.record.artifacts, self.workspace / settings.get("path", "")
        if action == "actions/checkout":
            ref = settings.get("ref", self.context["github"]["ref_name"])
            depth = [] if settings.get("fetch-depth") == 0 else ["--depth=1", "--no-tags"]
            origin = self.hub.project.folder.as_uri()
            self.hub.project.git("clone", *depth, "--branch", ref, origin, self.workspace)
        elif action == "actions/upload-artifact":
            hidden = None if settings.get("include-hidden-files") else shutil.ignore_patterns(".*")
            if path.exists():
                shutil.copytree(path, artifacts / settings["name"], ignore=hidden)
        elif action == "actions/download-artifact":
            assert "name" in settings or settings["merge-multiple"]
            pattern = settings.get("pattern")
            for artifact in artifacts.glob(pattern) if pattern else [artifacts / settings["name"]]:
                shutil.copytree(artifact, path, dirs_exist_ok=True)
        elif action.startswith("actions/cache/"):
            archive = self.hub.folder / f"{settings['key']}.tar"
            if action.endswith("save"):
                self.hub.project.execute("tar", "--posix", "-Pcf", archive, path)
            elif archive.exists():
                self.hub.project.execute("tar", "-Pxf", archive)
                return {"cache-hit": "true"}
        else:
            assert "/setup-" in action
        return {}


def holds(condition, context, is_sound):
    """Without a status function, a condition counts only while nothing has failed."""
    if condition is None:
        return is_sound
    always = "cancelled()" in condition or "failure()" in condition
    return (always or is_sound) and bool(_fill(condition, context, is_sound))


def _fill(value, context, is_sound=True):
    def look_up(token):
        if "." not in token[0] or token[0].startswith("'"):
            return _OPERATORS.get(token[0], token[0])
        found = context
        for key in token[0].split("."):
            found = (found or {}).get(key, "")
        return repr(found)

    def evaluate(expression):
        functions = {"fromJSON": json.loads, "cancelled": bool, "failure": lambda: not is_sound}
        return eval(_TOKEN.sub(look_up, expression).strip(), functions)

    if not isinstance(value, str):
        return value
    if len(parts := _EXPRESSION.split(value)) == 3 and not (parts[0] or parts[2]):
        return evaluate(parts[1])
    return _EXPRESSION.sub(lambda found: str(evaluate(found[1])), value)
