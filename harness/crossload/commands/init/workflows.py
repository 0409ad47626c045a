"""The GitHub workflows of a project: for each change, each week and each release."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from crossload.commands.init.first_case import fill
from crossload.commands.init.project import Project, takes_version_from_git
from crossload.commands.init.source import InstallSource
from crossload.environments.git import ask_git
from crossload.matrix.definition import Matrix
from crossload.matrix.environment import Environment

WEEKLY_LABEL = "scheduled"
_COPY = "./.github/actions/crossload"
_ACTION_LINE = re.compile(r"uses: \S+(?= # crossload$)", re.MULTILINE)
_SOURCE_LINE = re.compile(r'^(\s*CROSSLOAD: )"(.*)"$', re.MULTILINE)


def workflows_for(
    project: Project, matrix: Matrix, source: InstallSource
) -> Iterator[tuple[Path, str]]:
    """Leave out one that the matrix gives nothing to do, which may be the user's own."""
    top = _repository(project.folder)
    stem = "crossload" if top == project.folder else f"crossload-{project.name}"
    tree, below = working_tree(matrix), json.dumps(project.folder.relative_to(top).as_posix())
    values = {
        "STEM": stem,
        "ACTION": source.action or _COPY,
        "INPUTS": "" if top == project.folder else f", name: {stem}, working-directory: {below}",
        "DEPTH": ", fetch-depth: 0" if takes_version_from_git(project) else "",
        "LABEL": WEEKLY_LABEL,
        "TREE": tree.name if tree else "",
    }
    if not source.action:  # GitHub takes an action only from itself, or from the checkout
        yield top / _COPY / "action.yml", with_source(fill("action.yml"), source)
    folder = top / ".github" / "workflows"
    yield folder / f"{stem}.yml", fill("workflow.yml", **values)
    if has_weekly_readers(matrix):
        yield folder / f"{stem}-weekly.yml", fill("weekly.yml", **values)
    if tree:
        yield folder / f"{stem}-release.yml", fill("release.yml", **values)


def workflow_for_models(
    folder: Path, watched: list[str], source: InstallSource
) -> Iterator[tuple[Path, str]]:
    top = _repository(folder)
    below = folder.relative_to(top)
    stem = "-".join(["crossload", *(re.sub(r"\W", "_", part) for part in below.parts)])
    workflow = Path(".github", "workflows", f"{stem}.yml")
    paths = [*((below / pattern).as_posix() for pattern in watched), workflow.as_posix()]
    inputs = f", name: {stem}, working-directory: {json.dumps(below.as_posix())}"
    if not source.action:
        yield top / _COPY / "action.yml", with_source(fill("action.yml"), source)
    values = {
        "STEM": stem,
        "ACTION": source.action or _COPY,
        "INPUTS": inputs if below.parts else "",
    }
    yield top / workflow, fill("models.yml", **values, PATHS=json.dumps(paths))


def working_tree(matrix: Matrix) -> Environment | None:
    trees = (e for e in matrix.environments if e.local_packages and e.is_locked and e.is_writer)
    return next(trees, None)


def has_weekly_readers(matrix: Matrix) -> bool:
    return any(not e.is_locked and WEEKLY_LABEL in e.labels for e in matrix.environments)


def with_source(text: str, source: InstallSource) -> str:
    """For a workflow, or the copy of the action."""
    text = _ACTION_LINE.sub(lambda line: f'uses: "{source.action or _COPY}"', text)
    return _SOURCE_LINE.sub(lambda line: f'{line[1]}"{source.for_workflows}"', text)


def lacks_source(workflow: str) -> bool:
    return any(not value for _, value in _SOURCE_LINE.findall(workflow))


def _repository(folder: Path) -> Path:
    """GitHub reads workflows only at the top. An untracked project merely lies below one."""
    if not ask_git(folder, "ls-files"):
        return folder
    return next((above for above in (folder, *folder.parents) if (above / ".git").exists()), folder)
