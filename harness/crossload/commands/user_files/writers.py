"""Plan the environments in which each file may have been written, and say how each is known."""

import functools
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from packaging.version import Version

from crossload.commands.user_files.catalog import PYTHONS
from crossload.commands.user_files.fitting_releases import (
    with_fitting_releases,
    with_public_third_parties,
)
from crossload.commands.user_files.models import UserModel
from crossload.commands.user_files.origin import Pinned, missing_packages, with_pins
from crossload.commands.user_files.pins import PinFile, pin_files_of
from crossload.commands.user_files.recipes import Recipe, can_share, obstacle_to, recipes_for
from crossload.commands.user_files.writer_options import WriterOptions
from crossload.environments.interpreters import installed_interpreter
from crossload.matrix.environment import Environment
from crossload.portable.library import Library
from crossload.portable.origin import Origin
from crossload.portable.platforms import APPLE_SILICON, this_platform
from crossload.storage import digest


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
        self._shared: dict[Library, list[Recipe]] = defaultdict(list)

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
            given = WriterPlan((Environment(self.options.name, interpreter=self.options.python),))
            return dict.fromkeys(models, given)
        # Files that pin their environment down choose first, the newest of them before the older.
        ordered = sorted(models, key=_stated_release, reverse=True)
        return {model: self._plan(model, self._shared[model.library]) for model in ordered}

    def _plan(self, model: UserModel, shared: list[Recipe]) -> WriterPlan:
        options = self.options
        given = options.pins
        if model.record:
            versions = model.record.whole.versions
            given = PinFile("its record", tuple(f"{n}=={v}" for n, v in versions.items()))
        files = [given] if given else pin_files_of(model.path, options.readers_file)
        is_supplied = bool(options.packages or options.pins or model.has_writer_code)
        described = repr((model.origin, model.identity))
        key = digest(described, model.file.class_name, files, is_supplied, model.runs_own_code)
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
        if recipes and not model.runs_own_code:  # --with may be meant for another file
            plain = options.for_known_code(origin).environment(next(iter(recipes)), versions)
            environments = tuple(dict.fromkeys([plain, *environments]))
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
