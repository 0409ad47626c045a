"""`clean`: free disk space, keeping whatever another run is using."""

import os
import shutil
from dataclasses import dataclass, field

from crossload.environments import store
from crossload.environments.git import git_folder
from crossload.environments.uv import UvFailed, run_uv
from crossload.matrix.definition import Matrix
from crossload.running.cache import cache_folder
from crossload.running.scratch import remove_abandoned
from crossload.storage import store_folder


@dataclass
class Cleaned:
    removed: int = 0
    left: list[str] = field(default_factory=list)


def clean(matrix: Matrix | None, *, environments: bool) -> Cleaned:
    """Remove the cache and the matrix's environments; without a matrix, every project's."""
    cleaned = Cleaned()
    if remove_abandoned():
        cleaned.left.append("the cache, which another run is using")
    else:
        shutil.rmtree(cache_folder(), ignore_errors=True)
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
        shutil.rmtree(store_folder() / "pythons", ignore_errors=True)
        shutil.rmtree(git_folder(), ignore_errors=True)
    # Environments are hard links into uv's cache, so the space comes back only when both are gone.
    packages.difference_update(*map(store.packages_in, store.built_folders()))
    if packages:
        os.environ.setdefault("UV_LOCK_TIMEOUT", "5")
        try:
            run_uv("cache", "clean", *sorted(packages))
        except UvFailed:
            cleaned.left.append(
                "their downloads in uv's cache, which is in use; try `uv cache prune`"
            )
    return cleaned
