"""expected.toml: the outcomes that are known, and whether a run agrees with them."""

import functools
import math
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path

from crossload.errors import suggest
from crossload.matrix.cases import CaseSource
from crossload.matrix.definition import Matrix
from crossload.matrix.patterns import Groups, PatternIndex, matches_outcome
from crossload.matrix.toml_tables import Table
from crossload.portable.protocol import MIGRATED, NATIVE
from crossload.results import ACCEPTABLE, VERDICTS, CellResult
from crossload.storage import display, read_text
from crossload.verdicts.causes import FOREIGN_BYTECODE
from crossload.verdicts.state import is_named_in

FORMAT = 1
ENTRIES = "outcome"
FILE_ENTRIES = "file"
#: A name that only a wildcard matches.
_ANY = "\0"


@dataclass(frozen=True)
class Entry:
    where: str
    cells: tuple[str, ...]
    verdicts: tuple[str, ...]
    causes: tuple[str, ...]
    reason: str
    #: All that may differ. None allows anything that has the cause.
    differs: frozenset[str] | None = None
    #: In a baseline: the checksum of each output that differs.
    answers: Mapping[str, float] = field(default_factory=dict)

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
        return self._more_differs(further) if (further := self._further_losses(cell)) else ""

    def other_answers(self, cell: CellResult, rtol: float = 1e-4, atol: float = 1e-6) -> str:
        for name in sorted(self.answers.keys() & cell.answers.keys()):
            if not math.isclose(self.answers[name], cell.answers[name], rel_tol=rtol, abs_tol=atol):
                return f"other answers than {self.where} was written for: output {name}"
        return ""

    def worsening(self, cell: CellResult) -> str:
        """As `disagreement`, for a baseline: what is the same or less is no finding."""
        worst = min(map(VERDICTS.index, self.verdicts))
        if found := self.other_answers(cell):
            return found
        if cell.verdict == "exact" or not (found := self.disagreement(cell)):
            return ""
        if VERDICTS.index(cell.verdict) < worst:
            return found
        further = self._further_losses(cell)
        if cell.verdict == "degraded" and "degraded" not in self.verdicts:
            # The worse fault hid the lost uses; a failed load hid the attributes too.
            has_loaded = "wrong" in self.verdicts
            further = [part for part in further if has_loaded and part.startswith("attribute ")]
        if further:
            return self._more_differs(further)
        known = (c for c in cell.state if f"attribute {c.name}" in (self.differs or ()))
        is_known = any(is_named_in(change, cell) for change in known)
        is_new = cell.exceptions or cell.verdict == "crashed" or self.differs is None
        is_same = any(_is_cause(cause, cell.cause) for cause in self.causes)
        if is_new and cell.verdict != "degraded" and not (is_known or is_same):
            return f"another cause than expected: {self.where} says {' or '.join(self.causes)}"
        return ""

    def _more_differs(self, further: list[str]) -> str:
        more = f" and {len(further) - 3} more" if len(further) > 3 else ""
        return f"more differs than {self.where} lists: {', '.join(further[:3])}{more}"

    def _further_losses(self, cell: CellResult) -> list[str]:
        if self.differs is None:
            return [part for part in differing_parts(cell) if part.startswith("attribute ")]
        patterns = [pattern for pattern in self.differs if "*" in pattern]
        unlisted = (part for part in differing_parts(cell) if part not in self.differs)
        return [part for part in unlisted if not any(_is_cause(p, part) for p in patterns)]


def differing_parts(cell: CellResult) -> list[str]:
    """As an entry's `differs` lists them."""
    differences = cell.differences
    if cell.cause.partition("; ")[0] == FOREIGN_BYTECODE:  # what that spoils varies from run to run
        differences = [
            d for d in differences if d.kind not in ("output", "training") and not d.in_results
        ]
    return sorted({f"{difference.kind} {difference.name}".strip() for difference in differences})


