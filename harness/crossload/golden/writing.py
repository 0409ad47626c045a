"""Write saved models into a golden folder, atomically."""

import contextlib
import getpass
import os
import shutil
from collections.abc import Collection, Container, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from crossload.errors import BadInput, suggest
from crossload.golden import case_sources
from crossload.golden.content_search import find, holds_bytecode
from crossload.golden.manifest import (
    FORMAT,
    MANIFEST_FILE,
    STAGING_FOLDER,
    Description,
    FileRecord,
    GoldenFolder,
    GoldenModel,
    Manifest,
    Provenance,
    folders_in,
    read_all,
    read_manifest,
)
from crossload.golden.verify import LEFT_BY_FILE_MANAGERS, WITHIN_BUDGET, over_budget
from crossload.portable.protocol import MODEL_FOLDER
from crossload.storage import display, file_digest, files_below, named_files_below, read_text
from crossload.storage.own_folders import make_own_folder, remove_own_folder
from crossload.storage.permissions import keep_access, limit_access
from crossload.storage.writing import (
    copy_folder,
    create_if_missing,
    edit_text,
    staged,
    write_atomically,
)

_NO_FILTER = "# Nor may a rule for Git LFS put a pointer in a file's place.\n* -filter\n"
_GIT_FILES = {
    ".gitattributes": (
        "# Checksums cover every byte: git must not convert line ends.\n* -text\n*/*/** -diff\n"
        + _NO_FILTER
    ),
    ".gitignore": (
        "# Whatever the project ignores elsewhere, such as *.pkl, belongs here.\n"
        f"!*\n/{STAGING_FOLDER}/\n.DS_Store\n"
    ),
}
#: Names of accounts that are everyday words too, and say nothing about a person.
_ANONYMOUS_USERS = ("root", "user", "admin", "runner", "build", "test", "python", "default")


@dataclass(frozen=True)
class NewModel:
    case: str
    folder: Path
    writer: Provenance
    #: Its `provenance` and `sources` are filled in from `describer` and the cases folder.
    description: Description
    describer: Provenance
    #: The user's files that it is a copy of.
    originals: tuple[Path, ...] = ()


@dataclass(frozen=True)
class Destination:
    """Where golden models are put, and the cases that described them."""

    root: Path
    #: From `case_sources.pack`.
    sources: bytes
    budget: int | None


def refuse_private_text(
    case: str, files: Iterable[Path], private_folders: Iterable[str | Path]
) -> None:
    needles = {
        str(folder) for folder in (*private_folders, Path.home()) if len(Path(folder).parts) > 1
    }
    with contextlib.suppress(OSError, KeyError):
        if len(user := getpass.getuser()) > 3 and user not in _ANONYMOUS_USERS:
            needles.add(user)
    for file in sorted(files):
        if found := find(file, tuple(map(os.fsencode, sorted(needles, key=len, reverse=True)))):
            raise BadInput(
                f"{case}: its {file.name} holds {os.fsdecode(found)!r}, which is private to "
                "this machine and would be committed. It was not written.",
                "Keep paths and names out of the model, or pass --keep-paths.",
            )


def put(
    into: Destination, name: str, environment: str, models: list[NewModel], oldest_reader: str = ""
) -> None:
    """The caller holds the lock on the root."""
    root = into.root
    check_budget(into, name, models)
    for file, content in _GIT_FILES.items():
        create_if_missing(root / file, content)
    rules = read_text(root / ".gitattributes")
    if rules + _NO_FILTER == _GIT_FILES[".gitattributes"]:  # crossload's own, without that rule
        edit_text(root / ".gitattributes", rules, rules + _NO_FILTER)
    with edited(root, name, environment) as (new, manifest):
        manifest.format = FORMAT
        manifest.oldest_reader = oldest_reader or manifest.oldest_reader
        sources = case_sources.name_of(into.sources)
        write_atomically(new / sources, into.sources)
        for model in models:
            files = {name: _record(Path(path)) for name, path in named_files_below(model.folder)}
            _replace_files(model, files, new / model.case, root / name / model.case, manifest)
            writer, describer = map(manifest.place_of, (model.writer, model.describer))
            description = replace(model.description, provenance=describer, sources=sources)
            bytecode = holds_bytecode(model.folder / MODEL_FOLDER)
            manifest.cases[model.case] = GoldenModel(writer, bytecode, files, description)


def _replace_files(
    model: NewModel, names: Collection[str], copy: Path, target: Path, manifest: Manifest
) -> None:
    """In `copy`, which will become `target`."""
    earlier = manifest.cases.get(model.case)
    if earlier:
        remove_model(copy, earlier)
    originals = [*model.originals, *(target / name for name in (earlier.files if earlier else ()))]
    for name in names:
        path = copy / name
        if os.path.lexists(path) or any(
            (copy / folder).is_symlink() or (copy / folder).is_file()
            for folder in Path(name).parents
        ):
            raise BadInput(
                f"{display(target / name)}: would replace a file that the manifest does not list. "
                "Nothing was written.",
                "Move that file out of the golden folder.",
            )
    with staged(copy) as new:
        copy_folder(model.folder, new)
        limit_access(new, target, originals)
        for name in names:
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            (new / name).rename(copy / name)


def remove_model(folder: Path, model: GoldenModel) -> None:
    """From a copy that `edited` made. Files that the manifest does not list stay."""
    for name, path in list(named_files_below(folder)):
        if name in model.files or os.path.basename(path) in LEFT_BY_FILE_MANAGERS:
            os.unlink(path)
    for parent in sorted({p for name in model.files for p in Path(name).parents}, reverse=True):
        with contextlib.suppress(OSError):
            (folder / parent).rmdir()


