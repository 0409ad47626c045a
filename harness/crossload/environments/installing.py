"""Create a virtual environment, and install an environment's packages into it."""

import tomllib
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name

from crossload.environments.disk import Download
from crossload.environments.index_settings import settings_for
from crossload.environments.installed import python_of
from crossload.environments.interpreters import Interpreter
from crossload.environments.local_trees import Packaged, edited_since, packaged_files, tree_digest
from crossload.environments.locks import Pins, as_requirements, git_wheels
from crossload.environments.uv import UvFailed, run_uv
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


def plan_download(
    environment: Environment,
    python: Interpreter,
    pins: Pins,
    built: Iterable[tuple[Pins, bool]],
    project: Path,
) -> Download:
    """`built` has the packages of each built environment, and whether it has the same Python.

    Their files are in uv's cache, and are only linked. A file of unknown size counts as empty.
    """
    same_python: set[tuple[str, str]] = set()
    any_python: set[tuple[str, str]] = set()
    for packages, is_same_python in built:
        releases = {(name, version.partition("+")[0]) for name, version in packages.items()}
        (same_python if is_same_python else any_python).update(releases)
    new = {
        name: version
        for name, version in pins.items()
        if (name, version) not in same_python and "@" not in name
    }
    if not new:
        return Download({}, 0)
    try:
        files = _files(environment, python, pins, project)
    except UvFailed as failure:
        if failure.release_without_wheel:
            raise
        # The install will fail in the same way, and explain it.
        return Download(new, 0)
    needed = {
        name: version
        for name, version in new.items()
        if name in files and not (_suits_any_python(files[name]) and (name, version) in any_python)
    }
    return Download(needed, sum(_size(files[name]) for name in needed))


def _files(
    environment: Environment, python: Interpreter, pins: Pins, project: Path
) -> dict[str, list[dict[str, Any]]]:
    """The candidate files of each package, from a pylock.toml that uv resolves for this machine."""
    options = patched_wheel_options(pins, python, project, Progress())
    if environment.allows_prereleases:
        options += ["--prerelease", "allow"]
    wheels = git_wheels(environment, python, pins, project, Progress())
    local = [f"{p.path.as_uri()}{p.extras}" for p in (*environment.local_packages, *wheels)]
    settings = settings_for(environment, project)
    files = {}
    with temporary_folder() as scratch:
        source, constraints = Path(scratch, "wanted.in"), Path(scratch, "constraints.txt")
        constraints.write_text(as_requirements(pins))
        options += ["--python", python.executable, "-c", constraints.as_uri(), "--quiet"]
        for flags, wanted in (
            ([], [*environment.requirements, *local]),
            (["--no-deps"], list(environment.without_dependencies)),
        ):
            if wanted:
                source.write_text("\n".join(wanted), encoding="utf-8")
                output = Path(scratch, "pylock.toml")
                run_uv(
                    "pip",
                    "compile",
                    source,
                    "-o",
                    output,
                    *options,
                    *flags,
                    cwd=project,
                    settings=settings,
                )
                for package in tomllib.loads(output.read_text("utf-8")).get("packages", ()):
                    files[package["name"]] = package.get("wheels") or [package.get("sdist", {})]
                output.unlink()
    return files


def _suits_any_python(files: list[dict[str, Any]]) -> bool:
    return all("py3-none-" in file.get("url", file.get("path", "")) for file in files)


def _size(files: list[dict[str, Any]]) -> int:
    return int(max(file.get("size", 0) for file in files))
