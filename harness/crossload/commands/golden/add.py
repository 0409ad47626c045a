"""`golden add`: save an environment's cases as golden models."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from crossload.commands.golden import shared
from crossload.commands.golden.provenance import (
    Tree,
    differences_from_release,
    provenance_of,
    trees_of,
)
from crossload.environments.git import ask_git
from crossload.environments.installed import ReadyEnvironment
from crossload.environments.waiting import alone_with
from crossload.errors import BadInput, CrossloadError
from crossload.golden import writing
from crossload.golden.manifest import GoldenFolder, Provenance, read_folder
from crossload.matrix.definition import Matrix
from crossload.matrix.environment import Environment
from crossload.matrix.patterns import matches
from crossload.matrix.plan import Plan, Selection
from crossload.progress import Progress
from crossload.running.discovery import discover_for
from crossload.running.saving import NotSaved, Save
from crossload.running.session import Options, open_session
from crossload.storage import display


@dataclass(frozen=True)
class AddRequest:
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
    plan: Plan, environment: Environment, request: AddRequest, options: Options, progress: Progress
) -> Added:
    matrix, root = plan.matrix, plan.matrix.golden_folder
    _check_is_one_writer(matrix, environment)
    discover_for(plan, Selection(patterns=(f"*/{environment.name}/*/*",)), progress)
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
            refuse_other_code(folder, provenance)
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
    request: AddRequest,
    progress: Progress,
) -> tuple[str, Provenance]:
    """The folder's name, and what wrote it."""
    trees = trees_of(matrix, environment, ready)
    if not request.allow_dirty:
        refuse_dirty(trees)
    if not (request.name or request.allow_dirty):
        refuse_other_version(trees)
        refuse_patched_release(trees, ready, matrix)
    for tree in trees:
        if Version(tree.version).is_devrelease and not request.name:
            progress.note(
                f"{tree.name} {tree.version} is not a release. If this commit has a tag, fetch it."
            )
    name = request.name or folder_name(ready) or environment.name
    return shared.checked_name(name, matrix.golden_folder), provenance_of(matrix, ready, trees)


_FILES_SHOWN = 3
_TAG = re.compile(r"(?:(?P<prefix>.+?)[-_/@])??v?(?P<version>\d+\.\d[\w.!+-]*)")


def folder_name(ready: ReadyEnvironment) -> str:
    """A working tree keeps its name from release to release, so its version names the folder."""
    versions = [f"{name}_{ready.packages[name]}" for name in ready.working_trees]
    return "+".join(versions).replace("!", ".")


def refuse_dirty(trees: list[Tree]) -> None:
    for tree in trees:
        if tree.changes:
            rest = len(tree.changes) - _FILES_SHOWN
            files = ", ".join(tree.changes[:_FILES_SHOWN]) + (f" and {rest} more" * (rest > 0))
            raise BadInput(
                f"The working tree of {tree.name} is dirty: {files} changed since commit "
                f"{tree.commit[:10]}, so no release has this code. Nothing was added.",
                "Commit or stash the changes, or pass --allow-dirty.",
            )


def refuse_other_version(trees: list[Tree]) -> None:
    """A tag that the version does not follow. One package of a repository may be the tagged one."""
    for tree in trees:
        tags = _release_tags(tree)
        built = {_public(other.version) for other in trees if other.commit == tree.commit}
        if tags and not built & {*tags.values()}:
            is_edited = ask_git(tree.folder, "status", "--porcelain", "-uno")
            cause = (
                "Commit your changes before the tag: a version that comes from git counts them all."
                if is_edited and Version(tree.version).is_devrelease
                else "Set the version and tag again. Install an editable package again too."
            )
            raise BadInput(
                f"The commit is tagged {', '.join(tags)}, but {tree.name} builds as version "
                f"{tree.version}. Nothing was added.",
                f"{cause} Or name the folder yourself, with --as NAME.",
            )


def refuse_patched_release(trees: list[Tree], ready: ReadyEnvironment, matrix: Matrix) -> None:
    """After a release, the version stays for a while, and the code does not."""
    for tree in (tree for tree in trees if tree.commit and not _release_tags(tree)):
        if differing := differences_from_release(tree, ready, matrix):
            raise BadInput(
                f"{tree.name} {tree.version} is published, and the untagged commit "
                f"{tree.commit[:10]} differs from it in {differing[0]}. Nothing was added.",
                f"Use `crossload golden add --release {tree.name}=={tree.version}` for that "
                "release's models, or name another folder with --as NAME.",
            )


def _public(version: str) -> Version:
    return Version(Version(version).public)


def _release_tags(tree: Tree) -> dict[str, Version]:
    tags = {}
    for tag in ask_git(tree.folder, "tag", "--points-at", "HEAD").split() if tree.commit else ():
        found = _TAG.fullmatch(tag)
        if found and canonicalize_name(found["prefix"] or "") in ("", "release", tree.name):
            try:
                tags[tag] = _public(found["version"])
            except InvalidVersion:
                continue
    return tags


def refuse_other_code(folder: GoldenFolder, now: Provenance) -> None:
    """A version that was not raised would file later code under the last release."""
    for place in {model.provenance for model in folder.manifest.cases.values()}:
        before = folder.manifest.provenance[place]
        for name in before.sources.keys() & now.sources.keys():
            old, new = before.sources[name], now.sources[name]
            is_same_commit = old.commit == new.commit != "" and not (before.dirty or now.dirty)
            is_other_code = old.content != new.content and not (is_same_commit or new.editable)
            if is_other_code or before.packages.get(name) != now.packages.get(name):
                at = f", at commit {old.commit[:10]}" if old.commit else ""
                raise BadInput(
                    f"{display(folder.path)}: was written by other code of {name} "
                    f"{before.packages.get(name)}{at}. Nothing was added.",
                    "Raise the version, name another folder with --as NAME, or pass --replace.",
                )
