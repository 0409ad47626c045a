"""Compare a user's file with its own contents, when no environment gives a reference."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Mapping, Sequence

from crossload.portable.formats.saved import open_saved
from crossload.portable.protocol import Change, FileCase
from crossload.portable.user_file import Contents, UserFile


class FileContents(UserFile):
    """`build` reads the file and runs nothing. `load` is the library's own."""

    def __init__(self, native: UserFile) -> None:
        self._native = native
        self.reset_fields = native.reset_fields

    def configure(self, file: FileCase) -> None:
        self._native.configure(file)
        self.suffix = self._native.suffix  # it may depend on the file
        self.file, self.remembered = file, self._native.remembered

    @property
    def declared_changes(self) -> Sequence[Change]:  # type: ignore[override]
        return self._native.declared_changes

    def alias_moved_names(self) -> None:
        self._native.alias_moved_names()

    def build(self) -> Any:
        with open_saved(self.copy_original()) as file:
            return self._native.stored_contents(file)

    def remember(self, model: Any) -> Mapping[str, Any]:
        return {**self.remembered, "fields": list(model.fields), "tensors": list(model.tensors)}

    def unchecked(self, model: Contents) -> Mapping[str, str]:
        return model.unread

    def unchecked_in_reader(self, model: Any) -> Mapping[str, str]:
        return self._native.unchecked_in_reader(model)

    def try_calling(self, model: Any) -> None:
        self._native.try_calling(model)

    def load(self, path: Path) -> Any:
        return self.__getattr__("load")(path)

    def __getattr__(self, name: str) -> Any:
        """The library's own loaders."""
        if name != "load" and not name.startswith("load_with_"):
            raise AttributeError(name)
        self._native.remembered = self.remembered
        self._native.exported = self.exported
        return getattr(self._native, name)

    def parameters(self, model: Any) -> Mapping[str, Any]:
        return self._contents(model).tensors

    def fields(self, model: Any) -> Mapping[str, Any]:
        return self._contents(model).fields

    def _contents(self, model: Any) -> Contents:
        if isinstance(model, Contents):
            return model
        names = self.remembered
        return self._native.loaded_contents(model, names["fields"], names["tensors"])
