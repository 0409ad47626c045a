"""scikit-learn estimators, saved with pickle or joblib."""

from __future__ import annotations

import contextlib
import importlib
from typing import Any, Mapping, Sequence

from crossload.libraries.sklearn import format_1
from crossload.libraries.sklearn.objects import SklearnObjects
from crossload.plugin import CaseError, PickleCase
from crossload.portable.objects import objects_for
from crossload.portable.pickled.case import BY_MODEL, is_by_model
from crossload.portable.pickled.parts import is_model

_METHODS = ("predict", "predict_proba", "decision_function", "transform", "score_samples")


class SklearnCase(PickleCase):
    """A fitted estimator or pipeline. Write `build`; the inputs are derived from the model.

    Every array in it, at any depth, is a parameter; every other attribute is a field. A subclass
    may write `inputs`, whose result the prediction methods are given as it is.
    """

    requires: Sequence[str] = ("scikit-learn",)

    @classmethod
    def warm_up(cls) -> None:
        for name in set(importlib.import_module("sklearn").__all__) - {"datasets"}:
            with contextlib.suppress(ImportError):
                importlib.import_module(f"sklearn.{name}")
        with contextlib.suppress(ImportError):
            importlib.import_module("pandas")
        super().warm_up()

    def parameters(self, model: Any) -> Mapping[str, Any]:
        if self.snapshot_format != 1:
            return super().parameters(model)
        return self._plain_parameters(model)

    def _plain_parameters(self, model: Any) -> Mapping[str, Any]:
        return {
            name: part for name, part in format_1.parts_of(model) if format_1.is_parameter(part)
        }

    def fields(self, model: Any) -> Mapping[str, Any]:
        return super().fields(model) if self.snapshot_format != 1 else self._plain_fields(model)

    def _plain_fields(self, model: Any) -> Mapping[str, Any]:
        return {n: part for n, part in format_1.parts_of(model) if not format_1.is_parameter(part)}

    def inputs(self, model: Any) -> Any:
        """A subclass that handles the inputs itself gets a plain array from this."""
        is_customized = self.is_customized()
        if not is_customized and self.callables(model):
            return super().inputs(model)
        if hasattr(model, "n_features_in_"):
            import numpy

            return numpy.random.RandomState(0).normal(0, 2, (32, model.n_features_in_))
        if is_customized or any(hasattr(model, name) for name in _METHODS):
            raise CaseError("the estimator does not say how many features it takes; write `inputs`")
        return None

    def outputs(self, model: Any, inputs: Any) -> Mapping[str, Any]:
        if isinstance(inputs, dict) and list(inputs) == ["derived"]:  # as format 2 stored them
            inputs = {BY_MODEL: {"": inputs["derived"]} if is_model(model) else inputs["derived"]}
        if inputs is None or is_by_model(inputs):
            return super().outputs(model, inputs)
        usual = self._plain_outputs(model, inputs)
        return {**super().outputs(model, inputs), **usual}

    def inputs_by_model(self, model: Any, inputs: Any) -> Mapping[str, Any]:
        """In a container, each model that takes them gets them."""
        if is_model(model):
            return super().inputs_by_model(model, inputs)
        callables = self.callables(model).items()
        own = [path for path, one in callables if type(objects_for(one)) is SklearnObjects]
        found = super().inputs_by_model(model, dict.fromkeys(own, inputs))
        return {path: batch for path, batch in found.items() if batch["methods"]}

    def _plain_outputs(self, model: Any, inputs: Any) -> Mapping[str, Any]:
        from crossload.libraries.sklearn.inputs.batches import as_argument

        if is_by_model(inputs):
            inputs = as_argument(inputs[BY_MODEL][""])
        found = {name: getattr(model, name)(inputs) for name in _METHODS if hasattr(model, name)}
        return {name: _dense(value) for name, value in found.items()}


def _dense(value: Any) -> Any:
    return value.toarray() if hasattr(value, "toarray") else value
