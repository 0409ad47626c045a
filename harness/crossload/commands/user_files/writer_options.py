"""What the user says about the environment that wrote a file."""

import functools
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.utils import canonicalize_name

from crossload.commands.user_files import catalog
from crossload.commands.user_files.pins import PinFile
from crossload.commands.user_files.recipes import Recipe
from crossload.matrix.environment import Environment
from crossload.portable.origin import Origin
from crossload.portable.unknown_code import COMMON_PACKAGES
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
    #: What results call the environment of `python`.
    name: str = GIVEN

    def for_known_code(self, origin: Origin) -> "WriterOptions":
        """Without the packages that such a file shows no need of."""
        named = {*catalog.distributions_in(origin), *origin.versions, *COMMON_PACKAGES}
        named.update(re.split(r"[^\w.-]", text)[0] for text in origin.companions)
        names = (canonicalize_name(re.split(r"[^\w.-]", text)[0]) for text in self.packages)
        needed = (text for text, name in zip(self.packages, names, strict=True) if name in named)
        return replace(self, packages=tuple(needed))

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
