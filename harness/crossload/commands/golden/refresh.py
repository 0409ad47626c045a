"""`golden refresh`: describe the same saved files again, with today's cases.

A first snapshot is of the model before it was saved; a new one can only be of the file, loaded. So
a model is refreshed only if that load gives back what was recorded. Else a loss would be blessed.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from crossload.commands.golden import shared
from crossload.commands.golden.describing import Describe, describe_files, staged_model
from crossload.commands.golden.recorded import is_same, recorded_environment
from crossload.environments.waiting import alone_with
from crossload.errors import BadInput, CrossloadError, suggest
from crossload.golden import writing
from crossload.golden.manifest import GoldenFolder, Provenance, read_folder
from crossload.matrix.cases import CaseSource
from crossload.matrix.patterns import GOLDEN_PREFIX, matches
from crossload.matrix.plan import Cell, Plan
from crossload.portable.protocol import MODEL_FOLDER
from crossload.progress import Progress
from crossload.results import CellResult
from crossload.running.loader import Loader
from crossload.running.saving import NotSaved, Save, SavedModel, from_golden
from crossload.running.session import Options, Session, open_session
from crossload.storage import display, files_below
from crossload.storage.writing import copy_folder
from crossload.verdicts.growth import is_in_names_only
from crossload.verdicts.snapshots import copy_snapshot, read_snapshot

_FIX = "Fix the case, or leave it out with -k '!CASE'."


@dataclass(frozen=True)
class RefreshRequest:
    names: tuple[str, ...] = ()
    patterns: tuple[str, ...] = ()
    #: In place of the recorded one.
    environment: str | None = None
    keep_paths: bool = False


@dataclass
class Refreshed:
    folder: Path
    done: list[str] = field(default_factory=list)
    current: list[str] = field(default_factory=list)
    #: Among those that are done: the parts that differ from the last snapshot, through the case.
    converted: dict[str, list[str]] = field(default_factory=dict)
    #: Broken on purpose, so that no load can stand for the model.
    damaged: list[str] = field(default_factory=list)
    #: Why each of the others was left as it was.
    failed: dict[str, str] = field(default_factory=dict)


def refresh(
    plan: Plan, request: RefreshRequest, options: Options, progress: Progress
) -> Iterator[Refreshed]:
    """Each folder is written as a whole, so an interruption leaves every one usable."""
    into, cases = shared.destination(plan.matrix), shared.cases_matching(plan, request.patterns)
    if request.environment:
        plan.matrix.environment(request.environment)
    options = replace(options, use_cache=False)
    with alone_with(into.root, progress, "changes golden models"):
        for name in _chosen(plan, request.names):
            if folder := read_folder(into.root, name):
                refresher = _Refresher(plan, folder, request, progress)
                if groups := refresher.outdated(cases):
                    with open_session(plan, options, progress) as session:
                        if models := refresher.new_models(session, groups):
                            writing.put(into, name, folder.manifest.environment, models)
                yield refresher.outcome


def _chosen(plan: Plan, patterns: tuple[str, ...]) -> list[str]:
    root, names = plan.matrix.golden_folder, [folder.name for folder in plan.golden.values()]
    if not names:
        raise BadInput(
            f"{display(root)}: has no golden models.", "Add some with `crossload golden add ENV`."
        )
    chosen = [] if patterns else names
    for pattern in (pattern.removeprefix(GOLDEN_PREFIX).rstrip("/") for pattern in patterns):
        found = [pattern] if pattern in names else [n for n in names if matches(n, [pattern])]
        if not found:
            raise BadInput(f"{display(root)}: has no folder {pattern!r}.", suggest(pattern, names))
        chosen += found
    return list(dict.fromkeys(chosen))


#: Cases whose snapshots have one origin: whether from `build`, the environment, its provenance.
_Groups = dict[tuple[bool, str, int], list[CaseSource]]


class _Refresher:
    def __init__(
        self, plan: Plan, folder: GoldenFolder, request: RefreshRequest, progress: Progress
    ) -> None:
        self._matrix, self._folder, self._request = plan.matrix, folder, request
        self._progress = progress
        self._saved: dict[CaseSource, SavedModel] = {}
        self.outcome = Refreshed(folder.path)

    def outdated(self, cases: list[CaseSource]) -> _Groups:
        groups: _Groups = defaultdict(list)
        manifest = self._folder.manifest
        for case in (case for case in cases if case.name in manifest.cases):
            model, saved = manifest.cases[case.name], from_golden(self._folder, case.name)
            if isinstance(saved, NotSaved):
                self.outcome.failed[case.name] = saved.summary
            elif not saved.predates(case):
                self.outcome.current.append(case.name)
            elif manifest.is_imported and (how := model.description):
                self._saved[case] = saved
                groups[how.reference == "build", how.environment, how.provenance].append(case)
            else:
                self._saved[case] = saved
                groups[False, manifest.environment, model.provenance].append(case)
        return groups

    def new_models(self, session: Session, groups: _Groups) -> list[writing.NewModel]:
        models = []
        for (is_built, known_as, place), cases in groups.items():
            recorded = self._folder.manifest.provenance[place]
            try:
                name, now = self._environment(session, known_as, recorded)
            except CrossloadError as error:
                why = f"{error.problem} {error.next_step}"
                self.outcome.failed.update({case.name: why for case in cases})
                continue
            known_as = self._request.environment or known_as
            cells = self._cells(session, cases, name)
            if is_built:
                staged = self._from_build(session, cells, known_as)
            else:
                cells = self._faithful(session, cells, is_writer=is_same(recorded, now))
                staged = self._from_load(session, cells, known_as)
            new = [
                writing.NewModel(
                    case.name,
                    folder,
                    self._writer(case),
                    shared.description(case, "build" if is_built else "load", known_as),
                    now,
                )
                for case, folder in staged.items()
            ]
            if not self._request.keep_paths:
                ready = session.environments.ready[name]
                shared.refuse_private_text(new, self._matrix, ready, snapshots_only=True)
            models += new
        self.outcome.done = [model.case for model in models]
        return models

    def _writer(self, case: CaseSource) -> Provenance:
        manifest = self._folder.manifest
        return manifest.provenance[manifest.cases[case.name].provenance]

    def _environment(
        self, session: Session, name: str, recorded: Provenance
    ) -> tuple[str, Provenance]:
        if chosen := self._request.environment:
            return chosen, shared.record(session, self._matrix, self._matrix.environment(chosen))
        return recorded_environment(
            session, self._matrix, self._folder, name, recorded, self._progress
        )

    def _cells(self, session: Session, cases: list[CaseSource], name: str) -> list[Cell]:
        session.traits.ask((case, name) for case in cases)
        cells = []
        for case in cases:
            if lacking := session.traits.lacking(case, name):
                self.outcome.failed[case.name] = (
                    f"its environment does not meet {lacking}. Widen the case's `requires`."
                )
            else:
                cells.append(Cell(case, GOLDEN_PREFIX + self._folder.name, name))
        return cells

    def _load(self, session: Session, cells: list[Cell]) -> dict[Cell, CellResult]:
        return session.load({cell: self._saved[cell.case] for cell in cells}, "comparing")

    def _faithful(self, session: Session, cells: list[Cell], *, is_writer: bool) -> list[Cell]:
        """Those that load as they were recorded, but for what the case has changed."""
        results, doubtful = self._load(session, cells), []
        for cell, result in results.items():
            if result.verdict == "exact":
                continue
            if session.traits.of(cell.case, cell.reader).suite == "damaged":
                self.outcome.damaged.append(cell.case.name)
            elif result.exceptions or result.verdict in ("crashed", "error"):
                self.outcome.failed[cell.case.name] = f"{result.summary}. {_FIX}"
            else:
                doubtful.append(cell)

        kept = {c: saved for c in doubtful if (saved := self._saved[c.case]).described_by}
        rechecks = Loader(session.jobs, session.saver).recheck(kept)
        doubtful = [c for c in doubtful if not (c in kept and rechecks[c][0].is_exact)]
        # Where the earlier case cannot say, the writer's load must at least keep a new model whole.
        trials = {
            cell: Cell(cell.case, cell.reader, cell.reader)
            for cell in doubtful
            if is_writer
            and (cell not in kept or all(map(is_in_names_only, results[cell].differences)))
        }
        tried = dict(zip(trials, session.judge([*trials.values()], title="comparing"), strict=True))
        for cell in doubtful:
            if cell not in tried or tried[cell].verdict != "exact":
                self.outcome.failed[cell.case.name] = (
                    f"it does not load as it was saved ({results[cell].summary}), and a new "
                    f"snapshot would hide that. {_FIX}"
                )
        left = {*self.outcome.failed, *self.outcome.damaged}
        for cell in (c for c in cells if c.case.name not in left):
            found = (difference.name for difference in results[cell].differences)
            if names := list(dict.fromkeys(found)):
                self.outcome.converted[cell.case.name] = names
        return [cell for cell in cells if cell.case.name not in left]

    def _staged_files(self, session: Session, case: CaseSource) -> Path:
        folder = session.scratch / "refreshed" / case.name
        copy_folder(self._folder.path / case.name / MODEL_FOLDER, folder / MODEL_FOLDER)
        for litter in [f for f in files_below(folder) if not self._is_listed(case, f, folder)]:
            litter.unlink()
        return folder

    def _is_listed(self, case: CaseSource, file: Path, folder: Path) -> bool:
        return file.relative_to(folder).as_posix() in self._folder.manifest.cases[case.name].files

    def _from_load(
        self, session: Session, cells: list[Cell], known_as: str
    ) -> dict[CaseSource, Path]:
        jobs = []
        for case in (cell.case for cell in cells):
            old = self._folder.path / case.name
            staged = self._staged_files(session, case)
            jobs.append(Describe(case, staged, read_snapshot(old).file, old, is_same=True))
        failures = describe_files(session, jobs, cells[0].reader, known_as) if cells else {}
        for job, failure in failures.items():
            self.outcome.failed[job.case.name] = (
                f"the case fails at the {failure.stage} stage: {failure.problem}. {_FIX}"
            )
        return {job.case: job.folder for job in jobs if job not in failures}

    def _from_build(
        self, session: Session, cells: list[Cell], known_as: str
    ) -> dict[CaseSource, Path]:
        staged = {}
        built = session.saver.save(Save(cell.case, cell.reader) for cell in cells)
        for cell, saved in zip(cells, built.values(), strict=True):
            if isinstance(saved, NotSaved):
                self.outcome.failed[cell.case.name] = saved.summary
            else:
                folder = staged[cell] = self._staged_files(session, cell.case)
                file = read_snapshot(self._folder.path / cell.case.name).file
                unchecked = shared.not_original("build", known_as)
                copy_snapshot(Path(saved.folder), folder, file=file, unchecked=unchecked)
        before = self._load(session, list(staged))
        loads = {c: staged_model(folder, self._writer(c.case)) for c, folder in staged.items()}
        for cell, after in session.load(loads, "comparing").items():
            old = read_snapshot(self._folder.path / cell.case.name)
            parts = {t.name for t in (*(old.parameters or ()), *(old.outputs or ()))}
            matched = {*parts, *(old.fields or ())} - {d.name for d in before[cell].differences}
            if before[cell].is_judged and matched & {d.name for d in after.differences}:
                del staged[cell]
                self.outcome.failed[cell.case.name] = (
                    f"`build` no longer makes the model that the file holds ({after.summary}). "
                    "Undo that, or import the file again with --reference ENV --replace."
                )
        return {cell.case: folder for cell, folder in staged.items()}
