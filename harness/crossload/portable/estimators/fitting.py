"""Fit an estimator on as much of a table as it takes."""

from __future__ import annotations

import contextlib
import copy
import inspect
import warnings
from typing import Any, Callable, Iterator, Mapping

from crossload.portable import registry

_MAIN_METHODS = ("predict", "transform")
#: For the attempts at one estimator, besides the first.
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


def forms_of(rows: Any) -> list[str]:
    """Return the names of the forms in which the rows are offered, the fullest first."""
    every = [name + gaps for name in _COLUMNS for gaps in ("", _FILLED)]
    return every if hasattr(rows, "columns") and hasattr(rows, "ffill") else every[:1]


def rows_as(form: str, rows: Any) -> Any:
    name, is_filled, _ = form.partition(_FILLED)
    return _COLUMNS[name](rows.ffill().bfill() if is_filled else copy.deepcopy(rows))


def target_as(kind: str, target: Any) -> Any:
    if kind == TARGETS[0]:
        return copy.deepcopy(target)
    import numpy

    ranks = numpy.unique(numpy.asarray(target), return_inverse=True)[1]
    noise = numpy.random.RandomState(0).uniform(1, 2, len(ranks))
    values = ranks + noise if kind == "numbers" else (ranks > ranks.mean()).astype(int)
    return type(target)(values, target.index, name="y") if hasattr(target, "iloc") else values


def fitted(estimator: type, arguments: Mapping[str, Any], rows: Any, target: Any) -> Any:
    """Raise unless it also answers for these rows."""
    registry.seed_everything()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        model = estimator(**copy.deepcopy(dict(arguments)))
        takes_target = target is not None and len(inspect.signature(model.fit).parameters) > 1
        model.fit(copy.deepcopy(rows), *([target] if takes_target else []))
        for name in [name for name in _MAIN_METHODS if hasattr(model, name)][:1]:
            getattr(copy.deepcopy(model), name)(copy.deepcopy(rows))  # a call may fill a cache
    return model


def changed_rows(rows: Any) -> Iterator[tuple[str, Any]]:
    """Yield rows that `fit` did not see, for the look-ups that those it saw never miss."""
    if not hasattr(rows, "iloc"):
        with contextlib.suppress(TypeError):
            yield "with other numbers", rows * 1.37
        return
    other, unseen, gaps = rows.copy(), rows.copy(), rows.copy()
    for at, (name, dtype) in enumerate(rows.dtypes.items()):
        is_chosen = [row % 5 == at % 5 for row in range(len(rows))]
        if dtype.kind == "f":
            other[name] = (rows[name] * 1.37).mask(is_chosen, rows[name] * 0.37)
        elif dtype.kind == "O":
            column = rows[name]
            column = column.cat.add_categories("(unseen)") if hasattr(column, "cat") else column
            unseen[name] = column.mask(is_chosen, "(unseen)")
        if dtype.kind in "fOM":
            gaps[name] = rows[name].mask(is_chosen)
    named = {"with other numbers": other, "with unseen text": unseen, "with more gaps": gaps}
    yield from ((how, one) for how, one in named.items() if not one.equals(rows))
