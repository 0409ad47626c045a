"""scikit-learn estimators, saved with pickle or joblib."""

from __future__ import annotations

import importlib
from pathlib import Path
from typing import Any, Iterator, Mapping, Sequence

from crossload.portable.arrays import is_array
from crossload.portable.case import Case, CaseError

_METHODS = ("predict", "predict_proba", "decision_function", "transform", "score_samples")


class SklearnCase(Case):
    """A fitted estimator or pipeline. Write `build`, and `inputs` unless it takes plain numbers.

    Every array in it, at any depth, is a parameter; every other attribute is a field.
    """

    requires: Sequence[str] = ("scikit-learn",)
    suffix = ".pkl"
    #: The module whose `dump` and `load` are used: "pickle" or "joblib".
    serializer = "pickle"

    @classmethod
    def warm_up(cls) -> None:
        importlib.import_module("sklearn.base")

    def save(self, model: Any, path: Path) -> None:
        with path.open("wb") as file:
            self._serializer().dump(model, file)

    def load(self, path: Path) -> Any:
        with path.open("rb") as file:
            return self._serializer().load(file)

    def parameters(self, model: Any) -> Mapping[str, Any]:
        return {name: value for name, value in _parts(model, "", ()) if _is_parameter(value)}

    def fields(self, model: Any) -> Mapping[str, Any]:
        return {name: value for name, value in _parts(model, "", ()) if not _is_parameter(value)}

    def inputs(self, model: Any) -> Any:
        import numpy

        if not hasattr(model, "n_features_in_"):
            raise CaseError("the estimator does not say how many features it takes; write `inputs`")
        return numpy.random.RandomState(0).normal(0, 2, (32, model.n_features_in_))

    def outputs(self, model: Any, inputs: Any) -> Mapping[str, Any]:
        found = {name: getattr(model, name)(inputs) for name in _METHODS if hasattr(model, name)}
        return {name: _dense(value) for name, value in found.items()}

    def _serializer(self) -> Any:
        if self.serializer not in ("pickle", "joblib"):
            raise CaseError(f'`serializer` is {self.serializer!r}; choose "pickle" or "joblib"')
        return importlib.import_module(self.serializer)


def _is_parameter(value: Any) -> bool:
    return is_array(value) and not value.dtype.hasobject


def _dense(value: Any) -> Any:
    return value.toarray() if hasattr(value, "toarray") else value


def _parts(value: Any, name: str, parents: tuple[int, ...]) -> Iterator[tuple[str, Any]]:
    children = None if id(value) in parents else _children(value)
    if children is None:
        yield name, value
        return
    for key, child in children.items():
        yield from _parts(child, f"{name}.{key}" if name else str(key), (*parents, id(value)))


def _children(value: Any) -> Mapping[Any, Any] | None:
    """The parts of something that may hold arrays, in an order that no version affects."""
    from sklearn.base import BaseEstimator

    package, kind = type(value).__module__.partition(".")[0], type(value).__name__
    if is_array(value) and value.dtype.names:  # a tree's nodes
        return {column: value[column] for column in value.dtype.names}
    if isinstance(value, (list, tuple)) or (is_array(value) and value.dtype.hasobject):
        items = value.ravel().tolist() if is_array(value) else value
        if any(_is_parameter(item) or _children(item) is not None for item in items):
            return {"(length)": len(items), **dict(enumerate(items))}
    elif package == "scipy" and hasattr(value, "tocsr"):
        rows = value.tocsr()
        parts = {name: getattr(rows, name) for name in ("shape", "data", "indices", "indptr")}
        return {"(format)": value.format, **parts}
    elif package == "sklearn" and kind == "Tree":
        return dict(sorted(value.__getstate__().items()))
    elif package == "sklearn" and kind in ("KDTree", "BallTree"):
        return dict(enumerate(value.get_arrays()))  # its other state counts the queries so far
    elif isinstance(value, BaseEstimator) or (package == "sklearn" and kind == "TreePredictor"):
        return {"(class)": kind, **dict(sorted(vars(value).items()))}
    return None
