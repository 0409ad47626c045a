"""torch: modules, optimizers and learning-rate schedulers."""

from __future__ import annotations

import contextlib
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any, Iterator, Mapping, Sequence

from crossload.portable.case import Case

if TYPE_CHECKING:
    from crossload.portable.meanings import Meaning


class TorchCase(Case):
    """A module, or a dict of modules, optimizers, schedulers, tensors and plain values.

    By default the whole object goes through `torch.save` and `torch.load`.
    """

    requires: Sequence[str] = ("torch", "numpy")
    suffix = ".pt"

    @classmethod
    def warm_up(cls) -> None:
        import io

        import torch

        # No backward pass: older releases refuse autograd in a child once the parent has used it.
        layer = torch.nn.Linear(2, 2)
        optimizer = torch.optim.Adam(layer.parameters())
        for parameter in layer.parameters():
            parameter.grad = torch.ones_like(parameter)
        optimizer.step()
        optimizer.zero_grad()
        optimizer.load_state_dict(optimizer.state_dict())
        file = io.BytesIO()
        torch.save(layer.state_dict(), file)
        file.seek(0)
        torch.load(file)

    def save(self, model: Any, path: Path) -> None:
        import torch

        torch.save(model, str(path))

    def load(self, path: Path) -> Any:
        import torch

        return torch.load(str(path))

    def parameters(self, model: Any) -> Mapping[str, Any]:
        return split_state(model)[0]

    def fields(self, model: Any) -> Mapping[str, Any]:
        return split_state(model)[1]


def split_state(value: Any, name: str = "") -> tuple[dict[str, Any], dict[str, Any]]:
    """Everything in `value` by dotted name: first its tensors, then its other values."""
    import torch

    tensors: dict[str, Any] = {}
    others: dict[str, Any] = {}
    for key, item in _flatten(value, name):
        if key in tensors or key in others:
            raise ValueError(f"two parts of the model are both called {key!r}")
        (tensors if isinstance(item, torch.Tensor) else others)[key] = item
    return tensors, others


@contextlib.contextmanager
def in_double_precision(module: Any) -> Iterator[None]:
    """A wide network sums large terms into small outputs, and each torch rounds those its own way.

    In float64 that noise is gone, so the tolerance can stay tight. The way back loses nothing.
    """
    import torch

    def widen(value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(widen, value))
        return value.double() if torch.is_tensor(value) and value.dtype == torch.float32 else value

    tensors = [t for t in (*module.parameters(), *module.buffers()) if t.dtype == torch.float32]
    hooks = [
        layer.register_forward_pre_hook(lambda _, inputs: widen(inputs))
        for layer in module.modules()
    ]
    for tensor in tensors:
        tensor.data = tensor.data.double()
    try:
        yield
    finally:
        for tensor in tensors:
            tensor.data = tensor.data.float()
        for hook in hooks:
            hook.remove()


def meaning_of(value: Any) -> Meaning:
    torch = sys.modules.get("torch")
    if torch is None:
        return None
    if isinstance(value, (torch.dtype, torch.device)):
        return f"torch.{type(value).__name__}", {"name": str(value)}
    if isinstance(value, torch.Size):
        return "torch.Size", {"sizes": list(value)}
    if isinstance(value, torch.Generator):
        return "torch.Generator", {"state": value.get_state()}
    if isinstance(value, (torch.nn.Module, torch.optim.Optimizer)):
        return type(value).__name__, dict(_flatten(value, ""))
    return None


def _flatten(value: Any, name: str) -> Iterator[tuple[str, Any]]:
    import torch

    prefix = f"{name}." if name else ""
    schedulers = torch.optim.lr_scheduler
    scheduler = getattr(schedulers, "LRScheduler", None) or schedulers._LRScheduler
    if isinstance(value, torch.nn.Module):
        parts = _module_parts(value)
    elif isinstance(value, torch.optim.Optimizer):
        parts = _optimizer_parts(value)
    elif isinstance(value, (scheduler, schedulers.ReduceLROnPlateau)):
        parts = _scheduler_parts(value)
    elif isinstance(value, dict) and value:
        parts = (part for key, item in value.items() for part in _flatten(item, str(key)))
    else:
        yield name or "value", value
        return
    for key, item in parts:
        yield prefix + key, item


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
