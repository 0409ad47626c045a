"""Reading a snapshot that a worker wrote."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from crossload.errors import NewerFormat
from crossload.portable.snapshot import FORMAT, SNAPSHOT_FILE, TENSORS_FILE
from crossload.storage import display

_CHUNK = 4 << 20


class Tensor(msgspec.Struct):
    name: str
    library: str
    dtype: str
    shape: list[int]
    offset: int
    size: int
    #: An earlier tensor that is the very same memory.
    alias: str | None = None

    def __str__(self) -> str:
        return f"{self.dtype}{self.shape}"


class Rules(msgspec.Struct):
    rtol: float = 0
    atol: float = 0
    renames: dict[str, str] = {}
    reset_fields: list[str] = []
    changed_fields: list[str] = []
    compares_movement: bool = True
    #: Only the library's own loader has stored fields to show.
    is_native: bool = True
    weights_only: bool = False


class Resumed(msgspec.Struct):
    moved: list[str]
    not_finite: list[str]


class Snapshot(msgspec.Struct):
    """A part is None where the job never got that far."""

    format: int
    rules: Rules = msgspec.field(default_factory=Rules)
    parameters: list[Tensor] | None = None
    fields: dict[str, Any] | None = None
    stored: dict[str, Any] | None = None
    defaults: dict[str, Any] = {}
    outputs: list[Tensor] | None = None
    resume: Resumed | None = None
    #: Parameters that the file lists more than once.
    repeated: list[str] = []
    file: str = ""
    remembered: dict[str, Any] = {}
    folder: str = ""

    def chunks(self, tensor: Tensor) -> Iterator[bytes]:
        """A tensor's bytes, a few megabytes at a time, so that a model's size costs no memory."""
        path = Path(self.folder, TENSORS_FILE)
        with path.open("rb") as file:
            file.seek(tensor.offset)
            for start in range(0, tensor.size, _CHUNK):
                wanted = min(_CHUNK, tensor.size - start)
                chunk = file.read(wanted)
                if len(chunk) != wanted:
                    raise OSError(f"{path} ends in the middle of {tensor.name}")
                yield chunk


def read_snapshot(folder: Path) -> Snapshot:
    path = folder / SNAPSHOT_FILE
    if not path.exists():
        return Snapshot(FORMAT, folder=str(folder))
    snapshot = msgspec.json.decode(path.read_bytes(), type=Snapshot)
    NewerFormat.check(display(path), snapshot.format, FORMAT)
    snapshot.folder = str(folder)
    return snapshot
