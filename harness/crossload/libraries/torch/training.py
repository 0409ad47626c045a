"""Upgrade the state of optimizers and schedulers, and take a few steps from it."""

from __future__ import annotations

import copy
import warnings
from typing import Any, Callable, Iterator, Mapping

from crossload.libraries.torch.components import join
from crossload.libraries.torch.plain_data import FlatData, is_scheduler, scheduler_method
from crossload.plugin import Change, arrays

_STEPS = 3
#: How many numbers of each weight an optimizer's state dict is tried on.
_SAMPLE = 16
#: The settings that tell each optimizer's state dict from the others'. Each works element-wise.
_OPTIMIZERS = {
    "Adam": "lr betas eps weight_decay amsgrad",
    "NAdam": "lr betas eps weight_decay momentum_decay",
    "SGD": "lr momentum dampening weight_decay nesterov",
    "RMSprop": "lr momentum alpha eps centered weight_decay",
    "Adagrad": "lr lr_decay weight_decay initial_accumulator_value",
    "Adadelta": "lr rho eps weight_decay",
    "ASGD": "lr lambd alpha t0 weight_decay",
    "Rprop": "lr etas step_sizes",
}
#: All that those keep for a weight. Another package's optimizer may share their settings.
_SLOTS = {
    *("step", "exp_avg", "exp_avg_sq", "max_exp_avg_sq", "mu_product", "momentum_buffer"),
    *("square_avg", "grad_avg", "sum", "acc_delta", "eta", "mu", "ax", "prev", "step_size"),
}
#: For each scheduler, the keys of its state dict, and arguments to make one with.
_SCHEDULERS: dict[str, tuple[str, dict[str, Any]]] = {
    "CyclicLR": ("step_ratio max_lrs", {"base_lr": 0.1, "max_lr": 1}),
    "OneCycleLR": ("_schedule_phases", {"max_lr": 1, "total_steps": 9}),
    "ReduceLROnPlateau": ("patience num_bad_epochs best", {}),
    "CosineAnnealingWarmRestarts": ("T_0 T_i T_cur eta_min", {"T_0": 1}),
    "CosineAnnealingLR": ("T_max eta_min", {"T_max": 1}),
    "StepLR": ("step_size gamma", {"step_size": 1}),
    "MultiStepLR": ("milestones gamma", {"milestones": [1]}),
    "LinearLR": ("start_factor end_factor total_iters", {}),
    "PolynomialLR": ("power total_iters", {}),
    "ConstantLR": ("factor total_iters", {}),
    "ExponentialLR": ("gamma", {"gamma": 1}),
}


def upgrade_schedulers(data: FlatData) -> list[Change]:
    """Bring each scheduler, or state dict of one, into the form that this release reads."""
    from torch.optim import lr_scheduler

    changes = []
    for path, state in data.dicts.items():
        name, owner = path or "(file)", data.stateful.get(path)
        # A state dict's field lists its keys. The values are compared one by one.
        keys = [] if owner else [_escaped(name)]
        if scheduler_method(state.get("anneal_func")) and hasattr(
            lr_scheduler.OneCycleLR, "_anneal_func"
        ):
            state["_anneal_func_type"] = scheduler_method(state.pop("anneal_func"))
            renames = {join(path, "anneal_func"): join(path, "_anneal_func_type")}
            text = f"{name}: OneCycleLR's method anneal_func became the name of its strategy"
            changes.append(Change(text, fields=keys, renames=renames))
        is_cyclic = "step_ratio" in state and scheduler_method(state.get("scale_fn"))
        if is_cyclic and hasattr(lr_scheduler.CyclicLR, "_init_scale_fn"):
            del state["scale_fn"]
            state["_scale_fn_custom"] = None
            if owner:
                state.setdefault("use_beta1", False)
                owner._init_scale_fn()
            text = f"{name}: CyclicLR's method scale_fn was dropped, as its mode now chooses it"
            changes.append(Change(text, fields=keys, converted=[join(path, "scale_fn")]))
    return changes


def trainers_in(data: FlatData) -> Iterator[tuple[str, Callable[[], Any]]]:
    """Yield each optimizer and scheduler that can resume, and what returns its next steps."""
    import torch

    def bound(step: Callable[..., Any], *arguments: Any) -> Callable[[], Any]:
        def run() -> Any:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # about the order of these made-up steps
                return torch.tensor([step(*arguments)], dtype=torch.float64)

        return run

    for path, part in data.stateful.items():
        if isinstance(part, torch.optim.Optimizer):
            yield path, bound(_step_optimizer, part)
        elif is_scheduler(part):
            yield path, bound(_step_scheduler, part)
    for path, state in data.dicts.items():
        optimizer, scheduler = _optimizer_of(state), _scheduler_of(state)
        if optimizer and hasattr(torch.optim, optimizer):
            yield path, bound(_resume_optimizer, getattr(torch.optim, optimizer), state)
        elif (
            scheduler and path not in data.stateful and hasattr(torch.optim.lr_scheduler, scheduler)
        ):
            yield path, bound(_resume_scheduler, scheduler, state)


