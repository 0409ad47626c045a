"""Locks: the exact version of every package of an environment, and nothing else."""

import contextlib
import os
import re
import sys
from pathlib import Path
from typing import Literal

from packaging.utils import canonicalize_name

from crossload.environments import git, own_index
from crossload.environments.index_settings import Settings, settings_for
from crossload.environments.interpreters import Interpreter
from crossload.environments.uv import (
    CREDENTIALS_ADVICE,
    NETWORK_ADVICE,
    OTHER_PLATFORM_ADVICE,
    UvFailed,
    run_uv,
)
from crossload.environments.verification import lock_conflicts
from crossload.environments.wheel_patches import patched_wheel_options
from crossload.errors import BadInput, CrossloadError, NewerFormat, NoWheel
from crossload.matrix.definition import Matrix
from crossload.matrix.environment import Environment, LocalPackage
from crossload.portable.platforms import this_platform, title_of
from crossload.portable.registry import libraries
from crossload.progress import Progress
from crossload.storage import digest, display, read_text
from crossload.storage.temporary import temporary_folder
from crossload.storage.writing import read_generated, write_generated

FORMAT = 1
_SIGNATURE = "# inputs: "

#: The version of each package, and the commit of each one from git under its `key`.
Pins = dict[str, str]

_COMPILED = (
    "numpy",
    "scipy",
    "matplotlib",
    "pillow",
    "kiwisolver",
    "contourpy",
)

# A local version such as +cpu is dropped, so that one lock serves every build of torch.
_PIN = re.compile(r"([A-Za-z0-9][\w.-]*)\s*==\s*([\w.!]+)(\+[\w.]+)?")


def locked_pins(
    matrix: Matrix, environment: Environment, python: Interpreter, progress: Progress
) -> Pins:
    """The environment's lock, created on first use and updated when its entry changes."""
    if not environment.is_locked:
        return resolve(matrix, environment, python, progress)
    path = matrix.lock_path(environment)
    inputs, pins = read_lock(path)
    if inputs == _inputs(environment):
        if conflicts := lock_conflicts(environment, python.version, pins):
            raise BadInput(
                f"{display(path)}: {'; '.join(conflicts)}.",
                f"Run `crossload lock -e {environment.name}`.",
            )
        return pins
    if inputs:
        progress.note(f"{environment.name} changed in the matrix: updating {display(path)}")
    # A change of date or Python resolves everything again; a new package keeps the other pins.
    keep = pins if inputs.partition(" ")[0] == _inputs(environment).partition(" ")[0] else {}
    return write_lock(matrix, environment, resolve(matrix, environment, python, progress, keep))


def is_current(matrix: Matrix, environment: Environment) -> bool:
    """Whether it has a lock that was made for its entry as that is now."""
    return read_lock(matrix.lock_path(environment))[0] == _inputs(environment)


def read_lock(path: Path) -> tuple[str, Pins]:
    """The digest of what was locked, and the pins; both empty where there is no lock."""
    inputs, pins = "", {}
    for number, line in enumerate(read_text(path).splitlines() if path.exists() else (), 1):
        text, _, comment = (part.strip() for part in line.partition("#"))
        if pin := _PIN.fullmatch(text):
            pins[str(canonicalize_name(pin[1]))] = pin[2]
        elif text:
            raise BadInput(
                f"{display(path)}, line {number}: {text!r} is not of the form name==version.",
                "Fix that line, or delete the file and run `crossload lock`.",
            )
        elif comment.startswith("inputs:"):
            inputs = comment.removeprefix("inputs:").strip()
        elif found := re.fullmatch(r"commit: (\S+@\S+) ([0-9a-f]{40,64})", comment):
            pins[found[1]] = found[2]
        elif found := re.fullmatch(r"format: (\d+)", comment):
            NewerFormat.check(display(path), int(found[1]), FORMAT)
    return inputs, pins


def write_lock(matrix: Matrix, environment: Environment, pins: Pins) -> Pins:
    header = (
        f"# Constraints for {environment.name}. Refresh them with `crossload lock`.\n"
        f"# format: {FORMAT}\n{_SIGNATURE}{_inputs(environment)}\n"
    )
    commits = "".join(f"# commit: {key} {pins[key]}\n" for key in sorted(pins) if "@" in key)
    write_generated(
        matrix.lock_path(environment), header + commits + as_requirements(pins), _SIGNATURE
    )
    return pins


def remove_lock(path: Path) -> bool:
    """Return whether there was one. Another file of that name stays."""
    with contextlib.suppress(BadInput):
        if read_generated(path, _SIGNATURE):
            path.unlink()
            return True
    return False


def moves(before: Pins, after: Pins) -> list[str]:
    return [
        f"{name} {before.get(name, 'none')} -> {after.get(name, 'none')}"
        for name in sorted(before.keys() | after.keys())
        if before.get(name) != after.get(name)
    ]


def as_requirements(pins: Pins) -> str:
    return "".join(
        f"{name}=={version}\n" for name, version in sorted(pins.items()) if "@" not in name
    )


def git_wheels(
    environment: Environment,
    python: Interpreter | None,
    pins: Pins,
    project: Path,
    progress: Progress,
) -> list[LocalPackage]:
    return [
        git.wheel_at(p, pins[p.key], python, project, progress) for p in environment.git_packages
    ]


