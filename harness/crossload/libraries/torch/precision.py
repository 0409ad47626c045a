"""Run a module in float64, where one release's rounding is not taken for a change."""

from __future__ import annotations

import collections
import contextlib
from typing import Any, Callable, ContextManager, Iterator

#: The bytes of weights above which a module is not widened all at once, if it can be helped.
_LARGE = 128 << 20


def ways_to_widen(module: Any) -> list[Callable[[Any], ContextManager[None]]]:
    """Best first. Hooks turn off the fast path that a user's own call would take."""
    ways = [widened, in_double_precision]
    return [layer_by_layer, *ways] if _is_large(module) else [*ways]


def has_half_precision(module: Any) -> bool:
    """Older releases have few CPU kernels for it."""
    return any(p.is_floating_point() and p.element_size() == 2 for p in module.parameters())


@contextlib.contextmanager
def made_callable(module: Any) -> Iterator[bool]:
    """Widen a module that may not run here in its own precision. Yield whether it was."""
    if not has_half_precision(module):
        yield False
        return
    with ways_to_widen(module)[0](module):
        yield True


@contextlib.contextmanager
def widened(module: Any) -> Iterator[None]:
    """Hold the module's floats as float64. The way back loses nothing."""
    with _widened(_floats(module, True), _shared_memory(module)):
        yield


@contextlib.contextmanager
def in_double_precision(module: Any) -> Iterator[None]:
    """A wide network sums large terms into small outputs, and each torch rounds those its own way.

    In float64 that noise is gone, so the tolerance can stay tight. Each layer's inputs are widened
    too, for a model that casts them.
    """
    with widened(module), contextlib.ExitStack() as hooks:
        for layer in module.modules():
            hooks.callback(layer.register_forward_pre_hook(lambda _, inputs: _wide(inputs)).remove)
        yield


@contextlib.contextmanager
def layer_by_layer(module: Any) -> Iterator[None]:
    """Widen each layer only while it runs, which needs no second copy of a large model."""
    import torch

    shared = _shared_memory(module)
    running: list[contextlib.ExitStack] = []

    def enter(layer: Any, inputs: Any) -> Any:
        # Attention reads the weights of its inner layer without calling it.
        tensors = _floats(layer, isinstance(layer, torch.nn.MultiheadAttention))
        running.append(contextlib.ExitStack())
        running[-1].enter_context(_widened(tensors, shared))
        return _wide(inputs)

    with contextlib.ExitStack() as hooks:
        for layer in module.modules():
            hooks.callback(layer.register_forward_pre_hook(enter).remove)
            hooks.callback(layer.register_forward_hook(lambda *_: running.pop().close()).remove)
        try:
            yield
        finally:
            while running:  # a layer raised
                running.pop().close()


@contextlib.contextmanager
def _widened(tensors: list[Any], shared: set[int]) -> Iterator[None]:
    restorers = []
    try:
        for tensor in tensors:
            # Only shared memory is kept: all of it would be a third copy of the model.
            restorers.append((tensor, tensor.dtype, tensor.data if id(tensor) in shared else None))
            tensor.data = tensor.data.double()
        yield
    finally:
        for tensor, dtype, kept in restorers:
            tensor.data = tensor.data.to(dtype) if kept is None else kept


def _floats(module: Any, recurse: bool) -> list[Any]:
    import torch

    narrow = (torch.float32, torch.float16, torch.bfloat16)
    found = {id(t): t for t in (*module.parameters(recurse), *module.buffers(recurse))}
    return [t for t in found.values() if t.dtype in narrow and t.layout == torch.strided]


def _shared_memory(module: Any) -> set[int]:
    """The ids of the tensors whose storage is another's too."""
    starts = {
        id(t): t.data_ptr() - t.storage_offset() * t.element_size() for t in _floats(module, True)
    }
    users = collections.Counter(starts.values())
    return {identity for identity, start in starts.items() if users[start] > 1}


def _is_large(module: Any) -> bool:
    return sum(t.numel() * t.element_size() for t in _floats(module, True)) > _LARGE


def _wide(value: Any) -> Any:
    import torch

    if type(value) is tuple:
        return tuple(map(_wide, value))
    return value.double() if torch.is_tensor(value) and value.is_floating_point() else value
