"""`Training`: a module with the rest of its checkpoint, and those parts by dotted name."""

from __future__ import annotations

import pathlib
import re
from dataclasses import dataclass
from typing import Any, Iterator, Mapping

from crossload.libraries.lightning import resuming, trainers
from crossload.libraries.lightning.trainers import VERSION_KEY
from crossload.libraries.torch import forward, plain_values
from crossload.libraries.torch.calls import Calls
from crossload.libraries.torch.components import components_of
from crossload.libraries.torch.loading import trusting
from crossload.libraries.torch.plain_data import scheduler_method
from crossload.libraries.torch.state import split_state
from crossload.plugin import Rows, arrays
from crossload.portable.snapshot.attributes import Component
from crossload.portable.snapshot.flatten import flatten

HYPERPARAMETERS = "hyper_parameters"
#: What a Trainer restores, and `Training` holds as restored.
_RESTORED = ("state_dict", "optimizer_states", "lr_schedulers", "loops", "epoch", "global_step")
_VERSIONS = (VERSION_KEY, f"legacy_{VERSION_KEY}")
_METRICS = ("torchmetrics.", "pytorch_lightning.metrics.")
_ITSELF = "(itself)"
#: Lightning 1.9 dropped this from the key of a callback's state.
_OLD_KEY_PART = re.compile(r", 'save_on_train_epoch_end': \w+")


@dataclass
class Training:
    """What `LightningCase` takes as the model."""

    #: The LightningModule; None for a user's file whose class was not given.
    module: Any
    path: pathlib.Path
    #: The checkpoint after Lightning's own upgrades.
    checkpoint: dict[str, Any]
    #: State dicts.
    optimizers: list[dict[str, Any]]
    schedulers: list[dict[str, Any]]
    #: Those of the first batch of resumed training; None if the checkpoint has weights only.
    epoch: int | None
    global_step: int | None
    is_trusted: bool = False

    @property
    def place_in_epoch(self) -> tuple[int, bool]:
        """How many batches of its epoch were done, and whether that was all of them."""
        loop = self.checkpoint.get("loops", {}).get("fit_loop", {})
        progress = loop.get("epoch_loop.batch_progress", {})
        return progress.get("current", {}).get("ready", 0), bool(progress.get("is_last_batch"))

    @property
    def epoch_length(self) -> int:
        """A number of batches that fits that place; 0 if any does.

        An unfinished epoch is made too long to finish: old releases repeat one of its batches.
        """
        done, is_finished = self.place_in_epoch
        return done if is_finished or not done else done + 100


def restore(module: Any, path: pathlib.Path, has_optimizers: bool, is_trusted: bool) -> Training:
    """Resume up to the first batch. Without `has_optimizers`, the module takes no part in that."""
    with trusting(is_trusted):
        read = resuming.resume(None, path, 0)
        training = Training(
            module, path, read.checkpoint, read.optimizers, read.schedulers, None, None, is_trusted
        )
        if "optimizer_states" in read.checkpoint:
            if has_optimizers or training.epoch_length:
                own = module if has_optimizers else None
                read = resuming.resume(own, path, 0, training.epoch_length)
            training.optimizers, training.schedulers = read.optimizers, read.schedulers
            training.epoch, training.global_step = read.epochs[0], read.global_steps[0]
    return training


def parts_of(training: Training) -> tuple[dict[str, Any], dict[str, Any]]:
    """The tensors of the module and its optimizers, and all else, by their names in the file."""
    tensors: dict[str, Any] = {}
    others: dict[str, Any] = {}
    for name, value in _named(training):
        # `migrate` turns a numpy array into a tensor, and as fields the two are equal.
        is_weight = name.startswith(("state_dict.", "optimizer_states."))
        (tensors if is_weight and arrays.is_tensor(value) else others)[name] = value
    return dict(sorted(tensors.items())), others


def code_in(value: Any, path: str, with_names: bool = True) -> list[str]:
    """The paths of the objects with behaviour, such as a backbone among the hyperparameters.

    `with_names` adds classes and functions.
    """
    return [
        name
        for name, leaf in _leaves(value, path)
        for item in (leaf if type(leaf) in (list, tuple) else [leaf])
        if not (arrays.is_array(item) or arrays.is_numpy_scalar(item))
        and plain_values.may_be_model(item)
        and (with_names or not plain_values.is_reference(item))
    ]


def layers_of(module: Any) -> dict[str, Component]:
    """The module's layers, less what Lightning and torchmetrics keep for themselves."""
    found = components_of({"state_dict": module})
    bare = vars(trainers.package_for(type(module)).LightningModule())
    for path, (layer, attributes) in list(found.items()):
        if hasattr(layer, "save_hyperparameters"):
            own = {n: v for n, v in attributes.items() if n not in bare and "hparams" not in n}
            found[path] = Component(layer, own)
    return {
        path: layer
        for path, layer in found.items()
        if not is_of_metric(module, path.partition(".")[2])
    }


