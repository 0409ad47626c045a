"""`lock`: take in new releases, and resolve environments again."""

from collections.abc import Iterator
from pathlib import Path

from crossload.environments import locks
from crossload.environments.index_settings import own_index_url
from crossload.environments.interpreters import find_interpreter, installed_interpreter
from crossload.environments.release_search import open_matrix, take_in_releases
from crossload.errors import BadInput, MissingInterpreter
from crossload.matrix.definition import Matrix
from crossload.matrix.environment import Environment
from crossload.progress import Progress
from crossload.storage import display


def lock_environments(
    path: Path, names: tuple[str, ...], labels: tuple[str, ...], new_only: bool, progress: Progress
) -> Iterator[str]:
    """Yield a line for each lock. New releases come in only where all environments are locked."""
    matrix = (open_matrix if names or labels else take_in_releases)(path, progress)
    chosen = [*map(matrix.environment, names), *(e for m in labels for e in matrix.labelled(m))]
    lacking = []
    for environment in dict.fromkeys(chosen or matrix.environments):
        if environment.interpreter or not environment.is_locked:
            if not new_only:
                yield f"{environment.name}: skipped, as it is unlocked or an existing interpreter"
        elif not (new_only and locks.is_current(matrix, environment)):
            try:
                yield _lock(matrix, environment, progress)
            except MissingInterpreter as error:
                lacking.append((environment.name, error))
    if lacking:
        problems = "\n".join(f"{name} was not locked. {error.problem}" for name, error in lacking)
        raise MissingInterpreter(problems, lacking[0][1].next_step)


def _lock(matrix: Matrix, environment: Environment, progress: Progress) -> str:
    path = matrix.lock_path(environment)
    try:
        before = locks.read_lock(path)[1]
    except BadInput:  # this command is how a damaged lock is repaired
        before = {}
    if environment.index_variable:
        own_index_url(environment.index_variable)
    if environment.python == environment.python_version:
        python = installed_interpreter(environment.python)
    else:  # without the interpreter, uv can resolve only for standard CPython
        python = find_interpreter(environment.python, progress)
    after = locks.write_lock(
        matrix, environment, locks.resolve(matrix, environment, python, progress)
    )
    moved = ", ".join(locks.moves(before, after)) if before else f"{len(after)} packages"
    return f"{display(path)}: {moved or 'unchanged'}"
