"""Take a loaded pickle apart: into named arrays and values, and into the models that it holds."""

from __future__ import annotations

import functools
import inspect
import sys
import sysconfig
from typing import Any, Iterator, Mapping

from crossload.portable import registry
from crossload.portable.objects import objects_for
from crossload.portable.snapshot import arrays
from crossload.portable.snapshot.attributes import attributes_of, has_native_state
from crossload.portable.snapshot.flatten import flatten

_SCALARS = (str, bytes, int, float, bool, type(None))


def is_parameter(value: Any) -> bool:
    return arrays.is_array(value) and not getattr(value.dtype, "hasobject", False)


def parts_of(root: Any) -> Iterator[tuple[str, Any]]:
    """Yield each array and each other value, with its dotted path."""

    def items(value: Any) -> Any:
        found = children_of(value, is_root=value is root)
        return None if found is None else found.items()

    return ((name or "(value)", value) for name, value in flatten(root, items))


def children_of(value: Any, is_root: bool = False) -> Mapping[Any, Any] | None:
    """Return the parts of something that may hold arrays, in an order that no version affects."""
    if type(value) in _SCALARS:
        return None
    objects = objects_for(value)
    found = objects.children(value) if objects else None
    if found is not None:
        return found
    is_numpy = arrays.is_array(value) and not arrays.is_tensor(value)
    if is_numpy and value.dtype.names:
        return {column: value[column] for column in value.dtype.names}
    if isinstance(value, (list, tuple)) or (is_numpy and value.dtype.hasobject):
        items = value.ravel().tolist() if is_numpy else value
        if any(is_parameter(item) or children_of(item) is not None for item in items):
            return {"(length)": len(items), **dict(enumerate(items)), **_attributes(value)}
    elif isinstance(value, dict):
        # A dict of arrays and plain values is one field, unless it is all that the file holds.
        if is_root or _holds_objects(value):
            kind = {} if type(value) is dict else {"(class)": type(value).__name__}
            factory = (
                {"(default)": value.default_factory} if hasattr(value, "default_factory") else {}
            )
            return {
                **kind,
                **factory,
                "(keys)": list(value),
                **_by_name(value),
                **_attributes(value),
            }
    elif type(value).__module__.startswith("scipy.") and hasattr(value, "tocsr"):
        rows = value.tocsr()
        parts = {name: getattr(rows, name) for name in ("shape", "data", "indices", "indptr")}
        return {"(format)": value.format, **parts}
    elif not objects and _is_plain_instance(value) and (is_root or _holds_objects(value)):
        return {"(class)": type(value).__name__, **dict(sorted(attributes_of(value).items()))}
    return None


def _attributes(container: Any) -> dict[str, Any]:
    """What a user's subclass of a list or a dict holds besides its items."""
    found = {} if objects_for(container) else getattr(container, "__dict__", {})
    return {f"({name})": item for name, item in sorted(found.items()) if found is not container}


def _by_name(mapping: Mapping[Any, Any]) -> dict[str, Any]:
    """Keys that would make an ambiguous path, such as 1 and "1", go by their position."""
    names = [str(key) if type(key) in _SCALARS else "" for key in mapping]
    is_ambiguous = len(set(names)) < len(names)
    return {
        f"({position})" if is_ambiguous or not name or "." in name or name[0] == "(" else name: item
        for position, (name, item) in enumerate(zip(names, mapping.values()))
    }


def _holds_objects(value: Any) -> bool:
    """Whether a library's object lies anywhere in these containers and plain instances."""
    return any(objects_for(item) for item in _contents(value) if item is not value)


def objects_in(root: Any) -> Iterator[Any]:
    """Yield the libraries' objects that lie in containers and plain instances, or are the root."""
    return (item for item in _contents(root) if objects_for(item))


def _contents(root: Any) -> Iterator[Any]:
    """Yield a value and all that is in it, without looking into a library's objects."""
    seen, waiting = set(), [root]
    while waiting:
        value = waiting.pop()
        if type(value) in _SCALARS or id(value) in seen:
            continue
        seen.add(id(value))
        yield value
        if value is not root and objects_for(value):
            continue
        if isinstance(value, dict):
            waiting += value.values()
        elif isinstance(value, (list, tuple, set, frozenset)):
            waiting += value
        elif arrays.holds_objects(value):
            waiting += value.ravel().tolist()
        elif _is_plain_instance(value):
            waiting += attributes_of(value).values()


def _is_plain_instance(value: Any) -> bool:
    is_code = isinstance(value, type) or inspect.isroutine(value) or inspect.ismodule(value)
    is_namespace = type(value).__name__ == "SimpleNamespace"
    return is_namespace or not (is_code or _has_native_state(type(value)))  # type: ignore[arg-type]


_has_native_state = functools.lru_cache(maxsize=None)(has_native_state)


def callables_in(root: Any) -> Iterator[tuple[str, Any]]:
    """Yield each model that is not inside another library's model, and all other code."""
    seen: dict[int, Any] = {}

    def visit(value: Any, path: str) -> Iterator[tuple[str, Any]]:
        if type(value) in _SCALARS or id(value) in seen:
            return
        seen[id(value)] = value
        objects = objects_for(value)
        if objects and objects.is_model(value):
            yield path, value
            return
        inside = children_of(value, is_root=value is root)
        if inside is None:
            code = [] if objects else [item for item in _contents(value) if _is_code(item)]
            yield from ((path, item) for item in code[:1])
            return
        if _is_code(value):
            yield path, value
        for key, child in inside.items():
            if key != "(default)":
                yield from visit(child, f"{path}.{key}" if path else str(key))

    return visit(root, "")


def _is_code(value: Any) -> bool:
    """Whether it has behaviour that equal attributes do not vouch for."""
    is_routine = inspect.isroutine(value) or isinstance(value, functools.partial)
    value_class: Any = type(value)
    return is_routine or (not isinstance(value, type) and bool(_own_methods(value_class)))


@functools.lru_cache(maxsize=None)
def _own_methods(value_class: type) -> list[str]:
    """The public methods that do not come from Python, numpy or a library's data classes."""
    return [
        name
        for base in value_class.__mro__
        if not _is_data_module(str(base.__module__))
        for name, member in vars(base).items()
        if inspect.isfunction(member) and (name == "__call__" or not name.startswith("_"))
    ]


def _is_data_module(module: str) -> bool:
    package = module.partition(".")[0]
    if package in ("numpy", "pytz", "dateutil") or module.startswith("scipy.sparse"):
        return True
    path = getattr(sys.modules.get(package), "__file__", None) or ""
    is_standard = path.startswith(sysconfig.get_path("stdlib")) and "-packages" not in path
    return is_standard or registry.objects_of(package) is not None
