"""Find a model's record, hold it against the model's bytes, and make it a reference."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

import msgspec

from crossload.commands.records.file import (
    BadRecord,
    Record,
    RecordedModel,
    files_of,
    find_record,
    read_record,
    sha256_of,
)
from crossload.errors import NewerFormat
from crossload.portable.snapshot.writer import TENSORS_FILE
from crossload.running.saving import SavedModel
from crossload.storage import digest, display, file_digest
from crossload.verdicts.snapshots import Snapshot, read_snapshot

#: The user's rows in a record, by whether they are an array.
ROWS_FILES = {False: "rows.json", True: "rows.npy"}


@dataclass(frozen=True, slots=True)
class ModelRecord:
    """One model's part of a record of its very bytes."""

    path: Path
    whole: Record
    number: int

    @property
    def facts(self) -> RecordedModel:
        return self.whole.models[self.number]

    @property
    def writer(self) -> str:
        """A name for the environment that made it."""
        return f"record_{digest(self.whole.versions)[:8]}"

    def unpack(self, scratch: Path) -> SavedModel:
        """Write its snapshot to a new folder there. Raise `BadRecord` if it is not whole."""
        whole, every = read_record(self.path, with_files=True)
        files, folder = files_of(self.number, every), Path(tempfile.mkdtemp(dir=scratch))
        try:
            for name, data in files.items():
                if "/" in name:
                    (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_bytes(data)
            snapshot = read_snapshot(folder)
        except NewerFormat:
            raise BadRecord("a newer crossload wrote its record", "Upgrade crossload.") from None
        except (msgspec.MsgspecError, ValueError, KeyError, TypeError, IsADirectoryError):
            snapshot = None
        if not (snapshot and whole == self.whole and _is_whole(snapshot, files)):
            raise BadRecord(f"its record {display(self.path)} is incomplete", "Restore it.")
        content = digest(file_digest(self.path), self.number)
        saved = SavedModel.of(folder, content, self.facts.holds_bytecode, whole.versions)
        saved.runs = sorted({*snapshot.code.distributions, *snapshot.code.bases})
        saved.has_given_rows, saved.is_record = snapshot.inputs_source == "given", True
        return saved


def _is_whole(snapshot: Snapshot, files: dict[str, bytes]) -> bool:
    if None in (snapshot.condensed, snapshot.parameters, snapshot.fields, snapshot.outputs):
        return False
    end = max((one.offset + one.size for one in snapshot.outputs or ()), default=0)
    is_name = snapshot.file.startswith("model") and Path(snapshot.file).name == snapshot.file
    return is_name and TENSORS_FILE in files and end <= len(files[TENSORS_FILE])


def rows_in(saved: SavedModel) -> Path | None:
    """The user's rows in an unpacked record."""
    return next(filter(Path.exists, (Path(saved.folder, n) for n in ROWS_FILES.values())), None)


def record_of(model: Path, sha256: str, archive: Path | None, member: str) -> ModelRecord | None:
    """Raise `BadRecord` if there is one, and it is no evidence for these bytes."""
    if archive and (path := find_record(archive)):
        sha256 = sha256_of(archive)
    elif path := find_record(model):
        member = ""
    else:
        return None
    whole, _ = read_record(path)
    if whole.sha256 != sha256:
        raise BadRecord(f"its record, of {whole.date[:10]}, is of other bytes")
    members = [one.member for one in whole.models]
    if member not in members:
        raise BadRecord("the record of its archive leaves it out", "Record the whole archive.")
    return ModelRecord(path, whole, members.index(member))
