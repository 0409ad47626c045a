"""Find the installed plugins, and import each only when it is needed."""

from __future__ import annotations

import contextlib
import functools
import importlib
import importlib.abc
import importlib.machinery
import logging
import os
import pkgutil
import random
import sys
import warnings
from typing import TYPE_CHECKING, Any, Callable, Iterator, Sequence, TypeVar

from crossload.portable.errors import Unreadable, describe_error
from crossload.portable.library import Library
from crossload.portable.protocol import PluginLocation

if TYPE_CHECKING:
    from crossload.portable.objects import Objects

GROUP = "crossload.libraries"

T = TypeVar("T")

_BUILT_IN = "crossload.libraries"
_SEED = 20_240_229
#: In a worker, the controller's plugins.
_mounted: list[PluginLocation] = []
_failed: set[str] = set()


class PluginWarning(UserWarning):
    """A plugin failed, and crossload went on without it."""


@functools.lru_cache(maxsize=None)
def libraries() -> tuple[Library, ...]:
    """Return every plugin that imports, by name."""
    found = []
    for name, reference in sorted(_references().items()):
        try:
            found.append(_load(name, reference))
        except (Exception, SystemExit) as error:
            _warn(name, "cannot be imported", error)
    return tuple(found)


def failed() -> list[str]:
    """Return the names of the plugins that have failed in this process."""
    return sorted(_failed)


def active() -> Iterator[Library]:
    """Yield the plugins whose libraries this process has imported."""
    for plugin in plugins():
        if not sys.modules.keys().isdisjoint(plugin.modules):
            yield _load(plugin.name, plugin.reference)


def active_releases() -> dict[str, str]:
    """Return the version of each imported library that has one, by its top-level package."""
    found = {}
    for library in active():
        for package, distribution in library.distributions.items():
            with contextlib.suppress(ImportError):  # not installed; or Python 3.7
                version = getattr(sys.modules.get(package), "__version__", None)
                if package in sys.modules and version is None:
                    version = importlib.import_module("importlib.metadata").version(distribution)
                found.update({package: str(version)} if version else {})
    return found


@functools.lru_cache(maxsize=None)
def objects_of(package: str) -> Objects | None:
    """Return the `Objects` of the library that has this top-level package."""
    found = (
        _objects(plugin.name, plugin.reference) for plugin in plugins() if package in plugin.modules
    )
    return next(filter(None, found), None)


@functools.lru_cache(maxsize=None)
def _objects(name: str, reference: str) -> Objects | None:
    return _load(name, reference).objects()


def import_built_in() -> None:
    """In a warm worker whose jobs read files, which asks every plugin: import them only once."""
    if "crossload.portable.formats.saved" not in sys.modules:
        return
    for plugin in plugins():
        if plugin.reference.startswith(f"{_BUILT_IN}."):
            _load(plugin.name, plugin.reference)


def answers(ask: Callable[[Library], T | None]) -> Iterator[tuple[Library, T]]:
    """Ask each plugin in turn, and yield those that answer. One that fails only warns."""
    for library in libraries():
        try:
            answer = ask(library)
        except (Unreadable, OSError, MemoryError):
            raise
        except (Exception, SystemExit) as error:
            _warn(library.name, "failed", error)
            continue
        if answer:
            yield library, answer


def first_answer(ask: Callable[[Library], T | None]) -> T | None:
    return next((answer for _, answer in answers(ask)), None)


@functools.lru_cache(maxsize=None)
def plugins() -> tuple[PluginLocation, ...]:
    """Return what a worker needs in order to import the plugins from where they lie."""
    return tuple(_mounted) or tuple(map(_as_plugin, libraries()))


def mount(given: Sequence[PluginLocation]) -> None:
    """In a worker: make each plugin's package importable, and nothing that lies beside it."""
    _mounted[:] = given
    sys.meta_path.insert(0, _Mounts({plugin.package: plugin.path for plugin in given}))


def reference_to(value: type) -> str:
    return f"{value.__module__}:{value.__qualname__}"


def resolve(reference: str) -> Any:
    """Import what `module:name` refers to."""
    module, _, name = reference.partition(":")
    return functools.reduce(getattr, name.split("."), importlib.import_module(module))


def _references() -> dict[str, str]:
    if _mounted:
        return {plugin.name: plugin.reference for plugin in _mounted}
    # `load_parameters` also runs from a bare copy of the package, which has no entry points.
    folders = pkgutil.iter_modules(importlib.import_module(_BUILT_IN).__path__)
    found = {name.replace("_", "-"): f"{_BUILT_IN}.{name}:Plugin" for _, name, _ in folders}
    if sys.version_info >= (3, 10):
        from importlib.metadata import entry_points

        found.update({point.name: point.value for point in entry_points(group=GROUP)})
    return found


@functools.lru_cache(maxsize=None)
def _load(name: str, reference: str) -> Library:
    library_class = resolve(reference)
    if not (isinstance(library_class, type) and issubclass(library_class, Library)):
        raise TypeError(f"{reference} is not a subclass of crossload.plugin.Library")
    library = library_class()
    library.name = name
    return library


def _as_plugin(library: Library) -> PluginLocation:
    package = sys.modules[type(library).__module__.partition(".")[0]]
    path = next(iter(getattr(package, "__path__", ())), None) or package.__file__ or ""
    reference = reference_to(type(library))
    return PluginLocation(
        library.name, reference, package.__name__, path, tuple(library.distributions)
    )


def _warn(name: str, what: str, error: BaseException) -> None:
    _failed.add(name)
    logging.getLogger(__name__).debug("the plugin %s %s", name, what, exc_info=error)
    message = f"The plugin {name!r} {what} ({describe_error(error)}). Upgrade or uninstall it."
    warnings.warn(message, PluginWarning, stacklevel=2)


class _Mounts(importlib.abc.MetaPathFinder):
    def __init__(self, paths: dict[str, str]) -> None:
        self._paths = paths

    def find_spec(self, fullname: str, path: Any = None, target: Any = None) -> Any:
        if fullname not in self._paths:
            return None
        parent = os.path.dirname(self._paths[fullname])
        return importlib.machinery.PathFinder.find_spec(fullname, [parent])


def seed_everything() -> None:
    random.seed(_SEED)
    if "numpy" in sys.modules:
        sys.modules["numpy"].random.seed(_SEED)
    for library in active():
        library.seed(_SEED)
