"""Find the public estimators of a module and of the modules below it."""

from __future__ import annotations

import collections
import functools
import importlib
import inspect
import pkgutil
import re
import warnings
from pathlib import Path
from types import ModuleType
from typing import Iterator, NamedTuple

from crossload.portable.errors import describe_error
from crossload.portable.unknown_code import package_of

_NOT_THE_LIBRARY = re.compile(r"_.*|tests?|test_.*|conftest|setup")
_BASE_NAME = re.compile(r"(Base|Abstract)([A-Z][a-z].*)?|.*Base")


class Found(NamedTuple):
    #: By the name that their cases get.
    classes: dict[str, type]
    #: The error of each module that does not import.
    failures: dict[str, str]


@functools.lru_cache(maxsize=None)
def estimators_in(module: str) -> Found:
    """Raise if the module itself does not import."""
    failures: dict[str, str] = {}
    exported: dict[type, str] = {}
    others: dict[type, str] = {}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for one in _modules_below(importlib.import_module(module), failures):
            listed = getattr(one, "__all__", None)
            for name in dir(one) if listed is None else listed:
                value = getattr(one, name, None) if name[0] != "_" else None
                if not _is_estimator(value, package_of(one)):
                    continue
                assert value is not None
                if listed is not None or hasattr(one, "__path__"):
                    exported.setdefault(value, name)
                elif value.__module__ == one.__name__:
                    others.setdefault(value, name)
    bases = {base for one in (*exported, *others) for base in one.__mro__[1:]}
    names = {
        one: name
        for one, name in {**others, **exported}.items()
        if not (name.endswith("Mixin") or (_BASE_NAME.fullmatch(name) and one in bases))
    }
    times = collections.Counter(name.lower() for name in names.values())
    classes = {
        name if times[name.lower()] == 1 else f"{one.__module__.partition('.')[2]}.{name}": one
        for one, name in names.items()
    }
    return Found(dict(sorted(classes.items())), failures)


def _modules_below(module: ModuleType, failures: dict[str, str]) -> Iterator[ModuleType]:
    yield module
    folders = getattr(module, "__path__", ())
    names = {entry.name for entry in pkgutil.iter_modules(folders)}
    # It does not list a folder that has no __init__.py.
    names.update(file.parent.name for folder in folders for file in Path(folder).glob("*/*.py"))
    for short in sorted(filter(str.isidentifier, names)):
        name = f"{module.__name__}.{short}"
        if not _NOT_THE_LIBRARY.fullmatch(short):
            try:
                inner = importlib.import_module(name)
            except (Exception, SystemExit) as error:
                failures[name] = describe_error(error)
            else:
                yield from _modules_below(inner, failures)


def _is_estimator(value: object, package: str) -> bool:
    if not isinstance(value, type) or package_of(value) != package or inspect.isabstract(value):
        return False
    return callable(getattr(value, "fit", None)) and not getattr(value, "_is_protocol", False)
