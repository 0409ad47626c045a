"""The source of a cases folder, kept with the golden models that it described."""

import hashlib
import json
from collections.abc import Iterator
from pathlib import Path

from crossload.storage import display, named_files_below

FORMAT = 1
#: No case's name has an @, so no model's folder can clash with these.
PATTERN = "cases@*.json"


def pack(folder: Path) -> bytes:
    """As one JSON file, which no formatter, linter or test runner will take for live code."""
    files = {
        name: Path(path).read_bytes().replace(b"\r\n", b"\n").decode("utf-8", "surrogateescape")
        for name, path in named_files_below(folder)
        if name.endswith(".py") and not any(part[0] == "." for part in name.split("/"))
    }
    return json.dumps({"format": FORMAT, "files": files}, indent=1).encode() + b"\n"


def name_of(packed: bytes) -> str:
    return PATTERN.replace("*", hashlib.sha256(packed).hexdigest()[:16])


def problems_of(path: Path) -> Iterator[str]:
    if not path.is_file():
        yield f"{display(path)}: is missing. Restore it from version control."
    elif name_of(path.read_bytes()) != path.name:
        yield f"{display(path)}: has changed since it was added. Restore it from version control."
