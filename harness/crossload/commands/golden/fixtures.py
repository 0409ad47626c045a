"""Find the saved models in a file or folder that is to be imported."""

import os
import re
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from crossload.errors import BadInput
from crossload.golden.manifest import LFS_POINTER
from crossload.portable.protocol import MODEL_FOLDER
from crossload.storage import display, files_below
from crossload.verdicts.snapshots import read_snapshot

#: What lies beside fixtures, unless a case's own files end that way.
_NOT_MODELS = re.compile(r"(?i).*\.(py|pyc|md|rst|sh|ipynb)|(readme|licen[sc]e)(\.txt)?|thumbs\.db")
#: A model's folder may be a clone, whose settings would make git change the files here.
_LITTER = shutil.ignore_patterns(".git", ".gitattributes", ".gitignore", ".DS_Store", "__pycache__")


@dataclass(frozen=True)
class Layout:
    """What a case's `save` makes of the path that it is given."""

    suffix: str = ""
    #: The names inside it, if it is a folder.
    inside: frozenset[str] = frozenset()
    #: What it appends to the path's name for other files, as ".npy", and files of a fixed name.
    endings: tuple[str, ...] = ()
    fixed: tuple[str, ...] = ()
    #: Whether it writes the path itself.
    is_written: bool = True

    @classmethod
    def of(cls, saved: Path) -> "Layout":
        name, folder = read_snapshot(saved).file, saved / MODEL_FOLDER
        path, others = folder / name, sorted({*os.listdir(folder)} - {name})
        return cls(
            name.removeprefix("model"),
            frozenset(os.listdir(path) if path.is_dir() else ()),
            tuple(other.removeprefix(name) for other in others if other.startswith(name)),
            tuple(other for other in others if not other.startswith(name)),
            path.exists(),
        )

    def is_model_folder(self, folder: Path) -> bool:
        return bool(self.inside.intersection(os.listdir(folder)))

    def path_for(self, file: Path) -> Path:
        """What `load` must be given to find this file."""
        ending = next((e for e in self.endings if file.name.endswith(e)), "")
        return (
            file if self.is_written else file.with_name(file.name.removesuffix(ending) or "model")
        )

    def belongs_to(self, path: Path, other: Path) -> bool:
        """joblib before 0.10 put each array of x.pkl in a file such as x.pkl_01.npy."""
        rest = other.name.removeprefix(path.name) if other.name.startswith(path.name) else None
        is_numbered = re.fullmatch(r"_\d+\.npy(\.z)?", rest or "")
        return bool(rest in self.endings or is_numbered or other.name in self.fixed)


@dataclass(frozen=True)
class Fixture:
    #: What `load` is given. Its name is kept, since its other files may be found by it.
    path: Path
    #: It, if it exists, and the files beside it that belong to it.
    parts: tuple[Path, ...]

    def copy_to(self, folder: Path) -> None:
        folder.mkdir(parents=True)
        for part in self.parts:
            if part.is_dir():
                shutil.copytree(
                    part, folder / part.name, ignore=_LITTER, copy_function=shutil.copyfile
                )
            else:
                shutil.copyfile(part, folder / part.name)

    def check(self) -> None:
        files = [f for part in self.parts for f in (files_below(part) if part.is_dir() else [part])]
        for file in files:
            if not file.is_file():
                raise BadInput(f"{display(file)}: is not a regular file.", "Move it away.")
            with file.open("rb") as opened:
                if opened.read(len(LFS_POINTER)) == LFS_POINTER:
                    raise BadInput(
                        f"{display(file)}: is a Git LFS pointer, not the file.",
                        "Run `git lfs pull`.",
                    )
        if not any(file.stat().st_size for file in files):
            raise BadInput(f"{display(self.path)}: is empty.", "Import a saved model.")


def fixture_at(given: Path, layout: Layout) -> Fixture:
    path = layout.path_for(given)
    beside = [other for other in sorted(given.parent.iterdir()) if layout.belongs_to(path, other)]
    return Fixture(path, tuple(dict.fromkeys([given, *beside])))


@dataclass
class FoundFixtures:
    fixtures: list[Fixture] = field(default_factory=list)
    #: Files that are plainly not models.
    skipped: list[Path] = field(default_factory=list)


def fixtures_in(folder: Path, layout: Layout) -> FoundFixtures:
    found, fixtures = FoundFixtures(), {}
    entries = list(_entries(folder, layout, ()))
    are_folders = any(entry.is_dir() for entry in entries)
    for entry in entries:
        is_own_kind = layout.suffix and entry.name.endswith(layout.suffix)
        is_clutter = _NOT_MODELS.fullmatch(entry.name) and not is_own_kind
        if is_clutter or (are_folders and not entry.is_dir()):
            found.skipped.append(entry)
        else:
            fixture = fixture_at(entry, layout)
            fixtures[fixture.path] = fixture
    owners = {part: f.path for f in fixtures.values() for part in f.parts[1:]}
    found.fixtures = [f for f in fixtures.values() if owners.get(f.parts[0], f.path) == f.path]
    found.skipped = [path for path in found.skipped if path not in owners]
    return found


def _entries(folder: Path, layout: Layout, above: tuple[Path, ...]) -> Iterator[Path]:
    for entry in visible_in(folder):
        if not entry.is_dir() or layout.is_model_folder(entry):
            yield entry
        elif entry.resolve() not in (*above, folder.resolve()):
            yield from _entries(entry, layout, (*above, folder.resolve()))


def visible_in(folder: Path) -> list[Path]:
    return [p for p in sorted(folder.iterdir()) if p.name[0] != "." and p.name != "__pycache__"]
