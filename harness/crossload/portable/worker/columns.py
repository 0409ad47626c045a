"""Find by experiment which of the user's columns a model uses, so that a record keeps no other."""

from __future__ import annotations

import contextlib
import copy
import functools
import itertools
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

#: The placeholders of text. Some code turns text into numbers where it can.
_TEXTS = ("(not kept)", "1", "2")
#: Those of numbers lie on both sides of most thresholds.
_NUMBERS = (0, 1, 2, -1, *(10**power for power in range(1, 8)))
_FEW_ROWS = 8
_IsSame = Callable[[Any], bool]


def used_part(case: Case, model: Any, table: Table, *, runs_own_code: bool) -> Table:
    """Return the least of the table on which the model answers as it does on all of it.

    A column that only holds placeholders has `is_left_out`.
    """
    like = _comparer(_answerer(case, model, Rows, table))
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
    unused = _unused(like, _with_placeholders, table, Rows(table).sample(_FEW_ROWS), places)
    table = _with_placeholders(table, unused)
    for at, column in enumerate(table["columns"]):
        columns = list(table["columns"])
        columns[at] = _without_absent_labels(column)
        if columns[at] != column and is_same({**table, "columns": columns}):
            table = {**table, "columns": columns}
    if runs_own_code:  # which may choose columns by their dtypes, and those change with releases
        return table
    kept = _without(table, _unused(like, _without, table, Rows(table).sample(_FEW_ROWS), unused))
    return kept if kept["columns"] else table


def unused_in_array(case: Case, model: Any, array: Any, folder: Path) -> list[int]:
    """Return the places of the columns that may as well hold zeros."""
    like = _comparer(_answerer(case, model, functools.partial(_array_rows, folder), array))
    return _unused(like, with_zeros, array, array[:_FEW_ROWS], range(array.shape[1]))


def read_among(
    names: Collection[str], case: Case, model: Any, rows: Rows, folder: Path
) -> list[str] | None:
    """Return the columns of these names on which an answer depends; None if there is no answer."""
    overwritten: Callable[[Any, Collection[int]], Any]
    if rows.is_array:
        whole, overwritten = rows.array(), with_zeros
        answers = _answerer(case, model, functools.partial(_array_rows, folder), whole)
        every = list(range(whole.shape[1]))
    else:
        whole, overwritten = rows.table, _with_placeholders
        answers, every = _answerer(case, model, Rows, whole), rows.column_names()
    places = {at: str(name) for at, name in enumerate(every) if str(name) in names}
    wanted = answers(whole)
    if answers(overwritten(whole, places)) == wanted:
        return None if wanted is None else []
    read = [name for at, name in places.items() if answers(overwritten(whole, [at])) != wanted]
    return read or list(places.values())


def _array_rows(folder: Path, array: Any) -> Rows:
    import numpy

    numpy.save(str(folder / "trial.npy"), array)
    return Rows(folder / "trial.npy")


def with_zeros(array: Any, places: Collection[int]) -> Any:
    """Gaps stay: releases differ in what they make of those."""
    found, columns = array.copy(), array[:, list(places)]
    columns[columns == columns] = 0
    found[:, list(places)] = columns
    return found


def _answerer(
    case: Case, model: Any, as_rows: Callable[[Any], Rows], sample: Any
) -> Callable[[Any], object]:
    is_stateful = _answers(case, model, as_rows(sample)) != _answers(case, model, as_rows(sample))
    return lambda one: _answers(case, copy.deepcopy(model) if is_stateful else model, as_rows(one))


def _comparer(answers: Callable[[Any], object]) -> Callable[[Any], _IsSame]:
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


def _without(table: Table, places: Collection[int]) -> Table:
    return {
        **table,
        "columns": [one for at, one in enumerate(table["columns"]) if at not in places],
    }


def _with_placeholders(table: Table, places: Collection[int]) -> Table:
    columns = [
        {**_placeholder(one), "is_left_out": True} if at in places else one
        for at, one in enumerate(table["columns"])
    ]
    return {**table, "columns": columns}


def _placeholder(column: dict[str, Any]) -> dict[str, Any]:
    """With the column's type and gaps, and not constant, so that a release which reads it shows."""
    found = {key: part for key, part in column.items() if key != "text"}
    if column.get("dtype") == "category":
        labels = column["categories"]["values"][:2]
        found["categories"] = _placeholder({**column["categories"], "values": labels})
    dtype = (column.get("dtype") or "").lower()
    most = 100 if dtype.endswith(("8", "16")) else max(_NUMBERS)
    numbers = [one for one in _NUMBERS if one <= most and (one >= 0 or "uint" not in dtype)]

    def made_up(at: int, value: Any) -> Any:
        if column.get("dtype") == "category":
            return at % len(labels)
        if isinstance(value, str):
            return f"2000-01-0{1 + at % 3}" if column.get("dtype") == "date" else _TEXTS[at % 3]
        is_number = isinstance(value, (int, float))
        return type(value)(numbers[at % len(numbers)]) if is_number else type(value)()

    values = enumerate(column["values"])
    return {**found, "values": [None if one is None else made_up(at, one) for at, one in values]}


def _without_absent_labels(column: dict[str, Any]) -> dict[str, Any]:
    """A categorical dtype has the labels of rows that were never given. Their number stays."""
    labels = column["categories"]["values"] if column.get("dtype") == "category" else []
    if not labels or column.get("is_left_out") or type(labels[0]) not in (str, int):
        return column
    present = {labels[code] for code in column["values"] if code is not None}
    others = (f"{_TEXTS[0]} {n}" if isinstance(labels[0], str) else n for n in itertools.count())
    unused = (one for one in others if one not in present)
    values = [one if one in present else next(unused) for one in labels]
    return {**column, "categories": {**column["categories"], "values": values}}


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
