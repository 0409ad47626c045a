"""Verify installed files against the hashes in each package's RECORD.

An installed file is a hard link into uv's cache, so damage to one environment reaches the next.
"""

import base64
import contextlib
import csv
import hashlib
import os
from collections import defaultdict
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from crossload.environments.installed import site_packages
from crossload.environments.uv import clean_downloads
from crossload.progress import Progress
from crossload.storage import digest
from crossload.storage.own_folders import cache_folder

T = TypeVar("T")

#: Larger files are read once for all the environments that link to them.
_LARGE_FILE = 10**6


def install_verified(folder: Path, install: Callable[..., T], progress: Progress) -> T:
    """`install` fills the environment, and passes any arguments on to `uv pip install`."""
    # What an environment already has was verified when it came, and is watched by its own listing.
    kept = {record: record.stat().st_ctime_ns for record in _records(folder)}
    installed = install()
    if damaged := damaged_packages(folder, kept):
        progress.note(f"{', '.join(damaged)}: files do not match their hashes; downloading again")
        # What then still differs was published so, since uv checks each download.
        installed = install("--no-cache", *(f"--reinstall-package={name}" for name in damaged))
        if mended := set(damaged).difference(damaged_packages(folder, kept)):
            clean_downloads(mended)
    return installed


def _records(folder: Path) -> list[Path]:
    return [record for site in site_packages(folder) for record in site.glob("*.dist-info/RECORD")]


def damaged_packages(folder: Path, kept: Mapping[Path, int]) -> list[str]:
    # Several packages may ship one file, and any of them may have been installed last.
    hashes: dict[str, dict[str, str]] = defaultdict(dict)
    for record in _records(folder):
        package, site = record.parent.name.partition("-")[0], record.parent.parent
        is_new = kept.get(record) != record.stat().st_ctime_ns
        for name, expected, *_ in _rows(record) if is_new else ():
            # Some releases edited METADATA after they had hashed it, and Python rewrites .pyc.
            if "=" in expected and not name.endswith((".dist-info/METADATA", ".pyc")):
                hashes[os.path.join(site, name)][package] = expected
    verified = cache_folder() / "verified"
    verified.mkdir(parents=True, exist_ok=True)

    def blame(path: str) -> list[str]:
        is_intact = any(_matches(path, expected, verified) for expected in hashes[path].values())
        return [] if is_intact else list(hashes[path])

    with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as threads:
        return sorted({package for found in threads.map(blame, hashes) for package in found})


def _rows(record: Path) -> list[list[str]]:
    lines = record.read_text("utf-8", "replace").splitlines()
    return [row for row in csv.reader(lines) if len(row) > 1]


def _matches(path: str, expected: str, verified: Path) -> bool:
    algorithm, _, value = expected.partition("=")
    if algorithm not in hashlib.algorithms_available:
        return True
    try:
        with open(path, "rb", buffering=0) as file:
            status, mark = os.fstat(file.fileno()), None
            if status.st_size > _LARGE_FILE:
                identity = status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns
                if (mark := verified / digest(identity, expected)).exists():
                    return True
            found = hashlib.file_digest(file, algorithm).digest()
    except OSError:
        return False
    is_intact = value.rstrip("=") in (
        base64.urlsafe_b64encode(found).decode().rstrip("="),
        found.hex(),
    )
    if is_intact and mark:
        with contextlib.suppress(OSError):
            mark.touch()
    return is_intact
