"""Locks: the exact version of every package of an environment, and nothing else."""

import os
import re
import tempfile
from pathlib import Path

from packaging.utils import canonicalize_name

from crossload.environments.interpreters import Interpreter
from crossload.environments.mending import mended_wheels
from crossload.environments.uv import UvFailed, run_uv
from crossload.errors import BadInput, CrossloadError, NewerFormat
from crossload.matrix.definition import Environment, Matrix
from crossload.progress import Progress
from crossload.storage import digest, display, read_text, write_atomically

FORMAT = 1

Pins = dict[str, str]

_COMPILED = (
    "numpy",
    "scipy",
    "pandas",
    "matplotlib",
    "scikit-learn",
    "pillow",
    "kiwisolver",
    "contourpy",
)

# A local version such as +cpu is dropped, so that one lock serves every build of torch.
_PIN = re.compile(r"([A-Za-z0-9][\w.-]*)\s*==\s*([\w.!]+)(\+[\w.]+)?")


def locked_pins(
    matrix: Matrix, environment: Environment, python: Interpreter, progress: Progress
) -> Pins:
    """The environment's lock, made on first use and brought in line when its entry changes."""
    if not environment.is_locked:
        return resolve(matrix, environment, python, progress)
    path = matrix.lock_path(environment)
    inputs, pins = read_lock(path)
    if inputs == _inputs(environment):
        return pins
    if inputs:
        progress.note(f"{environment.name} changed in the matrix: updating {display(path)}")
    # A new day or a new Python asks for a new answer; a new package keeps the other pins.
    keep = pins if inputs.partition(" ")[0] == _inputs(environment).partition(" ")[0] else {}
    return write_lock(matrix, environment, resolve(matrix, environment, python, progress, keep))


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
                "Mend the line, or delete the file and run `crossload lock`.",
            )
        elif comment.startswith("inputs:"):
            inputs = comment.removeprefix("inputs:").strip()
        elif found := re.fullmatch(r"format: (\d+)", comment):
            NewerFormat.check(display(path), int(found[1]), FORMAT)
    return inputs, pins


def write_lock(matrix: Matrix, environment: Environment, pins: Pins) -> Pins:
    header = (
        f"# Constraints for {environment.name}. Refresh them with `crossload lock`.\n"
        f"# format: {FORMAT}\n# inputs: {_inputs(environment)}\n"
    )
    write_atomically(matrix.lock_path(environment), header + as_requirements(pins))
    return pins


def moves(before: Pins, after: Pins) -> list[str]:
    return [
        f"{name} {before.get(name, 'none')} -> {after.get(name, 'none')}"
        for name in sorted(before.keys() | after.keys())
        if before.get(name) != after.get(name)
    ]


def as_requirements(pins: Pins) -> str:
    return "".join(f"{name}=={version}\n" for name, version in sorted(pins.items()))


def resolve(
    matrix: Matrix,
    environment: Environment,
    python: Interpreter | None,
    progress: Progress,
    keep: Pins | None = None,
    *,
    wheels_only: bool = False,
) -> Pins:
    local = [f"{p.path.as_uri()}{p.extras}" for p in environment.local_packages]
    options: list[str | Path] = ["--no-header", "--no-annotate", "--quiet"]
    options += (
        ["--python", python.executable] if python else ["--python-version", environment.python]
    )
    if wheels_only:  # a build of one of these takes minutes, and on another Python mostly fails
        options += [f"--only-binary={name}" for name in _COMPILED]
    if environment.allows_prereleases:
        options += ["--prerelease", "allow"]
    if environment.as_of:
        options += ["--exclude-newer", f"{environment.as_of}T23:59:59Z"]
    pins: Pins = {}
    for flags, wanted in (
        ([], [*environment.requirements, *local]),
        (["--no-deps"], list(environment.without_dependencies)),
    ):
        if wanted:
            with progress.step(f"resolving {environment.name}"):
                try:
                    more = mended_wheels(pins_in(wanted), python, progress)
                    pins.update(
                        _compile(wanted, [*options, *flags, *more], keep or {}, matrix.folder)
                    )
                except UvFailed as failure:
                    raise explain(failure, matrix, environment, "resolved") from None
    return pins


def pins_in(requirements: list[str]) -> Pins:
    found = map(_PIN.match, requirements)
    return {str(canonicalize_name(pin[1])): pin[2] for pin in found if pin}


def _compile(wanted: list[str], options: list[str | Path], keep: Pins, cwd: Path) -> Pins:
    with tempfile.TemporaryDirectory() as scratch:
        source, resolved = Path(scratch, "wanted.in"), Path(scratch, "resolved.txt")
        source.write_text("\n".join(wanted), encoding="utf-8")
        resolved.write_text(as_requirements(keep))  # uv prefers what it finds there
        run_uv("pip", "compile", source, "-o", resolved, *options, cwd=cwd)
        return pins_in(resolved.read_text(encoding="utf-8").splitlines())


def explain(
    failure: UvFailed, matrix: Matrix, environment: Environment, verb: str
) -> CrossloadError:
    said = "\n".join(f"    {line}" for line in str(failure).splitlines())
    problem = (
        f"{display(matrix.path)}: the packages of {environment.name} cannot be {verb}. "
        f"uv says:\n{said}"
    )
    if failure.is_disk_full:
        return CrossloadError(problem, "Free some disk; `crossload clean --all` can help.")
    if failure.is_network_fault:
        return CrossloadError(
            problem, "Check the network, and your index and certificate settings for uv or pip."
        )
    return BadInput(
        problem,
        "Check the names and versions in `packages` against its `python` and `as-of`, "
        f"then run `crossload lock -e {environment.name}`.",
    )


def _inputs(environment: Environment) -> str:
    local = [os.path.normpath(p.written).replace("\\", "/") for p in environment.local_packages]
    setting = digest(
        environment.python, environment.as_of, *["pre"] * environment.allows_prereleases
    )
    wanted = sorted([*environment.requirements, *environment.without_dependencies])
    return f"{setting[:8]} {digest(wanted, local)[:8]}"
