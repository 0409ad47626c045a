"""Finding and naming every tensor in an inert graph, and listing what may hide others."""

from __future__ import annotations

import collections
import functools
from typing import Any, Iterable, Iterator, Mapping, Tuple

from crossload.portable import registry
from crossload.portable.errors import UNSUPPORTED, OverLimit, Unreadable
from crossload.portable.formats import bytecode, pickle_graph, tensors
from crossload.portable.formats.checkpoints import Storage
from crossload.portable.formats.pickle_graph import Call
from crossload.portable.formats.pickles import OLD_WRAPPERS
from crossload.portable.formats.tensors import StoredTensor

_MAX_PARTS = 2_000_000
#: Some libraries keep a whole model as text, which is always longer than this.
_LONG_TEXT = 1000
#: Their arrays and bytes are random states and dates, not weights.
_NOT_WEIGHTS = ("numpy.random.", "numpy.dtype", "datetime.", "zoneinfo.", "re._compile")
_MODULE_GROUPS = ("_parameters", "_buffers", "_modules")

#: Each child under its key. Under `_SAME_NAME`, a child takes the name of its parent.
Children = Iterable[Tuple[Any, Any]]
_SAME_NAME = object()


class Inventory:
    """The tensors of one or more graphs, each under a name of its own."""

    def __init__(self) -> None:
        self.tensors: dict[str, StoredTensor] = {}
        #: Each part that may hold weights but cannot be read as arrays, and what it is.
        self.left_out: dict[str, str] = {}
        self._repeats: dict[str, int] = collections.Counter()

    def add(self, name: str, tensor: StoredTensor) -> None:
        unique = name
        while unique in self.tensors:
            if self.tensors[unique] is tensor:
                return
            self._repeats[name] += 1
            unique = f"{name}#{self._repeats[name] + 1}"
        self.tensors[unique] = tensor

    def add_graph(self, graph: Any, name: str = "") -> None:
        """Tensors on plain paths come first, so that no other can take their names."""
        named: dict[tuple[str, int], StoredTensor] = {}
        for path, node, plain in _on_plain_paths(graph, name):
            self.add(path, named.setdefault((path, id(node)), plain))
        returned = {identity for _, identity in named}
        seen: dict[int, Any] = {}
        waiting = collections.deque([(name, graph, False, 0)])
        while waiting:
            path, node, is_alias, depth = waiting.popleft()
            label = path or "value"
            if (label, id(node)) in named and not tensors.extras_of(node):
                continue  # it was found above, and holds nothing more
            try:
                own = _stored_by_library(node) if id(node) not in seen else None
                if own is not None:
                    seen[id(node)] = node
                    for key, stored in own.items():
                        self.add(_join(path, key), stored)
                    continue
                tensor = tensors.as_tensor(node) or tensors.as_other_array(node)
                if tensor is None:
                    _check_readable(node, depth)
            except Unreadable as error:
                if error.kind != UNSUPPORTED:
                    raise
                self.left_out[label] = str(error)
                continue
            if tensor is not None and (label, id(node)) not in named:
                if not (is_alias and id(node) in returned):
                    self.add(label, named.setdefault((label, id(node)), tensor))
                returned.add(id(node))
            if id(node) in seen:
                continue
            seen[id(node)] = node
            if tensor is None and tensors.has_loose_values(node):
                self.left_out[label] = "the plain values of an array that also holds objects"
            # A module's other attributes often repeat its parameters, as an LSTM's do.
            is_module = _is_module(pickle_graph.attributes_of(node) or {})
            for key, child in _all_children(node, is_tensor=tensor is not None):
                if _may_hold_weights(child):
                    is_repeat = is_module if isinstance(node, Call) else is_alias
                    waiting.append((_join(path, key), child, is_repeat, depth + 1))


def named_tensors(graph: Any, name: str = "") -> Iterator[tuple[str, StoredTensor]]:
    """The tensors on plain paths: those that keys, indexes and attributes lead to.

    Within a module, they are named as `state_dict` names them.
    """
    return ((path, tensor) for path, _, tensor in _on_plain_paths(graph, name))


def _on_plain_paths(graph: Any, name: str) -> Iterator[tuple[str, Any, StoredTensor]]:
    visits = 0

    def visit(node: Any, path: str, parents: tuple[int, ...]) -> Iterator[Any]:
        nonlocal visits
        visits += 1
        if visits > _MAX_PARTS or len(parents) > pickle_graph.MAX_DEPTH:
            raise OverLimit(
                f"it is past the limit of {pickle_graph.MAX_DEPTH} levels and {_MAX_PARTS} parts"
            )
        tensor = tensors.as_tensor(node)
        if tensor is not None:
            yield path or "value", node, tensor
        elif id(node) not in parents:
            for key, child in _plain_children(node):
                if isinstance(child, (Call, dict, list, tuple)):
                    yield from visit(child, _join(path, key), (*parents, id(node)))

    return visit(graph, name, ())


@functools.lru_cache(maxsize=None)
def _not_weights() -> tuple[str, ...]:
    own = (prefix for library in registry.libraries() for prefix in library.not_weights)
    return (*_NOT_WEIGHTS, *own)


