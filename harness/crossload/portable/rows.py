"""`Rows`: the user's own inputs, as the controller read them from `--inputs`."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Any, Collection, Iterator, Sequence

_GAPS = ("", "na", "n/a", "nan", "null", "none", "#n/a")
_NUMBER = re.compile(r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf(inity)?)")
_COMMA_NUMBER = re.compile(r"[+-]?\d+,\d+(e[+-]?\d+)?")
#: How many lines of titles and notes may stand above the row of column names.
_TITLE_ROWS = 10


class UnsuitableRows(Exception):
    """The user's inputs do not fit the model. The message says how."""


class Rows:
    """Each method raises `UnsuitableRows` if the file does not have what it asks for."""

    def __init__(self, path: Path) -> None:
        self._path = path
        #: Whether the file is an npy array, which may have any number of dimensions.
        self.is_array = path.suffix == ".npy"
        #: Whether a case has read them, so that its outputs are said to be on the user's rows.
        self.were_used = False
        self._read = {} if self.is_array else json.loads(path.read_bytes())

    def columns(
        self, names: Sequence[Any] | None, width: int | None = None, text: Collection[Any] = ()
    ) -> dict[Any, list[Any]]:
        """Return the columns of these `names` in this order, or else `width` columns by index.

        A column of numbers holds ints or floats, unless it is listed in `text`. A gap is None.
        """
        self.were_used = True
        header, rows = self._table(names)
        if names is not None and header is not None:
            places = {name: header.index(_key(name)) for name in names}
        else:
            wanted = len(names) if names is not None else width
            first = 1 if header and header[0] in ("", "unnamed:_0") else 0  # a table's index
            count = len(rows[0]) - first
            if wanted not in (None, count):
                raise UnsuitableRows(f"it has {count} columns, and the model takes {wanted}")
            places = dict(zip(names or range(count), range(first, first + count)))
        return {
            name: self._typed(name, [row[place] for row in rows], name in text)
            for name, place in places.items()
        }

    def array(self, names: Sequence[Any] | None = None, width: int | None = None) -> Any:
        """Return numbers as a numpy array, with NaN for a gap. An npy file comes as it is."""
        import numpy

        self.were_used = True
        if self.is_array:
            found = numpy.load(str(self._path), allow_pickle=False)
            wanted = len(names) if names is not None else width
            if wanted is not None and (found.ndim < 2 or found.shape[-1] != wanted):
                raise UnsuitableRows(
                    f"its shape is {found.shape}; the model takes {wanted} columns"
                )
            return found
        columns = self.columns(names, width)
        for name, values in columns.items():
            for at, value in enumerate(values):
                if isinstance(value, str) and self._number(value) is None:
                    place = self._place(len(self._rows()) - len(values) + at)
                    column = repr(name) if names is not None else name + 1
                    raise UnsuitableRows(
                        f"its {place} has text in the column {column}, where a number must be"
                    )
        return numpy.array(list(columns.values()), float).T.copy()

    def column_names(self) -> list[str]:
        """Return the names of the file's columns, as it spells them."""
        below, rows = self._table(None)[1], self._rows()
        # Where no row stands out as the names, as in a table of words, it is the first.
        return [str(cell).strip() for cell in rows[max(len(rows) - len(below) - 1, 0)]]

    def cells(self) -> Iterator[tuple[Any, str, str]]:
        """Yield each value with its line and its column, which a message names instead of it."""
        rows = self._rows()
        header, start = self._header(None)
        names = [str(name) for name in rows[start - 1]] if header else []
        names += [str(at + 1) for at in range(len(names), max(map(len, rows)))]
        for at in range(start, len(rows)):
            place = self._place(at)
            for value, name in zip(rows[at], names):
                yield value, place, name
        for line in self._read.get("lines", ()):
            yield line, "a line", "1"

    def lines(self) -> list[str]:
        """Return one text for each row."""
        self.were_used = True
        if "lines" in self._read:
            return list(self._read["lines"])
        rows = self._rows()[1:] if self._read.get("has_header") else self._rows()
        if any(len(row) != 1 for row in rows):
            raise UnsuitableRows(
                "it has several columns, and the model takes one text for each row"
            )
        return ["" if row[0] is None else str(row[0]) for row in rows]

    def _rows(self) -> list[list[Any]]:
        if self.is_array:
            found = self.array()
            return list(found.reshape(len(found), -1).tolist())
        return list(self._read["rows"])

    def _place(self, at: int) -> str:
        if "line_numbers" in self._read:
            return f"line {self._read['line_numbers'][at]}"
        return f"row {at if self._read.get('has_header') else at + 1}"

    def _header(self, names: Sequence[Any] | None) -> tuple[list[str] | None, int]:
        """The row of column names, if there is one, and where the rows of values start."""
        rows, start = self._rows(), 0
        header = None
        wanted = {_key(name) for name in names or ()}
        tops = [] if self.is_array else [list(map(_key, row)) for row in rows[:_TITLE_ROWS]]
        best = max(tops, key=lambda top: len(wanted & set(top)), default=[])
        if wanted & set(best):
            header, start = best, tops.index(best) + 1
        elif tops:
            # A title fills one cell; the column names are words above numbers.
            filled = [sum(map(bool, top)) for top in tops]
            start = next(n for n, count in enumerate(filled) if count > 1 or count == max(filled))
            while start < len(tops) and self._is_header(rows, start):
                header, start = tops[start], start + 1
        return header, start

    def _table(self, names: Sequence[Any] | None) -> tuple[list[str] | None, list[list[Any]]]:
        """The row of column names, if there is one, and the rows below it."""
        header, start = self._header(names)
        rows = self._rows()[start:]
        if not rows:
            raise UnsuitableRows("it has no rows below its column names")
        if header is not None:
            for name in names or ():
                if header.count(_key(name)) != 1:
                    how_many = "no" if _key(name) not in header else "more than one"
                    raise UnsuitableRows(f"it has {how_many} column {str(name)!r}")
        length = len(header or rows[0])
        for at, row in enumerate(rows, start):
            if len(row) != length:
                raise UnsuitableRows(
                    f"its {self._place(at)} has {len(row)} cells, and not {length}"
                )
        return header, rows

    def _is_header(self, rows: list[list[Any]], at: int) -> bool:
        if self._read.get("has_header"):
            return at == 0
        names = [str(cell).strip() for cell in rows[at]]
        if names in ([str(n) for n in range(len(names))], ["", *map(str, range(len(names) - 1))]):
            return at == 0 and len(names) > 2  # as pandas names the columns of an array
        is_word = [name.lower() not in _GAPS and self._number(name) is None for name in names]
        below = [self._number(str(cell)) is not None for cell in rows[-1]]
        return at + 1 < len(rows) and any(word and number for word, number in zip(is_word, below))

    def _typed(self, name: Any, cells: list[Any], is_text: bool) -> list[Any]:
        if "has_header" in self._read or self.is_array:  # the file has types of its own
            return [str(c) if is_text and c is not None else None if c != c else c for c in cells]
        cells = [cell.strip() for cell in cells]
        numbers = [None if c.lower() in _GAPS else self._number(c) for c in cells]
        if is_text or any(n is None and c.lower() not in _GAPS for n, c in zip(numbers, cells)):
            return [cell or None for cell in cells]
        return numbers

    def _number(self, cell: str) -> float | None:
        text = cell.strip().lower()
        # Where a semicolon or a tab parts the cells, a comma is the decimal mark.
        if self._read.get("separator") != "," and _COMMA_NUMBER.fullmatch(text):
            text = text.replace(",", ".")
        if not _NUMBER.fullmatch(text):
            return {"true": True, "false": False}.get(text)
        return int(text) if text.lstrip("+-").isdigit() else float(text)


def _key(name: Any) -> str:
    """Some libraries store the column "loan amount" as loan_amount."""
    return "" if name is None else str(name).strip().lower().replace(" ", "_")
