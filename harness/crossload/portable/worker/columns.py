"""Find by experiment which of the user's columns a model uses, so that a record keeps no other."""

from __future__ import annotations

import contextlib
import copy
from pathlib import Path
from typing import Any, Callable, Collection, Sequence

from crossload.portable import gaps, registry
from crossload.portable.case import Case
from crossload.portable.rows import Rows
from crossload.portable.snapshot import arrays
from crossload.portable.snapshot.dates import with_dates_as_text
from crossload.portable.snapshot.writer import as_arrays
from crossload.portable.tables import Table
from crossload.portable.worker.calling import Caller, Inputs, calls_on

#: What a column holds that the model demands and never reads, unless it must be a number.
_NOT_KEPT = "(not kept)"
_FEW_ROWS = 8
_IsSame = Callable[[Any], bool]


def used_part(case: Case, model: Any, table: Table) -> Table:
    """Return the least of the table on which the model answers as it does on all of it.

    A column that only holds a placeholder has `is_left_out`.
    """
    like = _comparer(case, model, Rows, table)
    is_same = like(table)
    if "lines" in table:
        only_lines = {"lines": table["lines"], "no_table": "its record has only lines of text"}
        only_columns = {key: value for key, value in table.items() if key != "lines"}
        if is_same(only_lines) or not is_same(only_columns):
            return only_lines if is_same(only_lines) else table
        table = only_columns
    if "levels" in table and is_same(_renumbered(table)):
        table = _renumbered(table)
    places = range(len(table["columns"]))
    unused = _unused(like, _blanked, table, Rows(table).sample(_FEW_ROWS), places)
    kept = {**table, "columns": [table["columns"][at] for at in places if at not in unused]}
    table = kept if kept["columns"] and is_same(kept) else _blanked(table, unused)
    numbers = [at for at, one in enumerate(table["columns"]) if _has_numbers(one)]
    return _zeroed(table, _unused(like, _zeroed, table, Rows(table).sample(_FEW_ROWS), numbers))


def unused_in_array(case: Case, model: Any, array: Any, folder: Path) -> list[int]:
    """Return the places of the columns that may as well hold zeros."""
    import numpy

    def as_rows(one: Any) -> Rows:
        numpy.save(str(folder / "trial.npy"), one)
        return Rows(folder / "trial.npy")

    like = _comparer(case, model, as_rows, array)
    return _unused(like, with_zeros, array, array[:_FEW_ROWS], range(array.shape[1]))


def with_zeros(array: Any, places: Collection[int]) -> Any:
    """Gaps stay: releases differ in what they make of those."""
    found, columns = array.copy(), array[:, list(places)]
    columns[columns == columns] = 0
    found[:, list(places)] = columns
    return found


def _comparer(
    case: Case, model: Any, as_rows: Callable[[Any], Rows], sample: Any
) -> Callable[[Any], _IsSame]:
    is_stateful = _answers(case, model, as_rows(sample)) != _answers(case, model, as_rows(sample))

    def answers(one: Any) -> object:
        return _answers(case, copy.deepcopy(model) if is_stateful else model, as_rows(one))

    def like(reference: Any) -> _IsSame:
        wanted = answers(reference)
        return lambda other: wanted is not None and answers(other) == wanted

    return like


def _unused(
    like: Callable[[Any], _IsSame],
    overwritten: Callable[[Any, Collection[int]], Any],
    whole: Any,
    few: Any,
    places: Sequence[int],
) -> list[int]:
    # Most columns are used, which a few rows show quickly.
    is_same_on_few = like(few)
    are_telling = is_same_on_few(few)
    candidates = [at for at in places if not are_telling or is_same_on_few(overwritten(few, [at]))]
    if not candidates:
        return []
    is_same = like(whole)
    if is_same(overwritten(whole, candidates)):
        return candidates
    unused: list[int] = []
    for at in candidates:
        unused += [at] if is_same(overwritten(whole, [*unused, at])) else []
    return unused


def _has_numbers(column: dict[str, Any]) -> bool:
    is_plain = not column.get("is_left_out") and column.get("dtype") != "category"
    return is_plain and all(isinstance(v, (int, float, type(None))) for v in column["values"])


def _replaced(table: Table, places: Collection[int], new: Callable[[Any], Any]) -> Table:
    columns = [
        {**new(one), "is_left_out": True} if at in places else one
        for at, one in enumerate(table["columns"])
    ]
    return {**table, "columns": columns}


def _blanked(table: Table, places: Collection[int]) -> Table:
    return _replaced(
        table, places, lambda one: {"name": one["name"], "values": [_NOT_KEPT] * len(one["values"])}
    )


def _zeroed(table: Table, places: Collection[int]) -> Table:
    def zeros(column: dict[str, Any]) -> dict[str, Any]:
        values = [None if value is None else type(value)() for value in column["values"]]
        return {**{key: one for key, one in column.items() if key != "text"}, "values": values}

    return _replaced(table, places, zeros)


def _renumbered(table: Table) -> Table:
    """Odd numbers in the labels' order, so that code which loses the index still shows."""
    levels = []
    for level in table["levels"]:
        labels = sorted(set(level["values"]), key=lambda one: (type(one).__name__, one))
        numbers = {label: 2 * rank + 1 for rank, label in enumerate(labels)}
        levels.append({"name": level["name"], "values": [numbers[v] for v in level["values"]]})
    return {**table, "levels": levels}


def _answers(case: Case, model: Any, rows: Rows) -> list[tuple[str, str]] | None:
    """A digest of each output, or None if the model does not take these rows."""
    case = copy.copy(case)
    case.given_rows = rows
    caller = Caller(case, model, registry.seed_everything, is_watched=False)
    with gaps.discarded(), contextlib.suppress(Exception):
        registry.seed_everything()
        main = case.inputs(model)
        every = [*([] if main is None else [Inputs("given", main)]), *calls_on(case, rows)]
        return [
            (name, (one if isinstance(one, arrays.RawArray) else arrays.to_raw(one, name)).digest())
            for inputs in every
            for name, output in caller.outputs(inputs, is_main=False)
            for one in as_arrays(name, with_dates_as_text(output)).values()
        ]
    return None
