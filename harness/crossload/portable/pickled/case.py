"""`PickleCase`, the adapter for a pickle of any libraries' objects and of the user's own."""

from __future__ import annotations

import contextlib
import functools
import importlib
import inspect
import itertools
import os
import pickle
import sys
import tempfile
from pathlib import Path
from typing import Any, Iterable, Mapping, Sequence

from crossload.portable import gaps, registry, user_code
from crossload.portable.case import Case
from crossload.portable.errors import CaseError, describe_error
from crossload.portable.objects import (
    Objects,
    is_missing_state,
    objects_for,
)
from crossload.portable.pickled import calls
from crossload.portable.pickled.parts import (
    callables_in,
    is_model,
    is_parameter,
    outermost_in,
    parts_of,
)
from crossload.portable.pickled.rough_rows import rough_inputs
from crossload.portable.pickled.storage import PickleFormat
from crossload.portable.protocol import PYTHON, Gap, Migrated, MigrationOptions
from crossload.portable.rows import UnsuitableRows
from crossload.portable.side_files import with_ending_of
from crossload.portable.snapshot.describe import Describer
from crossload.portable.snapshot.flatten import join
from crossload.portable.third_party.membership import PACKAGES
from crossload.portable.third_party.objects import caller_of, is_compiled
from crossload.portable.unknown_code import code_in, holds_unknown_code
from crossload.portable.uses import Use, doing

#: The one key of the inputs that the adapter chose. Below it are those of each model, by its path.
BY_MODEL = "(by model)"
#: The one key of the user's rows in a changed form: how they were changed, and those of each model.
ROUGH = "(rough)"
#: Of the objects that are no models, such as tables, only so many are tried in other ways.
_MOST_OTHER_OBJECTS = 8


