"""`EstimatorCase`, the adapter of a case that has `discover`."""

from __future__ import annotations

import contextlib
import copy
import fnmatch
import inspect
import itertools
import sys
import tempfile
from pathlib import Path
from typing import Any, Iterable, Mapping, Sequence

from crossload.portable import gaps, registry, user_code
from crossload.portable.case import SkipCase, discovered_modules
from crossload.portable.errors import CaseError, describe_error
from crossload.portable.estimators import calling, fitting
from crossload.portable.estimators.finding import Found, estimators_in
from crossload.portable.estimators.settings import is_plain, other_values
from crossload.portable.pickled import calls
from crossload.portable.pickled.case import BY_MODEL, ROUGH, PickleCase, is_by_model
from crossload.portable.protocol import NONDEFAULT, Discovery
from crossload.portable.repairs.stored import parameters_of
from crossload.portable.saved_state.layout import digest_of, name_of
from crossload.portable.unknown_code import is_own, package_of
from crossload.portable.uses import Use, doing

_ENDINGS = ("", NONDEFAULT, *(f"{NONDEFAULT}{turn}" for turn in range(2, 7)))


class EstimatorCase(PickleCase):
    """Its `variant` names the estimator. It remembers how that was fitted, as its `recipe`."""

    load_with_migrated = None  # type: ignore[assignment]
    _settings: Mapping[str, Any] | None = None
    _unfitted: Path | None = None
    _pair: tuple[Any, Any] | None = None

    def _found(self) -> Found:
        found = Found({}, {})
        for module in discovered_modules(type(self)):
            try:
                classes, failures = estimators_in(module)
            except ModuleNotFoundError as error:  # a release may lack a module, but not the package
                if "." not in str(error.name) or not f"{module}.".startswith(f"{error.name}."):
                    raise
                continue
            found.classes.update(classes)
            found.failures.update(failures)
        return found

    def _excluding(self, name: str, module: str) -> list[str]:
        """Return the entries of `exclude` that take in this estimator or this module."""
        return [e for e in self.exclude if _matches(name, e) or f"{module}.".startswith(f"{e}.")]

    def discovery(self) -> Discovery:
        if isinstance(self.exclude, str) or not all(
            isinstance(given, dict) for given in self.arguments.values()
        ):
            raise CaseError(
                'write `exclude` as ["Name"], and `arguments` as {"Name": {"parameter": 1}}'
            )
        every, failures = self._found()
        tops = {module.partition(".")[0] for module in discovered_modules(type(self))}
        trees = [estimators_in(top) for top in sorted(tops) if is_own(top, True)]
        failures.update({name: error for found in trees for name, error in found.failures.items()})
        public = {**{n: one for found in trees for n, one in found.classes.items()}, **every}
        excluded = {n: self._excluding(n, one.__module__) for n, one in public.items()}
        excluded.update({module: self._excluding(module, module) for module in failures})
        kept = {name: one for name, one in every.items() if not excluded[name]}
        given = {
            f"{parameter!r} of {pattern!r} in `arguments`": any(
                _matches(name, pattern) and parameter in _taken(one, settings, name == pattern)
                for name, one in every.items()
            )
            for pattern, settings in self.arguments.items()
            for parameter in settings
        }
        given.update(
            {
                f"{name!r} in `discover`": name in sys.modules
                for name in discovered_modules(type(self))
            }
        )
        in_use = {entry for entries in excluded.values() for entry in entries}
        given.update({f"{entry!r} in `exclude`": entry in in_use for entry in self.exclude})
        return Discovery(
            variants=[
                name + ending
                for name in kept
                for turn, ending in enumerate(_ENDINGS)
                if not turn or self._movable(name, kept[name], turn)
            ],
            covered=[*every, *(name for name in excluded if excluded[name])],
            others=sorted(public.keys() - every.keys()),
            is_tree=bool(trees),
            failures=failures,
            used=given,
        )

    @property
    def _name(self) -> str:
        return self.variant.partition(NONDEFAULT)[0]

    @property
    def _turn(self) -> int:
        return _ENDINGS.index(self.variant[len(self._name) :])

    @property
    def _estimator(self) -> tuple[str, type]:
        name, found = self._name, self._found().classes
        if not name:
            self.discovery()  # which raises for a mistake in the settings
            modules = ", ".join(discovered_modules(type(self)))
            raise CaseError(f"{modules} has no public class with a `fit` method")
        if name not in found:
            raise SkipCase("it has no such estimator")
        return name, found[name]

    def _given(self, name: str, estimator: type) -> dict[str, Any]:
        """Those that this release takes. An entry with the name itself goes before a pattern's."""
        given = {"random_state": 0} if "random_state" in parameters_of(estimator) else {}
        for pattern in sorted(self.arguments, key=lambda pattern: pattern == name):
            if _matches(name, pattern):
                given.update(_taken(estimator, self.arguments[pattern], name == pattern))
        return given

    def _movable(self, name: str, estimator: type, turn: int) -> dict[str, Any]:
        """Return each setting's first other value in the first turn, its second in the next."""
        given, options = self._given(name, estimator), other_values(estimator)
        return {
            key: values[turn - 1]
            for key, values in options.items()
            if key not in given and 0 < turn <= len(values)
        }

    def _data(self) -> tuple[Any, Any]:
        if self._pair is None:
            registry.seed_everything()
            data = self.data()
            if not (isinstance(data, (tuple, list)) and len(data) == 2):
                raise CaseError("`data` must return the pair (X, y); y may be None")
            self._pair = data[0], data[1]
        return self._pair

    def build(self) -> Any:
        name, estimator = self._estimator
        given, (rows, target) = self._given(name, estimator), self._data()
        movable = self._movable(name, estimator, self._turn)
        if self.variant != name and not movable:
            raise SkipCase("it has no setting to move")
        parameters = parameters_of(estimator)
        advice = f'Give it arguments = {{"{name}": {{...}}}}, or write exclude = ["{name}"]'
        if not is_own(package_of(estimator), True):
            advice += f', or give this environment cases = ["*", "!{self.name}_{name}*"]'
        needed = [n for n, one in parameters.items() if one.default is one.empty and n not in given]
        if needed:
            raise CaseError(f"{name} needs {', '.join(needed)}. {advice}")
        errors: dict[str, str] = {}
        for kind, form in itertools.product(fitting.TARGETS, fitting.forms_of(rows)):
            try:
                data = fitting.rows_as(form, rows), fitting.target_as(kind, target)
                model = fitting.answering(fitting.fitted(estimator, given, *data), data[0])
                break
            except Exception as error:
                errors.setdefault(form, describe_error(error))
        else:
            said = "; ".join(
                f"on {form}: {errors[form]}" for form in fitting.TELLING if form in errors
            )
            raise CaseError(f"{name} cannot be fitted on any part of `data` ({said}). {advice}")
        moved: dict[str, Any] = {}
        if movable:
            model, moved = _off_the_defaults(model, given, movable, data)
        recipe = {
            "class": name_of(estimator),
            "rows": form,
            "target": kind,
            "parameters": list(parameters),
            "defaults": {n: p.default for n, p in parameters.items() if is_plain(p.default)},
            "given": sorted(given),
            "moved": moved,
            "digest": self._digest(rows, target),
        }
        self.remembered = {**self.remembered, "recipe": recipe}
        self._settings = {**given, **moved}
        if not is_own(package_of(estimator), True):
            self._skip_unless_saved(model)
        return model

    def save(self, model: Any, path: Path) -> None:
        super().save(model, path)
        # People save unfitted ones too, as in a pipeline that is to be tuned.
        if self._settings is not None:
            self._unfitted = path.with_name(f"unfitted{self.suffix}")
            super().save(type(model)(**self._settings), self._unfitted)

    def load(self, path: Path) -> Any:
        self._unfitted = path.with_name(f"unfitted{self.suffix}")
        return super().load(path)

    def uses(self, model: Any, may_train: bool) -> Iterable[Use]:
        if self._unfitted and self._unfitted.exists():
            yield doing("loading one that was never fitted", self._plain_load, self._unfitted)
        yield from calling.other_calls(model, self._rows, self._target)
        yield from super().uses(model, may_train)

    def unchecked(self, model: Any) -> Mapping[str, str]:
        recipe = self.remembered.get("recipe", {})
        if not recipe or not self._turn:
            varied = (*other_values(type(model)), *recipe.get("given", ()))
            left = [name for name in recipe.get("parameters", ()) if name not in varied]
            return {"its other settings": f"no case varies {', '.join(left)}"} if left else {}
        wanted = self._movable(self._name, type(model), self._turn).items()
        left = [f"{name}={value!r}" for name, value in wanted if name not in recipe["moved"]]
        return {"its other settings": f"it refuses {', '.join(left)} here"} if left else {}

    def _skip_unless_saved(self, model: Any) -> None:
        """Nobody has a file that a release cannot write. In a working tree it is a fault."""
        with tempfile.TemporaryDirectory() as folder:
            try:
                self.save(model, Path(folder, f"model{self.suffix}"))
            except Exception as error:
                raise SkipCase(f"it cannot save this estimator ({describe_error(error)})") from None

    def _digest(self, rows: Any, target: Any) -> str:
        name = self._name
        given = [v for pattern, v in self.arguments.items() if _matches(name, pattern)]
        return digest_of([rows, target, repr(given)])

    def has_same_data(self) -> bool:
        """In the reader: whether the case still gives the writer's data and arguments."""
        return bool(self.remembered["recipe"]["digest"] == self._digest(*self._data()))

    def fitted_as_in_writer(self, settings: Mapping[str, Any]) -> Any:
        """In the reader. It has the writer's defaults too, and then these `settings`."""
        name, recipe = self._name, self.remembered["recipe"]
        estimator = user_code.look_up(recipe["class"])  # as the file does, if it was renamed
        rows, target = self._data()
        data = fitting.rows_as(recipe["rows"], rows), fitting.target_as(recipe["target"], target)
        parameters, given = parameters_of(estimator), self._given(name, estimator)
        is_new = {n: n in parameters and n not in recipe["parameters"] for n in given}
        given = {
            n: value
            for n, value in given.items()
            if not is_new[n] or parameters[n].default is parameters[n].empty
        }
        before = {
            n: v for n, v in {**recipe["defaults"], **recipe["moved"]}.items() if n in parameters
        }
        return fitting.fitted(estimator, {**before, **given, **settings}, *data)

    def remember(self, model: Any) -> Mapping[str, Any]:
        recipe = {name: value for name, value in self.remembered.items() if name == "recipe"}
        return {**super().remember(model), **recipe}

    def _rows(self) -> Any:
        rows = copy.deepcopy(self._data()[0])
        return fitting.rows_as(self.remembered.get("recipe", {}).get("rows", "all columns"), rows)

    def _target(self) -> Any:
        kind = self.remembered.get("recipe", {}).get("target", fitting.TARGETS[0])
        return copy.deepcopy(fitting.target_as(kind, self._data()[1]))

    def inputs(self, model: Any) -> Any:
        if self.is_customized():
            return self._rows()
        found = calls.as_given(model, self._rows())
        return {BY_MODEL: {"": found}} if found else super().inputs(model)

    def further_inputs(self, model: Any, inputs: Any) -> Sequence[Any]:
        found = []
        for place, (how, rows) in enumerate(fitting.changed_rows(self._rows())):
            with gaps.discarded(), contextlib.suppress(Exception):
                if is_by_model(inputs):
                    given = calls.as_given(fitting.answering(model, rows), rows)
                    found.append({ROUGH: [how, {"": given}]})
                    if not place:
                        break
        others = {path: one for path, one in self.callables(model).items() if path}
        return [*found, *({path: one} for path, one in calls.derived(others).items())]


