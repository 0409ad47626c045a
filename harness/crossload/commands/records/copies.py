"""Give each migrated copy a record of its own, made in the reader on its original's rows."""

import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

from crossload.commands.records.evidence import rows_in
from crossload.commands.records.file import Original, sha256_of
from crossload.commands.records.making import without_paths
from crossload.commands.records.writing import RecordedFile, Recorder
from crossload.commands.user_files.batches import Context
from crossload.commands.user_files.discovery import FoundFile, FoundFiles
from crossload.commands.user_files.models import Supplied, UserModel, read_model
from crossload.commands.user_files.reading import read_all
from crossload.commands.user_files.references import Reference
from crossload.commands.user_files.run import Run
from crossload.commands.user_files.writer_options import WriterOptions
from crossload.results import CellResult
from crossload.storage import display


def supplied_for_copy(
    run: Run, context: Context, model: UserModel, reference: Reference
) -> Supplied:
    """The reader is the copy's writer. Call this while the reference is still there."""
    given, reader = model.supplied, context.reader
    if model.record and reference.saved:
        facts, rows = model.record.facts, rows_in(reference.saved)
        if rows:
            rows = Path(shutil.copy(rows, tempfile.mkdtemp(dir=run.scratch())))
        name = "its original's record" if rows else ""
        given = replace(given, inputs=rows, inputs_name=name, rows_digest=facts.rows_digest)
        given = replace(given, calls=tuple(facts.calls))
    writer = WriterOptions(reader.executable, name=reader.name)
    moved_class = given.moved.get(given.model_class.replace(":", "."), "")
    return replace(
        given,
        writer=writer,
        writer_paths=given.reader_paths,
        model_class=":".join(moved_class.rsplit(".", 1)) or given.model_class,
        moved={},
        uses_records=False,
    )


def record_copies(
    run: Run,
    context: Context,
    copies: dict[Path, list[tuple[UserModel, Supplied, CellResult]]],
    steps: str,
) -> list[RecordedFile]:
    """`copies` has the originals in each file that was written. `steps` is the user's source."""
    listed, originals = [], {}
    for path, own in copies.items():
        model, results = own[0][0], [result for _, _, result in own]
        listed.append(FoundFile((model.archive or model).name, path, True))
        changes = [change for result in results for change in result.changes]
        source = "\n".join(filter(None, [steps, *(result.steps for result in results)]))
        sha256 = sha256_of(model.archive.path) if model.archive else model.sha256
        originals[path] = Original(sha256, list(map(without_paths, changes)), without_paths(source))

    def read(file: FoundFile) -> UserModel:
        own = copies[(file.archive or file).path]
        supplied = next((given for model, given, _ in own if model.name == file.name), own[0][1])
        return read_model(file, supplied, supplied.library, run.suppliers(context.reader))

    scratch = Path(tempfile.mkdtemp(dir=run.scratch()))
    files = read_all(listed, FoundFiles(listed), read, lambda: scratch, run.progress)
    recorded = list(Recorder(context, run.mirror, originals=originals).record(files.models))
    problems = {one.path: one.problem for one in recorded}
    unread = {display(one.path): str(why) for one, why in files.unread.items()}
    for path, own in copies.items():
        if problem := problems.get(display(path), unread.get(display(path), "it holds no model")):
            for _, _, result in own:
                result.finding = result.finding or "its copy has no record"
                result.next_step = f"The copy is verified, but has no record: {problem}."
    return recorded
