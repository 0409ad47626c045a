"""The base of the adapters for a booster in its library's own file."""

from __future__ import annotations

from typing import Any, Mapping

from crossload.plugin import Case, Contents, Objects, SavedFile, UnsuitableRows, arrays
from crossload.portable.errors import describe_error


class NativeCase(Case):
    objects: Objects
    load_with_migrated = Case.migrate_and_load

    def parts(self, model: Any) -> Mapping[str, Any]:
        """Return the arrays and values that the file is meant to keep."""
        raise NotImplementedError

    def parameters(self, model: Any) -> Mapping[str, Any]:
        return {name: part for name, part in self.parts(model).items() if arrays.is_array(part)}

    def fields(self, model: Any) -> Mapping[str, Any]:
        return {name: part for name, part in self.parts(model).items() if not arrays.is_array(part)}

    def inputs(self, model: Any) -> Any:
        inputs = self.objects.inputs(model, self.given_rows)
        try:
            self.outputs(model, inputs)
        except Exception as error:
            if self.given_rows is None:
                raise
            raise UnsuitableRows(f"the original raises {describe_error(error)}") from None
        return inputs

    def outputs(self, model: Any, inputs: Any) -> Mapping[str, Any]:
        return self.objects.outputs(model, inputs)

    def stored_contents(self, file: SavedFile) -> Contents:
        unread = {"fields": "only the model's numbers are read from the file itself"}
        return Contents({}, {name: tensor.read() for name, tensor in file.tensors()}, unread)

    def loaded_contents(self, model: Any, stored: Contents) -> Contents:
        return Contents({}, self.parameters(model))
