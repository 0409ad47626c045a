"""`PickleCase`, the adapter for anything that is saved with pickle or joblib."""

from __future__ import annotations

import importlib
import tempfile
from pathlib import Path
from typing import Any, Iterator, Mapping

from crossload.portable import registry
from crossload.portable.case import Case, CaseError
from crossload.portable.objects import NoInputs, Objects, objects_for
from crossload.portable.pickled.parts import callables_in, is_parameter, parts_of
from crossload.portable.protocol import EXPORT_FOLDER, PYTHON
from crossload.portable.snapshot.flatten import join


class PickleCase(Case):
    """A model, or any container of models and tables. Write `build`.

    Every array in it, at any depth, is a parameter; every other attribute is a field. Each model
    is called on inputs that its library's plugin derives, unless you write `inputs`.
    """

    suffix = ".pkl"
    #: The module whose `dump` and `load` are used: "pickle" or "joblib".
    serializer = "pickle"

    @classmethod
    def warm_up(cls) -> None:
        importlib.import_module("crossload.portable.pickled.migration")
        for objects in _active_objects():
            objects.warm_up()

    def save(self, model: Any, path: Path) -> None:
        self._plain_save(model, path)
        export_objects(path, path.with_name(EXPORT_FOLDER))

    def _plain_save(self, model: Any, path: Path) -> None:
        with path.open("wb") as file:
            self._serializer().dump(model, file)

    def load(self, path: Path) -> Any:
        with path.open("rb") as file:
            return self._serializer().load(file)

    def load_with_migrated(self, path: Path) -> Any:
        """Load the copy that `crossload migrate` would write."""
        from crossload.portable.pickled.migration import migrate_pickle

        with tempfile.TemporaryDirectory(dir=".") as folder:
            copy, python = Path(folder, path.name), self.remembered.get("python", "")
            self.declared_changes = migrate_pickle(
                path, path.with_name(EXPORT_FOLDER), copy, python
            )
            return self.load(copy)

    def remember(self, model: Any) -> Mapping[str, Any]:
        return {"python": PYTHON}

    def parameters(self, model: Any) -> Mapping[str, Any]:
        return {name: value for name, value in parts_of(model) if is_parameter(value)}

    def fields(self, model: Any) -> Mapping[str, Any]:
        return {name: value for name, value in parts_of(model) if not is_parameter(value)}

    def inputs(self, model: Any) -> Any:
        """Return the inputs of a model, or for a container those of each model by its path."""
        try:
            found = {path: objects.inputs(one, None) for path, one, objects in models_in(model)}
        except NoInputs as error:
            raise CaseError(f"{error}; write `inputs`") from None
        return found.get("", found or None)

    def outputs(self, model: Any, inputs: Any) -> Mapping[str, Any]:
        return {
            join(path, name): output
            for path, one, objects in models_in(model)
            for name, output in objects.outputs(one, inputs[path] if path else inputs).items()
        }

    def _serializer(self) -> Any:
        if self.serializer not in ("pickle", "joblib"):
            raise CaseError(f'`serializer` is {self.serializer!r}; choose "pickle" or "joblib"')
        return importlib.import_module(self.serializer)


def models_in(root: Any, with_attached: bool = False) -> Iterator[tuple[str, Any, Objects]]:
    """Yield each outermost model, with its path and what calls it."""
    for path, value in callables_in(root, with_attached):
        objects = objects_for(value)
        if objects and objects.is_model(value):
            yield path, value, objects


def _active_objects() -> list[Objects]:
    found = (registry.objects_of(next(iter(one.distributions), "")) for one in registry.active())
    return [objects for objects in found if objects]


def export_objects(path: Path, folder: Path) -> None:
    """Let each imported library export its objects. The folder is made only if one does."""
    exporting = [one for one in _active_objects() if type(one).export is not Objects.export]
    if not exporting:
        return
    from crossload.portable.formats.saved import open_saved

    folder.mkdir(exist_ok=True)
    with path.open("rb") as stream, open_saved(stream) as file:
        for objects in exporting:
            objects.export(file, folder)
    if not any(folder.iterdir()):
        folder.rmdir()
