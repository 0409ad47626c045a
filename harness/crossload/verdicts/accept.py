"""Record a run's findings in expected.toml, preserving the rest of the file."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import tomlkit

from crossload.errors import BadInput
from crossload.matrix.cases import CaseSource
from crossload.matrix.definition import Matrix
from crossload.matrix.patterns import GOLDEN_PREFIX, matches_outcome
from crossload.results import CellResult
from crossload.storage import display, read_text
from crossload.storage.writing import edit_text
from crossload.verdicts.expected import ENTRIES, FORMAT, Expected, differing_parts

UNEXPLAINED = "Not explained yet."
_BASELINE = "In the baseline."


@dataclass
class Accepted:
    recorded: int = 0
    cleared: int = 0
    entries_removed: int = 0
    unexplained: bool = False
    #: Cells that the matrix demands to be exact, which no entry can excuse.
    demanded: list[str] = field(default_factory=list)


def accept(
    matrix: Matrix,
    cells: list[CellResult],
    all_ids: list[str],
    reason: str,
    cases: Iterable[CaseSource] = (),
) -> Accepted:
    path = matrix.expected_path
    before = read_text(path) if path.exists() else None
    expected, accepted = Expected(matrix, cases), Accepted()
    known_ids = set(all_ids)
    changed = []
    for cell in cells:
        expected.review(cell)
        if cell.must_be_exact or expected.forbidden_skip(cell):
            accepted.demanded.append(cell.id)
        elif cell.is_judged and (cell.finding or cell.is_improved) and cell.id in known_ids:
            changed.append(cell)
    breaks = [cell for cell in changed if cell.finding and expected.has_baseline(cell.id)]
    if breaks and before is not None and not reason.strip():
        raise BadInput(
            f"{display(path)}: has its baseline, and {breaks[0].id} is a new break.",
            "If that is intended, say why with --reason TEXT. Otherwise see `crossload fix`.",
        )

    document = tomlkit.parse(f"format = {FORMAT}\n" if before is None else before)
    tables: Any = document.get(ENTRIES, tomlkit.aot())
    owner = {cell_id: expected.entry_for(cell_id) for cell_id in all_ids}
    changed_ids = {cell.id for cell in changed}
    for position, entry in reversed(list(enumerate(expected.entries))):
        staying = [i for i in all_ids if owner[i] is entry and i not in changed_ids]
        if not staying:
            del tables[position]
            accepted.entries_removed += 1
        elif any(matches_outcome(cell_id, entry.cells) for cell_id in changed_ids):
            tables[position]["cells"] = _array(patterns_for(staying, all_ids))

    groups: dict[tuple[str, ...], list[CellResult]] = defaultdict(list)
    for cell in changed:
        if expected.needs_entry(cell):
            # A cell that is only less broken keeps its reason.
            answers = str(cell.answers) if expected.has_baseline(cell.id) else ""
            groups[answers, cell.known, cell.verdict, cell.cause, *differing_parts(cell)].append(
                cell
            )
        else:
            accepted.cleared += 1
    for (_, known, verdict, cause, *differs), group in groups.items():
        table = tomlkit.table()
        table["cells"] = _array(patterns_for([cell.id for cell in group], all_ids))
        table.update(verdict=verdict, cause=cause)
        if differs:
            table["differs"] = _array(differs)
        is_baseline = expected.has_baseline(group[0].id)
        if is_baseline and group[0].answers:
            table["answers"] = tomlkit.inline_table()
            table["answers"].update(group[0].answers)
        seen = f"{_BASELINE if is_baseline else UNEXPLAINED} Seen: {group[0].summary}"
        table["reason"] = known or reason or seen
        accepted.unexplained |= not (known or reason or is_baseline)
        tables.append(table)
        accepted.recorded += len(group)
    if ENTRIES not in document and tables:
        document[ENTRIES] = tables
    # An empty baseline is one too: the next break needs a reason.
    if changed or accepted.entries_removed or (before is None and matrix.expect_exact):
        edit_text(path, before, tomlkit.dumps(document))
    return accepted


def patterns_for(ids: Iterable[str], all_ids: list[str]) -> list[str]:
    """Return a few patterns that match only these cells, and nothing that is added later."""
    chosen = set(ids)
    implied = {i for i in all_ids if i.replace(f"/{GOLDEN_PREFIX}", "/") in chosen - {i}}
    rows = [tuple(i.split("/")) for i in all_ids if i in chosen and i not in implied]
    for part in (0, 2, 1):  # rows that differ in this part alone become one
        merged: dict[tuple[str, ...], list[str]] = defaultdict(list)
        for row in rows:
            merged[row[:part] + row[part + 1 :]].append(row[part])
        rows = [(*rest[:part], _either(names), *rest[part:]) for rest, names in merged.items()]
    exceptions = [f"!{i}" for i in all_ids if i in implied and i not in chosen]
    return ["/".join(row) for row in rows] + exceptions


def _either(names: list[str]) -> str:
    return names[0] if len(names) == 1 else f"{{{','.join(names)}}}"


def _array(patterns: list[str]) -> Any:
    array = tomlkit.array()
    array.extend(patterns)
    return array.multiline(len(patterns) > 1)
