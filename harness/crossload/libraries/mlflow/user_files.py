"""Check and migrate a folder as the case of its model does that one file."""

from __future__ import annotations

import dataclasses
import shutil
from pathlib import Path
from typing import TYPE_CHECKING, Any

from crossload.libraries.lightgbm.cases import LightGBMFileCase
from crossload.libraries.mlflow import folders, restating
from crossload.libraries.xgboost.cases import XGBoostFileCase
from crossload.plugin import Case, Change, Migrated, PickleCase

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

    def load_with_migrated(self, path: Path, suffix: str | None = None) -> Any:
        return self.migrate_and_load(path)

    def migrate(
        self, source: Path, exported: Path, target: Path, options: MigrationOptions
    ) -> Migrated:
        member = self._model_in(source).relative_to(source)
        copy = member.with_suffix(self.remembered["copy suffix"] or member.suffix)
        for path in source.rglob("*"):  # `copytree` would keep a read-only file read-only
            (target / path.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
            if path.is_file() and path != source / member:
                shutil.copyfile(path, target / path.relative_to(source))
        done = super().migrate(source / member, exported, target / copy, options)
        unpinned = restating.restate_versions(
            target, folders.FLAVOURS[self.remembered["flavour"]], member.as_posix(), copy.as_posix()
        )
        texts = ["MLmodel and the requirements state the reader's versions"]
        if unpinned:
            texts.append(f"no longer pinned, as the reader lacks them: {', '.join(unpinned)}")
        if copy != member:
            texts.append(f"{member.as_posix()} is now {copy.as_posix()}")
        return dataclasses.replace(done, changes=[*done.changes, *map(Change, texts)])


class PickleFolder(InFolder, PickleCase):
    pass


class XGBoostFolder(InFolder, XGBoostFileCase):
    pass


class LightGBMFolder(InFolder, LightGBMFileCase):
    pass


#: By the case of the model's own file.
CASES: dict[type[Case], type[Case]] = {
    PickleCase: PickleFolder,
    XGBoostFileCase: XGBoostFolder,
    LightGBMFileCase: LightGBMFolder,
}
