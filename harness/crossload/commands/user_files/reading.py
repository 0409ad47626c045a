"""Identify each file that was found, and the models in each archive."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from crossload.commands.user_files import archives
from crossload.commands.user_files.discovery import FoundFile, FoundFiles, find_in_archive
from crossload.commands.user_files.models import Alike, UserModel
from crossload.portable.errors import UNRECOGNIZED, LoadError, Unreadable
from crossload.portable.formats import containers
from crossload.portable.side_files import side_paths
from crossload.progress import Progress
from crossload.results import Ignored


class Files(NamedTuple):
    models: list[UserModel]
    #: The possible models that no library took, and why.
    unread: dict[FoundFile, Unreadable]


def read_all(
    inventory: FoundFiles,
    read: Callable[[FoundFile], UserModel],
    scratch: Callable[[], Path],
    progress: Progress,
) -> Files:
    files, alike = Files([], {}), Alike()

    def add(found: FoundFile) -> None:
        problem = found.problem
        try:
            if not problem:
                files.models.append(alike.share(read(found)))
        except LoadError as error:
            text = error.problem.removeprefix(f"{found.path}: ").removesuffix(".")
            problem = Unreadable(text, error.next_step)
            problem.kind = error.kind
        try:
            is_archive = problem and _is_archive(found, problem)
            inner = find_in_archive(found, scratch(), inventory) if is_archive else []
        except Unreadable as error:
            inner, problem = [], error
        files.unread.update({found: problem} if problem and not inner else {})
        for member in inner:
            add(member)

    with progress.step("looking at the files", total=len(inventory.files)) as advance:
        for found in inventory.files:
            add(found)
            advance(found.name)
    return _without_side_files(files, inventory)


def _is_archive(found: FoundFile, problem: Unreadable) -> bool:
    """A zip that a plugin refuses is a model, and its parts must not pass in its place."""
    if found.problem or found.archive:
        return False
    if archives.is_zip(found.path):
        return problem.kind == UNRECOGNIZED or bool(containers.only_member_of(found.path))
    return archives.is_tar(found.path)


def _without_side_files(files: Files, inventory: FoundFiles) -> Files:
    owners = {p: m.name for m in files.models for p in side_paths(m.path, m.identity.side_files)}
    for one in (*files.models, *files.unread):
        if isinstance(one, UserModel | FoundFile) and one.path in owners:
            inventory.ignored.append(Ignored(one.name, f"part of {owners[one.path]}"))
    return Files(
        [model for model in files.models if model.path not in owners],
        {found: why for found, why in files.unread.items() if found.path not in owners},
    )
