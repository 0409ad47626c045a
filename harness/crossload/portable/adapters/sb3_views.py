"""Naming a stable-baselines3 model's parts so that every release gives the same names."""

from __future__ import annotations

import re
from typing import Any, Mapping

from crossload.portable.arrays import is_tensor

_LAYER = re.compile(r"(.*mlp_extractor\.)(shared_net|policy_net|value_net)(?:\.(\d+))?(\..*)")
_OPTIMIZER_STATE = re.compile(r"(policy\.optimizer\.state\.)(\d+)(\..*)")


def by_meaning(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Each keyword argument as a field of its own, and an activation as the layer that it makes."""
    found = {}
    for name, value in fields.items():
        is_keywords = name.endswith("_kwargs") and isinstance(value, (dict, type(None)))
        parts = (
            {f"{name}.{key}": part for key, part in (value or {}).items()}
            if is_keywords
            else {name: value}
        )
        for path, part in parts.items():
            keyword = path.rpartition(".")[2]
            if not (keyword == "sde_net_arch" and part is None):  # unused, and later removed
                found[path] = part() if keyword == "activation_fn" else part
    return found


def with_own_heads(parts: Mapping[str, Any], model: Any) -> dict[str, Any]:
    """Layers that both heads share, as they could before 1.8, are listed under each head."""
    policy = getattr(model, "policy", model)
    shared = len(getattr(getattr(policy, "mlp_extractor", None), "shared_net", ()))
    keys = {id(parameter): key for key, parameter in policy.named_parameters()}
    groups = getattr(getattr(policy, "optimizer", None), "param_groups", ())
    optimized = [keys.get(id(parameter), "") for group in groups for parameter in group["params"]]
    found = {}
    for name, value in parts.items():
        state = _OPTIMIZER_STATE.fullmatch(name)
        if state:  # by the parameter's name, as its position moves
            name = f"{state[1]}{optimized[int(state[2])] or state[2]}{state[3]}"
        layer = _LAYER.fullmatch(name)
        if not layer or not shared:
            found[name] = value
            continue
        before, net, index, after = layer.groups()
        place = "" if index is None else f".{int(index) + shared * (net != 'shared_net')}"
        for head in ("policy_net", "value_net") if net == "shared_net" else (net,):
            found[f"{before}{head}{place}{after}"] = value.clone() if is_tensor(value) else value
    # ARS's linear policy became a sequence of one layer in 1.7.
    if type(policy).__name__.startswith("ARS"):
        is_bare = hasattr(policy.action_net, "weight")
        found = {
            name.replace("action_net.", "action_net.0.") if is_bare else name: v
            for name, v in found.items()
        }
    return found
