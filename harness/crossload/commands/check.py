"""`check`: a verdict for each of a user's files, in the reader's own `load`."""

import gc
from collections.abc import Callable, Sequence

from crossload.commands.user_files.batches import Context, judge_files
from crossload.commands.user_files.discovery import FoundFile
from crossload.commands.user_files.guesses import Load, what_would_settle
from crossload.commands.user_files.models import UserModel
from crossload.commands.user_files.next_commands import MigrateCommands
from crossload.commands.user_files.origin import missing_packages
from crossload.commands.user_files.reading import Files
from crossload.commands.user_files.references import Reference, missing_module
from crossload.commands.user_files.run import Run
from crossload.portable.protocol import MIGRATED
from crossload.results import CellResult, Results
from crossload.storage.own_folders import store_folder
from crossload.storage.spool import Spool
from crossload.verdicts.coverage import NOT_CALLED
from crossload.verdicts.suspects import BROKEN_READER

#: How many files are in memory at a time.
_PART = 500


def check(run: Run) -> Results:
    cells = Spool(CellResult, store_folder())
    with run.progress.step("files", total=len(run.files)) as advance:
        for first in range(0, len(run.files), _PART):
            if first:  # Python would seldom look again at what was in use for so long
                gc.collect()
            cells.extend(check_files(run, run.files[first : first + _PART], advance))
    return run.results(cells)


def check_files(
    run: Run, files: Sequence[FoundFile], advance: Callable[[str], None] = lambda name: None
) -> list[CellResult]:
    """An archive has a result for each of its models, and a side file has none."""
    results = []
    for context, read in run.read(files).items():
        own = _check_in(context, read, advance)
        run.take_note(context, read, own)
        results += own
    return sorted(results, key=lambda result: result.case)


def _check_in(context: Context, files: Files, advance: Callable[[str], None]) -> list[CellResult]:
    judged: dict[str, tuple[UserModel, str]] = {}

    def check_batch(context: Context, batch: dict[UserModel, Reference]) -> list[CellResult]:
        judged.update({model.name: (model, one.lacking) for model, one in batch.items()})
        return _check_batch(context, batch)

    results = judge_files(context, files, advance, check_batch)
    for result in (result for result in results if result.case in judged):
        model, lacking = judged[result.case]
        step = _next_step(model, lacking, result, context.commands)
        result.next_step = " ".join([step, *model.identity.notes]).strip()
    return results


def _check_batch(context: Context, references: dict[UserModel, Reference]) -> list[CellResult]:
    loads, results = {}, []
    for model, reference in references.items():
        if reference.saved:
            loads[context.cell(model, reference)] = Load(model, reference, reference.saved)
        else:
            problem = f"its contents could not be read ({reference.problem})"
            more = {"bad_input": True, "unverified": True}
            results.append(context.result(model, reference.writer, "error", problem, **more))
    return [*results, *context.evaluate(loads, "loading")]


def _next_step(
    model: UserModel, lacking: str, result: CellResult, commands: MigrateCommands
) -> str:
    """`lacking` is why the file has no reference from its writer, if it has none."""
    if result.verdict == "exact" and result.finding:
        return "It is the same model again: `crossload accept` removes its entry."
    if result.verdict == "exact" and any(one.reason == NOT_CALLED for one in result.unchecked):
        return "What was called answers as before. --call compares your other methods too."
    if result.verdict == "exact":
        return "Nothing: it is the same model here."
    if result.verdict == "error":
        return lacking
    explanation = result.explanation
    if explanation is None or (result.verdict == "unverified" and not lacking):
        return lacking or what_would_settle(result, model.supplied.flags)
    lacked = missing_module(result.exceptions).partition(".")[0]
    is_missing = lacked in missing_packages(model.origin)
    if "__main__" in model.unknown_modules:
        return lacking
    if is_missing and result.fallbacks.get(MIGRATED) not in ("exact", "degraded"):
        or_path = "" if "--path" in model.supplied.flags else ", or give --path DIR"
        command = commands.for_model(model) + (" --writer-path OLD_CODE" if lacking else "")
        return (
            f"Install {lacked} in the reader{or_path}. "
            f"If it has moved, run `{command} --rename OLD=NEW`."
        )
    steps = [explanation.remedy]
    if result.fallbacks.get(MIGRATED) == "degraded":
        command = commands.for_model(model)
        steps = [f"`{command}` writes a copy that answers as before, and says what it has lost."]
    elif result.fallbacks.get(MIGRATED) == "exact":
        steps = [explanation.workaround or explanation.remedy]
    elif model.can_migrate and "exact" in result.fallbacks.values():
        command = commands.for_model(model)
        steps.insert(0, f"`{command}` writes a copy for this environment, and verifies it.")
    elif result.may_be_repairable:
        steps.insert(0, f"`{commands.for_model(model)}` builds its writer, and may repair it.")
    elif MIGRATED in result.fallbacks and model.runs_bytecode and not model.file.sources:
        steps.append("If you have the source of its functions, give it with --script or --path.")
    elif MIGRATED in result.fallbacks and model.unknown_modules and explanation.id != BROKEN_READER:
        steps.append("Or write a repair for `crossload migrate --steps FILE`.")
    if lacking and result.unverified:
        steps.append(lacking)
    return " ".join(steps)
