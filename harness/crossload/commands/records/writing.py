"""Write the record of each file, within its limit, and never over what must be kept."""

import datetime
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import crossload
from crossload.commands.records.evidence import record_of
from crossload.commands.records.file import (
    BadRecord,
    Original,
    Record,
    packed,
    read_record,
    record_path,
    sha256_of,
)
from crossload.commands.records.making import Describer, NotRecordable, Part
from crossload.commands.records.writer_check import contradiction
from crossload.commands.user_files.batches import BATCH, Context
from crossload.commands.user_files.guesses import Load
from crossload.commands.user_files.models import INPUTS, UserModel
from crossload.commands.user_files.output import FileState, put_in_place, state_of
from crossload.commands.user_files.remote import Mirror
from crossload.environments.disk import format_size
from crossload.portable.platforms import this_platform
from crossload.storage import display
from crossload.storage.writing import staged

MAX_SIZE = 999_999
_MOST_ROUNDS = 8


@dataclass(frozen=True)
class RecordedFile:
    """What came of recording one file."""

    #: As a report names it, and its path or URL.
    name: str
    path: str
    #: The path or URL of its record. Empty if it has none; `problem` then says why.
    record: str = ""
    #: False if it had this record already.
    is_new: bool = False
    size: int = 0
    #: How many of the user's rows the record holds, of how many, and with which columns.
    rows: int = 0
    rows_offered: int = 0
    columns: tuple[str, ...] = ()
    problem: str = ""
    next_step: str = ""
    is_bad_input: bool = False


@dataclass
class _Target:
    """A file that gets one record: a model, or an archive of them."""

    name: str
    path: Path
    models: list[UserModel]
    sha256: str
    #: Of the record that is to be replaced.
    state: FileState | None = None
    size: int = 0


