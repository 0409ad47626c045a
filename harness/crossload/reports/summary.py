"""What every report shows: the grid, the groups of cells, and the totals."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass

from crossload.results import VERDICTS, CellResult, Results

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ufffe\uffff]")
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
    writers: list[str]
    readers: list[str]
    squares: dict[tuple[str, str], Square]


GRID_KEY = "worst verdict, exact cells/all cells; ! marks what was not expected"


def as_text(text: str) -> str:
    """Text from a file or an exception, with nothing left in it that a terminal would obey."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def grid_of(results: Results) -> Grid:
    squares = {}
    for cells in group(results.cells, lambda cell: (cell.writer, cell.reader)):
        squares[cells[0].writer, cells[0].reader] = Square(
            worst=min((cell.verdict for cell in cells), key=_ORDER.index),
            exact=sum(cell.verdict == "exact" for cell in cells),
            total=sum(cell.verdict != "skipped" for cell in cells),
            needs_attention=any(cell.finding or cell.verdict == "error" for cell in cells),
        )
    writers, readers = (dict.fromkeys(pair[side] for pair in squares) for side in (0, 1))
    return Grid(
        sorted(writers, key=results.position), sorted(readers, key=results.position), squares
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
    cells = (c for c in results.cells if c.is_judged and c.verdict != "exact" and not c.finding)
    return worst_first(group(cells, lambda cell: cell.known or (cell.verdict, cell.cause)))


def verdicts_in(cells: list[CellResult]) -> str:
    return "/".join(dict.fromkeys(cell.verdict for cell in cells))


def notes_of(results: Results) -> Iterator[str]:
    for name, environment in results.environments.items():
        if environment.missing:
            yield f"{name} DID NOT RUN. {environment.missing}"
        if environment.moved_since:
            moved = ", ".join(environment.moved) or "none"
            yield f"Packages that moved from {environment.moved_since} to {name}: {moved}"
    yield from results.notes


def errors_of(results: Results) -> list[list[CellResult]]:
    errors = (cell for cell in results.cells if cell.verdict == "error")
    return group(
        errors, lambda cell: cell.summary if cell.stage == "verify" else (cell.case, cell.stage)
    )


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def totals(results: Results) -> str:
    counts = Counter(cell.verdict for cell in results.cells)
    order = (*reversed(VERDICTS), "skipped", "error")
    parts = ", ".join(f"{counts[name]} {name}" for name in order if counts[name])  # type: ignore[index]
    return f"{count(len(results.cells), 'cell')}: {parts}"


def conclusion(results: Results) -> str:
    problems = []
    if errors := sum(cell.verdict == "error" for cell in results.cells):
        problems.append(f"{count(errors, 'cell')} could not be judged")
    if findings := sum(bool(cell.finding) for cell in results.cells) + len(results.findings):
        problems.append(count(findings, "finding"))
    missing = [name for name, environment in results.environments.items() if environment.missing]
    if missing and results.require_interpreters:
        problems.append(f"no Python for {', '.join(missing)}")
    if not errors and not any(cell.is_judged for cell in results.cells):
        problems.append("nothing was judged")
    if problems:
        return f"FAILED: {'; '.join(problems)}"
    known = sum(bool(cell.known) and cell.verdict != "exact" for cell in results.cells)
    notes = [f", with {count(known, 'known outcome')}"] * bool(known)
    notes += [f", but {', '.join(missing)} did not run"] * bool(missing)
    return f"OK: all as expected{''.join(notes)}"
