"""Saved models: a folder with the model's files and the writer's snapshot."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import msgspec

from crossload.files.layers import holds_bytecode
from crossload.golden.manifest import GoldenFolder
from crossload.golden.verify import problems_of
from crossload.matrix.cases import CaseSource
from crossload.portable.journal import MODEL_FOLDER
from crossload.portable.snapshot import SNAPSHOT_FILE, TENSORS_FILE
from crossload.results import Raised
from crossload.running.job_records import JobRecord
from crossload.storage import digest, folder_digest
from crossload.verdicts.classify import describe_exception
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

    @classmethod
    def of(
        cls, folder: Path, content: str, bytecode: bool, versions: dict[str, str]
    ) -> "SavedModel":
        return cls(str(folder), content, bytecode, versions, digest(content, bytecode, versions))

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
    return SavedModel.of(folder.path / case, content, model.holds_bytecode, versions)


def collect(
    save: Save, job_folder: Path, record: JobRecord, into: Path, versions: dict[str, str]
) -> SavedModel | NotSaved:
    """Move what a save job wrote to a folder below `into` that is named by its content."""
    evidence = record.evidence
    if record.skipped:
        return NotSaved(f"in {save.writer}: {record.skipped}", is_skip=True)
    stage, problem = evidence.stage, ""
    if record.was_killed:
        problem = f"it was killed by {evidence.ending}, perhaps for lack of memory"
        summary = f"Saving {save.case.name} in {save.writer}: {problem}. Run it again."
        return NotSaved(summary, stage=stage, problem=problem, was_killed=True)
    if evidence.exceptions:
        problem = describe_exception(evidence.exceptions[0])
    elif evidence.ending:
        problem = f"it ended with {evidence.ending}"
    elif is_empty(snapshot := read_snapshot(job_folder), snapshot.rules):
        stage, problem = "parameters", "its snapshot is empty, so nothing could be compared"
    if problem:
        summary = case_failure(save.case, save.writer, stage, problem)
        return NotSaved(
            summary, False, stage, evidence.exceptions, record.trace, record.output, problem
        )

    gathered = job_folder / "saved"
    gathered.mkdir()
    for name in (MODEL_FOLDER, SNAPSHOT_FILE, TENSORS_FILE):
        (job_folder / name).rename(gathered / name)
    content = folder_digest(gathered)
    saved = SavedModel.of(
        into / content, content, holds_bytecode(gathered / MODEL_FOLDER), versions
    )
    saved.repeated = snapshot.repeated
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
    if case.settings is not None:  # a user's file, and no case of theirs
        return problem
    if stage == "import":
        return (
            f"{case.where}: {case.name} does not import in {environment}: {problem}. "
            "Mend the file, or name the package that it needs in `requires`."
        )
    return (
        f"{case.where}: {case.name} fails at the {stage} stage in {environment}: {problem}. "
        "Mend the case, or narrow its `requires` to the versions that it is written for."
    )
