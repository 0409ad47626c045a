"""The store of built environments, each under a digest of what it is made of.

An environment counts as built only once its `ready.json` exists, which is written last. A run holds
a shared lock on each one that it uses; building or removing one takes that lock alone.
"""

import contextlib
import functools
import itertools
import json
import os
import re
import shutil
import uuid
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import filelock
import msgspec

from crossload.environments import disk, verification
from crossload.environments.index_settings import own_index_url
from crossload.environments.installed import (
    ReadyEnvironment,
    borrow,
    installed_packages,
    python_of,
    site_packages,
)
from crossload.environments.installing import install, plan_download
from crossload.environments.interpreters import Interpreter, find_interpreter
from crossload.environments.local_trees import Packaged, tree_digest
from crossload.environments.locks import Pins, explain, index_files, locked_pins
from crossload.environments.own_index import NO_HASHES
from crossload.environments.uv import UvFailed
from crossload.environments.verification import install_conflicts
from crossload.environments.waiting import holding
from crossload.environments.wheel_records import install_verified
from crossload.errors import CrossloadError, MissingInterpreter, NoWheel
from crossload.matrix.definition import Matrix
from crossload.matrix.environment import EXPERIMENT_PREFIX, Environment
from crossload.progress import Progress
from crossload.storage import digest, display
from crossload.storage.own_folders import entries_in, store_folder, store_location
from crossload.storage.writing import write_atomically

_LAYOUT = 2
_READY_FILE = "ready.json"
_ENVIRONMENTS = "environments"
_USE_LOCK = ".use.lock"


@dataclass(frozen=True)
class _Recipe:
    environment: Environment
    python: Interpreter
    pins: Pins
    #: A digest of the packages that no lock holds still: on its own index, or added by a path.
    loose_files: str = ""

    @property
    def folder(self) -> Path:
        key = digest(
            _LAYOUT,
            self.python.executable,
            self.python.build,
            self.pins,
            sorted([*self.environment.requirements, *self.environment.without_dependencies]),
            [(package.path, package.extras) for package in self.environment.local_packages],
            *self.environment.additions,
            *((p.extras, p.subdirectory) for p in self.environment.git_packages),
            *filter(None, [self.environment.index_variable, self.loose_files]),
            os.environ.get("UV_TORCH_BACKEND", ""),
        )
        return store_folder() / _ENVIRONMENTS / key[:16]

    def conflicts(self, installed: Pins) -> list[str]:
        return install_conflicts(self.environment, self.python.version, self.pins, installed)


