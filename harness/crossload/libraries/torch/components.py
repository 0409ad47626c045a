"""What a state dict leaves out: layers' attributes, modes, hooks and frozen weights."""

from __future__ import annotations

import functools
import inspect
from typing import Any, Iterator, Mapping

from crossload.libraries.torch.steps import torch_version
from crossload.portable.snapshot.attributes import Component, attributes_of
from crossload.portable.snapshot.flatten import flatten

_HOOKS = ("_forward_pre_hooks", "_forward_hooks", "_backward_pre_hooks", "_backward_hooks")
#: A recurrent layer's second references to its own parameters.
_ALIASES = ("_flat_weights", "_flat_weight_refs")
#: An optimizer's state dict has the first two, and does not restore the last.
_OPTIMIZER_STATE = ("state", "param_groups", "defaults")


def components_of(model: Any) -> dict[str, Component]:
    """Return the layers, optimizers and schedulers in a module, or in a dict of such things."""
    import torch

    parts = dict(parts_of(model))
    modules = {path: part for path, part in parts.items() if isinstance(part, torch.nn.Module)}
    paths = {id(part): path for path, part in parts.items()}
    paths.update(
        (id(parameter), join(path, name))
        for path, module in modules.items()
        for name, parameter in module.named_parameters()
    )
    found: dict[str, Component] = {}
    for path, part in parts.items():
        if path in modules:
            found.update(_module_components(part, path))
        elif isinstance(part, torch.optim.Optimizer):
            # Saved apart from its module, an optimizer goes on to train copies of the weights.
            trained = [paths.get(id(p)) for group in part.param_groups for p in group["params"]]
            found[path] = Component(part, {**_optimizer_attributes(part), "(parameters)": trained})
        elif isinstance(getattr(part, "optimizer", None), torch.optim.Optimizer):
            found[path] = Component(part, {"(optimizer)": paths.get(id(part.optimizer))})
    return found


def modules_in(model: Any) -> dict[str, Any]:
    """Return the module itself under "", or the modules in a dict by dotted name."""
    import torch

    return {path: part for path, part in parts_of(model) if isinstance(part, torch.nn.Module)}


def parts_of(model: Any) -> Iterator[tuple[str, Any]]:
    """Yield whatever a dict holds, at any depth, by dotted name."""
    return flatten(
        model, lambda value: value.items() if isinstance(value, dict) and value else None
    )


def _module_components(module: Any, path: str) -> dict[str, Component]:
    layers = dict(layers_of(module, ""))
    whole = {
        "training": _mode(layers),
        "(frozen)": [name for name, p in module.named_parameters() if not p.requires_grad],
        "(trainable buffers)": [
            name
            for name, buffer in module.named_buffers()
            if buffer.requires_grad and buffer.is_leaf
        ],
        "(hooks)": {name: hooks for name, layer in layers.items() for hooks in _hooks(layer)},
    }
    found = {join(path, n): Component(layer, _attributes(layer)) for n, layer in layers.items()}
    found[path] = Component(module, {**found[path].attributes, **whole})
    return found


def layers_of(layer: Any, path: str) -> Iterator[tuple[str, Any]]:
    """Unlike `named_modules`, it lists a layer under each of its names."""
    yield path, layer
    for name, child in layer._modules.items():
        if child is not None:
            yield from layers_of(child, join(path, name))


def _mode(layers: Mapping[str, Any]) -> Any:
    mode = layers[""].training
    others = [name for name, layer in layers.items() if layer.training != mode]
    return {"mostly": mode, "except": others} if others else mode


def _hooks(layer: Any) -> Iterator[list[Any]]:
    """Hooks, and methods that were replaced on the instance. They are named, and never called."""
    found = [
        [kind, _hook(hook)] for kind in _HOOKS for hook in vars(layer).get(kind, {}).values()
    ] + [[name, _hook(vars(layer)[name])] for name in sorted(_overrides(layer))]
    if found:
        yield found


def _hook(hook: Any) -> Any:
    if isinstance(hook, functools.partial):
        return _hook(hook.func)
    if inspect.isroutine(hook):
        return hook.__name__
    state = attributes_of(hook).items()
    return [type(hook).__name__, {n: v for n, v in state if isinstance(v, (int, float, str))}]


def _overrides(owner: Any) -> set[str]:
    return {name for name in vars(owner) if inspect.isfunction(getattr(type(owner), name, None))}


def _attributes(layer: Any) -> dict[str, Any]:
    # weight_norm, spectral_norm and pruning compute an attribute anew before each call.
    computed = {
        getattr(hook, key, None)
        for hook in layer._forward_pre_hooks.values()
        for key in ("name", "_tensor_name")
    }
    left_out = {*_bookkeeping(), *_ALIASES, *computed, *_overrides(layer)}
    children = {id(child): f"(the layer {name})" for name, child in layer._modules.items()}
    found = {
        name: [children.get(id(item), item) for item in value] if type(value) is list else value
        for name, value in attributes_of(layer).items()
        # A tensor with a history is what the last forward pass left behind.
        if name not in left_out and getattr(value, "grad_fn", None) is None
    }
    return {**found, **_meanings(layer)}


def _meanings(layer: Any) -> dict[str, Any]:
    """What torch changes when it fills in an attribute, and only some input sizes would show."""
    import torch

    scale = layer.scale_factor if isinstance(layer, torch.nn.Upsample) else None
    factors = scale if isinstance(scale, (tuple, list)) else [scale]
    if all(factor is None or factor % 1 == 0 for factor in factors):
        return {}
    recomputes = getattr(layer, "recompute_scale_factor", torch_version() < (1, 6))
    return {"(recomputes its scale)": bool(recomputes)}


def _optimizer_attributes(optimizer: Any) -> dict[str, Any]:
    left_out = {*_OPTIMIZER_STATE, *_overrides(optimizer)}
    found = attributes_of(optimizer).items()
    return {name: value for name, value in found if name[0] != "_" and name not in left_out}


@functools.lru_cache(maxsize=None)
def _bookkeeping() -> frozenset[str]:
    import torch

    return frozenset(vars(torch.nn.Module()))


def join(path: str, name: str) -> str:
    return f"{path}.{name}" if path and name else path or name
