"""Making a virtual environment, and installing an environment's packages into it."""

import tempfile
from pathlib import Path

from packaging.utils import canonicalize_name

from crossload.environments.installed import python_of
from crossload.environments.interpreters import Interpreter
from crossload.environments.locks import Pins, as_requirements
from crossload.environments.mending import mended_wheels
from crossload.environments.uv import run_uv
from crossload.matrix.definition import Environment
from crossload.progress import Progress


def install(
    environment: Environment,
    python: Interpreter,
    pins: Pins,
    folder: Path,
    cwd: Path,
    progress: Progress,
) -> list[str]:
    """Return the names of the packages that were built from a local folder."""
    title = f"building {environment.name} (Python {python.version})"
    with tempfile.TemporaryDirectory() as scratch, progress.step(title) as advance:
        if not python_of(folder).exists():
            run_uv("venv", "--no-project", "--python", python.executable, folder)
        constraints = Path(scratch, "constraints.txt")
        constraints.write_text(as_requirements(pins))
        options: list[str | Path] = ["--python", python_of(folder), "-c", constraints.as_uri()]
        options += ["--prerelease", "allow"] * environment.allows_prereleases
        options += mended_wheels(pins, python, progress)

        wanted, working_trees = list(environment.requirements), []
        for number, package in enumerate(environment.local_packages):
            built = package.path
            if built.is_dir():
                # By way of an sdist: a stale build/ folder would bring deleted modules back.
                into = Path(scratch, str(number))
                run_uv("build", "--python", python_of(folder), "-o", into, built, cwd=cwd)
                built = next(into.glob("*.whl"))
                working_trees.append(str(canonicalize_name(built.name.partition("-")[0])))
            if built.suffix == ".whl":
                wanted += ["--reinstall-package", built.name.partition("-")[0]]
            wanted.append(f"{built}{package.extras}")
        for mode, packages in (
            ("--exact", wanted),
            ("--no-deps", environment.without_dependencies),
            ("--inexact", environment.additions),
        ):
            if packages:
                run_uv("pip", "install", mode, *options, *packages, cwd=cwd, on_line=advance)
    return working_trees
