"""Put a verified copy back among what surrounded its original: in its archive, or its folder."""

import filecmp
import os
import tempfile
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path, PurePosixPath

from crossload.commands.user_files import archives
from crossload.commands.user_files.discovery import FoundFile, FoundFiles
from crossload.commands.user_files.models import UserModel
from crossload.commands.user_files.output import Receipt, receipt_for, state_of, write_copy
from crossload.commands.user_files.pins import PIN_FILES
from crossload.commands.user_files.reading import Files
from crossload.progress import Progress
from crossload.results import OTHER_FILE, CellResult
from crossload.storage import display, named_files_below, path_digest


def write_archives(
    files: Files,
    results: Mapping[str, CellResult],
    staging: Callable[[], Path],
    into: Path,
    may_replace: Callable[[Path], bool],
    progress: Progress,
) -> None:
    """An archive is written only if every model in it has a copy. Those are in `staging`."""
    members: dict[FoundFile, list[UserModel | FoundFile]] = defaultdict(list)
    every: list[UserModel | FoundFile] = [*files.models, *files.unread]
    for one in every:
        if one.archive:
            members[one.archive].append(one)
    for archive, inside in members.items():
        own, target = [results[one.name] for one in inside], into / archive.name
        failed = [r.case for r in own if not r.copy and (r.finding or r.verdict != "skipped")]
        models = [one for one in inside if isinstance(one, UserModel)]
        problem = f"{failed[0]} has none" if failed else ""
        if models and not problem:
            problem = _write_archive(archive, models, staging(), target, may_replace, progress)
        for result in (result for result in own if result.copy):
            result.copy = "" if problem else display(target)
            if problem:
                result.next_step = f"No copy of the archive was kept, as {problem}."
                result.finding = result.finding or "its archive was not written"


def _write_archive(
    archive: FoundFile,
    models: list[UserModel],
    staging: Path,
    target: Path,
    may_replace: Callable[[Path], bool],
    progress: Progress,
) -> str:
    """Return why it was not written, if it was not."""
    new = {name: Path(path) for name, path in named_files_below(staging / archive.name)}
    old = [
        PurePosixPath(model.name, member).relative_to(archive.name)
        for model in models
        for member in (model.library.model_members(model.path) if model.path.is_dir() else [""])
    ]
    receipt, before = Receipt(str(archive.path), path_digest(archive.path), ""), state_of(target)
    is_earlier = receipt_for(target) == receipt
    if before and not (is_earlier or may_replace(target)):
        return f"{display(target)} exists. Choose another -o"
    try:
        with tempfile.TemporaryDirectory(dir=staging) as folder:
            packed = Path(folder, "archive")
            archives.repack(
                archive.path, packed, new, lambda n: any(map(PurePosixPath(n).is_relative_to, old))
            )
            write_copy(packed, target, receipt, before, progress)
    except OSError as error:
        return f"{display(target)} cannot be written ({error.strerror})"
    return ""


def copy_neighbours(
    files: Files,
    inventory: FoundFiles,
    results: Mapping[str, CellResult],
    into: Path,
    progress: Progress,
) -> Iterator[str]:
    """Copy the plain files of each folder that has just one model. Yield what to tell the user."""
    counts: dict[Path, int] = defaultdict(int)
    for path in (
        *(f.path for f in files.unread),
        *(m.path for m in files.models),
        *inventory.excluded,
    ):
        for folder in path.parents:
            counts[folder] += 1
    others: dict[PurePosixPath, list[str]] = defaultdict(list)
    for name in (PurePosixPath(one.path) for one in inventory.ignored if one.reason == OTHER_FILE):
        others[name.parent].append(name.name)
    for model in files.models:
        folder, result = model.path.parent, results[model.name]
        is_project = folder == Path.cwd() or (folder / ".git").exists()
        if result.copy and counts[folder] == 1 and not (is_project or model.archive):
            names = [n for n in others[PurePosixPath(model.name).parent] if n[0] != "."]
            yield from _copy(folder, names, (into / model.name).parent, result, progress)


def _copy(
    source: Path, names: Collection[str], target: Path, result: CellResult, progress: Progress
) -> Iterator[str]:
    copied = []
    for name in (name for name in names if (source / name).is_file()):
        try:
            if name in PIN_FILES:
                yield f"{display(source / name)} was not copied: its pins are the original's."
            elif not os.path.lexists(target / name):
                receipt = Receipt(str(source / name), "", "")
                write_copy(source / name, target / name, receipt, None, progress)
                copied.append(name)
            elif not filecmp.cmp(source / name, target / name, shallow=False):
                yield f"{display(target / name)} exists, and is left as it is."
        except OSError as error:
            result.finding = result.finding or f"{name} could not be copied ({error.strerror})"
    if copied:
        result.changes = [*result.changes, f"copied with it, unchanged: {', '.join(copied)}"]
