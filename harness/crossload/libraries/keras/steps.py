"""Repair Keras's objects inside a pickle."""

from __future__ import annotations

import importlib
from typing import Any

import numpy

from crossload.libraries.keras.formats import bytes_in_pickle, is_pickled_model
from crossload.libraries.keras.rebuild import Rebuild
from crossload.libraries.keras.runtime import is_a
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


@step("sklearn.pipeline.Pipeline", since="1.6", last=True)
def wrap_last_step(state: Any) -> None:
    """A pipeline now asks its last step for tags. Keras's own wrapper takes only finite tables."""
    from sklearn import compose, preprocessing

    (name, model), place = state["steps"][-1], f"steps.{len(state['steps']) - 1}.1"
    if is_a(model, "Model"):
        to_fit = importlib.import_module("keras").wrappers.SKLearnRegressor(model, warm_start=True)
        wrapper = compose.TransformedTargetRegressor(to_fit)
        same = preprocessing.FunctionTransformer()
        vars(wrapper).update(regressor_=model, transformer_=same, _training_dim=2)
        state["steps"][-1] = name, wrapper
        text = "Pipeline: its Keras model is now the `regressor_` of a TransformedTargetRegressor"
        state.upgrade.record(text, state.instance, renamed={place: f"{place}.regressor_"})
