"""Claim any pickle, for the libraries whose objects it holds."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any, Collection, Mapping

from crossload.portable import registry
from crossload.portable.library import Identity, Library
from crossload.portable.origin import Origin
from crossload.portable.pickled.case import PickleCase
from crossload.portable.pickled.storage import PickleFormat
from crossload.portable.side_files import named_after_attributes

if TYPE_CHECKING:
    from crossload.portable.formats.saved import SavedFile


#: Owns a pickle that names no plugin's library.
ANY_LIBRARY = Library()
ANY_LIBRARY.name = "any pickle"


def identify_pickle(file: SavedFile) -> Identity | None:
    """Return what `check` and `migrate` take a pickle as, for a plugin whose folder holds one."""
    origin = Origin(modules={name.module for name in file.names()})
    for library in _libraries_in(origin.packages):
        library.infer_versions(file, origin)
    claim = claim_pickle(file, origin)
    return claim[1] if claim else None


def claim_pickle(file: SavedFile, origin: Origin) -> tuple[Library, Identity] | None:
    """The owner is the library of the outermost object, if that has one."""
    packages = origin.packages
    if "" not in file.graphs:
        return None
    libraries, outermost = _libraries_in(packages), file.class_name().partition(".")[0]
    owners = [*(one for one in libraries if outermost in one.distributions), *libraries]
    storage = PickleFormat.of(file)
    requires, versions = storage.requires, {}
    for library in libraries:
        for package in packages & library.distributions.keys():
            requires.add(library.requirement(library.distributions[package]))
            found = origin.versions.get(library.distributions[package])
            if found and not found.inferred_from:
                versions[package] = found.version
    # With no hint of a release, the newest would stand in for the writer, and agree with itself.
    names = (name for library in libraries for name in library.distributions.values())
    is_dated = any(name in origin.versions for name in names) or bool(origin.third_parties)
    is_dated = is_dated or any(library.is_dated_by_source for library in libraries)
    settings, attributes = settings_for(file, versions), origin.stored.get(file.class_name(), ())
    side_files = named_after_attributes(Path(file.name), attributes)
    settings.update({"stored": origin.stored} if origin.stored else {})
    # Only a library's own `save` leaves such notes for its `load`.
    if side_files or any(name[:2] == "__" != name[-2:] for name in attributes):
        settings["loads itself"] = True
    identity = Identity(
        PickleCase,
        settings,
        sorted(requires),
        # Without a plugin, every version that matters is tried at both ends of its range.
        has_known_writer=is_dated or not libraries,
        is_generic=not libraries,
        side_files=side_files,
    )
    return next(iter(owners), ANY_LIBRARY), identity


def settings_for(file: SavedFile, versions: Mapping[str, str]) -> dict[str, Any]:
    """`versions` has those that the file states, by top-level package."""
    return {"storage": list(PickleFormat.of(file)), "versions": versions, "unread": file.unread}


def _libraries_in(packages: Collection[str]) -> list[Library]:
    def objects_of(library: Library) -> object:
        return any(name in packages for name in library.distributions) and library.objects()

    return [library for library, _ in registry.answers(objects_of)]
