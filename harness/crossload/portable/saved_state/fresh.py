"""Fit a model in the reader as the writer fitted its own."""

from __future__ import annotations

import contextlib
import copy
import shutil
import tempfile
from pathlib import Path
from typing import Any, Callable, Mapping

from crossload.portable import registry
from crossload.portable.case import Case
from crossload.portable.estimators.case import EstimatorCase
from crossload.portable.estimators.settings import is_plain, other_values
from crossload.portable.protocol import MODEL_FOLDER, LoadJob
from crossload.portable.repairs.stored import parameters_of
from crossload.portable.saved_state.layout import layout_of
from crossload.portable.snapshot.attributes import attributes_of
from crossload.portable.snapshot.old_formats import read_parts

_MOST_FITS = 6


class FreshFit:
    def __init__(self, case: Case, was_built: bool, job: LoadJob) -> None:
        self._case = case
        self._layout: Mapping[str, Any] = {}
        #: How the writer fitted a discovered estimator.
        self.recipe: Mapping[str, Any] = case.remembered.get("recipe", {})
        #: The new parameters for which an old model needs another value than the default.
        self.settings: dict[str, Any] = {}
        #: Why the two models need not hold the same values, if they need not.
        self.unlike = "" if was_built else "it may have been fitted otherwise than the case does"
        changed = "its case has changed since it was saved" if job.case_changed else ""
        self.reloaded = self._saved_by_reader(Path(job.fresh)) if job.fresh else None
        has_file = self.reloaded is not None
        if self.recipe and isinstance(case, EstimatorCase):
            with contextlib.suppress(Exception):
                self.model = self.reloaded if has_file else case.fitted_as_in_writer({})
                self.unlike = self.unlike or (
                    "" if not changed or case.has_same_data() else changed
                )
                return
            changed = "the reader cannot fit it with the writer's settings"
        self.unlike = self.unlike or changed
        self.model = self.reloaded if has_file else self._built()

    def _saved_by_reader(self, folder: Path) -> Any:
        """Return its own model, if that was fitted as the writer's and comes back as it was."""
        with contextlib.suppress(Exception):
            own, case = read_parts(folder), copy.copy(self._case)
            recipe, case.remembered = own["remembered"].get("recipe", {}), own["remembered"]
            if _is_alike(self.recipe, recipe):
                files = shutil.copytree(folder / MODEL_FOLDER, Path(tempfile.mkdtemp(), "files"))
                model = case.load(Path(files, own["file"]))
                self._layout = own["layout"]
                return model if layout_of(model) == self._layout else None
        return None

    def digests(self, path: str) -> Mapping[str, str]:
        """Return those of an object's attributes, where they are known without any work."""
        return (
            self._layout.get(path, {}).get("attributes", {}) if self.model is self.reloaded else {}
        )

    def _built(self) -> Any:
        registry.seed_everything()
        return copy.copy(self._case).build()

    def another(self) -> Any:
        is_like = self.recipe and not self.unlike and isinstance(self._case, EstimatorCase)
        return self._with(self.settings) if is_like else self._built()

    def _with(self, settings: Mapping[str, Any]) -> Any:
        assert isinstance(self._case, EstimatorCase)
        return self._case.fitted_as_in_writer(settings)

    def settle_new_parameters(self, loaded: Any, distance: Callable[[Any], int]) -> None:
        """Choose for each the value with which a fresh fit comes nearest to the old model.

        That is its default, unless it took an old parameter's place or its default is a new way.
        """
        if not self.recipe or self.unlike:
            return
        estimator, defaults = type(self.model), self.recipe["defaults"]
        parameters, held = parameters_of(estimator), attributes_of(loaded)
        before = {**defaults, **self.recipe["moved"]}
        dropped = {name: value for name, value in before.items() if name not in parameters}
        for name in (name for name in parameters if name not in self.recipe["parameters"]):
            default = parameters[name].default
            own = [held[name]] if name in held and is_plain(held[name]) else []
            renamed = [
                v for old, v in dropped.items() if defaults[old] == default and own in ([], [v])
            ]
            nearest = distance(self.model)
            options = other_values(estimator).get(name, []) if type(default) in (bool, str) else []
            options = [None, 0, 1] if type(default) in (int, float) else options  # one turns it off
            others = [*own, *dropped.values(), *options] if nearest else []
            for place, value in enumerate([*renamed, *others][:_MOST_FITS]):
                with contextlib.suppress(Exception):
                    if value != self.settings.get(name, default):
                        trial = self._with({**self.settings, name: value})
                        found = distance(trial)
                        if found < nearest or (found == nearest and place < len(renamed)):
                            self.model, self.settings[name], nearest = trial, value, found


def _is_alike(old: Mapping[str, Any], new: Mapping[str, Any]) -> bool:
    if not (old and new):
        return not (old or new)
    is_same = all(old[key] == new[key] for key in ("rows", "target", "moved", "given"))
    return is_same and all(new["defaults"].get(n, ...) == v for n, v in old["defaults"].items())
