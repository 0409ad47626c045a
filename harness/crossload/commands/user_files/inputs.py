"""Read the rows of `--inputs`, and keep their values out of messages."""

import csv
import datetime
import decimal
import functools
import io
import json
import re
from pathlib import Path
from typing import Any

from crossload.errors import BadInput
from crossload.portable.rows import Rows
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


#: A message may cut a long value short, so values are known by their start.
_KNOWN_BY = 40
_QUOTED = re.compile(r"""(?<!\w)(['"])(?=(.*?)(?:\1(?!\w)|$))""", re.MULTILINE)
_WORD = re.compile(r"[\w@+-]+(?:[./:][\w@+-]+)*")
_MOST_WORDS, _MOST_PLACES = 8, 3
#: Without quotes, a short or plain word is more likely the message's own.
_DISTINCTIVE = re.compile(r"(?=.*[A-Z\d@ ]).{5,}")
_NUMBER = re.compile(r"[+-]?\d+([.,]\d*)?(e[+-]?\d+)?")
_NO_VALUES = ("", "none", "nan", "true", "false")


class RowValues:
    def __init__(self, inputs: Path) -> None:
        self._inputs = inputs

    def hide(self, text: str) -> str:
        """Put the line and the column of each value in its place."""
        pieces, done = [], 0
        for start, end in sorted(self._spans(text), key=lambda span: (span[0], -span[1])):
            if start >= done and (places := self._places.get(_key(text[start:end]))):
                named = [f"{line}, column {column}" for column, line in places.items()]
                pieces += [text[done:start], f"<{' or '.join(named[:_MOST_PLACES])}>"]
                done = end
        return "".join([*pieces, text[done:]])

    def _spans(self, text: str) -> list[tuple[int, int]]:
        """Where a value may stand: between quotes, or as a few words."""
        words = [word.span() for word in _WORD.finditer(text)]
        phrases = (
            (start, end)
            for at, (start, _) in enumerate(words)
            for _, end in words[at : at + _MOST_WORDS]
        )
        return [
            *(quoted.span(2) for quoted in _QUOTED.finditer(text)),
            *(span for span in phrases if _DISTINCTIVE.fullmatch(text[slice(*span)])),
        ]

    @functools.cached_property
    def _places(self) -> dict[str, dict[str, str]]:
        """For each value, its first line in each column."""
        rows = Rows(self._inputs)
        if rows.is_array and rows.array().dtype.kind not in "SU":  # a message rounds its numbers
            return {}
        places: dict[str, dict[str, str]] = {}
        for value, line, column in rows.cells():
            for key in {_key(str(value)), _key(repr(str(value))[1:-1])}.difference(_NO_VALUES):
                places.setdefault(key, {}).setdefault(column, line)
        return places


def _key(value: str) -> str:
    """The same for a value and for what reading or cleaning it usually makes of it."""
    text = " ".join(value.split()).casefold()
    return repr(float(text.replace(",", "."))) if _NUMBER.fullmatch(text) else text[:_KNOWN_BY]
