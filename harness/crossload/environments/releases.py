"""Add an environment for one release of a package to the matrix."""

from dataclasses import replace
from typing import Any

import tomlkit
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from crossload.environments import locks
from crossload.environments.interpreters import installed_interpreter
from crossload.environments.release_search import take_in_releases
from crossload.errors import BadInput, NoWheel
from crossload.matrix import release_lists
from crossload.matrix.definition import Matrix, parse_matrix
from crossload.matrix.environment import Environment
from crossload.progress import Progress
from crossload.storage import display, read_text
from crossload.storage.writing import edit_text


def add_release(
    matrix: Matrix, release: str, name: str | None, python: str | None, progress: Progress
) -> tuple[Matrix, Environment]:
    """Add an environment like its neighbour, with its lock. On failure the matrix is unchanged."""
    package, version = _pin(release) or ("", None)
    if version is None:
        raise BadInput(
            f"--release {release!r} does not name an exact version.",
            "Write it as in mylib==1.2.0.",
        )
    is_listed = any(_version_in(e, package) == version for e in matrix.environments)
    if not is_listed and release_lists.lock_path(matrix.path).exists():
        matrix = take_in_releases(matrix.path, progress)  # a `from-index` factor may bring it
    pinned = {e: found for e in matrix.environments if (found := _version_in(e, package))}
    for environment, found in pinned.items():
        if (
            found == version
            and environment.is_writer
            and name in (None, environment.name)
            and python in (None, environment.python)
        ):
            return matrix, environment
    older = sorted((e for e in pinned if pinned[e] <= version), key=pinned.__getitem__)
    newer = sorted((e for e in pinned if pinned[e] > version), key=pinned.__getitem__)
    built = [e for e in matrix.environments if not (e.interpreter or e.index_variable)]
    trees = [e for e in built if e.local_packages]
    templates = (
        [*older[-1:], *newer[:1]] or trees[:1] or built[-1:] or [Environment("", python="3.13")]
    )
    if older:
        position = matrix.environments.index(older[-1]) + 1
    else:
        later = [
            *newer,
            *trees,
            *(e for e in matrix.environments if e.interpreter or not e.is_locked),
        ]
        position = min(map(matrix.environments.index, later), default=len(matrix.environments))
    entries_before = matrix.environments[position - 1].entry if position else 0
    name = name or _name_for(matrix, package, version, templates[0] if pinned else None)

    failures = []
    for template in templates:
        # An older neighbour's date is before this release.
        as_of = template.as_of if template in newer else None
        like = replace(template, name=name, python=python or template.python, as_of=as_of)
        entry = _entry(like, release)
        before = read_text(matrix.path)
        text = _inserted(before, entry, entries_before)
        changed = parse_matrix(matrix.path, text)
        environment = changed.environment(name)
        try:
            pins = locks.resolve(
                changed, environment, installed_interpreter(environment.python), progress
            )
        except (BadInput, NoWheel) as failure:
            failures.append(failure)
            continue
        locks.write_lock(changed, environment, pins)
        edit_text(matrix.path, before, text)
        progress.note(f"added {name} to {display(matrix.path)}, with Python {environment.python}")
        return changed, environment
    raise BadInput(
        failures[0].problem,
        "The matrix is unchanged. Check that the release is published, try another --python, or "
        "write the environment yourself and run `crossload golden add ENV`.",
    )


def _name(requirement: str) -> str:
    return canonicalize_name(Requirement(requirement).name)


def _pin(requirement: str) -> tuple[str, Version] | None:
    try:
        (specifier,) = Requirement(requirement).specifier
        return (
            (_name(requirement), Version(specifier.version)) if specifier.operator == "==" else None
        )
    except (InvalidRequirement, InvalidVersion, ValueError):
        return None


def _version_in(environment: Environment, package: str) -> Version | None:
    return dict(
        filter(None, map(_pin, (*environment.requirements, *environment.without_dependencies)))
    ).get(package)


def _name_for(matrix: Matrix, package: str, version: Version, neighbour: Environment | None) -> str:
    """In the neighbour's style: after sb3_2.9 comes sb3_2.10, and then sb3_2.10.1."""
    stem, parts = f"{package.replace('-', '_')}_", 3
    own = str(_version_in(neighbour, package)) if neighbour else ""
    if neighbour and own in neighbour.name and not neighbour.name.endswith(own):
        return neighbour.name.replace(own, str(version), 1)  # as in lib_1.5_py3.12
    if neighbour and (bare := neighbour.name.rstrip("0123456789.")) not in ("", neighbour.name):
        stem, parts = bare, neighbour.name[len(bare) :].count(".") + 1
    short = f"{stem}{version.major}.{version.minor}"
    is_free = all(environment.name != short for environment in matrix.environments)
    is_free = is_free and not (matrix.golden_folder / short).exists()
    return short if parts == 2 and is_free and not version.is_prerelease else f"{stem}{version}"


def _entry(like: Environment, release: str) -> str:
    package = _name(release)
    packages, bare = (
        [r for r in side if _name(r) != package]
        for side in (like.requirements, like.without_dependencies)
    )
    (bare if len(bare) < len(like.without_dependencies) else packages).insert(0, release)
    packages += [other.written for other in like.git_packages if other.name != package]
    needs, variables = tomlkit.inline_table(), tomlkit.inline_table()
    needs.update(dict(like.needs))
    variables.update(dict(like.variables))
    values: dict[str, Any] = {
        "name": like.name,
        "python": like.python,
        "packages": packages,
        "no-deps": bare,
        "as-of": like.as_of,
        "index-variable": like.index_variable,
        "role": "" if like.is_reader else "writer",
        "env": variables,
        "needs": needs,
        "cases": [] if like.cases == ("*",) else list(like.cases),
        "labels": list(like.labels),
    }
    return (
        f"[[environment]]\n{tomlkit.dumps({key: value for key, value in values.items() if value})}"
    )


def _inserted(text: str, entry: str, position: int) -> str:
    """Edit the text, so that each comment stays above its environment."""
    lines = text.rstrip("\n").split("\n")
    starts = [
        n for n, line in enumerate(lines) if "".join(line.split()).startswith("[[environment]]")
    ]
    if position >= len(starts):
        return "\n".join([*lines, "", entry])
    at = starts[position]
    while at and lines[at - 1].lstrip().startswith("#"):
        at -= 1
    return "\n".join([*lines[:at], entry, *lines[at:], ""])