def _named(training: Training) -> Iterator[tuple[str, Any]]:
    module = training.module
    rest = {n: v for n, v in training.checkpoint.items() if n not in (*_RESTORED, *_VERSIONS)}
    given = dict(rest.pop(HYPERPARAMETERS, {}))
    if module is None:
        yield from _leaves(dict(training.checkpoint["state_dict"]), "state_dict")
    else:
        tensors, others = split_state({"state_dict": module})
        yield from tensors.items()
        yield from (
            pair for pair in others.items() if not is_of_metric(module, pair[0].partition(".")[2])
        )
        own = module.hparams if isinstance(module.hparams, Mapping) else vars(module.hparams)
        given.update(own)
    yield from _leaves(given, HYPERPARAMETERS)
    for key, state in rest.pop("callbacks", {}).items():
        name = _OLD_KEY_PART.sub("", key) if isinstance(key, str) else key.__name__
        yield f"callbacks.{name}.(key)", "text" if isinstance(key, str) else "class"
        yield from _leaves(state, f"callbacks.{name}")
    for key, value in rest.items():
        yield from _leaves(value, str(key))
    for index, optimizer in enumerate(training.optimizers):
        yield from _leaves(_by_position(optimizer), f"optimizer_states.{index}")
    yield from _leaves(dict(enumerate(training.schedulers)), "lr_schedulers")
    if training.epoch_length:
        yield "loops.(batches done, epoch finished)", training.place_in_epoch
    if training.epoch is not None:
        yield from {"epoch": training.epoch, "global_step": training.global_step}.items()


def _by_position(optimizer: Mapping[str, Any]) -> dict[str, Any]:
    """Before torch 1.6, a weight's key was its address. A step is a tensor since 1.12."""
    keys = [key for group in optimizer["param_groups"] for key in group["params"]]
    state = {
        place: {n: float(v) if n == "step" else v for n, v in optimizer["state"][key].items()}
        for place, key in enumerate(keys)
        if key in optimizer["state"]
    }
    groups = [{**group, "params": len(group["params"])} for group in optimizer["param_groups"]]
    return {**optimizer, "state": state, "param_groups": dict(enumerate(groups))}


def _leaves(root: Any, path: str) -> Iterator[tuple[str, Any]]:
    """What is not plain has its type as a value of its own, as `migrate` changes just that."""

    def children(value: Any) -> Any:
        simpler = plain_values.simplify(value)
        if simpler and not arrays.is_numpy_scalar(value):
            return [("(type)", simpler.kind), (_ITSELF, simpler.value)]
        if isinstance(value, dict) and value:
            return value.items()
        is_nested = type(value) in (list, tuple) and any(children(item) for item in value)
        return [("(length)", len(value)), *enumerate(value)] if is_nested else None

    for name, value in flatten(root, children, path):
        name = name.replace(f".{_ITSELF}", "")
        if arrays.is_array(value) and not arrays.is_tensor(value):
            yield f"{name}.(type)", "numpy.ndarray"
        # An old OneCycleLR keeps a method of itself, and with it the whole optimizer.
        yield name, scheduler_method(value) or value


def is_of_metric(module: Any, name: str) -> bool:
    """A metric's class and attributes change with torchmetrics, and take no part in the model."""
    layer = module
    for part in name.split("."):
        layer = getattr(layer, "_modules", {}).get(part)
        if any(base.__module__.startswith(_METRICS) for base in type(layer).__mro__):
            return True
    return False


def callables_of(module: Any) -> Mapping[str, Any]:
    """The module; or if it has only a `training_step`, each child with weights."""
    if type(module).forward is not trainers.package_for(type(module)).LightningModule.forward:
        return {"": module}
    return {name: child for name, child in module.named_children() if list(child.parameters())}


def calls_of(module: Any, rows: Rows | None = None) -> Calls:
    """Finding the arguments calls the module, which may change it."""
    callables = callables_of(module)
    calls = Calls(callables, rows)
    if "" in calls.gaps and rows is None:
        arguments = _like_the_example(module)
        if arguments:
            calls.inputs.update({f"#{place}": item for place, item in enumerate(arguments)})
            del calls.gaps[""]
    for key in [key for key in calls.inputs if is_of_metric(module, key.rpartition("#")[0])]:
        del calls.inputs[key]
    calls.gaps = {path: gap for path, gap in calls.gaps.items() if not is_of_metric(module, path)}
    return calls


def _like_the_example(module: Any) -> list[Any]:
    """`example_input_array` is often one row of zeros, so only its shape is taken."""
    import torch

    example: Any = getattr(module, "example_input_array", None)
    parts = list(example) if isinstance(example, (list, tuple)) else [example]
    if not all(torch.is_tensor(part) and part.ndim for part in parts):
        return []
    arguments = [
        torch.randn(4, *part.shape[1:]).to(part.dtype)
        if part.is_floating_point()
        else torch.cat([part[:1], part[-1:], part[:1].flip(-1), torch.ones_like(part[:1])])
        for part in parts
    ]
    try:
        answers = [answer for answer in forward.call(module, arguments).values() if answer.ndim]
    except Exception:
        return []
    return arguments if any((abs(answer - answer[:1]) > 1e-6).any() for answer in answers) else []