class Environments:
    """The environments of one run, kept from being rebuilt or removed until it ends."""

    def __init__(self, matrix: Matrix, progress: Progress) -> None:
        self._matrix = matrix
        self._progress = progress
        self._held = contextlib.ExitStack()
        self._held_folders: set[Path] = set()
        self._recipes: dict[str, _Recipe] = {}
        self._checked: set[str] = set()
        self._added: dict[str, Environment] = {}
        self._pythons: dict[str, Interpreter] = {}
        self.ready: dict[str, ReadyEnvironment] = {}
        self.pins: dict[str, Pins] = {}
        self.missing: dict[str, MissingInterpreter] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._held.close()

    def add(self, environment: Environment, pins: Pins | None = None) -> None:
        """Add an environment that is not in the matrix. With `pins`, it gets no lock."""
        self._added[environment.name] = environment
        if pins is not None:
            self.pins[environment.name] = pins

    def python_for(self, environment: Environment) -> Interpreter:
        return find_interpreter(environment.python, self._progress)

    def _environment(self, name: str) -> Environment:
        return self._added.get(name) or self._matrix.environment(name)

    def is_available(self, name: str) -> bool:
        """Whether its Python, its programs and its index are available. Nothing is built."""
        if name not in self.ready and name not in self.missing and name not in self._pythons:
            environment = self._environment(name)
            try:
                for program, advice in environment.needs:
                    if not shutil.which(program):
                        raise MissingInterpreter(
                            f"It needs {program}, which is not on PATH.", advice
                        )
                if environment.index_variable:
                    own_index_url(environment.index_variable)
                if environment.interpreter:
                    self.ready[name] = borrow(
                        name, environment.interpreter, self._matrix, environment.variables
                    )
                else:
                    self._pythons[name] = self.python_for(environment)
            except MissingInterpreter as error:
                self.missing[name] = error
        return name not in self.missing

    def prepare(self, names: Iterable[str], *, recreate: bool = False) -> None:
        recipes = []
        for name in (n for n in names if self.is_available(n) and n not in self.ready):
            try:  # so that it is known for all before any is built
                recipes.append(self._installable_recipe(name))
            except NoWheel as error:
                self.missing[name] = error
                self._progress.note(f"{error.problem} {error.next_step}")
        # Every run locks in this order, so two of them cannot wait for each other.
        for recipe in sorted(recipes, key=lambda recipe: recipe.folder):
            self.ready[recipe.environment.name] = self._hold(recipe, recreate=recreate)
            self._recipes[recipe.environment.name] = recipe

    def repair(self, names: Iterable[str]) -> None:
        """Rebuild damaged environments. The check is slow, so call it only before running jobs."""
        unchecked = self._recipes.keys() & set(names) - self._checked
        self._checked |= unchecked
        if damage := self._damage(unchecked):
            self._progress.note(damage)
            self._held.close()  # all of them, to lock them again in the common order
            self._held_folders.clear()
            suspects = {self._recipes[name].folder for name in unchecked}
            for recipe in sorted(self._recipes.values(), key=lambda recipe: recipe.folder):
                self._hold(recipe, is_suspect=recipe.folder in suspects)

    def check_unchanged(self) -> None:
        """Call after the jobs: results from a damaged environment are not valid."""
        if damage := self._damage(self._checked):
            raise CrossloadError(
                f"{damage} That happened during this run.", "Run it again, which rebuilds it."
            )

    def _damage(self, names: set[str]) -> str:
        for name in sorted(names):
            if files := verification.damaged_files(self._recipes[name].folder):
                return f"{name} is damaged: {files[0]} changed after it was installed."
        return ""

    def to_download(self, name: str) -> disk.Download | None:
        """The packages that building it would download, or None if there is nothing to build."""
        if not self.is_available(name) or name in self.ready:
            return None
        recipe = self._recipe(name)
        return None if _intact_state(recipe.folder) else self._download(recipe)

    def _download(self, recipe: _Recipe) -> disk.Download:
        environment, built = recipe.environment, _built_packages(recipe.python)
        try:
            return plan_download(
                environment, recipe.python, recipe.pins, built, self._matrix.folder
            )
        except UvFailed as failure:
            raise explain(failure, self._matrix, environment, "installed") from None

    def _installable_recipe(self, name: str) -> _Recipe:
        """A lock may come from another platform."""
        recipe = self._recipe(name)
        if not _state(recipe.folder):
            self._download(recipe)
        return recipe

    def _recipe(self, name: str) -> _Recipe:
        environment, python = self._environment(name), self._pythons[name]
        if name not in self.pins:
            self.pins[name] = locked_pins(self._matrix, environment, python, self._progress)
        pins = self.pins[name]
        files = (
            "" if environment.is_locked else index_files(self._matrix, environment, python, pins)
        )
        return _Recipe(environment, python, pins, files or _content_of(environment.additions))

    def require(self, name: str) -> ReadyEnvironment:
        self.prepare([name])
        if name in self.missing:
            raise self.missing[name]
        return self.ready[name]

    def _hold(
        self, recipe: _Recipe, *, recreate: bool = False, is_suspect: bool = False
    ) -> ReadyEnvironment:
        folder, name = recipe.folder, recipe.environment.name
        may_have_changed = recipe.loose_files == NO_HASHES
        recreate = recreate or (may_have_changed and name not in self.ready)
        if folder not in self._held_folders:
            folder.parent.mkdir(parents=True, exist_ok=True)
            in_use = _use_lock(folder)
            self._held.callback(in_use.close)
            with holding(_build_lock(folder).acquire, self._progress, f"builds {name}"):
                state = None if recreate else _intact_state(folder)
                if state is not None and recipe.conflicts(state["packages"]):
                    state = None
                trees = self._tree_digests(recipe, state)
                is_stale = state is None or state["trees"] != trees
                damaged = verification.damaged_files(folder) if is_stale or is_suspect else []
                if is_stale or damaged:
                    with holding(in_use.acquire_write, self._progress, f"uses {name}"):
                        self._build(recipe, trees, damaged, is_new=state is None)
                in_use.acquire_read()
            self._held_folders.add(folder)
        packages, state = packages_in(folder), _state(folder) or {}
        content = uuid.uuid4() if may_have_changed else state.get("trees")
        return ReadyEnvironment(
            name,
            python_of(folder),
            recipe.python.version,
            packages,
            fingerprint=digest(folder, packages, content),
            prefixes=(str(folder), *recipe.python.prefixes),
            working_trees=tuple(state.get("working_trees", ())),
            flavor=recipe.python.flavor,
            commits=tuple((p.name, recipe.pins[p.key]) for p in recipe.environment.git_packages),
        ).with_variables(recipe.environment.variables)

    def _tree_digests(self, recipe: _Recipe, state: dict[str, Any] | None) -> list[str]:
        try:
            known = msgspec.convert((state or {}).get("packaged", []), list[Packaged])
        except msgspec.ValidationError:
            known = []
        packaged = itertools.chain(known, itertools.repeat(Packaged()))
        return [
            tree_digest(package.path, self._matrix.own_folders, next(packaged))
            for package in recipe.environment.local_packages
        ]

    def _build(
        self, recipe: _Recipe, trees: list[str], damaged: list[str], *, is_new: bool
    ) -> None:
        folder, environment = recipe.folder, recipe.environment
        (folder / _READY_FILE).unlink(missing_ok=True)
        try:
            if is_new or damaged:
                shutil.rmtree(folder, ignore_errors=True)
                needed = self._download(recipe).size
                disk.check_room(environment.name, needed, folder.parent, self._matrix.folder)
            made_of = self._matrix, environment, recipe.python, recipe.pins
            fill = functools.partial(install, *made_of, folder, trees, self._progress)
            builds = install_verified(folder, fill, self._progress)
        except UvFailed as failure:
            shutil.rmtree(folder, ignore_errors=True)
            raise explain(failure, self._matrix, environment, "installed") from None
        packages = packages_in(folder)
        if conflicts := recipe.conflicts(packages):
            shutil.rmtree(folder, ignore_errors=True)
            raise CrossloadError(
                f"{display(self._matrix.path)}: in {environment.name}, {'; '.join(conflicts)}.",
                "Check that no two entries of `packages` and `no-deps` name the same package, "
                f"then run `crossload lock -e {environment.name}`.",
            )
        verification.record_files(folder)
        state = {"name": environment.name, "packages": packages, **msgspec.to_builtins(builds)}
        write_atomically(folder / _READY_FILE, json.dumps(state))


