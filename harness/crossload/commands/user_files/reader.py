"""The reader of `check` and `migrate`: an existing environment, or one built from requirements."""

import contextlib
import os
import shutil
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from crossload.commands.user_files.lock_files import converted
from crossload.commands.user_files.settings import PYTHON_VERSION, Settings
from crossload.environments.commands import run_command
from crossload.environments.installed import ReadyEnvironment, borrow, python_of
from crossload.environments.interpreters import find_interpreter, python_in
from crossload.environments.locks import compiled_distributions
from crossload.environments.release_search import open_matrix
from crossload.environments.store import Environments
from crossload.environments.uv import NETWORK_ADVICE, UvFailed, run_uv
from crossload.environments.waiting import alone_with, holding
from crossload.environments.wheel_records import install_verified
from crossload.errors import BadInput, CrossloadError, MissingInterpreter
from crossload.matrix.definition import Matrix, find_matrix
from crossload.matrix.environment import CURRENT, Environment
from crossload.portable import registry
from crossload.progress import Progress
from crossload.reaper import marked
from crossload.storage import digest, display, read_text
from crossload.storage.own_folders import cache_folder, store_folder
from crossload.storage.temporary import temporary_folder


def store_matrix(environments: tuple[Environment, ...] = ()) -> Matrix:
    """The writers' environments, as a matrix whose locks lie in the store."""
    folder = store_folder() / "writers"
    folder.mkdir(parents=True, exist_ok=True)
    return Matrix(folder / "matrix.toml", environments)


def existing_environment(name: str, python: Path | None) -> ReadyEnvironment:
    """The environment of `python`; by default, of the one that the user's shell would start."""
    python = python or Path(shutil.which("python") or shutil.which("python3") or sys.executable)
    try:
        return borrow(name, Path(os.path.abspath(shutil.which(python) or python)), store_matrix())
    except (BadInput, MissingInterpreter):
        advice = (
            " A version needs --requirements FILE." if PYTHON_VERSION.fullmatch(str(python)) else ""
        )
        raise BadInput(
            f"{python}: is not Python 3.7 or later.",
            f"Give the path of an environment's python.{advice}",
        ) from None


class Readers:
    """Each distinct reader of a run, built once. They are released with `held`."""

    def __init__(self, held: contextlib.ExitStack, progress: Progress) -> None:
        self._held, self._progress = held, progress
        self._ready: dict[object, ReadyEnvironment] = {}
        self.lines: list[str] = []

    def get(self, given: Settings) -> ReadyEnvironment:
        if (key := (given.python, given.requirements, given.env)) not in self._ready:
            reader = self._open(given)
            if any(other.name == reader.name for other in self._ready.values()):
                reader = replace(reader, name=f"{reader.name}-{len(self._ready) + 1}")
            self._ready[key] = reader
            self.lines.append(_describe(reader, given.requirements))
        return self._ready[key]

    def _open(self, given: Settings) -> ReadyEnvironment:
        if given.env:
            matrix = open_matrix(find_matrix(given.config), self._progress)
            environments = self._held.enter_context(Environments(matrix, self._progress))
            reader = environments.require(given.env)
            environments.repair([reader.name])
            return reader
        if not given.requirements:
            return existing_environment(CURRENT, given.python)
        built = reader_from_requirements(
            given.requirements,
            given.python,
            self._progress,
            builds_from_source=given.build_from_source,
        )
        return self._held.enter_context(built)


def _describe(reader: ReadyEnvironment, requirements: Path | None) -> str:
    """One line: where it is, its Python, and its releases of the libraries that models need."""
    main = [*(name for one in registry.libraries() for name in one.distributions.values()), "numpy"]
    versions = [f"{n} {reader.packages[n]}" for n in dict.fromkeys(main) if n in reader.packages]
    place = f"built from {display(requirements)}" if requirements else display(reader.executable)
    return f"Reader: {place} ({', '.join([f'Python {reader.python}', *versions])})"


