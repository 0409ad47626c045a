"""Get the environment that a manifest records: from the matrix, or else built again."""

from dataclasses import replace
from pathlib import Path

import msgspec

from crossload.commands.golden import shared
from crossload.environments import locks
from crossload.environments.git import ask_git, commit_named, wheel_at
from crossload.environments.uv import UvFailed
from crossload.errors import BadInput
from crossload.golden.manifest import GoldenFolder, Provenance, Source
from crossload.matrix.definition import Matrix
from crossload.matrix.environment import (
    EXPERIMENT_PREFIX,
    Environment,
    GitPackage,
    LocalPackage,
    join_python,
)
from crossload.progress import Progress
from crossload.running.session import Session
from crossload.storage import digest

ASK_FOR_ONE = "Name an environment with the same code, with --in ENV."


def is_same(recorded: Provenance, now: Provenance) -> bool:
    """Another machine may have another patch release of Python, and packages for its platform."""
    names = recorded.packages.keys() | now.packages.keys()
    if recorded.platform != now.platform:
        names = recorded.packages.keys() & now.packages.keys()
    return (
        _python(recorded) == _python(now)
        and recorded.variables == now.variables
        and all(_public(recorded, name) == _public(now, name) for name in names)
    )


def _python(made: Provenance) -> str:
    return join_python(".".join(made.python.split(".")[:2]), made.flavor)


def _public(made: Provenance, package: str) -> str:
    """Without a build's mark, such as +cpu."""
    return made.packages.get(package, "").partition("+")[0]


def _has_same_code(recorded: Provenance, now: Provenance) -> bool:
    return all(
        source.content and source.content == now.sources.get(name, Source("")).content
        for name, source in recorded.sources.items()
    )


def recorded_environment(
    session: Session,
    matrix: Matrix,
    folder: GoldenFolder,
    name: str,
    recorded: Provenance,
    progress: Progress,
) -> tuple[str, Provenance]:
    """Build it. Return its name in the session, and what it has."""
    own = next((e for e in matrix.environments if e.name == name), None)
    if not recorded.sources:
        recorded = _with_tagged_trees(matrix, folder, name, own, recorded)
    if own and _may_be(matrix, own, recorded) and session.environments.is_available(name):
        now = shared.record(session, matrix, own)
        if is_same(recorded, now) and _has_same_code(recorded, now):
            return name, now

    pins = {p: _public(recorded, p) for p in recorded.packages if p not in recorded.sources}
    environment = Environment(
        # `crossload clean` removes those with this prefix.
        f"{EXPERIMENT_PREFIX}{folder.name}+{digest(recorded)[:4]}",
        python=_python(recorded),
        without_dependencies=tuple(locks.as_requirements(pins).split()),
        variables=tuple(recorded.variables.items()),
        needs=own.needs if own else (),
        index_variable=own.index_variable if own else "",
        mixes_indexes=own.mixes_indexes if own else False,
    )
    wheels = [
        _wheel(session, matrix, environment, recorded, package, progress)
        for package in recorded.sources
    ]
    environment = replace(environment, local_packages=tuple(wheels))
    session.environments.add(environment, pins)
    now = shared.record(session, matrix, environment)
    now.commit, now.sources = recorded.commit, recorded.sources
    return environment.name, now


def _may_be(matrix: Matrix, environment: Environment, recorded: Provenance) -> bool:
    """Its lock can rule it out before gigabytes are installed."""
    if environment.interpreter:
        return True
    pins = locks.read_lock(matrix.lock_path(environment))[1]
    shared_names = pins.keys() & recorded.packages.keys()
    return environment.is_locked and all(pins[p] == _public(recorded, p) for p in shared_names)


def _with_tagged_trees(
    matrix: Matrix, folder: GoldenFolder, name: str, own: Environment | None, recorded: Provenance
) -> Provenance:
    """Format 1 shows a working tree only by the folder's name. Its release's tag stands for it."""
    trees = [p for p, v in recorded.packages.items() if f"{p}_{v}".replace("!", ".") in folder.name]
    if folder.name == name or folder.manifest.is_imported or not trees:
        return recorded
    if own and not own.local_packages:
        return recorded
    places = own.local_packages if own else (LocalPackage(matrix.project_folder, "", ""),)
    sources = {}
    for package in trees:
        version = recorded.packages[package]
        tags = [f"refs/tags/{v}{version}" for v in ("v", "", f"{package}-", f"{package}-v")]
        found = ((commit_named(place.path, tag), place.written) for place in places for tag in tags)
        commit, path = next((pair for pair in found if pair[0]), ("", ""))
        sources[package] = Source("", commit, path)
    return msgspec.structs.replace(recorded, sources=sources)


def _wheel(
    session: Session,
    matrix: Matrix,
    environment: Environment,
    recorded: Provenance,
    name: str,
    progress: Progress,
) -> LocalPackage:
    """Never from an index, where the name may be someone else's."""
    source, what = recorded.sources[name], f"{name} {recorded.packages[name]}"
    if not source.commit or recorded.dirty:
        why = "a dirty working tree" if source.commit else "a folder or file, at no known commit"
        raise BadInput(f"{what} came from {why}, so it cannot be built again.", ASK_FOR_ONE)
    known = (p for e in matrix.environments for p in e.git_packages if p.name == name)
    package = None if source.path else next(known, None)
    if package is None:
        tree = (
            matrix.folder / source.path.partition("[")[0] if source.path else matrix.project_folder
        )
        if not commit_named(tree, source.commit):
            raise BadInput(
                f"{what} came from commit {source.commit[:10]}, which this clone lacks.",
                f"Run `git fetch --unshallow --tags`. Or: {ASK_FOR_ONE}",
            )
        top, inner = (ask_git(tree, "rev-parse", f"--show-{w}") for w in ("toplevel", "prefix"))
        package = GitPackage(name, "", "", source.commit, inner, name, Path(top))
    python = session.environments.python_for(environment)
    try:
        wheel = wheel_at(package, source.commit, python, matrix.folder, progress)
    except UvFailed as failure:
        raise BadInput(
            f"{what} does not build at commit {source.commit[:10]}. uv says:\n{failure}",
            ASK_FOR_ONE,
        ) from None
    return replace(wheel, extras="")
