"""Describe and call Keras's models and its Tokenizer, alone or inside any pickle."""

from __future__ import annotations

import contextlib
import inspect
import math
import os
import re
from pathlib import Path
from typing import Any, ContextManager, Iterable, Mapping

import numpy

from crossload.libraries.keras import inputs as deriving
from crossload.libraries.keras import runtime, training
from crossload.libraries.keras.export import export_model
from crossload.libraries.keras.runtime import as_array, inputs_of, is_a, leaves, packed, single
from crossload.libraries.keras.settings import FUNCTIONS, layers_in, settings_of, weights_of
from crossload.plugin import NoInputs, Objects, Rows, Use
from crossload.portable.gaps import report_uncalled
from crossload.portable.rows import unsuitable_on_error
from crossload.portable.snapshot.flatten import flatten

#: Sizes for open dimensions. The first two that the model takes are used.
_FREE_SIZES = (8, 13, 64, 96, 224, 256)
#: Initializers have done their work, and the rest are spelt in several ways.
_NOT_COMPARED = re.compile(r"initializer|\.(name|trainable|dtype|factor)$|^LayerNormalization.axis")


def custom_code_in(model: Any) -> list[Any]:
    """Return the classes and the activations that are not Keras's own."""
    parts = (part for _, one in layers_in(model) for part in (one, vars(one).get("activation")))
    found = (part if inspect.isfunction(part) else type(part) for part in parts if part is not None)
    return list(filter(runtime.is_custom, found))


