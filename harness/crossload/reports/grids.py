"""The grids of a report: one for each question and loader, with equal rows folded."""

import itertools
import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, replace

from crossload.matrix.patterns import GOLDEN_PREFIX
from crossload.portable.protocol import NATIVE
from crossload.reports import summary
from crossload.reports.summary import Question
from crossload.results import CellResult, Outcome, Results

UNEXPECTED_MARK = "!"
TWIN_MARK = "+golden"

_MAX_LABEL = 36
#: More rows of golden writers than this are folded further.
_MAX_GOLDEN_ROWS = 12


@dataclass(frozen=True)
class Square:
    """All the cells of one writer and one reader."""

    worst: Outcome
    passed: int
    total: int
    is_unexpected: bool

    def __str__(self) -> str:
        mark = UNEXPECTED_MARK if self.is_unexpected else ""
        tally = f" {self.passed}/{self.total}" if self.total else ""
        return f"{mark}{self.worst}{tally}"


@dataclass(frozen=True)
class Row:
    #: Neighbours whose squares are equal.
    writers: list[str]
    #: Golden writers that agree with one of those in every cell.
    twins: list[str]
    #: By reader. A pair that was not run has none.
    squares: dict[str, Square]
    #: Whether its squares add up several rows, and whether other rows lay between those.
    is_sum: bool = False
    has_gaps: bool = False

    @property
    def label(self) -> str:
        names = self.names
        if len(names) <= 2 or len(", ".join(names)) <= _MAX_LABEL:
            return ", ".join(names)
        if self.has_gaps:
            return f"{names[0]}, {names[1]} and {len(names) - 2} more"
        return f"{names[0]} .. {names[-1]} ({len(names)})"

    @property
    def is_golden(self) -> bool:
        return all(writer.startswith(GOLDEN_PREFIX) for writer in self.writers)

    @property
    def names(self) -> list[str]:
        return [
            f"{writer} {TWIN_MARK}" if GOLDEN_PREFIX + writer in self.twins else writer
            for writer in self.writers
        ]


@dataclass(frozen=True)
class Grid:
    question: Question
    loader: str
    readers: list[str]
    rows: list[Row]
    #: Without those of folded twins, so that nothing counts twice.
    cells: list[CellResult]

    @property
    def loader_note(self) -> str:
        return "" if self.loader == NATIVE else f" (loader {self.loader})"

    @property
    def title(self) -> str:
        return f"{self.question.text}{self.loader_note}"

    @property
    def answer(self) -> str:
        """As in "21 of 39 load exactly, and a fallback recovers 16 more"."""
        ran = [cell for cell in self.cells if cell.verdict != "skipped"]
        if not ran:
            return "None was tried"
        failed = [cell for cell in ran if not self.question.is_met_by(cell)]
        answer = f"{len(ran) - len(failed)} of {len(ran)} {self.question.success}"
        recovered = sum("exact" in cell.fallbacks.values() for cell in failed)
        if recovered and self.question is summary.SURVIVAL:
            return f"{answer}, and a fallback recovers {recovered} more"
        return answer


def grids_of(results: Results) -> list[Grid]:
    groups = summary.group(
        summary.main_cells(results), lambda cell: (summary.question_of(cell), cell.loader)
    )
    grids = [_grid(results, cells) for cells in groups]
    return sorted(grids, key=lambda g: (g.loader != NATIVE, summary.QUESTIONS.index(g.question)))


def fitted(grid: Grid) -> Grid:
    """Fold the rows of golden writers until they fit a screen. No square gets a better verdict."""
    rows = grid.rows
    for likeness, across_gaps in _FOLDS:
        if sum(row.is_golden for row in rows) > _MAX_GOLDEN_ROWS:
            rows = _folded(grid.rows, likeness, across_gaps=across_gaps)
    return replace(grid, rows=rows)


def _verdicts(row: Row) -> Hashable:
    return frozenset((reader, s.worst, s.is_unexpected) for reader, s in row.squares.items())


def _worst_verdict(row: Row) -> Hashable:
    total = _sum(list(row.squares.values()))
    return total.worst, total.is_unexpected


#: From the finest to the coarsest: which rows count as alike, and whether they need be neighbours.
_FOLDS = ((_verdicts, False), (_verdicts, True), (_worst_verdict, True))


