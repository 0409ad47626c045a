"""Repair Keras's objects inside a pickle."""

from __future__ import annotations

import importlib
from typing import Any

import numpy

from crossload.libraries.keras.formats import bytes_in_pickle, is_pickled_model
from crossload.libraries.keras.rebuild import Rebuild
from crossload.plugin import NotMigratable, step


@step("keras*.text.Tokenizer", "tf_keras*.text.Tokenizer", on="name")
def find_tokenizer(module: str, name: str, upgrade: Any) -> Any:
    found = importlib.import_module("keras.src.legacy.preprocessing.text").Tokenizer
    if found.__module__ != module:
        upgrade.record(f"Tokenizer: moved to {found.__module__}")
    return found


@step("keras*.text.Tokenizer")
def add_arguments(state: dict[str, Any]) -> dict[str, Any]:
    return {"analyzer": None, "oov_token": None, **state}


# Keras 3 pickles a model as the call of a method, which has no name.
@step("keras.*", "tf_keras.*", "", on="call")
def rebuild_model(call: Any, upgrade: Any) -> Any:
    def likeness(one: Rebuild) -> tuple[int, int, bool]:
        """The writer exported each model of the file. This one's weights are in its bytes."""
        files = (str(one.folder / name) for name in one.saved["weights"].values())
        held = [numpy.load(file, mmap_mode="r").flat[:16].tobytes() in stored for file in files]
        return -held.count(False), len(held), one.saved["name"].encode() in stored

    if not is_pickled_model(call):
        return None
    stored, folders = bytes_in_pickle(call), sorted(upgrade.exported.glob("keras-*"))
    if not folders:
        raise NotMigratable("a Keras model in it lies where crossload cannot take it apart")
    rebuild = max((Rebuild(folder, {}) for folder in folders), key=likeness)
    model = rebuild.model()
    for change in rebuild.changes:
        upgrade.record(change.text, model, converted=change.converted, is_loss=change.is_loss)
    return model
