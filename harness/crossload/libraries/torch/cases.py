"""The adapter for `torch.save`: modules, optimizers, schedulers and data, in any mixture."""

from __future__ import annotations

import gc
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any, Callable, Iterable, Mapping, Sequence

from crossload.libraries.torch import calls, components, copies, forward, loading, training
from crossload.libraries.torch.components import components_of
from crossload.libraries.torch.plain_data import FlatData, is_scheduler
from crossload.libraries.torch.state import split_state
from crossload.plugin import (
    Contents,
    Migrated,
    MigrationOptions,
    NoInputs,
    Objects,
    PickleCase,
    Rows,
    arrays,
)
from crossload.portable.contents import stored_in
from crossload.portable.errors import describe_error
from crossload.portable.objects import is_missing_state
from crossload.portable.pickled.case import BY_MODEL, is_by_model
from crossload.portable.protocol import PYTHON
from crossload.portable.snapshot.attributes import Cached, Component, as_fields
from crossload.portable.uses import Use, doing

if TYPE_CHECKING:
    from crossload.plugin import SavedFile


class TorchCase(PickleCase):
    """A module, or a dict of modules, optimizers, schedulers, tensors and plain values.

    By default the whole object goes through `torch.save` and `torch.load`, and each module is
    called on inputs that are derived from its layers.
    """

    requires: Sequence[str] = ("torch", "numpy")
    suffix = ".pt"
    #: Checkpoints name activations as settings, and old schedulers keep their own methods.
    _library_functions_are_data = True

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
        return loading.load_default(path) if self.user_file else self._plain_load(path)

    def _plain_load(self, path: Path) -> Any:
        import torch

        return torch.load(str(path))

    def load_with_trusted(self, path: Path) -> Any:
        with loading.trusting():
            return self.load(path)

    def load_original(self, path: Path) -> Any:
        # Finding inputs may change a module. A load of its own takes less memory than a copy.
        trial, rows = self._disposable(self._load_trusted(path)), self.given_rows
        self._found_inputs, self.given_rows = super().inputs(trial), None
        self._found_further = super().further_inputs(trial, self._found_inputs) if rows else ()
        self.given_rows, self._callables = rows, None  # that would keep the load in memory
        del trial
        gc.collect()
        return self._load_trusted(path)

    def _load_trusted(self, path: Path) -> Any:
        return loading.load_trusted(path)

    def _disposable(self, model: Any) -> Any:
        if self.user_file:
            stateful = FlatData(model, has_objects=True).stateful
            calls.DISPOSABLE.update(components.modules_in(stateful).values())
        return model

    def remember(self, model: Any) -> Mapping[str, Any]:
        return {"python": PYTHON, "has_objects": bool(FlatData(model, has_objects=True).stateful)}

    def parameters(self, model: Any) -> Mapping[str, Any]:
        if self.snapshot_format in (1, 2):
            return self._plain_parameters(model)
        data = FlatData(model, has_objects=True)
        return {**data.tensors, **split_state(_owners(data))[0]}

    def _plain_parameters(self, model: Any) -> Mapping[str, Any]:
        return split_state(model)[0]

    def fields(self, model: Any) -> Mapping[str, Any]:
        if self.snapshot_format in (1, 2):
            return self._plain_fields(model)
        data = FlatData(model, has_objects=True)
        return {**data.fields, **split_state(_owners(data))[1]}

    def _plain_fields(self, model: Any) -> Mapping[str, Any]:
        return split_state(model)[1]

    def components(self, model: Any) -> Mapping[str, Component]:
        return components.components_of(FlatData(model, has_objects=True).stateful)

    def callables(self, model: Any) -> dict[str, Any]:
        """A module goes by the name that its weights have."""
        modules = components.modules_in(FlatData(model, has_objects=True).stateful)
        known = set(map(id, modules.values()))
        others = {p: one for p, one in super().callables(model).items() if id(one) not in known}
        return {**modules, **others}

    def inputs(self, model: Any) -> Any:
        if self.user_file:
            return self._found_inputs
        has_own_outputs = self.is_customized() and type(self).outputs is not TorchCase.outputs
        found = None if has_own_outputs else super().inputs(model)
        if found is None or not self.is_customized():
            return found
        by_model = found if "" not in self.callables(model) else {"": found}
        return calls.flattened(by_model)

    def further_inputs(self, model: Any, inputs: Any) -> Sequence[Any]:
        return self._found_further if self.user_file else super().further_inputs(model, inputs)

    def _rough_inputs(self, model: Any) -> list[Any]:
        return []  # a module's rows are numbers with no gaps

    def further_outputs(self, model: Any, inputs: Any) -> Mapping[str, Any]:
        return super().further_outputs(self._disposable(model), inputs)

    def _save_nowhere(self, model: Any) -> None:
        import torch

        with open(os.devnull, "wb") as file:
            torch.save(model, file)

    def inputs_by_model(self, model: Any, inputs: Any) -> Mapping[str, Any]:
        modules = components.modules_in(model)
        return calls.by_module(modules, calls.for_each(modules, inputs)) if modules else {}

    def outputs(self, model: Any, inputs: Any) -> Mapping[str, Any]:
        return super().outputs(self._disposable(model), inputs)

    def _plain_outputs(self, model: Any, inputs: Any) -> Mapping[str, Any]:
        modules = components.modules_in(model)
        given = calls.flattened(inputs[BY_MODEL]) if is_by_model(inputs) else inputs or {}
        return calls.outputs_for(modules, calls.for_each(modules, given))

    def try_calling(self, model: Any) -> None:
        super().try_calling(self._disposable(model))

    def unchecked(self, model: Any) -> Mapping[str, str]:
        what = "gradients, strides and optimizers' defaults"
        return {} if self.user_file else {what: "a state dict does not keep them"}

    def stored_contents(self, file: SavedFile) -> Contents:
        if not (self.user_file and self.user_file.file.is_own_reference):
            # An optimizer's step count is a number in one release and a tensor in another.
            return stored_in(file, lambda name: not name.endswith(".step"))
        data = FlatData(file.graphs[""]())
        return Contents(data.fields, data.tensors, {**data.unread, **data.hidden_models()})

    def loaded_contents(self, model: Any, stored: Contents) -> Contents:
        if not (self.user_file and self.user_file.file.is_own_reference):
            return super().loaded_contents(model, stored)
        data = FlatData(model)
        tensors = {name: data.tensors[name] for name in stored.tensors if name in data.tensors}
        return Contents(data.fields, tensors)

    def migrate(
        self, source: Path, exported: Path, target: Path, options: MigrationOptions
    ) -> Migrated:
        from crossload.portable.pickled.migration import Migration

        moved = self.user_file.moved_classes if self.user_file else ()
        to, devices = self.remembered.get("to", ""), self.remembered.get("devices", ())
        python = self.remembered.get("python", PYTHON)
        migration = Migration(source, exported, python, moved, settings=options.settings)
        return copies.write(migration, target, to, devices)

    def load_copy(self, path: Path, original: Callable[[], Path]) -> Any:
        if not self.user_file and type(self).load is not TorchCase.load:
            return self.load_with_trusted(path)

        def upgraded() -> Any:
            from crossload.portable.pickled.migration import Migration

            if self.user_file:
                self.user_file.alias_moved_names()
            return copies.upgraded(Migration(original(), None, PYTHON), [])

        to = self.remembered.get("to", "")
        is_needed = to == copies.SAFETENSORS or self.remembered.get("has_objects")
        return copies.load(path, to, upgraded if is_needed else None)


