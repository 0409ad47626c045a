"""`Rows`: the user's own inputs, as the controller read them from `--inputs`."""

from __future__ import annotations

import contextlib
import itertools
import json
import re
from pathlib import Path
from typing import Any, Collection, Iterator, Sequence

from crossload.portable import tables
from crossload.portable.errors import describe_error

_NUMBER = re.compile(r"\s*[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?\s*")
_COMMA_NUMBER = re.compile(r"\s*[+-]?[\d.,]*\d,\d[\d.,]*\s*")
#: What pandas calls the column of an index that was saved with no name.
INDEX_COLUMN = "Unnamed: 0"


class UnsuitableRows(Exception):
    """The user's inputs do not fit the model. The message says how."""


@contextlib.contextmanager
def unsuitable_on_error() -> Iterator[None]:
    """For a call of the original on the user's rows."""
    try:
        yield
    except UnsuitableRows:
        raise
    except Exception as error:
        raise UnsuitableRows(f"the original raises {describe_error(error)}") from None


class Rows:
    """Each method raises `UnsuitableRows` if the file does not have what it asks for."""

    def __init__(self, source: Path | tables.Table) -> None:
        """`source` is an npy file, or a table, or one as JSON.

        A table from text may also have `has_no_names`, `line_numbers`, the file's `lines`, why it
        is `no_table`, and for each column its `text`.
        """
        #: Whether the file is an npy array, which may have any number of dimensions.
        self.is_array = isinstance(source, Path) and source.suffix == ".npy"
        #: Whether a case has read them, so that its outputs are said to be on the user's rows.
        self.were_used = False
        self._source, self._table = source, source if isinstance(source, dict) else {}
        if isinstance(source, Path) and not self.is_array:
            self._table = json.loads(source.read_bytes())

    @property
    def table(self) -> tables.Table:
        """All of a file that is no array."""
        return self._table

    @property
    def has_dtypes(self) -> bool:
        """Whether it has what only `frame` keeps: an index, or types such as timestamps."""
        return "levels" in self._table or any(
            column.get("dtype") for column in self._table.get("columns", ())
        )

    @property
    def is_lines(self) -> bool:
        """Whether the file is plain text, which is likelier a text for each line than a table."""
        return "lines" in self._table

    def columns(
        self, names: Sequence[Any] | None, width: int | None = None, text: Collection[Any] = ()
    ) -> dict[Any, list[Any]]:
        """Return the columns of these `names` in this order, or else `width` columns by index.

        A column of numbers holds ints or floats, unless it is listed in `text`. A gap is None.
        """
        return {column["name"]: _values(column) for column in self._chosen(names, width, text)}

    def frame(self, names: Sequence[Any] | None = None, text: Collection[Any] = ()) -> Any:
        """Return these columns, or else all, as the DataFrame that reading the file gives."""
        chosen = self._chosen(names, None, text) if names else self._all_columns()
        index = {"levels": self._table["levels"]} if "levels" in self._table else {}
        return tables.as_frame({"columns": chosen, **index})

    def array(self, names: Sequence[Any] | None = None, width: int | None = None) -> Any:
        """Return numbers as a numpy array, with NaN for a gap. An npy file comes as it is."""
        import numpy

        self.were_used = True
        if self.is_array:
            found = numpy.load(str(self._source), allow_pickle=False)
            wanted = len(names) if names is not None else width
            if wanted is not None and (found.ndim < 2 or found.shape[-1] != wanted):
                raise UnsuitableRows(
                    f"its shape is {found.shape}; the model takes {wanted} columns"
                )
            return found
        columns = self.columns(names, width)
        for name, values in columns.items():
            self.require_numbers(repr(name) if names is not None else name + 1, values)
        return numpy.array(list(columns.values()), float).T.copy()

    def require_numbers(self, column: object, values: Sequence[Any]) -> None:
        texts = [(at, value) for at, value in enumerate(values) if isinstance(value, str)]
        for at, value in texts:
            if _COMMA_NUMBER.fullmatch(value):
                raise UnsuitableRows(
                    f"its {self._place(at)} has a comma in a number in the column {column}, which "
                    "may mark decimals or thousands; write it with a decimal point alone"
                )
        for at, _ in sorted(texts, key=lambda pair: bool(_NUMBER.fullmatch(pair[1])))[:1]:
            raise UnsuitableRows(
                f"its {self._place(at)} has text in the column {column}, where a number must be"
            )

    def sample(self, count: int) -> tables.Table:
        """Return the table with this many rows: its first, repeated if it has too few."""

        def resized(values: list[Any]) -> list[Any]:
            return list(itertools.islice(itertools.cycle(values), count))

        def each(columns: list[dict[str, Any]]) -> list[dict[str, Any]]:
            return [
                {**one, **{key: resized(one[key]) for key in ("values", "text") if key in one}}
                for one in columns
            ]

        index = {"levels": each(self._table["levels"])} if "levels" in self._table else {}
        return {"columns": each(self._all_columns()), "has_no_names": self._has_no_names(), **index}

    def column_names(self) -> list[Any]:
        """Return the names of the file's columns, as it spells them."""
        return [column["name"] for column in self._all_columns()]

    def cells(self) -> Iterator[tuple[Any, str, str]]:
        """Yield each value with its line and its column, which a message names instead of it."""
        for number, column in enumerate([] if "no_table" in self._table else self._all_columns()):
            name = str(number + 1 if self._has_no_names() else column["name"])
            for values in (_values(column), column.get("text", ())):
                yield from ((value, self._place(at), name) for at, value in enumerate(values))
        for line in self._table.get("lines", ()):
            yield line, "a line", "1"

    def lines(self) -> list[str]:
        """Return one text for each row. Of several columns, it is the one that holds texts."""
        self.were_used = True
        if self.is_lines:
            return list(self._table["lines"])
        columns = self._all_columns()
        if len(columns) > 1:
            columns = [c for c in columns if any(isinstance(v, str) for v in _values(c))]
        if len(columns) > 1:
            named = [column for column in columns if _key(column["name"]) == "text"]
            columns = named or [column for column in columns if _has_sentences(column)]
        if len(columns) != 1:
            raise UnsuitableRows(
                "it has several columns, and the model takes one text for each row; name that "
                "column `text`, or leave the others out"
            )
        return ["" if text is None else str(text) for text in _values(_as_text(columns[0]))]

    def _has_no_names(self) -> bool:
        return self.is_array or bool(self._table.get("has_no_names"))

    def _all_columns(self) -> list[dict[str, Any]]:
        self.were_used = True
        if "no_table" in self._table:
            raise UnsuitableRows(self._table["no_table"])
        if not self.is_array:
            return list(self._table["columns"])
        found = self.array()
        return [
            {"name": at, "values": [None if value != value else value for value in values]}
            for at, values in enumerate(found.reshape(len(found), -1).T.tolist())
        ]

    def _chosen(
        self, names: Sequence[Any] | None, width: int | None, text: Collection[Any]
    ) -> list[dict[str, Any]]:
        columns = self._all_columns()
        if names is not None and not self._has_no_names():
            columns = [_named(columns, name) for name in names]
        else:
            wanted = len(names) if names is not None else width
            columns = columns[1:] if columns[0]["name"] == INDEX_COLUMN else columns
            if wanted not in (None, len(columns)):
                raise UnsuitableRows(f"it has {len(columns)} columns, and the model takes {wanted}")
        return [
            {**(_as_text(column) if name in text else column), "name": name}
            for name, column in zip(names or range(len(columns)), columns)
        ]

    def _place(self, at: int) -> str:
        numbers = self._table.get("line_numbers")
        return f"line {numbers[at]}" if numbers else f"row {at + 1}"


