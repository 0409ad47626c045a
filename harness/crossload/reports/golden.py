"""What the `golden` commands print."""

import itertools
import math
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from crossload.commands.golden import importing
from crossload.commands.golden.add import Added
from crossload.commands.golden.refresh import Refreshed
from crossload.environments.disk import format_size
from crossload.golden.manifest import GoldenFolder, Provenance, by_version
from crossload.reports.summary import as_text, count
from crossload.storage import display
from crossload.verdicts.coverage import listed

#: More folders than this are listed in ranges.
_MAX_LINES = 20
_REFERENCES = {"build": "the case's build() in {}", "load": "the file as {} loads it"}


def added_line(added: Added) -> str:
    others = {
        "replaced": added.replaced,
        "already there": added.kept,
        "not applicable": added.skipped,
    }
    counts = [f"{len(cases)} {what}" for what, cases in others.items() if cases]
    counts.insert(0, f"{count(len(added.new), 'model')} added")
    commit = _commit(added.provenance) if added.new or added.replaced else ""
    return f"{display(added.folder)}: {', '.join(counts)}{commit}"


def _commit(made: Provenance) -> str:
    return f" (commit {made.commit[:10]}{', dirty' * made.dirty})" if made.commit else ""


def imported_lines(
    imported: importing.Imported, request: importing.ImportRequest, root: Path
) -> Iterator[str]:
    folders = list(dict.fromkeys(item.folder for item in imported.results))
    where = display(root / folders[0]) if len(folders) == 1 else display(root / f"{request.name}_*")
    reference = _REFERENCES[request.reference].format(imported.environment)
    yield f"{where}: {count(len(imported.results), 'model')} imported; the reference is {reference}"
    if imported.skipped:
        yield as_text(f"Not imported: {listed(path.name for path in imported.skipped)}")
    failing = defaultdict(list)
    for item, result in imported.results.items():
        if result.verdict != "exact":
            failing[result.verdict, result.summary].append(item)
    for (verdict, summary), items in failing.items():
        yield as_text(f"{verdict} in {imported.environment}: {summary}")
        yield as_text(f"  {listed(item.fixture.path.name for item in items)}")
    if failing:
        first = next(iter(failing.values()))[0]
        yield (
            "If the library is at fault, fix it or run `crossload run` and `crossload accept`. If "
            "the file is not the model that the case builds, import it with --reference ENV "
            f"--replace. `crossload golden remove {first.case.name} --from {first.folder}` "
            "takes one back."
        )


def refreshed_lines(outcome: Refreshed) -> Iterator[str]:
    others = {
        "up to date": outcome.current,
        "damaged on purpose": outcome.damaged,
        "left as before": outcome.failed,
    }
    if outcome.done or outcome.failed or outcome.damaged:
        counts = "".join(f", {len(cases)} {what}" for what, cases in others.items() if cases)
        yield f"{display(outcome.folder)}: {count(len(outcome.done), 'model')} refreshed{counts}"
    for case, names in outcome.converted.items():
        if case in outcome.done:
            yield as_text(f"  {case}: the case now differs in {listed(names)}")
    by_reason = defaultdict(list)
    for case, reason in outcome.failed.items():
        by_reason[reason].append(case)
    for reason, cases in by_reason.items():
        yield as_text(f"  {listed(cases)}: {reason}")


def folder_lines(
    folders: list[GoldenFolder], budget: int | None, *, everything: bool
) -> Iterator[str]:
    groups = [[folder] for folder in folders] if everything else _ranges(folders)
    names = [_range([folder.name for folder in group], " .. ") for group in groups]
    names = [f"{n} ({len(g)})" if len(g) > 1 else n for n, g in zip(names, groups, strict=True)]
    width = max(map(len, names))
    for name, group in zip(names, groups, strict=True):
        models = count(sum(len(folder.manifest.cases) for folder in group), "model")
        size = format_size(sum(folder.size for folder in group))
        yield as_text(f"{name:{width}}  {models:>10}  {size:>8}  {_origin(group)}")
    if len(folders) > 1 or budget:
        largest = max(folders, key=lambda folder: folder.size)
        limit = f" of a budget of {format_size(budget)}" if budget else ""
        yield as_text(
            f"{count(len(folders), 'folder')}, {format_size(sum(f.size for f in folders))}; the "
            f"largest, {largest.name}, takes {format_size(largest.size)}{limit}."
            + (" --all lists each." if len(groups) < len(folders) else "")
        )


def _ranges(folders: list[GoldenFolder]) -> list[list[GoldenFolder]]:
    """By the most leading numbers of their names that fit the screen, or else in equal parts."""
    if len(folders) <= _MAX_LINES:
        return [[folder] for folder in folders]
    for numbers in (3, 2, 1, 0):
        start = re.compile(rf"\D*(?:\d+\D?){{0,{numbers}}}")
        runs = itertools.groupby(folders, lambda f: start.findall(f.name)[0].rstrip("._-"))  # noqa: B023
        if len(groups := [list(run) for _, run in runs]) <= _MAX_LINES:
            return groups
    size = math.ceil(len(folders) / _MAX_LINES)
    return [folders[first : first + size] for first in range(0, len(folders), size)]


def _range(values: list[str], between: str = " to ") -> str:
    return between.join(dict.fromkeys(values[:1] + values[-1:]))


def _origin(group: list[GoldenFolder]) -> str:
    made = [p for folder in group for p in folder.manifest.provenance[:1]]
    dates = _range(sorted(p.date for p in made if p.date))
    versions = sorted({p.python + p.flavor for p in made if p.python}, key=by_version)
    python = f"Python {_range(versions)}" if versions else ""
    if not all(folder.manifest.is_imported for folder in group):
        platforms = " and ".join(sorted({p.platform for p in made if p.platform}))
        return f"{dates}  {python} on {platforms}{_commit(made[0]) if len(made) == 1 else ''}"
    packages = dict.fromkeys(f"{name} {v}" for p in made for name, v in p.packages.items())
    writer = ", ".join(filter(None, [listed(packages), python, dates])) or "writer unknown"
    models = (model for folder in group for model in folder.manifest.cases.values())
    references = dict.fromkeys(
        f"{how.reference} in {how.environment}" for model in models if (how := model.description)
    )
    return f"imported, {writer}; reference: {listed(references)}"
