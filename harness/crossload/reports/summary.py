"""What every report shares: the two questions, groups of cells, and the totals."""

import re
import textwrap
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass

from crossload.portable.protocol import NATIVE
from crossload.results import ACCEPTABLE, UNKNOWN, VERDICTS, CellResult, Outcome, Results
from crossload.verdicts.advice import LoaderAdvice, loader_named
from crossload.verdicts.classify import READING
from crossload.verdicts.explaining import Causes

_COLOUR_CODE = re.compile(r"\x1b\[[0-9;]*m")
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ufffe\uffff]")
_WORKING: tuple[Outcome, ...] = ("exact", "degraded")
_MAX_KINDS = 4

WARNS = "Only the reader warns when it calls"
CHANGED = "What changed since expected.toml"
WORST_FIRST: tuple[Outcome, ...] = ("error", *VERDICTS[:-1], "unverified", "exact", "skipped")
MEANINGS: dict[Outcome, str] = {
    "exact": "Everything that was checked matches.",
    "degraded": "It answers as before, but has lost something that is named.",
    "refused": "It does not load, and the error names the field or the versions.",
    "obscure": "It does not load, and the error does not say why.",
    "wrong": "Something came back different with no warning, or fails in later use.",
    "crashed": "The process died, timed out or ran out of memory.",
    "unverified": "No fault was seen, but too little was compared.",
    "skipped": "Not run, so not judged.",
    "error": "The case or crossload failed, so there is no verdict.",
}


@dataclass(frozen=True, eq=False)
class Question:
    """What one suite of cases asks, and which verdicts are a yes."""

    suite: str
    text: str
    passing: tuple[Outcome, ...]
    #: Completes "3 of 4 ...".
    success: str
    #: The heading of its failures that were expected.
    failures: str

    def is_met_by(self, cell: CellResult) -> bool:
        return cell.verdict in self.passing


SURVIVAL = Question(
    "models",
    "Do saved models survive?",
    ("exact",),
    "load exactly",
    "Known failures of saved models",
)
CLEAR_FAILURE = Question(
    "damaged",
    "When a pickle fails, is there a clear error or None?",
    ACCEPTABLE,
    "damaged files fail clearly",
    "Known unclear failures of damaged files",
)
QUESTIONS = (SURVIVAL, CLEAR_FAILURE)


def meaning_of(cell: CellResult) -> str:
    if cell.verdict == "wrong" and any(raised.stage in READING for raised in cell.exceptions):
        return "It does not load, and a field that the library did read has a wrong value."
    return MEANINGS[cell.verdict]


def question_of(cell: CellResult) -> Question:
    return CLEAR_FAILURE if cell.suite == CLEAR_FAILURE.suite else SURVIVAL


def is_unexpected(cell: CellResult) -> bool:
    return bool(cell.finding) or cell.verdict == "error"


