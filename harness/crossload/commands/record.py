"""`record`: write what each model is and answers to a file beside it."""

from crossload.commands.records.making import NotRecordable
from crossload.commands.records.writing import RecordedFile, Recorder, failed
from crossload.commands.user_files.batches import obstacle_to, result_of_unread
from crossload.commands.user_files.discovery import FoundFile
from crossload.commands.user_files.models import UserModel
from crossload.commands.user_files.run import Run
from crossload.errors import BadInput, ExitStatus
from crossload.results import CellResult


def record(run: Run, max_size: int, *, force: bool) -> list[RecordedFile]:
    found: list[RecordedFile] = []
    for context, files in run.read(run.files).items():
        faults: list[tuple[FoundFile | UserModel, CellResult | None]] = [
            *((one, result_of_unread(context, one, why)) for one, why in files.unread.items()),
            *((model, obstacle_to(context, model)) for model in files.models),
        ]
        # An archive is recorded whole, or not at all.
        failures = {}
        for file, result in faults:
            if result and (result.finding or result.verdict == "error"):
                whole = file.archive or file
                problem = ": ".join(filter(None, [result.member, result.summary]))
                error = NotRecordable(problem, result.next_step, is_bad_input=result.bad_input)
                failures[whole.path] = failed(whole.name, whole.path, error)
        models = [model for model in files.models if (model.archive or model).path not in failures]
        found += [
            *failures.values(),
            *Recorder(context, run.mirror, max_size, force).record(models),
        ]
    if not found:
        raise BadInput("No model was found.", "Check the paths, and --exclude.")
    return sorted(found, key=lambda one: one.name)


def exit_status(files: list[RecordedFile]) -> ExitStatus:
    if any(one.is_bad_input for one in files):
        return ExitStatus.BAD_INPUT
    return ExitStatus.OK if all(one.record for one in files) else ExitStatus.FINDINGS
