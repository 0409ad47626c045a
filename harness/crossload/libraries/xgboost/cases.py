"""XGBoost's boosters and scikit-learn wrappers, in a pickle or in a file of its own."""

from __future__ import annotations

import importlib
from pathlib import Path
from typing import Any, Mapping, Sequence

from crossload.libraries.xgboost import objects, steps
from crossload.libraries.xgboost.models import BINARY, XGBoostModel, copy_suffix, format_of
from crossload.libraries.xgboost.native import NativeCase
from crossload.libraries.xgboost.steps import has_raw_probabilities
from crossload.plugin import Change, Migrated, MigrationOptions, NotMigratable, PickleCase


class XGBoostCase(PickleCase):
    """A booster or a wrapper, or anything that holds one, in a pickle. Write `build`."""

    requires: Sequence[str] = ("xgboost | xgboost-cpu",)


class XGBoostFileCase(NativeCase):
    """A booster or a wrapper, saved with `save_model` in the format of `suffix`. Write `build`."""

    requires: Sequence[str] = ("xgboost | xgboost-cpu",)
    suffix = ".json"
    objects = objects.XGBoostObjects()

    @classmethod
    def warm_up(cls) -> None:
        importlib.import_module("xgboost")

    def save(self, model: Any, path: Path) -> None:
        model.save_model(str(path))

    def remember(self, model: Any) -> Mapping[str, Any]:
        own = (base for base in type(model).__mro__ if base.__module__.startswith("xgboost."))
        return {"loaded by": next(own).__name__}

    def load(self, path: Path) -> Any:
        model = getattr(importlib.import_module("xgboost"), self.remembered["loaded by"])()
        model.load_model(str(path))
        return model

    def parts(self, model: Any) -> Mapping[str, Any]:
        return {**objects.booster_parts(objects.booster_of(model)), **objects.class_labels(model)}

    def load_with_migrated(self, path: Path, suffix: str | None = None) -> Any:
        return self.migrate_and_load(path, copy_suffix(path.suffix))

    def migrate(
        self, source: Path, exported: Path, target: Path, options: MigrationOptions
    ) -> Migrated:
        importlib.import_module("xgboost")
        data = source.read_bytes()
        model = XGBoostModel(data)
        steps.require_numbered_classes("its classifier", model.wrapper.get("classes_") or ())
        if self.remembered["loaded by"].endswith("Classifier") and has_raw_probabilities(model):
            raise NotMigratable(steps.RAW_PROBABILITIES.format("its classifier"))
        booster, changes = steps.rebuild(model), []
        if steps.drop_stale_best_iteration(booster):
            changes.append(Change(steps.STALE_BEST_ITERATION, converted=["best_iteration"]))
        booster.save_model(str(target))
        is_binary = format_of(data) == BINARY
        how = (
            "converted from the binary format to UBJSON"
            if is_binary
            else "stored in the reader's format"
        )
        return Migrated([Change(f"XGBoost booster: {how}"), *changes])
