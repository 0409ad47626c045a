"""pandas's part in a pickle, and its adapter. Its objects are data: there is nothing to call."""

from __future__ import annotations

import functools
import importlib
import operator
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any, Callable, Iterator, Mapping, Sequence

from crossload.libraries.pandas.normalizers import labelled_data
from crossload.plugin import Gap, Objects, PickleCase, arrays, report_gap
from crossload.portable.errors import describe_error
from crossload.portable.uses import Use, doing

if TYPE_CHECKING:
    from crossload.plugin import pickle_graph, tensors


class PandasObjects(Objects):
    def stored_tensors(self, node: pickle_graph.Call) -> Mapping[str, tensors.StoredTensor] | None:
        from crossload.libraries.pandas.stored import numeric_columns

        return numeric_columns(node)

    def uses(self, model: Any, inputs: Any, may_train: bool) -> Iterator[Use]:
        yield doing("repr", repr, model)
        if hasattr(model, "iloc"):
            yield doing("concat", sys.modules["pandas"].concat, [model.head(), model.head()])
            table = model.head() if hasattr(model, "columns") else model.head().to_frame()
            # A type of column is an object with a state of its own.
            for name, at in {str(kind): at for at, kind in enumerate(table.dtypes)}.items():
                column = table.iloc[:, at]
                for operation in (operator.eq, operator.add):
                    compute = functools.partial(_compute, operation, column)
                    yield Use(f"{operation.__name__} on a column of {name}", compute)

    def children(self, value: Any) -> Mapping[Any, Any] | None:
        """Each column is a part of its own, so that a difference names it."""
        pandas = sys.modules["pandas"]
        if not isinstance(value, (pandas.DataFrame, pandas.Series)):
            return None
        parts = {"(class)": type(value).__name__, **labelled_data(value)}
        if isinstance(value, pandas.Series):
            return {**parts, "values": _apart(parts["values"])}
        columns, labels = parts.pop("values"), list(value.columns)
        is_named = value.columns.is_unique and all(isinstance(label, str) for label in labels)
        names = labels if is_named else range(len(labels))
        return {**parts, **{f"[{name}]": _apart(item) for name, item in zip(names, columns)}}


def _apart(column: Any) -> Any:
    """Which columns share a block of memory is no part of a frame's meaning."""
    return column.copy() if arrays.is_array(column) else column


class PandasCase(PickleCase):
    """A frame or a series, or anything that holds one. Write `build`."""

    requires: Sequence[str] = ("pandas",)

    def load_with_read_pickle(self, path: Path) -> Any:
        """Load it with pandas's own function, which knows some of its old names."""
        return importlib.import_module("pandas").read_pickle(str(path))


class PandasFileCase(PandasCase):
    """A user's file that is one frame or series, which people open with `read_pickle`."""

    load_with_read_pickle = None  # type: ignore[assignment]

    def load(self, path: Path) -> Any:
        try:
            return super().load(path)
        except Exception as error:
            compression = self._storage().compression or None
            table = importlib.import_module("pandas").read_pickle(str(path), compression)
            reason = f"it raises {describe_error(error)}, so `read_pickle` was used"
            report_gap("plain `pickle.load`", reason, Gap.LEFT_OUT)
            return table

    def load_copy(self, path: Path, original: Callable[[], Path]) -> Any:
        return super().load(path)


def _compute(operation: Callable[[Any, Any], Any], column: Any) -> None:
    repr(operation(column, column))
