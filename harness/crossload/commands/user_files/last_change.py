"""Find the commit that last changed a model. Moving it is no change."""

import functools
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from crossload.environments.git import ask_git


class LastChange(NamedTuple):
    repository: Path
    commit: str
    #: The model's path in that commit.
    path: str
    #: Whether the commit only seems to add it, as a shallow clone's first does.
    is_cut_off: bool


def last_change_of(model: Path) -> LastChange | None:
    """Return None for a model that is not committed as it is."""
    model = model.resolve()
    repository = next((folder for folder in model.parents if (folder / ".git").exists()), None)
    if repository is None:
        return None
    path = model.relative_to(repository).as_posix()
    if path in _edited(repository, _folder_of(path)):
        return None
    start = "HEAD"
    while commit := _last_commits(repository, start, _folder_of(path)).get(path):
        if path not in (moves := _moves_in(repository, commit)):
            return LastChange(repository, commit, path, commit in _shallow_commits(repository))
        start, path = f"{commit}^", moves[path]
    return None


def _folder_of(path: str) -> str:
    return str(PurePosixPath(path).parent)


def _with_folders(path: str) -> list[str]:
    """A model may be a folder, which changes with any of its files."""
    return [path, *map(str, PurePosixPath(path).parents)]


def _paths_from(repository: Path, *arguments: str) -> list[str]:
    return [
        one for one in ask_git(repository, "--literal-pathspecs", *arguments).split("\0") if one
    ]


@functools.lru_cache(maxsize=256)
def _edited(repository: Path, folder: str) -> set[str]:
    paths = _paths_from(
        repository, "status", "--porcelain", "-z", "--no-renames", "-uno", "--", folder
    )
    return {one for entry in paths for one in _with_folders(entry[3:])}


@functools.lru_cache(maxsize=256)
def _last_commits(repository: Path, start: str, folder: str) -> dict[str, str]:
    """One walk of the history serves all the files of a folder."""
    options = (
        "-z",
        "--format=%x01%H",
        "--name-only",
        "--no-renames",
        "--no-show-signature",
        "--root",
    )
    found: dict[str, str] = {}
    commit = ""
    for entry in _paths_from(repository, "log", *options, start, "--", folder):
        if entry.startswith("\x01"):
            commit = entry[1:]
        else:
            for path in _with_folders(entry.removeprefix("\n")):
                found.setdefault(path, commit)
    return found


@functools.lru_cache(maxsize=1024)
def _moves_in(repository: Path, commit: str) -> dict[str, str]:
    """The old path of each file or folder that the commit moved unchanged, by its new one."""
    options = ("-r", "-t", "-z", "--no-commit-id", "--name-status", "-M100%", "--diff-filter=R")
    entries = _paths_from(repository, "diff-tree", *options, commit)
    return dict(zip(entries[2::3], entries[1::3], strict=True))


@functools.lru_cache(maxsize=16)
def _shallow_commits(repository: Path) -> set[str]:
    listing = repository / ask_git(repository, "rev-parse", "--git-path", "shallow")
    return set(listing.read_text("ascii").split()) if listing.is_file() else set()
