"""Take a loaded pickle apart: into named arrays and values, and into the models that it holds."""

from __future__ import annotations

import collections
import functools
import gc
import inspect
import itertools
from typing import Any, Callable, Iterator, Mapping

from crossload.portable import registry
from crossload.portable.formats import signatures
from crossload.portable.objects import objects_for
from crossload.portable.snapshot import arrays
from crossload.portable.snapshot.attributes import (
    PLAIN_BASES,
    Cached,
    attributes_of,
    has_native_state,
    stored_names,
)
from crossload.portable.snapshot.flatten import flatten, join
from crossload.portable.third_party.membership import PACKAGES, is_third_partys
from crossload.portable.third_party.objects import THIRD_PARTY, caller_of
from crossload.portable.unknown_code import is_own, is_standard, package_of

_SCALARS = (str, bytes, int, float, bool, type(None))
_SERIALIZED = (
    signatures.OLD_CHECKPOINT,
    signatures.PICKLE,
    signatures.ZIP,
    *signatures.COMPRESSIONS,
)
#: No saved model is shorter, and a digest can start as one does.
_SHORT_BYTES = 64
#: A third party's objects may all lead to one another, by more paths than could be listed.
_MOST_VISITS = 3
#: A larger dict of such objects, as a vocabulary is, stays one field.
_MOST_ITEMS = 200


def is_parameter(value: Any) -> bool:
    return arrays.is_array(value) and not getattr(value.dtype, "hasobject", False)


def parts_of(root: Any) -> Iterator[tuple[str, Any]]:
    """Yield each array and each other value, with its dotted path."""
    visits: collections.Counter[int] = collections.Counter()

    def items(value: Any) -> Any:
        if PACKAGES and is_third_partys(value):
            visits[id(value)] += 1
            if visits[id(value)] > _MOST_VISITS and not objects_for(value):
                return None
        found = children_of(value, is_root=value is root)
        return None if found is None else found.items()

    for name, value in flatten(root, items):
        is_repeated = is_third_partys(value) and children_of(value) is not None
        yield name or "(value)", f"the same {type(value).__name__}" if is_repeated else value


def objects_by_path(root: Any) -> Iterator[tuple[str, Any]]:
    """Yield each part and each leaf once, with its first path."""
    seen: dict[int, Any] = {}

    def visit(value: Any, path: str) -> Iterator[tuple[str, Any]]:
        if type(value) not in _SCALARS and id(value) not in seen:
            seen[id(value)] = value
            yield path, value
            for key, child in (children_of(value, is_root=value is root) or {}).items():
                yield from visit(child, join(path, key))

    return visit(root, "")


def children_of(value: Any, is_root: bool = False) -> Mapping[Any, Any] | None:
    """Return the parts of something that may hold arrays, in an order that no version affects."""
    if type(value) in (*_SCALARS, Cached):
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
    elif not objects and is_third_partys(value):
        return THIRD_PARTY.children(value)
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
    is_small = bool(PACKAGES) and not (isinstance(value, dict) and len(value) > _MOST_ITEMS)
    inner = (item for item in contents_of(value) if item is not value)
    return any(objects_for(item) or (is_small and is_third_partys(item)) for item in inner)


def objects_in(root: Any) -> Iterator[Any]:
    """Yield the plugins' objects that lie in containers and plain instances, or are the root."""
    return filter(objects_for, contents_of(root))


def outermost_in(root: Any) -> Iterator[Any]:
    """Yield the objects of any library that lie in no other."""
    return iter([root]) if caller_of(root) else filter(caller_of, contents_of(root, caller_of))


def contents_of(root: Any, is_closed: Callable[[Any], object] = objects_for) -> Iterator[Any]:
    """Yield a value and all that is in it, without looking into a library's objects."""
    seen, waiting = set(), [root]
    while waiting:
        value = waiting.pop()
        if _is_plain_scalar(value) or id(value) in seen:
            continue
        seen.add(id(value))
        yield value
        if value is not root and is_closed(value):
            continue
        if isinstance(value, dict):
            waiting += [*value, *value.values()]
        elif isinstance(value, (list, tuple, set, frozenset)):
            waiting += value
        elif arrays.holds_objects(value):
            waiting += value.ravel().tolist()
        elif _is_plain_instance(value):
            waiting += attributes_of(value).values()
        elif not _is_definition(value):  # any other container, such as a deque
            waiting += gc.get_referents(value)


def _is_plain_scalar(value: Any) -> bool:
    return type(value) in _SCALARS and not _is_serialized(value)


def _is_serialized(value: Any) -> bool:
    """Whether it is bytes, or their base64, that may be a saved model of their own."""
    if not isinstance(value, (str, bytes, bytearray)) or len(value) <= _SHORT_BYTES:
        return False
    head = value[: signatures.HEAD_SIZE]
    raw = head.encode(errors="replace") if isinstance(head, str) else bytes(head)
    is_raw = not isinstance(head, str) and signatures.identify(raw) in _SERIALIZED
    return is_raw or bool(signatures.BASE64_MODEL.match(raw))


def _is_definition(value: Any) -> bool:
    return isinstance(value, type) or inspect.isroutine(value) or inspect.ismodule(value)


def _is_plain_instance(value: Any) -> bool:
    """Whether its attributes are all of its state."""
    if isinstance(value, PLAIN_BASES) or _is_definition(value):
        return False
    is_namespace = type(value).__name__ == "SimpleNamespace"
    return is_namespace or not _has_native_state(type(value))  # type: ignore[arg-type]


