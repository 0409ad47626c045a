"""Putting saved models into a golden folder: all of them, or none."""

import contextlib
import getpass
import os
import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from crossload.errors import BadInput
from crossload.files.layers import find
from crossload.golden.manifest import (
    STAGING_FOLDER,
    FileRecord,
    GoldenModel,
    Manifest,
    Provenance,
    folders_in,
    read_manifest,
)
from crossload.storage import copy_folder, file_digest, files_below, write_atomically

_GIT_FILES = {
    ".gitattributes": (
        "# Checksums cover every byte: git must not convert line ends.\n* -text\n*/*/** -diff\n"
    ),
    ".gitignore": (
        "# Whatever the project ignores elsewhere, such as *.pkl, belongs here.\n"
        f"!*\n/{STAGING_FOLDER}/\n.DS_Store\n"
    ),
}
#: Names of accounts that are everyday words too, and say nothing about a person.
_ANONYMOUS_USERS = ("root", "user", "admin", "runner", "build", "test", "python", "default")


@dataclass(frozen=True)
class NewModel:
    case: str
    folder: Path
    holds_bytecode: bool


def refuse_private_text(model: NewModel, private_folders: Iterable[str | Path]) -> None:
    needles = {
        str(folder) for folder in (*private_folders, Path.home()) if len(Path(folder).parts) > 1
    }
    with contextlib.suppress(OSError, KeyError):
        if len(user := getpass.getuser()) > 3 and user not in _ANONYMOUS_USERS:
            needles.add(user)
    for file in files_below(model.folder):
        if found := find(file, tuple(map(os.fsencode, sorted(needles, key=len, reverse=True)))):
            raise BadInput(
                f"{model.case}: its {file.name} holds {os.fsdecode(found)!r}, which is private to "
                "this machine and would be committed. Nothing was added.",
                "Keep paths and names out of the model, or pass --keep-paths.",
            )


def put(
    root: Path, name: str, environment: str, provenance: Provenance, models: list[NewModel]
) -> None:
    """The caller holds the lock on `root`."""
    for file, content in _GIT_FILES.items():
        if not (root / file).exists():
            write_atomically(root / file, content)
    _tidy(root)
    target, staging = root / name, root / STAGING_FOLDER
    new, old = staging / f"{name}.new", staging / f"{name}.old"
    try:
        if target.exists():
            manifest = read_manifest(target)
            copy_folder(target, new)
        else:
            manifest = Manifest(environment=environment)
        if provenance not in manifest.provenance:
            manifest.provenance.append(provenance)
        for model in models:
            shutil.rmtree(new / model.case, ignore_errors=True)
            copy_folder(model.folder, new / model.case)
            files = {
                path.relative_to(new / model.case).as_posix(): _record(path)
                for path in files_below(new / model.case)
            }
            index = manifest.provenance.index(provenance)
            manifest.cases[model.case] = GoldenModel(index, model.holds_bytecode, files)
        manifest.cases = dict(sorted(manifest.cases.items()))
        manifest.write(new)
        if target.exists():
            target.rename(old)
        new.rename(target)
    finally:
        _tidy(root)


def _record(path: Path) -> FileRecord:
    return FileRecord(path.stat().st_size, file_digest(path))


def _tidy(root: Path) -> None:
    for name, path in folders_in(root).items():
        if path != root / name:
            path.rename(root / name)
    shutil.rmtree(root / STAGING_FOLDER, ignore_errors=True)
