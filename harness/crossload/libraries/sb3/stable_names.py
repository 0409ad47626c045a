"""Name a stable-baselines3 model's parts so that every release gives the same names."""

from __future__ import annotations

import functools
import re
from typing import Any, Mapping, Sequence

from crossload.plugin import Change

_OPTIMIZER_STATE = re.compile(r"(\w+\.optimizer)\.state\.(\d+)(\..*)")


def expand_keywords(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Make each keyword argument a field, and replace an activation with its layer."""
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


def new_names(name: str, changes: Sequence[Change]) -> list[str]:
    """Where a conversion put the file's part of this name."""
    moves = [(old, [new]) for change in changes for old, new in change.renames.items()]
    moves += [(old, list(new)) for change in changes for old, new in change.copies.items()]
    for old, places in moves:
        if f"{name}.".startswith(f"{old}."):
            return [place + name[len(old) :] for place in places]
    return [name]


def stable_names(parts: Mapping[str, Any], model: Any) -> dict[str, Any]:
    """Name an optimizer's state by its parameter, as the position of that can move."""
    policy = getattr(model, "policy", model)
    keys = {id(parameter): key for key, parameter in policy.named_parameters()}
    found = {}
    for name, value in parts.items():
        state = _OPTIMIZER_STATE.fullmatch(name)
        if state:
            groups = functools.reduce(getattr, state[1].split("."), model).param_groups
            parameter = [one for group in groups for one in group["params"]][int(state[2])]
            name = f"{state[1]}.state.{keys.get(id(parameter), state[2])}{state[3]}"
        found[name] = value
    # ARS's linear policy became a sequence of one layer in 1.7.
    if type(policy).__name__.startswith("ARS"):
        is_bare = hasattr(policy.action_net, "weight")
        found = {
            name.replace("action_net.", "action_net.0.") if is_bare else name: v
            for name, v in found.items()
        }
    return found
