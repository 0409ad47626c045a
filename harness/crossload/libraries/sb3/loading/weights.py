"""Restore saved weights and optimizer state exactly, or raise."""

from __future__ import annotations

import copy
import functools
from typing import Any

from crossload.libraries.sb3.loading.conversions import Incompatible, is_redundant_alias, source_of
from crossload.plugin import Change, arrays


def restore(model: Any, states: dict[str, Any], variables: dict[str, Any]) -> list[Change]:
    """Return what had to be changed."""
    wanted, loose = model._get_torch_save_params()
    for name in set(wanted) ^ set(states):
        where = "the file" if name in wanted else type(model).__name__
        raise Incompatible(name, f"{where} has no such part")
    changes = []
    for name in wanted:
        part = functools.reduce(getattr, name.split("."), model)
        if hasattr(part, "param_groups"):
            places = _places(model, part, states["policy"])
            changes += _restore_optimizer(name, part, states[name], places)
        else:
            restore_module(name, part, states[name])
    for name in loose or ():
        target = functools.reduce(getattr, name.split("."), model)
        if target is not None:
            _check_same_form(name, target, variables.get(name))
            target.data.copy_(variables[name].data)
    return changes


def restore_module(name: str, module: Any, state: dict[str, Any]) -> None:
    sources = {key: source_of(key, state) for key in module.state_dict()}
    for key in state.keys() - set(sources.values()):
        if not is_redundant_alias(key, state):
            raise Incompatible(
                f"{name}.{key}", "the model built from the saved settings has no such weight"
            )
    for key, tensor in module.state_dict().items():
        _check_same_form(f"{name}.{key}", tensor, state.get(sources[key]))
    module.load_state_dict({key: state[source] for key, source in sources.items()})
    # Two tensors that were saved apart may be one here, and the last would have won.
    for key, tensor in module.state_dict().items():
        if not arrays.same_bytes(tensor, state[sources[key]], key):
            raise Incompatible(f"{name}.{key}", "its loaded value differs from the saved one")


def _check_same_form(name: str, built: Any, saved: Any) -> None:
    if not arrays.is_tensor(saved):
        raise Incompatible(name, "the file does not have it")
    if (saved.dtype, saved.shape) != (built.dtype, built.shape):
        forms = [f"{tensor.dtype} {list(tensor.shape)}" for tensor in (saved, built)]
        raise Incompatible(name, f"it was saved as {forms[0]}, and the model has {forms[1]}")


def _places(model: Any, optimizer: Any, policy_state: dict[str, Any]) -> list[int]:
    """For each parameter of the optimizer, its position in the saved one."""
    parameters = [parameter for group in optimizer.param_groups for parameter in group["params"]]
    keys = {id(parameter): key for key, parameter in model.policy.named_parameters()}
    sources = [source_of(keys.get(id(parameter), ""), policy_state) for parameter in parameters]
    if len(set(sources)) == len(sources):
        return list(range(len(sources)))
    order = sorted(set(sources), key=list(policy_state).index)  # layers that were shared
    return [order.index(source) for source in sources]


def _restore_optimizer(
    name: str, optimizer: Any, saved: dict[str, Any], places: list[int]
) -> list[Change]:
    parameters = [parameter for group in optimizer.param_groups for parameter in group["params"]]
    keys = [key for group in saved["param_groups"] for key in group["params"]]
    needed, changes = len(set(places)), []
    # Until 2.4, DQN's optimizer also listed the target network, which it never moves.
    is_dqn_change = 2 * min(needed, len(keys)) == max(needed, len(keys))
    if is_dqn_change and saved["state"].keys() <= set(keys[:needed]):
        changes.append(Change(f"{name} lists {needed} tensors where it listed {len(keys)}"))
    elif needed != len(keys) or len(saved["param_groups"]) != len(optimizer.param_groups):
        raise Incompatible(
            name, f"it was saved for {len(keys)} tensors, and the model has {needed}"
        )
    if needed < len(places):
        moments: dict[str, list[str]] = {}
        for index, place in enumerate(places):
            moments.setdefault(f"{name}.state.{place}", []).append(f"{name}.state.{index}")
        changes.append(Change("", copies=moments))

    state = {
        index: _plain(saved["state"][keys[place]])
        for index, place in enumerate(places)
        if place < len(keys) and keys[place] in saved["state"]
    }
    groups = [
        {**_plain(saved_group), "params": built_group["params"]}
        for saved_group, built_group in zip(
            saved["param_groups"], optimizer.state_dict()["param_groups"]
        )
    ]
    # One copy each: the heads that took the same shared layer must not take the same moments.
    copies = {index: copy.deepcopy(slots) for index, slots in state.items()}
    optimizer.load_state_dict({"state": copies, "param_groups": groups})
    for index, slots in state.items():
        for slot, value in slots.items():
            if arrays.is_tensor(value) and slot != "step":
                label, loaded = (
                    f"{name}.state.{index}.{slot}",
                    optimizer.state[parameters[index]][slot],
                )
                _check_same_form(label, parameters[index] if value.dim() else loaded, value)
                if not arrays.same_bytes(loaded, value, label):
                    raise Incompatible(label, "its loaded value differs from the saved one")
    return changes


def _plain(values: dict[str, Any]) -> dict[str, Any]:
    """A numpy scalar here makes the next saved file one that `torch.load` refuses."""
    return {
        key: value.item() if arrays.is_numpy_scalar(value) else value
        for key, value in values.items()
    }
