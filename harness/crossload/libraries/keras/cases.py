"""`KerasCase`, the adapter for a model in any of Keras's own formats."""

from __future__ import annotations

import importlib
from pathlib import Path
from typing import Any, Mapping, Sequence

from crossload.libraries.keras import training
from crossload.libraries.keras.objects import KerasObjects, custom_code_in
from crossload.libraries.keras.rebuild import Rebuild
from crossload.libraries.keras.runtime import import_keras, is_keras_3
from crossload.plugin import Change, Migrated, MigrationOptions, NotMigratable, PickleCase
from crossload.portable.errors import describe_error


class KerasCase(PickleCase):
    """A Keras model. Write `build`. `suffix` is ".keras", ".h5", or "" for a SavedModel."""

    requires: Sequence[str] = ("keras | tensorflow | tensorflow-cpu",)
    suffix = ".keras"
    # Releases sum in other orders, and in float32 that adds up over a hundred layers.
    rtol, atol = 1e-4, 1e-5
    #: As for `load_model`.
    custom_objects: Mapping[str, Any] = {}
    #: The backend of Keras 3 to use where it is installed, unless KERAS_BACKEND is set.
    backend = ""

    @classmethod
    def warm_up(cls) -> None:
        KerasObjects().warm_up()
        import_keras(cls.backend)

    def save(self, model: Any, path: Path) -> None:
        model.save(str(path))

    def load(self, path: Path) -> Any:
        return import_keras(self.backend).models.load_model(str(path), dict(self.custom_objects))

    def load_with_migrated(self, path: Path) -> Any:  # type: ignore[override]
        return self.migrate_and_load(path, ".keras")

    def holder_of_code(self, model: Any) -> Any:
        """A stand-in, as a model leads to all of TensorFlow and to each package that it uses."""
        members = {
            "__getattr__": lambda _, name: getattr(model, name),
            "__call__": staticmethod(model),
        }
        holder = type("StandIn", (), members)()
        holder.code = custom_code_in(model)
        return holder if holder.code else None

    def remember(self, model: Any) -> Mapping[str, Any]:
        return {}

    def callables(self, model: Any) -> dict[str, Any]:
        return {"": model}

    def _save_nowhere(self, model: Any) -> None:
        if is_keras_3(model) and not training.is_large(model):
            model.save("again.keras")

    def migrate(
        self, source: Path, exported: Path, target: Path, options: MigrationOptions
    ) -> Migrated:
        rebuild = Rebuild(exported / "keras-0", self.custom_objects)
        try:
            model, changes = rebuild.model(), rebuild.changes
        except NotMigratable:
            if not rebuild.saved["is_keras_3"] or self.remembered.get("suffix") != ".keras":
                raise
            model, changes = self.load(source), []  # its own reader may know a newer layer
        try:
            self._write(model, target)
        except (TypeError, ValueError) as error:
            problem = f"Keras 3 cannot save it in this format ({describe_error(error)})"
            raise NotMigratable(problem, "Try --to keras.") from None
        # Keras 3 does not read the state even from its own HDF5, so the writer had none to give.
        is_unread = self.remembered.get("has state") and rebuild.saved["is_keras_3"]
        if is_unread or ("slots" in rebuild.saved and target.suffix != ".keras"):
            text = "optimizer: its state is lost, as Keras 3 restores none from HDF5"
            changes = [
                *changes,
                Change(text + "; --to keras keeps it" * (not is_unread), is_loss=True),
            ]
        return Migrated(changes)

    def _write(self, model: Any, target: Path) -> None:
        model.save(str(target))
        if target.suffix != ".keras":
            with importlib.import_module("h5py").File(target, "r+") as file:
                # Keras 3 cannot read operations in its form for HDF5, and builds a Sequential only
                # from an input in that form. With an optimizer's state, it could not train.
                start = '"class_name": "InputLayer"'
                config = model.to_json().replace(f'"module": "keras.layers", {start}', start)
                file.attrs["model_config"] = config
                file.pop("optimizer_weights", None)
