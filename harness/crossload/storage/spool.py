"""A list that is kept on disk, so that its length costs next to no memory."""

import array
import os
import tempfile
import weakref
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Generic, TypeVar

import msgspec

T = TypeVar("T")


class Spool(Sequence[T], Generic[T]):
    """Each item that is read is a new copy."""

    def __init__(self, kind: type[T], folder: Path) -> None:
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._decode = msgspec.msgpack.Decoder(kind).decode
        self._ends = array.array("Q", [0])

    def extend(self, items: Iterable[T]) -> None:
        self._file.seek(0, os.SEEK_END)
        for item in items:
            self._ends.append(self._ends[-1] + self._file.write(msgspec.msgpack.encode(item)))

    def __len__(self) -> int:
        return len(self._ends) - 1

    def __getitem__(self, at: Any) -> Any:
        if isinstance(at, slice):
            return [self[one] for one in range(len(self))[at]]
        at = range(len(self))[at]
        self._file.seek(self._ends[at])
        return self._decode(self._file.read(self._ends[at + 1] - self._ends[at]))
