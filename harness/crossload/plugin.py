"""The public interface for plugin authors. The built-in libraries import nothing else of crossload.

Each name is imported on first use, so that a worker loads only what its job needs. This module runs
on Python 3.7.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from crossload.portable.case import Case, CaseError
    from crossload.portable.errors import (
        WHOLE_FILE,
        Damaged,
        LoadError,
        Unreadable,
        describe_error,
        unreadable_on_error,
        warn,
    )
    from crossload.portable.formats import bytecode, containers, pickle_graph, tensors
    from crossload.portable.formats.inventory import Inventory
    from crossload.portable.formats.saved import Field, SavedFile, open_saved
    from crossload.portable.formats.zips import Members, zip_members
    from crossload.portable.library import (
        Identity,
        Library,
        Normalized,
        Origin,
        Recipe,
        Release,
        as_version,
    )
    from crossload.portable.objects import (
        Migration,
        NoInputs,
        NotMigratable,
        Objects,
        Upgrader,
        objects_for,
    )
    from crossload.portable.pickled.case import PickleCase
    from crossload.portable.pickled.identity import identify_pickle
    from crossload.portable.pickled.parts import children_of, hides_model, parts_of
    from crossload.portable.pickled.storage import Storage
    from crossload.portable.pickled.user_file import PickleFile
    from crossload.portable.protocol import (
        PYTHON,
        Change,
        FileCase,
        Migrated,
        MigrationOptions,
        Refusal,
    )
    from crossload.portable.rows import Rows, UnsuitableRows
    from crossload.portable.sampling import rows_around
    from crossload.portable.snapshot import arrays
    from crossload.portable.snapshot.attributes import attributes_of
    from crossload.portable.snapshot.component_fields import Component, as_fields
    from crossload.portable.snapshot.flatten import flatten
    from crossload.portable.snapshot.probes import POINTS
    from crossload.portable.unpickle import Unpickler, set_state
    from crossload.portable.user_file import Contents, UserFile

__all__ = [
    "POINTS",
    "PYTHON",
    "WHOLE_FILE",
    "Case",
    "CaseError",
    "Change",
    "Component",
    "Contents",
    "Damaged",
    "Field",
    "FileCase",
    "Identity",
    "Inventory",
    "Library",
    "LoadError",
    "Members",
    "Migrated",
    "Migration",
    "MigrationOptions",
    "NoInputs",
    "Normalized",
    "NotMigratable",
    "Objects",
    "Origin",
    "PickleCase",
    "PickleFile",
    "Recipe",
    "Refusal",
    "Release",
    "Rows",
    "SavedFile",
    "Storage",
    "Unpickler",
    "Unreadable",
    "UnsuitableRows",
    "Upgrader",
    "UserFile",
    "arrays",
    "as_fields",
    "as_version",
    "attributes_of",
    "bytecode",
    "children_of",
    "containers",
    "describe_error",
    "flatten",
    "hides_model",
    "identify_pickle",
    "objects_for",
    "open_saved",
    "parts_of",
    "pickle_graph",
    "rows_around",
    "set_state",
    "tensors",
    "unreadable_on_error",
    "warn",
    "zip_members",
]

#: The names in each module below `crossload.portable`.
_HOMES = {
    "case": "Case CaseError",
    "errors": "WHOLE_FILE Damaged LoadError Unreadable describe_error unreadable_on_error warn",
    "formats": "bytecode containers pickle_graph tensors",
    "formats.inventory": "Inventory",
    "formats.saved": "Field SavedFile open_saved",
    "formats.zips": "Members zip_members",
    "library": "Identity Library Normalized Origin Recipe Release as_version",
    "protocol": "PYTHON Change FileCase Migrated MigrationOptions Refusal",
    "objects": "Migration NoInputs NotMigratable Objects Upgrader objects_for",
    "rows": "Rows UnsuitableRows",
    "pickled.case": "PickleCase",
    "pickled.identity": "identify_pickle",
    "pickled.parts": "children_of hides_model parts_of",
    "pickled.storage": "Storage",
    "pickled.user_file": "PickleFile",
    "sampling": "rows_around",
    "snapshot": "arrays",
    "snapshot.attributes": "attributes_of",
    "snapshot.component_fields": "Component as_fields",
    "snapshot.flatten": "flatten",
    "snapshot.probes": "POINTS",
    "unpickle": "Unpickler set_state",
    "user_file": "Contents UserFile",
}


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names.split():
            module = importlib.import_module(f"crossload.portable.{home}")
            if hasattr(module, "__path__"):
                return importlib.import_module(f"{module.__name__}.{name}")
            return getattr(module, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
