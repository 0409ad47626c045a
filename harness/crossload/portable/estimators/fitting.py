"""Fit an estimator on as much of a table as it takes."""

from __future__ import annotations

import contextlib
import copy
import inspect
import random
import sys
import warnings
from typing import Any, Callable, Iterator, Mapping

from crossload.portable import registry
from crossload.portable.third_party.trials import copy_of

_MAIN_METHODS = ("predict", "transform")
_CHANGED_ROWS = 40
TARGETS = ("as given", "numbers", "classes")


def _of_kinds(rows: Any, kinds: str) -> Any:
    return rows[[name for name, dtype in rows.dtypes.items() if dtype.kind in kinds]]


def _fractions(rows: Any) -> Any:
    return (rows - rows.min() + 1) / (rows.max() - rows.min() + 2)


_COLUMNS: dict[str, Callable[[Any], Any]] = {
    "all columns": lambda rows: rows,
    "all but dates": lambda rows: _of_kinds(rows, "biufO"),
    "numbers": lambda rows: _of_kinds(rows, "biuf"),
    "text": lambda rows: _of_kinds(rows, "O"),
    "fractions": lambda rows: _fractions(_of_kinds(rows, "iuf")),
    "an array": lambda rows: _of_kinds(rows, "iuf").to_numpy(),
    "a list of texts": lambda rows: _of_kinds(rows, "O").iloc[:, -1].tolist(),
}
_FILLED = ", with no gaps"
#: The forms whose errors say most about an estimator that takes none.
TELLING = ("all columns", f"numbers{_FILLED}")


def forms_of(rows: Any) -> list[str]:
    """Return the names of the forms in which the rows are offered, the fullest first."""
    every = [name + gaps for name in _COLUMNS for gaps in ("", _FILLED)]
    return every if hasattr(rows, "columns") and hasattr(rows, "ffill") else every[:1]


def rows_as(form: str, rows: Any) -> Any:
    name, is_filled, _ = form.partition(_FILLED)
    return _COLUMNS[name](rows.ffill().bfill() if is_filled else rows)


def target_as(kind: str, target: Any) -> Any:
    if kind == TARGETS[0]:
        return target
    import numpy

    ranks = numpy.unique(numpy.asarray(target), return_inverse=True)[1]
    noise = numpy.random.RandomState(0).uniform(1, 2, len(ranks))
    values = ranks + noise if kind == "numbers" else (ranks > ranks.mean()).astype(int)
    return type(target)(values, target.index, name="y") if hasattr(target, "iloc") else values


def fitted(estimator: type, arguments: Mapping[str, Any], rows: Any, target: Any) -> Any:
    registry.seed_everything()
    with warnings.catch_warnings(), _fixed_entropy():
        warnings.simplefilter("ignore")
        model = estimator(**copy.deepcopy(dict(arguments)))
        takes_target = target is not None and len(inspect.signature(model.fit).parameters) > 1
        model.fit(copy.deepcopy(rows), *([copy.deepcopy(target)] if takes_target else []))
    return model


@contextlib.contextmanager
def _fixed_entropy() -> Iterator[None]:
    """A generator of numpy's that is given no seed takes one from this function."""
    module: Any = sys.modules.get("numpy.random.bit_generator")
    with contextlib.ExitStack() as stack:
        if hasattr(module, "randbits"):
            stack.callback(setattr, module, "randbits", module.randbits)
            module.randbits = random.getrandbits
        yield


def answering(model: Any, rows: Any) -> Any:
    """Return the model, or raise if it does not take these rows."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for name in [name for name in _MAIN_METHODS if hasattr(model, name)][:1]:
            getattr(copy_of(model), name)(copy.deepcopy(rows))
    return model


def changed_rows(rows: Any) -> Iterator[tuple[str, Any]]:
    """Yield rows that `fit` did not see, for the look-ups that those it saw never miss.

    The first table has all the changes, and each of the others one.
    """
    if not hasattr(rows, "columns"):
        is_numbers = getattr(getattr(rows, "dtype", None), "kind", "") == "f"
        yield from [("with other numbers", rows * 1.37)] if is_numbers else []
        return
    rows = rows.iloc[:_CHANGED_ROWS]
    changes = {
        "other numbers": _other_numbers,
        "far numbers": _far_numbers,
        "unseen text": _unseen,
        "more gaps": _more_gaps,
    }

    def changed(*hows: str) -> tuple[str, Any]:
        table = rows.copy()
        for turn, how in enumerate(hows):
            for at, name in enumerate(rows.columns):
                is_chosen = [(row + at) % 5 == turn for row in range(len(rows))]
                table[name] = changes[how](table[name], is_chosen)
        return f"with {'other values' if hows[1:] else hows[0]}", table

    yield changed(*changes)
    yield from map(changed, changes)


def _other_numbers(column: Any, is_chosen: list[bool]) -> Any:
    return (column * 1.37).mask(is_chosen, column * 0.37) if column.dtype.kind == "f" else column


def _far_numbers(column: Any, is_chosen: list[bool]) -> Any:
    factors = [50 if row % 2 else -50 for row in range(len(column))]
    return column.mask(is_chosen, column * factors) if column.dtype.kind in "if" else column


def _unseen(column: Any, is_chosen: list[bool]) -> Any:
    column = column.cat.add_categories("(unseen)") if hasattr(column, "cat") else column
    return column.mask(is_chosen, "(unseen)") if column.dtype.kind == "O" else column


def _more_gaps(column: Any, is_chosen: list[bool]) -> Any:
    return column.mask(is_chosen) if column.dtype.kind in "fOM" else column
