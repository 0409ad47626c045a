"""Compare a user's file with its own contents, when no environment gives a reference."""

from __future__ import annotations

import collections
import contextlib
from typing import TYPE_CHECKING, Any, Callable, Iterator, Mapping, NamedTuple

from crossload.portable.snapshot import arrays

if TYPE_CHECKING:
    from crossload.portable.formats.saved import SavedFile

_LITERALS = (float, tuple, type(None))
#: Older protocols write these as calls.
_LATER_LITERALS = (bytes, frozenset)


class Contents(NamedTuple):
    """What can be compared between a file and the model that it loads as, with no writer."""

    fields: Mapping[str, Any]
    tensors: Mapping[str, Any]
    #: `{what: reason}` for the rest.
    unread: Mapping[str, str] = {}


def stored_in(file: SavedFile, is_wanted: Callable[[str], bool]) -> Contents:
    """`is_wanted` says whether a tensor of this name is at the same path in the loaded model."""
    fields = {}
    for name, field in file.fields.items():
        with contextlib.suppress(Exception):
            if isinstance(field.graph(), (bool, int, float, str)) and name[0] != "_":
                fields[name] = field.graph()
    stored = [pair for pair in file.tensors() if is_wanted(pair[0])]
    # As with the keys 1 and "1", or "a.b" and "b" below "a".
    counts = collections.Counter(name for name, _ in stored)
    unread = {name: "several tensors have this name" for name in counts if counts[name] > 1}
    tensors = {
        name: tensor.read()
        for name, tensor in stored
        if tensor.dtype != "other" and name not in unread
    }
    unread["other fields"] = "only weights and plain settings can be read from the file itself"
    return Contents(fields, tensors, unread)


def found_in(model: Any, own_fields: Mapping[str, Any], stored: Contents) -> Contents:
    """With all of its `own_fields`, so that a function which would crash its user crashes this."""
    follow = PathFinder().follow
    plain = {name: next(follow(model, [name]), None) for name in stored.fields}
    found = {
        name: next(filter(arrays.is_array, follow(model, name.split("."))), None)
        for name in stored.tensors
    }
    return Contents(
        {**own_fields, **{name: value for name, value in plain.items() if value is not None}},
        {name: arrays.as_stored(item) for name, item in found.items() if item is not None},
    )


class PathFinder:
    """Reads each container once, as a checkpoint can have 100,000 tensors in one."""

    def __init__(self) -> None:
        self._made: dict[tuple[object, int], tuple[Any, Any]] = {}

    def follow(self, value: Any, path: list[str]) -> Iterator[Any]:
        """Each value that the path can mean, the likeliest first."""
        if not path:
            yield value
            return
        # By its class: a user's dict may answer to any attribute, or have data under this one.
        if callable(getattr(type(value), "state_dict", None)):
            if path[0] == "state_dict":
                yield from self.follow(self._once(_state_dict, value), path[1:])
            elif hasattr(value, "param_groups"):
                yield from self.follow(self._once(_state_dict, value), path)
        if isinstance(value, (Mapping, list, tuple)):
            yield from self._follow_items(value, path)
        else:
            yield from self.follow(getattr(value, path[0], None), path[1:])
        yield from self._follow_items(self._once(_pickled_state, value), path)

    def _follow_items(self, container: Any, path: list[str]) -> Iterator[Any]:
        keys = self._once(_keys_by_name, container)
        for length in range(len(path), 0, -1):  # a state dict's keys have dots of their own
            for key in keys.get(".".join(path[:length]), ()):
                yield from self.follow(container[key], path[length:])

    def _once(self, make: Callable[[Any], Any], value: Any) -> Any:
        key = make, id(value)
        if key not in self._made:
            self._made[key] = value, make(value)  # the value is kept so that its id stays its own
        return self._made[key][1]


def _state_dict(owner: Any) -> Any:
    return owner.state_dict()


def _pickled_state(value: Any) -> dict[Any, Any]:
    """A file names an object's parts as `__getstate__` does, which may not be as attributes."""
    state = None
    with contextlib.suppress(Exception):  # the part is then reported as missing
        state = getattr(type(value), "__getstate__", vars)(value)
    return state if isinstance(state, dict) else {}


def _keys_by_name(container: Any) -> dict[str, list[Any]]:
    keys = container if isinstance(container, Mapping) else range(len(container))
    named = [(rank, name, key) for key in keys for rank, name in _names_of(key)]
    found: dict[str, list[Any]] = {}
    for _, name, key in sorted(named, key=lambda entry: entry[0]):
        found.setdefault(name, []).append(key)
    return found


def _names_of(key: Any) -> list[tuple[int, str]]:
    """What `formats.inventory` may call a key, each name with a rank that is low if it is sure.

    A key that is neither text nor an integer goes by its type in the unrun pickle.
    """
    if type(key) in (str, int, bool):
        return [(0 if isinstance(key, str) else 1, str(key))]
    if type(key) in _LITERALS:
        return [(1, type(key).__name__)]
    if type(key) in _LATER_LITERALS:
        return [(1, type(key).__name__), (2, "Call")]
    return [(1, "Global" if hasattr(key, "__qualname__") else "Call")]