def _named(columns: list[dict[str, Any]], name: Any) -> dict[str, Any]:
    found = [column for column in columns if column["name"] == name]
    found = found or [column for column in columns if _key(column["name"]) == _key(name)]
    if len(found) != 1:
        raise UnsuitableRows(f"it has {'more than one' if found else 'no'} column {str(name)!r}")
    return found[0]


def _values(column: dict[str, Any]) -> list[Any]:
    if column.get("dtype") != "category":
        return list(column["values"])
    categories = column["categories"]["values"]
    return [None if code is None else categories[code] for code in column["values"]]


def _as_text(column: dict[str, Any]) -> dict[str, Any]:
    """With its cells as the file spells them, as 007 may be a category."""
    if any(isinstance(value, str) for value in _values(column)):
        return column
    texts = column.get("text") or [None if one is None else str(one) for one in _values(column)]
    return {"name": column["name"], "values": texts}


def _has_sentences(column: dict[str, Any]) -> bool:
    """Labels repeat, and identifiers are one word."""
    texts = [value for value in _values(column) if isinstance(value, str)]
    return len({text for text in texts if " " in text.strip()}) * 2 > len(texts)


def _key(name: Any) -> str:
    """Some libraries store the column "loan amount" as loan_amount."""
    return str(name).strip().lower().replace(" ", "_")
