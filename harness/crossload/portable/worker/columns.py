"""Find by experiment which of the user's columns a model uses, so that a record keeps no other."""

from __future__ import annotations

import contextlib
import copy
from typing import Any, Callable, Collection

from crossload.portable import gaps, registry
from crossload.portable.case import Case
from crossload.portable.rows import Rows
from crossload.portable.snapshot import arrays
from crossload.portable.snapshot.dates import with_dates_as_text
from crossload.portable.snapshot.writer import as_arrays
from crossload.portable.tables import Table
from crossload.portable.worker.calling import Caller, Inputs, calls_on

#: What a column holds that the model demands and never reads.
NOT_KEPT = "(not kept)"
_FEW_ROWS = 8


def used_part(case: Case, model: Any, table: Table) -> Table:
    """Return the least of the table on which the model answers as it does on all of it."""
    is_stateful = _answers(case, model, table) != _answers(case, model, table)

    def like(reference: Table) -> Callable[[Table], bool]:
        def answers(one: Table) -> object:
            return _answers(case, copy.deepcopy(model) if is_stateful else model, one)

        wanted = answers(reference)
        return lambda other: wanted is not None and answers(other) == wanted

    is_same = like(table)
    if "lines" in table:
        only_lines = {"lines": table["lines"], "no_table": "its record has only lines of text"}
        only_columns = {key: value for key, value in table.items() if key != "lines"}
        if is_same(only_lines) or not is_same(only_columns):
            return only_lines if is_same(only_lines) else table
        table = only_columns
    # Most columns are used, which a few rows show quickly.
    few = Rows(table).sample(_FEW_ROWS)
    is_same_on_few, places = like(few), range(len(table["columns"]))
    unused = [at for at in places if is_same_on_few(_blanked(few, [at])) or not is_same_on_few(few)]
    if not is_same(_blanked(table, unused)):
        candidates, unused = unused, []
        for at in candidates:
            unused += [at] if is_same(_blanked(table, [*unused, at])) else []
    kept = {**table, "columns": [table["columns"][at] for at in places if at not in unused]}
    return kept if kept["columns"] and is_same(kept) else _blanked(table, unused)


def _blanked(table: Table, places: Collection[int]) -> Table:
    columns = [
        {"name": one["name"], "values": [NOT_KEPT] * len(one["values"])} if at in places else one
        for at, one in enumerate(table["columns"])
    ]
    return {**table, "columns": columns}


def _answers(case: Case, model: Any, table: Table) -> list[tuple[str, str]] | None:
    """A digest of each output, or None if the model does not take these rows."""
    case = copy.copy(case)
    case.given_rows = rows = Rows(table)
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