def _optimizer_of(state: Mapping[Any, Any]) -> str:
    groups, kept = state.get("param_groups"), state.get("state")
    if not (isinstance(groups, list) and groups and isinstance(kept, dict)):
        return ""
    if not all(isinstance(slots, dict) and slots.keys() <= _SLOTS for slots in kept.values()):
        return ""
    return next((n for n, keys in _OPTIMIZERS.items() if set(keys.split()) <= set(groups[0])), "")


def _scheduler_of(state: Mapping[Any, Any]) -> str:
    if "last_epoch" not in state or not ("base_lrs" in state or "min_lrs" in state):
        return ""
    return next((n for n, (keys, _) in _SCHEDULERS.items() if set(keys.split()) <= set(state)), "")


def _resume_optimizer(optimizer_class: Any, state: Mapping[str, Any]) -> list[float]:
    """The state dict has no weights, so it is loaded for stand-ins of a few numbers each."""
    import torch

    def sample(value: Any) -> Any:
        if not arrays.is_tensor(value) or not value.dim():
            return copy.copy(value)
        return value.detach().reshape(-1)[:_SAMPLE].double().clone()

    kept = {key: {n: sample(v) for n, v in slots.items()} for key, slots in state["state"].items()}

    def weight(key: Any) -> Any:
        shapes = [v.shape for v in kept.get(key, {}).values() if arrays.is_tensor(v)]
        return torch.ones(max(shapes, key=len, default=()), dtype=torch.float64, requires_grad=True)

    groups = copy.deepcopy(state["param_groups"])
    for group in groups:  # these ask for a GPU's kernels
        group.update({name: False for name in ("fused", "capturable") if group.get(name)})
    weights = [{"params": [weight(key) for key in group["params"]]} for group in groups]
    optimizer = optimizer_class(weights, lr=0.1)
    optimizer.load_state_dict({"state": kept, "param_groups": groups})
    return _step_optimizer(optimizer)


def _step_optimizer(optimizer: Any) -> list[float]:
    """Train the smallest weight of each group."""
    import torch

    groups = [group["params"] for group in optimizer.param_groups if group["params"]]
    weights = [min(group, key=lambda weight: weight.numel()) for group in groups]
    for step in range(_STEPS):
        for weight in weights:
            weight.grad = torch.full_like(weight, 0.5 - step / 8)
        optimizer.step()
    return [number for weight in weights for number in weight.reshape(-1)[:_SAMPLE].tolist()]


def _resume_scheduler(name: str, state: Mapping[str, Any]) -> list[float]:
    import torch

    rates = state.get("_last_lr") or state.get("base_lrs") or [0.1] * len(state["min_lrs"])
    groups = [{"params": [torch.ones(1, requires_grad=True)]} for _ in rates]
    optimizer = torch.optim.SGD(groups, 0.1, 0.9)
    arguments = dict(_SCHEDULERS[name][1])
    if scheduler_method(state.get("anneal_func")):  # later releases go by their constructor's
        arguments["anneal_strategy"] = scheduler_method(state["anneal_func"])
    scheduler = getattr(torch.optim.lr_scheduler, name)(optimizer, **arguments)
    for group, rate in zip(optimizer.param_groups, rates):  # as its optimizer's state would
        group.update(lr=float(rate), betas=(0.9, 0.999), base_momentum=0.85, max_momentum=0.95)
    scheduler.load_state_dict(dict(state))
    return _step_scheduler(scheduler)


def _step_scheduler(scheduler: Any) -> list[float]:
    rates = []
    left = getattr(scheduler, "total_steps", None)  # it raises once its cycle is over
    for _ in range(_STEPS if left is None else min(_STEPS, left - scheduler.last_epoch)):
        scheduler.step(*([1.0] if hasattr(scheduler, "num_bad_epochs") else []))
        rates += [float(group["lr"]) for group in scheduler.optimizer.param_groups]
    scheduler.state_dict()  # as the next checkpoint will
    # In units of the first, so that the absolute tolerance does not swallow a small rate.
    return [*rates[:1], *(rate / (rates[0] or 1) for rate in rates)]


def _escaped(name: str) -> str:
    return "".join(f"[{letter}]" if letter in "*?[" else letter for letter in name)
