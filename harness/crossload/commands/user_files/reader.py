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
from crossload.errors import BadInput, CrossloadError, MissingInterpreter
from crossload.matrix.definition import Environment, Matrix
from crossload.progress import Progress
from crossload.running.cache import cache_folder
from crossload.storage import digest, display, store_folder

_VERSION = re.compile(r"\d\.\d+(\.\d+)?")


def store_matrix(environments: tuple[Environment, ...] = ()) -> Matrix:
    """The writers' environments, as a matrix whose locks lie in the store."""
    folder = store_folder() / "writers"
    folder.mkdir(parents=True, exist_ok=True)
    return Matrix(folder / "matrix.toml", environments)


def existing_environment(name: str, python: Path | None) -> ReadyEnvironment:
    """The environment of `python`; by default the active one."""
    if python is None:
        conda = (prefix := os.environ.get("CONDA_PREFIX")) and Path(
            prefix, "python.exe" if os.name == "nt" else "bin/python"
        )
        python = (
            python_of(Path(active))
            if (active := os.environ.get("VIRTUAL_ENV"))
            else conda or Path(sys.executable)
        )
    try:
        return borrow(name, Path(os.path.abspath(shutil.which(python) or python)), store_matrix())
    except (BadInput, MissingInterpreter):
        advice = " A version needs --requirements FILE." if _VERSION.fullmatch(str(python)) else ""
        raise BadInput(
            f"{python}: is not Python 3.7 or later.",
            f"Give the path of an environment's python.{advice}",
        ) from None


@contextlib.contextmanager
def reader_from_requirements(
    requirements: Path, python: Path | None, progress: Progress, *, builds_from_source: bool
) -> Iterator[ReadyEnvironment]:
    """Install the file as `pip install -U -r` would, so that an unpinned package is today's."""
    if _VERSION.fullmatch(str(python)):
        base = find_interpreter(str(python), progress).executable
    else:
        base = existing_environment("current", python).executable
    folder = cache_folder() / "readers" / digest(requirements, base)[:16]
    options = [] if builds_from_source else [f"--only-binary={n}" for n in compiled_distributions()]
    with alone_with(folder, progress, "uses the same requirements"):
        try:
            with progress.step(f"installing {display(requirements)}") as advance:
                if not python_of(folder).exists():
                    run_uv("venv", "--no-project", "--clear", "--python", base, folder)
                run_uv(
                    *("pip", "install", "--exact", "--upgrade", *options),
                    f"--python={python_of(folder)}",
                    f"--requirements={requirements}",
                    cwd=requirements.parent,
                    on_line=advance,
                )
        except UvFailed as failure:
            said = "\n".join(f"    {line}" for line in str(failure).splitlines())
            problem = f"{display(requirements)}: cannot be installed. uv says:\n{said}"
            if failure.is_network_fault:
                raise CrossloadError(problem, NETWORK_ADVICE) from None
            advice = "Correct the file, or choose another Python with --python VERSION."
            raise BadInput(problem, advice) from None
        yield replace(existing_environment("requirements", python_of(folder)), is_borrowed=False)
