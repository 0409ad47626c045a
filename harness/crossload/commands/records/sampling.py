"""Choose which of the user's rows a record keeps, where they are too many."""

import io
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from crossload.commands.user_files.inputs import store_rows, store_table
from crossload.portable.rows import Rows
from crossload.portable.tables import Table

#: A column counts as unused only if no answer depends on it in this many rows.
TRIED_ROWS = 2000
_BY_ROW = ("values", "text", "lines", "line_numbers")


def count_rows(rows: Rows) -> int:
    if rows.is_array:
        return len(rows.array())
    table = rows.table
    return len(table["lines"] if "lines" in table else table["columns"][0]["values"])


def sample(source: Path, count: int, folder: Path) -> Path:
    """Write at most this many rows, in their order: the unusual ones, then an even spread."""
    rows = Rows(source)
    if (total := count_rows(rows)) <= count:
        return source
    if not rows.is_array:
        return store_table(_sampled(rows.table, count), folder)
    import numpy

    array = rows.array()
    columns = array.T.tolist() if array.ndim == 2 and array.dtype.kind in "fiub" else []
    numpy.save(content := io.BytesIO(), array[_chosen(columns, total, count)])
    return store_rows(".npy", content.getvalue(), folder)


def _sampled(table: Table, count: int) -> Table:
    def take(node: dict[str, Any], places: list[int]) -> dict[str, Any]:
        return {**node, **{k: [node[k][at] for at in places] for k in _BY_ROW if node.get(k)}}

    found = dict(table)
    if "columns" in table:
        columns = [column["values"] for column in table["columns"]]
        places = _chosen(columns, len(columns[0]), count)
        found = take({**table, "lines": None}, places)
        found["columns"] = [take(column, places) for column in table["columns"]]
        if "levels" in table:
            found["levels"] = [take(level, places) for level in table["levels"]]
        del found["lines"]
    if lines := table.get("lines"):
        found["lines"] = [lines[at] for at in _chosen([lines], len(lines), count)]
    return found


def _chosen(columns: list[list[Any]], total: int, count: int) -> list[int]:
    in_turn = itertools.zip_longest(*(_unusual(values, count) for values in columns))
    unusual = dict.fromkeys(at for places in in_turn for at in places if at is not None)
    chosen = dict.fromkeys(itertools.islice(unusual, count * 3 // 4))
    rest = [at for at in range(total) if at not in chosen]
    lacking = count - len(chosen)
    return sorted([*chosen, *(rest[n * len(rest) // lacking] for n in range(lacking))])


def _unusual(values: list[Any], count: int) -> Iterator[int]:
    """A gap, the extremes, and one row for each value of a column that has few."""
    first = {repr(value): at for at, value in reversed(list(enumerate(values)))}
    yield from (first[gap] for gap in ("None", "nan", "''") if gap in first)
    numbers = [at for at in first.values() if type(values[at]) in (int, float)]
    numbers = [at for at in numbers if values[at] == values[at]]
    yield from (end(numbers, key=values.__getitem__) for end in (min, max) if numbers)
    yield from first.values() if len(first) <= count else ()
