"""Give an old layer the attributes that later releases expect, with its old behaviour."""

from __future__ import annotations

import dis
import functools
import inspect
import re
from typing import Any, Callable, Dict, NamedTuple

State = Dict[str, Any]


class Step(NamedTuple):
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
STEPS = (
    Step("RNNBase", "_flat_weights_names", (1, 4), _flat_weight_names),
    Step(
        "RNNBase",
        "_flat_weights",
        (1, 4),
        lambda state: [state["_parameters"].get(name) for name in state["_flat_weights_names"]],
    ),
    Step("_ConvNd", "_reversed_padding_repeated_twice", (1, 6), _reversed_padding),
    Step("Upsample", "recompute_scale_factor", (1, 11), _recomputes_scale),
    Step("ParameterList", "_size", (1, 12), lambda state: len(state["_parameters"])),
    Step("ParameterDict", "_keys", (1, 12), lambda state: dict.fromkeys(state["_parameters"])),
    Step("TransformerEncoderLayer", "activation_relu_or_gelu", (1, 12), _fused_activation),
    Step("TransformerEncoder", "enable_nested_tensor", (1, 12), lambda state: False),
    Step("TransformerEncoder", "use_nested_tensor", (2, 1), _uses_nested_tensors),
)


def upgrade(layer_class: type, state: State) -> list[str]:
    """Complete a layer's pickled state, before it is set. Return what was added, in words."""
    held = {
        *state,
        *(
            name
            for group in ("_parameters", "_buffers", "_modules")
            for name in state.get(group, ())
        ),
    }
    if "_modules" not in state:  # its class pickles it in a form of its own
        return []
    bases = [base for base in layer_class.__mro__ if base.__module__.startswith("torch.nn.modules")]
    names = {base.__name__ for base in bases}
    added = {}
    for step in STEPS:
        if step.layer in names and step.attribute not in held and torch_version() >= step.since:
            added[step.attribute] = state[step.attribute] = step.value(state)
    for base in bases:
        for name, default in _stored_defaults(base).items():
            if name not in held and name not in added and not hasattr(layer_class, name):
                added[name] = state[name] = default
    return [
        f"{layer_class.__name__} got the attribute {name}"
        + (f"={value!r}" if isinstance(value, _PLAIN) and not name.startswith("_") else "")
        for name, value in added.items()
    ]


_PLAIN = (type(None), bool, int, float, str)


@functools.lru_cache(maxsize=None)
def _stored_defaults(layer_class: type) -> dict[str, Any]:
    """The arguments that the constructor keeps under their own names. torch adds an argument with
    a default that keeps the old behaviour, so this also covers releases that are yet to come.
    """
    constructor = inspect.unwrap(vars(layer_class).get("__init__", object.__init__))
    if not inspect.isfunction(constructor):
        return {}
    stored = {
        step.argval for step in dis.get_instructions(constructor) if step.opname == "STORE_ATTR"
    }
    return {
        name: parameter.default
        for name, parameter in inspect.signature(constructor).parameters.items()
        if name in stored and isinstance(parameter.default, _PLAIN)
    }
