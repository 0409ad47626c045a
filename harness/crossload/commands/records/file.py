"""The file `NAME.crossload`: a zip of JSON and raw arrays. docs/records.md gives the format."""

import hashlib
import io
import lzma
import os
import zipfile
import zlib
from collections.abc import Collection, Mapping
from pathlib import Path, PurePosixPath

import msgspec

from crossload.portable.errors import OverLimit, Unreadable
from crossload.portable.formats import limits, signatures
from crossload.storage import display, file_digest, named_files_below

FORMAT = 1
SUFFIX = ".crossload"
_INDEX = "record.json"
_RECORD_AGAIN = "run `crossload record` in the environment that saved it"
_DAMAGE = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, KeyError, RuntimeError)


class RecordedModel(msgspec.Struct, omit_defaults=True):
    #: Its path in the archive, if the file is one.
    member: str = ""
    #: How many of the user's rows it holds, how many there were, and the columns that it keeps.
    rows: int = 0
    rows_offered: int = 0
    columns: list[str] = []
    #: The columns that the model did not use; for an array, their places.
    left_out: list[str] = []
    #: Of all the rows that were offered, even if the model did not take them.
    rows_digest: str = ""
    calls: list[str] = []
    #: Those that were offered, and were meant for another model.
    other_calls: list[str] = []
    model_class: str = ""
    holds_bytecode: bool = False
    #: False where a migration needs more from the writer than the record could hold.
    has_export: bool = True


class Original(msgspec.Struct):
    """The file of which a model is the migrated copy."""

    sha256: str
    #: Each change, and the source of the steps that the user gave or that were found.
    steps: list[str]
    source: str = ""


class Record(msgspec.Struct, kw_only=True):
    format: int = FORMAT
    crossload: str
    date: str
    sha256: str
    platform: str
    python: str
    packages: dict[str, str]
    original: Original | None = None
    models: list[RecordedModel]

    @property
    def versions(self) -> dict[str, str]:
        return {**self.packages, "python": self.python}


class BadRecord(Unreadable):
    """Its text follows the name of the model."""

    next_step = f"If it was trained again, {_RECORD_AGAIN}."


class _Header(msgspec.Struct):
    format: int


def record_path(model: Path) -> Path:
    return model.with_name(model.name + SUFFIX)


def find_record(model: Path) -> Path | None:
    """Beside the model, or beside the file that it links to."""
    places = [model, *([model.resolve()] if model.is_symlink() else [])]
    return next(filter(os.path.lexists, map(record_path, places)), None)


def sha256_of(model: Path, members: Collection[str] = (), sides: Collection[Path] = ()) -> str:
    """For several files, it is that of the lines which `sha256sum` prints for them."""
    if not (sides or model.is_dir()):
        return file_digest(model)
    files = [("", str(model)), *((p.name.removeprefix(model.name), str(p)) for p in sides)]
    if model.is_dir():
        files = [
            (name, path)
            for name, path in named_files_below(model)
            if not name.endswith(SUFFIX) and (not members or name.partition("/")[0] in members)
        ]
    lines = "".join(f"{file_digest(path)}  {name}\n" for name, path in sorted(files))
    return hashlib.sha256(os.fsencode(lines)).hexdigest()


def packed(record: Record, files: Mapping[str, bytes], limit: int) -> bytes:
    """LZMA is slower to open, and so is used only where it takes that to stay within the limit."""
    index = msgspec.json.format(msgspec.json.encode(record), indent=1)
    for method in (zipfile.ZIP_DEFLATED, zipfile.ZIP_LZMA):
        with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
            for name, data in {_INDEX: index, **files}.items():
                entry = zipfile.ZipInfo(name)
                entry.external_attr = 0o600 << 16
                archive.writestr(entry, data, method)
        if content.tell() <= limit:
            break
    return content.getvalue()


def read_record(path: Path, with_files: bool = False) -> tuple[Record, dict[str, bytes]]:
    """Raise `BadRecord` unless it is whole."""
    its = f"its record {display(path)}"
    try:
        if not path.is_file():  # opening a pipe would block
            raise BadRecord(f"{its} is not a regular file", "Move it away.")
        with zipfile.ZipFile(path) as archive:
            limits.check_size(sum(entry.file_size for entry in archive.infolist()))
            index = archive.read(_INDEX)
            if (found := msgspec.json.decode(index, type=_Header).format) > FORMAT:
                problem = f"{its} has format {found}, and this crossload reads up to {FORMAT}"
                raise BadRecord(problem, "Upgrade crossload.")
            names = archive.namelist() if with_files else ()
            files = {name: archive.read(name) for name in names}
            return msgspec.json.decode(index, type=Record), files
    except OverLimit:
        raise BadRecord(f"{its} is too large to be one", "Restore it.") from None
    except OSError as error:
        problem = f"{its} cannot be read ({error.strerror or error})"
        raise BadRecord(problem, "Check its permissions.") from None
    except (*_DAMAGE, msgspec.MsgspecError, ValueError):
        with path.open("rb") as file:
            is_pointer = signatures.identify(signatures.head_of(file)) is signatures.LFS_POINTER
        if is_pointer:
            raise BadRecord(f"{its} is a Git LFS pointer", "Run `git lfs pull`.") from None
        advice = f"Restore it. Or delete it, and {_RECORD_AGAIN}."
        raise BadRecord(f"{its} is damaged, or is no record", advice) from None


def files_of(number: int, files: Mapping[str, bytes]) -> dict[str, bytes]:
    """Those of one of its models, by their paths in that one's folder."""
    paths = ((PurePosixPath(name).parts, data) for name, data in files.items())
    return {
        "/".join(parts[1:]): data
        for parts, data in paths
        if parts[:1] == (str(number),) and not any(set(part) & {*":\\"} for part in parts)
        if ".." not in parts and len(parts) > 1
    }
