"""`check`: a verdict for each of a user's files, in the reader's own `load`."""

from crossload.carrying.job import Context, Request, carry
from crossload.carrying.models import Model
from crossload.carrying.references import Reference
from crossload.matrix.plan import NATIVE
from crossload.progress import Progress
from crossload.results import CellResult, Results


def check(request: Request, progress: Progress) -> Results:
    return carry(request, NATIVE, progress, lambda context, model: None, _check_batch)


def _check_batch(context: Context, references: dict[Model, Reference]) -> list[CellResult]:
    cells = {model: context.cell(model, reference) for model, reference in references.items()}
    loaded = context.session.load(
        {
            cells[model]: reference.saved
            for model, reference in references.items()
            if reference.saved
        }
    )
    results = []
    for model, reference in references.items():
        result = loaded.get(cells[model]) or context.result(
            model.name, reference.writer, "error", "nothing in it could be compared", bad_input=True
        )
        result.unverified = bool(reference.lacking)
        result.next_step = _next_step(model, reference, result)
        if result.is_judged and result.verdict != "exact":
            result.finding = "it is unverified" if result.unverified else "it is not exact"
        results.append(result)
    return results


def _next_step(model: Model, reference: Reference, result: CellResult) -> str:
    if result.verdict == "exact":
        return "Nothing: it is the same model here."
    if reference.lacking:
        return reference.lacking
    if model.unknown_modules and "No module named" in result.summary:
        return f"Install {', '.join(model.unknown_modules)} in the reader, or give --path DIR."
    if model.can_migrate:
        return "`crossload migrate` writes a copy for this environment, and proves it."
    return "Keep the environment that wrote it: `crossload inspect` shows how to recreate it."