class PickleCase(Case):
    """A model, or any container of models and tables. Write `build`.

    Every array in it, at any depth, is a parameter; every other attribute is a field. Each model
    is called on inputs that its library's plugin derives, unless you write `inputs`.
    """

    suffix = ".pkl"
    #: The module whose `dump` and `load` are used: "pickle" or "joblib".
    serializer = "pickle"
    load_with_migrated = Case.migrate_and_load
    _library_functions_are_data = False
    #: Inputs that each model has answered, by its path. Derived ones are preferred.
    _called_on: Mapping[str, Any] = {}
    _callables: tuple[Any, dict[str, Any]] | None = None

    @classmethod
    def warm_up(cls) -> None:
        importlib.import_module("crossload.portable.pickled.migration")
        models = [objects.warm_up() for objects in _active_objects()]
        _active_objects()  # those of the libraries that the first ones imported
        with tempfile.TemporaryDirectory() as folder:
            case, source = PickleCase(), Path(folder, "source")
            for model in [Path(folder), *(one for one in models if one is not None)]:
                case.save(model, source)
                case.remembered = case.remember(model)
                # This also imports what each plugin needs in order to look at a file.
                case.migrate(source, Path(folder), Path(folder, "copy"), MigrationOptions())
                Describer({}).fields({**case.parameters(model), **case.fields(model)})
                case.callables(model)

    def save(self, model: Any, path: Path) -> None:
        with path.open("wb") as file:
            self._serializer().dump(model, file)

    def load(self, path: Path) -> Any:
        return self._load_file(path) if self.user_file else self._plain_load(path)

    def _load_file(self, path: Path, is_writer: bool = False) -> Any:
        if self.remembered.get("loads itself"):
            model_class = user_code.look_up(self.remembered["class"])
            if inspect.ismethod(getattr(model_class, "load", None)):
                return model_class.load(str(with_ending_of(path, self._storage().compression)))
        return self._storage().load(path, is_writer=is_writer)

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
            model = self._load_file(path, is_writer=True)
        # Another minor release may read other attributes, and so answer differently, in silence.
        for package, version in stated.items():
            installed = getattr(sys.modules.get(package), "__version__", version)
            if installed.split(".")[:2] != version.split(".")[:2]:
                raise ValueError(f"it was written by {package} {version}, and this is {installed}")
        for what, reason in self.remembered.get("unread", {}).items():
            gaps.report_gap(what, reason)
        return model

    def remember(self, model: Any) -> Mapping[str, Any]:
        unknown = {"has unknown classes": True} if PACKAGES or code_in(model)[0] else {}
        return {"python": PYTHON, "releases": registry.active_releases(), **unknown}

    def parameters(self, model: Any) -> Mapping[str, Any]:
        return {name: value for name, value in parts_of(model) if is_parameter(value)}

    def fields(self, model: Any) -> Mapping[str, Any]:
        found = {name: value for name, value in parts_of(model) if not is_parameter(value)}
        for name in [name for name, value in found.items() if is_compiled(value)]:
            if self.is_in_a_model(model, name):
                del found[name]
                gaps.report_gap("its compiled objects", "only outputs vouch for them", Gap.LEFT_OUT)
        return found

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
                found = calls.derived({p: one for p, one in callables.items() if is_model(one)})
            return found.get("", found or None)
        rows = self.given_rows
        has_calls = bool(self.user_file and self.user_file.file.calls)
        found = calls.given(callables, rows, has_calls) if rows else calls.derived(callables)
        return {BY_MODEL: found} if found else None

    def further_inputs(self, model: Any, inputs: Any) -> Sequence[Any]:
        # A case's inputs are for its whole model, even if that is of a class of its own.
        served = set(inputs[BY_MODEL] if is_by_model(inputs) else ())
        if inputs is not None and not is_by_model(inputs):
            served = {"", *self.inputs_by_model(model, inputs)}
        derived = calls.derived(self.callables(model), served)
        return [*self._rough_inputs(model), *({path: one} for path, one in derived.items())]

    def _rough_inputs(self, model: Any) -> list[Any]:
        """Rows cannot always be derived for code that no plugin knows."""
        with gaps.discarded(), contextlib.suppress(UnsuitableRows):
            rows = (self.user_file.rows if self.user_file else None) or self.recorded_rows()
            if rows and holds_unknown_code(model):
                given = functools.partial(calls.given, self.callables(model), has_calls=False)
                return [{ROUGH: list(pair)} for pair in rough_inputs(rows, given)]
        return []

    def further_outputs(self, model: Any, inputs: Any) -> Mapping[str, Any]:
        how, by_model = inputs.get(ROUGH, ("", inputs.get(BY_MODEL, inputs)))
        found = {
            f"{name} ({how})" if how else name: output
            for path, one in by_model.items()
            for name, output in calls.outputs_of(path, self.callables(model)[path], one).items()
        }
        if by_model is inputs:  # only now: the reader never gets inputs that the original refused
            self._called_on = {**self._called_on, **inputs}
        return found

    def holder_of_code(self, model: Any) -> Any:
        return model

    def constant_paths(self, model: Any) -> Sequence[str]:
        return [path for path, one in self.callables(model).items() if calls.is_constant(one)]

    def uses(self, model: Any, may_train: bool) -> Iterable[Use]:
        yield doing("saving it again", self._save_nowhere, model)
        named = {id(one): (path, one) for path, one in self.callables(model).items()}
        others = (one for one in outermost_in(model) if id(one) not in named)
        for number, one in enumerate(itertools.islice(others, _MOST_OTHER_OBJECTS)):
            named[id(one)] = "" if one is model else f"({type(one).__name__} {number + 1})", one
        for path, one in named.values():
            caller = caller_of(one)
            objects = objects_for(one) or caller
            inputs = self._called_on.get(path) if objects is caller else None
            for use in objects.uses(one, inputs, may_train) if objects else ():
                yield use._replace(name=join(path, use.name))

    def _save_nowhere(self, model: Any) -> None:
        serializer = self._storage().serializer if self.user_file else self.serializer
        module = importlib.import_module("pickle" if serializer.endswith("joblib") else serializer)
        with open(os.devnull, "wb") as file:
            module.dump(model, file, pickle.HIGHEST_PROTOCOL)

    def inputs_by_model(self, model: Any, inputs: Any) -> Mapping[str, Any]:
        """Return what a subclass's `inputs` gave, by the path of each model that it is for."""
        if not is_model(model) and not isinstance(inputs, dict):
            raise CaseError(
                "`inputs` must return a dict, with the inputs of each model by its path"
            )
        given = {"": inputs} if is_model(model) else inputs
        return {
            path: (caller_of(one) or Objects()).own_inputs(one, given[path])
            for path, one in self.callables(model).items()
            if path in given and is_model(one)
        }

    def outputs(self, model: Any, inputs: Any) -> Mapping[str, Any]:
        is_own = inputs is not None and not is_by_model(inputs)
        by_model = (
            self.inputs_by_model(model, inputs) if is_own else (inputs or {}).get(BY_MODEL, {})
        )
        is_first_call = "uncalled" not in self.remembered
        uncalled, found = dict(self.remembered.get("uncalled", {})), {}
        for path, one in self.callables(model).items():
            if path in by_model and path not in uncalled:
                try:
                    found.update(calls.outputs_of(path, one, by_model[path]))
                    self._called_on = {path: by_model[path], **self._called_on}
                except Exception as error:
                    if is_own or not is_first_call or is_missing_state(error):
                        raise
                    uncalled[path] = f"derived inputs do not suit it ({describe_error(error)})"
            elif not is_first_call and path not in self._called_on:
                calls.try_calling(one)
        self.remembered = {**self.remembered, "uncalled": uncalled}
        for path, reason in uncalled.items():
            gaps.report_uncalled(path, reason)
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
            calls.try_calling(one)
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
        if self.user_file and self.user_file.file.sources:
            from crossload.portable.formats.saved import open_saved
            from crossload.portable.repairs.functions import export_sources

            with open_saved(self.user_file.path) as file:
                export_sources(file.pickles(), self.user_file.file.sources, folder)

    def migrate(
        self, source: Path, exported: Path, target: Path, options: MigrationOptions
    ) -> Migrated:
        from crossload.portable.pickled.migration import Migration

        moved = self.user_file.moved_classes if self.user_file else ()
        python, releases = self.remembered.get("python", ""), self.remembered.get("releases")
        migration = Migration(source, exported, python, moved, releases, options.settings)
        save = functools.partial(self._save_copy, source, target)
        if self.user_file:
            self.user_file.copy_side_files(source, target)

        def rehearse(model: Any) -> Any:
            assert self.rehearse is not None
            if not self.remembered.get("loads itself"):
                return self.rehearse(lambda: model)
            save(model)
            return self.rehearse(lambda: self.load(target))

        may_search = self.rehearse and self.remembered.get("has unknown classes")
        return migration.write(save, rehearse if may_search else None)

    def _save_copy(self, source: Path, target: Path, model: Any) -> None:
        """In the format of its source."""
        (self._storage() if self.user_file else PickleFormat.at(source)).dump(model, target)


def is_by_model(inputs: Any) -> bool:
    return isinstance(inputs, dict) and list(inputs) == [BY_MODEL]


def _active_objects() -> list[Objects]:
    found = (registry.objects_of(next(iter(one.distributions), "")) for one in registry.active())
    return [objects for objects in found if objects]


def _trainers_in(root: Any) -> dict[str, Any]:
    return {p: step for one in _active_objects() for p, step in one.next_steps(root).items()}
