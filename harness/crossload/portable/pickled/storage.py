"""Load and write a pickle as its users do: with pickle or joblib, compressed or not."""

from __future__ import annotations

import contextlib
import importlib
import pickle
import pickletools
import shutil
import struct
import tempfile
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, NamedTuple

from crossload.portable.formats import compression

if TYPE_CHECKING:
    from crossload.portable.formats.saved import SavedFile

_LARGE = 32 << 20


class PickleFormat(NamedTuple):
    #: The module whose `dump` wrote it.
    serializer: str
    compression: str = ""

    @classmethod
    def of(cls, file: SavedFile) -> PickleFormat:
        serializer = file.joblib_module.rpartition(".")[0] or file.container
        if not serializer:
            named = {name.module.partition(".")[0] for name in file.names()}
            serializer = next((name for name in ("cloudpickle", "dill") if name in named), "pickle")
        return cls(serializer, file.compression)

    @classmethod
    def at(cls, path: Path) -> PickleFormat:
        from crossload.portable.formats.saved import open_saved

        with open_saved(path) as file:
            return cls.of(file)

    @property
    def is_joblib(self) -> bool:
        return self.serializer.endswith("joblib")

    @property
    def requires(self) -> set[str]:
        """The packages that loading it takes, whatever it holds."""
        serializer = "joblib" if self.is_joblib else self.serializer
        return {serializer, self.compression} & {"joblib", "dill", "lz4"}

    def load(self, path: Path, *, is_writer: bool = False) -> Any:
        if self.is_joblib:
            with path.open("rb") as file:
                return self._joblib(is_writer).load(file)
        with self._open(path, "rb") as file:
            # No environment has Python 2, so one with Python 3 stands in for that writer.
            module = importlib.import_module("dill" if self.serializer == "dill" else "pickle")
            return module.load(file, encoding="latin1" if is_writer else "ASCII")

    def dump(self, value: Any, path: Path) -> None:
        protocol = pickle.HIGHEST_PROTOCOL  # 5 writes an array without copying it
        if self.is_joblib:
            compress = (self.compression, 3) if self.compression else 0
            with path.open("wb") as file:
                self._joblib(False).dump(value, file, compress=compress, protocol=protocol)
            return
        with tempfile.TemporaryFile(dir=path.parent) as whole, self._open(path, "wb") as file:
            importlib.import_module(self.serializer).dump(value, whole, protocol)
            is_large = whole.tell() > _LARGE
            whole.seek(0)
            (_copy_without_unused_memo if is_large else shutil.copyfileobj)(whole, file)

    def _joblib(self, is_writer: bool) -> Any:
        if is_writer:  # it may have used the copy of joblib inside another package
            with contextlib.suppress(ImportError):
                return importlib.import_module(self.serializer)
        return importlib.import_module("joblib")

    def _open(self, path: Path, mode: str) -> IO[bytes]:
        file: IO[bytes] = compression.module_for(self.compression or "io").open(str(path), mode)
        return file


def _copy_without_unused_memo(source: IO[bytes], target: IO[bytes]) -> None:
    """A load keeps all that a pickle memoizes, and so would hold each tree's arrays twice.

    `pickletools.optimize` does the same, but with several copies of the file in memory.
    """
    used = {index for op, index, _ in pickletools.genops(source) if op.name.endswith("GET")}
    source.seek(0)
    count = 0
    for op, _, start in pickletools.genops(source):
        if op.name == "MEMOIZE":
            if count in used:
                target.write(pickle.LONG_BINPUT + struct.pack("<I", count))
            count += 1
        elif op.name != "FRAME":  # frames are optional, and their lengths would be wrong
            end = source.tell()
            target.write(source.read(end - source.seek(start or 0)))
