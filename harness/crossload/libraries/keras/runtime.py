"""Import Keras in a worker, and hide how its releases differ in the simplest things."""

from __future__ import annotations

import importlib
import os
import sys
from importlib.util import find_spec
from typing import Any, Callable, Iterator

from crossload.portable.errors import CaseError, describe_error

PACKAGES = ("keras", "tensorflow", "tensorflow_core", "tf_keras", "keras_preprocessing")
BACKENDS = ("tensorflow", "jax", "torch")


def import_keras(backend: str = "", written_by: str = "") -> Any:
    """In a writer, `written_by` is the file's version, as there may be several Keras."""
    wanted = (os.environ.get("KERAS_BACKEND") or backend, *BACKENDS)
    backend = next((one for one in wanted if one and _is_installed(one)), BACKENDS[0])
    os.environ.update({} if "keras" in sys.modules else {"KERAS_BACKEND": backend})
    name = (
        "tensorflow.keras" if written_by.endswith("-tf") or not _is_installed("keras") else "keras"
    )
    name = "tf_keras" if written_by.startswith("2.") and _is_installed("tf_keras") else name
    try:
        return importlib.import_module(backend) and importlib.import_module(name)
    except Exception as error:
        problem = f"this environment's own {backend} or keras does not import"
        raise CaseError(f"{problem}, whatever the model ({describe_error(error)})") from None


def _is_installed(package: str) -> bool:
    return package in sys.modules or find_spec(package) is not None


def is_a(value: Any, *names: str) -> bool:
    """Whether it derives from one of these classes of Keras, whose modules vary by release."""
    return any(base.__name__ in names and not is_custom(base) for base in type(value).__mro__)


def is_custom(definition: Any) -> bool:
    return str(definition.__module__).partition(".")[0] not in PACKAGES


def is_keras_3(layer: Any) -> bool:
    return hasattr(layer, "symbolic_call")


def first_of(owner: Any, *names: str) -> Any:
    """Return an attribute that has had several names, or None."""
    return next((one for one in (getattr(owner, n, None) for n in names) if one is not None), None)


def mapped(change: Callable[[Any], Any], value: Any) -> Any:
    """Change each leaf of nested lists, tuples and dicts, in the order that Keras has them."""
    if isinstance(value, (list, tuple)):
        return (tuple if isinstance(value, tuple) else list)(mapped(change, v) for v in value)
    is_dict = isinstance(value, dict)
    return {key: mapped(change, value[key]) for key in sorted(value)} if is_dict else change(value)


def leaves(value: Any) -> list[Any]:
    found: list[Any] = []
    mapped(found.append, value)
    return found


def is_graph_mode() -> bool:
    return "tensorflow" in sys.modules and not sys.modules["tensorflow"].executing_eagerly()


def as_array(value: Any) -> Any:
    """Of a variable or a tensor. TensorFlow's weights are not copied."""
    if hasattr(value, "initializer") and is_graph_mode():
        value = import_keras().backend.get_value(value)
    elif hasattr(value, "handle") and "float" in str(value.dtype):
        value = sys.modules["tensorflow"].convert_to_tensor(value)._numpy()
    elif type(value).__module__.startswith(("keras", "torch")):
        value = sys.modules["keras"].ops.convert_to_numpy(value)
    return sys.modules["numpy"].asarray(value.numpy() if hasattr(value, "numpy") else value)


def nodes_of(model: Any) -> Iterator[tuple[Any, Any, Any, Any]]:
    """Yield each call in a model's graph, in order: its layer, arguments, keywords and outputs."""
    graph = first_of(model, "_functional", "model") if is_a(model, "Sequential") else None
    by_depth = first_of(graph or model, "_nodes_by_depth", "nodes_by_depth") or {}
    for node in (node for depth in sorted(by_depth, reverse=True) for node in by_depth[depth]):
        if hasattr(node, "operation"):
            layer, args, kwargs = node.operation, node.arguments.args, node.arguments.kwargs
        elif hasattr(node, "call_args"):
            layer, args, kwargs = node.outbound_layer, node.call_args, node.call_kwargs
        else:
            layer, args, kwargs = node.outbound_layer, [single(node.input_tensors)], node.arguments
        yield layer, args, kwargs or {}, leaves(node.output_tensors)


def single(values: Any) -> Any:
    return values[0] if isinstance(values, list) and len(values) == 1 else values


def inputs_of(model: Any) -> list[dict[str, Any]]:
    """Return the arguments of each `Input`; none for a model that has no graph."""
    return [spec_of(tensor) for tensor in getattr(model, "inputs", None) or ()]


def spec_of(tensor: Any) -> dict[str, Any]:
    shape = tensor.shape.as_list() if hasattr(tensor.shape, "as_list") else tensor.shape
    dtype = getattr(tensor.dtype, "name", tensor.dtype)
    return {"batch_shape": list(first_of(tensor, "_keras_shape") or shape), "dtype": dtype}


def structure_of(model: Any, what: str) -> Any:
    """Return its "inputs" or "outputs" as it takes or gives them."""
    return single(first_of(model, f"_{what}_struct", f"_nested_{what}", what))


def packed(model: Any, what: str, arrays: list[Any]) -> Any:
    """Return them in the structure of its "inputs" or "outputs"."""
    has_text = any(one.dtype.kind in "OU" for one in arrays)
    rest = list(map(sys.modules["tensorflow"].constant, arrays) if has_text else arrays)
    structure = structure_of(model, what) if inputs_of(model) else single(list(arrays))
    return mapped(lambda _: rest.pop(0), structure)
