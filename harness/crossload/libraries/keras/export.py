"""In the writer: describe a model in full as JSON and arrays, for Keras 3 to rebuild."""

from __future__ import annotations

import json
import sys
from pathlib import Path
from typing import Any

import numpy

from crossload.libraries.keras import runtime, settings, training
from crossload.libraries.keras.operations import trace
from crossload.libraries.keras.runtime import is_a, is_keras_3, leaves, mapped, nodes_of, spec_of
from crossload.libraries.keras.settings import FUNCTIONS, layers_in, parts_of, plain, weights_of
from crossload.portable.errors import describe_error


def export_model(model: Any, batch: Any, folder: Path) -> None:
    """A failure is kept for the migration to report, as the reference does not depend on it."""

    def store(variable: Any) -> str:
        name = f"{next(numbers)}.npy"
        numpy.save(str(folder / name), runtime.as_array(variable), allow_pickle=False)
        return name

    found: dict[str, Any] = {"name": model.name, "is_keras_3": is_keras_3(model), "weights": {}}
    layers, numbers = _Layers(model), iter(range(sys.maxsize))
    folder.mkdir()
    try:
        found.update(weights=mapped(store, weights_of(model)), root=layers.add(model))
        found.update(called_on=[spec_of(one[:1]) for one in batch], layers=layers.entries)
        found["paths"] = [path for path, _ in layers_in(model)]
        found["adds_loss"] = any(is_a(layer, "AddLoss") for _, layer in layers_in(model))
        found["compile"] = training.compile_arguments(model)
        if found["compile"] and training.state_of(model):
            found["slots"] = mapped(store, training.slots_of(model))
            found["counters"] = mapped(store, training.counters_of(model.optimizer))
    except Exception as error:
        found["error"] = f"its writer cannot describe it ({describe_error(error)})"
    (folder / "model.json").write_text(json.dumps(found), encoding="ascii")


class _Layers:
    def __init__(self, model: Any) -> None:
        self._trained = set(map(id, model.trainable_weights))
        self.entries: list[dict[str, Any]] = []
        self._places: dict[int, int] = {}

    def add(self, layer: Any, call: Any = None) -> int:
        """Return the place of its entry. A shared layer has one, and a function one a call."""
        if id(layer) in self._places and not is_a(layer, *FUNCTIONS):
            return self._places[id(layer)]
        place = self._places[id(layer)] = len(self.entries)
        entry: dict[str, Any] = {"name": getattr(layer, "name", None)}
        self.entries.append(entry)
        if is_a(layer, *FUNCTIONS):
            entry["function"] = getattr(getattr(layer, "function", None), "__name__", "")
            entry.update(trace(layer, call), arguments=plain(getattr(layer, "arguments", None)))
        elif is_a(layer, "InputLayer"):
            entry["input"] = spec_of(call)
        elif is_keras_3(layer) and not is_a(layer, "Layer"):
            entry["operation"] = sys.modules["keras"].saving.serialize_keras_object(layer)
        else:
            entry["class_name"], entry["config"] = settings.settings_of(layer)
            is_trained = not self._trained.isdisjoint(map(id, layer.weights))
            entry.update(
                is_custom=runtime.is_custom(type(layer)), trainable=layer.trainable or is_trained
            )
            is_graph = is_a(layer, "Model") and parts_of(layer) and not is_a(layer, "Sequential")
            entry.update(self._graph(layer) if is_graph else self._parts(layer))
        return place

    def _parts(self, layer: Any) -> dict[str, Any]:
        calls = {id(one): (args, kwargs) for one, args, kwargs, _ in nodes_of(layer)}
        parts = {n: self.add(one, calls.get(id(one))) for n, one in parts_of(layer).items()}
        starts = getattr(layer, "inputs", None) if is_a(layer, "Sequential") else None
        return {"parts": parts, "starts": [self.add(t._keras_history[0], t) for t in starts or ()]}

    def _graph(self, model: Any) -> dict[str, Any]:
        def refer(value: Any) -> Any:
            if hasattr(value, "_keras_history"):
                return {"(tensor)": numbers.setdefault(id(value), len(numbers))}
            is_slice = isinstance(value, slice)
            return {"(slice)": [value.start, value.stop, value.step]} if is_slice else plain(value)

        numbers: dict[int, int] = {}
        nodes = []
        for layer, args, kwargs, outputs in nodes_of(model):
            place = self.add(layer, outputs[0] if is_a(layer, "InputLayer") else (args, kwargs))
            if is_a(layer, "InputLayer", *FUNCTIONS):
                tensors = [one for one in leaves([args, kwargs]) if hasattr(one, "_keras_history")]
                args, kwargs = [] if is_a(layer, "InputLayer") else tensors, {}
            elif is_a(layer, "RNN", "Bidirectional") and args and isinstance(args[0], list):
                args, kwargs = args[0][:1], {**kwargs, "initial_state": args[0][1:] or None}
            elif getattr(layer, "causal", False):
                kwargs = {**kwargs, "use_causal_mask": True}
            if not is_a(layer, "AddLoss", "AddMetric"):
                nodes.append([place, *mapped(refer, [args, kwargs, outputs])])
        ends = [runtime.structure_of(model, what) for what in ("inputs", "outputs")]
        return {"nodes": nodes, "ends": mapped(refer, ends)}