class KerasObjects(Objects):
    def __init__(self) -> None:
        #: Each model of this job, with a batch that it has answered, by its id.
        self._models: dict[int, tuple[Any, Any]] = {}
        self._inner: set[int] = set()

    def warm_up(self) -> None:
        """Each job has one core."""
        os.environ.update(TF_NUM_INTRAOP_THREADS="1", TF_NUM_INTEROP_THREADS="1")

    def reading_original(self) -> ContextManager[None]:
        with contextlib.suppress(Exception):  # a Tokenizer may need none
            runtime.import_keras()
        return contextlib.nullcontext()

    def children(self, value: Any) -> Mapping[Any, Any] | None:
        if is_a(value, "Tokenizer"):
            state = sorted(vars(value).items())
            return {name: dict(one) if isinstance(one, dict) else one for name, one in state}
        if is_a(value, "SKLBase"):  # `model` only serves to fit it again
            return {name: one for name, one in sorted(vars(value).items()) if name != "model"}
        if not is_a(value, "Layer", "Model"):
            return None
        self._models.setdefault(id(value), (value, ()))
        found = {"(inputs)": inputs_of(value), "(trainable)": list(weights_of(value, True))}
        for path, layer in layers_in(value):
            kind, own = (None, {}) if is_a(layer, "Identity", *FUNCTIONS) else settings_of(layer)
            for name, setting in flatten({"(class)": kind, **own}, _items):
                # Releases add arguments that default to None.
                if setting is not None and not _NOT_COMPARED.search(f"{kind}.{name}"):
                    found[path + name] = setting
        return {**found, **{name: as_array(one) for name, one in weights_of(value).items()}}

    def is_model(self, value: Any) -> bool:
        if id(value) in self._inner:
            return False
        if is_a(value, "Model"):  # Keras's own attributes lead to its layers by many paths
            self._inner.update(id(one) for path, one in layers_in(value) if path)
            self._inner.update(map(id, list(getattr(value, "_flatten_layers", list)())[1:]))
        is_used = is_a(value, "Metric") or getattr(value, "_inbound_nodes", None)
        return hasattr(value, "predict") or (is_a(value, "Tokenizer", "Layer") and not is_used)

    def inputs(self, model: Any, rows: Rows | None) -> Any:
        """Each batch has an array for each of the model's inputs."""
        if is_a(model, "Tokenizer"):
            words = [*list(model.word_index)[:: len(model.word_index) // 400 + 1], "Unseen,  WORD!"]
            return {
                "batches": [[rows.lines() if rows else [" ".join(words[n::16]) for n in range(16)]]]
            }
        if not is_a(model, "Model"):
            raise NoInputs(f"no inputs are known for a {type(model).__name__} outside a model")
        with unsuitable_on_error() if rows else contextlib.nullcontext():
            found: Any = {"batches": [deriving.given(model, rows)] if rows else _derived(model)}
            first, again = (self.outputs(model, found) for _ in range(2))
        found["random"] = [n for n, one in first.items() if one.tobytes() != again[n].tobytes()]
        for name in found["random"]:
            report_uncalled(name, "it is random even outside training, so no copy can be verified")
        found["scales"] = self._scales(model, found, may_replace=not rows)
        if not (found["random"] or any(map(_varies, self.outputs(model, found).values()))):
            with contextlib.suppress(Exception):  # as with random weights before a softmax
                inner = {**found, "scales": {}, "inner": True}
                found = {**inner, "scales": self._scales(model, inner, may_replace=not rows)}
        self._models[id(model)] = model, found["batches"][0]
        return found

    def _scales(self, model: Any, inputs: Any, may_replace: bool) -> dict[str, float]:
        """Return a unit for each output in which its rounding errors stay within the tolerance.

        They grow with its largest value, and in a recurrent layer with each step. Derived rows
        that magnify them most are replaced.
        """
        nudged = {**inputs, "batches": runtime.mapped(_nudged, inputs["batches"])}
        before, after, found = self.outputs(model, inputs), self.outputs(model, nudged), {}
        for name, old in ((name, old) for name, old in before.items() if _is_float(old)):
            moves, top = abs(old - after[name]).reshape(len(old), -1).max(axis=1), abs(old).max()
            is_kept = moves <= max(1e-5 * top, numpy.quantile(moves, 0.2 if may_replace else 1))
            size = max(top, 1e5 * moves[is_kept].max(initial=0))
            if 0 < size < 1e38 and not 0.001 < size <= 1:
                found[name] = 10.0 ** math.ceil(math.log10(size))
            for one in leaves(inputs["batches"]) if 0 < size < 1e38 else ():
                if len(one) == len(old) and not is_kept.all():
                    one[~is_kept] = one[moves.argmin()]
        return found

    def own_inputs(self, model: Any, given: Any) -> Any:
        return {"batches": [[given] if is_a(model, "Tokenizer") else leaves(given)]}

    def argument(self, inputs: Any) -> Any:
        return single(inputs["batches"][0])

    def outputs(self, model: Any, inputs: Any) -> Mapping[str, Any]:
        batches, found = inputs["batches"], {}
        if is_a(model, "Tokenizer"):
            matrix = model.texts_to_matrix(batches[0][0][:16], "tfidf")[:, :2000]
            return {"texts_to_sequences": model.texts_to_sequences(batches[0][0]), "tfidf": matrix}
        stateful = [one for _, one in layers_in(model) if is_a(one, "RNN") and one.stateful]
        for layer in stateful:
            layer.reset_states()
        for number, batch in enumerate(batches * 2 if stateful else batches):
            for at, answer in enumerate(_predict(model, batch)):
                found[f"predict[{at}]" + (f" (batch {number + 1})" if number else "")] = answer
        if inputs.get("inner"):
            nodes = (node for node in runtime.nodes_of(model) if getattr(node[0], "weights", ()))
            *_, last = (args[0] for one, args, _, _ in nodes if not is_a(one, "Model"))
            inner = runtime.import_keras().models.Model(runtime.structure_of(model, "inputs"), last)
            found["what its last layer gets"] = _predict(inner, batches[0])[0]
        if custom_code_in(model) and not (runtime.is_graph_mode() or stateful):
            model(
                packed(model, "inputs", batches[0]), training=False
            )  # traced code would run unwatched
        for name, scale in inputs.get("scales", {}).items():
            found.update({f"{name} / {scale:g}": found.pop(name) / scale} if name in found else {})
        return {name: one for name, one in found.items() if name not in inputs.get("random", ())}

    def uses(self, model: Any, inputs: Any, may_train: bool) -> Iterable[Use]:
        if is_a(model, "Tokenizer"):
            yield Use("fit_on_texts", lambda: model.fit_on_texts(["new text"]), is_expected=True)
        elif is_a(model, "Model") and inputs:
            count = next((spec["batch_shape"][0] for spec in inputs_of(model)), None) or 4
            batch = inputs["batches"][0]
            predicted = [one[:count] for one in _predict(model, batch)]
            yield from training.uses(model, [one[:count] for one in batch], predicted)

    def export(self, folder: Path) -> None:
        models = (pair for pair in self._models.values() if is_a(pair[0], "Model"))
        for number, (model, batch) in enumerate(models):
            export_model(model, batch, folder / f"keras-{number}")


def _items(value: Any) -> Any:
    return value.items() if isinstance(value, dict) else None


def _is_float(values: Any) -> bool:
    return bool(values.dtype.kind == "f")


def _nudged(values: Any) -> Any:
    """Other whole numbers may stand for a mask."""
    if not _is_float(values):
        return values
    return numpy.where((values % 1 > 0) | (values == 1), values * (1 + 1e-6), values)


def _varies(values: Any) -> bool:
    return not _is_float(values) or numpy.ptp(values, axis=0).max() > 1e-3 * abs(values).max()


def _derived(model: Any) -> list[Any]:
    batches: list[Any] = []
    is_free = any(None in spec["batch_shape"][1:] for spec in inputs_of(model))
    for size in (size for size in _FREE_SIZES if is_free and len(batches) < 2):
        with contextlib.suppress(Exception):
            batch = deriving.derived(model, size)
            batches += [batch] if _predict(model, batch) else []
    return batches or [deriving.derived(model, _FREE_SIZES[0])]


def _predict(model: Any, batch: list[Any]) -> list[Any]:
    answers = map(as_array, leaves(model.predict_on_batch(packed(model, "inputs", batch))))
    return [one.astype("U") if one.dtype.kind in "OS" else one for one in answers]
