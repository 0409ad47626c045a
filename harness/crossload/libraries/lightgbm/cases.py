"""LightGBM's boosters and scikit-learn wrappers, in a pickle or in its text format."""

from __future__ import annotations

import importlib
from pathlib import Path
from typing import Any, Mapping, Sequence

from crossload.libraries.lightgbm import objects
from crossload.libraries.xgboost.native import NativeCase
from crossload.plugin import Change, Migrated, MigrationOptions, PickleCase


class LightGBMCase(PickleCase):
    """A booster or a wrapper, or anything that holds one, in a pickle. Write `build`."""

    requires: Sequence[str] = ("lightgbm",)


class LightGBMFileCase(NativeCase):
    """A booster, saved with `save_model`. Write `build`."""

    requires: Sequence[str] = ("lightgbm",)
    suffix = ".txt"
    objects = objects.LightGBMObjects()

    @classmethod
    def warm_up(cls) -> None:
        importlib.import_module("lightgbm")

    def save(self, model: Any, path: Path) -> None:
        model.save_model(str(path))

    def load(self, path: Path) -> Any:
        return importlib.import_module("lightgbm").Booster(model_file=str(path))

    def parts(self, model: Any) -> Mapping[str, Any]:
        return objects.model_parts(model)

    def migrate(
        self, source: Path, exported: Path, target: Path, options: MigrationOptions
    ) -> Migrated:
        self.load(source).save_model(str(target))
        return Migrated([Change("LightGBM booster: stored in the reader's format")])
