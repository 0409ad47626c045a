"""The tensors and settings of modules, optimizers and schedulers, by dotted name."""

from __future__ import annotations

from typing import Any, Iterator

from crossload.libraries.torch.components import components_of, parts_of
from crossload.plugin import Normalized
from crossload.portable.snapshot.attributes import as_fields


def split_state(value: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """Everything in `value` by dotted name: first its tensors, then its other values."""
    import torch

    tensors: dict[str, Any] = {}
    others: dict[str, Any] = {}
    for key, item in _flatten(value):
        if key in tensors or key in others:
            raise ValueError(f"two parts of the model are both called {key!r}")
        (tensors if isinstance(item, torch.Tensor) else others)[key] = item
    return tensors, others


def normalize(value: Any) -> Normalized | None:
    import torch

    if isinstance(value, (torch.dtype, torch.device)):
        return Normalized(f"torch.{type(value).__name__}", {"name": str(value)})
    if isinstance(value, torch.Size):
        return Normalized("torch.Size", {"sizes": list(value)})
    if isinstance(value, torch.Generator):
        return Normalized("torch.Generator", {"state": value.get_state()})
    if isinstance(value, (torch.nn.Module, torch.optim.Optimizer)):
        attributes = as_fields(components_of(value))
        return Normalized(type(value).__name__, {**attributes, **dict(_flatten(value))})
    return None


def _flatten(model: Any) -> Iterator[tuple[str, Any]]:
    import torch

    schedulers = torch.optim.lr_scheduler
    scheduler = getattr(schedulers, "LRScheduler", None) or schedulers._LRScheduler
    for name, value in parts_of(model):
        if isinstance(value, torch.nn.Module):
            parts = _module_parts(value)
        elif isinstance(value, torch.optim.Optimizer):
            parts = _optimizer_parts(value)
        elif isinstance(value, (scheduler, schedulers.ReduceLROnPlateau)):
            parts = _scheduler_parts(value)
        else:
            yield name or "value", value
            continue
        yield from ((f"{name}.{key}" if name else key, item) for key, item in parts)


def _module_parts(module: Any) -> Iterator[tuple[str, Any]]:
    state = module.state_dict()
    yield from state.items()
    for key, buffer in module.named_buffers():
        if key not in state:  # not persistent, yet part of what the module computes
            yield key, buffer
    yield from _layers(module, "")


def _layers(layer: Any, prefix: str) -> Iterator[tuple[str, Any]]:
    """Weights alone miss a changed activation, stride or dropout rate."""
    import torch

    if type(layer) is torch.nn.Sequential and not len(layer):  # it does nothing
        return
    yield f"{prefix}(class)", type(layer).__name__
    if type(layer).__module__.startswith("torch.nn."):
        for setting in getattr(layer, "__constants__", ()):
            found = getattr(layer, setting, None)
            if found is not None and not isinstance(found, (torch.Tensor, torch.nn.Module)):
                yield prefix + setting, found
    for name, child in layer._modules.items():
        if child is not None:
            yield from _layers(child, f"{prefix}{name}.")


def _optimizer_parts(optimizer: Any) -> Iterator[tuple[str, Any]]:
    yield "(class)", type(optimizer).__name__
    state = optimizer.state_dict()
    position: dict[Any, int] = {}
    for index, group in enumerate(state["param_groups"]):
        for key in group["params"]:
            position[key] = len(position)
        for setting, value in group.items():
            if setting == "params":
                yield f"groups.{index}.size", len(value)
            else:
                yield f"groups.{index}.{setting}", value
    for key in sorted(state["state"], key=position.__getitem__):
        for slot, value in sorted(state["state"][key].items()):
            # A counter: an int before torch 1.12, a tensor since.
            yield f"state.{position[key]}.{slot}", float(value) if slot == "step" else value


def _scheduler_parts(scheduler: Any) -> Iterator[tuple[str, Any]]:
    yield "(class)", type(scheduler).__name__
    for key, value in vars(scheduler).items():
        if key != "optimizer":
            yield key, value
