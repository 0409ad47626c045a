"""Resume a checkpoint in a real Trainer, without the data that it was trained on.

The loss is a fixed function of the weights. So the optimizers, the schedulers and the loop do the
same in every release that restores them alike, and none of the module's data hooks runs.
"""

from __future__ import annotations

import contextlib
import copy
import inspect
import warnings
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Iterator

from crossload.libraries.lightning import trainers

_EPOCH_LENGTH = 2
#: Lightning's warnings about the file. The others are about the made-up training.
_ABOUT_THE_FILE = ".*(apex AMP|colliding|newer than your current|Redirecting import)"
#: A module's own hooks that take part in restoring it.
_KEPT_HOOKS = ("on_load_checkpoint", "lr_scheduler_step")


@dataclass
class ResumedSteps:
    #: The checkpoint as Lightning hands it to a module, after its own upgrades.
    checkpoint: dict[str, Any] = field(default_factory=dict)
    #: State dicts, from before the first step.
    optimizers: list[dict[str, Any]] = field(default_factory=list)
    schedulers: list[dict[str, Any]] = field(default_factory=list)
    #: At the start of each batch.
    epochs: list[int] = field(default_factory=list)
    global_steps: list[int] = field(default_factory=list)
    learning_rates: list[list[float]] = field(default_factory=list)


class _Stop(Exception):
    """Ends `fit` after a number of batches. Releases count `max_steps` in different ways."""


def resume(module: Any, path: Path, steps: int, epoch_length: int = 0) -> ResumedSteps:
    """Take `steps` with the module's own optimizers. Without a module, only the loop resumes."""
    import torch

    found = ResumedSteps()
    base = trainers.package_for(module and type(module)).LightningModule
    own = _stand_in(base)() if module is None else module
    data = torch.utils.data.DataLoader(range(epoch_length or _EPOCH_LENGTH))
    with warnings.catch_warnings(), _with_class(own, _rehearsing(type(own), base, found, steps)):
        warnings.simplefilter("ignore")
        warnings.filterwarnings("always", _ABOUT_THE_FILE)
        with contextlib.suppress(_Stop):
            trainers.fit(own, data, path, max_epochs=10**9, limit_val_batches=0)
    if module is None:
        found.optimizers = list(found.checkpoint.get("optimizer_states", ()))
        found.schedulers = list(found.checkpoint.get("lr_schedulers", ()))
    return found


def states_in(trainer: Any) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    """The state dicts of a Trainer's optimizers and schedulers, each with its class."""
    schedulers = [config["scheduler"] for config in trainers.schedulers_of(trainer)]
    return (
        [{"(class)": type(one).__name__, **one.state_dict()} for one in trainer.optimizers],
        [{"(class)": type(one).__name__, **_copied(one.state_dict())} for one in schedulers],
    )


def _copied(state: dict[str, Any]) -> dict[str, Any]:
    return {name: copy.copy(v) if isinstance(v, list) else v for name, v in state.items()}


def _stand_in(base: Any) -> Any:
    import torch

    def on_load_checkpoint(self: Any, checkpoint: dict[str, Any]) -> None:
        checkpoint.update(state_dict=self.state_dict(), optimizer_states=[], lr_schedulers=[])

    def __init__(self: Any) -> None:
        base.__init__(self)
        self.weight = torch.nn.Parameter(torch.zeros(1))

    def configure_optimizers(self: Any) -> Any:
        return torch.optim.SGD(self.parameters(), lr=0.1)

    methods = (__init__, on_load_checkpoint, configure_optimizers)
    return type("StandIn", (base,), {method.__name__: method for method in methods})


def _rehearsing(own: Any, base: Any, found: ResumedSteps, steps: int) -> type:
    """A subclass with the default hooks. One that this release removed stays, to be refused."""

    def on_load_checkpoint(self: Any, checkpoint: dict[str, Any]) -> None:
        found.checkpoint = dict(checkpoint)
        checkpoint["callbacks"] = {}  # the Trainer that had them is not known
        own.on_load_checkpoint(self, checkpoint)

    def on_train_start(self: Any) -> None:
        found.optimizers, found.schedulers = states_in(self.trainer)

    def on_train_batch_start(self: Any, batch: Any, batch_idx: int, *unused: Any) -> None:
        found.epochs.append(self.trainer.current_epoch)
        found.global_steps.append(self.trainer.global_step)
        groups = (group for one in self.trainer.optimizers for group in one.param_groups)
        found.learning_rates.append([float(group.get("lr") or 0) for group in groups])
        if len(found.epochs) > steps:
            raise _Stop

    def training_step(self: Any, batch: Any, batch_idx: int, *optimizer: Any) -> Any:
        for monitor in {config.get("monitor") for config in trainers.schedulers_of(self.trainer)}:
            if monitor:
                self.log(monitor, 1.0)
        if getattr(self, "automatic_optimization", True):
            return _loss(self)
        optimizers = self.optimizers()
        for one in optimizers if isinstance(optimizers, list) else [optimizers]:
            one.zero_grad()
            self.manual_backward(_loss(self))
            one.step()
        return None

    methods = (on_load_checkpoint, on_train_start, on_train_batch_start, training_step)
    defaults = {name: getattr(base, name) for name in dir(base) if _is_hook(base, name)}
    replaced = {n: hook for n, hook in defaults.items() if getattr(own, n) is not hook}
    return type(own.__name__, (own,), {**replaced, **{m.__name__: m for m in methods}})


def _is_hook(base: Any, name: str) -> bool:
    is_named = name.startswith(("on_", "optimizer_", "tbptt_")) or name.endswith(
        ("_step", "_end", "_dataloader", "_to_device")
    )
    others = ("setup", "teardown", "prepare_data", "backward", "configure_callbacks")
    is_method = inspect.isfunction(inspect.getattr_static(base, name))
    return is_method and (is_named or name in others) and name not in _KEPT_HOOKS


def _loss(module: Any) -> Any:
    trained = [weight for weight in module.parameters() if weight.requires_grad]
    return sum((weight.abs() + 1).pow(2).sum() for weight in trained) / 200


@contextlib.contextmanager
def _with_class(module: Any, subclass: type) -> Iterator[None]:
    own, modes = type(module), [(layer, layer.training) for layer in module.modules()]
    module.__class__ = subclass
    # Old releases keep a weak reference, which raises once its Trainer is gone.
    module.trainer = None
    try:
        yield
    finally:
        module.trainer = None
        module.__class__ = own
        for layer, mode in modes:
            layer.training = mode
