"""A user's torch checkpoint: data alone, a whole module, or any mixture of them."""

from __future__ import annotations

import gc
from pathlib import Path
from typing import Any, Mapping, Sequence

from crossload.libraries.torch import calls, components, copies, loading, training
from crossload.libraries.torch.cases import TorchCase
from crossload.libraries.torch.components import join
from crossload.libraries.torch.plain_data import FlatData, is_scheduler
from crossload.libraries.torch.state import split_state
from crossload.plugin import (
    Component,
    Contents,
    Migrated,
    MigrationOptions,
    NotMigratable,
    Refusal,
    SavedFile,
    UserFile,
    describe_error,
    objects_for,
)

_NEXT_STEPS = "(next steps)"


class Checkpoint(UserFile, TorchCase):
    """One that holds objects, and so is compared with a load in a torch like its writer."""

    fallbacks: Sequence[str] = ("trusted", "migrated")
    packages = ("torch.nn",)
    _is_writer = False

    def build(self) -> Any:
        self._is_writer = True
        # Finding inputs calls the model, which may change it, so that gets a load of its own.
        self._explore(FlatData(super().build(), has_objects=True))
        gc.collect()
        return self.load(self.original)

    def load(self, path: Path) -> Any:
        if self.file.is_copy:
            return self._load_copy(path, self.file.settings.get("to", ""))
        return loading.load_trusted(path) if self._is_writer else loading.load_default(path)

    def load_with_trusted(self, path: Path) -> Any:
        return loading.load_trusted(path)

    def load_with_migrated(self, path: Path) -> Any:
        self.alias_moved_names()
        copy = Path("migrated.pt")
        self.declared_changes = copies.write(path, copy, "", self.moved_classes).changes
        return self._load_copy(copy, "")

    def _load_copy(self, path: Path, to: str) -> Any:
        def original() -> Any:
            self.alias_moved_names()
            return copies.upgraded(self.copy_original(), [])

        is_needed = to == copies.SAFETENSORS or self.remembered.get("has_objects")
        return copies.load(path, to, original if is_needed else None)

    def migrate(
        self, source: Path, exported: Path, target: Path, options: MigrationOptions
    ) -> Migrated | Refusal:
        settings = self.file.settings
        try:
            return copies.write(
                source, target, settings.get("to", ""), self.moved_classes, settings["devices"]
            )
        except NotMigratable as error:
            return Refusal(str(error), error.next_step)

    def parameters(self, model: Any) -> Mapping[str, Any]:
        data = FlatData(model, has_objects=True)
        return dict(sorted({**data.tensors, **split_state(_owners(data))[0]}.items()))

    def fields(self, model: Any) -> Mapping[str, Any]:
        data = FlatData(model, has_objects=True)
        return {**data.fields, **split_state(_owners(data))[1]}

    def components(self, model: Any) -> Mapping[str, Component]:
        return components.components_of(FlatData(model, has_objects=True).stateful)

    def _explore(self, data: FlatData) -> None:
        modules = components.modules_in(data.stateful)
        found = calls.Calls(modules, self.rows)
        self._raise_if_broken(found)  # this torch is then no reference for it
        self._inputs, self._uncalled, gaps = dict(found.inputs), found.unchecked, found.gaps
        called = {
            f"outputs of {p}" if p else "outputs": [join(p, "forward")] for p in found.outermost
        }
        for path, model in data.models.items():
            what = f"outputs of {path}" if path else "outputs"
            try:
                self._inputs[f"{path} (model)"] = _inputs_of_other(model)
                called[what] = [path]
            except Exception as error:
                self._uncalled[what] = f"{type(model).__name__} cannot be called ({error})"
                gaps.append(what)
        for name, reason in data.hidden_models().items():
            self._uncalled[f"outputs of {name}"] = reason
            gaps.append(f"outputs of {name}")
        resumed = []
        for path, resume in training.trainers_in(data):
            try:
                resume()
                resumed.append(path)
            except Exception as error:
                reason = f"it takes no step on stand-in gradients ({describe_error(error)})"
                self._uncalled[f"resuming {path}"] = reason
        self.remembered = {
            **self.remembered,
            "unread": gaps,
            "outputs": called,
            "resumed": resumed,
            "has_objects": bool(data.stateful),
            "is_data": not modules and not data.models,
        }

    def inputs(self, model: Any) -> Any:
        return self._inputs or None

    def outputs(self, model: Any, inputs: Any) -> Mapping[str, Any]:
        data, given = FlatData(model, has_objects=True), dict(inputs or {})
        found = {}
        for path, other in data.models.items():
            objects, rows = objects_for(other), given.pop(f"{path} (model)", None)
            if objects and rows is not None:
                found.update({join(path, n): v for n, v in objects.outputs(other, rows).items()})
        arguments = {key: value for key, value in given.items() if not key.endswith(" (model)")}
        found.update(calls.outputs_for(components.modules_in(data.stateful), arguments))
        for path, resume in training.trainers_in(data):  # last, as it moves the weights
            if path in self.remembered["resumed"]:
                found[join(path, _NEXT_STEPS)] = resume()
        return found

    def try_calling(self, model: Any) -> None:
        """With no reference, only an error that no choice of inputs can cause counts."""
        data = FlatData(model, has_objects=True)
        self._raise_if_broken(calls.Calls(components.modules_in(data.stateful)))
        for path, resume in training.trainers_in(data):
            try:
                resume()
            except (KeyError, AttributeError) as error:
                problem = f"{path or 'it'} cannot resume training: {describe_error(error)}"
                raise RuntimeError(problem) from error
            except Exception:  # the stand-in for its weights may not suit it
                continue

    def _raise_if_broken(self, tried: calls.Calls) -> None:
        for error in tried.errors:
            lacks_function = isinstance(error, AttributeError) and "module 'torch" in str(error)
            if lacks_function or self.is_missing_state(error):
                raise error

    def unchecked(self, model: Any) -> Mapping[str, str]:
        import torch

        inferred = self.file.settings["inferred"]
        if not inferred:
            return self._uncalled
        reason = f"{inferred} is inferred, and torch {torch.__version__} gave the reference"
        return {**self._uncalled, "which torch wrote it": reason}

    def loads_as_stored(self, name: str) -> bool:
        # An optimizer's step count is a number in one release and a tensor in another.
        return not name.endswith(".step")


class DataCheckpoint(Checkpoint):
    """Tensors and plain values alone, such as a state dict. It can be its own reference."""

    def stored_contents(self, file: SavedFile) -> Contents:
        data = FlatData(file.graphs[""]())
        return Contents(data.fields, data.tensors, {**data.unread, **data.hidden_models()})

    def loaded_contents(
        self, model: Any, fields: Sequence[str], tensors: Sequence[str]
    ) -> Contents:
        data = FlatData(model)
        return Contents(data.fields, {n: data.tensors[n] for n in tensors if n in data.tensors})


def _owners(data: FlatData) -> dict[str, Any]:
    """Modules and optimizers. `FlatData` has described the schedulers."""
    return {path: part for path, part in data.stateful.items() if not is_scheduler(part)}


def _inputs_of_other(model: Any) -> Any:
    objects = objects_for(model)
    if not objects:
        raise ValueError("no plugin knows how")
    inputs = objects.inputs(model, None)
    objects.outputs(model, inputs)
    return inputs
