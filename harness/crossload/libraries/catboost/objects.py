"""Describe and call CatBoost's models, whose trees are compiled."""

from __future__ import annotations

import sys
from typing import Any, Iterator, Mapping, Sequence

from crossload.libraries.pandas.tables import rows_around
from crossload.plugin import NoInputs, Objects, Rows, Use
from crossload.portable.gaps import report_uncalled
from crossload.portable.rows import unsuitable_on_error
from crossload.portable.uses import doing

_ROWS = 256
_WORDS = ("0", "1", "2", "a", "b", "yes", "no")


def _is_catboost(value: Any) -> bool:
    return isinstance(value, sys.modules["catboost"].CatBoost)


def _text_columns(model: Any) -> list[int]:
    """Those of categories and of free text."""
    return [*model.get_cat_feature_indices(), *getattr(model, "get_text_feature_indices", list)()]


class CatBoostObjects(Objects):
    def children(self, value: Any) -> Mapping[Any, Any] | None:
        if not _is_catboost(value):
            return None
        own = {name: item for name, item in sorted(vars(value).items()) if name[0] != "_"}
        parts = {"(class)": type(value).__name__, "settings": value.get_params(), **own}
        if not value.is_fitted():
            return parts
        borders = {str(at): list(points) for at, points in self.split_points(value).items()}
        return {
            **parts,
            "feature_names_": value.feature_names_,
            "classes_": getattr(value.classes_, "tolist", list)(),
            "text_columns": _text_columns(value),
            "borders": borders,
            "leaf_counts": value.get_tree_leaf_counts(),
            "leaf_values": value.get_leaf_values(),
        }

    def is_model(self, value: Any) -> bool:
        return _is_catboost(value) and bool(value.is_fitted())

    def split_points(self, model: Any) -> Mapping[int, Sequence[float]]:
        found = (model.get_borders() if hasattr(model, "get_borders") else {}).items()
        return {int(at): points for at, points in found if len(points)}

    def inputs(self, model: Any, rows: Rows | None) -> Any:
        """Return the columns by name."""
        names, texts = model.feature_names_, _text_columns(model)
        if rows is not None:
            is_named = names != list(map(str, range(len(names))))
            text = [names[at] if is_named else at for at in texts]
            found = rows.columns(names if is_named else None, len(names), text)
            inputs = dict(zip(names, found.values()))
            with unsuitable_on_error():
                self.outputs(model, inputs)
            return inputs
        numbers = rows_around(self.split_points(model), len(names), count=_ROWS)
        inputs = dict(zip(names, numbers.T.tolist()))
        for at in texts:
            inputs[names[at]] = [_WORDS[(row + at) % len(_WORDS)] for row in range(_ROWS)]
        if len(texts) == len(names):
            raise NoInputs("it stores only hashes of its categories, so no rows can be derived")
        if texts:
            report_uncalled("", "it stores only hashes of its categories, which derived rows miss")
        return inputs

    def argument(self, inputs: Any) -> Any:
        import pandas

        def column(values: list[Any]) -> Any:
            if any(isinstance(value, str) for value in values):  # it takes no gap in a category
                return pandas.Series([str(value) for value in values], dtype=object)
            return pandas.Series(values, dtype=float)

        return pandas.DataFrame({name: column(values) for name, values in inputs.items()})

    def outputs(self, model: Any, inputs: Any) -> Mapping[str, Any]:
        table, predict = self.argument(inputs), sys.modules["catboost"].CatBoost.predict
        found = {"predict": model.predict(table), "raw": predict(model, table, "RawFormulaVal")}
        if len(model.classes_ if model.classes_ is not None else ()):
            found["probability"] = predict(model, table, "Probability")
        return {n: one.tolist() if one.dtype.hasobject else one for n, one in found.items()}

    def uses(self, model: Any, inputs: Any, may_train: bool) -> Iterator[Use]:
        if self.is_model(model):
            yield doing("get_all_params", model.get_all_params)
            yield doing("copy", model.copy)
            yield Use("get_feature_importance", model.get_feature_importance)
