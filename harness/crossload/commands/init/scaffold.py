"""`init`: write the files that a project needs, and keep those that it has."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from crossload.commands.init import tox_section, workflows
from crossload.commands.init.first_case import first_case
from crossload.commands.init.first_matrix import first_matrix, past_releases
from crossload.commands.init.project import (
    Project,
    relies_on_discovery,
    with_packages_named,
    would_ship_matrix,
)
from crossload.commands.init.source import EXAMPLE, InstallSource
from crossload.commands.init.team import Team
from crossload.commands.user_files.config import CONFIG_FILE, find_config
from crossload.environments.release_search import open_matrix
from crossload.errors import CrossloadError
from crossload.matrix.definition import DEFAULT_PATH, Matrix, parse_matrix
from crossload.progress import Progress
from crossload.storage import display, read_text
from crossload.storage.writing import edit_text


@dataclass
class _Changes:
    """Gathered before any is made, so that a mistake in the input leaves the project as it was."""

    #: A file's text, if it is edited; its new text, or None to keep it; and the line that says so.
    files: dict[Path, tuple[str | None, str | None, str]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def create(self, path: Path, text: str) -> None:
        if path.exists() or path.is_symlink():
            self.keep(path)
        else:
            self.files[path] = None, text, f"wrote   {display(path)}"

    def keep(self, path: Path) -> None:
        self.files[path] = None, None, f"kept    {display(path)}"

    def edit(self, path: Path, text: str, what: str) -> None:
        self.files[path] = read_text(path), text, f"edited  {display(path)}: {what}"

    def make(self) -> Iterator[str]:
        for path, (before, after, line) in self.files.items():
            if after is not None:
                edit_text(path, before, after)
            yield line


def set_up(
    project: Project,
    source: InstallSource,
    releases: int,
    packages: Sequence[str],
    progress: Progress,
) -> Iterator[str]:
    """Yield a line for each file, and then what the user must know."""
    changes = _Changes()
    cases_folder = (project.folder / DEFAULT_PATH).with_name("cases")
    # A project with cases of its own needs no example.
    case = None if any(cases_folder.glob("*.py")) else first_case(project)
    named = {re.split(r"[^\w.-]", package)[0] for package in packages}
    needed = [package for package in (case.packages if case else ()) if package not in named]
    matrix = _add_matrix(changes, project, releases, [*packages, *needed], progress)
    if case:
        changes.create(cases_folder / case.file, case.source)
        changes.notes.append(f"{display(cases_folder / case.file)} {case.remark}")
    else:
        changes.keep(cases_folder)
    _add_workflows(changes, project, matrix, source)
    _add_to_tox(changes, project, source)
    yield from changes.make()
    yield from _keep_installable(project)  # apart, as tox's settings may be in the same file
    yield from (f"\n{note}" for note in changes.notes)


def set_up_team(team: Team, source: InstallSource) -> Iterator[str]:
    changes = _Changes()
    config = find_config(team.folder)
    if config and config.folder == team.folder:
        changes.keep(config.path)
    else:
        config = None
        changes.create(team.folder / CONFIG_FILE, team.config())
    _add_files(
        changes, workflows.workflow_for_models(team.folder, team.watched(config), source), source
    )
    if not (team.lock or (config and config.defaults.requirements)):
        changes.notes.append(
            "The job will FAIL: there is no lock or requirements file to build its Python from. "
            f'Add one, and name it in {CONFIG_FILE} with requirements = "FILE".'
        )
    yield from changes.make()
    yield from (f"\n{note}" for note in changes.notes)


def _add_matrix(
    changes: _Changes, project: Project, count: int, packages: Sequence[str], progress: Progress
) -> Matrix:
    if (path := project.folder / DEFAULT_PATH).exists():
        changes.keep(path)
        return open_matrix(path, progress)
    try:
        releases = past_releases(project, count, progress)
    except CrossloadError as error:
        releases = []
        changes.notes.append(f"No past releases were added, because {error}")
    if releases:
        changes.notes.append(
            f"The writers are {project.name} {', '.join(r.version for r in releases)}, from your "
            "index. If that name is not yours there, remove them from the matrix before you run it."
        )
    if undated := [release.version for release in releases if not release.date]:
        changes.notes.append(
            f"The index gives no date for {', '.join(undated)}. Add `as-of` in the matrix, or "
            "they get today's dependencies, which may not work with them."
        )
    taken = tox_section.environment_names(tox_section.tox_file(project.folder))
    text = first_matrix(project, releases, packages, taken)
    changes.create(path, text)
    matrix = parse_matrix(path, text)
    if (tree := workflows.working_tree(matrix)) and tree.name != "dev":
        changes.notes.append(f"The working tree is `{tree.name}`, because tox has a `dev` already.")
    return matrix


def _add_workflows(
    changes: _Changes, project: Project, matrix: Matrix, source: InstallSource
) -> None:
    if not workflows.has_weekly_readers(matrix):
        changes.notes.append(
            "There is no weekly workflow. Add an environment with `lock = false` and the label "
            f'"{workflows.WEEKLY_LABEL}", give the writers that label, and run this again.'
        )
    _add_files(changes, workflows.workflows_for(project, matrix, source), source)


def _add_files(changes: _Changes, files: Iterable[tuple[Path, str]], source: InstallSource) -> None:
    lacks_source = False
    for path, text in files:
        changes.create(path, text)
        if path.is_file():
            text = read_text(path)
            if source.is_given and (changed := workflows.with_source(text, source)) != text:
                changes.edit(path, text := changed, "where crossload is installed from")
        lacks_source |= workflows.lacks_source(text)
    if lacks_source:
        changes.notes.append(
            "The workflows will FAIL: it is not known where CI can install crossload from, and "
            "its name on PyPI is not this project's. To say where, run\n"
            f"  crossload init --source {EXAMPLE}"
        )


def _add_to_tox(changes: _Changes, project: Project, source: InstallSource) -> None:
    path = tox_section.tox_file(project.folder)
    text = tox_section.with_requirement(path, source.for_tox, replace=source.is_given)
    is_local = not source.for_workflows
    # A path on this machine would break the project's own checks on every other.
    if text is None or (path.exists() and (is_local or text == read_text(path))):
        changes.keep(path)
    elif path.exists():
        changes.edit(path, text, "crossload is in tox's `requires`")
    elif source.for_tox:
        changes.create(path, text)
        if is_local:
            changes.notes.append(f"{display(path)} installs crossload from a path on this machine.")


def _keep_installable(project: Project) -> Iterator[str]:
    if would_ship_matrix(project):
        yield "\nsetuptools would ship matrix/ and golden_models/. Add them to its `exclude`."
    if not relies_on_discovery(project):
        return
    reason = "setuptools would take matrix/ for a package, and refuse to build"
    if text := with_packages_named(project):
        changes = _Changes()
        changes.edit(project.folder / "pyproject.toml", text, f"names the package, as {reason}")
        yield from changes.make()
    else:
        yield f"\nGive setup() its `packages` or `py_modules`: {reason}."
