"""`PickleCase`, the adapter for a pickle of any libraries' objects and of the user's own."""

from __future__ import annotations

import contextlib
import importlib
import sys
import warnings
from pathlib import Path
from typing import Any, Mapping, Sequence

from crossload.portable import gaps, registry
from crossload.portable.case import Case
from crossload.portable.errors import CaseError, describe_error
from crossload.portable.objects import (
    NoInputs,
    Objects,
    ignoring_unsuitable_inputs,
    is_missing_state,
    objects_for,
)
from crossload.portable.pickled.parts import (
    callables_in,
    hides_model,
    is_model,
    is_parameter,
    objects_in,
    parts_of,
)
from crossload.portable.pickled.storage import PickleFormat
from crossload.portable.protocol import PYTHON, Gap, Migrated, MigrationOptions
from crossload.portable.rows import UnsuitableRows
from crossload.portable.snapshot.flatten import join

#: The one key of the inputs that the adapter chose. Below it are those of each model, by its path.
BY_MODEL = "(by model)"
#: What is called on a class that no plugin knows.
_METHODS = ("predict", "predict_proba", "decision_function", "transform", "__call__")


class PickleCase(Case):
    """A model, or any container of models and tables. Write `build`.

    Every array in it, at any depth, is a parameter; every other attribute is a field. Each model
    is called on inputs that its library's plugin derives, unless you write `inputs`.
    """

    suffix = ".pkl"
    #: The module whose `dump` and `load` are used: "pickle" or "joblib".
    serializer = "pickle"
    load_with_migrated = Case.migrate_and_load
    #: The paths of the models that were given the user's rows.
    _given: Sequence[str] = ()
    _library_functions_are_data = False
    _callables: tuple[Any, dict[str, Any]] | None = None

    @classmethod
    def warm_up(cls) -> None:
        importlib.import_module("crossload.portable.pickled.migration")
        for objects in _active_objects():
            objects.warm_up()

    def save(self, model: Any, path: Path) -> None:
        with path.open("wb") as file:
            self._serializer().dump(model, file)

    def load(self, path: Path) -> Any:
        return self._storage().load(path) if self.user_file else self._plain_load(path)

    def _plain_load(self, path: Path) -> Any:
        with path.open("rb") as file:
            return self._serializer().load(file)

    def _serializer(self) -> Any:
        if self.serializer not in ("pickle", "joblib"):
            raise CaseError(f'`serializer` is {self.serializer!r}; choose "pickle" or "joblib"')
        return importlib.import_module(self.serializer)

    def _storage(self) -> PickleFormat:
        return PickleFormat(*self.remembered.get("storage", [self.serializer]))

    def load_original(self, path: Path) -> Any:
        stated = self.remembered.get("versions", {})
        with contextlib.ExitStack() as contexts:
            for objects in filter(None, map(registry.objects_of, stated)):
                contexts.enter_context(objects.reading_original())
            model = self._storage().load(path, is_writer=True)
        # Another minor release may read other attributes, and so answer differently, in silence.
        for package, version in stated.items():
            installed = getattr(sys.modules.get(package), "__version__", version)
            if installed.split(".")[:2] != version.split(".")[:2]:
                raise ValueError(f"it was written by {package} {version}, and this is {installed}")
        for what, reason in self.remembered.get("unread", {}).items():
            gaps.report_gap(what, reason)
        return model

    def remember(self, model: Any) -> Mapping[str, Any]:
        return {"python": PYTHON, "releases": registry.active_releases()}

    def parameters(self, model: Any) -> Mapping[str, Any]:
        return {name: value for name, value in parts_of(model) if is_parameter(value)}

    def fields(self, model: Any) -> Mapping[str, Any]:
        return {name: value for name, value in parts_of(model) if not is_parameter(value)}

    def callables(self, model: Any) -> dict[str, Any]:
        """Return each model, and all other code, by its path."""
        if self._callables is None or self._callables[0] is not model:
            self._callables = model, dict(callables_in(model, self._library_functions_are_data))
        return self._callables[1]

    def model_paths(self, model: Any) -> Sequence[str]:
        return list(self.callables(model))

    def is_customized(self) -> bool:
        """Whether a subclass handles inputs itself, and so takes and gives them in plain form."""
        homes = (getattr(type(self), name).__module__ for name in ("inputs", "outputs"))
        return not self.user_file and not all(home.startswith("crossload.") for home in homes)

    def inputs(self, model: Any) -> Any:
        """A subclass gets the inputs of a model, or for a container those of each by its path."""
        callables = self.callables(model)
        if self.is_customized():
            with gaps.discarded():
                found = self._derive({p: one for p, one in callables.items() if is_model(one)})
            return found.get("", found or None)
        found = self._derive(callables)
        return {BY_MODEL: found} if found else None

    def more_inputs(self, model: Any, inputs: Any) -> Any:
        if not self.is_customized() or not type(self).outputs.__module__.startswith("crossload."):
            return None
        # The case's inputs are for its whole model, even if that is of a class of its own.
        served = () if inputs is None else {"", *self.inputs_by_model(model, inputs)}
        return self._derive({p: one for p, one in self.callables(model).items() if p not in served})

    def _derive(self, callables: Mapping[str, Any]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        models = {path: one for path, one in callables.items() if is_model(one)}
        unsuited: dict[str, str] = {}
        for path, one in models.items():
            try:
                found[path] = self._inputs_of(path, one, unsuited)
            except NoInputs as error:
                if error.__cause__ and is_missing_state(error.__cause__):
                    raise error.__cause__ from None  # this environment is no reference for it
                gaps.report_uncalled(path, str(error))
            except Exception as error:
                gaps.report_uncalled(path, f"no inputs could be derived ({describe_error(error)})")
        if models and len(unsuited) == len(models):
            raise UnsuitableRows(next(iter(unsuited.values())))
        for path, why in unsuited.items():
            reason = f"{why}; derived inputs were used"
            gaps.report_gap(f"{path} on --inputs", reason, Gap.LEFT_OUT)
        for path, code in callables.items():
            if path not in models:
                self._add_wrapper_inputs(path, code, found)
        self._given = [path for path in found if self.given_rows and path not in unsuited]
        return found

    def _inputs_of(self, path: str, model: Any, unsuited: dict[str, str]) -> Any:
        objects = objects_for(model) or Objects()
        with gaps.inside(path):
            if self.given_rows is not None:
                try:
                    return objects.inputs(model, self.given_rows)
                except UnsuitableRows as error:  # they may be for another model of the file
                    unsuited[path] = str(error)
            return objects.inputs(model, None)

    def _add_wrapper_inputs(self, path: str, code: Any, found: dict[str, Any]) -> None:
        """The user's own class gets the inputs of the first model in it, or the user's rows."""
        models = [name for name, one in callables_in(code) if is_model(one)]
        inner = next((name for name in models if join(path, name) in found), None)
        if _methods_of(code) and inner is not None:
            found[path] = {"of": inner, "inputs": found[join(path, inner)]}
        elif _methods_of(code) and self.given_rows is not None:
            found[path] = {"of": None, "inputs": self.given_rows.array()}
        elif not _methods_of(code) and hides_model(code) and not models:
            gaps.report_uncalled(path, "a model in a set, in a deque or in bytes cannot be called")
        else:
            name = getattr(code, "__qualname__", type(code).__qualname__)
            advice = "; give --inputs" if _methods_of(code) and self.user_file else ""
            gaps.report_uncalled(path, f"no plugin knows how to call {name}{advice}")

    def inputs_by_model(self, model: Any, inputs: Any) -> Mapping[str, Any]:
        """Return what a subclass's `inputs` gave, by the path of each model that it is for."""
        if not is_model(model) and not isinstance(inputs, dict):
            raise CaseError(
                "`inputs` must return a dict, with the inputs of each model by its path"
            )
        given = {"": inputs} if is_model(model) else inputs
        return {
            path: (objects_for(one) or Objects()).own_inputs(one, given[path])
            for path, one in self.callables(model).items()
            if path in given and is_model(one)
        }

    def outputs(self, model: Any, inputs: Any) -> Mapping[str, Any]:
        is_own = inputs is not None and not is_by_model(inputs)
        own = self.inputs_by_model(model, inputs) if is_own else {}
        derived = self.stored_more_inputs or (inputs[BY_MODEL] if is_by_model(inputs) else {})
        by_model = {**derived, **own}
        is_first_call = "uncalled" not in self.remembered
        uncalled, found = dict(self.remembered.get("uncalled", {})), {}
        for path, one in self.callables(model).items():
            if path in by_model and path not in uncalled:
                try:
                    found.update(_call(path, one, by_model[path]))
                except Exception as error:
                    if path in own or not is_first_call or is_missing_state(error):
                        raise
                    problem = describe_error(error)
                    if path in self._given:
                        raise UnsuitableRows(f"the original raises {problem}") from None
                    uncalled[path] = f"derived inputs do not suit it ({problem})"
            elif not is_first_call:
                _try_calling(one)
        self.remembered = {**self.remembered, "uncalled": uncalled}
        for path, reason in uncalled.items():
            gaps.report_uncalled(path, reason)
        _try_get_params(model)
        is_trained_by_case = self.is_customized() or self.can_resume(model)
        return found if is_trained_by_case else {**found, **self._next_steps(model)}

    def _next_steps(self, model: Any) -> dict[str, Any]:
        """Last, as they move the weights."""
        known, found = self.remembered.get("resumed"), {}
        for path, resume in _trainers_in(model).items():
            try:
                if known is None or path in known:
                    found[path] = resume()
            except Exception as error:
                if known is not None:
                    raise
                reason = f"it takes no step on stand-in gradients ({describe_error(error)})"
                gaps.report_gap(f"resuming {path}", reason, Gap.LEFT_OUT)
        self.remembered = {**self.remembered, "resumed": list(found)}
        return {join(path, "(next steps)"): steps for path, steps in found.items()}

    def try_calling(self, model: Any) -> None:
        for one in self.callables(model).values():
            _try_calling(one)
        _try_get_params(model)
        for path, resume in _trainers_in(model).items():
            try:
                resume()
            except (KeyError, AttributeError) as error:
                problem = f"{path or 'it'} cannot resume training: {describe_error(error)}"
                raise RuntimeError(problem) from error
            except Exception:  # the stand-in for its weights may not suit it
                continue

    def export(self, model: Any, folder: Path) -> None:
        for objects in _active_objects():
            objects.export(folder)

    def migrate(
        self, source: Path, exported: Path, target: Path, options: MigrationOptions
    ) -> Migrated:
        from crossload.portable.pickled.migration import migrate_pickle

        moved = self.user_file.moved_classes if self.user_file else ()
        python, releases = self.remembered.get("python", ""), self.remembered.get("releases")
        return Migrated(migrate_pickle(source, exported, target, python, moved, releases))


def is_by_model(inputs: Any) -> bool:
    return isinstance(inputs, dict) and list(inputs) == [BY_MODEL]


def _active_objects() -> list[Objects]:
    found = (registry.objects_of(next(iter(one.distributions), "")) for one in registry.active())
    return [objects for objects in found if objects]


def _trainers_in(root: Any) -> dict[str, Any]:
    return {p: step for one in _active_objects() for p, step in one.next_steps(root).items()}


def _methods_of(value: Any) -> list[str]:
    return [name for name in _METHODS if hasattr(value, name) and not hasattr(value, "__code__")]


def _call(path: str, model: Any, inputs: Any) -> dict[str, Any]:
    objects = objects_for(model)
    if objects and objects.is_model(model):
        outputs = objects.outputs(model, inputs)
    else:
        inner = objects_for(dict(callables_in(model)).get(inputs["of"])) or Objects()
        outputs = {
            name: getattr(model, name)(inner.argument(inputs["inputs"]))
            for name in _methods_of(model)
        }
    return {join(path, name): output for name, output in outputs.items()}


def _try_calling(model: Any) -> None:
    """A wrong guess at the inputs does no harm: only a missing attribute counts as a break."""
    objects = objects_for(model)
    if objects and objects.is_model(model):
        with gaps.discarded(), ignoring_unsuitable_inputs():
            try:
                inputs = objects.inputs(model, None)
            except AttributeError:  # crossload's own look at the model says nothing of its use
                return
            objects.outputs(model, inputs)


def _try_get_params(model: Any) -> None:
    """An estimator that lacks a parameter of a later release may still answer as it did."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            for one in objects_in(model):
                if hasattr(type(one), "get_params"):
                    one.get_params()
    except Exception as error:
        problem = f"it raises here, and so will `clone` ({describe_error(error)})"
        gaps.report_gap("get_params", problem, Gap.LEFT_OUT)
