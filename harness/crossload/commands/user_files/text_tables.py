"""Read a csv file into the columns that pandas makes of it, or say what is ambiguous in it."""

import csv
import io
import itertools
import math
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import charset_normalizer

from crossload.errors import BadInput
from crossload.portable.rows import INDEX_COLUMN
from crossload.portable.tables import Table
from crossload.storage import display

#: What `read_csv` takes for a gap.
_GAPS = {
    *("", "#N/A", "#N/A N/A", "#NA", "-1.#IND", "-1.#QNAN", "-NaN", "-nan", "1.#IND", "1.#QNAN"),
    *("<NA>", "N/A", "NA", "NULL", "NaN", "None", "n/a", "nan", "null"),
}
_BOOLEANS = {**dict.fromkeys(("True", "TRUE", "true"), True)}
_BOOLEANS |= dict.fromkeys(("False", "FALSE", "false"), False)
_INTEGER = re.compile(r" *[+-]?[0-9]{1,18} *")
_NUMBER = re.compile(r" *[+-]?(([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]+)?|inf(inity)?) *", re.I)
_DECIMAL_COMMA = re.compile(r" *[+-]?[0-9]+,[0-9]+(e[+-]?[0-9]+)? *", re.I)
_THOUSANDS = re.compile(r" *[+-]?[1-9][0-9]{0,2},[0-9]{3} *")
_TOTAL = re.compile(r"\s*(grand |sub)?(totals?|sum):?\s*", re.I)
#: How many lines show the separator, and the title above the column names.
_FIRST_LINES = 20

#: Each with the number of the line on which it ends.
_Records = list[tuple[int, list[str]]]
_SizeCheck = Callable[[Path, int, int], None]


def read(path: Path, check_size: _SizeCheck) -> Table:
    """A file that is not named as a table may also be one text for each line."""
    encodings = ["utf_8", "utf_16", "cp1252"]
    found = charset_normalizer.from_path(path, cp_isolation=encodings, threshold=1)
    # Bytes that are valid UTF-8 are that, even where another reading looks likelier.
    text = min(found, key=lambda match: encodings.index(match.encoding), default=None)
    if text is None:
        raise BadInput(f"{display(path)}: is not text.", "Save it as a csv file in UTF-8.")
    is_named_table = path.suffix.lower() in (".csv", ".tsv")
    lines = {} if is_named_table else {"lines": _lines(path, str(text), check_size)}
    try:
        return {**_table(path, str(text), check_size), **lines}
    except (ValueError, csv.Error) as error:
        if is_named_table:
            raise BadInput(f"{display(path)}: {error}.", "Correct the file.") from None
        return {"no_table": str(error), **lines}


def _lines(path: Path, text: str, check_size: _SizeCheck) -> list[str]:
    lines = []
    for line in filter(str.strip, io.StringIO(text, None)):
        lines.append(line.removesuffix("\n"))
        check_size(path, len(lines), 0)
    check_size(path, len(lines), 0)
    return lines


def _table(path: Path, text: str, check_size: _SizeCheck) -> Table:
    csv.field_size_limit(max(csv.field_size_limit(), len(text) + 1))  # it holds for all readers
    separator, start = _layout(path, text)
    records: _Records = []
    for record in itertools.islice(_records(text, separator), start, None):
        records.append(record)
        check_size(path, max(len(records) - 1, 1), len(records) * len(record[1]))
    check_size(path, len(records), 0)
    first = records[0][1]
    has_names = _are_names(first)
    rows = records[has_names:]
    check_size(path, len(rows), 0)
    for line, cells in rows:
        if len(cells) != len(first):
            raise ValueError(f"its line {line} has {len(cells)} cells, and not {len(first)}")
    texts = [
        [None if cell in _GAPS else cell for cell in column]
        for column in zip(*(cells for _, cells in rows), strict=True)
    ]
    has_decimal_commas = separator != "," and any(map(_has_decimal_commas, texts))
    columns = [
        _column(name or f"Unnamed: {at}" if has_names else at, cells, has_decimal_commas)
        for at, (name, cells) in enumerate(zip(first, texts, strict=True))
    ]
    if _ends_in_totals(columns):
        raise ValueError(f"its line {rows[-1][0]} holds totals, which are no row; delete it")
    counted = [str(at) for at in range(len(first))]
    is_unnamed = not has_names or first in (counted, ["", *counted[:-1]])
    return {"columns": columns, "has_no_names": is_unnamed, "line_numbers": [n for n, _ in rows]}


