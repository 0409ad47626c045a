"""The reader of `check` and `migrate`: an existing environment, or one built from requirements."""

import contextlib
import os
import re
import shutil
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from crossload.environments.installed import ReadyEnvironment, borrow, python_of
from crossload.environments.interpreters import find_interpreter
from crossload.environments.locks import compiled_distributions
from crossload.environments.uv import NETWORK_ADVICE, UvFailed, run_uv
from crossload.environments.waiting import alone_with
from crossload.environments.wheel_records import install_verified
from crossload.errors import BadInput, CrossloadError, MissingInterpreter
from crossload.matrix.definition import Matrix
from crossload.matrix.environment import CURRENT, Environment
from crossload.portable import registry
from crossload.progress import Progress
from crossload.storage import digest, display
from crossload.storage.own_folders import cache_folder, store_folder

_VERSION = re.compile(r"\d\.\d+(\.\d+)?")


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
        advice = " A version needs --requirements FILE." if _VERSION.fullmatch(str(python)) else ""
        raise BadInput(
            f"{python}: is not Python 3.7 or later.",
            f"Give the path of an environment's python.{advice}",
        ) from None


def describe(reader: ReadyEnvironment, requirements: Path | None) -> str:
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
    if _VERSION.fullmatch(str(python)):
        base = find_interpreter(str(python), progress).executable
    else:
        base = existing_environment(CURRENT, python).executable
    folder = cache_folder() / "readers" / digest(requirements, base)[:16]
    options = [] if builds_from_source else [f"--only-binary={n}" for n in compiled_distributions()]
    with alone_with(folder, progress, "uses the same requirements"):

        def install(*more: str) -> None:
            with progress.step(f"installing {display(requirements)}") as advance:
                if not python_of(folder).exists():
                    run_uv("venv", "--no-project", "--clear", "--python", base, folder)
                run_uv(
                    *("pip", "install", "--exact", "--upgrade", *options, *more),
                    f"--python={python_of(folder)}",
                    f"--requirements={requirements}",
                    cwd=requirements.parent,
                    on_line=advance,
                )

        try:
            install_verified(folder, install, progress)
        except UvFailed as failure:
            said = "\n".join(f"    {line}" for line in str(failure).splitlines())
            problem = f"{display(requirements)}: cannot be installed. uv says:\n{said}"
            if failure.is_network_fault:
                raise CrossloadError(problem, NETWORK_ADVICE) from None
            advice = "Correct the file, or choose another Python with --python VERSION."
            raise BadInput(problem, advice) from None
        yield replace(existing_environment("requirements", python_of(folder)), is_borrowed=False)
