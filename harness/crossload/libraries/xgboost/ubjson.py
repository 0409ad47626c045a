"""Read Universal Binary JSON, in which XGBoost stores models from 1.6 on."""

from __future__ import annotations

import struct
from typing import Any

_NUMBERS = {"i": "b", "U": "B", "I": "h", "l": "i", "L": "q", "d": "f", "D": "d"}
#: XGBoost's own markers for the unsigned arrays of its categories.
_NUMBERS.update({"u": "H", "m": "I", "M": "Q"})
_CONSTANTS = {"Z": None, "T": True, "F": False}


class Cursor:
    """Reads bytes in order, and raises EOFError before it sets memory aside for too many."""

    def __init__(self, data: bytes | bytearray, order: str) -> None:
        self._data, self._order = memoryview(data), order
        self._position = 0

    def peek(self, size: int = 1) -> bytes:
        return bytes(self._data[self._position : self._position + size])

    def take(self, size: int) -> memoryview:
        start, self._position = self._position, self._position + size
        if size < 0 or self._position > len(self._data):
            raise EOFError
        return self._data[start : self._position]

    def numbers(self, codes: str) -> tuple[Any, ...]:
        layout = self._order + codes
        return struct.unpack(layout, self.take(struct.calcsize(layout)))

    def array(self, dtype: Any, count: int) -> Any:
        import numpy

        dtype = numpy.dtype(dtype).newbyteorder(self._order)
        return numpy.frombuffer(self.take(count * dtype.itemsize), dtype)


def loads(data: bytes | bytearray) -> Any:
    """Typed arrays come as numpy arrays."""
    cursor = Cursor(data, ">")
    return _value(cursor, _marker(cursor))


def _marker(cursor: Cursor) -> str:
    return chr(cursor.take(1)[0])


def _length(cursor: Cursor) -> int:
    return int(cursor.numbers(_NUMBERS[_marker(cursor)])[0])


def _text(cursor: Cursor) -> str:
    return str(cursor.take(_length(cursor)), "utf-8")


def _skip(cursor: Cursor, marker: bytes) -> bool:
    return cursor.peek() == marker and bool(cursor.take(1))


def _value(cursor: Cursor, marker: str) -> Any:
    if marker in _NUMBERS:
        return cursor.numbers(_NUMBERS[marker])[0]
    if marker == "S":
        return _text(cursor)
    if marker == "[":
        return _array(cursor)
    if marker == "{":
        found = {}
        while not _skip(cursor, b"}"):
            key = _text(cursor)
            found[key] = _value(cursor, _marker(cursor))
        return found
    return _CONSTANTS[marker]


def _array(cursor: Cursor) -> Any:
    if _skip(cursor, b"$"):
        code = _NUMBERS[_marker(cursor)]
        cursor.take(1)  # "#"
        return cursor.array(code, _length(cursor))
    if _skip(cursor, b"#"):
        return [_value(cursor, _marker(cursor)) for _ in range(_length(cursor))]
    found = []
    while not _skip(cursor, b"]"):
        found.append(_value(cursor, _marker(cursor)))
    return found
