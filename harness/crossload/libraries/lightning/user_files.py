"""A user's Lightning checkpoint. It does not name its module's class, so `--class` may."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Mapping, Sequence

from crossload.libraries.lightning import VERSION_KEY, migration
from crossload.libraries.lightning.calling import calls_of
from crossload.libraries.lightning.cases import LightningCase
from crossload.libraries.lightning.training import (
    Training,
    code_in,
    parts_of,
    restore,
)
from crossload.plugin import (
    CaseError,
    Contents,
    FileCase,
    Identity,
    Migrated,
    MigrationOptions,
    NotMigratable,
    Refusal,
    SavedFile,
    UserFile,
    arrays,
    as_version,
    describe_error,
)

_GIVE_CLASS = "the file does not name its module's class; give --class MODULE:NAME"


def identify(file: SavedFile) -> Identity:
    return Identity(
        LightningCheckpoint,
        # Without its class it is data, as a state dict is. With it, `unread` asks for outputs.
        is_data=True,
        has_known_writer=bool(as_version(file.fields[VERSION_KEY].graph())),
    )


class LightningCheckpoint(UserFile, LightningCase):
    packages = ("torch", "pytorch_lightning", "lightning")
    fallbacks = ("trusted_ckpt",)

    def configure(self, file: FileCase) -> None:
        super().configure(file)
        #: What keeps the file from being `exact`, and what is only listed.
        self._gaps: dict[str, str] = {}
        self._notes: dict[str, str] = {}

    def module_class(self) -> Any:
        given = self.given_class()
        if given is not None and not hasattr(given, "load_from_checkpoint"):
            raise CaseError(f"--class {self.file.model_class} is not a LightningModule")
        return given

    def build(self) -> Training:
        path = self.copy_original()
        module = self._module_from(path, is_trusted=True)
        training = restore(module, path, has_optimizers=False, is_trusted=True)
        can = {"has_optimizers": False, "has_steps": False}
        if module is None:
            self._notes["outputs and the optimizers' steps"] = _GIVE_CLASS
            for name in code_in(training.checkpoint, "", with_names=False):
                self._gaps[name] = f"it is an object that was not called: {_GIVE_CLASS}"
        if training.epoch is None:
            self._notes["resumed training"] = "the checkpoint holds weights only"
        elif module is not None:
            try:
                trial = restore(self._module_from(path, True), path, True, is_trusted=True)
                training.optimizers, training.schedulers = trial.optimizers, trial.schedulers
                can["has_optimizers"] = True
                self._step(trial, trial.module)
                can["has_steps"] = True
            except Exception as error:
                why = f"without its data, it fails even in the writer ({describe_error(error)})"
                self._notes["the optimizers' steps"] = why
        self.remembered = {**self.remembered, **can}
        return training

    def save(self, model: Training, path: Path) -> None:
        super().save(model, path)
        model.path = path

    def _load(self, path: Path, is_trusted: bool) -> Training:
        self.remembered = {"has_optimizers": False, **self.remembered}  # if there is no writer
        return super()._load(path, is_trusted)

    def inputs(self, model: Training) -> Any:
        if model.module is None:
            return None
        found = calls_of(self._module_from(model.path, is_trusted=True), self.rows)
        for what, reason in found.unchecked.items():
            (self._gaps if what in found.gaps else self._notes)[what] = reason
        if not found.inputs:
            self._gaps.setdefault("outputs", "the module has neither `forward` nor layers")
        return found.inputs or None

    def can_resume(self, model: Training) -> bool:
        return bool(self.remembered["has_steps"])

    def remember(self, model: Training) -> Mapping[str, Any]:
        return {**self.remembered, "unread": list(self._gaps)}

    def unchecked(self, model: Training) -> Mapping[str, str]:
        usual = super().unchecked(model) if model.epoch is not None else {}
        return {**self._gaps, **self._notes, **usual}

    def try_calling(self, model: Training) -> None:
        for error in calls_of(model.module).errors if model.module is not None else ():
            if isinstance(error, Exception) and self.is_missing_state(error):
                raise error

    def stored_contents(self, file: SavedFile) -> Contents:
        weights = {
            name: tensor.read()
            for name, tensor in file.tensors()
            if name.startswith("state_dict.") and tensor.dtype != "other"
        }
        reason = "only the writer shows how they are restored"
        return Contents({}, weights, {"hyperparameters and the state of training": reason})

    def loaded_contents(
        self, model: Training, fields: Sequence[str], tensors: Sequence[str]
    ) -> Contents:
        found = parts_of(model)[0]
        return Contents({}, {n: arrays.as_stored(found[n]) for n in tensors if n in found})

    def migrate(
        self, source: Path, exported: Path, target: Path, options: MigrationOptions
    ) -> Migrated | Refusal:
        try:
            return migration.migrate(self.module_class(), source, target)
        except NotMigratable as error:
            return Refusal(str(error), error.next_step)