class Expected:
    def __init__(self, matrix: Matrix, cases: Iterable[CaseSource] = ()) -> None:
        self._matrix = matrix
        self._cases = {case.name: case for case in cases}
        self.entries: list[Entry] = []
        if (path := matrix.expected_path).exists():
            table = Table.parse(path, read_text(path), newest_format=FORMAT)
            table.allow_only(["format", "groups", ENTRIES, FILE_ENTRIES])
            groups = Groups(table)
            self.entries = [_entry(entry, groups) for entry in table.tables(ENTRIES)]
        self._index = PatternIndex((entry.cells for entry in self.entries), of_outcomes=True)

    def entry_for(self, cell_id: str) -> Entry | None:
        """The first entry that matches is the one that counts."""
        position = self._index.first(cell_id)
        return None if position is None else self.entries[position]

    def must_be_exact(self, cell_id: str) -> bool:
        return matches_outcome(cell_id, self._matrix.require_exact)

    def has_baseline(self, cell_id: str) -> bool:
        return matches_outcome(cell_id, self._matrix.expect_exact)

    def _entry_of_the_tree(self, cell: CellResult) -> Entry | None:
        """The locked working tree's baseline also holds where it has other dependencies."""
        trees = (e.name for e in self._matrix.environments if e.local_packages and e.is_locked)
        ids = (f"{cell.case}/{cell.writer}/{name}/{cell.loader}" for name in trees)
        entries = (self.entry_for(one) for one in ids if self.has_baseline(one))
        entry = next(filter(None, entries), None) if self.has_baseline(cell.id) else None
        return entry and replace(entry, cells=(), answers={})

    def review(self, cell: CellResult) -> None:
        """Mark the cell as a finding, as known, or as neither."""
        cell.finding = cell.known = ""
        cell.is_improved, cell.known_state = False, []
        if cell.verdict == "unverified" and (not cell.is_fallback or self.must_be_exact(cell.id)):
            cell.finding = "it is unverified; give the case `inputs` or `outputs` that call it"
        if not cell.is_judged:
            return
        cell.must_be_exact = cell.verdict != "exact" and self.must_be_exact(cell.id)
        if cell.must_be_exact:
            cell.finding = f"require-exact in {display(self._matrix.path)} demands exact"
        elif cell.is_fallback and cell.loader not in self._matrix.require_loaders:
            return
        elif (entry := self.entry_for(cell.id) or self._entry_of_the_tree(cell)) is not None:
            cell.finding = entry.disagreement(cell)
            if self.has_baseline(cell.id):
                has_less = len(entry.differs or ()) > len(differing_parts(cell))
                has_changed, cell.finding = bool(cell.finding) or has_less, entry.worsening(cell)
                cell.is_improved = has_changed and not cell.finding and bool(entry.cells)
            cell.known = "" if cell.finding else entry.reason
            names = (change.name for change in cell.state)
            cell.known_state = [n for n in names if f"attribute {n}" in (entry.differs or ())]
        elif _is_refused_by_its_writer(cell):
            cell.finding = (
                'its own writer refuses it; if the file is broken on purpose, set suite = "damaged"'
            )
        elif self.needs_entry(cell):
            cell.finding = f"not in {display(self._matrix.expected_path)}"

    def needs_entry(self, cell: CellResult) -> bool:
        if cell.verdict not in ACCEPTABLE or _is_refused_by_its_writer(cell):
            return True
        is_stale = any(change.is_break for change in cell.state)
        is_asked = self.has_baseline(cell.id) and cell.suite != "damaged"
        return cell.verdict != "exact" and (is_stale or is_asked)

    def forbidden_skip(self, cell: CellResult) -> str:
        """A required reader must take every file that there is, but a writer need not have one."""
        if cell.verdict != "skipped":
            return ""
        loaders = [cell.loader]
        if cell.loader == NATIVE and cell.skipped_for != "missing" and cell.case in self._cases:
            loaders += self._cases[cell.case].loaders  # these are skipped with it
        for loader in loaders:
            if self._demands(cell, loader) and not self._may_be_skipped(cell, loader):
                return (
                    f"{cell.id}: {'expect' if self.has_baseline(cell.id) else 'require'}-exact in "
                    f"{display(self._matrix.path)} demands exact, but "
                    f"it was skipped ({cell.summary}). Fix that, or exclude it with a ! pattern."
                )
        return ""

    def _demands(self, cell: CellResult, loader: str, writer: str = "") -> bool:
        cell_id = "/".join((cell.case, writer or cell.writer, cell.reader, loader))
        return self.must_be_exact(cell_id) or self.has_baseline(cell_id)

    def _may_be_skipped(self, cell: CellResult, loader: str) -> bool:
        is_the_writers = cell.skipped_for == "build" or cell.reader not in cell.skipped_in
        # --require-interpreters decides about a missing Python.
        return is_the_writers and (
            cell.skipped_for == "missing" or self._demands(cell, loader, writer=_ANY)
        )

    def unused(self, all_ids: list[str]) -> list[Entry]:
        """The entries that count for no cell of the whole matrix."""
        used = set(map(self._index.first, all_ids))
        return [entry for position, entry in enumerate(self.entries) if position not in used]

    def findings(self, all_ids: list[str]) -> list[str]:
        """Patterns that say nothing: a typing mistake there would quietly switch a check off."""
        found = [
            f"{entry.where} counts for no cell ({', '.join(entry.cells)}); correct or remove it"
            for entry in self.unused(all_ids)
        ]
        demands = [("require-exact", pattern) for pattern in self._matrix.require_exact]
        for key, pattern in (*demands, *(("expect-exact", p) for p in self._matrix.expect_exact)):
            if not any(matches_outcome(i, (pattern.removeprefix("!"),)) for i in all_ids):
                where = display(self._matrix.path)
                found.append(f"{where}: {key} {pattern!r} matches no cell; correct or remove it")
        for loader in self._matrix.require_loaders:
            if not any(cell_id.endswith(f"/{loader}") for cell_id in all_ids):
                where = display(self._matrix.path)
                found.append(
                    f"{where}: no case offers {loader!r} of require-loaders; correct or remove it"
                )
        return found


