"""A folder whose model is the user's own `PythonModel`, loaded and called through MLflow."""

from __future__ import annotations

import dataclasses
import functools
import importlib
from pathlib import Path
from typing import Any, Mapping, Sequence

from crossload.libraries.mlflow.examples import example_in
from crossload.libraries.mlflow.user_files import copy_folder, update_versions
from crossload.plugin import Change, Gap, Migrated, MigrationOptions, PickleCase, Rows, report_gap
from crossload.portable.pickled.parts import is_model
from crossload.portable.pickled.storage import PickleFormat


class Served:
    """What `--call` gets as `model`. MLflow's own wrapper is no part of what is compared."""

    _wrapper: Any = None

    def __init__(self, wrapper: Any) -> None:
        Served._wrapper, self.python_model = wrapper, wrapper._model_impl.python_model

    def predict(self, rows: Any) -> Any:
        return self._wrapper.predict(rows)


class PyfuncCase(PickleCase):
    requires: Sequence[str] = ("mlflow | mlflow-skinny",)
    _folder = ""

    @classmethod
    def warm_up(cls) -> None:
        importlib.import_module("mlflow.pyfunc")
        super().warm_up()

    def _load_file(self, path: Path, is_writer: bool = False) -> Any:
        self._folder = str(path.absolute())
        return Served(importlib.import_module("mlflow.pyfunc").load_model(self._folder))

    def for_use(self, model: Any) -> Any:
        return importlib.import_module("mlflow.pyfunc").load_model(self._folder)

    def recorded_rows(self) -> Rows | None:
        return example_in(self.user_file.path) if self.user_file else None

    def callables(self, model: Any) -> dict[str, Any]:
        """The class's own `predict` takes a context, and so is called through MLflow."""
        found = super().callables(model).items()
        return {path: one for path, one in found if one is model or is_model(one)}

    def fields(self, model: Any) -> Mapping[str, Any]:
        found = dict(super().fields(model))
        for name, value in list(found.items()):
            texts = value.values() if isinstance(value, dict) else [value]
            if any(isinstance(t, (str, Path)) and self._folder in str(t) for t in texts):
                report_gap(name, "it is a path in the model's folder", Gap.LEFT_OUT)
                del found[name]
        return found

    def _save_nowhere(self, model: Any) -> None:
        importlib.import_module("cloudpickle").dumps(model.python_model)

    def migrate(
        self, source: Path, exported: Path, target: Path, options: MigrationOptions
    ) -> Migrated:
        from crossload.portable.pickled.migration import Migration

        copy_folder(source, target)
        changes = []
        for member in self.remembered["pickles"]:
            python, releases = self.remembered["python"], self.remembered["releases"]
            dump = functools.partial(PickleFormat.at(source / member).dump, path=target / member)
            for one in (
                Migration(source / member, exported, python, (), releases).write(dump, None).changes
            ):
                # Only `load_context` knows where an artifact's object ends up.
                converted = [""] if one.converted or one.renames else []
                text = one.text and f"{member}: {one.text}"
                changes.append(dataclasses.replace(one, text=text, converted=converted, renames={}))
        return Migrated([*changes, *map(Change, update_versions(target, None, "", ""))])