def _owners(data: FlatData) -> dict[str, Any]:
    """Modules and optimizers. `FlatData` has described the schedulers."""
    return {path: part for path, part in data.stateful.items() if not is_scheduler(part)}


class TorchObjects(Objects):
    def own_inputs(self, model: Any, given: Any) -> Any:
        return calls.for_each({"": model}, given)

    def uses(self, model: Any, inputs: Any, may_train: bool) -> Iterable[Use]:
        if self.is_model(model):
            yield doing("repr", repr, model)
            arguments = [one for key, one in (inputs or {}).items() if key[0] == "#" and key[1:]]
            if arguments and any(weight.requires_grad for weight in model.parameters()):
                yield doing("backward", forward.backward, model, arguments)

    def next_steps(self, root: Any) -> Mapping[str, Callable[[], Any]]:
        return dict(training.trainers_in(FlatData(root, has_objects=True)))

    def warm_up(self) -> None:
        TorchCase.warm_up()

    def is_model(self, value: Any) -> bool:
        import torch

        return isinstance(value, torch.nn.Module)

    def children(self, value: Any) -> Mapping[Any, Any] | None:
        import torch

        if not isinstance(value, (torch.nn.Module, torch.optim.Optimizer)):
            return None
        tensors, others = split_state(value)
        attributes = {
            name: item.value if isinstance(item, Cached) and arrays.is_array(item.value) else item
            for name, item in as_fields(components_of(value)).items()
        }
        return {**tensors, **attributes, **others}

    def inputs(self, model: Any, rows: Rows | None) -> Any:
        copies = calls.copies_of({"": model})
        if not copies:
            raise NoInputs("it cannot be copied, and a call may change it")
        found = calls.Calls(copies, rows)
        for error in filter(is_missing_state, found.errors):
            raise NoInputs(describe_error(error)) from error
        found.report()
        return found.inputs

    def outputs(self, model: Any, inputs: Any) -> Mapping[str, Any]:
        return calls.outputs_for({"": model, **calls.copies_of({"": model})}, inputs)
