"""A CatBoost model in its own format."""

from __future__ import annotations

import importlib
from pathlib import Path
from typing import Any, Sequence

from crossload.plugin import Change, Migrated, MigrationOptions, PickleCase


class CatBoostFileCase(PickleCase):
    """A model that is saved with `save_model`. Write `build`, and return a loaded one."""

    requires: Sequence[str] = ("catboost",)
    suffix = ".cbm"

    @classmethod
    def warm_up(cls) -> None:
        importlib.import_module("catboost")

    def save(self, model: Any, path: Path) -> None:
        model.save_model(str(path))

    def load(self, path: Path) -> Any:
        return importlib.import_module("catboost").CatBoost().load_model(str(path))

    def load_original(self, path: Path) -> Any:
        return self.load(path)

    def migrate(
        self, source: Path, exported: Path, target: Path, options: MigrationOptions
    ) -> Migrated:
        self.save(self.load(source), target)
        return Migrated([Change("CatBoost model: stored in the reader's format")])
