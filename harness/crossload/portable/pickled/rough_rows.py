"""Make the user's rows as rough as real data, which is what their cleaning steps exist for."""

from __future__ import annotations

import re
import time
from typing import Any, Callable, Dict, Iterator

from crossload.portable.rows import Rows, UnsuitableRows

Column = Dict[str, Any]

_ROWS, _MOST_SPELLED_ROWS, _SECONDS = 48, 1000, 10.0
_LEADING_ZERO = re.compile(r"0\d+")
_STRAY = (str.upper, " {} ".format, str.lower, str.title)


def rough_inputs(rows: Rows, inputs_for: Callable[[Rows], Any]) -> Iterator[tuple[str, Any]]:
    """Yield named inputs with the changes that the model takes. `inputs_for` raises for others."""
    if rows.is_array or rows.is_lines:
        return
    deadline = time.process_time() + _SECONDS
    for how, count, changes in (
        ("with codes as text", _MOST_SPELLED_ROWS, [_as_spelled]),
        ("with gaps and stray text", _ROWS, [_with_gaps, _with_stray_text, _with_unseen]),
    ):
        table, found = rows.sample(count), None
        for change in changes:
            columns = table["columns"]
            changed = [at for at, column in enumerate(columns) if change(column, at) != column]
            singly = [[at] for at in changed] if len(changed) > 1 else []
            for chosen in filter(None, (changed, *singly)):
                if time.process_time() > deadline:
                    break
                columns = [
                    change(one, at) if at in chosen else one
                    for at, one in enumerate(table["columns"])
                ]
                try:
                    found = inputs_for(Rows({**table, "columns": columns}))
                except UnsuitableRows:
                    continue
                table = {**table, "columns": columns}
                if chosen is changed:
                    break
        if found is not None:
            yield how, found


def _as_spelled(column: Column, at: int) -> Column:
    """The user may read a postal code such as 01234 as text."""
    texts = column.get("text", ())
    is_code = any(_LEADING_ZERO.fullmatch(text or "") for text in texts)
    return {"name": column["name"], "values": texts} if is_code else column


def _with_gaps(column: Column, at: int) -> Column:
    lists = (key for key in ("values", "text") if key in column)
    return {**column, **{k: _every(column[k], at % 4 * 2, lambda _, row: None) for k in lists}}


def _with_stray_text(column: Column, at: int) -> Column:
    return _in_texts(column, 1, lambda text, row: _STRAY[row // 8 % len(_STRAY)](text))


def _with_unseen(column: Column, at: int) -> Column:
    return _in_texts(column, 3, lambda text, row: "(unseen)")


def _in_texts(column: Column, first: int, change: Callable[[str, int], str]) -> Column:
    def if_text(value: Any, row: int) -> Any:
        return change(value, row) if is_typed_text(value) else value

    return {**column, "values": _every(column["values"], first, if_text)}


def is_typed_text(value: Any) -> bool:
    """A date or a code is written by a program, and so has no stray space."""
    return isinstance(value, str) and not value[:1].isdigit()


def _every(values: list[Any], first: int, change: Callable[[Any, int], Any]) -> list[Any]:
    return [change(value, row) if row % 8 == first else value for row, value in enumerate(values)]