def _stored_by_library(node: Any) -> Mapping[str, StoredTensor] | None:
    """The numbers in an object that only its own library can take apart, such as a booster."""
    objects = registry.objects_of(node.name.partition(".")[0]) if isinstance(node, Call) else None
    return objects.stored_tensors(node) if objects else None


def _join(path: str, key: Any) -> str:
    if key is _SAME_NAME:
        return path
    part = key if isinstance(key, (str, int)) else type(key).__name__
    return f"{path}.{part}" if path else f"{part}"


def _is_module(attributes: dict[Any, Any]) -> bool:
    return "_parameters" in attributes and "_modules" in attributes


def _plain_children(node: Any) -> Children:
    if isinstance(node, (list, tuple)):
        return enumerate(node)
    items = pickle_graph.as_dict(node)
    if items is None:
        is_no_weight = isinstance(node, Call) and node.name.startswith(_not_weights())
        items = {} if is_no_weight else pickle_graph.attributes_of(node) or {}
        if _is_module(items):
            groups = [pickle_graph.as_dict(items.get(group)) or {} for group in _MODULE_GROUPS]
            return [pair for group in groups for pair in group.items()]
    return items.items()


def _may_hold_weights(node: Any) -> bool:
    if isinstance(node, str):
        return len(node) >= _LONG_TEXT
    return isinstance(node, (Call, Storage, dict, list, tuple, set, frozenset, bytes, bytearray))


def _check_readable(node: Any, depth: int) -> None:
    """Raise for a part whose weights, if it has any, only its own library can read."""
    name = node.name if isinstance(node, Call) else ""
    if isinstance(node, str):
        raise Unreadable(f"{len(node)} characters of text, which may be a serialized model")
    if isinstance(node, (bytes, bytearray)) or name in pickle_graph.BYTES_MAKERS:
        size = len(pickle_graph.as_bytes(node))
        if size:
            raise Unreadable(f"{size} bytes in a format of their own")
    if name.startswith("array."):
        raise Unreadable("an array of Python's array module")
    if name.endswith(OLD_WRAPPERS):
        raise Unreadable("an array that joblib before 0.10 stored in a separate file")
    if depth > 3 * pickle_graph.MAX_DEPTH:
        raise Unreadable("objects that are nested too deeply")


def _all_children(node: Any, is_tensor: bool) -> Children:
    if is_tensor:
        return [(_SAME_NAME, extra) for extra in tensors.extras_of(node)]
    if isinstance(node, (set, frozenset)):
        return enumerate(sorted(filter(_may_hold_weights, node), key=pickle_graph.position_of))
    if isinstance(node, dict):
        return _items(node.items())
    if not isinstance(node, Call):
        return _plain_children(node)
    if node.name.startswith(_not_weights()) or bytecode.is_code(node.function):
        return ()
    if tensors.is_scalar(node):
        return ()
    objects = tensors.objects_of(node)
    if objects is not None:
        return [*enumerate(objects), *_all_children(node, is_tensor=True)]
    return _object_children(node)


def _items(pairs: Children) -> Iterator[tuple[Any, Any]]:
    for position, (key, value) in enumerate(pairs):
        yield key, value
        if isinstance(key, (Call, tuple, frozenset)) and not _is_label(key):
            yield f"keys.{position}", key


def _is_label(key: Any) -> bool:
    return tensors.is_scalar(key) or (
        isinstance(key, Call) and key.name in pickle_graph.BYTES_MAKERS
    )


def _object_children(node: Call) -> Iterator[tuple[Any, Any]]:
    attributes = pickle_graph.attributes_of(node)
    if attributes is not None:
        is_optimizer = {"param_groups", "defaults", "state"} <= attributes.keys()
        for key, value in _items(attributes.items()):
            if key in _MODULE_GROUPS and _is_module(attributes):
                yield _SAME_NAME, value
            elif not (is_optimizer and key == "state"):
                yield key, value
    elif _has_slots(node.state):
        yield from ((_SAME_NAME, part) for part in node.state)
    else:
        yield "state", node.state
    yield from _items(node.items)
    yield from enumerate(node.appended)
    if node.name == "collections.OrderedDict":
        yield from _items(node.args[0] if node.args else ())
    elif str(node.function) == "copyreg._reconstructor":  # a built-in type's subclass
        yield from ((_SAME_NAME, content) for content in node.args[2:])
    elif node.name in ("builtins.set", "builtins.frozenset"):
        yield from ((_SAME_NAME, content) for content in node.args)
    else:
        yield _SAME_NAME if node.is_new else "args", node.args  # as a namedtuple has its items
    yield "kwargs", node.kwargs
    yield "function", node.function
    for effect in node.effects:
        yield "state", effect.args


def _has_slots(state: Any) -> bool:
    """With `__slots__`, the state is a pair: the `__dict__` or None, and the slots."""
    is_pair = isinstance(state, tuple) and len(state) == 2 and isinstance(state[1], dict)
    return is_pair and (state[0] is None or isinstance(state[0], dict))