def check_budget(into: Destination, name: str, models: list[NewModel]) -> None:
    found = folders_in(into.root).get(name)
    staying = read_manifest(found).cases if found else {}
    sizes = {case: sum(f.size for f in model.files.values()) for case, model in staying.items()}
    for model in models:
        staying.pop(model.case, None)
        sizes[model.case] = sum(path.stat().st_size for path in files_below(model.folder))
    kept = {m.description.sources for m in staying.values() if m.description}
    kept.discard(case_sources.name_of(into.sources))
    paths = [into.root / name / file for file in kept]
    sources = len(into.sources) + sum(path.stat().st_size for path in paths if path.exists())
    if over := over_budget(into.root / name, sources + sum(sizes.values()), into.budget):
        largest = sorted(sizes, key=sizes.__getitem__, reverse=True)[:3]
        listed = ", ".join(f"{case} ({sizes[case]:,})" for case in largest)
        raise BadInput(f"{over} The largest: {listed}. It was not written.", WITHIN_BUDGET)


@contextlib.contextmanager
def edited(root: Path, name: str, environment: str) -> Iterator[tuple[Path, Manifest]]:
    """A copy of a folder and its manifest, which take its place if the block succeeds."""
    _tidy(root)
    target, staging = root / name, root / STAGING_FOLDER
    new, old = staging / f"{name}.new", staging / f"{name}.old"
    make_own_folder(staging, "Move it out of the golden folder.")
    try:
        manifest = read_manifest(target) if target.exists() else Manifest(environment=environment)
        if target.exists():
            listed = [Path(case, f) for case, model in manifest.cases.items() for f in model.files]
            listed.append(Path(MANIFEST_FILE))
            _duplicate(target, new, {target / p for path in listed for p in (path, *path.parents)})
        sources_before = manifest.sources
        yield new, manifest
        manifest.cases = dict(sorted(manifest.cases.items()))
        manifest.drop_unused_provenance()
        for path in new.glob(case_sources.PATTERN):
            if path.name in sources_before - manifest.sources:
                path.unlink()
        manifest.write(new)
        if target.exists():
            target.rename(old)
        new.rename(target)
        if not manifest.cases and os.listdir(target) == [MANIFEST_FILE]:
            shutil.rmtree(old, ignore_errors=True)
            target.rename(new)
    finally:
        _tidy(root)


def _duplicate(source: Path, copy: Path, own: Container[Path]) -> None:
    """With modes and times. A link stays a link, unless it leads to one of the `own` files."""
    if source.is_dir() and (source in own or not source.is_symlink()):
        copy.mkdir()
        for child in source.iterdir():
            _duplicate(child, copy / child.name, own)
        copy.chmod(source.stat().st_mode | 0o700)
    else:
        shutil.copyfile(source, copy, follow_symlinks=source in own and source.exists())
        if not copy.is_symlink():
            keep_access(copy, source)


def _record(path: Path) -> FileRecord:
    return FileRecord(path.stat().st_size, file_digest(path))


def _tidy(root: Path) -> None:
    for name, path in folders_in(root).items():
        if path != root / name:
            path.rename(root / name)
    remove_own_folder(root / STAGING_FOLDER)
    with contextlib.suppress(OSError):
        (root / STAGING_FOLDER).rmdir()


def rename(root: Path, old: str, new: str) -> list[str]:
    """Return the names of the folders that changed. No model's bytes do."""
    folders = _holding(root, old, ())
    for folder in folders:
        if new in folder.manifest.cases:
            raise BadInput(
                f"{display(folder.path)}: already has a model of {new}. Nothing was renamed.",
                f"Keep one of the two: `crossload golden remove {new} --from {folder.name}`.",
            )
        if _model_in(folder.path, old) and _model_in(folder.path, new):
            raise BadInput(
                f"{display(folder.path / new)}: exists already. Nothing was renamed.",
                "Move it out of the golden folder.",
            )
    for folder in folders:
        with edited(root, folder.name, folder.manifest.environment) as (copy, manifest):
            if path := _model_in(copy, old):
                path.rename(copy / new)
            manifest.cases[new] = manifest.cases.pop(old)
    return [folder.name for folder in folders]


def remove(root: Path, case: str, names: Collection[str]) -> list[str]:
    """From the folders with these names, or else from all. Return the names of those changed."""
    folders = _holding(root, case, names)
    for folder in folders:
        with edited(root, folder.name, folder.manifest.environment) as (copy, manifest):
            model = manifest.cases.pop(case)
            if path := _model_in(copy, case):
                remove_model(path, model)
    return [folder.name for folder in folders]


def _model_in(folder: Path, case: str) -> Path | None:
    """None where it was already moved or deleted by hand."""
    return next((path for path in folder.iterdir() if path.name == case), None)


def _holding(root: Path, case: str, names: Collection[str]) -> list[GoldenFolder]:
    folders = read_all(root)
    found = {folder.name: folder for folder in folders if case in folder.manifest.cases}
    if not found:
        cases = (name for folder in folders for name in folder.manifest.cases)
        raise BadInput(f"{display(root)}: has no golden model of {case!r}.", suggest(case, cases))
    for name in set(names) - found.keys():
        raise BadInput(
            f"{display(root / name)}: has no golden model of {case!r}.", suggest(name, found)
        )
    return [folder for name, folder in found.items() if not names or name in names]