def resolve(
    matrix: Matrix,
    environment: Environment,
    python: Interpreter | None,
    progress: Progress,
    keep: Pins | None = None,
    *,
    wheels_only: bool = False,
) -> Pins:
    pins: Pins = {
        package.key: (keep or {}).get(package.key) or git.resolve_ref(package, progress)
        for package in environment.git_packages
    }
    try:
        wheels = git_wheels(environment, python, pins, matrix.folder, progress)
    except UvFailed as failure:
        raise explain(failure, matrix, environment, "built") from None
    local = [f"{p.path.as_uri()}{p.extras}" for p in (*environment.local_packages, *wheels)]
    options: list[str | Path] = ["--no-header", "--no-annotate", "--quiet"]
    # The newest patch release is assumed, so that the lock is the same whichever is installed.
    version = environment.python_version
    options += ["--python-version", version if version.count(".") == 2 else f"{version}.99"]
    # For building source distributions. Left to itself, uv may pick a PyPy, or download a Python.
    options += ["--python", python.executable if python else sys.executable]
    # A build of one of these takes minutes, and on another Python mostly fails.
    if wheels_only or environment.wheels_only or environment.python != version:
        options += [f"--only-binary={name}" for name in compiled_distributions()]
    if environment.allows_prereleases:
        options += ["--prerelease", "allow"]
    if environment.as_of:
        options += ["--exclude-newer", f"{environment.as_of}T23:59:59Z"]
    for flags, wanted in (
        ([], [*environment.requirements, *local]),
        (["--no-deps"], list(environment.without_dependencies)),
    ):
        if wanted:
            with progress.step(f"resolving {environment.name}"):
                try:
                    more = patched_wheel_options(pins_in(wanted), python, matrix.folder, progress)
                    arguments = [*options, *flags, *more]
                    pins.update(_resolve(wanted, arguments, keep or {}, matrix, environment))
                except UvFailed as failure:
                    raise explain(failure, matrix, environment, "resolved") from None
    if environment.is_locked:  # for an unlocked one, the store asks on each run
        index_files(matrix, environment, python, pins)
    return pins


def index_files(
    matrix: Matrix, environment: Environment, python: Interpreter | None, pins: Pins
) -> str:
    """A digest of the files that come from the environment's own index, if it has one."""
    if not environment.index_variable or environment.mixes_indexes:
        return ""
    try:
        return own_index.served_files(matrix, environment, python, as_requirements(pins))
    except UvFailed as failure:
        raise explain(failure, matrix, environment, "resolved") from None


def pins_in(requirements: list[str]) -> Pins:
    found = map(_PIN.match, requirements)
    return {str(canonicalize_name(pin[1])): pin[2] for pin in found if pin}


def _resolve(
    wanted: list[str],
    options: list[str | Path],
    keep: Pins,
    matrix: Matrix,
    environment: Environment,
) -> Pins:
    settings = settings_for(environment, matrix.folder)
    if environment.as_of:
        # Files under find-links have no date, so uv would take one that is years too new.
        dated = settings_for(environment, matrix.folder, pip_find_links=False)
        dated = dated.without_build_variant()
        settings = settings.without_build_variant()
        if dated != settings:
            with contextlib.suppress(UvFailed):
                return _compile(wanted, options, keep, matrix.folder, dated)
    return _compile(wanted, options, keep, matrix.folder, settings)


def _compile(
    wanted: list[str], options: list[str | Path], keep: Pins, cwd: Path, settings: Settings
) -> Pins:
    with temporary_folder() as scratch:
        source, resolved = Path(scratch, "wanted.in"), Path(scratch, "resolved.txt")
        source.write_text("\n".join(wanted), encoding="utf-8")
        resolved.write_text(as_requirements(keep))  # uv prefers what it finds there
        run_uv("pip", "compile", source, "-o", resolved, *options, cwd=cwd, settings=settings)
        return pins_in(resolved.read_text(encoding="utf-8").splitlines())


def explain(
    failure: UvFailed,
    matrix: Matrix,
    environment: Environment,
    verb: Literal["built", "resolved", "installed"],
) -> CrossloadError:
    said = "\n".join(f"    {line}" for line in str(failure).splitlines())
    problem = (
        f"{display(matrix.path)}: the packages of {environment.name} cannot be {verb}. "
        f"uv says:\n{said}"
    )
    if failure.is_disk_full:
        return CrossloadError(problem, "Free some disk; `crossload clean --all` can help.")
    if status := failure.denied_status:
        return CrossloadError(f"{problem}\nAn index answered {status}.", CREDENTIALS_ADVICE)
    if release := failure.release_without_wheel:
        platform = title_of(this_platform())
        return NoWheel(
            f"{environment.name} needs {release}, which has no wheel for {platform}.",
            f"{OTHER_PLATFORM_ADVICE} Or choose environments that do without it.",
        )
    if failure.is_network_fault:
        return CrossloadError(problem, NETWORK_ADVICE)
    advice = (
        "Check the names and versions in `packages` against its `python` and `as-of`, "
        f"then run `crossload lock -e {environment.name}`."
    )
    if environment.as_of and verb == "resolved":
        advice += (
            " `as-of` needs upload times: if your index gives none, create the lock with one that"
            " does. Installing from a lock needs none."
        )
    return BadInput(problem, advice)


def _inputs(environment: Environment) -> str:
    local = [os.path.normpath(p.written).replace("\\", "/") for p in environment.local_packages]
    prereleases = ["pre"] if environment.allows_prereleases else []
    index = [environment.index_variable] if environment.index_variable else []
    setting = digest(environment.python, environment.as_of, *prereleases, *index)
    from_git = [package.written for package in environment.git_packages]
    wanted = sorted([*environment.requirements, *environment.without_dependencies, *from_git])
    return f"{setting[:8]} {digest(wanted, local)[:8]}"


def compiled_distributions() -> list[str]:
    return [*_COMPILED, *(name for library in libraries() for name in library.wheels_only)]
