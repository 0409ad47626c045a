"""Read a snapshot that a worker wrote."""

import json
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

import msgspec

from crossload.errors import NewerFormat
from crossload.portable.protocol import Change
from crossload.portable.snapshot.writer import FORMAT, SNAPSHOT_FILE, TENSORS_FILE
from crossload.storage import display

_CHUNK = 4 << 20
#: A backslash, a surrogate pair, or a lone surrogate, which msgspec refuses even in a name.
_ESCAPE = re.compile(rb"\\(?:\\|ud[89ab]..\\ud[c-f]..|(ud[89a-f]..))")


class Tensor(msgspec.Struct):
    name: str
    library: str
    dtype: str
    shape: list[int]
    offset: int
    size: int
    #: An earlier tensor that is the very same memory.
    alias: str | None = None
    #: Its subclass and sparse layout.
    form: str = ""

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
    #: Parameters that only rounding error moves, if anything does. Format 1 did not record them.
    by_chance: list[str] = []


class Snapshot(msgspec.Struct):
    """A part is None if the job failed before reaching it."""

    format: int
    #: The optional methods that the case had: "outputs", "resume", "stored_fields".
    described: list[str] = []
    #: `{what: reason}`, as the case or its adapter gave it.
    unchecked: dict[str, str] = {}
    inputs: Any = None
    inputs_source: Literal["generated", "case", "given", "recorded"] = "recorded"
    rules: Rules = msgspec.field(default_factory=Rules)
    parameters: list[Tensor] | None = None
    fields: dict[str, Any] | None = None
    #: The attributes of parameters that are instances of an array subclass.
    attributes: dict[str, Any] = {}
    #: The fields that came from `Case.components`, and whether their owner's class uses them.
    internal: dict[str, bool] = {}
    stored: dict[str, Any] | None = None
    defaults: dict[str, Any] = {}
    outputs: list[Tensor] | None = None
    #: Outputs that a changed case could compute only from new inputs, and not from the stored ones.
    outputs_on_other_inputs: list[str] = []
    #: `{name: reason}` for the outputs that the case says this reader cannot repeat.
    skipped_outputs: dict[str, str] = {}
    resume: Resumed | None = None
    #: Parameters that the file lists more than once.
    repeated: list[str] = []
    #: What the loader, or the migration of the file, says that it changed.
    changes: list[Change] = []
    file: str = ""
    remembered: dict[str, Any] = {}
    folder: str = ""

    def chunks(self, tensor: Tensor) -> Iterator[bytes]:
        """Yield a tensor's bytes a few megabytes at a time, to keep memory use flat."""
        path = Path(self.folder, TENSORS_FILE)
        with path.open("rb") as file:
            file.seek(tensor.offset)
            for start in range(0, tensor.size, _CHUNK):
                wanted = min(_CHUNK, tensor.size - start)
                chunk = file.read(wanted)
                if len(chunk) != wanted:
                    raise OSError(f"{path} ends in the middle of {tensor.name}")
                yield chunk


def _spell_out(escape: re.Match[bytes]) -> bytes:
    return b"\\" + escape[0] if escape[1] else escape[0]


def read_snapshot(folder: Path) -> Snapshot:
    path = folder / SNAPSHOT_FILE
    if not path.exists():
        return Snapshot(FORMAT, folder=str(folder))
    snapshot = msgspec.json.decode(_ESCAPE.sub(_spell_out, path.read_bytes()), type=Snapshot)
    NewerFormat.check(display(path), snapshot.format, FORMAT)
    snapshot.folder = str(folder)
    return snapshot


def copy_snapshot(
    source: Path, target: Path, *, file: str, unchecked: dict[str, str] | None = None
) -> None:
    """Copy a snapshot to stand beside another file of the same model."""
    shutil.copyfile(source / TENSORS_FILE, target / TENSORS_FILE)
    parts = json.loads((source / SNAPSHOT_FILE).read_bytes())
    if unchecked:
        parts["unchecked"] = {**parts["unchecked"], **unchecked}
    text = json.dumps({**parts, "file": file}, separators=(",", ":"))
    (target / SNAPSHOT_FILE).write_bytes(text.encode() + b"\n")
