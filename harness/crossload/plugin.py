"""The public interface for plugin authors, which docs/plugins.md describes.

Each name is imported on first use, so that a worker loads only what its job needs. This module runs
on Python 3.7.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from crossload.portable.case import Case
    from crossload.portable.contents import Contents
    from crossload.portable.errors import CaseError, NotMigratable, Unreadable
    from crossload.portable.formats import pickle_graph, tensors
    from crossload.portable.formats.saved import SavedFile
    from crossload.portable.gaps import report_gap
    from crossload.portable.library import Identity, Library, Normalized
    from crossload.portable.objects import NoInputs, Objects
    from crossload.portable.origin import Origin
    from crossload.portable.pickled.case import PickleCase
    from crossload.portable.protocol import Change, Gap, Migrated, MigrationOptions
    from crossload.portable.rows import Rows, UnsuitableRows
    from crossload.portable.snapshot import arrays
    from crossload.portable.steps import step
    from crossload.portable.uses import Use

__all__ = [
    "Case",
    "CaseError",
    "Change",
    "Contents",
    "Gap",
    "Identity",
    "Library",
    "Migrated",
    "MigrationOptions",
    "NoInputs",
    "Normalized",
    "NotMigratable",
    "Objects",
    "Origin",
    "PickleCase",
    "Rows",
    "SavedFile",
    "Unreadable",
    "UnsuitableRows",
    "Use",
    "arrays",
    "pickle_graph",
    "report_gap",
    "step",
    "tensors",
]

#: The names in each module below `crossload.portable`.
_HOMES = {
    "case": "Case",
    "contents": "Contents",
    "errors": "CaseError NotMigratable Unreadable",
    "formats": "pickle_graph tensors",
    "formats.saved": "SavedFile",
    "gaps": "report_gap",
    "library": "Identity Library Normalized",
    "origin": "Origin",
    "objects": "NoInputs Objects",
    "pickled.case": "PickleCase",
    "protocol": "Change Gap Migrated MigrationOptions",
    "rows": "Rows UnsuitableRows",
    "snapshot": "arrays",
    "steps": "step",
    "uses": "Use",
}


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names.split():
            module = importlib.import_module(f"crossload.portable.{home}")
            if hasattr(module, "__path__"):
                return importlib.import_module(f"{module.__name__}.{name}")
            return getattr(module, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