def _folded(
    rows: list[Row], likeness: Callable[[Row], Hashable], *, across_gaps: bool
) -> list[Row]:
    groups: dict[Hashable, list[int]] = {}
    keys = [likeness(row) if row.is_golden else place for place, row in enumerate(rows)]
    for number, (key, run) in enumerate(itertools.groupby(range(len(rows)), keys.__getitem__)):
        groups.setdefault(key if across_gaps else number, []).extend(run)
    folded = []
    for places in groups.values():
        parts = [rows[place] for place in places]
        readers = dict.fromkeys(reader for row in parts for reader in row.squares)
        # A row's square stands for each of its writers.
        each = [row.squares for row in parts for _ in row.writers]
        squares = {r: _sum([squares[r] for squares in each if r in squares]) for r in readers}
        writers = [writer for row in parts for writer in row.writers]
        has_gaps = places[-1] - places[0] >= len(places)
        folded.append(Row(writers, [], squares, True, has_gaps) if parts[1:] else parts[0])
    return folded


def _sum(squares: list[Square]) -> Square:
    return Square(
        min((square.worst for square in squares), key=summary.WORST_FIRST.index),
        sum(square.passed for square in squares),
        sum(square.total for square in squares),
        any(square.is_unexpected for square in squares),
    )


def key_of(grids: list[Grid]) -> str:
    """Explain the notation that these grids use."""
    rows = [row for grid in grids for row in grid.rows]
    parts = ["Each square: worst verdict, cells that pass/cells tried."]
    if any(square.is_unexpected for row in rows for square in row.squares.values()):
        parts.append(f"{UNEXPECTED_MARK} marks an unexpected result.")
    if any(writer.startswith(GOLDEN_PREFIX) for row in rows for writer in row.writers):
        parts.append(f"{GOLDEN_PREFIX}X is a set of stored files that X saved earlier.")
    if any(row.twins for row in rows):
        parts.append(f"{TWIN_MARK}: that writer's stored files give the same verdicts.")
    if any(row.is_sum for row in rows):
        parts.append("Rows of like golden writers are added up; `crossload report --all` has each.")
    return " ".join(parts)


def sorted_writers(results: Results, writers: Iterable[str], readers: Iterable[str]) -> list[str]:
    """Sort releases of the readers' own library first, and each golden writer by its release."""
    families = set(map(_family, readers))

    def key(writer: str) -> tuple[bool, int, int]:
        name, own = writer.removeprefix(GOLDEN_PREFIX), results.position(writer)
        is_foreign = name != writer and _family(name) not in families
        return is_foreign, min(own, results.position(name)), own

    return sorted(writers, key=key)


def _family(name: str) -> str:
    """As "lib" for "lib_1.2"."""
    return re.split(r"[_-]\d", name)[0]


def _without_twins(cells: list[CellResult]) -> tuple[list[CellResult], set[str]]:
    """Drop each golden writer that adds nothing to its live twin. Also return those that agree."""
    outcomes: dict[str, set[tuple[object, ...]]] = {cell.writer: set() for cell in cells}
    for cell in cells:
        if cell.verdict != "skipped":
            outcomes[cell.writer].add((cell.case, cell.reader, cell.verdict, bool(cell.finding)))
    dropped = {
        GOLDEN_PREFIX + writer
        for writer, live in outcomes.items()
        if GOLDEN_PREFIX + writer in outcomes and outcomes[GOLDEN_PREFIX + writer] <= live
    }
    # A twin that was skipped throughout agrees with nothing.
    return [c for c in cells if c.writer not in dropped], {n for n in dropped if outcomes[n]}


def _grid(results: Results, all_cells: list[CellResult]) -> Grid:
    question = summary.question_of(all_cells[0])
    cells, twins = _without_twins(all_cells)
    squares: dict[str, dict[str, Square]] = {}
    for pair in summary.group(cells, lambda cell: (cell.writer, cell.reader)):
        squares.setdefault(pair[0].writer, {})[pair[0].reader] = _square(question, pair)
    rows = []
    readers = sorted(dict.fromkeys(cell.reader for cell in cells), key=results.position)
    writers = sorted_writers(results, squares, readers)
    for equal, run in itertools.groupby(writers, squares.__getitem__):
        names = list(run)
        rows.append(
            Row(names, [t for name in names if (t := GOLDEN_PREFIX + name) in twins], equal)
        )
    return Grid(question, all_cells[0].loader, readers, rows, cells)


def _square(question: Question, cells: list[CellResult]) -> Square:
    verdicts = Counter(cell.verdict for cell in cells)
    return Square(
        worst=min(verdicts, key=summary.WORST_FIRST.index),
        passed=sum(verdicts[verdict] for verdict in question.passing),
        total=len(cells) - verdicts["skipped"],
        is_unexpected=any(map(summary.is_unexpected, cells)),
    )
