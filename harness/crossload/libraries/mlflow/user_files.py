"""Check and migrate a folder as the case of its model does that one file."""

from __future__ import annotations

import dataclasses
import importlib
import platform
import re
import shutil
from pathlib import Path
from typing import TYPE_CHECKING, Any, Callable, Iterator

from crossload.libraries.lightgbm.cases import LightGBMFileCase
from crossload.libraries.mlflow import folders
from crossload.libraries.mlflow.examples import example_in
from crossload.libraries.mlflow.exported import ExportedCase
from crossload.libraries.mlflow.folders import (
    ENVIRONMENT_FILES,
    MANIFEST,
    PIN,
    Flavour,
    read_text,
)
from crossload.libraries.skops.cases import SkopsCase
from crossload.libraries.torch import loading
from crossload.libraries.torch.cases import TorchCase
from crossload.libraries.xgboost.cases import XGBoostFileCase
from crossload.plugin import Case, Change, Migrated, PickleCase, Rows

if TYPE_CHECKING:
    from crossload.plugin import MigrationOptions


class InFolder(Case):
    """Put it before the case of a file."""

    def _model_in(self, path: Path) -> Path:
        """The manifest of a copy may name another file than the original's does."""
        if not path.is_dir():
            return path
        stated = folders.flavours_in(path)[self.remembered["flavour"]]
        return path / folders.member_of(
            path, stated[folders.FLAVOURS[self.remembered["flavour"]].file_key]
        )

    def load(self, path: Path) -> Any:
        return super().load(self._model_in(path))

    def load_original(self, path: Path) -> Any:
        return super().load_original(self._model_in(path))

    def recorded_rows(self) -> Rows | None:
        return example_in(self.user_file.path) if self.user_file else None

    def load_with_migrated(self, path: Path, suffix: str | None = None) -> Any:
        return self.migrate_and_load(path)

    def migrate(
        self, source: Path, exported: Path, target: Path, options: MigrationOptions
    ) -> Migrated:
        member = self._model_in(source).relative_to(source)
        copy = member.with_suffix(self.remembered["copy suffix"] or member.suffix)
        copy_folder(source, target)
        (target / member).unlink()
        done = super().migrate(source / member, exported, target / copy, options)
        flavour = folders.FLAVOURS[self.remembered["flavour"]]
        texts = update_versions(target, flavour, member.as_posix(), copy.as_posix())
        if copy != member:
            texts.append(f"{member.as_posix()} is now {copy.as_posix()}")
        return dataclasses.replace(done, changes=[*done.changes, *map(Change, texts)])


class PickleFolder(InFolder, PickleCase):
    pass


class XGBoostFolder(InFolder, XGBoostFileCase):
    pass


class LightGBMFolder(InFolder, LightGBMFileCase):
    pass


class SkopsFolder(InFolder, SkopsCase):
    pass


class ExportedFolder(InFolder, ExportedCase):
    pass


class TorchFolder(InFolder, TorchCase):
    """MLflow loads the module with all that its pickle names."""

    def load(self, path: Path) -> Any:
        return loading.load_trusted(self._model_in(path))

    def load_copy(self, path: Path, original: Callable[[], Path]) -> Any:
        return self.load(path)

    load_with_trusted = None  # type: ignore[assignment]


#: By the case of the model's own file.
CASES: dict[type[Case], type[Case]] = {
    PickleCase: PickleFolder,
    XGBoostFileCase: XGBoostFolder,
    LightGBMFileCase: LightGBMFolder,
    SkopsCase: SkopsFolder,
    TorchCase: TorchFolder,
    ExportedCase: ExportedFolder,
}


def copy_folder(source: Path, target: Path) -> None:
    """`copytree` would keep a read-only file read-only."""
    for path in (path for path in source.rglob("*") if "__pycache__" not in path.parts):
        (target / path.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
        if path.is_file():
            shutil.copyfile(path, target / path.relative_to(source))


def update_versions(
    folder: Path, flavour: Flavour | None, old_member: str, member: str
) -> list[str]:
    """Return what to tell the user."""
    unpinned: set[str] = set()

    def repinned(pin: re.Match[str]) -> str:
        name, version = pin[2], _installed(pin[2])
        if name == "pip" and not pin[4].startswith("="):  # conda's bound on its own installer
            return pin[0]
        if not version:
            unpinned.add(name)
        sign = "=" if re.fullmatch(r"=[^=].*", pin[4]) else "=="  # conda's own packages have one
        return f"{pin[1]}{name}{pin[3] or ''}" + (f"{sign}{version}" if version else "")

    for path in _copies(folder, (*ENVIRONMENT_FILES, "constraints.txt")):
        text = PIN.sub(repinned, read_text(path))
        _write(path, _with_values(text, {"python": platform.python_version()}))
    values = {"python_version": platform.python_version()}
    versions = {"cloudpickle_version": _installed("cloudpickle")}
    if flavour:
        values[flavour.version_key] = importlib.import_module(flavour.module).__version__
        values["model_size_bytes"] = str((folder / member).stat().st_size)
    else:
        versions["mlflow_version"] = _installed("mlflow")
    values.update({key: version for key, version in versions.items() if version})
    if member != old_member:
        values.update(data=member, model_format=Path(member).suffix[1:])
    for path in _copies(folder, (MANIFEST,)):
        _write(path, _with_values(read_text(path), values))
    lost = f"no longer pinned, as the reader lacks them: {', '.join(sorted(unpinned))}"
    return ["MLmodel and the requirements state the reader's versions", *[lost] * bool(unpinned)]


def _copies(folder: Path, names: tuple[str, ...]) -> Iterator[Path]:
    paths = (parent / name for parent in (folder, folder / "metadata") for name in names)
    return filter(Path.is_file, paths)


def _installed(name: str) -> str:
    if name == "python":
        return platform.python_version()
    metadata = importlib.import_module("importlib.metadata")
    # The same modules under a name for a smaller build.
    for distribution in (name, f"{name}-cpu", f"{name}-skinny"):
        for found in metadata.distributions(name=distribution):
            return str(found.version)
    return ""


def _with_values(text: str, values: dict[str, str]) -> str:
    """Those under the manifest's `metadata` are the user's own."""
    lines, section = [], ""
    for line in text.split("\n"):
        key, colon, value = line.partition(":")
        section = section if line[:1] in " -" else key
        is_updated = value.strip() and key.strip() in values and section != "metadata"
        lines.append(f"{key}{colon} {values[key.strip()]}" if is_updated else line)
    return "\n".join(lines)


def _write(path: Path, text: str) -> None:
    path.write_bytes(text.encode())