@dataclass(frozen=True)
class Recorder:
    context: Context
    mirror: Mirror
    max_size: int = MAX_SIZE
    force: bool = False
    #: For migrated copies, by their paths. They were verified, so nothing more is asked of them.
    originals: Mapping[Path, Original] = field(default_factory=dict)

    def record(self, models: list[UserModel]) -> Iterator[RecordedFile]:
        by_path = defaultdict(list)
        for model in models:
            by_path[(model.archive or model).path].append(model)
        pending = []
        for path, own in by_path.items():
            sha256 = sha256_of(path) if own[0].archive else own[0].sha256
            target = _Target((own[0].archive or own[0]).name, path, own, sha256)
            try:
                if kept := self._earlier(target):
                    yield _written(target, kept, is_new=False)
                else:
                    pending.append(target)
            except NotRecordable as error:
                yield failed(target.name, target.path, error)
        for first in range(0, len(pending), BATCH):
            yield from self._record_batch(pending[first : first + BATCH])

    def _earlier(self, target: _Target) -> Record | None:
        """Return the record that it keeps, if it has one that has all that was asked for."""
        path = record_path(target.path)
        target.state = state_of(path)
        if not target.state or (self.force and not path.is_dir()):
            return None
        try:
            record, _ = read_record(path)
        except BadRecord as error:
            problem = f"{error}, and is left as it is"
            raise NotRecordable(problem, error.next_step, is_bad_input=True) from None
        if record.sha256 != target.sha256:
            return None
        is_complete = True
        for model in target.models:
            archive = model.archive.path if model.archive else None
            try:
                own = record_of(model.path, model.sha256, archive, model.member)
            except BadRecord:
                return None
            recorded = replace(model, record=own)
            reference = self.context.references.get([recorded])[recorded]
            if reference.problem:
                raise NotRecordable(reference.problem, reference.lacking, is_bad_input=True)
            if reference.unanswered:
                self._require_pass(recorded)
                is_complete = False
        return record if is_complete else None

    def _require_pass(self, model: UserModel) -> None:
        """A new record of the same bytes must not take the place of better evidence."""
        context, bare = self.context, model.without(model.supplied.questions)
        advice = "Run this with the packages and the code that saved it, or give --force."
        for call in model.record.facts.calls if model.record else ():
            if call not in model.supplied.calls:
                problem = f"its record holds the call {call}, which would be lost"
                raise NotRecordable(problem, "Give that too, or --force.")
        if model.record and model.record.facts.rows and INPUTS not in model.supplied.questions:
            raise NotRecordable("its record holds rows, which would be lost", "Give --inputs too.")
        reference = context.references.get([bare])[bare]
        loads = (
            {context.cell(bare, reference): Load(bare, reference, reference.saved)}
            if reference.saved
            else {}
        )
        for result in context.evaluate(loads, "comparing with its record"):
            if result.verdict == "unverified" and " in the reader" in result.summary:
                what = result.summary.partition("not verified ")[2]
                raise NotRecordable(f"it has changed since it was recorded {what}", advice)
            if result.verdict not in ("exact", "unverified") and "exact" not in (
                verdict for loader, verdict in result.fallbacks.items() if loader != "migrated"
            ):
                raise NotRecordable(f"it differs here from its record: {result.summary}", advice)

    def _record_batch(self, pending: list[_Target]) -> Iterator[RecordedFile]:
        models = [model for target in pending for model in target.models]
        describer = Describer(self.context, models, is_lenient=bool(self.originals))
        for target in pending:
            target.size = self.max_size
        for rounds_left in reversed(range(_MOST_ROUNDS)):
            parts = describer.describe(
                {m.name: one.size // len(one.models) for one in pending for m in one.models}
            )
            targets, pending = pending, []
            for target in targets:
                try:
                    record, content = self._packed(target, parts)
                    if len(content) <= self.max_size:
                        self._write(target, content)
                        yield _written(target, record, is_new=True)
                    elif rounds_left and target.size > 1:
                        target.size = int(
                            target.size * min(0.6, 0.8 * self.max_size / len(content))
                        )
                        pending.append(target)
                    else:
                        problem = f"its record would take {format_size(len(content))}"
                        raise NotRecordable(
                            problem, "Allow that with `crossload record --max-size SIZE`."
                        )
                except NotRecordable as error:
                    yield failed(target.name, target.path, error)
            if not pending:
                return

    def _packed(
        self, target: _Target, parts: Mapping[str, Part | NotRecordable]
    ) -> tuple[Record, bytes]:
        reader, own = self.context.reader, []
        for model in target.models:
            if isinstance(part := parts[model.name], NotRecordable):
                raise part
            is_asked = not (self.force or self.originals)
            if is_asked and (why := contradiction(model, reader.versions, part.distributions)):
                advice = "Name the environment that saved it with --python EXE, or give --force."
                raise NotRecordable(f"this is not the environment that saved it: {why}", advice)
            own.append(part)
        record = Record(
            crossload=crossload.__version__,
            date=datetime.datetime.now(datetime.UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
            sha256=target.sha256,
            platform=this_platform(),
            python=reader.python,
            packages=dict(sorted(reader.packages.items())),
            original=self.originals.get(target.path),
            models=[part.facts for part in own],
        )
        files = {
            f"{n}/{name}": data for n, one in enumerate(own) for name, data in one.files.items()
        }
        return record, packed(record, files, self.max_size)

    def _write(self, target: _Target, content: bytes) -> None:
        path, progress = record_path(target.path), self.context.session.jobs.progress
        try:
            with staged(path) as new:
                new.write_bytes(content)
                put_in_place(new, path, target.path, target.state, progress)
        except OSError as error:
            is_taken = isinstance(error, FileExistsError)
            why = (
                "was written while this ran"
                if is_taken
                else f"cannot be written ({error.strerror})"
            )
            raise NotRecordable(f"{display(path)} {why}", "Check it, and run this again.") from None
        self.mirror.upload(path)


def _written(target: _Target, record: Record, *, is_new: bool) -> RecordedFile:
    path, most = record_path(target.path), max(record.models, key=lambda one: one.rows)
    columns = dict.fromkeys(name for one in record.models for name in one.columns)
    where = target.name, display(target.path), display(path)
    return RecordedFile(
        *where, is_new, path.stat().st_size, most.rows, most.rows_offered, (*columns,)
    )


def failed(name: str, path: Path, error: NotRecordable) -> RecordedFile:
    return RecordedFile(
        name,
        display(path),
        problem=str(error),
        next_step=error.next_step,
        is_bad_input=error.is_bad_input,
    )
