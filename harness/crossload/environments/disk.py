"""Estimate the disk space that an install needs, from the file sizes that the index reports."""

import shutil
from pathlib import Path

from crossload.environments.locks import Pins
from crossload.environments.uv import run_uv
from crossload.errors import CrossloadError
from crossload.storage.own_folders import STORE_VARIABLE

_MEGABYTE = 10**6
#: Unpacked size over download size. Large binary wheels lie between 1.5 and 2.5.
_EXPANSION = 2


class Download(Pins):
    """The pins that an install would download, and about how many bytes they take unpacked."""

    def __init__(self, pins: Pins, download_size: int) -> None:
        super().__init__(pins)
        self.size = download_size * _EXPANSION


def check_room(name: str, needed: int, folder: Path, project: Path) -> None:
    """Refuse an install that would fill the disk of the store or of uv's cache."""
    cache = project / run_uv("cache", "dir", cwd=project).splitlines()[-1]
    for place in (folder, next(path for path in (cache, *cache.parents) if path.exists())):
        free = shutil.disk_usage(place).free
        if free < needed:
            raise CrossloadError(
                f"{name} needs about {format_size(needed)} of disk, and {place} has "
                f"{format_size(free)} free.",
                f"Free some with `crossload clean --all`, point {STORE_VARIABLE} and UV_CACHE_DIR "
                "at a larger disk, or install CPU builds in place of GPU builds.",
            )


def format_size(size: int) -> str:
    return f"{size / 10**9:.1f} GB" if size >= 10**9 else f"{size / _MEGABYTE:.1f} MB"
