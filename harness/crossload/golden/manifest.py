"""A folder of golden models, and the manifest that vouches for it."""

from dataclasses import dataclass
from pathlib import Path

import msgspec

from crossload.errors import BadInput, NewerFormat
from crossload.storage import display, write_atomically

FORMAT = 1
MANIFEST_FILE = "manifest.json"
#: Where a folder is put together before it takes its place; git is told to ignore it.
STAGING_FOLDER = ".staging"
LFS_POINTER = b"version https://git-lfs"


class FileRecord(msgspec.Struct):
    size: int
    sha256: str


class Provenance(msgspec.Struct):
    date: str
    crossload: str
    python: str
    platform: str
    packages: dict[str, str]


class GoldenModel(msgspec.Struct):
    #: Its place in the manifest's `provenance`: a case added later may have met other packages.
    provenance: int
    holds_bytecode: bool
    files: dict[str, FileRecord]


class Manifest(msgspec.Struct, kw_only=True):
    format: int = FORMAT
    #: The environment that wrote it. For a library's own tree, the folder has another name.
    environment: str
    provenance: list[Provenance] = []
    cases: dict[str, GoldenModel] = {}

    def write(self, folder: Path) -> None:
        text = msgspec.json.format(msgspec.json.encode(self), indent=1)
        write_atomically(folder / MANIFEST_FILE, text + b"\n")


@dataclass(frozen=True)
class GoldenFolder:
    name: str
    path: Path
    manifest: Manifest


class _Header(msgspec.Struct):
    format: int


def folders_in(root: Path) -> dict[str, Path]:
    found = {p.name: p for p in sorted(root.glob("*")) if p.is_dir() and not p.name.startswith(".")}
    # An add that was killed between its two renames left the folder, whole, in the staging area.
    for moved in (root / STAGING_FOLDER).glob("*.old"):
        found.setdefault(moved.stem, moved)
    return found


def read_all(root: Path) -> list[GoldenFolder]:
    return [
        GoldenFolder(name, path, read_manifest(path)) for name, path in folders_in(root).items()
    ]


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST_FILE
    restore = "Restore it from version control."
    if not path.is_file():
        raise BadInput(f"{display(path)}: is missing.", f"{restore} Or move that folder elsewhere.")
    data = path.read_bytes().removeprefix(b"\xef\xbb\xbf")
    if data.startswith(LFS_POINTER):
        raise BadInput(f"{display(path)}: is a Git LFS pointer.", "Run `git lfs pull`.")
    try:
        NewerFormat.check(display(path), msgspec.json.decode(data, type=_Header).format, FORMAT)
        manifest = msgspec.json.decode(data, type=Manifest)
    except (msgspec.MsgspecError, UnicodeDecodeError) as error:
        raise BadInput(f"{display(path)}: is damaged ({error}).", restore) from None
    for case, model in manifest.cases.items():
        if model.provenance not in range(len(manifest.provenance)) or not model.files:
            raise BadInput(f"{display(path)}: is damaged (the entry of {case}).", restore)
    return manifest
