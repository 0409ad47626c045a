"""Give saved files a snapshot, by loading them."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from crossload.commands.golden import shared
from crossload.golden.content_search import holds_bytecode
from crossload.golden.manifest import Provenance
from crossload.matrix.cases import CaseSource
from crossload.portable.protocol import MODEL_FOLDER, DescribeJob
from crossload.running.job_records import JobRecord
from crossload.running.pool import Task
from crossload.running.saving import NotSaved, SavedModel, why_not_saved
from crossload.running.session import Session
from crossload.storage import folder_digest
from crossload.verdicts.snapshots import copy_snapshot


@dataclass(frozen=True)
class Describe:
    case: CaseSource
    #: Has the files, and gets the snapshot. A worker sees only a copy of them.
    folder: Path
    file: str
    #: A folder with a snapshot of the case, and whether that is of this very model.
    like: Path | None
    is_same: bool = False


def describe_files(
    session: Session, jobs: list[Describe], environment: str, known_as: str
) -> dict[Describe, NotSaved]:
    """Return those that failed."""
    failures = {}

    def make_task(item: Describe, advance: Callable[[str], None]) -> Task:
        def finish(folder: Path, record: JobRecord) -> None:
            if failure := why_not_saved(item.case, environment, folder, record):
                failures[item] = failure
            else:
                unchecked = shared.not_original("load", known_as)
                copy_snapshot(folder, item.folder, file=item.file, unchecked=unchecked)
            advance(item.case.name)

        case = session.jobs.reference(item.case)
        job = DescribeJob(case, item.file, str(item.like or ""), item.is_same)
        files = str(item.folder / MODEL_FOLDER)
        return session.jobs.task(item.case, environment, job, finish, files=files)

    session.jobs.run("describing", jobs, make_task)
    return failures


def staged_model(folder: Path, writer: Provenance) -> SavedModel:
    versions = {**writer.packages, "python": writer.python}
    return SavedModel.of(
        folder, folder_digest(folder), holds_bytecode(folder / MODEL_FOLDER), versions
    )
