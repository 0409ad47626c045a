"""A folder of golden models, and its manifest of checksums."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec
from packaging.version import VERSION_PATTERN, Version

from crossload.errors import BadInput, NewerFormat
from crossload.golden import case_sources
from crossload.storage import display
from crossload.storage.writing import write_atomically

_VERSION = re.compile(
    rf"(?=\d)(?P<whole>{VERSION_PATTERN})(?![a-z])|\d+", re.VERBOSE | re.IGNORECASE
)


def by_version(name: str) -> list[tuple[str, Version]]:
    """lib_1.9 comes before lib_1.10rc1, and that before lib_1.10."""
    key, position = [], 0
    for found in _VERSION.finditer(name):
        key.append((name[position : found.start()], Version(found[0])))
        position = found.end()
    return [*key, (name[position:], Version("0"))]


FORMAT = 2
MANIFEST_FILE = "manifest.json"
#: Where a folder is put together before it takes its place; git is told to ignore it.
STAGING_FOLDER = ".staging"
LFS_POINTER = b"version https://git-lfs"


class FileRecord(msgspec.Struct):
    size: int
    sha256: str


class Source(msgspec.Struct, omit_defaults=True):
    """A package that came from a path or a URL, so that no index can be asked for it."""

    #: A digest of the files that it installed.
    content: str
    commit: str = ""
    #: As in the matrix.
    path: str = ""
    #: Then the digest is of its whole folder.
    editable: bool = False


class Provenance(msgspec.Struct, omit_defaults=True):
    """An environment at one time. For an imported file, what is not known is empty."""

    date: str
    crossload: str
    python: str
    platform: str
    packages: dict[str, str]
    variables: dict[str, str] = {}
    #: "t" for a free-threaded Python, or "pypy".
    flavor: str = ""
    #: Of the working tree, and whether that had changes besides.
    commit: str = ""
    dirty: bool = False
    sources: dict[str, Source] = {}


class Description(msgspec.Struct, omit_defaults=True):
    """How a model's snapshot came about."""

    #: What was described: the model before it was saved, the file after a load, or another model
    #: that `build` made.
    reference: Literal["original", "load", "build"]
    #: Where: the environment's name, and its place in the manifest's `provenance`.
    environment: str
    provenance: int
    #: By which case: a digest of its code, the file that keeps that code, and its place in there.
    definition: str
    sources: str
    module: str
    class_name: str
    variant: str | None = None


class GoldenModel(msgspec.Struct, omit_defaults=True):
    #: Its place in the manifest's `provenance`: a case added later may have met other packages.
    provenance: int
    holds_bytecode: bool
    files: dict[str, FileRecord]
    #: Format 1 has none.
    description: Description | None = None


class Manifest(msgspec.Struct, kw_only=True):
    format: int = FORMAT
    #: The environment that wrote it; empty for imported files. For a library's own tree, the
    #: folder has another name.
    environment: str
    #: For imported files: the environments before this one in the matrix are too old to load them.
    oldest_reader: str = ""
    provenance: list[Provenance] = []
    cases: dict[str, GoldenModel] = {}

    @property
    def is_imported(self) -> bool:
        return not self.environment

    @property
    def sources(self) -> set[str]:
        """The files that keep the cases which described its models."""
        return {model.description.sources for model in self.cases.values() if model.description}

    def place_of(self, provenance: Provenance) -> int:
        if provenance not in self.provenance:
            self.provenance.append(provenance)
        return self.provenance.index(provenance)

    def drop_unused_provenance(self) -> None:
        """Writers come first, since reports describe a folder by its first entry."""
        models = self.cases.values()
        users: list[GoldenModel | Description] = [*models]
        users += [model.description for model in models if model.description]
        used = list(dict.fromkeys(user.provenance for user in users))
        self.provenance = [self.provenance[place] for place in used]
        for user in users:
            user.provenance = used.index(user.provenance)

    def write(self, folder: Path) -> None:
        text = msgspec.json.format(msgspec.json.encode(self), indent=1)
        write_atomically(folder / MANIFEST_FILE, text + b"\n")


@dataclass(frozen=True)
class GoldenFolder:
    name: str
    path: Path
    manifest: Manifest

    @property
    def size(self) -> int:
        return size_of(self.path, self.manifest)


def size_of(folder: Path, manifest: Manifest) -> int:
    """What counts against the budget: all but the manifest."""
    kept = sum(path.stat().st_size for path in folder.glob(case_sources.PATTERN))
    return kept + sum(f.size for model in manifest.cases.values() for f in model.files.values())


class _ManifestHeader(msgspec.Struct):
    format: int


def folders_in(root: Path) -> dict[str, Path]:
    found = {p.name: p for p in sorted(root.glob("*")) if p.is_dir() and not p.name.startswith(".")}
    # An add that was killed between its two renames left the folder, whole, in the staging area.
    for moved in (root / STAGING_FOLDER).glob("*.old"):
        if (moved / MANIFEST_FILE).is_file():
            found.setdefault(moved.stem, moved)
    return {name: found[name] for name in sorted(found, key=by_version)}


def read_all(root: Path) -> list[GoldenFolder]:
    return [
        GoldenFolder(name, path, read_manifest(path)) for name, path in folders_in(root).items()
    ]


def read_folder(root: Path, name: str) -> GoldenFolder | None:
    path = folders_in(root).get(name)
    return GoldenFolder(name, path, read_manifest(path)) if path else None


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST_FILE
    restore = "Restore it from version control."
    if not path.is_file():
        raise BadInput(f"{display(path)}: is missing.", f"{restore} Or move that folder elsewhere.")
    data = path.read_bytes().removeprefix(b"\xef\xbb\xbf")
    if data.startswith(LFS_POINTER):
        raise BadInput(f"{display(path)}: is a Git LFS pointer.", "Run `git lfs pull`.")
    try:
        NewerFormat.check(
            display(path), msgspec.json.decode(data, type=_ManifestHeader).format, FORMAT
        )
        manifest = msgspec.json.decode(data, type=Manifest)
    except (msgspec.MsgspecError, UnicodeDecodeError) as error:
        raise BadInput(f"{display(path)}: is damaged ({error}).", restore) from None
    for case, model in manifest.cases.items():
        places = {model.provenance, (model.description or model).provenance}
        if not places <= {*range(len(manifest.provenance))} or not model.files:
            raise BadInput(f"{display(path)}: is damaged (the entry of {case}).", restore)
    return manifest
