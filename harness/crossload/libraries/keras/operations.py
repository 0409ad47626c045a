"""Trace a function into TensorFlow's operations, and replay them as those of `keras.ops`."""

from __future__ import annotations

import re
from typing import Any, Callable

import numpy

from crossload.libraries.keras.runtime import is_a, leaves, mapped, spec_of
from crossload.libraries.keras.settings import plain
from crossload.portable.errors import describe_error

#: These take the same arguments. The name in `keras.ops` is after the colon, or else alike.
_ALIKE = """Abs Add AddV2:add BiasAdd:add Ceil Cos DivNoNan:divide_no_nan Elu Equal Erf Exp Expm1
Floor FloorDiv:floor_divide FloorMod:mod Greater GreaterEqual Less LessEqual Log Log1p LogSoftmax
LogicalAnd LogicalNot LogicalOr Maximum Minimum Mul:multiply Neg:negative NotEqual OnesLike
Pow:power RealDiv:divide Reciprocal Relu Relu6 Round Rsqrt Select:where SelectV2:where Selu Sigmoid
Sign Sin Softmax Softplus Softsign Sqrt Square StopGradient Sub:subtract Tan Tanh ZerosLike"""
#: The second argument of these is axes or sizes.
_WITH_NUMBERS = """All Any ArgMax:argmax ArgMin:argmin Cumsum ExpandDims Max Mean Min Pad Prod
ReverseV2:flip Sum Tile Transpose"""
#: Attributes that a replay does not pass on, each with the only value that it reproduces.
_ASSUMED = {
    "align_corners": False,
    "batch_dims": 0,
    "data_format": "NHWC",
    "exclusive": False,
    "half_pixel_centers": True,
    "reverse": False,
    "Truncate": False,
}


def trace(layer: Any, call: Any) -> dict[str, Any]:
    """In the writer: return the operations of a layer's call, or else an "error"."""
    import tensorflow as tf

    def stand_in(value: Any) -> Any:
        if not hasattr(value, "_keras_history"):
            return value.numpy() if hasattr(value, "numpy") else value
        specs.append(spec_of(value))
        return tf.compat.v1.placeholder(specs[-1]["dtype"], specs[-1]["batch_shape"])

    specs: list[Any] = []
    if not call or (is_a(layer, "Lambda") and getattr(layer, "_fn_expects_training_arg", False)):
        return {"error": "it depends on whether the model is training, or lies in a wrapper"}
    try:
        with tf.Graph().as_default() as graph:
            args, kwargs = mapped(stand_in, call)
            results = [tf.convert_to_tensor(one) for one in leaves(layer.call(*args, **kwargs))]
    except Exception as error:
        return {"error": describe_error(error)}
    every, steps, outputs = graph.get_operations(), [], [one.name for one in results]
    needed = set(outputs)
    for step in reversed(every[len(specs) :]):
        taken, given = ([one.name for one in side] for side in (step.inputs, step.outputs))
        if needed.intersection(given):
            needed.update(taken)
            settings = {name: step.get_attr(name) for name in step.node_def.attr}
            settings.update(
                {"value": tf.make_ndarray(settings["value"])} if step.type == "Const" else {}
            )
            steps.append([step.type, taken, plain(settings), given])
    inputs = [one.outputs[0].name for one in every[: len(specs)]]
    return {"specs": specs, "inputs": inputs, "steps": steps[::-1], "outputs": outputs}


def replay(traced: dict[str, Any], tensors: list[Any]) -> list[Any]:
    """In the reader. An open dimension counts as -1."""
    import keras

    values = dict(zip(traced["inputs"], tensors))
    for kind, names, settings, outputs in traced["steps"]:
        results = _operation(keras.ops, kind, settings)(*(values[name] for name in names))
        for name, one in zip(outputs, leaves(results)):
            is_known = not isinstance(one, keras.KerasTensor)
            one = keras.ops.convert_to_numpy(one) if is_known else one
            values[name] = one.item() if is_known and not one.ndim else one
    return [values[name] for name in traced["outputs"]]


def _operation(ops: Any, kind: str, given: dict[str, Any]) -> Callable[..., Any]:
    def turned(x: Any, *flags: str) -> Any:
        return ops.swapaxes(x, -1, -2) if any(map(given.get, flags)) else x

    found = re.search(rf"\b{kind}\b(?::(\w+))?", f"{_ALIKE} {_WITH_NUMBERS}")
    name = found and (found[1] or re.sub("(?<=.)(?=[A-Z])", "_", kind).lower())
    keep, axis = {"keepdims": True} if given.get("keep_dims") else {}, given.get("axis", 0)
    known: dict[str, Callable[..., Any]] = {
        "Const": lambda: numpy.array(given["value"], given["dtype"]),
        "Identity": lambda x: x,
        "Shape": lambda x: numpy.array([size or -1 for size in x.shape]),
        "Cast": lambda x: ops.cast(x, given["DstT"]),
        "Reshape": lambda x, shape: ops.reshape(x, [max(size, -1) for size in plain(shape)]),
        "Squeeze": lambda x: ops.squeeze(x, given.get("squeeze_dims") or None),
        "ConcatV2": lambda *parts: ops.concatenate(list(parts[:-1]), parts[-1]),
        "Pack": lambda *parts: ops.stack(list(parts), axis),
        "Unpack": lambda x: ops.unstack(x, given["num"], axis),
        "Split": lambda axis, x: ops.split(x, given["num_split"], axis),
        "GatherV2": lambda x, places, axis: ops.take(x, places, axis),
        "SquaredDifference": lambda x, y: ops.square(ops.subtract(x, y)),
        "LeakyRelu": lambda x: ops.leaky_relu(x, given["alpha"]),
        "Einsum": lambda *parts: ops.einsum(given["equation"], *parts),
        "MatMul": lambda x, y: ops.matmul(turned(x, "transpose_a"), turned(y, "transpose_b")),
        "BatchMatMulV2": lambda x, y: ops.matmul(turned(x, "adj_x"), turned(y, "adj_y")),
        "ResizeBilinear": lambda x, size: ops.image.resize(x, tuple(plain(size))),
        "StridedSlice": lambda x, *ends: x[_index(given, len(x.shape), *plain(ends))],
    }
    if not (name or kind in known):
        raise ValueError(f"it uses the operation {kind}")
    for setting, assumed in _ASSUMED.items():  # no input need reach it, so outputs cannot vouch
        if given.get(setting, assumed) != assumed:
            raise ValueError(f"it uses the operation {kind} with {setting}={given[setting]}")
    if found and found.start() > len(_ALIKE):
        return lambda x, numbers: getattr(ops, str(name))(x, plain(numbers), **keep)
    return known.get(kind) or getattr(ops, str(name))


def _index(masks: dict[str, int], rank: int, begin: Any, end: Any, strides: Any) -> Any:
    """With no ellipsis, which Keras cannot load again."""
    index: list[Any] = []
    for at, (first, last, step) in enumerate(zip(begin, end, strides)):
        has = {name[:-5] for name in masks if name.endswith("_mask") and masks[name] >> at & 1}
        if "ellipsis" in has:
            index += [slice(None)] * (rank - len(end) + 1 + bin(masks["new_axis_mask"]).count("1"))
        elif has & {"new_axis", "shrink_axis"}:
            index.append(None if "new_axis" in has else first)
        else:
            index.append(
                slice(None if "begin" in has else first, None if "end" in has else last, step)
            )
    return tuple(index)
