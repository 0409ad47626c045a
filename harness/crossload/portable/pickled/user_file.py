"""A user's pickle or joblib file, whichever libraries' objects it holds."""

from __future__ import annotations

import contextlib
import sys
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any, Mapping

from crossload.portable import registry
from crossload.portable.errors import describe_error
from crossload.portable.objects import NoInputs, NotMigratable, Objects, objects_for
from crossload.portable.pickled.case import PickleCase, export_objects, models_in
from crossload.portable.pickled.parts import callables_in, hides_model, objects_in
from crossload.portable.pickled.storage import Storage
from crossload.portable.protocol import FileCase, Migrated, MigrationOptions, Refusal
from crossload.portable.rows import UnsuitableRows
from crossload.portable.snapshot.flatten import join
from crossload.portable.user_file import UserFile

if TYPE_CHECKING:
    from crossload.portable.formats.saved import SavedFile

_METHODS = ("predict", "predict_proba", "decision_function", "transform", "__call__")


class PickleFile(UserFile, PickleCase):
    fallbacks = ("migrated",)

    @staticmethod
    def settings_for(file: SavedFile, versions: Mapping[str, str]) -> dict[str, Any]:
        """In the controller. `versions` has those that the file states, by top-level package."""
        return {"storage": list(Storage.of(file)), "versions": versions, "unread": file.unread}

    def configure(self, file: FileCase) -> None:
        super().configure(file)
        self.packages = [module for plugin in registry.plugins() for module in plugin.modules]
        self.storage = Storage(*file.settings["storage"])
        self._is_writer = False
        #: Why a model was not called, by its path.
        self._uncalled: dict[str, str] = {}
        #: The names of each model's outputs, by its path.
        self._called: dict[str, list[str]] = {}
        #: Why the user's rows do not suit a model, by its path.
        self._unsuited: dict[str, str] = {}

    def build(self) -> Any:
        self._is_writer = True
        with contextlib.ExitStack() as contexts:
            for objects in filter(None, map(registry.objects_of, self.file.settings["versions"])):
                contexts.enter_context(objects.reading_original())
            return super().build()

    def load(self, path: Path) -> Any:
        return self.storage.load(path, is_writer=self._is_writer)

    def load_with_migrated(self, path: Path) -> Any:
        from crossload.portable.pickled.migration import migrate_pickle

        copy = Path("migrated.pkl")
        self.declared_changes = migrate_pickle(path, self.exported, copy, self.remembered["python"])
        return self.load(copy)

    def check_against_file(self, model: Any) -> None:
        # Another minor release may read other attributes, and so answer differently, in silence.
        for package, stated in self.file.settings["versions"].items():
            installed = getattr(sys.modules.get(package), "__version__", stated)
            if installed.split(".")[:2] != stated.split(".")[:2]:
                raise ValueError(f"it was written by {package} {stated}, and this is {installed}")

    def remember(self, model: Any) -> Mapping[str, Any]:
        return {
            **super().remember(model),
            "unread": [*map(_outputs_of, self._uncalled), *self.file.settings["unread"]],
            "outputs_by_model": {_outputs_of(path): names for path, names in self._called.items()},
            "is_data": not self._called and not self._uncalled,
        }

    def unchecked(self, model: Any) -> Mapping[str, str]:
        return {
            **self.file.settings["unread"],
            **{_outputs_of(path): why for path, why in self._uncalled.items()},
            **{
                f"{path} on --inputs": f"{why}; derived inputs were used"
                for path, why in self._unsuited.items()
            },
        }

    def unchecked_in_reader(self, model: Any) -> Mapping[str, str]:
        """An estimator that lacks a parameter of a later release may still answer as it did."""
        for one in objects_in(model):
            if hasattr(type(one), "get_params"):
                try:
                    with warnings.catch_warnings():
                        warnings.simplefilter("ignore")
                        one.get_params()
                except Exception as error:
                    problem = f"it raises here, and so will `clone` ({describe_error(error)})"
                    return {"get_params": problem}
        return {}

    def inputs(self, model: Any) -> Any:
        found: dict[str, Any] = {}
        models = list(models_in(model, with_attached=True))
        for path, one, objects in models:
            try:
                found[path] = self._inputs_of(path, one, objects)
            except NoInputs as error:
                self._uncalled[path] = str(error)
            except UnsuitableRows:
                raise
            except Exception as error:
                self._uncalled[path] = f"no inputs could be derived ({describe_error(error)})"
        if models and len(self._unsuited) == len(models):
            raise UnsuitableRows(next(iter(self._unsuited.values())))
        for path, code in callables_in(model, with_attached=True):
            if path not in found and path not in self._uncalled:
                self._wrapper_inputs(path, code, found)
        return found or None

    def _inputs_of(self, path: str, model: Any, objects: Objects) -> Any:
        if self.rows is not None:
            try:
                return objects.inputs(model, self.rows)
            except UnsuitableRows as error:  # they may be for another model of the file
                self._unsuited[path] = str(error)
        return objects.inputs(model, None)

    def _wrapper_inputs(self, path: str, code: Any, found: dict[str, Any]) -> None:
        """The user's own class gets the inputs of the first model in it, or the user's rows."""
        inner = next((name for name, _, _ in models_in(code) if join(path, name) in found), None)
        if _methods_of(code) and inner is not None:
            found[path] = {"of": inner, "inputs": found[join(path, inner)]}
        elif _methods_of(code) and self.rows is not None:
            found[path] = {"of": None, "inputs": self.rows.array()}
        elif not _methods_of(code) and hides_model(code) and not any(models_in(code)):
            self._uncalled[path] = "a model in a set, in a deque or in bytes cannot be called"
        else:
            name = getattr(code, "__qualname__", type(code).__qualname__)
            advice = "; give --inputs" if _methods_of(code) else ""
            self._uncalled[path] = f"no plugin knows how to call {name}{advice}"

    def outputs(self, model: Any, inputs: Any) -> Mapping[str, Any]:
        found: dict[str, Any] = {}
        for path, one in callables_in(model, with_attached=True):
            if self._is_writer:
                named = (
                    self._first_outputs(path, one, inputs[path]) if path in (inputs or ()) else {}
                )
            elif _outputs_of(path) in self.remembered["outputs_by_model"]:
                named = _call(path, one, inputs[path])
            else:
                named = {}
                self._try_calling(one)
            found.update(named)
        return found

    def _first_outputs(self, path: str, model: Any, inputs: Any) -> dict[str, Any]:
        try:
            outputs = _call(path, model, inputs)
        except Exception as error:
            if self.is_missing_state(error):
                raise  # this environment is no reference for it
            if self.rows is not None and path not in self._unsuited:
                raise UnsuitableRows(f"the original raises {describe_error(error)}") from None
            self._uncalled[path] = f"derived inputs do not suit it ({describe_error(error)})"
            return {}
        self._called[path] = list(outputs)
        return outputs

    def try_calling(self, model: Any) -> None:
        for _, one, _ in models_in(model, with_attached=True):
            self._try_calling(one)

    def _try_calling(self, model: Any) -> None:
        """A wrong guess at the inputs does no harm: only a missing attribute counts as a break."""
        objects, guesses = objects_for(model), []
        with contextlib.suppress(Exception):
            guesses.append(objects.inputs(model, None) if objects else None)
        for inputs in guesses if objects else ():
            with self.ignoring_unsuitable_inputs():
                _call("", model, inputs)

    def export(self, model: Any, folder: Path) -> None:
        export_objects(self.original, folder)

    def migrate(
        self, source: Path, exported: Path, target: Path, options: MigrationOptions
    ) -> Migrated | Refusal:
        from crossload.portable.pickled.migration import migrate_pickle

        python = self.remembered["python"]
        try:
            return Migrated(migrate_pickle(source, exported, target, python, self.moved_classes))
        except NotMigratable as error:
            return Refusal(str(error), error.next_step)


def _outputs_of(path: str) -> str:
    return f"outputs of {path}" if path else "outputs"


def _methods_of(value: Any) -> list[str]:
    return [name for name in _METHODS if hasattr(value, name) and not hasattr(value, "__code__")]


def _call(path: str, model: Any, inputs: Any) -> dict[str, Any]:
    objects = objects_for(model)
    if objects and objects.is_model(model):
        outputs = objects.outputs(model, inputs)
    else:
        inner = next((one for name, _, one in models_in(model) if name == inputs["of"]), Objects())
        outputs = {
            name: getattr(model, name)(inner.argument(inputs["inputs"]))
            for name in _methods_of(model)
        }
    return {join(path, name): output for name, output in outputs.items()}
