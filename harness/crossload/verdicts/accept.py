"""Record a run's findings in expected.toml, preserving the rest of the file."""

import glob
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import tomlkit

from crossload.errors import BadInput
from crossload.matrix.cases import CaseSource
from crossload.matrix.definition import Matrix
from crossload.matrix.patterns import GOLDEN_PREFIX, matches_outcome
from crossload.matrix.toml_tables import Table
from crossload.portable.protocol import MIGRATED
from crossload.results import CellResult
from crossload.storage import display, read_text
from crossload.storage.writing import edit_text
from crossload.verdicts.expected import (
    ENTRIES,
    FILE_ENTRIES,
    FORMAT,
    Expected,
    ExpectedFiles,
    differing_parts,
)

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
    for (_, known, *_), group in groups.items():
        table = tomlkit.table()
        table["cells"] = _array(patterns_for([cell.id for cell in group], all_ids))
        is_baseline = expected.has_baseline(group[0].id)
        _describe(table, group[0], has_answers=is_baseline)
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


def accept_files(path: Path, cells: Iterable[CellResult], reason: str) -> Accepted:
    """The same for the `[[file]]` entries. Each file gets one of its own, before all others."""
    before, expected = read_text(path) if path.exists() else None, ExpectedFiles(path)
    document = tomlkit.parse(f"format = {FORMAT}\n" if before is None else before)
    tables: Any = document.get(FILE_ENTRIES, tomlkit.aot())
    accepted = Accepted()
    for cell in (cell for cell in cells if cell.is_judged):
        expected.review(cell)
        if not cell.finding:
            continue
        name, command = (
            glob.escape(expected.name_of(cell)),
            ("check", "migrate")[cell.loader == MIGRATED],
        )
        for position, old in reversed(list(enumerate(tables))):
            if old["paths"] in (name, [name]) and old.get("command", "check") == command:
                del tables[position]
                accepted.entries_removed += 1
        passes = bool(cell.copy) if command == "migrate" else cell.verdict == "exact"
        patterns = (p for old in tables for p in Table(old.unwrap(), "").texts("paths"))
        names = (cell.case, expected.name_of(cell))
        if passes and not any(fnmatchcase(n, pattern) for pattern in patterns for n in names):
            accepted.cleared += 1
            continue
        table = tomlkit.table()
        table.update(paths=name, **({"command": command} if command == "migrate" else {}))
        _describe(table, cell, has_answers=True)
        table["reason"] = reason or f"{UNEXPLAINED} Seen: {cell.summary}"
        tables.insert(0, table)
        accepted.recorded, accepted.unexplained = accepted.recorded + 1, not reason
    if FILE_ENTRIES not in document and tables:
        document[FILE_ENTRIES] = tables
    if accepted.recorded or accepted.entries_removed:
        edit_text(path, before, tomlkit.dumps(document))
    return accepted


def _describe(table: Any, cell: CellResult, *, has_answers: bool) -> None:
    table.update(verdict=cell.verdict, cause=cell.cause or "none")
    if differs := differing_parts(cell):
        table["differs"] = _array(differs)
    if has_answers and cell.answers:
        table["answers"] = tomlkit.inline_table()
        table["answers"].update(cell.answers)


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
