"""The environments that may have written a folder. This module runs in the controller only."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from packaging.version import Version

from crossload.libraries.torch.companions import nearest_release, recipes_with_torch
from crossload.libraries.transformers.formats import Folder
from crossload.plugin import Origin, Recipe, SavedFile
from crossload.portable.library import Release, as_version

#: The last release that wrote no version, and the first that installs safetensors.
_LAST_WITHOUT_VERSION = "4.1.1"
_FIRST_WITH_SAFETENSORS = "4.30.2"


def infer_versions(file: SavedFile, origin: Origin) -> None:
    assert isinstance(file, Folder)
    origin.modules.add("torch")
    if file.has_bin:
        origin.infer("transformers", "<4.2", "a config that states no version")
    else:
        origin.modules.add("safetensors")
    if any(name.endswith((".model", ".spm")) for name in file.members):
        origin.companions.update(("sentencepiece", "protobuf"))


def recipes(origin: Origin, releases: Sequence[Release]) -> Iterator[Recipe]:
    found = origin.versions["transformers"]
    version = as_version(found.version) or _LAST_WITHOUT_VERSION
    if "safetensors" in origin.modules:  # the weights of many old folders were converted later
        version = max(version, _FIRST_WITH_SAFETENSORS, key=Version)
    release = nearest_release(releases, version)
    packages = [f"transformers=={release.version}"]
    return recipes_with_torch(origin, "transformers", release, packages)
