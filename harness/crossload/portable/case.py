"""`Case`, the one adapter: it describes a kind of model for `run`, `check` and `migrate`."""

from __future__ import annotations

import contextlib
import inspect
from pathlib import Path
from typing import TYPE_CHECKING, Any, Callable, Iterable, Mapping, Sequence

from crossload.portable import gaps
from crossload.portable.errors import CaseError
from crossload.portable.protocol import EXPORT_FOLDER, MIGRATED, Migrated, MigrationOptions
from crossload.portable.unknown_code import is_known, package_of

if TYPE_CHECKING:
    from crossload.portable.contents import Contents
    from crossload.portable.formats.saved import SavedFile
    from crossload.portable.protocol import Change
    from crossload.portable.rows import Rows
    from crossload.portable.snapshot.attributes import Component
    from crossload.portable.user_file import UserFile
    from crossload.portable.uses import Use


class SkipCase(Exception):
    """Raise it from `build`, with a reason, if the case does not apply to this writer."""


def variant_name(name: str, suffix: str) -> str:
    return f"{name}_{suffix}" if suffix else name


class Case:
    """Builds, saves, loads and describes one kind of model.

    `name`, `requires`, `suite` and `variants` are read without running the file: write literals.
    A method `load_with_NAME(self, path)` offers the loader NAME, a fallback for `load`.
    """

    name: str
    #: Requirement strings that writer and reader must both meet. `"a | b"` asks for either.
    requires: Sequence[str] = ()
    #: "damaged" marks a file that is broken on purpose, which even its writer may refuse.
    suite = "models"
    #: `{suffix: {attribute: value}}` makes one case, `NAME_suffix`, of each entry.
    variants: Mapping[str, Mapping[str, Any]] = {}
    #: The key in `variants` of the case that is running.
    variant = ""
    #: A module, or a list of them. Each public estimator there gets a case, fitted on `data`.
    discover: str | Sequence[str] = ()
    #: With `discover`: `{name or glob pattern: {parameter: value}}` for their constructors.
    arguments: Mapping[str, Mapping[str, Any]] = {}
    #: With `discover`: the names of estimators, or of modules, that get no case.
    exclude: Sequence[str] = ()
    #: The ending of the path that `save` and `load` are given.
    suffix = ""
    #: Float outputs match where `abs(loaded - saved) <= atol + rtol * abs(saved)`.
    rtol = 1e-5
    atol = 1e-6
    #: `{old: new}` for parameters and fields that a release renamed; also covers `old.*`.
    renames: Mapping[str, str] = {}
    #: Glob patterns of the fields that loading resets by design.
    reset_fields: Sequence[str] = ()
    #: `{field: [arguments, ...]}` for functions that cannot be called with numbers in 0..1.
    function_arguments: Mapping[str, Sequence[Sequence[Any]]] = {}
    #: Glob patterns of the fields whose functions are defined from 0 to 1 only.
    schedule_fields: Sequence[str] = ()
    #: Loaders that bring back weights only. No field is compared, so none of them is ever exact.
    weights_only_loaders: Sequence[str] = ("parameters",)
    #: Whether `resume` must move the same tensors as it did in the writer, or only stay finite.
    compares_movement = True
    #: Glob patterns of fields that were changed on request. One that differs makes it `degraded`.
    changed_fields: Sequence[str] = ()
    #: A loader that converts the model sets this to the `Change`s that it made.
    declared_changes: Sequence[Change] = ()
    #: In the reader, `outputs` sets `{name: reason}` for those that it cannot repeat there, with
    #: all below them. They are listed as unchecked.
    skipped_outputs: Mapping[str, str] = {}
    #: In the reader, the format of the writer's snapshot, for an adapter whose description changed.
    snapshot_format: int | None = None
    #: What `remember` returned in the writer.
    remembered: Mapping[str, Any] = {}
    #: Under `check` and `migrate`. `load_original` then takes the place of `build` and `save`.
    user_file: UserFile | None = None
    #: While `inputs` runs: the user's rows, if any. Raise `UnsuitableRows` if they do not fit.
    given_rows: Rows | None = None

    #: In the reader: says how the model that a function loads falls short of the reference.
    rehearse: Callable[[Any], Any] | None = None

    @classmethod
    def warm_up(cls) -> None:
        """Do slow one-time work, such as imports, before the worker forks its cells."""

    def build(self) -> Any:
        """Return a trained model."""
        raise self._missing("build")

    def data(self) -> tuple[Any, Any]:
        """With `discover`: return the `(X, y)` that the estimators are fitted and called on."""
        raise self._missing("data")

    def save(self, model: Any, path: Path) -> None:
        """Write the model to `path`, as a file or a folder."""
        raise self._missing("save")

    def load(self, path: Path) -> Any:
        """Return the model that `save` wrote."""
        raise self._missing("load")

    def parameters(self, model: Any) -> Mapping[str, Any] | Iterable[tuple[str, Any]]:
        """Return the arrays, tensors or bytes that must come back bit for bit, by name."""
        return {}

    def fields(self, model: Any) -> Mapping[str, Any]:
        """Return the values that must come back with the same meaning, by name."""
        return {}

    def components(self, model: Any) -> Mapping[str, Component]:
        """Return the objects inside the model, by dotted path, whose attributes are fields too.

        This is for adapters, which find attributes by walking the model. One that cannot be
        described is unchecked, and one that a later release's class no longer uses may be absent.
        """
        return {}

    def inputs(self, model: Any) -> Any:
        """Return what `outputs` needs. It is called in the writer only, and stored."""
        return None

    def outputs(self, model: Any, inputs: Any) -> Mapping[str, Any]:
        """Return the model's outputs for `inputs`, by name: arrays, numbers, strings or lists."""
        return {}

    def resume(self, model: Any) -> None:
        """Continue training for a few steps."""

    def can_resume(self, model: Any) -> bool:
        """Return whether `resume` is to be called for this model. It is asked in the writer."""
        return type(self).resume is not Case.resume

    def defaults(self, model: Any) -> Mapping[str, Any]:
        """Return each field's default value."""
        model_class = type(model)
        found = {
            name: value
            for base in reversed(model_class.__mro__)
            for name, value in vars(base).items()
            if isinstance(value, (bool, int, float, str, tuple))
        }
        for base in reversed(model_class.__mro__):
            constructor = vars(base).get("__init__")
            if inspect.isfunction(constructor):
                for name, parameter in inspect.signature(constructor).parameters.items():
                    if parameter.default is not parameter.empty:
                        found[name] = parameter.default
        return found

    def stored_fields(self, model: Any) -> Mapping[str, Any]:
        """Return the fields that `save` is about to put in the file; see `read_fields`."""
        return {}

    def read_fields(self, path: Path) -> Mapping[str, Any]:
        """Return those fields as the library's reader gives them, before it builds a model."""
        return {}

    def saved_names(self, model: Any) -> Sequence[str]:
        """Return the parameters' names as `save` lists them, so that repeats can be reported."""
        return ()

    def remember(self, model: Any) -> Mapping[str, Any]:
        """Return JSON values that `load` needs and the file lacks, such as a class's name."""
        return {}

    def unchecked(self, model: Any) -> Mapping[str, str]:
        """Return `{what: reason}` for each part of the model that the methods above leave out."""
        return {}

    # For adapters.

    def callables(self, model: Any) -> dict[str, Any]:
        """Return each model, and all other code, by its path."""
        return {"": model}

    def model_paths(self, model: Any) -> Sequence[str]:
        """Return the path of each model whose outputs must vary with the inputs; none for data."""
        return [""]

    def constant_paths(self, model: Any) -> Sequence[str]:
        """Return those of `model_paths` whose own state shows that they have only one answer."""
        return []

    def is_in_a_model(self, model: Any, part: str) -> bool:
        """Whether a parameter or a field lies in a model whose outputs a pass needs."""
        paths = set(self.model_paths(model)) - set(self.constant_paths(model))
        return any(not path or f"{part}.".startswith(f"{path}.") for path in paths)

    def recorded_rows(self) -> Rows | None:
        """In the writer: return rows that were saved with the model. `inputs` gets them too."""
        return None

    def further_inputs(self, model: Any, inputs: Any) -> Sequence[Any]:
        """In the writer: return derived inputs to add to those of the user or of the case.

        Each goes to `further_outputs`, and is dropped if the original raises on it.
        """
        own = (vars(base).get("inputs") for base in type(self).__mro__)
        derive = next(one for one in own if one and is_known(package_of(one)))
        with gaps.discarded(), contextlib.suppress(Exception):
            derived = derive(self, model)
            return [] if derived is None else [derived]
        return []

    def further_outputs(self, model: Any, inputs: Any) -> Mapping[str, Any]:
        """Return `outputs`, less any that do not depend on the inputs."""
        return self.outputs(model, inputs)

    def holder_of_code(self, model: Any) -> Any:
        """Return the part of the model that may hold code which no plugin knows, or None."""
        return None

    def uses(self, model: Any, may_train: bool) -> Iterable[Use]:
        """Yield what else people do with the model. These run last, and may change it.

        One that works in the writer and not in the reader makes the model `degraded`.
        """
        return ()

    def load_original(self, path: Path) -> Any:
        """In the writer: load a user's file. Raise if this release does not read it faithfully."""
        return self.load(path)

    def for_use(self, model: Any) -> Any:
        """Return what `crossload.load` gives its user, if `load` wraps that in something."""
        return model

    def try_calling(self, model: Any) -> None:
        """In the reader: call a model that has no reference outputs. Raise only if it is broken."""
        from crossload.portable.objects import ignoring_unsuitable_inputs

        with ignoring_unsuitable_inputs():
            self.outputs(model, self.inputs(model))

    def stored_contents(self, file: SavedFile) -> Contents:
        """With no writer: return the weights and plain settings that the file shows."""
        from crossload.portable.contents import stored_in

        return stored_in(file, lambda name: name in file.fields)

    def loaded_contents(self, model: Any, stored: Contents) -> Contents:
        """With no writer: return what the loaded model has under the names that `stored` has."""
        from crossload.portable.contents import found_in

        return found_in(model, self.fields(model), stored)

    def export(self, model: Any, folder: Path) -> None:
        """In the writer: put into `folder` what `migrate` needs and only this release knows."""

    def migrate(
        self, source: Path, exported: Path, target: Path, options: MigrationOptions
    ) -> Migrated:
        """In the reader: write a copy to `target`, or raise `NotMigratable`.

        crossload keeps the copy only if a new process loads it and it matches the reference.
        """
        raise self._missing("migrate")

    def load_copy(self, path: Path, original: Callable[[], Path]) -> Any:
        """Load what `migrate` wrote, as its user would."""
        return self.load(path)

    def migrate_and_load(self, path: Path, suffix: str | None = None) -> Any:
        """Offer it as a fallback with `load_with_migrated = Case.migrate_and_load`."""
        copy = Path(MIGRATED + (path.suffix if suffix is None else suffix)).absolute()
        exported = path.with_name(EXPORT_FOLDER)
        self.declared_changes = self.migrate(path, exported, copy, MigrationOptions()).changes
        return self.load_copy(copy, lambda: path)

    def _missing(self, method: str) -> CaseError:
        return CaseError(f"{type(self).__name__} has no `{method}` method; write one")


def overrides(case_class: type[Case], method: str) -> bool:
    return getattr(case_class, method) is not getattr(Case, method)


def discovered_modules(case_class: type[Case]) -> list[str]:
    given = case_class.discover
    return [given] if isinstance(given, str) else list(given)


def loaders_of(case_class: type[Case]) -> list[str]:
    """Return the names of its fallbacks, with the costly `migrated` last."""
    prefix = "load_with_"
    found = [
        n[len(prefix) :] for n in dir(case_class) if n.startswith(prefix) and getattr(case_class, n)
    ]
    return sorted(found, key=lambda name: name == MIGRATED)
