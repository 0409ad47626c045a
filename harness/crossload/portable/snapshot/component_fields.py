"""The attributes that an adapter finds by walking a model, as fields."""

from __future__ import annotations

from typing import Any, Iterable, Mapping, NamedTuple

from crossload.portable.snapshot.attributes import marked, mentions
from crossload.portable.snapshot.flatten import join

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
