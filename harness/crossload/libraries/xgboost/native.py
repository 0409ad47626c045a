"""The bases of cases for a booster in its library's own file. LightGBM uses them too."""

from __future__ import annotations

import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any, Mapping, Sequence

from crossload.plugin import (
    Case,
    Change,
    Contents,
    Migrated,
    NotMigratable,
    Objects,
    Refusal,
    UnsuitableRows,
    UserFile,
    arrays,
    describe_error,
)

if TYPE_CHECKING:
    from crossload.plugin import FileCase, MigrationOptions, SavedFile


class NativeCase(Case):
    objects: Objects

    def parts(self, model: Any) -> Mapping[str, Any]:
        """Return the arrays and values that the file is meant to keep."""
        raise NotImplementedError

    def write_copy(self, source: Path, target: Path) -> list[Change]:
        """Write the model as the installed release does, or raise `NotMigratable`."""
        raise NotImplementedError

    def copy_suffix(self, suffix: str) -> str:
        return suffix

    def load_with_migrated(self, path: Path) -> Any:
        """Load the copy that `crossload migrate` would write."""
        with tempfile.TemporaryDirectory(dir=".") as folder:
            copy = Path(folder, f"model{self.copy_suffix(path.suffix)}")
            self.declared_changes = self.write_copy(path, copy)
            return self.load(copy)

    def parameters(self, model: Any) -> Mapping[str, Any]:
        return {name: part for name, part in self.parts(model).items() if arrays.is_array(part)}

    def fields(self, model: Any) -> Mapping[str, Any]:
        return {name: part for name, part in self.parts(model).items() if not arrays.is_array(part)}

    def inputs(self, model: Any) -> Any:
        return self.objects.inputs(model, None)

    def outputs(self, model: Any, inputs: Any) -> Mapping[str, Any]:
        return self.objects.outputs(model, inputs)


class NativeFile(UserFile, NativeCase):
    fallbacks = ("migrated",)

    def configure(self, file: FileCase) -> None:
        super().configure(file)
        self.suffix = file.settings["suffix"]

    def inputs(self, model: Any) -> Any:
        inputs = self.objects.inputs(model, self.rows)
        try:
            self.outputs(model, inputs)
        except Exception as error:
            if self.rows is None:
                raise
            raise UnsuitableRows(f"the original raises {describe_error(error)}") from None
        return inputs

    def stored_contents(self, file: SavedFile) -> Contents:
        unread = {"fields": "only the model's numbers are read from the file itself"}
        return Contents({"(loaded)": True}, {n: t.read() for n, t in file.tensors()}, unread)

    def loaded_contents(
        self, model: Any, fields: Sequence[str], tensors: Sequence[str]
    ) -> Contents:
        return Contents({"(loaded)": True}, self.parameters(model))

    def migrate(
        self, source: Path, exported: Path, target: Path, options: MigrationOptions
    ) -> Migrated | Refusal:
        try:
            return Migrated(self.write_copy(source, target))
        except NotMigratable as error:
            return Refusal(str(error), error.next_step)
