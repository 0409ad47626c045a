"""Read `--inputs` into a file that any worker can open with the standard library and numpy."""

import csv
import datetime
import decimal
import io
import json
from pathlib import Path
from typing import Any

from crossload.errors import BadInput
from crossload.storage import display, read_text, text_digest

MAX_BYTES = 100 * 10**6
MAX_ROWS = 100_000
_FORMATS = "Give a csv, parquet or npy file, or lines of text."


def read_inputs(path: Path, folder: Path) -> Path:
    """Write the file for `Rows` there. It is named by its content, which makes it a cache key."""
    if path.stat().st_size > MAX_BYTES:
        raise _too_large(path, f"{MAX_BYTES // 10**6} MB")
    with path.open("rb") as file:
        head = file.read(6)
    if head == b"\x93NUMPY":
        suffix, data = ".npy", _array(path)
    else:
        table = _parquet(path) if head[:4] == b"PAR1" else _text(path, head)
        _check_count(path, len(table["rows"]) - table.get("has_header", 0))
        suffix, data = ".json", json.dumps(table, default=_plain).encode()
    target = folder / f"{text_digest(data.decode('latin1'))}{suffix}"
    target.write_bytes(data)
    return target


def _check_count(path: Path, count: int) -> None:
    if count > MAX_ROWS:
        raise _too_large(path, f"{MAX_ROWS:,} rows")
    if not count:
        raise BadInput(f"{display(path)}: has no rows.", _FORMATS)


def _too_large(path: Path, limit: str) -> BadInput:
    return BadInput(f"{display(path)}: is over the limit of {limit}.", "Give a sample of its rows.")


def _array(path: Path) -> bytes:
    import numpy

    try:
        array = numpy.load(path, allow_pickle=False)
    except (ValueError, EOFError) as error:
        raise BadInput(
            f"{display(path)}: cannot be read ({error}).", "Save an array of numbers or strings."
        ) from None
    _check_count(path, len(array) if array.ndim else 0)
    return path.read_bytes()


def _parquet(path: Path) -> dict[str, Any]:
    import pyarrow
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            _check_count(path, file.metadata.num_rows)
            table = file.read()
    except (pyarrow.ArrowException, OSError) as error:
        raise BadInput(f"{display(path)}: is damaged ({error}).", "Save it again.") from None
    names = [name for name in table.column_names if not name.startswith("__index_level_")]
    rows = zip(*(table[name].to_pylist() for name in names), strict=True)
    return {"has_header": True, "rows": [names, *map(list, rows)]}


def _plain(value: object) -> object:
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    return float(value) if isinstance(value, decimal.Decimal) else str(value)


def _text(path: Path, head: bytes) -> dict[str, Any]:
    if head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b", b"\x80")):
        raise BadInput(f"{display(path)}: is a workbook, an archive or a pickle.", _FORMATS)
    text = read_text(path)
    lines = [line for line in io.StringIO(text, None).read().split("\n") if line.strip()]
    if lines and lines[0].startswith("sep="):  # a spreadsheet's note on the separator
        text = text.replace(lines[0], "", 1)
    try:
        tables = {mark: _cells(text, mark) for mark in ";\t|, "}
    except csv.Error as error:
        raise BadInput(f"{display(path)}: cannot be read ({error}).", _FORMATS) from None
    # The first that gives most rows one width above 1. A decimal comma would pass for one too.
    separator = next((m for m, rows in tables.items() if _is_table([*rows.values()], m)), ",")
    rows = tables[separator]
    table = {"rows": [*rows.values()], "line_numbers": [*rows], "separator": separator}
    return table if path.suffix.lower() in (".csv", ".tsv") else {**table, "lines": lines}


def _cells(text: str, separator: str) -> dict[int, list[str]]:
    """Each row by the number of the line on which it ends."""
    rows = csv.reader(io.StringIO(text, ""), delimiter=separator, skipinitialspace=True)
    numbered = ((rows.line_num, row) for row in rows)
    return {number: row for number, row in numbered if any(cell.strip() for cell in row)}


def _is_table(rows: list[list[str]], separator: str) -> bool:
    widths = [len(row) for row in rows]
    if not widths or widths[-1] < 2:
        return False
    # Spaces part the columns of `numpy.savetxt`, but also the words of a text.
    if separator == " " and not all(cell.lstrip("+-.")[:1].isdigit() for cell in rows[-1]):
        return False
    return widths.count(widths[-1]) * 2 >= len(widths)
