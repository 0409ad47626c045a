"""Whether an install will fit, and how much a folder holds."""

import os
import shutil
from pathlib import Path

from crossload.environments.locks import Pins
from crossload.environments.uv import run_uv
from crossload.errors import CrossloadError
from crossload.storage import STORE_VARIABLE

_MEGABYTE = 10**6
#: Rough unpacked sizes in megabytes, on the high side, by the start of a package's name.
_LARGE_PACKAGES = {"torch": 1900, "tensorflow": 1500, "triton": 700, "nvidia-": 230, "jaxlib": 300}
_OTHER_PACKAGE = 15


def check_room(name: str, pins: Pins, folder: Path, already_built: list[Pins]) -> None:
    """Refuse an install that would fill the disk. What another environment has is only linked."""
    needed = size_of(new_among(pins, already_built))
    cache = Path(run_uv("cache", "dir").splitlines()[-1])
    for place in (folder, next(path for path in (cache, *cache.parents) if path.exists())):
        free = shutil.disk_usage(place).free
        if free < needed:
            raise CrossloadError(
                f"{name} needs about {format_size(needed)} of disk, and {place} has "
                f"{format_size(free)} free.",
                f"Free some with `crossload clean --all`, point {STORE_VARIABLE} and UV_CACHE_DIR "
                "at a larger disk, or set UV_TORCH_BACKEND=cpu for a smaller torch.",
            )


def is_large(package: str) -> bool:
    return _size_of(package) > 1000 * _MEGABYTE


def is_companion(package: str) -> bool:
    """One that only comes with a GPU build of something else."""
    return package.startswith(("nvidia-", "cuda-", "triton"))


def new_among(pins: Pins, already_built: list[Pins]) -> Pins:
    present = {(name, v.partition("+")[0]) for built in already_built for name, v in built.items()}
    return {name: version for name, version in pins.items() if (name, version) not in present}


def size_of(pins: Pins) -> int:
    return sum(map(_size_of, pins))


def _size_of(package: str) -> int:
    if os.environ.get("UV_TORCH_BACKEND") == "cpu" and is_companion(package):
        return 0
    sizes = (size for start, size in _LARGE_PACKAGES.items() if package.startswith(start))
    return next(sizes, _OTHER_PACKAGE) * _MEGABYTE


def format_size(size: int) -> str:
    return f"{size / 10**9:.1f} GB" if size >= 10**9 else f"{size / _MEGABYTE:.1f} MB"
