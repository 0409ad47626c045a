"""How crossload reads and fingerprints files."""

import hashlib
import json
import os
from collections.abc import Iterator
from pathlib import Path

from crossload.errors import BadInput
from crossload.portable.formats.signatures import encoding_of

#: The folders that stand for remote file systems, each with the start of its URLs.
MIRRORS: dict[Path, str] = {}


def display(path: Path) -> str:
    """A path as short as the current folder allows, or the URL that it stands for."""
    for folder, start in MIRRORS.items():
        if path.is_relative_to(folder):
            return start + path.relative_to(folder).as_posix()
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def read_text(path: Path) -> str:
    """The text of a file that people edit, whatever mark and line ends their editor gave it."""
    try:
        raw = path.read_bytes()
    except OSError as error:
        raise BadInput(
            f"{display(path)}: cannot be read ({error.strerror}).", "Check the path."
        ) from None
    try:
        text = raw.decode(encoding_of(raw))
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise BadInput(
            f"{display(path)}, line {line}: is not UTF-8 text.", "Save the file as UTF-8."
        ) from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def digest(*parts: object) -> str:
    return text_digest(json.dumps(parts, sort_keys=True, default=str))


def text_digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()[:32]


def file_digest(path: Path | str) -> str:
    with open(path, "rb", buffering=0) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def files_below(folder: Path) -> Iterator[Path]:
    """Every file, in a fixed order, less Python's caches."""
    return (Path(path) for _, path in named_files_below(folder))


def named_files_below(folder: Path) -> Iterator[tuple[str, str]]:
    """Each with its name within the folder. As text, since pathlib would take most of the time."""
    start = len(os.path.join(folder, ""))
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if name != "__pycache__")
        for path in (os.path.join(parent, name) for name in sorted(names)):
            yield path[start:].replace(os.sep, "/"), path


def folder_digest(folder: Path) -> str:
    return digest([(name, file_digest(path)) for name, path in named_files_below(folder)])


def path_digest(path: Path) -> str:
    return folder_digest(path) if path.is_dir() else file_digest(path)
