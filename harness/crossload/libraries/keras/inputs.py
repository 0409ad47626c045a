"""Inputs for a Keras model: the user's rows, or some that suit its shapes and vocabularies."""

from __future__ import annotations

from typing import Any

import numpy

from crossload.libraries.keras.runtime import as_array, inputs_of, is_a, leaves, nodes_of
from crossload.libraries.keras.settings import layers_in, parts_of, settings_of
from crossload.plugin import NoInputs, Rows

_MOST_ROWS, _MOST_VALUES = 16, 200_000
_SHOW_A_RANGE = ("Rescaling", "CategoryEncoding", "Discretization")


def given(model: Any, rows: Rows) -> list[Any]:
    """Several inputs take the columns of their names, or else the columns in turn."""
    specs = inputs_of(model)
    names = [tensor._keras_history[0].name for tensor in model.inputs] if specs else []
    texts = [name for name, spec in zip(names, specs) if spec["dtype"] == "string"]
    shapes = [[size or -1 for size in spec["batch_shape"][1:]] for spec in specs]
    if not specs or (len(specs) == 1 and rows.is_array):
        return [rows.array().astype(specs[0]["dtype"] if specs else "float32")]
    if len(specs) == len(texts) == 1:
        columns: list[Any] = [rows.lines()]
    elif not rows.is_array and set(names) <= set(rows.column_names()):
        columns = list(rows.columns(names, text=texts).values())
    else:
        ends = numpy.cumsum([numpy.prod(shape, dtype=int) for shape in shapes])
        columns = numpy.split(rows.array(width=ends[-1] if ends[-1] > 0 else None), ends[:-1], -1)
    arrays = (numpy.array(one, s["dtype"].replace("string", "O")) for one, s in zip(columns, specs))
    return [one.reshape(len(one), *shape) for one, shape in zip(arrays, shapes)]


def derived(model: Any, free_size: int) -> list[Any]:
    """`free_size` stands for each dimension that the model leaves open."""
    specs, random, found = inputs_of(model), numpy.random.RandomState(free_size), []
    if not specs:
        raise NoInputs("it does not record the shape of its input")
    shapes = [[size or free_size for size in spec["batch_shape"][1:]] for spec in specs]
    count = min(_MOST_ROWS, 3 + _MOST_VALUES // int(sum(map(numpy.prod, shapes))))
    pads = [one.mask_value for _, one in layers_in(model) if is_a(one, "Masking")]
    for spec, shape, layer in zip(specs, shapes, _first_layers(model)):
        values = _values(layer, spec["dtype"], (spec["batch_shape"][0] or count, *shape), random)
        half = shape[0] // 2 if shape else 0
        for pad in [0] if is_a(layer, "Embedding") else pads[: len(shape) > 1]:
            values[1::4, half + 1 :], values[2::4, :half] = pad, pad  # at either end, for masks
        found.append(values.astype(spec["dtype"].replace("string", "O")))
    return found


def _values(layer: Any, dtype: str, shape: tuple[int, ...], random: Any) -> Any:
    """Return values that this layer makes sense of."""
    known = list(layer.get_vocabulary()) if hasattr(layer, "get_vocabulary") else []
    if dtype == "string":
        words = numpy.array([*map(str, known), "unseen", "Mixed, Case!", "a", "b"], object)
        parts = random.choice(words, (6 if is_a(layer, "TextVectorization") else 1, *shape))
        return parts[0] + (" " + parts[1:]).sum(axis=0) if len(parts) > 1 else parts[0]
    if known:
        return random.choice([*known, max(known) + 1], shape)
    if is_a(layer, "Discretization") and "float" in dtype:  # on each boundary, and between them
        edges = numpy.array(settings_of(layer)[1].get("bin_boundaries") or [0], "float32")
        moves = random.choice([0, -0.3, 0.3], shape) * min([1, *numpy.diff(edges)])
        return random.choice(edges, shape) + moves
    size = getattr(layer, "input_dim" if is_a(layer, "Embedding") else "num_tokens", None)
    if size or "float" not in dtype:
        return random.randint(0, size or {"bool": 2, "uint8": 256}.get(dtype, 5), shape)
    values = random.normal(size=shape)
    values[::2] = random.uniform(size=values[::2].shape)
    values[3::4] = values[3::4] == values[3::4].max(axis=-1, keepdims=True)  # one-hot
    if is_a(layer, "Normalization"):
        return values * numpy.sqrt(as_array(layer.variance)) + as_array(layer.mean)
    return values / numpy.asarray(layer.scale) if is_a(layer, "Rescaling") else values


def _first_layers(model: Any) -> list[Any]:
    """Return, for each input, the first layer that it reaches which stores something."""
    sources = {id(tensor): {at} for at, tensor in enumerate(model.inputs)}
    first: dict[int, Any] = {}
    for layer, args, kwargs, outputs in nodes_of(model):
        reached = [sources.get(id(one), set()) for one in leaves([args, kwargs])]
        if is_a(layer, "Model") and parts_of(layer) and inputs_of(layer):
            inner = _first_layers(layer)
        else:  # a layer of the user's may start with an embedding
            below = [*getattr(layer, "_flatten_layers", list)(), getattr(layer, "layer", None)]
            stores = getattr(layer, "weights", ()) or hasattr(layer, "get_vocabulary")
            own = layer if stores or is_a(layer, *_SHOW_A_RANGE) else None
            inner = [next((one for one in below if is_a(one, "Embedding")), own)] * len(reached)
        for places, one in zip(reached, inner):
            first.update({at: one for at in places if one is not None and at not in first})
        for tensor in outputs:
            sources.setdefault(id(tensor), set().union(*reached))
    return [first.get(at) for at in range(len(model.inputs))]
