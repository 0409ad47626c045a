"""Check and migrate a folder as the case of its model does that one file."""

from __future__ import annotations

import dataclasses
import shutil
from pathlib import Path
from typing import TYPE_CHECKING, Any

from crossload.libraries.lightgbm.cases import LightGBMFile
from crossload.libraries.mlflow import folders, restating
from crossload.libraries.xgboost.cases import XGBoostFile
from crossload.plugin import Change, Migrated, PickleFile, Refusal, UserFile

if TYPE_CHECKING:
    from crossload.plugin import FileCase, MigrationOptions


class InFolder(UserFile):
    """Put it before the case of a file."""

    def configure(self, file: FileCase) -> None:
        super().configure(file)
        self.suffix = ""
        self._flavour = folders.FLAVOURS[file.settings["flavour"]]

    def _model_in(self, path: Path) -> Path:
        """The manifest of a copy may name another file than the original's does."""
        if not path.is_dir():
            return path
        stated = folders.flavours_in(path)[self.file.settings["flavour"]]
        return path / folders.member_of(path, stated[self._flavour.file_key])

    def load(self, path: Path) -> Any:
        return super().load(self._model_in(path))

    def load_with_migrated(self, path: Path) -> Any:
        return super().load_with_migrated(self._model_in(path))  # type: ignore[misc]

    def export(self, model: Any, folder: Path) -> None:
        whole, self.original = self.original, self._model_in(self.original)
        super().export(model, folder)
        self.original = whole

    def migrate(
        self, source: Path, exported: Path, target: Path, options: MigrationOptions
    ) -> Migrated | Refusal:
        member = self._model_in(source).relative_to(source)
        copy = member.with_suffix(self.file.settings["copy suffix"] or member.suffix)
        for path in source.rglob("*"):  # `copytree` would keep a read-only file read-only
            (target / path.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
            if path.is_file() and path != source / member:
                shutil.copyfile(path, target / path.relative_to(source))
        done = super().migrate(source / member, exported, target / copy, options)
        if isinstance(done, Refusal):
            return done
        unpinned = restating.restate_versions(
            target, self._flavour, member.as_posix(), copy.as_posix()
        )
        texts = ["MLmodel and the requirements state the reader's versions"]
        if unpinned:
            texts.append(f"no longer pinned, as the reader lacks them: {', '.join(unpinned)}")
        if copy != member:
            texts.append(f"{member.as_posix()} is now {copy.as_posix()}")
        return dataclasses.replace(done, changes=[*done.changes, *map(Change, texts)])


class PickleFolder(InFolder, PickleFile):
    pass


class XGBoostFolder(InFolder, XGBoostFile):
    pass


class LightGBMFolder(InFolder, LightGBMFile):
    pass


#: By the case of the model's own file.
CASES: dict[type[UserFile], type[UserFile]] = {
    PickleFile: PickleFolder,
    XGBoostFile: XGBoostFolder,
    LightGBMFile: LightGBMFolder,
}