def _content_of(additions: tuple[str, ...]) -> str:
    """What a URL gives can change unseen, unless it names a hash or a commit."""
    if any("://" in text and not re.search(r"[=@][0-9a-f]{40}", text) for text in additions):
        return NO_HASHES
    paths = (Path(text.rpartition(" @ ")[2].partition("[")[0]) for text in additions)
    found = [tree_digest(path) for path in paths if path.is_absolute() and path.exists()]
    return digest(found) if found else ""


def folders_of(matrix: Matrix) -> list[Path]:
    """The built environments that carry one of this matrix's names, in any version."""
    names = {environment.name for environment in matrix.environments}
    built = {folder: (_state(folder) or {"name": ""})["name"] for folder in built_folders()}
    return [
        f for f, name in built.items() if name in {"", *names} or name.startswith(EXPERIMENT_PREFIX)
    ]


def built_folders() -> list[Path]:
    """Whole or not. Each has a lock that was made before it."""
    folders = entries_in(store_location() / _ENVIRONMENTS)
    return [folder for folder in folders if os.path.exists(f"{folder}{_USE_LOCK}")]


def remove(folder: Path) -> bool:
    """Remove an environment, unless a run is building or using it."""
    in_use = _use_lock(folder)
    try:
        with _build_lock(folder).acquire(blocking=False), in_use.acquire_write(blocking=False):
            (folder / _READY_FILE).unlink(missing_ok=True)
            shutil.rmtree(folder)
    except filelock.Timeout:
        return False
    finally:
        in_use.close()
    return True


def _build_lock(folder: Path) -> filelock.BaseFileLock:
    return filelock.FileLock(f"{folder}.build.lock")


def _use_lock(folder: Path) -> filelock.ReadWriteLock:
    path = Path(f"{folder}{_USE_LOCK}")
    # It is an SQLite database that stays empty, and SQLite would refuse to open a damaged one.
    if path.is_file() and path.stat().st_size:
        os.truncate(path, 0)
    return filelock.ReadWriteLock(path, is_singleton=False)


def built_releases() -> dict[str, list[tuple[str, str]]]:
    """For each package that the store has: its versions, each with its minor version of Python."""
    found: dict[str, set[tuple[str, str]]] = {}
    for folder in built_folders():
        pythons = [path.name.removeprefix("python") for path in folder.glob("lib/python3.*")]
        for name, version in (_state(folder) or {}).get("packages", {}).items():
            found.setdefault(name, set()).update((version, python) for python in pythons)
    return {name: sorted(releases) for name, releases in found.items()}


def packages_in(folder: Path) -> dict[str, str]:
    return installed_packages(site_packages(folder))


def _state(folder: Path) -> dict[str, Any] | None:
    try:
        state = json.loads((folder / _READY_FILE).read_bytes())
    except (OSError, ValueError):
        return None
    return (
        state if isinstance(state, dict) and state.keys() >= {"name", "packages", "trees"} else None
    )


def _intact_state(folder: Path) -> dict[str, Any] | None:
    state = _state(folder)
    runs = python_of(folder).exists() and (folder / "pyvenv.cfg").exists()
    return state if state and runs and state["packages"] == packages_in(folder) else None


def _built_packages(python: Interpreter) -> list[tuple[Pins, bool]]:
    """The packages of each built environment, and whether it has this minor version of Python."""
    minor = ".".join(python.version.split(".")[:2])
    return [
        (state["packages"], (folder / "lib" / f"python{minor}").exists())
        for folder in built_folders()
        if (state := _state(folder))
    ]
