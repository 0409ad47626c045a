"""Verify golden files against their manifest."""

import hashlib
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from crossload.errors import BadInput
from crossload.golden import case_sources
from crossload.golden.manifest import (
    LFS_POINTER,
    MANIFEST_FILE,
    FileRecord,
    GoldenModel,
    folders_in,
    read_manifest,
    size_of,
)
from crossload.storage import display, file_digest, named_files_below

_RESTORE = "Restore it from version control."
WITHIN_BUDGET = "Make the largest models smaller, keep fewer, or raise the budget in the matrix."
LEFT_BY_FILE_MANAGERS = (".DS_Store", "Thumbs.db")


@dataclass(frozen=True)
class Verified:
    models: int
    problems: list[str]


def verify_all(root: Path, budget: int | None = None) -> Verified:
    models, problems = 0, []
    for folder in folders_in(root).values():
        try:
            manifest = read_manifest(folder)
        except BadInput as error:
            problems.append(f"{error.problem} {error.next_step}")
            continue
        models += len(manifest.cases)
        for case, model in manifest.cases.items():
            problems += problems_of(folder / case, model)
        kept = manifest.sources
        problems += [p for name in sorted(kept) for p in case_sources.problems_of(folder / name)]
        if over := over_budget(folder, size_of(folder, manifest), budget):
            problems.append(f"{over} {WITHIN_BUDGET}")
        listed = {MANIFEST_FILE, *kept, *manifest.cases, *LEFT_BY_FILE_MANAGERS}
        problems += [
            _unlisted(path) for path in sorted(folder.iterdir()) if path.name not in listed
        ]
    return Verified(models, problems)


def over_budget(folder: Path, size: int, budget: int | None) -> str:
    if budget is None or size <= budget:
        return ""
    return f"{display(folder)}: {size:,} bytes are over its `golden-budget` of {budget:,}."


def problems_of(folder: Path, model: GoldenModel) -> Iterator[str]:
    present = dict(named_files_below(folder))
    for name, record in model.files.items():
        if name not in present or not os.path.isfile(present[name]):
            yield f"{display(folder / name)}: is missing. {_RESTORE}"
        elif file_digest(present[name]) != record.sha256:
            yield f"{display(folder / name)}: {_diagnose(folder / name, record)}"
    for name, path in present.items():
        if name not in model.files and os.path.basename(path) not in LEFT_BY_FILE_MANAGERS:
            yield _unlisted(folder / name)


def _unlisted(path: Path) -> str:
    return f"{display(path)}: is not listed in the manifest. Move it out; `golden add` adds models."


def _diagnose(path: Path, record: FileRecord) -> str:
    data = path.read_bytes()
    if data.startswith(LFS_POINTER):
        return "is a Git LFS pointer, not the file. Run `git lfs pull`."
    if _has_converted_line_ends(data, record):
        return (
            "has converted line ends. Keep the .gitattributes of the golden folder, then delete "
            "the file and check it out again."
        )
    if len(data) < record.size:
        return f"is truncated: {len(data)} of {record.size} bytes. {_RESTORE}"
    return f"has changed since it was added. {_RESTORE}"


def _has_converted_line_ends(data: bytes, record: FileRecord) -> bool:
    with_lf = data.replace(b"\r\n", b"\n")
    with_crlf = with_lf.replace(b"\n", b"\r\n")
    if record.sha256 in (hashlib.sha256(form).hexdigest() for form in (with_lf, with_crlf)):
        return True
    # A binary file that already held some CRLF cannot be turned back, but now it holds only those.
    return data == with_crlf and len(with_lf) <= record.size < len(data)
