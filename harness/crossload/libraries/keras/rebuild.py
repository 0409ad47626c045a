"""In the reader: build a Keras 3 model from what the writer exported."""

from __future__ import annotations

import contextlib
import functools
import json
import sys
from operator import attrgetter
from pathlib import Path
from typing import Any, Mapping

import numpy

from crossload.libraries.keras import training
from crossload.libraries.keras.operations import replay
from crossload.libraries.keras.runtime import import_keras, is_a, leaves, single
from crossload.libraries.keras.settings import OLD_HARD_SIGMOID, layers_in, upgraded, weights_of
from crossload.plugin import Change, NotMigratable
from crossload.portable.errors import describe_error

_OLD_NAMES = {"huber_loss": "huber", "kullback_leibler_divergence": "kld", "logcosh": "log_cosh"}
_OLD_NAMES.update(cosine="cosine_similarity", cosine_proximity="cosine_similarity")
_HOMES = "layers regularizers constraints initializers optimizers.schedules optimizers"
_GIVE_CODE = "Define it by name in --script FILE or --path DIR, or keep the release that wrote it."


class Rebuild:
    def __init__(self, folder: Path, custom: Mapping[str, Any]) -> None:
        self.folder, self.saved = folder, json.loads((folder / "model.json").read_bytes())
        self.changes = [Change("Keras model: built again in the reader's release")]
        self._custom = dict(custom)
        self._built: dict[Any, Any] = {}

    def model(self) -> Any:
        keras = self._keras = import_keras()
        saved = self.saved
        if "error" in saved or not hasattr(keras, "ops"):
            raise NotMigratable(saved.get("error", "the reader has Keras 2, and a copy needs 3"))
        # Keras marks shared parts by their address, which a later load can meet again by chance.
        met: dict[int, Any] = {}
        saving = vars(sys.modules["keras.src.saving.serialization_lib"])
        saving["id"] = lambda part: met.setdefault(id(part), (len(met) + 1, part))[0]
        for name, one in keras.saving.get_custom_objects().items():
            self._custom.setdefault(name.rpartition(">")[2], one)
        with keras.saving.custom_object_scope(self._custom):
            model = self._layer(saved["root"])
        if not model.built:
            model(single([keras.ops.zeros(*one.values()) for one in saved["called_on"]]))
        weights = weights_of(model)
        if saved["adds_loss"]:  # some layers may have served that loss alone
            kept = {path for path, _ in layers_in(model)}
            gone = ["(trainable)", *(path[:-1] for path in saved["paths"] if path not in kept)]
            self.changes.append(Change("add_loss: Keras 3 has none", converted=gone, is_loss=True))
            saved["weights"] = {name: saved["weights"][name] for name in weights}
        self._assign(weights, saved["weights"])
        for path, layer in layers_in(model):
            getattr(layer, "finalize_state", list)()
            self.changes += [Change("", converted=[path[:-1]])] if is_a(layer, "Identity") else []
        try:
            self._compile(model)
        except (NotMigratable, TypeError, ValueError) as error:
            text = f"compile: its arguments were not carried over ({describe_error(error)})"
            self.changes.append(Change(text, is_loss=True))
        return model

    def _assign(self, variables: Mapping[Any, Any], files: Mapping[Any, str]) -> None:
        for name in sorted(variables.keys() ^ files.keys()):
            raise NotMigratable(f"{name} is a weight in only one of the two releases of its layer")
        for name, variable in variables.items():
            variable.assign(numpy.load(str(self.folder / files[name])))

    def _compile(self, model: Any) -> None:
        saved, homes = self.saved, {"loss": "losses", "optimizer": _HOMES}
        given = {
            n: self._value(v, homes.get(n, "metrics losses")) for n, v in saved["compile"].items()
        }
        if given:
            model.compile(**{name: value or None for name, value in given.items()})
        if given and ("slots" in saved or not training.is_large(model)):
            model.optimizer.build(model.trainable_variables)
        if "slots" in saved:
            for variables, files in zip(training.slots_of(model), saved["slots"]):
                self._assign(variables, files)
            for variable, file in zip(training.counters_of(model.optimizer), saved["counters"]):
                self._assign({0: variable}, {0: file})

    def _layer(self, place: int) -> Any:
        entry = self.saved["layers"][place]
        name = entry["name"] and entry["name"].replace("/", "_")
        self.changes += [Change("layer names: each / is now _")] if name != entry["name"] else []
        try:
            if place not in self._built:
                self._built[place] = self._make(entry, name)
        except (TypeError, ValueError, NotImplementedError) as error:
            what = f"the {entry.get('class_name', 'layer')} {name}"
            raise NotMigratable(f"{what} cannot be built ({describe_error(error)})") from None
        return self._built[place]

    def _make(self, entry: dict[str, Any], name: str) -> Any:
        keras, kind = self._keras, entry.get("class_name", "")
        parts = {part: self._layer(place) for part, place in entry.get("parts", {}).items()}
        is_open = any(
            None in one["input"]["batch_shape"][1:]
            for one in self.saved["layers"]
            if "input" in one
        )
        if "input" in entry:
            return keras.Input(name=name, **entry["input"])
        if "operation" in entry:
            return keras.saving.deserialize_keras_object(entry["operation"])
        if "function" in entry:  # in a Sequential, it must be one layer
            inputs = [keras.Input(name=f"{name}_input", **one) for one in entry.get("specs", ())]
            outputs = self._replayed(entry, inputs)
            return (
                keras.Model(single(inputs), outputs, name=name)
                if outputs is not None
                else self._own(entry)
            )
        if kind in ("RandomHeight", "RandomWidth"):
            text = f"{name}: Keras 3 has no {kind}, so training no longer resizes"
            self.changes.append(Change(text, is_loss=True))
            layer = keras.layers.Identity(name=name)
        elif kind == "TimeDistributed" and is_a(parts["layer"], "Dense") and is_open:
            layer = parts["layer"]  # the wrapper mistakes the batch size for an open length
            layer.name = name
        elif "nodes" in entry:
            layer = keras.Model(*self._graph(entry), name=name)
        elif kind == "Sequential":
            layer = keras.Sequential(
                [*map(self._layer, entry["starts"]), *parts.values()], name=name
            )
        elif entry["is_custom"]:
            layer = self._class(kind, "").from_config(dict(entry["config"]))
        else:
            inner = {part.replace("forward_", ""): one for part, one in parts.items()}
            inner = {"cells": list(parts.values())} if kind == "StackedRNNCells" else inner
            layer = self._object(kind, entry["config"], _HOMES, name=name, **inner)
        if not entry["trainable"]:
            layer.trainable = False
        return layer

    def _graph(self, entry: dict[str, Any]) -> Any:
        def resolve(value: Any) -> Any:
            if isinstance(value, dict) and value.keys() & {"(tensor)", "(slice)"}:
                return (
                    slice(*value["(slice)"]) if "(slice)" in value else tensors[value["(tensor)"]]
                )
            if isinstance(value, dict):
                return {key: resolve(item) for key, item in value.items()}
            return list(map(resolve, value)) if isinstance(value, list) else value

        tensors: dict[int, Any] = {}
        for place, args, kwargs, outputs in entry["nodes"]:
            node, args = self.saved["layers"][place], resolve(args)
            if "function" in node:
                found = self._replayed(node, args)
                found = self._own(node)(single(args)) if found is None else found
            else:
                layer = self._layer(place)
                found = layer if "input" in node else self._call(layer, args, resolve(kwargs))
            tensors.update(zip((one["(tensor)"] for one in outputs), leaves(found)))
        return resolve(entry["ends"])

    def _call(self, layer: Any, args: list[Any], kwargs: dict[str, Any]) -> Any:
        """Keras 2 masked a step if any merged input did, and used a mask beside a given state."""
        masks = [getattr(one, "_keras_mask", None) for one in leaves(args[:1])]
        masks = [mask for mask in masks if mask is not None and not self.saved["is_keras_3"]]
        takes_mask = is_a(layer, "RNN", "Bidirectional", "GlobalAveragePooling1D")
        if masks and takes_mask and (kwargs.get("initial_state") or "merged" in self._built):
            kwargs = {"mask": masks[0], **kwargs}
        found = layer(*args, **kwargs)
        if masks[1:] and is_a(layer, "Merge") and getattr(layer, "axis", -1) != 1:
            both = functools.reduce(self._keras.ops.logical_and, masks)
            found._keras_mask = self._built["merged"] = both
        return found

    def _replayed(self, entry: dict[str, Any], tensors: list[Any]) -> Any:
        """Return None if its function has no form in operations."""
        try:
            found = None if "error" in entry else single(replay(entry, tensors))
        except Exception as error:
            entry["error"], found = describe_error(error), None
        if isinstance(found, self._keras.KerasTensor):  # its name stays, as an output's may
            name = entry["name"].replace("/", "_")
            found = self._built.setdefault(name, self._keras.layers.Identity(name=name))(found)
            self.changes.append(Change("Lambda and operator layers: now operations of keras.ops"))
        return found

    def _own(self, entry: dict[str, Any]) -> Any:
        name, function = entry["name"], entry["function"]
        if function not in self._custom:
            problem = f"the function of the layer {name} cannot be traced ({entry['error']})"
            raise NotMigratable(problem, _GIVE_CODE)
        self.changes.append(Change(f"{name}: calls your {function}; pass it in custom_objects"))
        return self._keras.layers.Lambda(
            self._custom[function], arguments=entry["arguments"], name=name
        )

    def _class(self, name: str, homes: str) -> Any:
        modules = (attrgetter(home)(self._keras) for home in homes.split())
        found = next(
            (getattr(m, name) for m in modules if hasattr(m, name)), self._custom.get(name)
        )
        if found is None:
            raise NotMigratable(f"the reader's Keras has no {name}", _GIVE_CODE)
        return found

    def _object(self, kind: str, config: dict[str, Any], homes: str, **more: Any) -> Any:
        made, arguments = self._class(kind, homes), {}
        for key, value in config.items():
            is_code = isinstance(value, dict) or key.endswith(
                ("activation", "standardize", "split")
            )
            # An initializer has done its work, so one that is gone does no harm.
            with contextlib.suppress(*[Exception] if key.endswith("initializer") else []):
                arguments[key] = self._value(value, _HOMES) if is_code else value
        with contextlib.suppress(TypeError, ValueError):  # it may lack one that was not in use
            return made(**arguments, **more)
        return made(**{key: one for key, one in arguments.items() if one is not None}, **more)

    def _value(self, value: Any, homes: str) -> Any:
        layers = self._keras.layers
        if value == OLD_HARD_SIGMOID:
            self.changes.append(Change("hard_sigmoid: Rescaling and ReLU compute that of Keras 2"))
            steps = [layers.Rescaling(0.2, 0.5, name="scale"), layers.ReLU(1.0, name="clip")]
            return getattr(layers, "Pipeline", self._keras.Sequential)(steps, name=OLD_HARD_SIGMOID)
        if isinstance(value, dict) and "class_name" in value:
            kind, config = value["class_name"], value["config"]
            if kind in ("MeanMetricWrapper", "LossFunctionWrapper"):
                return self._value(config["fn"], homes)
            if kind in self._custom:
                reduction = (
                    {"reduction": "sum_over_batch_size"}
                    if config.get("reduction") == "auto"
                    else {}
                )
                return self._custom[kind].from_config({**config, **reduction})
            name = {"name": config["name"]} if config.get("name") else {}
            return self._object(*upgraded(kind, config), homes, **name)
        if isinstance(value, dict):
            return {key: self._value(item, homes) for key, item in value.items()}
        if isinstance(value, list):
            return [self._value(item, homes) for item in value]
        return self._custom.get(value, _OLD_NAMES.get(value, value))
