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
from crossload.portable.snapshot.attributes import stored_names
from crossload.portable.unknown_code import everything_in
from crossload.portable.uses import Use, doing

if TYPE_CHECKING:
    from crossload.plugin import pickle_graph, tensors


class PandasObjects(Objects):
    def warm_up(self) -> None:
        from crossload.libraries.pandas.frames import as_table, from_table

        pandas = sys.modules["pandas"]
        times = pandas.date_range("2020-01-01", periods=2)
        table = as_table(pandas.DataFrame({"text": ["a", None], "number": [0.5, 1], "time": times}))
        for _ in range(8):  # Python specializes code that has run a few times, once for all forks
            frame = from_table(table or {}).copy().ffill()
            means = frame.groupby("text").number.agg(["sum", "count"])["sum"]
            frame["number"] = frame.text.astype(object).map(means).fillna(0).astype(float)
            frame.loc[frame.text.isin(frame.text.unique()), "number"] = frame.isna().any().sum()
            pandas.concat([frame.dropna(), frame.drop(columns="time")], axis=1).to_numpy()
        # The first look at each of its classes reads all their methods.
        for part in everything_in([frame, means]):
            for base in type(part).__mro__:
                stored_names(base)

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
