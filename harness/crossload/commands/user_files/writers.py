"""Plan the environments in which each file may have been written, and say how each is known."""

import functools
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from packaging.utils import canonicalize_name
from packaging.version import Version

from crossload.commands.user_files import catalog
from crossload.commands.user_files.catalog import PYTHONS
from crossload.commands.user_files.fitting_releases import (
    with_fitting_releases,
    with_public_third_parties,
)
from crossload.commands.user_files.models import UserModel
from crossload.commands.user_files.origin import Pinned, missing_packages, with_pins
from crossload.commands.user_files.pins import PinFile, pin_files_of
from crossload.commands.user_files.recipes import Recipe, can_share, obstacle_to, recipes_for
from crossload.environments.interpreters import installed_interpreter
from crossload.matrix.environment import Environment
from crossload.portable.library import Library
from crossload.portable.origin import Origin
from crossload.portable.platforms import APPLE_SILICON, this_platform
from crossload.storage import digest

#: The name of the environment of `--from-python`.
GIVEN = "from-python"


@dataclass(frozen=True)
class WriterOptions:
    #: `--from-python`, `--from-requirements` and `--with`.
    python: Path | None = None
    pins: PinFile | None = None
    packages: tuple[str, ...] = ()
    builds_from_source: bool = False
    #: `--requirements`, whose pins are the reader's.
    readers_file: Path | None = None

    @functools.cached_property
    def unpinned(self) -> dict[str, str]:
        """The packages of `--with` that leave their version open, by name."""
        found = {}
        for text in self.packages:
            try:
                wanted = catalog.parse_requirement(text)
            except ValueError:  # a path
                continue
            if not wanted.url and not catalog.pin_in(text):
                found[str(canonicalize_name(wanted.name))] = text
        return found

    def settled(self, origin: Origin) -> set[str]:
        """The third parties that `--with` pins, or may bring from a path."""
        pinned = {pin[0] for pin in map(catalog.pin_in, self.packages) if pin}
        has_path = len(self.packages) > len(self.unpinned) + len(pinned)
        return {*pinned, *(origin.third_parties.values() if has_path else ())}

    def environment(self, recipe: Recipe, versions: Mapping[str, str]) -> Environment:
        """`versions` are for packages of `--with`. Those that the recipe has are left to it."""
        additions = {text: text for text in self.packages}
        for name, text in self.unpinned.items():
            wanted = catalog.parse_requirement(text)
            if any(pin[0] == name for pin in filter(None, map(catalog.pin_in, recipe.packages))):
                del additions[text]
            elif name in versions and wanted.specifier.contains(versions[name], prereleases=True):
                extras = f"[{','.join(sorted(wanted.extras))}]" if wanted.extras else ""
                additions[text] = f"{name}{extras}=={versions[name]}"
        added = tuple(additions.values())
        return Environment(
            f"{recipe.name}_{digest(repr(recipe), added)[:4]}",
            python=recipe.python,
            requirements=recipe.packages,
            as_of=recipe.as_of,
            without_dependencies=recipe.without_dependencies,
            needs=recipe.needs,
            additions=added,
            wheels_only=not self.builds_from_source,
        )


@dataclass(frozen=True)
class WriterPlan:
    #: To try in turn. The first is shared with other files where it can be.
    environments: tuple[Environment, ...] = ()
    pinned: Pinned = field(default_factory=Pinned)
    #: Why this platform can install none.
    obstacle: str = ""
    #: The file's own, with its pins and with the releases of third parties that fit it.
    origin: Origin = field(default_factory=Origin)


class Planner:
    def __init__(self, options: WriterOptions, reader: Mapping[str, str]) -> None:
        self.options, self._reader = options, reader
        self._solved: dict[tuple[str, Library], list[Recipe]] = {}
        self._obstacle = functools.cache(obstacle_to)
        self._has_python_37 = functools.cache(self._finds_python_37)
        #: Thousands of files have the same few plans.
        self._plans: dict[str, WriterPlan] = {}

    def _finds_python_37(self) -> bool:
        has_wheels = self.options.builds_from_source or this_platform() != APPLE_SILICON
        return has_wheels and bool(installed_interpreter("3.7"))

    def solve(self, origin: Origin, owner: Library) -> list[Recipe]:
        if (key := (repr(origin), owner)) not in self._solved:
            self._solved[key] = recipes_for(
                origin,
                owner,
                builds_from_source=self.options.builds_from_source,
                has_python_37=self._has_python_37,
            )
        return [recipe for recipe in self._solved[key] if recipe.is_usable]

    def plan(self, models: list[UserModel]) -> dict[UserModel, WriterPlan]:
        if self.options.python:
            given = WriterPlan((Environment(GIVEN, interpreter=self.options.python),))
            return dict.fromkeys(models, given)
        shared: dict[Library, list[Recipe]] = defaultdict(list)
        # Files that pin their environment down choose first, the newest of them before the older.
        ordered = sorted(models, key=_stated_release, reverse=True)
        return {model: self._plan(model, shared[model.library]) for model in ordered}

    def _plan(self, model: UserModel, shared: list[Recipe]) -> WriterPlan:
        options = self.options
        files = [options.pins] if options.pins else pin_files_of(model.path, options.readers_file)
        is_supplied = bool(options.packages or options.pins or model.has_writer_code)
        key = digest(
            id(model.origin), id(model.identity), model.file.class_name, files, is_supplied
        )
        if key in self._plans:
            return self._plans[key]
        origin = with_public_third_parties(model.origin, self._reader)
        likely = [recipe.python for recipe in self.solve(origin, model.library)]
        pinned = with_pins(origin, files, self._reader, likely, options.unpinned)
        has_code = is_supplied or not missing_packages(origin)
        is_given = pinned.origin and options.pins and origin.third_parties
        origins = [
            with_fitting_releases(one, options.settled(one)) if has_code else one
            for one in filter(None, (pinned.origin, None if is_given else origin))
        ]
        own = self._recipes(model, origins, bool(pinned.origin)) if has_code else []
        obstacle = ""
        if not options.builds_from_source:
            obstacle = self._obstacle(own[0]) if own and all(map(self._obstacle, own)) else ""
            own = [recipe for recipe in own if not self._obstacle(recipe)]
        # Another file's releases will do only where no unknown code runs on them.
        sharable = [
            other
            for other in (shared if own and not model.runs_own_code else ())
            if (other.python in (own[0].python, *PYTHONS[1:]) or self._has_python_37())
            and can_share(model.origin, model.library, model.file.class_name, own[0], other)
        ]
        if own and not sharable:
            shared.append(own[0])
        versions = {name: found.version for name, found in pinned.pins.items()}
        recipes = dict.fromkeys([*sharable[:1], *own])
        environments = tuple(options.environment(recipe, versions) for recipe in recipes)
        return self._plans.setdefault(key, WriterPlan(environments, pinned, obstacle, origins[0]))

    def _recipes(self, model: UserModel, origins: list[Origin], is_pinned: bool) -> list[Recipe]:
        """Those with the model's pins, then those without."""
        if model.identity.has_known_writer:
            return [recipe for origin in origins for recipe in self.solve(origin, model.library)]
        pins = origins[0].versions.keys() - model.origin.versions.keys() if is_pinned else set()
        is_dated = pins & set(model.library.distributions.values())
        return self.solve(origins[0], model.library) if is_dated else []


def _stated_release(model: UserModel) -> tuple[bool, Version, int]:
    found = (model.origin.versions.get(name) for name in model.library.distributions.values())
    stated = next((item.version for item in found if item and item.is_stated), None)
    return stated is not None, Version(stated or "0"), len(model.origin.packages)
