"""Stands in for GitHub's `gh`, for the few uses that the workflows make of it.

The repository's issues, pull requests and past runs are in the folder that HUB names.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

parser = argparse.ArgumentParser(allow_abbrev=False)
parser.add_argument("words", nargs="+")
for flag in [
    "app",
    "body",
    "body-file",
    "branch",
    "comment",
    "dir",
    "jq",
    "json",
    "label",
    "limit",
    "name",
    "status",
    "title",
]:
    parser.add_argument(f"--{flag}")
for flag in ("--workflow", "--method", "--ref"):
    parser.add_argument(flag)
parser.add_argument("--force", action="store_true")
given = parser.parse_intermixed_args()
command, target = " ".join(given.words[:2]), "".join(given.words[2:])

hub = Path(os.environ["HUB"])
state = json.loads((hub / "state.json").read_text())
scope = {"issue": "issues: write", "label": "issues: write", "pr": "pull-requests: write"}
scope.update(run="actions: read", auth="contents: write")
scope.update(api="actions: write", workflow="actions: write")
if scope[given.words[0]] not in os.environ.get("GH_TOKEN", ""):
    sys.exit(f"{command}: the token lacks {scope[given.words[0]]}")


def show(rows):
    fields = [{given.json: row[given.json]} for row in rows]
    subprocess.run(["jq", "-r", given.jq], input=json.dumps(fields).encode(), check=True)


if command == "run list":
    show([run for run in state["runs"][::-1] if run["workflow"] == given.workflow])
elif command == "run download":
    if not (hub / target / given.name).exists():
        sys.exit("no valid artifacts found to download")
    shutil.copytree(hub / target / given.name, given.dir)
elif command == "label create":
    state["labels"].append(target)
elif command == "issue list":
    show([issue for issue in state["issues"] if issue["open"] and issue["label"] == given.label])
elif command == "issue create":
    assert given.label in state["labels"]
    body, number = Path(given.body_file).read_text(), len(state["issues"]) + 1
    state["issues"].append({"number": number, "open": True, "label": given.label, "body": body})
elif command == "issue edit":
    state["issues"][int(target) - 1]["body"] = Path(given.body_file).read_text()
elif command == "issue close":
    state["issues"][int(target) - 1]["open"] = False
elif command == "pr create":
    branch = subprocess.check_output(["git", "branch", "--show-current"]).decode().strip()
    state["pulls"].append({"branch": branch, "title": given.title})
elif command == "workflow run":
    state["started"].append([target, given.ref])
elif given.words[0] == "api" and given.method == "PUT" and command.endswith("/enable"):
    state["enabled"].append(command.split("/")[-2])
elif command != "auth setup-git":
    sys.exit(f"unknown command: {command}")
(hub / "state.json").write_text(json.dumps(state))
