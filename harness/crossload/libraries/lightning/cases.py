"""Lightning: a module, its hyperparameters, and training that goes on from a checkpoint."""

from __future__ import annotations

import functools
import importlib
import shutil
from pathlib import Path
from typing import Any, Mapping, Sequence

from crossload.libraries.lightning import migration, resuming, trainers
from crossload.libraries.lightning.training import (
    Training,
    callables_of,
    calls_of,
    code_in,
    layers_of,
    parts_of,
    restore,
)
from crossload.libraries.torch import calls
from crossload.libraries.torch.cases import TorchCase
from crossload.libraries.torch.loading import trusting
from crossload.plugin import (
    Case,
    Contents,
    Gap,
    Migrated,
    MigrationOptions,
    SavedFile,
    arrays,
    report_gap,
)
from crossload.portable.errors import describe_error
from crossload.portable.objects import is_missing_state
from crossload.portable.snapshot.attributes import Component

#: Enough to pass the end of an epoch, where most schedulers step.
STEPS = 3
_VALUES_OF_EACH_WEIGHT = 16
_GIVE_CLASS = "the file does not name its module's class; give --class MODULE:NAME"


class LightningCase(Case):
    """`build` returns what `self.fit` does: a `Training`, whose `module` is the LightningModule."""

    requires: Sequence[str] = ("pytorch-lightning | lightning", "numpy")
    suffix = ".ckpt"
    #: `load_from_checkpoint` builds a new module, in the mode of any new one.
    reset_fields: Sequence[str] = ("state_dict.training",)

    @classmethod
    def warm_up(cls) -> None:
        TorchCase.warm_up()
        trainers.package_for()

    def fit(self, module: Any, data: Any, **options: Any) -> Training:
        """Train on the data loader with a quiet Trainer of these options, and save a checkpoint."""
        trainer = trainers.fit(module, data, **options)
        path = Path("trained.ckpt").absolute()
        trainer.save_checkpoint(str(path))
        module.trainer = None
        # Releases count from different points, so the counters are as this one resumes them.
        training = restore(module, path, has_optimizers=False, is_trusted=True)
        training.optimizers, training.schedulers = resuming.states_in(trainer)
        return training

    def save(self, model: Training, path: Path) -> None:
        shutil.copyfile(model.path, path)

    def load(self, path: Path) -> Training:
        return self._load(path, is_trusted=False)

    def for_use(self, model: Training) -> Any:
        return model.checkpoint if model.module is None else model.module

    def load_with_trusted_ckpt(self, path: Path) -> Training:
        return self._load(path, is_trusted=True)

    def _load(self, path: Path, is_trusted: bool) -> Training:
        module = self._module_from(path, is_trusted)
        has_optimizers = self.remembered.get("has_optimizers", not self.user_file)
        return restore(module, path, has_optimizers, is_trusted)

    def load_original(self, path: Path) -> Training:
        module = self._module_from(path, is_trusted=True)
        training = restore(module, path, has_optimizers=False, is_trusted=True)
        can = {"has_optimizers": False, "has_steps": False}
        if module is None:
            report_gap("outputs and the optimizers' steps", _GIVE_CLASS, Gap.LEFT_OUT)
            for name in code_in(training.checkpoint, "", with_names=False):
                report_gap(name, f"it is an object that was not called: {_GIVE_CLASS}")
        if training.epoch is None:
            report_gap("resumed training", "the checkpoint holds weights only", Gap.LEFT_OUT)
        elif module is not None:
            try:
                trial = restore(self._module_from(path, True), path, True, is_trusted=True)
                training.optimizers, training.schedulers = trial.optimizers, trial.schedulers
                can["has_optimizers"] = True
                self._step(trial, trial.module)
                can["has_steps"] = True
            except Exception as error:
                why = f"without its data, it fails even in the writer ({describe_error(error)})"
                report_gap("the optimizers' steps", why, Gap.LEFT_OUT)
        self.remembered = {**self.remembered, **can}
        return training

    def _module_from(self, path: Path, is_trusted: bool) -> Any:
        module_class = self.module_class()
        return module_class and _loaded(module_class, path, is_trusted)

    def module_class(self) -> Any:
        """Return the class whose `load_from_checkpoint` loads the file."""
        if self.user_file:  # the file does not name it
            return self.user_file.given_class("load_from_checkpoint", "a LightningModule")
        module, _, name = self.remembered["module_class"].partition(":")
        return functools.reduce(getattr, name.split("."), importlib.import_module(module))

    def remember(self, model: Training) -> Mapping[str, Any]:
        own = type(model.module)
        return {"module_class": f"{own.__module__}:{own.__qualname__}"}

    def parameters(self, model: Training) -> Mapping[str, Any]:
        return parts_of(model)[0]

    def fields(self, model: Training) -> Mapping[str, Any]:
        return parts_of(model)[1]

    def components(self, model: Training) -> Mapping[str, Component]:
        return {} if model.module is None else layers_of(model.module)

    def defaults(self, model: Training) -> Mapping[str, Any]:
        found = super().defaults(model.module) if model.module is not None else {}
        return {f"hyper_parameters.{name}": value for name, value in found.items()}

    def inputs(self, model: Training) -> Any:
        """Return the arguments of `forward`: a tensor, or a tuple of them."""
        if model.module is None:
            return None
        found = calls_of(_loaded(type(model.module), model.path, is_trusted=True), self.given_rows)
        if not found.inputs:
            report_gap("outputs", "the module has neither `forward` nor layers")
        found.report()
        return found.inputs or None

    def model_paths(self, model: Training) -> Sequence[str]:
        return [] if model.module is None else [""]

    def outputs(self, model: Training, inputs: Any) -> Mapping[str, Any]:
        return {**self.further_outputs(model, inputs), **self._resumed(model)}

    def further_outputs(self, model: Training, inputs: Any) -> Mapping[str, Any]:
        callables = callables_of(model.module) if inputs is not None else {}
        return calls.outputs_for(callables, calls.for_each(callables, inputs)) if callables else {}

    def holder_of_code(self, model: Training) -> Any:
        return model.module

    def _resumed(self, model: Training) -> dict[str, Any]:
        """What a few more steps give. A second module takes them, so the first stays as it is."""
        if model.epoch is None:
            return {}
        has_steps = self.remembered.get("has_steps", True)
        module = self._module_from(model.path, model.is_trusted) if has_steps else None
        found = self._step(model, module)
        counters = {"resumed epochs": found.epochs, "resumed global steps": found.global_steps}
        if module is None:
            return counters
        weights = {
            f"resumed {name}": weight.detach().reshape(-1)[:_VALUES_OF_EACH_WEIGHT]
            for name, weight in module.named_parameters()
            if weight.element_size() > 2
        }
        return {**counters, "resumed learning rates": _relative(found.learning_rates), **weights}

    def resume(self, model: Training) -> None:
        self._step(model, model.module)

    def can_resume(self, model: Training) -> bool:
        return bool(self.remembered.get("has_steps", True))

    def _step(self, model: Training, module: Any) -> resuming.ResumedSteps:
        with trusting(model.is_trusted):
            return resuming.resume(module, model.path, STEPS, model.epoch_length)

    def unchecked(self, model: Training) -> Mapping[str, str]:
        if model.epoch is None:
            return {}
        return {
            "training_step and the data hooks": "training resumes on a fixed loss, without data",
            "restoring callbacks and a data module": "their states are compared as they are stored",
        }

    def try_calling(self, model: Training) -> None:
        for error in calls_of(model.module).errors if model.module is not None else ():
            if is_missing_state(error):
                raise error

    def stored_contents(self, file: SavedFile) -> Contents:
        weights = {
            name: tensor.read()
            for name, tensor in file.tensors()
            if name.startswith("state_dict.") and tensor.dtype != "other"
        }
        reason = "only the writer shows how they are restored"
        return Contents({}, weights, {"hyperparameters and the state of training": reason})

    def loaded_contents(self, model: Training, stored: Contents) -> Contents:
        found = parts_of(model)[0]
        return Contents({}, {n: arrays.as_stored(found[n]) for n in stored.tensors if n in found})

    def migrate(
        self, source: Path, exported: Path, target: Path, options: MigrationOptions
    ) -> Migrated:
        return migration.migrate(self.module_class(), source, target)


def _loaded(module_class: Any, path: Path, is_trusted: bool) -> Any:
    with trusting(is_trusted):
        return module_class.load_from_checkpoint(str(path), map_location="cpu")


def _relative(rates: list[list[float]]) -> Any:
    """As logarithms, since a rate may be smaller than the absolute tolerance."""
    import numpy

    return numpy.log10(numpy.abs(rates) + 1e-30)
