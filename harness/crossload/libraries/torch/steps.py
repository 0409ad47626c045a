"""Follow moved names, and give an old layer the attributes that later releases expect."""

from __future__ import annotations

import dis
import functools
import importlib
import inspect
import os
import pathlib
import re
from typing import Any, Callable, NamedTuple

from crossload.plugin import step
from crossload.portable.steps import State
from crossload.portable.unpickle import Upgrade


class Addition(NamedTuple):
    """One attribute that one release added to one class."""

    layer: str
    attribute: str
    since: tuple[int, int]
    value: Callable[[State], Any]


def torch_version() -> tuple[int, ...]:
    import torch

    return tuple(map(int, re.findall(r"\d+", torch.__version__)[:2]))


def _recomputes_scale(state: State) -> bool | None:
    """torch assumes True, which was the behaviour only before 1.6, and is an error with `size`."""
    is_before_1_6 = "_non_persistent_buffers_set" not in state
    return True if is_before_1_6 and state.get("scale_factor") is not None else None


def _fused_activation(state: State) -> int:
    from torch import nn

    activation = state.get("activation", nn.functional.relu)
    known = {nn.functional.relu: 1, nn.functional.gelu: 2}
    return next((code for function, code in known.items() if function is activation), 0)


def _uses_nested_tensors(state: State) -> bool:
    """What the forward pass checked until 2.0, and the constructor checks now."""
    first = next(iter(state["_modules"]["layers"]), None)
    if not state.get("enable_nested_tensor") or not getattr(first, "activation_relu_or_gelu", 0):
        return False
    layer: Any = first
    attention = layer.self_attn
    is_plain = attention.batch_first and attention._qkv_same_embed_dim and not layer.norm_first
    return bool(is_plain and layer.norm1.eps == layer.norm2.eps and not attention.num_heads % 2)


def _reversed_padding(state: State) -> tuple[int, ...]:
    return tuple(size for size in reversed(state["padding"]) for _ in range(2))


def _flat_weight_names(state: State) -> list[str]:
    return [name for names in state["_all_weights"] for name in names]


#: Those whose value is not just the constructor's default, in the order in which they apply.
_ADDITIONS = (
    Addition("RNNBase", "_flat_weights_names", (1, 4), _flat_weight_names),
    Addition(
        "RNNBase",
        "_flat_weights",
        (1, 4),
        lambda state: [state["_parameters"].get(name) for name in state["_flat_weights_names"]],
    ),
    Addition("_ConvNd", "_reversed_padding_repeated_twice", (1, 6), _reversed_padding),
    Addition("Upsample", "recompute_scale_factor", (1, 11), _recomputes_scale),
    Addition("ParameterList", "_size", (1, 12), lambda state: len(state["_parameters"])),
    Addition("ParameterDict", "_keys", (1, 12), lambda state: dict.fromkeys(state["_parameters"])),
    Addition("TransformerEncoderLayer", "activation_relu_or_gelu", (1, 12), _fused_activation),
    Addition("TransformerEncoder", "enable_nested_tensor", (1, 12), lambda state: False),
    Addition("TransformerEncoder", "use_nested_tensor", (2, 1), _uses_nested_tensors),
)


@step("torch.nn.modules.module.Module", lossless=True)
def complete_layer(state: State) -> None:
    layer_class = type(state.instance)
    held = {
        *state,
        *(
            name
            for group in ("_parameters", "_buffers", "_modules")
            for name in state.get(group, ())
        ),
    }
    if "_modules" not in state:  # its class pickles it in a form of its own
        return
    bases = [base for base in layer_class.__mro__ if base.__module__.startswith("torch.nn.modules")]
    names = {base.__name__ for base in bases}
    added = {}
    for one in _ADDITIONS:
        if one.layer in names and one.attribute not in held and torch_version() >= one.since:
            added[one.attribute] = state[one.attribute] = one.value(state)
    for base in bases:
        for name, default in _stored_defaults(base).items():
            if name not in held and name not in added and not hasattr(layer_class, name):
                added[name] = state[name] = default
    for name, value in added.items():
        shown = f"={value!r}" if isinstance(value, _PLAIN) and not name.startswith("_") else ""
        state.upgrade.record(f"{state.name} got the attribute {name}{shown}")


_PLAIN = (type(None), bool, int, float, str)


@functools.lru_cache(maxsize=None)
def _stored_defaults(layer_class: type) -> dict[str, Any]:
    """The arguments that the constructor keeps under their own names. torch adds an argument with
    a default that keeps the old behaviour, so this also covers releases that are yet to come.
    """
    constructor = inspect.unwrap(vars(layer_class).get("__init__", object.__init__))
    if not inspect.isfunction(constructor):
        return {}
    stored = {one.argval for one in dis.get_instructions(constructor) if one.opname == "STORE_ATTR"}
    return {
        name: parameter.default
        for name, parameter in inspect.signature(constructor).parameters.items()
        if name in stored and isinstance(parameter.default, _PLAIN)
    }


@step("pathlib.*", on="name")
def path_class(module: str, name: str, upgrade: Upgrade) -> Any:
    if name == ("PosixPath" if os.name == "nt" else "WindowsPath"):
        upgrade.record(f"{name}, which this system cannot make, became Pure{name}")
        name = f"Pure{name}"
    return getattr(pathlib, name, None)


@step("torch.nn.modules.linear._LinearWithBias", on="name")
def linear_with_bias(module: str, name: str, upgrade: Upgrade) -> Any:
    linear, new = importlib.import_module(module), "NonDynamicallyQuantizableLinear"
    if hasattr(linear, name):
        return None
    upgrade.record(f"{name} became {new}", fields=["*out_proj.(class)"])
    return getattr(linear, new)
