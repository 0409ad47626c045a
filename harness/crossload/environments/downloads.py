"""Find out which files an install would download, and how large they are."""

import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from crossload.environments.disk import Download
from crossload.environments.index_settings import settings_for
from crossload.environments.interpreters import Interpreter
from crossload.environments.locks import Pins, as_requirements, git_wheels
from crossload.environments.uv import UvFailed, run_uv
from crossload.environments.wheel_patches import patched_wheel_options
from crossload.matrix.environment import Environment
from crossload.progress import Progress
from crossload.storage.temporary import temporary_folder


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