_has_native_state = functools.lru_cache(maxsize=None)(has_native_state)


def callables_in(root: Any, library_functions_are_data: bool = False) -> Iterator[tuple[str, Any]]:
    """Yield each model that is not inside another library's model, and all other code.

    A value that hides a model where no path leads, as a set does, is yielded in its place.
    A model that a user set on another or on its parts, as in `model.scaler = scaler`, is outside.
    """
    seen: dict[int, Any] = {}

    def needs_call(value: Any) -> bool:
        return is_code(value) or (inspect.isroutine(value) and not library_functions_are_data)

    def visit(value: Any, path: str) -> Iterator[tuple[str, Any]]:
        if _is_plain_scalar(value) or id(value) in seen:
            return
        seen[id(value)] = value
        is_outermost = is_model(value)
        if is_outermost:
            yield path, value
        inside = None if is_outermost else children_of(value, is_root=value is root)
        if is_outermost and not objects_for(value):
            # Nothing says that a third party's model calls the plugins' models that it holds.
            found = visit_each(children_of(value) or {}, path)
            is_holder = THIRD_PARTY.is_constant(value)
            yield from (p for p in found if is_holder or (objects_for(p[1]) and is_model(p[1])))
        elif inside is not None:
            if needs_call(value):
                yield path, value
            yield from visit_each(inside, path)
        elif objects_for(value):
            found = visit_each(_attached_to(value), path)
            yield from (pair for pair in found if hides_model(pair[1]))
        else:
            contents = list(contents_of(value))
            hidden = [value] if any(map(_may_be_model, contents)) else filter(needs_call, contents)
            yield from ((path, item) for item in itertools.islice(hidden, 1))

    def visit_each(children: Mapping[Any, Any], path: str) -> Iterator[tuple[str, Any]]:
        for key, child in children.items():
            if type(child) is Cached and is_third_partys(child.value):
                continue
            # A plain function that makes a dict's default is called as a field.
            if key != "(default)" or not inspect.isfunction(child):
                yield from visit(child, join(path, key))

    return visit(root, "")


def hides_model(value: Any) -> bool:
    """Whether it is a model or holds one, even as bytes."""
    return any(map(_may_be_model, contents_of(value)))


def _may_be_model(value: Any) -> bool:
    return is_model(value) or _is_serialized(value)


def is_model(value: Any) -> bool:
    objects = caller_of(value)
    return objects is not None and objects.is_model(value)


def _attached_to(model: Any) -> dict[str, Any]:
    """The attributes, of a library's object and of those in it, that the library did not set."""
    found, seen, waiting = {}, set(), [("", model)]
    while waiting:
        path, value = waiting.pop()
        if id(value) in seen:
            continue
        seen.add(id(value))
        inside: Mapping[Any, Any] = {}
        if isinstance(value, dict):
            inside = value
        elif isinstance(value, (list, tuple)) or arrays.holds_objects(value):
            inside = dict(enumerate(getattr(value, "flat", value)))
        elif objects_for(value):
            owner: Any = type(value)
            inside = dict(getattr(value, "__dict__", {}))
            holders = [n for n, v in inside.items() if not (_is_plain_scalar(v) or is_parameter(v))]
            for name in (name for name in holders if _is_foreign(owner, name)):
                found[join(path, name)] = inside.pop(name)
        waiting += [
            (join(path, key if type(key) in _SCALARS else f"({position})"), item)
            for position, (key, item) in enumerate(inside.items())
            if type(item) not in _SCALARS
        ]
    return dict(sorted(found.items()))


@functools.lru_cache(maxsize=None)
def _is_foreign(owner: Any, name: str) -> bool:
    """Whether it is neither a setting of a library's class, nor an attribute that one stores."""
    bases = [base for base in owner.__mro__ if not is_own(package_of(base), is_users_file=False)]
    return not any(name in stored_names(base) for base in bases)


def is_code(value: Any) -> bool:
    """Whether it has behaviour that equal attributes do not vouch for."""
    if inspect.ismethod(value):
        return is_model(value.__self__) or is_code(value.__func__)
    if inspect.isfunction(value) or inspect.isbuiltin(value):
        # A library's own function is left to `callables_in`
        return "<" in value.__qualname__ or not _is_data_module(str(value.__module__))
    if is_third_partys(value):  # its members are tried as a library's
        return False
    value_class: Any = type(value)
    is_routine = inspect.isroutine(value) or isinstance(value, functools.partial)
    return is_routine or (not isinstance(value, type) and bool(_own_methods(value_class)))


@functools.lru_cache(maxsize=None)
def _own_methods(value_class: type) -> list[str]:
    """The public methods and properties, less those of Python, numpy and the libraries."""
    return [
        name
        for base in value_class.__mro__
        if not _is_data_module(str(base.__module__))
        for name, member in vars(base).items()
        if inspect.isfunction(member) or isinstance(member, property)
        if name in ("__call__", "__getitem__", "__missing__") or not name.startswith("_")
        # An attribute dict has these.
        if not (issubclass(value_class, dict) and hasattr(dict, name) and name != "__getitem__")
        if name not in getattr(base, "_fields", ())  # a namedtuple's are properties in Python 3.7
    ]


def _is_data_module(module: str) -> bool:
    package = module.partition(".")[0]
    if package in ("numpy", "pytz", "dateutil") or module.startswith("scipy.sparse"):
        return True
    return is_standard(package) or registry.objects_of(package) is not None
