"""Read a snapshot that a worker wrote."""

import json
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

import msgspec

from crossload.errors import NewerFormat
from crossload.portable.protocol import Change, Gap, StateChange
from crossload.portable.snapshot.old_formats import converted, read_parts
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
    #: Its subclass and sparse layout. None if that was not recorded.
    form: str | None = ""
    #: For an output: the labels of its columns, or the floats taken out of a nested one.
    part: Literal["", "labels", "floats"] = ""
    #: For an output that is not on the main inputs: where its own came from.
    rows: Literal["", "generated", "recorded", "call"] = ""
    #: Of its bytes, which are then not stored.
    digest: str = ""

    @property
    def title(self) -> str:
        """As a result names it."""
        name = f"{self.name} ({self.part})" if self.part else self.name
        return name if self.rows in ("", "call") else f"{name} on {self.rows} rows"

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
    #: For a migrated copy: patterns of the only warnings with which it may load.
    allowed_warnings: list[str] | None = None


class Resumed(msgspec.Struct):
    moved: list[str]
    not_finite: list[str]
    #: Parameters that only rounding error moves, if anything does. None if they were not recorded.
    by_chance: list[str] | None = []


class OwnFunction(msgspec.Struct):
    """A function or a method of the user's that the model holds."""

    name: str
    #: A digest of its source with that of its helpers.
    source: str
    #: Digests of its file's path, and of what the folder on `sys.path` that has it holds.
    places: list[str]
    is_bytecode: bool
    ran_on: Literal["", "generated", "given"]


class Code(msgspec.Struct):
    """The model's code that no plugin knows."""

    #: Those that such code belongs to, or that it calls.
    distributions: list[str] = []
    #: The plugins' distributions whose classes it derives from, which a pickle does not name.
    bases: list[str] = []
    functions: list[OwnFunction] = []


class Used(msgspec.Struct):
    """What came of one use. It has `items` if it gave numbers or names."""

    error: str = ""
    shape: list[int] = []
    items: list[float | str] | None = None


class FurtherInputs(msgspec.Struct):
    source: str
    value: Any


class Snapshot(msgspec.Struct):
    """A part is None if the job failed before reaching it."""

    format: int
    #: The optional methods that the case had: "outputs", "resume", "stored_fields". None if they
    #: were not recorded, which leaves it unknown how the case has grown since.
    described: list[str] | None = None
    gaps: list[Gap] = []
    #: The models whose outputs must vary with the inputs: none for data, such as a state dict.
    #: None where the case wrote its own `outputs`, and so vouches for them.
    model_paths: list[str] | None = None
    #: Those of them that are constant by their own state.
    constant_paths: list[str] = []
    inputs: Any = None
    further_inputs: list[FurtherInputs] = []
    code: Code = msgspec.field(default_factory=Code)
    uses: dict[str, Used] | None = None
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
    resume: Resumed | None = None
    #: Parameters that the file lists more than once.
    repeated: list[str] = []
    #: What the loader, or the migration of the file, says that it changed.
    changes: list[Change] = []
    #: How the loaded model differs from a fresh fit of the reader.
    state: list[StateChange] = []
    #: For a record: how far it was condensed.
    condensed: int | None = None
    #: For a record: the columns of the user's rows that the model did not use.
    columns_left_out: list[str] = []
    #: Which of those the reader's model does use. None if that could not be tried.
    columns_now_read: list[str] | None = None
    file: str = ""
    remembered: dict[str, Any] = {}
    folder: str = ""

    def gaps_of(self, kind: str) -> list[Gap]:
        return [gap for gap in self.gaps if gap.kind == kind]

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


class _Format(msgspec.Struct):
    format: int


def _spell_out(escape: re.Match[bytes]) -> bytes:
    return b"\\" + escape[0] if escape[1] else escape[0]


def read_snapshot(folder: Path) -> Snapshot:
    path = folder / SNAPSHOT_FILE
    if not path.exists():
        return Snapshot(FORMAT, folder=str(folder))
    parts = msgspec.json.decode(_ESCAPE.sub(_spell_out, path.read_bytes()))
    NewerFormat.check(display(path), msgspec.convert(parts, _Format).format, FORMAT)
    return msgspec.convert({**converted(parts), "folder": str(folder)}, Snapshot)


def copy_snapshot(
    source: Path, target: Path, *, file: str, unchecked: dict[str, str] | None = None
) -> None:
    """Copy a snapshot to stand beside another file of the same model."""
    shutil.copyfile(source / TENSORS_FILE, target / TENSORS_FILE)
    parts = read_parts(source)
    parts["gaps"] += [vars(Gap(what, reason)) for what, reason in (unchecked or {}).items()]
    text = json.dumps({**parts, "file": file}, separators=(",", ":"))
    (target / SNAPSHOT_FILE).write_bytes(text.encode() + b"\n")
