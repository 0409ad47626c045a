"""Create a virtual environment, and install an environment's packages into it."""

from dataclasses import dataclass, field
from pathlib import Path

from packaging.utils import canonicalize_name

from crossload.environments.index_settings import settings_for
from crossload.environments.installed import python_of
from crossload.environments.interpreters import Interpreter
from crossload.environments.local_trees import Packaged, edited_since, packaged_files, tree_digest
from crossload.environments.locks import Pins, as_requirements, git_wheels
from crossload.environments.uv import run_uv
from crossload.environments.wheel_patches import patched_wheel_options
from crossload.matrix.definition import Matrix
from crossload.matrix.environment import Environment
from crossload.progress import Progress
from crossload.storage.temporary import temporary_folder


@dataclass
class LocalBuilds:
    """What was installed from the local packages of an environment."""

    #: The names of the packages that were built from a folder.
    working_trees: list[str] = field(default_factory=list)
    #: For each local package, the files that it was built from, and their digest.
    packaged: list[Packaged] = field(default_factory=list)
    trees: list[str] = field(default_factory=list)


def install(
    matrix: Matrix,
    environment: Environment,
    python: Interpreter,
    pins: Pins,
    folder: Path,
    trees: list[str],
    progress: Progress,
    *uv_options: str,
) -> LocalBuilds:
    """`trees` has the digest of each local package from before the build."""
    title, cwd = f"building {environment.name} (Python {python.version})", matrix.folder
    wheels = git_wheels(environment, python, pins, cwd, progress)
    settings = settings_for(environment, cwd)
    with temporary_folder() as scratch, progress.step(title) as advance:
        if not python_of(folder).exists():
            run_uv("venv", "--no-project", "--python", python.executable, folder, cwd=cwd)
        constraints = Path(scratch, "constraints.txt")
        constraints.write_text(as_requirements(pins))
        started = constraints.stat().st_mtime_ns  # by the file system's clock
        options: list[str | Path] = ["--python", python_of(folder), "-c", constraints.as_uri()]
        if environment.allows_prereleases:
            options += ["--prerelease", "allow"]
        options += [*patched_wheel_options(pins, python, cwd, progress), *uv_options]

        wanted, builds = list(environment.requirements), LocalBuilds()
        wanted += [f"{wheel.path}{wheel.extras}" for wheel in wheels]
        for number, package in enumerate(environment.local_packages):
            built, packaged, tree = package.path, Packaged(), trees[number]
            if built.is_dir():
                # By way of an sdist: a stale build/ folder would bring deleted modules back.
                into = Path(scratch, str(number))
                run_uv("build", "--python", python_of(folder), "-o", into, built, cwd=cwd)
                built, sdist = next(into.glob("*.whl")), next(into.glob("*.tar.gz"))
                builds.working_trees.append(canonicalize_name(built.name.partition("-")[0]))
                packaged = packaged_files(package.path, sdist, built)
                # The build shows which files to watch, and may itself write a version file.
                after = tree_digest(package.path, matrix.own_folders, packaged)
                if not edited_since(started, package.path, matrix.own_folders, packaged, sdist):
                    tree = after
            builds.packaged.append(packaged)
            builds.trees.append(tree)
            if built.suffix == ".whl":
                wanted += ["--reinstall-package", built.name.partition("-")[0]]
            wanted.append(f"{built}{package.extras}")
        for mode, packages in (
            ("--exact", wanted),
            ("--no-deps", environment.without_dependencies),
            ("--inexact", environment.additions),
        ):
            if packages:
                run_uv(
                    "pip",
                    "install",
                    mode,
                    *options,
                    *packages,
                    cwd=cwd,
                    on_line=advance,
                    settings=settings,
                )
    return builds
