"""Saved models: a folder with the model's files and the writer's snapshot."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import msgspec

from crossload.golden import case_sources
from crossload.golden.content_search import holds_bytecode
from crossload.golden.manifest import GoldenFolder
from crossload.golden.verify import problems_of
from crossload.matrix.cases import CaseSource
from crossload.portable.protocol import MODEL_FOLDER, EarlierCase
from crossload.portable.snapshot.writer import SNAPSHOT_FILE, TENSORS_FILE
from crossload.results import Raised
from crossload.running.failures import failure_of, has_failed
from crossload.running.job_records import JobRecord
from crossload.storage import digest, folder_digest
from crossload.verdicts.compare import is_empty
from crossload.verdicts.snapshots import read_snapshot


class SavedModel(msgspec.Struct):
    folder: str
    digest: str
    holds_bytecode: bool
    #: Of the writer's Python and of each of its packages.
    versions: dict[str, str]
    #: Changes with the files, and with all else about them that a verdict depends on.
    key: str
    #: Parameters that the file lists more than once, where it was saved by a case.
    repeated: list[str] = []
    #: For a golden model: the `definition` of the case that described it, and that case. Both are
    #: empty for one of format 1.
    definition: str | None = None
    described_by: EarlierCase | None = None

    @classmethod
    def of(
        cls, folder: Path, content: str, bytecode: bool, versions: dict[str, str]
    ) -> "SavedModel":
        return cls(str(folder), content, bytecode, versions, digest(content, bytecode, versions))

    def predates(self, case: CaseSource) -> bool:
        """Whether the case may have changed since it described this model."""
        return self.definition is not None and self.definition != case.definition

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
    #: What went wrong, without the advice for a case's author.
    problem: str = ""
    was_killed: bool = False

    @property
    def is_case_at_fault(self) -> bool:
        return not (self.is_skip or self.was_killed or self.stage == "start")


@dataclass(frozen=True)
class Save:
    case: CaseSource
    writer: str
    #: Whether to keep this machine's folders out of the file.
    is_anonymous: bool = False


def from_golden(folder: GoldenFolder, case: str) -> SavedModel | NotSaved:
    """A file that is not what its manifest says is never loaded."""
    model = folder.manifest.cases[case]
    if problem := next(problems_of(folder.path / case, model), None):
        return NotSaved(problem, stage="verify")
    made = folder.manifest.provenance[model.provenance]
    content = digest([(name, record.sha256) for name, record in model.files.items()])
    versions = {**made.packages, "python": made.python}
    saved = SavedModel.of(folder.path / case, content, model.holds_bytecode, versions)
    saved.definition = ""
    if how := model.description:
        if problem := next(case_sources.problems_of(folder.path / how.sources), None):
            return NotSaved(problem, stage="verify")
        sources = str(folder.path / how.sources)
        saved.definition = how.definition
        saved.described_by = EarlierCase(sources, how.module, how.class_name, how.variant)
    saved.key = digest(saved.key, model.description)
    return saved


def why_not_saved(
    case: CaseSource, writer: str, job_folder: Path, record: JobRecord
) -> NotSaved | None:
    empty = None
    if not has_failed(record) and is_empty(snapshot := read_snapshot(job_folder), snapshot.rules):
        empty = "parameters", "its snapshot is empty: it describes no parameter, field or output"
    if empty or has_failed(record):
        failure = failure_of(record, case, writer, empty)
        return NotSaved(
            failure.summary,
            stage=failure.stage,
            exceptions=record.evidence.exceptions,
            trace=record.trace,
            output=record.output,
            problem=failure.problem,
            was_killed=failure.was_killed,
        )
    return None


def collect(
    save: Save, job_folder: Path, record: JobRecord, into: Path, versions: dict[str, str]
) -> SavedModel | NotSaved:
    """Move what a save job wrote to a folder below `into` that is named by its content."""
    if record.skipped:
        return NotSaved(f"in {save.writer}: {record.skipped}", is_skip=True)
    if failure := why_not_saved(save.case, save.writer, job_folder, record):
        return failure
    gathered = job_folder / "saved"
    gathered.mkdir()
    for name in (MODEL_FOLDER, SNAPSHOT_FILE, TENSORS_FILE):
        (job_folder / name).rename(gathered / name)
    content = folder_digest(gathered)
    saved = SavedModel.of(
        into / content, content, holds_bytecode(gathered / MODEL_FOLDER), versions
    )
    saved.repeated = read_snapshot(gathered).repeated
    into.mkdir(parents=True, exist_ok=True)
    if not saved.is_intact():
        shutil.rmtree(saved.folder, ignore_errors=True)
        try:
            gathered.rename(saved.folder)
        except OSError:
            if not saved.is_intact():  # else another run has just put the same there
                raise
    return saved
