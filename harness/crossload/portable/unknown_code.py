"""Find the code in a model that no plugin knows: the user's own, and that of third parties."""

from __future__ import annotations

import contextlib
import functools
import gc
import hashlib
import importlib.util
import inspect
import sys
import sysconfig
import weakref
from pathlib import Path
from types import FrameType
from typing import Any, Iterable, Iterator

from crossload.portable import registry
from crossload.portable.snapshot import arrays
from crossload.portable.snapshot.attributes import names_in_code
from crossload.portable.snapshot.functions import is_plain

#: What the files of any library may name.
COMMON_PACKAGES = ("cloudpickle", "dill", "joblib", "numpy", "scipy")
_DATA_PACKAGES = ("crossload", "dateutil", "pyarrow", "pytz", "threadpoolctl")
_STANDARD_LIBRARY = sysconfig.get_path("stdlib")
_LEAVES = (str, bytes, int, float, bool, type(None))


def package_of(value: Any) -> str:
    """Return the top-level package of a module, a class or a function."""
    name = value.__name__ if inspect.ismodule(value) else getattr(value, "__module__", "")
    return str(name or "").partition(".")[0]


def package_running(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__", "")).partition(".")[0]


def _file_of(package: str) -> str:
    module = sys.modules.get(package)
    if module is None:
        spec = importlib.util.find_spec(package) if package.isidentifier() else None
        return (spec.origin or "") if spec and spec.has_location else ""
    return getattr(module, "__file__", None) or next(iter(getattr(module, "__path__", ())), "")


@functools.lru_cache(maxsize=None)
def is_standard(package: str) -> bool:
    path = _file_of(package)
    is_built_in = package in (*sys.builtin_module_names, "") or package.startswith("_frozen")
    in_library = path.startswith(_STANDARD_LIBRARY) and "-packages" not in path
    return package != "__main__" and (is_built_in or in_library)


@functools.lru_cache(maxsize=None)
def is_known(package: str) -> bool:
    is_plugins = any(package in (one.package, *one.modules) for one in registry.plugins())
    return is_plugins or package in (*COMMON_PACKAGES, *_DATA_PACKAGES) or is_standard(package)


@functools.lru_cache(maxsize=None)
def _metadata_of(package: str) -> Path | None:
    """The folder that describes the installed distribution which has this package."""
    path = Path(_file_of(package))
    site = next((folder for folder in path.parents if folder.name.endswith("-packages")), None)
    if site is None:
        return None
    start = path.relative_to(site).parts[0]
    # Most distributions are named as their package is.
    for folder in sorted(site.glob("*-info"), key=lambda one: not one.name.startswith(package)):
        for listing in (folder / "RECORD", folder / "top_level.txt"):
            lines = listing.read_text("utf-8").splitlines() if listing.exists() else ()
            if any(line.partition(",")[0].partition("/")[0] in (start, package) for line in lines):
                return folder
    return None


def distribution_of(package: str) -> str:
    """Return "" for a package that is not installed, as a folder of the user's modules is not."""
    folder = _metadata_of(package)
    return (
        folder.name.partition("-")[0].replace("_", "-").replace(".", "-").lower() if folder else ""
    )


def is_own(package: str, is_users_file: bool) -> bool:
    """In a matrix, a package from a folder or from git is the library under test."""
    if is_known(package):
        return False
    folder = _metadata_of(package)
    return folder is None or (is_users_file and (folder / "direct_url.json").exists())


def is_by_value(function: Any) -> bool:
    """Whether it was pickled as bytecode, and so is no part of the module that it names."""
    module = sys.modules.get(function.__module__)
    return module is None or function.__globals__ is not vars(module)


def everything_in(root: Any) -> Iterator[Any]:
    """Yield each object that a model leads to, without entering a module or a class."""
    seen, waiting = set(), [root]
    while waiting:
        value = waiting.pop()
        if id(value) in seen or type(value) in weakref.ProxyTypes:  # a dead one raises at a touch
            continue
        seen.add(id(value))
        yield value
        if inspect.isfunction(value):
            inside = gc.get_referents(*(value.__closure__ or ()))
        elif isinstance(value, type) or inspect.ismodule(value):
            continue
        elif arrays.is_array(value):
            inside = value.ravel().tolist() if arrays.holds_objects(value) else []
        else:
            inside = gc.get_referents(value)
        waiting += [item for item in inside if type(item) not in _LEAVES]


def code_in(root: Any) -> tuple[list[type], list[Any]]:
    """Return the classes that no plugin knows, and the functions of any package."""
    classes: dict[type, None] = {}
    functions = []
    for value in everything_in(root):
        classes[value if isinstance(value, type) else type(value)] = None
        functions += [value] if inspect.isfunction(value) else []
    bases = dict.fromkeys(base for one in classes for base in one.__mro__)
    return [base for base in bases if not is_known(package_of(base))], functions


def holds_unknown_code(root: Any) -> bool:
    classes, functions = code_in(root)
    return bool(classes) or not all(is_known(package_of(one)) for one in functions)


def methods_of(owner: type) -> dict[str, Any]:
    """Return the functions that the class itself defines, with those behind its properties."""
    members = {
        name: getattr(member, "fget", None) or getattr(member, "__func__", member)
        for name, member in vars(owner).items()
    }
    functions = {n: inspect.unwrap(one) for n, one in members.items() if inspect.isfunction(one)}
    return {
        name: one
        for name, one in functions.items()
        if inspect.isfunction(one) and not is_known(package_of(one))
    }


def named_by(function: Any) -> Iterator[Any]:
    """Yield the globals that its code names, and what it names in the user's other modules."""
    names = list(dict.fromkeys(names_in_code(function.__code__)))
    for value in (function.__globals__[name] for name in names if name in function.__globals__):
        yield value
        if inspect.ismodule(value) and not is_known(package_of(value)):
            yield from (vars(value)[name] for name in names if name in vars(value))


def source_digest(function: Any, owner: type | None, folders: Iterable[str]) -> str:
    """Of its source, and of the helpers and constants of the user's that it leads to.

    A constant such as `__file__` counts without the name of this side's own `folders`.
    """
    siblings: dict[str, Any] = {}
    for base in reversed(owner.__mro__ if owner else ()):
        siblings.update({} if is_known(package_of(base)) else vars(base), **methods_of(base))
    texts, seen, waiting = [], set(), [function]
    while waiting:
        value = waiting.pop()
        if id(value) in seen:
            continue
        seen.add(id(value))
        if inspect.isfunction(value) and is_own(package_of(value), True):
            texts.append(_source_of(value))
            waiting += named_by(value)
            waiting += [siblings[n] for n in names_in_code(value.__code__) if n in siblings]
        elif isinstance(value, type) and value is not owner and is_own(package_of(value), True):
            waiting += methods_of(value).values()
        elif is_plain(list(value.values()) if type(value) is dict else value):
            texts.append(repr(value))
            for folder in folders:
                texts[-1] = texts[-1].replace(repr(folder)[1:-1], "")
    return hashlib.sha256(ascii(sorted(texts)).encode()).hexdigest()[:16]


def _source_of(function: Any) -> str:
    """Bytecode from the file is the same on both sides, whatever lies at its path today."""
    with contextlib.suppress(OSError, SyntaxError):
        if not is_by_value(function):
            lines = (line.rstrip() for line in inspect.getsourcelines(function)[0])
            return "\n".join(line for line in lines if line.strip()[:1] not in ("", "#"))
    return str(function.__qualname__)
