"""A model's layers, settings and weights, in Keras 3's words whichever release has them."""

from __future__ import annotations

import re
from typing import Any, Iterator

import numpy

from crossload.libraries.keras.runtime import as_array, first_of, is_a, is_custom, is_keras_3

#: Keras 2's is clip(x / 5 + 0.5, 0, 1), and Keras 3's divides by 6.
OLD_HARD_SIGMOID = "hard_sigmoid_of_keras_2"
#: Layers that are only a function.
FUNCTIONS = ("Lambda", "TFOpLambda", "TensorFlowOpLayer", "AddLoss", "AddMetric")
# fmt: off
_CLASSES = {"ThresholdedReLU": "ReLU", "SyncBatchNormalization": "BatchNormalization"}
_RENAMED = {
    "LeakyReLU.alpha": "negative_slope", "ThresholdedReLU.theta": "threshold",
    "IntegerLookup.max_values": "max_tokens", "IntegerLookup.mask_value": "mask_token",
    "IntegerLookup.oov_value": "oov_token", "CategoryEncoding.max_tokens": "num_tokens",
    "Discretization.bins": "bin_boundaries",
}
_SPELLINGS = {"swish": "silu", "tf-idf": "tf_idf", "binary": "multi_hot",
              "auto": "sum_over_batch_size"}
#: Values at which a setting does nothing, so that a release need not have it.
_NEUTRAL = {"groups": 1, "time_major": False, "ragged": False, "sparse": False, "renorm": False,
            "synchronized": False, "pad_to_max_tokens": False, "dtype": "float32"}
# fmt: on
#: These only tell how to build or to speed up a layer, were never read, or are kept elsewhere.
_UNUSED = re.compile(
    r".*\.(name|trainable|(batch_input|query|key|value)_shape|input_length|implementation|causal"
    r"|has_input_vocabulary|vocabulary_size|jit_compile|is_legacy_optimizer|force_generator"
    r"|renorm_momentum|fn)|(Separable|Depthwise)Conv..\.kernel_(init|reg|con).*"
    r"|RandomRotation\.value_range"
)
_PARTS = {
    "Bidirectional": "forward_layer backward_layer",
    "TimeDistributed": "layer",
    "RNN": "cell",
}


def plain(value: Any) -> Any:
    """Return it as JSON. An object becomes its class and settings, and a function its name."""
    if isinstance(value, dict) and {"class_name", "config"} <= value.keys():
        name, config = value["class_name"].rpartition(">")[2], plain(value["config"])
        if name.endswith("Policy") or name in ("__numpy__", "__tensor__"):
            return config.get("value", config.get("name"))
        is_function = name == "function"
        return config.rpartition(">")[2] if is_function else {"class_name": name, "config": config}
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)) or hasattr(value, "as_list"):
        return [plain(item) for item in getattr(value, "as_list", lambda: value)()]
    if hasattr(value, "get_config"):
        return plain({"class_name": type(value).__name__, "config": value.get_config()})
    if hasattr(value, "__array__"):
        return plain(as_array(value).tolist())
    if isinstance(value, (str, int, float, bytes, type(None))):
        return value.decode() if isinstance(value, bytes) else value
    return first_of(value, "__name__", "name") or repr(type(value))


def upgraded(name: str, config: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """Return one of Keras's own classes and its arguments, as Keras 3 spells them."""
    found: dict[str, Any] = {"reset_after": False} if name in ("GRU", "GRUCell") else {}
    for key, value in config.items():
        if key.endswith(("activation", "output_mode", "reduction")) and isinstance(value, str):
            value = _SPELLINGS.get(value, value)
        value = value[0] if key == "axis" and isinstance(value, list) and len(value) == 1 else value
        is_neutral = value == _NEUTRAL.get(key, ()) or (
            key == "dtype" and "float" not in str(value)
        )
        if not (is_neutral or _UNUSED.fullmatch(f"{name}.{key}")):
            found[_RENAMED.get(f"{name}.{key}", key)] = value
    return _CLASSES.get(name, name), found


def settings_of(layer: Any) -> tuple[str, dict[str, Any]]:
    """Return its class and its arguments, less the layers that it was made from."""
    name, parts = type(layer).__name__, parts_of(layer)
    if is_a(layer, "Model") and parts:
        return "Functional" if name == "Model" else name, {}
    try:
        config = plain(layer.get_config())
    except NotImplementedError:
        config = {}
    left_out = ("layer", "backward_layer", "cell", "cells") if parts else ("batch_input_shape",)
    config = {key: value for key, value in config.items() if key not in left_out}
    if is_custom(type(layer)):
        return name, config
    for key in (key for key in config if key.endswith("activation")):
        is_old = config[key] == "hard_sigmoid" and not is_keras_3(layer)
        is_migrated = OLD_HARD_SIGMOID in str(config[key])  # the outputs vouch for that layer
        config[key] = OLD_HARD_SIGMOID if is_old or is_migrated else config[key]
    if isinstance(config.get("bins"), list):  # until 2.5 a boundary belonged to the bin below it
        bins = numpy.array([edge for edge in config["bins"] if edge < 1e38], "float32")
        config["bins"] = plain(bins + numpy.maximum(abs(numpy.spacing(bins)), 2e-38))
    if getattr(layer, "strong_hash", True) is False:  # 2.4 lists a salt that it does not use
        config["salt"] = None
    if is_a(layer, "RNN"):
        config["zero_output_for_mask"] = getattr(layer, "zero_output_for_mask", False)
    if hasattr(layer, "get_vocabulary"):
        idf = getattr(getattr(layer, "_lookup_layer", layer), "idf_weights", None)
        config.update(vocabulary=plain(layer.get_vocabulary()), idf_weights=plain(idf))
        config["pad_to_max_tokens"] = all(map(config.get, ("pad_to_max_tokens", "max_tokens")))
    return upgraded(name, config)


def parts_of(layer: Any) -> dict[str, Any]:
    """Return the layers that it was made from. Those that its own code makes are part of it."""
    has_graph = is_a(layer, "Model") and getattr(layer, "_is_graph_network", not is_keras_3(layer))
    if has_graph or is_a(layer, "Sequential", "Functional"):
        inner = (one for one in layer.layers if not is_a(one, "InputLayer"))
        return {one.name.replace("/", "_"): one for one in inner}
    if is_a(layer, "StackedRNNCells"):
        return {str(at): cell for at, cell in enumerate(layer.cells)}
    return {name: getattr(layer, name) for name in _PARTS.get(type(layer).__name__, "").split()}


def layers_in(layer: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Yield it and each layer below it, with a path that is empty or ends in a dot."""
    # A Dense layer does the same with and without the wrapper.
    layer = layer.layer if is_a(layer, "TimeDistributed") and is_a(layer.layer, "Dense") else layer
    yield path, layer
    for name, inner in parts_of(layer).items():
        yield from layers_in(inner, f"{path}{name}.")


def weights_of(model: Any, only_trained: bool = False) -> dict[str, Any]:
    """By their place in their layer, as their own names differ between releases."""
    found, trained = {}, set(map(id, model.trainable_weights))
    for path, layer in layers_in(model):
        if not (parts_of(layer) or hasattr(layer, "get_vocabulary")):
            own = (*layer.trainable_weights, *layer.non_trainable_weights)
            kept = (one for one in own if "StateVar" not in one.name)  # a random state
            found.update({f"{path}weights.{at}": one for at, one in enumerate(kept)})
    return {
        name: found[name]
        for name in sorted(found)
        if id(found[name]) in trained or not only_trained
    }
