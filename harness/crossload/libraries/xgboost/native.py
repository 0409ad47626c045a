"""The base of the adapters for a booster in its library's own file."""

from __future__ import annotations

from typing import Any, Iterator, Mapping, Sequence

from crossload.libraries.xgboost.objects import TRAINING_SETTINGS
from crossload.plugin import Case, Contents, Objects, SavedFile, arrays
from crossload.portable.uses import Use


class NativeCase(Case):
    objects: Objects
    _called_on: Any = None
    load_with_migrated = Case.migrate_and_load

    def parts(self, model: Any) -> Mapping[str, Any]:
        """Return the arrays and values that the file is meant to keep."""
        raise NotImplementedError

    def parameters(self, model: Any) -> Mapping[str, Any]:
        return {name: part for name, part in self.parts(model).items() if arrays.is_array(part)}

    def fields(self, model: Any) -> Mapping[str, Any]:
        return {name: part for name, part in self.parts(model).items() if not arrays.is_array(part)}

    def inputs(self, model: Any) -> Any:
        return self.objects.inputs(model, self.given_rows)

    def constant_paths(self, model: Any) -> Sequence[str]:
        return [""] if self.objects.is_constant(model) else []

    def uses(self, model: Any, may_train: bool) -> Iterator[Use]:
        """Such a file is not meant to keep the settings of training."""
        found = self.objects.uses(model, self._called_on, may_train)
        return (use for use in found if use.name != TRAINING_SETTINGS)

    def outputs(self, model: Any, inputs: Any) -> Mapping[str, Any]:
        self._called_on = inputs
        return self.objects.outputs(model, inputs)

    def stored_contents(self, file: SavedFile) -> Contents:
        unread = {"fields": "only the model's numbers are read from the file itself"}
        return Contents({}, {name: tensor.read() for name, tensor in file.tensors()}, unread)

    def loaded_contents(self, model: Any, stored: Contents) -> Contents:
        return Contents({}, self.parameters(model))