@contextlib.contextmanager
def reader_from_requirements(
    requirements: Path, python: Path | None, progress: Progress, *, builds_from_source: bool
) -> Iterator[ReadyEnvironment]:
    """Install the file as `pip install -U -r` would, so that an unpinned package is today's."""
    if requirements.suffix in (".yml", ".yaml"):
        with _conda_environment(requirements, python, progress) as ready:
            yield ready
        return
    try:
        lock = converted(read_text(requirements), requirements.name)
    except ValueError as error:
        raise BadInput(f"{display(requirements)}: {error}.", "Lock the project again.") from None
    if not python and (stated := requirements.with_name(".python-version")).is_file():
        found = PYTHON_VERSION.search(read_text(stated))
        python = Path(found[0]) if found else None
    if PYTHON_VERSION.fullmatch(str(python)):
        base = find_interpreter(str(python), progress).executable
    else:
        base = existing_environment(CURRENT, python).executable
    folder = cache_folder() / "readers" / digest(requirements, base)[:16]
    options = [] if builds_from_source else [f"--only-binary={n}" for n in compiled_distributions()]
    with contextlib.ExitStack() as held:
        file = held.enter_context(temporary_folder()) / lock[0] if lock else requirements
        if lock:
            file.write_text(lock[1], encoding="utf-8")

        def install(*more: str) -> None:
            with progress.step(f"installing {display(requirements)}") as advance:
                if not python_of(folder).exists():
                    run_uv("venv", "--no-project", "--clear", "--python", base, folder)
                run_uv(
                    *("pip", "install", "--exact", "--upgrade", *options, *more),
                    f"--python={python_of(folder)}",
                    f"--requirements={file}",
                    cwd=requirements.parent,
                    on_line=advance,
                )

        try:
            held.enter_context(
                _built(folder, lambda: install_verified(folder, install, progress), progress)
            )
        except UvFailed as failure:
            said = "\n".join(f"    {line}" for line in str(failure).splitlines())
            problem = f"{display(requirements)}: cannot be installed. uv says:\n{said}"
            if failure.is_network_fault:
                raise CrossloadError(problem, NETWORK_ADVICE) from None
            advice = "Correct the file, or choose another Python with --python VERSION."
            raise BadInput(problem, advice) from None
        yield replace(existing_environment("requirements", python_of(folder)), is_borrowed=False)


@contextlib.contextmanager
def _built(folder: Path, build: Callable[[], object], progress: Progress) -> Iterator[None]:
    """Nothing is installed while a run uses the folder. The workers of one pytest share it."""
    import filelock

    lock = store_folder() / "turns" / f"{folder.name}.db"
    lock.parent.mkdir(exist_ok=True)
    in_use = filelock.ReadWriteLock(lock, is_singleton=False)
    stamp, run = folder / "built-for", os.environ.get("PYTEST_XDIST_TESTRUNUID", "")
    what = "uses the same requirements"
    with contextlib.closing(in_use), contextlib.ExitStack() as held:
        with alone_with(folder, progress, what):
            if not (run and stamp.exists() and stamp.read_text() == run):
                with holding(in_use.acquire_write, progress, what):
                    build()
                    stamp.write_text(run)
            held.enter_context(holding(in_use.acquire_read, progress, what))
        yield


@contextlib.contextmanager
def _conda_environment(
    file: Path, python: Path | None, progress: Progress
) -> Iterator[ReadyEnvironment]:
    """conda's packages are not the index's, so only conda's own tools build what the file means."""
    tools = filter(None, map(shutil.which, ("micromamba", "mamba", "conda")))
    if python or not (tool := next(tools, None) or os.environ.get("MAMBA_EXE")):
        problem = "names its own Python" if python else "needs micromamba, mamba or conda"
        advice = "Leave --python out." if python else "Install one, or give --python EXE instead."
        raise BadInput(f"{display(file)}: is a conda file, which {problem}.", advice)
    folder = cache_folder() / "readers" / digest(file)[:16]

    def create() -> None:
        shutil.rmtree(folder, ignore_errors=True)
        command: list[str | Path] = [tool, "env", "create", "--yes", "--quiet"]
        with progress.step(f"installing {display(file)}"):
            done = run_command(
                [*command, "--prefix", folder, "--file", file], variables=marked(os.environ)
            )
        if done.returncode or not python_in(folder).exists():
            lines = (done.stdout + done.stderr).decode(errors="replace").splitlines()[-15:]
            said = "\n".join(f"    {line}" for line in lines or ["(it has no python)"])
            problem = f"{display(file)}: cannot be installed. {Path(tool).name} says:\n{said}"
            raise BadInput(problem, "Correct the file, or check the network.")

    with _built(folder, create, progress):
        yield replace(existing_environment("requirements", python_in(folder)), is_borrowed=False)
