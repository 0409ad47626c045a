"""Saved models: a folder with the model's files and the writer's snapshot."""

import contextlib
import os
import shutil
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

import msgspec

from crossload.environments.waiting import alone_with
from crossload.golden import case_sources
from crossload.golden.content_search import holds_bytecode
from crossload.golden.manifest import GoldenFolder
from crossload.golden.verify import problems_of
from crossload.matrix.cases import CaseSource
from crossload.portable.protocol import MODEL_FOLDER, OTHER_LAYOUT, USES, EarlierCase, SaveJob
from crossload.portable.snapshot.writer import SNAPSHOT_FILE, TENSORS_FILE
from crossload.progress import Progress
from crossload.results import Raised
from crossload.running.job_records import JobRecord, failure_of, has_failed
from crossload.running.jobs import Jobs
from crossload.running.pool import Task, WorkerKey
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
    #: The distributions that own, or run under, code of the model's that no plugin knows.
    runs: list[str] = []
    #: Whether the writer read a user's file only by converting it, and so did not write it.
    is_converted: bool = False
    has_outputs: bool = False
    has_given_rows: bool = False
    #: Whether it is an unpacked record, which has no copy of the model.
    is_record: bool = False
    #: For a golden model: the `definition` of the case that described it, and that case. Both are
    #: empty for one of format 1.
    definition: str | None = None
    described_by: EarlierCase | None = None

    @classmethod
    def of(
        cls, folder: Path, content: str, bytecode: bool, versions: dict[str, str]
    ) -> "SavedModel":
        return cls(str(folder), content, bytecode, versions, digest(content, bytecode, versions))

    @property
    def files(self) -> str | None:
        """The folder of which a job gets a copy. A record may have none."""
        folder = os.path.join(self.folder, MODEL_FOLDER)
        return folder if os.path.exists(folder) else None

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
    evidence, empty = record.evidence, None
    is_complete = not has_failed(record) or (
        evidence.stage == USES and not evidence.exceptions and not record.was_killed
    )
    if is_complete and is_empty(snapshot := read_snapshot(job_folder), snapshot.rules):
        empty = "parameters", "its snapshot is empty: it describes no parameter, field or output"
    if empty or not is_complete:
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
    snapshot = read_snapshot(gathered)
    saved.repeated, saved.has_outputs = snapshot.repeated, bool(snapshot.outputs)
    saved.has_given_rows = snapshot.inputs_source == "given"
    saved.is_converted = any(gap.what == OTHER_LAYOUT for gap in snapshot.gaps)
    saved.runs = sorted({*snapshot.code.distributions, *snapshot.code.bases})
    into.mkdir(parents=True, exist_ok=True)
    if not saved.is_intact():
        shutil.rmtree(saved.folder, ignore_errors=True)
        try:
            gathered.rename(saved.folder)
        except OSError:
            if not saved.is_intact():  # else another run has just put the same there
                raise
    return saved


#: Training a model takes longer than loading it.
TIME_FACTOR = 5


class Saver:
    def __init__(self, jobs: Jobs, scratch: Path, progress: Progress) -> None:
        self._jobs = jobs
        self._progress = progress
        self._scratch = scratch
        self._known: dict[Save, SavedModel | NotSaved] = {}
        self._checked: set[Save] = set()

    def known(self, save: Save) -> SavedModel | NotSaved | None:
        """Without looking at the files, which a cell that is cached itself does not need."""
        if save not in self._known and (cache := self._jobs.cache):
            key = self._jobs.key(save.case, save.writer)
            if hit := cache.get(key, SavedModel) or cache.get(key, NotSaved):
                self._known[save] = hit
        return self._known.get(save)

    def save(
        self, saves: Iterable[Save], needed_later: Collection[WorkerKey] = (), title: str = "saving"
    ) -> dict[Save, SavedModel | NotSaved]:
        saves = list(dict.fromkeys(saves))
        if lacking := [save for save in saves if not self._is_available(save)]:
            # Not while it is this run's turn: a rebuild waits for runs that may wait for theirs.
            self._jobs.environments.repair(save.writer for save in lacking)
            # Runs side by side, as under `tox -p`, need the same saves: one makes them for all.
            turn = alone_with(lacking[0].case.file.parent, self._progress, "saves the same cases")
            is_shared = self._jobs.cache and lacking[0].case.user_file is None
            with turn if is_shared else contextlib.nullcontext():
                lacking = [save for save in lacking if not self._is_available(save)]
                self._jobs.run(title, lacking, self._task, needed_later)
        return {save: self._known[save] for save in saves}

    def folder_of(self, save: Save) -> str:
        """Empty unless this run has made that model, or has seen that it is whole."""
        saved = self._known.get(save) if save in self._checked else None
        return saved.folder if isinstance(saved, SavedModel) else ""

    def forget(self) -> None:
        self._known.clear()
        self._checked.clear()

    def _is_available(self, save: Save) -> bool:
        if save not in self._checked:
            saved = self.known(save)
            if saved is None or (isinstance(saved, SavedModel) and not saved.is_intact()):
                self._known.pop(save, None)
                return False
            self._checked.add(save)
        return True

    def _task(self, save: Save, advance: Callable[[str], None]) -> Task:
        def finish(folder: Path, record: JobRecord) -> None:
            versions = self._jobs.environments.ready[save.writer].versions
            cache, file = self._jobs.cache, save.case.user_file
            # Its snapshot would hold the user's rows, with columns that the model never reads.
            is_kept = self._jobs.may_remember(save.case, record) and not (file and file.inputs)
            into = (cache.folder if cache and is_kept else self._scratch) / "saves"
            saved = self._known[save] = collect(save, folder, record, into, versions)
            self._checked.add(save)
            if isinstance(saved, SavedModel) and (names := saved.repeated):
                self._progress.note(
                    f"{save.case.name} in {save.writer} saves {len(names)} parameters more than "
                    f"once, such as {names[0]}"
                )
            if is_kept and (isinstance(saved, SavedModel) or saved.is_skip):
                key = self._jobs.key(save.case, save.writer)
                self._jobs.remember(key, saved, record, save.case, save.writer)
            advance(f"{save.case.name} in {save.writer}")

        job = SaveJob(self._jobs.reference(save.case), save.is_anonymous)
        return self._jobs.task(save.case, save.writer, job, finish, time_factor=TIME_FACTOR)
