"""`SklearnUpgrader`: runs the chain of steps on each object as it is unpickled."""

from __future__ import annotations

from inspect import Parameter
from typing import TYPE_CHECKING, Any, Callable

from crossload.libraries.sklearn.migration import changes, compiled, names, releases
from crossload.libraries.sklearn.migration.chain import steps_between
from crossload.libraries.sklearn.migration.releases import STAMP, Version, parse_version
from crossload.libraries.sklearn.migration.scipy_objects import ScipyObjects
from crossload.libraries.sklearn.migration.stored import Stored, is_sklearn_class, parameters_of
from crossload.libraries.sklearn.parts import lineage
from crossload.plugin import pickle_graph
from crossload.portable.objects import Upgrader
from crossload.portable.unpickle import set_state

if TYPE_CHECKING:
    from crossload.portable.objects import Migration


class SklearnUpgrader(Upgrader):
    def __init__(self, migration: Migration) -> None:
        import sklearn

        super().__init__(migration)
        changes.declare()
        self._reader_text = str(sklearn.__version__)
        self._reader = parse_version(self._reader_text)
        writer = releases.writer_of(migration)
        releases.check_direction(writer, self._reader_text)
        self._writer = parse_version(writer)
        self._scipy = ScipyObjects()
        self._old_names: dict[type, str] = {}

    def find_class(self, module: str, name: str) -> Any:
        if module.partition(".")[0] in ("sklearn", "_loss"):
            found = names.find(module, name)
            if isinstance(found, type) and name in names.MOVED_NAMES:
                self._old_names[found] = name
            return found
        return self._scipy.find(module, name)

    def rebuild(self, node: pickle_graph.Call, unpickle: Callable[[Any], Any]) -> Any:
        if node.name.partition(".")[0] in ("sklearn", "_loss"):
            return compiled.rebuild(node, unpickle, self.migration, self._reader)
        return self._scipy.rebuild(node, unpickle)

    def set_state(self, made: Any, state: Any) -> bool:
        if not lineage(made):
            return self._scipy.set_state(made, state)
        if not isinstance(state, dict):
            return False
        state = dict(state)
        stated = state.pop(STAMP, None)
        old = Stored(made, state)
        self._run_steps(old, parse_version(stated) if stated else self._writer)
        if isinstance(made, names.Removed) and stated:
            old.refuse(f"scikit-learn {self._reader_text} has no such class")
        is_estimator = "BaseEstimator" in lineage(made)
        if is_estimator:
            self._add_unknown_parameters(old)
        self._declare(old)
        is_stamped = is_estimator and is_sklearn_class(type(made))
        set_state(made, {**old.state, STAMP: self._reader_text} if is_stamped else old.state)
        return True

    def _run_steps(self, old: Stored, writer: Version) -> None:
        for step in steps_between(writer, self._reader):
            if step.classes.isdisjoint(lineage(old.made)):
                continue
            if step.needs and step.needs not in old:
                continue
            old.is_changed, old.inner = False, []
            try:
                step.change(old)
            except (KeyError, AttributeError) as error:
                old.refuse(f"it lacks state that the step to {step.release} needs ({error})")
            text = f"{old.name}: {step.text or 'updated a part'} (scikit-learn {step.release})"
            if old.is_changed and step.text:
                self.migration.record(old.made, text)
            for target, part in old.inner:
                self.migration.record(target, text, restated=[part])

    def _add_unknown_parameters(self, old: Stored) -> None:
        """A reader newer than the chain may have more parameters. The copy is still verified."""
        base: Any = next(filter(is_sklearn_class, type(old.made).__mro__))
        for name, default in parameters_of(base).items():
            if name not in old and default is not Parameter.empty and not hasattr(base, name):
                old[name] = default
                text = f"{old.name}: no step knows {name}, so it has this release's default"
                self.migration.record(old.made, text)

    def _declare(self, old: Stored) -> None:
        renamed, restated = old.fate_of_attributes()
        if restated or old.state.keys() != old.in_file.keys():
            text = f"{old.name}: {old.summary()}"
            self.migration.record(old.made, text, renamed=renamed, restated=restated)
        if self._old_names.get(type(old.made), old.name) != old.name:
            text = f"{self._old_names[type(old.made)]}: it is now called {old.name}"
            self.migration.record(old.made, text, restated=["(class)"])
        for name, value in old.in_file.items():
            for text in self._scipy.texts_about(value):
                self.migration.record(old.made, text, restated=[name])
