"""What every report shows: the grid, the groups of cells, and the totals."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass

from crossload.results import UNKNOWN, VERDICTS, CellResult, Outcome, Results

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ufffe\uffff]")
_WORKING: tuple[Outcome, ...] = ("exact", "degraded")
_ORDER = ("error", *VERDICTS, "skipped")


@dataclass(frozen=True)
class Square:
    """All the cells of one writer and one reader."""

    worst: str
    exact: int
    total: int
    needs_attention: bool

    def __str__(self) -> str:
        count = f" {self.exact}/{self.total}" if self.total else ""
        return f"{'!' * self.needs_attention}{self.worst}{count}"


@dataclass(frozen=True)
class Grid:
    loader: str
    writers: list[str]
    readers: list[str]
    squares: dict[tuple[str, str], Square]


GRID_KEY = "worst verdict, exact cells/all cells; ! marks what was not expected"


def as_text(text: str) -> str:
    """Text from a file or an exception, with nothing left in it that a terminal would obey."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def main_cells(results: Results) -> list[CellResult]:
    return [cell for cell in results.cells if not cell.is_fallback]


def grids_of(results: Results) -> list[Grid]:
    """One for each loader that was asked for."""
    return [_grid(results, cells) for cells in group(main_cells(results), lambda cell: cell.loader)]


def _grid(results: Results, of_loader: list[CellResult]) -> Grid:
    squares = {}
    for cells in group(of_loader, lambda cell: (cell.writer, cell.reader)):
        squares[cells[0].writer, cells[0].reader] = Square(
            worst=min((cell.verdict for cell in cells), key=_ORDER.index),
            exact=sum(cell.verdict == "exact" for cell in cells),
            total=sum(cell.verdict != "skipped" for cell in cells),
            needs_attention=any(cell.finding or cell.verdict == "error" for cell in cells),
        )
    writers, readers = (dict.fromkeys(pair[side] for pair in squares) for side in (0, 1))
    return Grid(
        of_loader[0].loader,
        sorted(writers, key=results.position),
        sorted(readers, key=results.position),
        squares,
    )


def group(
    cells: Iterable[CellResult], key: Callable[[CellResult], Hashable]
) -> list[list[CellResult]]:
    groups = defaultdict(list)
    for cell in cells:
        groups[key(cell)].append(cell)
    return list(groups.values())


def worst_first(groups: list[list[CellResult]]) -> list[list[CellResult]]:
    """And within each group, its worst cell first."""
    groups = [sorted(cells, key=lambda cell: _ORDER.index(cell.verdict)) for cells in groups]
    return sorted(groups, key=lambda cells: (_ORDER.index(cells[0].verdict), -len(cells)))


def findings_of(results: Results) -> list[list[CellResult]]:
    findings = (cell for cell in results.cells if cell.finding)
    return worst_first(group(findings, lambda cell: (cell.verdict, cell.cause, cell.finding)))


def known_of(results: Results) -> list[list[CellResult]]:
    cells = (
        c for c in main_cells(results) if c.is_judged and c.verdict != "exact" and not c.finding
    )
    return worst_first(group(cells, why))


def rescues(cells: list[CellResult]) -> str:
    """Which fallbacks gave a working model, and for how many of these cells."""
    tried = Counter(loader for cell in cells for loader in cell.fallbacks)
    worked = Counter(
        (loader, v) for cell in cells for loader, v in cell.fallbacks.items() if v in _WORKING
    )
    told = []
    for loader in sorted(tried, key=lambda name: [-worked[name, verdict] for verdict in _WORKING]):
        parts = [f"{worked[loader, v]} {v}" for v in _WORKING if worked[loader, v]]
        told += [f"{loader} ({', '.join(parts)})"] * bool(parts)
    return ", ".join(told) or ("none" if tried else "")


def why(cell: CellResult) -> str:
    """The project's own reason, or else the known cause, or else the bare evidence."""
    is_explained = cell.explanation is not None and cell.explanation.id != UNKNOWN
    return cell.known or (
        cell.explanation.cause if cell.explanation and is_explained else cell.cause
    )


def verdicts_in(cells: list[CellResult]) -> str:
    return "/".join(dict.fromkeys(cell.verdict for cell in cells))


def notes_of(results: Results) -> Iterator[str]:
    for name, environment in results.environments.items():
        if environment.missing:
            yield f"{name} DID NOT RUN. {environment.missing}"
        if environment.moved_since:
            moved = ", ".join(environment.moved) or "none"
            yield f"Packages that moved from {environment.moved_since} to {name}: {moved}"
    for cells in group((cell for cell in results.cells if cell.repeated), lambda cell: cell.writer):
        cases = ", ".join(dict.fromkeys(cell.case for cell in cells))
        yield f"{cells[0].writer} saves parameters more than once in {cases}"
    yield from results.notes


def errors_of(results: Results) -> list[list[CellResult]]:
    errors = (cell for cell in results.cells if cell.verdict == "error")
    return group(
        errors, lambda cell: cell.summary if cell.stage == "verify" else (cell.case, cell.stage)
    )


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def totals(results: Results) -> str:
    counts = Counter(cell.verdict for cell in main_cells(results))
    order = (*reversed(VERDICTS), "skipped", "error")
    parts = ", ".join(f"{counts[name]} {name}" for name in order if counts[name])  # type: ignore[index]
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
    known = sum(bool(cell.known) and cell.verdict != "exact" for cell in results.cells)
    notes = [f", with {count(known, 'known outcome')}"] * bool(known)
    notes += [f", but {', '.join(missing)} did not run"] * bool(missing)
    return f"OK: all as expected{''.join(notes)}"
