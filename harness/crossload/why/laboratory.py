"""Experiments: the cell's file, loaded with some of the writer's versions changed."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from crossload.environments import disk, locks
from crossload.environments.installed import ReadyEnvironment
from crossload.environments.uv import UvFailed, chosen_index, run_uv
from crossload.errors import BadInput, CrossloadError, MissingInterpreter
from crossload.matrix.definition import EXPERIMENT_PREFIX, Environment
from crossload.matrix.plan import Cell, Plan
from crossload.progress import Progress
from crossload.results import CellResult
from crossload.running.saving import SavedModel
from crossload.running.session import Session
from crossload.storage import digest

PYTHON = "python"
ABSENT = "none"
WORKING_TREE = "the working tree"

#: The version that each name moves to.
Moves = Mapping[str, str]
#: `other` is a different failure, and `untried` a set that cannot be installed: neither tells.
Outcome = Literal["good", "bad", "other", "untried"]


class OverBudget(Exception):
    pass


@dataclass(frozen=True)
class Trial:
    moves: dict[str, str]
    outcome: Outcome
    told: str
    #: All that is installed, and Python.
    versions: dict[str, str] = field(default_factory=dict)
    environment: ReadyEnvironment | None = None


def comparable(versions: Mapping[str, str]) -> dict[str, str]:
    """As they can be asked for: Python by its minor version, torch without its build."""
    found = {name: version.partition("+")[0] for name, version in versions.items()}
    return {**found, PYTHON: ".".join(found[PYTHON].split(".")[:2])}


class Laboratory:
    def __init__(
        self,
        plan: Plan,
        session: Session,
        cell: Cell,
        saved: SavedModel,
        failure: CellResult,
        progress: Progress,
    ) -> None:
        self._plan, self._session, self._cell, self._saved = plan, session, cell, saved
        self._failure, self._progress = failure, progress
        ready = session.environments.ready[cell.reader]
        self._reader = plan.matrix.environment(cell.reader)
        self.start, self.end = comparable(saved.versions), comparable(ready.versions)
        self.end.update(dict.fromkeys(ready.working_trees, WORKING_TREE))
        self._bare = {_name(r) for e in plan.matrix.environments for r in e.without_dependencies}
        self.trials: list[Trial] = []
        self.builds = self.disk = 0
        self.max_builds, self.max_disk = 0, 0
        self._baseline = ""

    def run_baseline(self) -> Trial:
        trial = self.run({})
        self._baseline = trial.told
        return trial

    def run(self, moves: Moves) -> Trial:
        """The named versions are fixed; every other stays the writer's unless it has to move."""
        for trial in self.trials:
            if trial.moves == moves:
                return trial
        try:
            environment = self._build(moves)
        except (BadInput, MissingInterpreter) as error:
            reason = (
                "that Python is missing"
                if isinstance(error, MissingInterpreter)
                else "it cannot be installed"
            )
            trial = Trial(dict(moves), "untried", reason)
        else:
            cell = Cell(self._cell.case, self._cell.writer, environment.name, self._cell.loader)
            result = self._session.load({cell: self._saved})[cell]
            versions = {
                **comparable(environment.versions),
                **dict.fromkeys(environment.working_trees, WORKING_TREE),
            }
            trial = Trial(dict(moves), *self._judge(result), versions, environment)
        self.trials.append(trial)
        self._progress.note(f"{describe_moves(moves)}: {trial.outcome} ({trial.told[:100]})")
        return trial

    def releases(self, name: str, python: str) -> list[str]:
        """Those from the writer's version to the reader's, both included, in that order."""
        first, last = self.start[name], self.end[name]
        if name == PYTHON:
            known = [Version(f"3.{minor}") for minor in range(7, 30)]
        else:
            known = self._published(name, python)
        low, high = sorted([Version(first), Version("9999" if last == WORKING_TREE else last)])
        between = [str(version) for version in sorted(known) if low < version < high]
        return [first, *(between if low == Version(first) else reversed(between)), last]

    def _judge(self, result: CellResult) -> tuple[Outcome, str]:
        told = f"{result.verdict}: {result.cause or result.summary}"
        if result.is_judged and result.cause == self._failure.cause:
            return "bad", told
        return "good" if result.verdict == "exact" or told == self._baseline else "other", told

    def _build(self, moves: Moves) -> ReadyEnvironment:
        environments = self._session.environments
        if not moves and self._cell.writer in environments.ready:
            return environments.ready[self._cell.writer]
        wanted = {**self.start, **moves}
        python = wanted.pop(PYTHON)
        trees = self._reader.local_packages if WORKING_TREE in wanted.values() else ()
        names = [name for name, version in wanted.items() if version not in (ABSENT, WORKING_TREE)]
        # What only a large package needs comes and goes with that package.
        listed = {
            n: f"{n}=={moves[n]}" if n in moves else self._within_reach(n)
            for n in names
            if not disk.is_companion(n)
        }
        asked = Environment(
            "the experiment",
            python=python,
            requirements=tuple(text for name, text in listed.items() if name not in self._bare),
            without_dependencies=tuple(
                f"{name}=={wanted[name]}" for name in listed if name in self._bare
            ),
            local_packages=trees,
        )
        preferred = {name: wanted[name] for name in names}
        interpreter = environments.python_for(asked)
        pins = locks.resolve(
            self._plan.matrix, asked, interpreter, Progress(), preferred, wheels_only=True
        )
        exact = tuple(f"{name}=={version}" for name, version in sorted(pins.items()))
        name = EXPERIMENT_PREFIX + digest(python, exact, trees)[:8]
        environments.add(
            replace(asked, name=name, requirements=(), without_dependencies=exact), pins
        )
        if (download := environments.to_download(name)) is not None:
            if self.builds >= self.max_builds or self.disk + disk.size_of(download) > self.max_disk:
                raise OverBudget
            self.builds, self.disk = self.builds + 1, self.disk + disk.size_of(download)
        return environments.require(name)

    def _within_reach(self, name: str) -> str:
        """No further than the reader has it."""
        if self.end.get(name, WORKING_TREE) == WORKING_TREE:
            return name
        low, high = sorted([Version(self.start[name]), Version(self.end[name])])
        return f"{name}>={low},<={high}"

    def _published(self, name: str, python: str) -> list[Version]:
        # uv lists no releases, so pip does, led to the same index.
        options = ["--json", "--ignore-requires-python", "--python-version", python]
        if index := chosen_index(self._plan.matrix.folder):
            options += ["--index-url", index]
        for links in filter(None, os.environ.get("UV_FIND_LINKS", "").split(",")):
            options += ["--find-links", links]
        try:
            listing = run_uv(
                "tool", "run", "--from", "pip>=25.1", "pip", "index", "versions", name, *options
            )
            line = next(line for line in listing.splitlines() if line.startswith("{"))
            return [Version(version) for version in json.loads(line)["versions"]]
        except (UvFailed, StopIteration, InvalidVersion, ValueError) as failure:
            if "No matching distribution" in str(failure):
                return []
            raise CrossloadError(
                f"The releases of {name} cannot be listed: {failure}", "Check the index."
            ) from None


def describe_moves(moves: Moves) -> str:
    return (
        ", ".join(f"{name} {version}" for name, version in moves.items()) or "the writer's versions"
    )


def _name(requirement: str) -> str:
    return canonicalize_name(Requirement(requirement).name)
