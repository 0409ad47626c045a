"""Get a selection's findings, in the same way for the command line, tox and pytest."""

import functools
from collections.abc import Iterator

from crossload.environments import locks
from crossload.errors import BadInput
from crossload.matrix.cases import CaseSource
from crossload.matrix.environment import CURRENT, unmet
from crossload.matrix.gaps import gaps_in, left_out_notes
from crossload.matrix.patterns import GOLDEN_PREFIX
from crossload.matrix.plan import Cell, Plan, Selection
from crossload.results import CellResult
from crossload.running.evaluation import Evaluation
from crossload.running.session import Session
from crossload.verdicts import skips
from crossload.verdicts.expected import Expected


class Review:
    def __init__(self, plan: Plan, selection: Selection) -> None:
        self.plan, self.selection = plan, selection
        self.expected = Expected(plan.matrix, plan.cases)

    def judge(self, session: Session, cells: list[Cell]) -> list[CellResult]:
        """The cells, then their fallbacks, each marked as a finding, as known or as neither."""
        evaluation = Evaluation(
            session.judge,
            self.expected.review,
            lambda cell: self.selection.fallbacks_of(cell, self._loaders(session, cell)),
            self._is_required,
        )
        return evaluation.run(cells, may_fall_back=not self.selection.loaders)

    def _is_required(self, cell: Cell) -> bool:
        is_listed = cell.loader in self.plan.matrix.require_loaders
        return self.selection.all_fallbacks or is_listed or self.expected.must_be_exact(cell.id)

    def notes(self, cells: list[CellResult]) -> list[str]:
        notes = [*self.plan.discovery_notes, *refresh_notes(cells)]
        if improved := [cell for cell in cells if cell.is_improved]:
            notes.append(
                f"Better than expected.toml says: {_cases(improved)}. Run `crossload accept`, so "
                "that they cannot get worse again."
            )
        if any(cell.reader != CURRENT for cell in cells):  # that reader loads every golden model
            notes += left_out_notes(self.plan, self.selection)
        if any(cell.fallbacks_not_tried for cell in cells):
            notes.append(
                "Where a fallback was exact, further ones were not tried. "
                "`crossload run --all-fallbacks` tries them all."
            )
        return notes

    def _loaders(self, session: Session, cell: Cell) -> tuple[str, ...]:
        case, offered = cell.case, session.traits.of(cell.case, cell.reader).loaders
        for name in set(offered).difference(case.loaders) & {*self.plan.matrix.require_loaders}:
            raise BadInput(
                f"{case.where}: {case.name} inherits the loader {name!r} of require-loaders from "
                "outside the cases folder, so its cells cannot be planned.",
                f"Add `load_with_{name} = BASE.load_with_{name}` to the class.",
            )
        return offered

    def pattern_findings(self) -> list[str]:
        return self.expected.findings(self.plan.all_ids)

    def untried(self, cells: list[CellResult]) -> skips.Untried:
        return skips.untried_in(self.plan, cells, functools.cache(self._may_meet))

    def coverage_findings(self, untried: skips.Untried) -> list[str]:
        """What was never looked at. Unlike the rest, these rest on files that no cache follows."""
        return [*gaps_in(self.plan), *skips.never_run(untried)]

    def _may_meet(self, case: CaseSource, name: str) -> bool:
        """A lock answers for an environment that is not built, unless it adds a local package."""
        environment = self.plan.matrix.environment(name)
        path = self.plan.matrix.lock_path(environment)
        is_from_source = environment.local_packages or environment.git_packages
        if environment.interpreter or is_from_source or not environment.is_locked:
            return True
        python, pins = environment.python_version, locks.read_lock(path)[1]
        pythons = [python] if python.count(".") > 1 else [f"{python}.0", f"{python}.99"]
        wanted = [*environment.requirements, *environment.without_dependencies]
        if unmet(wanted, pythons[-1], pins):  # the lock is missing or out of date
            return True
        return any(unmet(case.requires, version, pins) is None for version in pythons)


_NAMES_SHOWN = 4


def refresh_notes(cells: list[CellResult]) -> Iterator[str]:
    if grown := [cell for cell in cells if cell.is_outgrown]:
        yield (
            f"NOT CHECKED: what was added to {_cases(grown)} after {_folders(grown)} recorded it. "
            f"Run `{_command(grown)}` to record it."
        )
    suspects = [c for c in cells if c.case_changed and c.finding and c.verdict == "wrong"]
    if suspects:
        yield (
            f"{_cases(suspects)} may have changed since {_folders(suspects)} recorded it. If the "
            f"library is not at fault, run `{_command(suspects)}`."
        )


def _cases(cells: list[CellResult]) -> str:
    return _some([cell.case for cell in cells])


def _folders(cells: list[CellResult]) -> str:
    return _some([cell.writer for cell in cells])


def _some(names: list[str]) -> str:
    names = list(dict.fromkeys(names))
    rest = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + (f" and {rest} more" if rest > 0 else "")


def _command(cells: list[CellResult]) -> str:
    writers = {cell.writer.removeprefix(GOLDEN_PREFIX) for cell in cells}
    return "crossload golden refresh" + (f" {writers.pop()}" if len(writers) == 1 else "")
