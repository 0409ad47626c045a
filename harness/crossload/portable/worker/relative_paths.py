"""Keep absolute paths out of a golden model: pickled code stores its source file's name."""

from __future__ import annotations

import _imp
import contextlib
import gc
import os
import sys
from types import FunctionType, ModuleType
from typing import Iterator

_PATHS = ("__file__", "__path__")
#: What the import system uses on a .pyc file that was moved.
_rename_code = vars(_imp)["_fix_co_filename"]


@contextlib.contextmanager
def short_file_names() -> Iterator[None]:
    """Name each source file from its package down, as in `gym/core.py`. No behaviour changes."""
    roots = sorted((os.path.join(entry, "") for entry in sys.path if entry), key=len, reverse=True)

    def shorten(path: str) -> str:
        root = next((root for root in roots if path.startswith(root)), None)
        return path[len(root) :] if root else os.path.basename(path)

    gc.unfreeze()  # else the warm worker's objects are hidden
    spaces = {}
    for item in gc.get_objects():
        if type(item) is FunctionType:
            spaces[id(item.__globals__)] = item.__globals__
            if os.path.isabs(item.__code__.co_filename):
                _rename_code(item.__code__, shorten(item.__code__.co_filename))
        elif type(item) is ModuleType:
            spaces[id(vars(item))] = vars(item)
    # cloudpickle also stores these two of a function's globals.
    before = [
        (space, key, space[key]) for space in spaces.values() for key in _PATHS if key in space
    ]
    for space, key, value in before:
        if isinstance(value, str):
            space[key] = shorten(value)
        elif type(value) is list:
            space[key] = _SearchPath(value, [shorten(entry) for entry in value])
    try:
        yield
    finally:
        for space, key, value in before:
            space[key] = value


class _SearchPath(list):  # type: ignore[type-arg]
    """Still leads imports to a package's modules, but pickles as the short names."""

    def __init__(self, entries: list[str], short: list[str]) -> None:
        super().__init__(entries)
        self._short = short

    def __reduce_ex__(self, protocol: object) -> tuple[type, tuple[list[str]]]:
        return list, (self._short,)