def as_text(text: str) -> str:
    """Drop colour codes from untrusted text, and escape anything else that a terminal obeys."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], _COLOUR_CODE.sub("", text))


def main_cells(results: Results) -> list[CellResult]:
    return [cell for cell in results.cells if not cell.is_fallback]


def group(
    cells: Iterable[CellResult], key: Callable[[CellResult], Hashable]
) -> list[list[CellResult]]:
    groups = defaultdict(list)
    for cell in cells:
        groups[key(cell)].append(cell)
    return list(groups.values())


def worst_first(groups: list[list[CellResult]]) -> list[list[CellResult]]:
    """Sort the groups, and the cells within each."""
    groups = [sorted(cells, key=lambda cell: WORST_FIRST.index(cell.verdict)) for cells in groups]
    return sorted(groups, key=lambda cells: (WORST_FIRST.index(cells[0].verdict), -len(cells)))


def findings_of(results: Results) -> list[list[CellResult]]:
    findings = (cell for cell in results.cells if cell.finding)
    return worst_first(group(findings, lambda c: (c.verdict, c.cause or c.summary, c.finding)))


def by_cause(cells: Iterable[CellResult]) -> list[list[CellResult]]:
    """Group the cells that fail their question, the commonest cause first."""
    failed = (c for c in cells if c.is_judged and not question_of(c).is_met_by(c))
    return sorted(worst_first(group(failed, why)), key=len, reverse=True)


def example_of(cells: list[CellResult]) -> CellResult:
    """Return a cell of the worst verdict with the commonest remedy, if possible one that worked."""
    worst = [cell for cell in cells if cell.verdict == cells[0].verdict]
    recovered = [cell for cell in worst if "exact" in cell.fallbacks.values()]
    return max(group(recovered or worst, remedy_of), key=len)[0]


def remedy_of(cell: CellResult) -> str:
    return cell.explanation.remedy if cell.explanation else ""


def shared_reason(cells: list[CellResult]) -> str:
    """Return the reason in expected.toml, if all the cells have it and `why` says another."""
    reasons = {cell.known for cell in cells}
    return reasons.pop() if len(reasons) == 1 and why(cells[0]) not in reasons else ""


def rescues(cells: list[CellResult]) -> str:
    """Say which fallbacks gave a working model, and for how many of these cells."""
    verdicts = Counter(item for cell in cells for item in cell.fallbacks.items())
    tried = dict.fromkeys(loader for loader, verdict in verdicts if verdict in VERDICTS)
    working = []
    for loader in sorted(tried, key=lambda name: [-verdicts[name, v] for v in _WORKING]):
        if parts := [f"{verdicts[loader, v]} {v}" for v in _WORKING if verdicts[loader, v]]:
            working.append(f"{loader} ({', '.join(parts)})")
    return ", ".join(working) or ("none" if tried else "")


def why(cell: CellResult) -> str:
    """Return the known cause, or else the reason in expected.toml, or else the signature."""
    if cell.explanation and cell.explanation.id != UNKNOWN:
        return cell.explanation.cause
    return cell.known or cell.cause or cell.summary


def verdicts_in(cells: list[CellResult]) -> str:
    return "/".join(dict.fromkeys(cell.verdict for cell in cells))


def environment_notes(results: Results) -> Iterator[str]:
    for name, environment in results.environments.items():
        if environment.missing:
            yield f"{name} DID NOT RUN. {environment.missing}"
        if environment.moved_since:
            moved = ", ".join(environment.moved) or "none"
            yield f"Packages that moved from {environment.moved_since} to {name}: {moved}"


def notes_of(results: Results) -> Iterator[str]:
    yield from environment_notes(results)
    for cells in group((cell for cell in results.cells if cell.repeated), lambda cell: cell.writer):
        cases = ", ".join(dict.fromkeys(cell.case for cell in cells))
        yield f"{cells[0].writer} saves parameters more than once in {cases}"
    warned = (
        cell for cell in main_cells(results) if cell.verdict == "exact" and new_warnings(cell)
    )
    for cells in group(warned, lambda cell: new_warnings(cell)[0])[:_MAX_KINDS]:
        others = f" and {len(cells) - 1} more" if len(cells) > 1 else ""
        warning = new_warnings(cells[0])[0]
        yield f"{WARNS} {cells[0].id}{others}: {warning}"
    yield from results.notes


def errors_of(results: Results) -> list[list[CellResult]]:
    errors = (cell for cell in results.cells if cell.verdict == "error")
    return group(
        errors, lambda c: c.summary if c.stage == "verify" else (c.estimator or c.case, c.stage)
    )


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def checked_line(cell: CellResult) -> str:
    """As in "12 parameters, 31 fields, 3 outputs on 32 generated rows"."""
    checked = cell.checked
    if not (checked.parameters or checked.fields or checked.outputs):
        return "nothing"
    outputs = count(checked.outputs - sum(checked.further_outputs.values()), "output")
    if checked.inputs == "case":
        rows = f"{count(checked.rows, 'row')} of " if checked.rows else ""
        outputs += f" on {rows}the case's inputs"
    elif checked.inputs != "none" and checked.rows:
        outputs += f" on {count(checked.rows, f'{checked.inputs} row')}"
    elif checked.inputs != "none":
        outputs += f" on {checked.inputs} inputs"
    further = [
        f"{count(number, 'output')} {'of --call' if source == 'call' else f'on {source} rows'}"
        for source, number in checked.further_outputs.items()
    ]
    parts = [count(checked.parameters, "parameter"), count(checked.fields, "field")]
    parts += further if further and checked.inputs == "none" else [outputs, *further]
    parts += ["resumed training"] if checked.resumed else []
    return ", ".join([*parts, count(checked.uses, "other use")] if checked.uses else parts)


def writer_line(cell: CellResult) -> str:
    return ", ".join(map(str, cell.writer_versions))


def new_warnings(cell: CellResult) -> list[str]:
    """Those that only the reader gives when the model is called."""
    found = (f"{w.category}: {' '.join(w.message.split())}" for w in cell.warnings if w.is_new)
    return [textwrap.shorten(text, 300, placeholder=" ...") for text in found][:_MAX_KINDS]


def unchecked_lines(cell: CellResult) -> list[str]:
    return [f"{item.what}: {item.reason}" for item in cell.unchecked]


def totals(results: Results) -> str:
    counts = Counter(cell.verdict for cell in main_cells(results))
    parts = ", ".join(f"{counts[name]} {name}" for name in MEANINGS if counts[name])
    return f"{count(counts.total(), 'cell')}: {parts}"


def conclusion(results: Results) -> str:
    problems = []
    if errors := sum(cell.verdict == "error" for cell in results.cells):
        problems.append(f"{count(errors, 'cell')} could not be judged")
    if findings := sum(bool(cell.finding) for cell in results.cells) + len(results.findings):
        problems.append(count(findings, "finding"))
    missing = [name for name, environment in results.environments.items() if environment.missing]
    if missing and results.require_interpreters:
        problems.append(f"could not run {', '.join(missing)}")
    if not errors and not any(cell.is_judged for cell in results.cells):
        problems.append("nothing was judged")
    if problems:
        return f"FAILED: {'; '.join(problems)}"
    state = "all as expected"
    if any(cell.known and cell.verdict != "exact" for cell in results.cells):
        state = "nothing changed since expected.toml, which lists the known failures"
    return f"OK: {state}, but {', '.join(missing)} did not run" if missing else f"OK: {state}"


def changes_line(results: Results) -> str:
    """Count the findings of each kind, as in "worse than expected (3)". Empty if there are none."""
    kinds = Counter(re.split("[:;] ", cell.finding)[0] for cell in results.cells if cell.finding)
    parts = [f"{kind} ({number})" for kind, number in kinds.most_common(_MAX_KINDS)]
    if len(kinds) > _MAX_KINDS:
        parts.append(count(len(kinds) - _MAX_KINDS, "more kind"))
    return f"{CHANGED}: {'; '.join(parts)}" if parts else ""


def loaders_of(results: Results) -> dict[str, LoaderAdvice]:
    """Return every loader that has a cell or was skipped, the preferred one first."""
    used = {
        name: cell.reader
        for cell in results.cells
        for name in (cell.loader, *cell.fallbacks_not_tried)
    }
    causes = Causes()
    described: dict[str, LoaderAdvice] = {}
    for reader in dict.fromkeys(used.values()):
        if environment := results.environments.get(reader):
            described |= causes.loaders_in(environment)
    names = dict.fromkeys((NATIVE, *described, *used))
    return {name: loader_named(name, described) for name in names if name in used}
