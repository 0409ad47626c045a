"""Reading an object's state: its attributes, slots, and what a C base class keeps."""

from __future__ import annotations

import copyreg
import dis
import functools
import inspect
import re
import struct
from types import CodeType, MappingProxyType
from typing import Any, Iterable, Iterator, Mapping, NamedTuple

from crossload.portable.snapshot.flatten import join

PLAIN_BASES = (dict, list, tuple, set, frozenset, str, int, float, bytes)

_CACHE_NAME = re.compile(
    r"_\w*cache\w*|_memo|cached_\w+|\w+_cached|(?!(use|enable|no)_)(\w+_)?cache"
)
_IMMUTABLE_TYPE, _HEAP_TYPE = 1 << 8, 1 << 9


def attributes_of(value: Any) -> dict[str, Any]:
    """Return an instance's attributes, including those in slots."""
    own = getattr(value, "__dict__", {})
    found = (
        dict(own) if isinstance(own, (dict, MappingProxyType)) else {}
    )  # a proxy may answer for any name
    for base in type(value).__mro__:
        if "__slots__" in vars(base):
            for name, slot in vars(base).items():
                if inspect.ismemberdescriptor(slot) and hasattr(value, name):
                    found[name] = getattr(value, name)
    return found


@functools.lru_cache(maxsize=None)
def class_defaults(value_class: Any) -> dict[str, Any]:
    """Return the plain values that an instance takes from its class unless it sets its own."""
    members = {n: v for base in reversed(value_class.__mro__) for n, v in vars(base).items()}
    plain = (bool, int, float, str, type(None))
    return {n: v for n, v in members.items() if type(v) in plain and not n.startswith("_")}


class Cached:
    """The value of an attribute that is a cache, and so may be empty on either side."""

    def __init__(self, value: Any) -> None:
        self.value = value


def marked(owner: Any, name: str, value: Any) -> Any:
    """Return an attribute's value, as `Cached` if its name or its decorator makes it a cache."""
    descriptor = type(getattr(type(owner), str(name), None)).__name__
    is_cache = descriptor == "cached_property" or _CACHE_NAME.fullmatch(str(name))
    return Cached(value) if is_cache else value


def has_native_state(value_class: type) -> bool:
    """Whether a base is written in C, so that `vars` shows only part of an instance."""
    return any(True for _ in _native_bases(value_class))


def reduced_state(value: Any) -> list[Any]:
    """Return what pickle would store of it."""
    registered = copyreg.dispatch_table.get(type(value))
    reduced = registered(value) if registered else value.__reduce_ex__(2)
    parts: Any = [reduced] if isinstance(reduced, str) else reduced[1:]
    return [list(part) if hasattr(part, "__next__") else part for part in parts]


def native_attributes(value: Any) -> dict[str, Any]:
    """Return a C class's public scalars, which a lossy `__reduce__` would hide on both sides."""
    found = {}
    for base in _native_bases(type(value)):
        for name, member in vars(base).items():
            if not name.startswith("_") and inspect.isdatadescriptor(member):
                item = getattr(value, name, ())
                is_address = type(item) is int and abs(item) >= 1 << 32
                if type(item) in (bool, int, float, str) and not is_address:
                    found[name] = item
    return found


def mentions(value_class: type, name: str) -> bool:
    """Whether any code of the class or its bases uses this attribute name."""
    return any(name in _names_in_class(base) for base in value_class.__mro__)


@functools.lru_cache(maxsize=None)
def _names_in_class(base: Any) -> frozenset[str]:
    names: set[str] = set()
    for member in vars(base).values():
        function = getattr(member, "fget", None) or getattr(member, "__func__", member)
        if inspect.isfunction(function):
            code = getattr(inspect.unwrap(function), "__code__", function.__code__)
            names.update(names_in_code(code))
    return frozenset(names)


@functools.lru_cache(maxsize=None)
def stored_names(base: Any) -> frozenset[str]:
    """Return the attributes that the class's own code sets, and its constructor's parameters."""
    names: set[str] = set()
    for name, member in vars(base).items():
        function = getattr(member, "fget", None) or getattr(member, "__func__", member)
        function = inspect.unwrap(function) if inspect.isfunction(function) else None
        if inspect.isfunction(function):
            code = function.__code__
            names.update(code.co_varnames if name == "__init__" else ())
            names.update(n for n in code.co_consts if isinstance(n, str))  # for `setattr`
            names.update(_attributes_set_by(code))
    return frozenset(names)


def attributes_set_by(base: type) -> Iterator[str]:
    """Yield those that the class's own constructor and `fit` set."""
    for name in ("__init__", "fit", "_fit"):
        function = vars(base).get(name)
        if inspect.isfunction(function):
            yield from _attributes_set_by(
                getattr(inspect.unwrap(function), "__code__", function.__code__)
            )


def _attributes_set_by(code: CodeType) -> Iterator[str]:
    """Each instruction is two bytes. Through `dis`, this would take longer than the whole job."""
    raw, store, high = code.co_code, dis.opmap["STORE_ATTR"], 0
    for operation, argument in zip(raw[::2], raw[1::2]):
        if operation == store:
            yield code.co_names[high | argument]
        high = (high | argument) << 8 if operation == dis.EXTENDED_ARG else 0


def names_in_code(code: CodeType) -> Iterator[str]:
    """Yield the attribute names, global names and string constants of compiled code."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from names_in_code(constant)
        elif isinstance(constant, str):
            yield constant


def _native_bases(value_class: type) -> Iterator[type]:
    for base in value_class.__mro__:
        is_plain = base is object or base in PLAIN_BASES or base.__module__ == "typing"
        if not is_plain and _is_written_in_c(base):
            yield base


def _is_written_in_c(base: type) -> bool:
    if not base.__flags__ & _HEAP_TYPE or base.__flags__ & _IMMUTABLE_TYPE:
        return True
    # A class statement makes room for its slots, a __dict__ and a __weakref__, and no more.
    members = vars(base).values() if "__slots__" in vars(base) else ()
    slots = sum(map(inspect.ismemberdescriptor, members))
    room = base.__basicsize__ - (base.__base__ or object).__basicsize__
    return room > (slots + 2) * struct.calcsize("P") or inspect.isbuiltin(vars(base).get("__new__"))


#: An attribute that leads to more objects than this is no setting, but a trainer or a data set.
MOST_OBJECTS = 20_000


class Component(NamedTuple):
    """An object inside a model, and those of its attributes that are to be compared."""

    owner: Any
    attributes: Mapping[str, Any]


def as_fields(components: Mapping[str, Component]) -> dict[str, Any]:
    return {
        join(path, name): marked(owner, name, value)
        for path, (owner, attributes) in components.items()
        for name, value in attributes.items()
    }


def used_by_class(components: Mapping[str, Component], fields: Iterable[str]) -> dict[str, bool]:
    """Return, for each field, whether the code of its owner's class uses that attribute."""
    found = {}
    for field in fields:
        path, _, name = field.rpartition(".")
        found[field] = path in components and mentions(type(components[path].owner), name)
    return found
