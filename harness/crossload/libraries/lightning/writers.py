"""The environments that may have written a checkpoint. This module runs in the controller only."""

from __future__ import annotations

from collections.abc import Iterator

from packaging.version import Version

from crossload.libraries.torch.companions import nearest_release, recipes_with_torch
from crossload.plugin import Library, Origin, Recipe

#: `lightning` began in 1.8. Before this release it needs a web framework of dozens of packages.
_FIRST_LIGHT = Version("2.1")


def recipes(origin: Origin, library: Library) -> Iterator[Recipe]:
    """A checkpoint does not say which of the two packages its module's code imports."""
    release = nearest_release(library.releases(), origin.versions["pytorch-lightning"].version)
    alone = [f"pytorch-lightning=={release.version}"]
    both = [*alone, f"lightning=={release.version}"]
    if release.version not in (other.version for other in library.releases("lightning")):
        choices = [alone]
    elif Version(release.version) >= _FIRST_LIGHT or "lightning" in origin.packages:
        choices = [both]
    else:
        choices = [alone, both]
    for packages in choices:
        yield from recipes_with_torch(origin, "lightning", release, packages)