def _records(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text, ""), delimiter=separator)
    return ((reader.line_num, cells) for cells in reader if any(map(str.strip, cells)))


def _layout(path: Path, text: str) -> tuple[str, int]:
    """The separator, and how many records stand above the table.

    A separator counts only if the first line of the table has it too, so `Action|Drama` in a cell
    is none. A title is a line with fewer cells than the lines below it.
    """
    if stated := re.match(r"sep=(.)\s", text):  # a spreadsheet's note
        separators = stated[1]
    else:
        separators = "\t" if path.suffix.lower() == ".tsv" and "\t" in text else "\t;,| "
    options = []
    for separator in separators:
        first = [cells for _, cells in itertools.islice(_records(text, separator), _FIRST_LINES)]
        below = first[bool(stated) :]
        widths = [len(cells) for cells in below]
        width = max(widths, key=lambda width: (widths.count(width), width), default=0)
        start = next((at for at, cells in enumerate(below) if not _is_title(cells, width)), 0)
        # Spaces separate the columns of `numpy.savetxt`, but also the words of a text.
        is_numbers = all(_NUMBER.fullmatch(cell) for cells in below for cell in cells)
        # Below one word, lines with a bar in each are likelier a column than a table with a title.
        is_column = start == 1 and separator == "|" and len(below[0][0].split()) == 1
        if width > 1 and (separator != " " or is_numbers) and not is_column:
            options.append((start, separator))
    start, separator = min(options, key=lambda option: option[0], default=(0, separators[0]))
    return (separator if options or stated else ","), start + bool(stated)


def _is_title(cells: list[str], width: int) -> bool:
    return len(cells) < width or (
        width > 2 and not any(cells[1:]) and not _NUMBER.fullmatch(cells[0])
    )


def _are_names(cells: list[str]) -> bool:
    """pandas names the columns of an array 0, 1, 2, and no column's name is a fraction."""
    counted = [str(at) for at in range(len(cells))]
    if len(cells) > 1 and cells in (counted, ["", *counted[:-1]]):
        return True
    numbers = [c for c in cells if _NUMBER.fullmatch(c) or _DECIMAL_COMMA.fullmatch(c)]
    is_all_numbers = all(cell in numbers or cell in _GAPS for cell in cells)
    return not is_all_numbers and all(map(_INTEGER.fullmatch, numbers))


def _has_decimal_commas(cells: list[str | None]) -> bool:
    """1,250 alone may be a thousand and more."""
    filled = list(filter(None, cells))
    with_comma = [cell for cell in filled if not _INTEGER.fullmatch(cell)]
    return all(_NUMBER.fullmatch(cell.replace(",", ".", 1)) for cell in with_comma) and any(
        _DECIMAL_COMMA.fullmatch(cell) and not _THOUSANDS.fullmatch(cell) for cell in with_comma
    )


def _column(name: str | int, cells: list[str | None], has_decimal_commas: bool) -> dict[str, Any]:
    plain = [cell and (cell.replace(",", ".", 1) if has_decimal_commas else cell) for cell in cells]
    kinds: list[tuple[Callable[[str], object], Callable[[str], object]]] = [
        (_INTEGER.fullmatch, int),
        (_NUMBER.fullmatch, float),
        (_BOOLEANS.__contains__, _BOOLEANS.get),
    ]
    for fits, convert in kinds:
        if all(map(fits, filter(None, plain))):
            values = [None if cell is None else convert(cell) for cell in plain]
            return {"name": name, "values": values, "text": cells}
    return {"name": name, "values": cells}


def _ends_in_totals(columns: list[dict[str, Any]]) -> bool:
    """By its label, which no other row has, or by its sums."""
    sums, is_labelled = [], False
    for column in columns:
        *above, last = column["values"]
        if isinstance(last, str):
            is_labelled |= bool(above and _TOTAL.fullmatch(last)) and last not in above
        elif last is not None and "text" in column and column["name"] != INDEX_COLUMN:
            filled = [value for value in above if value]
            sums.append(len(filled) > 2 and math.isclose(sum(filled), last, rel_tol=1e-6))
    return (is_labelled and bool(sums)) or (len(sums) > 1 and all(sums))
