"""`golden add`: save an environment's cases as golden models."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.version import Version

from crossload.commands.golden import release_day, shared
from crossload.commands.golden.provenance import provenance_of, trees_of
from crossload.environments.installed import ReadyEnvironment
from crossload.environments.waiting import alone_with
from crossload.errors import BadInput, CrossloadError
from crossload.golden import writing
from crossload.golden.manifest import Provenance, read_folder
from crossload.matrix.definition import Matrix
from crossload.matrix.environment import Environment
from crossload.matrix.patterns import matches
from crossload.matrix.plan import Plan
from crossload.progress import Progress
from crossload.running.saving import NotSaved, Save
from crossload.running.session import Options, open_session
from crossload.storage import display


@dataclass(frozen=True)
class Request:
    patterns: tuple[str, ...] = ()
    #: Of the folder. By default, the environment's, or its working tree's with the version.
    name: str | None = None
    replace_existing: bool = False
    keep_paths: bool = False
    allow_dirty: bool = False


@dataclass
class Added:
    folder: Path
    provenance: Provenance
    new: list[str] = field(default_factory=list)
    replaced: list[str] = field(default_factory=list)
    kept: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)


def add_golden_models(
    plan: Plan, environment: Environment, request: Request, options: Options, progress: Progress
) -> Added:
    matrix, root = plan.matrix, plan.matrix.golden_folder
    _check_is_one_writer(matrix, environment)
    cases, into = shared.cases_matching(plan, request.patterns), shared.destination(matrix)
    with (
        alone_with(root, progress, "adds golden models"),
        open_session(plan, replace(options, use_cache=False), progress) as session,
    ):
        ready = session.environments.require(environment.name)
        name, provenance = _filing(matrix, environment, ready, request, progress)
        existing = folder.manifest.cases if (folder := read_folder(root, name)) else {}
        if folder and folder.manifest.is_imported:
            raise BadInput(
                f"{display(folder.path)}: holds imported files, which {environment.name} did not "
                "write.",
                "Name another folder with --as NAME.",
            )
        if folder and not request.replace_existing:
            release_day.refuse_other_code(folder, provenance)
        added, saves = Added(root / name, provenance), []
        takes_part = [case for case in cases if matches(case.name, environment.cases)]
        session.traits.ask((case, environment.name) for case in takes_part)
        for case in cases:
            if case.name in existing and not request.replace_existing:
                added.kept.append(case.name)
            elif case not in takes_part or session.traits.lacking(case, environment.name):
                added.skipped.append(case.name)
            else:
                saves.append(Save(case, environment.name, is_anonymous=not request.keep_paths))

        models = []
        for save, saved in session.saver.save(saves).items():
            case = save.case
            if not isinstance(saved, NotSaved):
                how = shared.description(case, "original", environment.name)
                models.append(
                    writing.NewModel(case.name, Path(saved.folder), provenance, how, provenance)
                )
                (added.replaced if case.name in existing else added.new).append(case.name)
            elif saved.is_skip:
                added.skipped.append(case.name)
            elif saved.is_case_at_fault:
                raise BadInput(saved.summary, "Nothing was added. Use -k to select other cases.")
            else:
                raise CrossloadError(saved.summary, "Nothing was added.")
        if not (models or added.kept):
            raise BadInput(
                f"{display(matrix.cases_folder)}: no case applies to {environment.name}.",
                "Check each case's `requires` against the environment's packages.",
            )
        if not request.keep_paths:
            shared.refuse_private_text(models, matrix, ready)
        if models:
            writing.put(into, name, environment.name, models)
    return added


def _check_is_one_writer(matrix: Matrix, environment: Environment) -> None:
    where = f"{display(matrix.path)}: {environment.name}"
    if not environment.is_locked:
        raise BadInput(
            f"{where} is unlocked, so it is not one release.",
            "Use `crossload golden add --release PACKAGE==VERSION`.",
        )
    if not environment.is_writer:
        raise BadInput(
            f'{where} has role = "reader", so it saves nothing.',
            "Name a writer, or remove that role.",
        )


def _filing(
    matrix: Matrix,
    environment: Environment,
    ready: ReadyEnvironment,
    request: Request,
    progress: Progress,
) -> tuple[str, Provenance]:
    """The folder's name, and what wrote it."""
    trees = trees_of(matrix, environment, ready)
    if not request.allow_dirty:
        release_day.refuse_dirty(trees)
    if not (request.name or request.allow_dirty):
        release_day.refuse_other_version(trees)
    for tree in trees:
        if Version(tree.version).is_devrelease and not request.name:
            progress.note(
                f"{tree.name} {tree.version} is not a release. If this commit has a tag, fetch it."
            )
    name = request.name or release_day.folder_name(ready) or environment.name
    return shared.checked_name(name, matrix.golden_folder), provenance_of(matrix, ready, trees)
