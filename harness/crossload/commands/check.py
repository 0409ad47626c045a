"""`check`: a verdict for each of a user's files, in the reader's own `load`."""

from crossload.commands.user_files.batches import (
    Context,
    FilesRequest,
    judge_files,
    read_files,
)
from crossload.commands.user_files.guesses import Load, what_would_settle
from crossload.commands.user_files.models import UserModel
from crossload.commands.user_files.origin import missing_packages
from crossload.commands.user_files.references import Reference, missing_module
from crossload.portable.protocol import MIGRATED, NATIVE
from crossload.progress import Progress
from crossload.results import CellResult, Results
from crossload.verdicts.coverage import NOT_CALLED
from crossload.verdicts.suspects import BROKEN_READER


def check(request: FilesRequest, progress: Progress) -> Results:
    files = read_files(request, progress)
    lacking: dict[str, str] = {}

    def check_batch(context: Context, batch: dict[UserModel, Reference]) -> list[CellResult]:
        lacking.update({model.name: reference.lacking for model, reference in batch.items()})
        return _check_batch(context, batch)

    results = judge_files(
        request, files, NATIVE, progress, lambda context, model: None, check_batch
    )
    models = {model.name: model for model in files.models}
    for result in results.cells:
        if result.case in lacking:
            model = models[result.case]
            step = _next_step(model, lacking[result.case], result, request)
            result.next_step = " ".join([step, *model.identity.notes]).strip()
    results.notes += request.commands.notes
    return results


def _check_batch(context: Context, references: dict[UserModel, Reference]) -> list[CellResult]:
    loads, results = {}, []
    for model, reference in references.items():
        if reference.saved:
            loads[context.cell(model, reference)] = Load(model, reference, reference.saved)
        else:
            problem = f"its contents could not be read ({reference.problem})"
            more = {"bad_input": True, "unverified": True}
            results.append(context.result(model.name, reference.writer, "error", problem, **more))
    return [*results, *context.evaluate(loads, "loading")]


def _next_step(model: UserModel, lacking: str, result: CellResult, request: FilesRequest) -> str:
    """`lacking` is why the file has no reference from its writer, if it has none."""
    if result.verdict == "exact" and any(one.reason == NOT_CALLED for one in result.unchecked):
        return "What was called answers as before. --call compares your other methods too."
    if result.verdict == "exact":
        return "Nothing: it is the same model here."
    if result.verdict == "error":
        return lacking
    explanation = result.explanation
    if explanation is None or (result.verdict == "unverified" and not lacking):
        return lacking or what_would_settle(result, request.flags)
    lacked = missing_module(result.exceptions).partition(".")[0]
    is_missing = lacked in missing_packages(model.origin)
    if "__main__" in model.unknown_modules:
        return lacking
    if is_missing and result.fallbacks.get(MIGRATED) not in ("exact", "degraded"):
        or_path = "" if "--path" in request.flags else ", or give --path DIR"
        command = request.commands.for_model(model) + (" --writer-path OLD_CODE" if lacking else "")
        return (
            f"Install {lacked} in the reader{or_path}. "
            f"If it has moved, run `{command} --rename OLD=NEW`."
        )
    steps = [explanation.remedy]
    if result.fallbacks.get(MIGRATED) == "degraded":
        command = request.commands.for_model(model)
        steps = [f"`{command}` writes a copy that answers as before, and says what it has lost."]
    elif result.fallbacks.get(MIGRATED) == "exact":
        steps = [explanation.workaround or explanation.remedy]
    elif model.can_migrate and "exact" in result.fallbacks.values():
        command = request.commands.for_model(model)
        steps.insert(0, f"`{command}` writes a copy for this environment, and verifies it.")
    elif MIGRATED in result.fallbacks and model.runs_bytecode and not model.file.sources:
        steps.append("If you have the source of its functions, give it with --script or --path.")
    elif MIGRATED in result.fallbacks and model.unknown_modules and explanation.id != BROKEN_READER:
        steps.append("Or write a repair for `crossload migrate --steps FILE`.")
    if lacking and result.unverified:
        steps.append(lacking)
    return " ".join(steps)
