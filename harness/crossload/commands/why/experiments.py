"""Experiments: the cell's file, loaded with some of the writer's versions changed."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from crossload.commands.why.history import History, histories_of, trees_of
from crossload.commands.why.versions import (
    COMMIT,
    PYTHON,
    WORKING_TREE,
    Versions,
    as_versions,
    comparable,
    describe_moves,
    is_from_source,
    is_gpu_runtime,
    packages_in,
    variables_in,
    versions_of,
)
from crossload.environments import locks
from crossload.environments.index import published_versions
from crossload.environments.installed import ReadyEnvironment, installed_sizes
from crossload.errors import BadInput, MissingInterpreter, NoWheel
from crossload.matrix.environment import (
    EXPERIMENT_PREFIX,
    Environment,
    LocalPackage,
    join_python,
    split_python,
)
from crossload.matrix.plan import Cell, Plan
from crossload.progress import Progress
from crossload.results import CellResult
from crossload.running.saving import SavedModel
from crossload.running.session import Session
from crossload.storage import digest
from crossload.verdicts.causes import NOT_AS_FRESH

_LARGE = 300 * 10**6

#: The version that each name moves to.
Moves = Mapping[str, str]
#: `other` is a different failure, and `untried` a set that cannot be installed: neither counts.
Outcome = Literal["good", "bad", "other", "untried"]


class OverBudget(Exception):
    pass


@dataclass(frozen=True)
class Trial:
    moves: dict[str, str]
    outcome: Outcome
    result: str
    #: Every installed package, and Python.
    versions: dict[str, str] = field(default_factory=dict)
    environment: ReadyEnvironment | None = None


class Experiments:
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
        #: For the packages that the writer or the reader builds from source.
        self.histories: dict[str, History] = {}
        self._trees: dict[str, LocalPackage] = {}
        self._index_variable = ""
        for name in reversed(cell.environments):  # so that the reader's count
            environment, built = plan.matrix.environment(name), session.environments.ready[name]
            self._trees.update(trees_of(environment, built))
            self.histories.update(histories_of(environment, built, progress))
            self._index_variable = environment.index_variable or self._index_variable
        #: What the writer and the reader call their versions, also of a tree or a commit.
        self.numbers = saved.versions, ready.versions
        self.end = versions_of(ready)
        self.start = (
            self._golden_versions()
            if cell.is_golden
            else versions_of(session.environments.ready[cell.writer])
        )
        self.own_folders = [*plan.matrix.own_folders, plan.matrix.results_path.parent.resolve()]
        self._bare = {_name(r) for e in plan.matrix.environments for r in e.without_dependencies}
        #: The packages for which another version is a long download.
        self.large = {name for name, size in installed_sizes(ready).items() if size > _LARGE}
        self.trials: list[Trial] = []
        self.builds = self.disk = 0
        self.max_builds, self.max_disk = 0, 0
        self._baseline = ""

    def _golden_versions(self) -> Versions:
        """A writer that was built from source is built again from its commit."""
        manifest = self._plan.golden[self._cell.writer].manifest
        made = manifest.provenance[manifest.cases[self._cell.case.name].provenance]
        start = {**comparable(self._saved.versions), **as_versions(made.variables.items())}
        start[PYTHON] = join_python(start[PYTHON], made.flavor)
        for name in self.histories.keys() & made.packages.keys():
            history, source = self.histories[name], made.sources.get(name)
            commit = history.commit(source.commit) if source and source.commit else ""
            if not commit and (
                source or Version(start[name]) not in self._published(name, start[PYTHON])
            ):
                commit = history.commit_of_version(made.packages[name])
            if commit:
                start[name] = COMMIT + commit
        return start

    def _published(self, name: str, python: str) -> list[Version]:
        return published_versions(name, split_python(python)[0], self._plan.matrix.folder)

    def run_baseline(self) -> Trial:
        trial = self.run({})
        self._baseline = trial.result
        return trial

    def run(self, moves: Moves, *, saves_too: bool = False) -> Trial:
        """The named versions are fixed; every other stays the writer's unless it has to move.

        With `saves_too`, the environment loads a file of its own, and not the cell's.
        """
        for trial in self.trials:
            if trial.moves == moves:
                return trial
        try:
            environment = self._build(moves)
        except (BadInput, MissingInterpreter) as error:
            reason = (
                "that Python is missing"
                if isinstance(error, MissingInterpreter) and not isinstance(error, NoWheel)
                else "it cannot be installed"
            )
            trial = Trial(dict(moves), "untried", reason)
        else:
            writer = environment.name if saves_too else self._cell.writer
            cell = Cell(self._cell.case, writer, environment.name, self._cell.loader)
            if saves_too:
                (result,) = self._session.judge([cell])
            else:
                result = self._session.load({cell: self._saved})[cell]
            trial = Trial(dict(moves), *self._judge(result), versions_of(environment), environment)
        self.trials.append(trial)
        self._progress.note(f"{describe_moves(moves)}: {trial.outcome} ({trial.result[:100]})")
        return trial

    def releases(self, name: str, python: str) -> list[str]:
        """Those from the writer's version to the reader's, both included, in that order."""
        first, last = self.start[name], self.end[name]
        # After a commit come commits. A release of that name may even be another project's.
        if is_from_source(first) or not (name == PYTHON or packages_in({name: first})):
            return [first, last]
        if name == PYTHON:
            (old, flavor), (new, new_flavor) = split_python(first), split_python(last)
            known = [Version(f"3.{minor}") for minor in range(7, 30)]
        else:
            old, new, flavor, new_flavor = first, last, "", ""
            known = self._published(name, python)
            if is_from_source(last):
                # The tree may come after the release of its own version, but not after a later one.
                new = Version(self.numbers[1][name]).public
                return [
                    first,
                    *(str(v) for v in sorted(known) if Version(old) < v <= Version(new)),
                    last,
                ]
        low, high = sorted([Version(old), Version(new)])
        between = [join_python(str(v), flavor) for v in sorted(known) if low < v < high]
        if low != Version(old):
            between.reverse()
        if flavor != new_flavor and old != new:  # the version moves first, and the flavor last
            between.append(join_python(new, flavor))
        return [first, *between, last]

    def _judge(self, result: CellResult) -> tuple[Outcome, str]:
        text = f"{result.verdict}: {result.cause or result.summary}"
        # Changes of the saved state add up over time, so only the failure's own count.
        own, seen = (_state_breaks(one) for one in (self._failure, result))
        is_state_alone = self._failure.cause.startswith(NOT_AS_FRESH)
        if result.is_judged and (
            own <= seen if is_state_alone else result.cause == self._failure.cause
        ):
            return "bad", text
        is_sound = result.verdict == "exact" or result.cause.startswith(NOT_AS_FRESH)
        return "good" if is_sound or text == self._baseline else "other", text

    def _build(self, moves: Moves) -> ReadyEnvironment:
        environments = self._session.environments
        if not moves and self._cell.writer in environments.ready:
            return environments.ready[self._cell.writer]
        wanted = {**self.start, **moves}
        python, packages = wanted[PYTHON], packages_in(wanted)
        trees = tuple(self._trees[n] for n, version in packages.items() if version == WORKING_TREE)
        from_git = tuple(
            replace(self.histories[name].package, ref=version.removeprefix(COMMIT))
            for name, version in packages.items()
            if version.startswith(COMMIT)
        )
        names = [name for name, version in packages.items() if not is_from_source(version)]
        # GPU runtimes are left to the package that depends on them.
        listed = {
            n: f"{n}=={moves[n]}" if n in moves else self._version_range(n)
            for n in names
            if not is_gpu_runtime(n)
        }
        asked = Environment(
            "the experiment",
            python=python,
            requirements=tuple(text for name, text in listed.items() if name not in self._bare),
            without_dependencies=tuple(
                f"{name}=={wanted[name]}" for name in listed if name in self._bare
            ),
            local_packages=trees,
            git_packages=from_git,
            variables=tuple(variables_in(wanted).items()),
            index_variable=self._index_variable,
            mixes_indexes=True,
        )
        preferred = {name: wanted[name] for name in names} | {p.key: p.ref for p in from_git}
        interpreter = environments.python_for(asked)
        pins = locks.resolve(
            self._plan.matrix, asked, interpreter, Progress(), preferred, wheels_only=True
        )
        exact = tuple(locks.as_requirements(pins).split())
        name = EXPERIMENT_PREFIX + digest(python, exact, trees, from_git, asked.variables)[:8]
        environments.add(
            replace(asked, name=name, requirements=(), without_dependencies=exact), pins
        )
        if (download := environments.to_download(name)) is not None:
            if self.builds >= self.max_builds or self.disk + download.size > self.max_disk:
                raise OverBudget
            self.builds, self.disk = self.builds + 1, self.disk + download.size
        return environments.require(name)

    def _version_range(self, name: str) -> str:
        """A requirement for any version from the writer's to the reader's."""
        if is_from_source(self.end.get(name, WORKING_TREE)):
            return name
        low, high = sorted([Version(self.start[name]), Version(self.end[name])])
        return f"{name}>={low},<={high}"


def _state_breaks(result: CellResult) -> set[str]:
    """By the object's class, as an attribute may have moved to a base since."""
    return {f"{c.holder.short_name}.{c.attribute} {c.kind}" for c in result.state if c.is_break}


def _name(requirement: str) -> str:
    return canonicalize_name(Requirement(requirement).name)
