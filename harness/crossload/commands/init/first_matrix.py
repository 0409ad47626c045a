"""A project's first matrix: past releases, the working tree, and two unlocked readers."""

import itertools
import json
from collections.abc import Collection, Sequence

from crossload.commands.init.first_case import fill
from crossload.commands.init.project import Project
from crossload.commands.init.workflows import WEEKLY_LABEL
from crossload.environments.release_search import find_releases
from crossload.errors import BadInput
from crossload.matrix.release_lists import Release, ReleaseQuery
from crossload.progress import Progress


def past_releases(project: Project, count: int, progress: Progress) -> list[Release]:
    """The last release of each of the latest minor series, oldest first."""
    if not count:
        return []
    limit = f"<={project.version.public}" if project.version else ""
    query = ReleaseQuery(f"{project.name}{limit}", each="minor", last=count)
    try:
        found = find_releases(query, project.folder, progress, prefer=project.python)
    except BadInput:  # it has never been published
        return []
    return [release for release in found if release.python]


def first_matrix(
    project: Project, releases: list[Release], packages: Sequence[str], taken: Collection[str]
) -> str:
    """`packages` go into every environment. `taken` are the names that tox already has."""
    options = itertools.chain(["dev"], (f"tree{number or ''}" for number in itertools.count()))
    tree = next(n for n in options if not {n, f"{n}_latest", f"{n}_pre"} & {*taken})
    entries = []
    for release in releases:
        series = ".".join(release.version.split("!")[-1].split(".")[:2])
        entries.append(
            fill(
                "past_release.toml",
                NAME=f"{project.name.replace('-', '_')}_{series}",
                PYTHON=str(release.python),
                PACKAGES=json.dumps([f"{project.name}=={release.version}", *packages]),
                DATE=f"as-of = {release.date}\n" if release.date else "",
                LABEL=WEEKLY_LABEL,
            )
        )
    return fill(
        "matrix.toml",
        TREE=tree,
        PYTHON=project.python,
        PACKAGES=json.dumps(["..", *packages]),
        RELEASES="".join(f"{entry}\n" for entry in entries),
        LABEL=WEEKLY_LABEL,
    )