class ExpectedFiles:
    """The `[[file]]` entries: known outcomes of a user's own files, for `check` and `migrate`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._entries: dict[str, list[Entry]] = {"check": [], "migrate": []}
        if path.exists():
            document = Table.parse(path, read_text(path), newest_format=FORMAT)
            document.allow_only(["format", "groups", ENTRIES, FILE_ENTRIES])
            for table in document.tables(FILE_ENTRIES):
                command = table.get("command", str, '"check" or "migrate"') or "check"
                if command not in self._entries:
                    raise table.wrong_value("command", '"check" or "migrate"')
                self._entries[command].append(_entry(table, None, "paths", "command"))

    def name_of(self, cell: CellResult) -> str:
        """Its URL, or its path from this file's folder."""
        if "://" in cell.path or not cell.path:
            return cell.path or cell.case
        return Path(os.path.relpath(cell.path, self.path.parent)).as_posix()

    def review(self, cell: CellResult) -> None:
        """Mark a file as a finding, as known, or as neither. `unverified` is never known."""
        if cell.is_fallback or cell.verdict in ("skipped", "error"):
            return
        is_migration = cell.loader == MIGRATED
        entries = self._entries["migrate" if is_migration else "check"]
        names = {cell.case, self.name_of(cell)} if entries else ()
        matching = (e for e in entries if any(fnmatchcase(n, p) for n in names for p in e.cells))
        entry = next(matching, None) if cell.is_judged else None
        cell.finding = cell.known = ""
        if entry is not None:
            cell.finding = entry.disagreement(cell) or entry.other_answers(cell, rtol=0, atol=1)
            cell.known = "" if cell.finding else entry.reason
        elif is_migration and not cell.copy:
            cell.finding = "no copy was kept"
        elif not is_migration and cell.verdict != "exact":
            cell.finding = "it is not exact" if cell.is_judged else "it is unverified"


def _is_refused_by_its_writer(cell: CellResult) -> bool:
    is_own = cell.is_own_file or cell.writer == cell.reader
    return (
        cell.verdict == "refused" and is_own and cell.loader == NATIVE and cell.suite != "damaged"
    )


@functools.cache
def _is_cause(pattern: str, cause: str) -> bool:
    """`*` stands for any text within one part of a cause, so it cannot hide a second part."""
    part = r"(?:(?!; ).)*"
    return re.fullmatch(part.join(map(re.escape, pattern.split("*"))), cause) is not None


def _entry(table: Table, groups: Groups | None, subject: str = "cells", *more: str) -> Entry:
    table.allow_only([subject, "verdict", "cause", "differs", "answers", "reason", *more])
    for key in (subject, "verdict", "cause"):
        if not table.texts(key):
            raise table.error(f"{key!r} is missing", "`crossload accept` writes whole entries.")
    for verdict in table.texts("verdict"):
        if verdict not in VERDICTS:
            raise table.error(f"{verdict!r} is not a verdict", suggest(verdict, VERDICTS))
    reason = " ".join(table.text("reason").split())
    cells = tuple(groups.spell_out(p, table) if groups else p for p in table.texts(subject))
    differs = frozenset(table.texts("differs")) if "differs" in table.values else None
    wanted = "a table of numbers, as `crossload accept` writes it"
    try:
        answers = {name: float(n) for name, n in (table.get("answers", dict, wanted) or {}).items()}
    except (TypeError, ValueError):
        raise table.wrong_value("answers", wanted) from None
    verdicts, causes = table.texts("verdict"), table.texts("cause")
    return Entry(table.where, cells, verdicts, causes, reason, differs, answers)
