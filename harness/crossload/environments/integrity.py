"""Check that a built environment still has the files that were installed into it."""

import os
from pathlib import Path

import msgspec

from crossload.storage import named_files_below
from crossload.storage.writing import write_atomically

_LISTING_FILE = "files.json"


def record_files(folder: Path) -> None:
    listing = {
        name: _signature(path)
        for name, path in named_files_below(folder)
        if "/" in name or name == "pyvenv.cfg"  # the other files at the top are the store's own
    }
    write_atomically(folder / _LISTING_FILE, msgspec.json.encode(listing))


def damaged_files(folder: Path) -> list[str]:
    """The files that are missing or changed. Added files do not count."""
    try:
        listing = msgspec.json.decode((folder / _LISTING_FILE).read_bytes(), type=dict[str, str])
    except (OSError, msgspec.MsgspecError):
        return [_LISTING_FILE]
    return [name for name, before in listing.items() if _signature(f"{folder}/{name}") != before]


def _signature(path: str) -> str:
    try:
        status = os.lstat(path)
    except OSError:
        return "gone"
    return f"{status.st_size} {int(status.st_mtime)}"  # an archive may keep whole seconds only