def _matches(name: str, pattern: str) -> bool:
    """A name has its module in front where another class shares it."""
    return any(fnmatch.fnmatchcase(one, pattern) for one in (name, name.rpartition(".")[2]))


def _taken(estimator: Any, settings: Mapping[str, Any], is_named: bool) -> dict[str, Any]:
    """`**kwargs` takes only what is meant for that estimator by name."""
    parameters = inspect.signature(estimator.__init__).parameters
    takes_any = is_named and any(one.kind == one.VAR_KEYWORD for one in parameters.values())
    return {name: value for name, value in settings.items() if takes_any or name in parameters}


def _off_the_defaults(
    model: Any, given: Mapping[str, Any], movable: Mapping[str, Any], data: tuple[Any, Any]
) -> tuple[Any, dict[str, Any]]:
    """All at once if that works, and else each that works with those before it."""
    estimator, moved = type(model), dict(movable)

    def fit(settings: Mapping[str, Any]) -> Any:
        return fitting.answering(fitting.fitted(estimator, {**given, **settings}, *data), data[0])

    with contextlib.suppress(Exception):
        return fit(moved), moved
    moved = {}
    for name, value in movable.items():
        with contextlib.suppress(Exception):
            model = fit({**moved, name: value})
            moved[name] = value
    return model, moved
