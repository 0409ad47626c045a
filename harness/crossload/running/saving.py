"""Saved models: a folder with the model's files and the writer's snapshot."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import msgspec

from crossload.files.layers import holds_bytecode
from crossload.matrix.cases import CaseSource
from crossload.portable.journal import MODEL_FOLDER
from crossload.portable.snapshot import SNAPSHOT_FILE, TENSORS_FILE
from crossload.results import Raised
from crossload.running.job_records import JobRecord
from crossload.storage import folder_digest
from crossload.verdicts.classify import describe_exception
from crossload.verdicts.compare import is_empty
from crossload.verdicts.snapshots import read_snapshot


class SavedModel(msgspec.Struct):
    folder: str
    digest: str
    holds_bytecode: bool

    def is_intact(self) -> bool:
        return folder_digest(Path(self.folder)) == self.digest


class NotSaved(msgspec.Struct):
    """The case skipped itself, or failed."""

    summary: str
    is_skip: bool = False
    stage: str = "build"
    exceptions: list[Raised] = []
    trace: str = ""
    output: str = ""


@dataclass(frozen=True)
class Save:
    case: CaseSource
    writer: str


def collect(save: Save, job_folder: Path, record: JobRecord, into: Path) -> SavedModel | NotSaved:
    """Move what a save job wrote to a folder below `into` that is named by its content."""
    evidence = record.evidence
    if record.skipped:
        return NotSaved(f"in {save.writer}: {record.skipped}", is_skip=True)
    stage, problem = evidence.stage, ""
    if evidence.exceptions:
        problem = describe_exception(evidence.exceptions[0])
    elif evidence.ending:
        problem = f"it ended with {evidence.ending}"
    elif is_empty(snapshot := read_snapshot(job_folder), snapshot.rules):
        stage, problem = "parameters", "its snapshot is empty, so nothing could be compared"
    if problem:
        summary = case_failure(save.case, save.writer, stage, problem)
        return NotSaved(summary, False, stage, evidence.exceptions, record.trace, record.output)

    gathered = job_folder / "saved"
    gathered.mkdir()
    for name in (MODEL_FOLDER, SNAPSHOT_FILE, TENSORS_FILE):
        (job_folder / name).rename(gathered / name)
    content = folder_digest(gathered)
    saved = SavedModel(str(into / content), content, holds_bytecode(gathered / MODEL_FOLDER))
    into.mkdir(parents=True, exist_ok=True)
    if not saved.is_intact():
        shutil.rmtree(saved.folder, ignore_errors=True)
        try:
            gathered.rename(saved.folder)
        except OSError:
            if not saved.is_intact():  # else another run has just put the same there
                raise
    return saved


def case_failure(case: CaseSource, environment: str, stage: str, problem: str) -> str:
    if stage == "start":
        return f"The worker of {environment} does not start: {problem}. Try `crossload clean`."
    if stage == "import":
        return (
            f"{case.where}: {case.name} does not import in {environment}: {problem}. "
            "Mend the file, or name the package that it needs in `requires`."
        )
    return (
        f"{case.where}: {case.name} fails at the {stage} stage in {environment}: {problem}. "
        "Mend the case, or narrow its `requires` to the versions that it is written for."
    )
