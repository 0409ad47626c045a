"""`golden add`: saving an environment's cases for good."""

import datetime
import platform
from dataclasses import dataclass, field, replace
from pathlib import Path

import crossload
from crossload.environments.installed import ReadyEnvironment
from crossload.environments.waiting import alone_with
from crossload.errors import BadInput, CrossloadError, suggest
from crossload.golden import writing
from crossload.golden.manifest import Provenance, folders_in, read_manifest
from crossload.matrix.definition import Environment
from crossload.matrix.patterns import matches
from crossload.matrix.plan import Plan
from crossload.progress import Progress
from crossload.running.saving import NotSaved, Save
from crossload.running.session import Options, open_session
from crossload.storage import display, store_folder


@dataclass
class Added:
    folder: Path
    new: list[str] = field(default_factory=list)
    replaced: list[str] = field(default_factory=list)
    kept: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)


def add_golden_models(
    plan: Plan,
    environment: Environment,
    patterns: tuple[str, ...],
    options: Options,
    progress: Progress,
    *,
    replace_existing: bool = False,
    keep_paths: bool = False,
) -> Added:
    matrix, root = plan.matrix, plan.matrix.golden_folder
    if not environment.is_locked:
        raise BadInput(
            f"{display(matrix.path)}: {environment.name} is unlocked, so it is no one release.",
            "Use `crossload golden add --release PACKAGE==VERSION`.",
        )
    cases = [case for case in plan.cases if matches(case.name, patterns or ["*"])]
    if not cases:
        raise BadInput(
            f"{display(matrix.cases_folder)}: -k {patterns[0]!r} matches no case.",
            suggest(patterns[0], (case.name for case in plan.cases)),
        )
    with (
        alone_with(root, progress, "adds golden models"),
        open_session(plan, replace(options, use_cache=False), progress) as session,
    ):
        ready = session.environments.require(environment.name)
        name = _folder_name(ready)
        existing = read_manifest(found).cases if (found := folders_in(root).get(name)) else {}
        added, saves = Added(root / name), []
        for case in cases:
            if case.name in existing and not replace_existing:
                added.kept.append(case.name)
            elif ready.lacks(case.requires) or not matches(case.name, environment.cases):
                added.skipped.append(case.name)
            else:
                saves.append(Save(case, environment.name, is_anonymous=not keep_paths))

        models = []
        for save, saved in session.saver.save(saves).items():
            if not isinstance(saved, NotSaved):
                models.append(
                    writing.NewModel(save.case.name, Path(saved.folder), saved.holds_bytecode)
                )
                (added.replaced if save.case.name in existing else added.new).append(save.case.name)
            elif saved.is_skip:
                added.skipped.append(save.case.name)
            elif saved.is_case_at_fault:
                raise BadInput(saved.summary, "Nothing was added. -k chooses other cases.")
            else:
                raise CrossloadError(saved.summary, "Nothing was added.")
        if not (models or added.kept):
            raise BadInput(
                f"{display(matrix.cases_folder)}: no case applies to {environment.name}.",
                "Check each case's `requires` against the environment's packages.",
            )
        private = [matrix.project_folder, store_folder(), ready.executable.parent.parent]
        for model in models if not keep_paths else ():
            writing.refuse_private_text(model, [f for f in private if len(f.parts) > 2])
        if models:
            writing.put(root, name, environment.name, _provenance(ready), models)
    return added


def _folder_name(environment: ReadyEnvironment) -> str:
    """A working tree keeps its name from release to release, so its version names the folder."""
    versions = [f"{name}_{environment.packages[name]}" for name in environment.working_trees]
    return "+".join(versions).replace("!", ".") or environment.name


def _provenance(environment: ReadyEnvironment) -> Provenance:
    return Provenance(
        date=datetime.date.today().isoformat(),
        crossload=crossload.__version__,
        python=environment.python,
        platform=f"{platform.system()}-{platform.machine()}",
        packages=environment.packages,
    )
