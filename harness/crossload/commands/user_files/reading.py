"""Identify each file that was found, and the models in each archive."""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from crossload.commands.records.file import BadRecord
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
    chosen: Sequence[FoundFile],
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
        except BadRecord as error:
            files.unread[found] = error
            return
        try:
            is_archive = problem and _is_archive(found, problem)
            inner = find_in_archive(found, scratch(), inventory) if is_archive else []
        except Unreadable as error:
            inner, problem = [], error
        files.unread.update({found: problem} if problem and not inner else {})
        for member in inner:
            add(member)

    with progress.step("looking at the files", total=len(chosen)) as advance:
        for found in chosen:
            add(found)
            advance(found.name)
    owners = _side_files_of(files.models)
    if len(chosen) < len(inventory.files):
        owners.update(_owners_elsewhere(files, inventory, read))
    return _without(owners, files, inventory)


def _is_archive(found: FoundFile, problem: Unreadable) -> bool:
    """A zip that a plugin refuses is a model, and its parts must not pass in its place."""
    if found.problem or found.archive:
        return False
    if archives.is_zip(found.path):
        return problem.kind == UNRECOGNIZED or bool(containers.only_member_of(found.path))
    return archives.is_tar(found.path)


def _side_files_of(models: Iterable[UserModel]) -> dict[Path, str]:
    return {path: m.name for m in models for path in side_paths(m.path, m.identity.side_files)}


def _owners_elsewhere(
    files: Files, inventory: FoundFiles, read: Callable[[FoundFile], UserModel]
) -> Iterator[tuple[Path, str]]:
    """A side file's model may be in another part of the run. Few files can be side files."""

    def models_among(neighbours: Iterable[FoundFile]) -> Iterator[UserModel]:
        for one in neighbours:
            with contextlib.suppress(LoadError, Unreadable):
                yield from () if one.problem else [read(one)]

    def extends_a_name(path: Path) -> bool:
        ends = (at for at, letter in enumerate(path.name) if at and letter == ".")
        return any(path.with_name(path.name[:at]).is_file() for at in ends)

    suspects = [m.path for m in files.models if extends_a_name(m.path)]
    suspects += [found.path for found, why in files.unread.items() if why.kind == UNRECOGNIZED]
    suspects += filter(extends_a_name, (found.path for found in files.unread))
    for folder in {path.parent for path in suspects}:
        if folder not in inventory.side_files:
            beside = (one for one in inventory.files if one.path.parent == folder)
            inventory.side_files[folder] = _side_files_of(models_among(beside))
        yield from inventory.side_files[folder].items()


def _without(owners: Mapping[Path, str], files: Files, inventory: FoundFiles) -> Files:
    for one in (*files.models, *files.unread):
        if isinstance(one, UserModel | FoundFile) and one.path in owners:
            inventory.ignored.append(Ignored(one.name, f"part of {owners[one.path]}"))
    return Files(
        [model for model in files.models if model.path not in owners],
        {found: why for found, why in files.unread.items() if found.path not in owners},
    )
