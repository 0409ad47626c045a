"""expected.toml: the outcomes that are known, and whether a run agrees with them."""

import functools
import re
from dataclasses import dataclass

from crossload.errors import suggest
from crossload.matrix.definition import Matrix
from crossload.matrix.groups import Groups
from crossload.matrix.patterns import PatternIndex, speaks_of
from crossload.matrix.toml_tables import Table
from crossload.results import ACCEPTABLE, VERDICTS, CellResult
from crossload.storage import display, read_text

FORMAT = 1
ENTRIES = "outcome"


@dataclass(frozen=True)
class Entry:
    where: str
    cells: tuple[str, ...]
    verdicts: tuple[str, ...]
    causes: tuple[str, ...]
    reason: str

    def disagreement(self, cell: CellResult) -> str:
        if cell.verdict not in self.verdicts:
            best = max(VERDICTS.index(verdict) for verdict in VERDICTS if verdict in self.verdicts)
            is_better = any(cell.verdict == verdict for verdict in VERDICTS[best + 1 :])
            return (
                f"{'better' if is_better else 'worse'} than expected: "
                f"{self.where} says {' or '.join(self.verdicts)}"
            )
        if cell.verdict != "exact" and not any(_is_cause(c, cell.cause) for c in self.causes):
            return f"another cause than expected: {self.where} says {' or '.join(self.causes)}"
        return ""


class Expected:
    def __init__(self, matrix: Matrix) -> None:
        self._matrix = matrix
        self.entries: list[Entry] = []
        if (path := matrix.expected_path).exists():
            table = Table.parse(path, read_text(path), newest_format=FORMAT)
            table.allow_only(["format", "groups", ENTRIES])
            groups = Groups(table)
            self.entries = [_entry(entry, groups) for entry in table.tables(ENTRIES)]
        self._index = PatternIndex((entry.cells for entry in self.entries), of_outcomes=True)

    def entry_for(self, cell_id: str) -> Entry | None:
        """The first entry that matches is the one that counts."""
        position = self._index.first(cell_id)
        return None if position is None else self.entries[position]

    def must_be_exact(self, cell_id: str) -> bool:
        return speaks_of(cell_id, self._matrix.require_exact)

    def review(self, cell: CellResult) -> None:
        """Mark the cell as a finding, as known, or as neither."""
        cell.finding = cell.known = ""
        if not cell.is_judged or (
            cell.is_fallback and cell.loader not in self._matrix.require_loaders
        ):
            return
        entry = self.entry_for(cell.id)
        if cell.verdict != "exact" and self.must_be_exact(cell.id):
            cell.finding = f"require-exact in {display(self._matrix.path)} demands exact"
        elif entry is not None:
            cell.finding = entry.disagreement(cell)
            cell.known = "" if cell.finding else entry.reason
        elif cell.verdict not in ACCEPTABLE:
            cell.finding = f"not in {display(self._matrix.expected_path)}"

    def unused(self, all_ids: list[str]) -> list[Entry]:
        """The entries that count for no cell of the whole matrix."""
        used = set(map(self._index.first, all_ids))
        return [entry for position, entry in enumerate(self.entries) if position not in used]

    def findings(self, all_ids: list[str]) -> list[str]:
        """Patterns that say nothing: a typing mistake there would quietly switch a check off."""
        found = [
            f"{entry.where} counts for no cell ({', '.join(entry.cells)}); mend or remove it"
            for entry in self.unused(all_ids)
        ]
        for pattern in self._matrix.require_exact:
            if not any(speaks_of(i, (pattern.removeprefix("!"),)) for i in all_ids):
                where = display(self._matrix.path)
                found.append(
                    f"{where}: require-exact {pattern!r} matches no cell; mend or remove it"
                )
        for loader in self._matrix.require_loaders:
            if not any(cell_id.endswith(f"/{loader}") for cell_id in all_ids):
                where = display(self._matrix.path)
                found.append(
                    f"{where}: no case offers {loader!r} of require-loaders; mend or remove it"
                )
        return found


@functools.cache
def _is_cause(pattern: str, cause: str) -> bool:
    """`*` stands for any text within one part of a cause, so it cannot hide a second part."""
    part = r"(?:(?!; ).)*"
    return re.fullmatch(part.join(map(re.escape, pattern.split("*"))), cause) is not None


def _entry(table: Table, groups: Groups) -> Entry:
    table.allow_only(["cells", "verdict", "cause", "reason"])
    for key in ("cells", "verdict", "cause"):
        if not table.texts(key):
            raise table.error(f"{key!r} is missing", "`crossload accept` writes whole entries.")
    for verdict in table.texts("verdict"):
        if verdict not in VERDICTS:
            raise table.error(f"{verdict!r} is not a verdict", suggest(verdict, VERDICTS))
    reason = " ".join(table.text("reason").split())
    cells = tuple(groups.spell_out(pattern, table) for pattern in table.texts("cells"))
    return Entry(table.where, cells, table.texts("verdict"), table.texts("cause"), reason)
