"""`clean`: free disk space, keeping whatever another run is using."""

from dataclasses import dataclass, field

from crossload.environments import store
from crossload.environments.git import git_folder
from crossload.environments.interpreters import remove_downloaded_pythons
from crossload.environments.uv import clean_downloads
from crossload.matrix.definition import Matrix
from crossload.storage.own_folders import cache_folder, remove_entries, store_folder
from crossload.storage.temporary import remove_abandoned

_CACHES = (
    *("entries", "saves", "receipts", "inputs", "last"),
    *("interpreters", "packages", "readers", "releases", "verified"),
)


@dataclass
class Cleaned:
    removed: int = 0
    left: list[str] = field(default_factory=list)


def clean(matrix: Matrix | None, *, environments: bool) -> Cleaned:
    """Remove the cache and the matrix's environments; without a matrix, every project's."""
    cleaned = Cleaned()
    if remove_abandoned(store_folder() / "scratch"):
        cleaned.left.append("the cache, which another run is using")
    else:
        for folder in (*cache_folder().glob("entries/??"), *map(cache_folder().joinpath, _CACHES)):
            remove_entries(folder)
    if not environments:
        return cleaned
    packages: set[str] = set()
    for folder in store.folders_of(matrix) if matrix else store.built_folders():
        installed = store.packages_in(folder)
        if store.remove(folder):
            cleaned.removed += 1
            packages.update(installed)
        else:
            cleaned.left.append(f"{folder}, which another run is using")
    if not store.built_folders():
        remove_downloaded_pythons()
        for name in ("mirrors", "wheels"):
            remove_entries(git_folder() / name)
    # Environments are hard links into uv's cache, so the space comes back only when both are gone.
    packages.difference_update(*map(store.packages_in, store.built_folders()))
    if packages and not clean_downloads(packages):
        cleaned.left.append("their downloads in uv's cache, which is in use; try `uv cache prune`")
    return cleaned
