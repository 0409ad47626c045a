"""A user's Keras file: a whole model or its weights alone, with the user's own classes."""

from __future__ import annotations

import builtins
import importlib
import inspect
import json
import sys
from pathlib import Path
from typing import Any, Mapping

from crossload.libraries.keras.cases import KerasCase
from crossload.libraries.keras.formats import architecture_in
from crossload.libraries.keras.runtime import import_keras
from crossload.libraries.keras.scripts import custom_objects_of, models_of
from crossload.plugin import CaseError

_NO_MODEL = (
    "it holds weights alone: put the JSON of `model.to_json()` beside it, or give the file that "
    "builds its model with --script FILE"
)


class KerasFileCase(KerasCase):
    load_with_migrated = None  # type: ignore[assignment]
    user_file: Any

    @property
    def custom_objects(self) -> Mapping[str, Any]:  # type: ignore[override]
        return custom_objects_of(self.user_file.file)

    def load(self, path: Path) -> Any:
        is_whole = not self.remembered["weights alone"]
        return (
            super().load(path) if is_whole else self._with_weights(import_keras(self.backend), path)
        )

    def load_copy(self, path: Path, original: Any) -> Any:
        return super().load(path) if path.suffix == ".keras" else self.load(path)

    def load_original(self, path: Path) -> Any:
        stated, keras = self.remembered["version"], import_keras("", self.remembered["version"])
        if stated and hasattr(keras, "ops") != stated.startswith("3."):
            raise ValueError(f"it was written by Keras {stated}, and this is another major release")
        # A Lambda's bytecode names the modules of its script, most likely as everyone does.
        usual = {"tf": sys.modules.get("tensorflow"), "np": sys.modules["numpy"], "keras": keras}
        vars(builtins).update(usual, K=keras.backend, backend=keras.backend)
        known = keras.utils.get_custom_objects()
        if hasattr(keras, "ops") and self.remembered["suffix"] == ".h5":
            # Keras 3 does not read these names from its own HDF5
            known.update({name: keras.losses.get(name) for name in ("mse", "mae", "mape", "msle")})
            for module in (sys.modules[f"keras.src.ops.{name}"] for name in ("core", "numpy")):
                others = (
                    n for n in vars(module) if n[0].isupper() and not hasattr(keras.layers, n)
                )
                known.update({n: vars(module)[n] for n in others})
        known.update(self.custom_objects)
        link = path.with_name(f"original{self.remembered['suffix']}")  # Keras goes by the name
        link.symlink_to(path)
        load = keras.models.load_model
        unsafe = {"safe_mode": False} if "safe_mode" in inspect.signature(load).parameters else {}
        try:
            if self.remembered["weights alone"]:
                return self._with_weights(keras, link)
            return load(str(path if path.is_dir() else link), dict(self.custom_objects), **unsafe)
        finally:
            link.unlink()

    def _with_weights(self, keras: Any, path: Path) -> Any:
        file, failure = self.user_file.file, Exception()
        texts = [json.dumps(architecture_in(path.with_name(name))) for name in file.side_files]
        beside = [keras.models.model_from_json(text, dict(self.custom_objects)) for text in texts]
        for model in beside or models_of(file):
            try:
                model.load_weights(str(path))
                return model
            except ValueError as error:
                failure = error
        raise failure if failure.args else CaseError(_NO_MODEL)

    def export(self, model: Any, folder: Path) -> None:
        if self.user_file.file.most_values:  # a record keeps no weights, and this is no text either
            (folder / "weights").write_bytes(b"\xff")
        else:
            super().export(model, folder)

    def _write(self, model: Any, target: Path) -> None:
        if target.suffix == ".keras" or not self.remembered["weights alone"]:
            super()._write(model, target)
        elif target.name.endswith(".weights.h5"):
            model.save_weights(str(target))
        else:
            legacy = importlib.import_module("keras.src.legacy.saving.legacy_h5_format")
            with legacy.h5py.File(target, "w") as file:
                legacy.save_weights_to_hdf5_group(file, model)
        for name in self.user_file.file.side_files:
            target.with_name(name).write_text(model.to_json(), encoding="utf-8")


class JaxFileCase(KerasFileCase):
    """A worker imports Keras before it knows the file, and is named by who defines `warm_up`."""

    backend, warm_up = "jax", vars(KerasCase)["warm_up"]


class TorchFileCase(KerasFileCase):
    backend, warm_up = "torch", vars(KerasCase)["warm_up"]
