"""Flatten a checkpoint, from its pickle graph or as loaded, to the same names."""

from __future__ import annotations

import collections
import inspect
import re
import sys
from typing import Any

from crossload.libraries.torch import plain_values
from crossload.plugin import Unreadable, arrays, pickle_graph, tensors
from crossload.portable.objects import objects_for
from crossload.portable.pickled.parts import hides_model, parts_of

#: Ends the name of the field that says what a value was, if a plainer one can stand for it.
TYPE = "(type)"

_SCHEDULERS = "torch.optim.lr_scheduler"
_STEP = re.compile(r"(.*\.)?state\.\d+\.step")
_SCALARS = (type(None), bool, int, float, str, bytes, complex)
_MAPPINGS = {
    f"collections.{kind.__name__}": kind for kind in (collections.OrderedDict, collections.Counter)
}
#: Calls that make a tensor or an array with no attributes of its own.
_PLAIN_TENSORS = (
    "._rebuild_tensor",
    "._rebuild_tensor_v2",
    "._rebuild_tensor_v3",
    "._rebuild_parameter",
    "._reconstruct",
    "._frombuffer",
    "numpy.ndarray",
)


class FlatData:
    """Every part of `root` is in `tensors`, in `fields`, or in `unread` with the reason.

    With `has_objects`, it is compared with another loaded checkpoint and not with a graph. Tensors
    then stay as they are, and an object is a field, or else is in `stateful`.
    """

    def __init__(self, root: Any, has_objects: bool = False, reads_tensors: bool = True) -> None:
        self.tensors: dict[str, Any] = {}
        self.fields: dict[str, Any] = {}
        self.unread: dict[str, str] = {}
        #: torch's modules, optimizers and schedulers, by their paths.
        self.stateful: dict[str, Any] = {}
        #: Each loaded dict, by its path.
        self.dicts: dict[str, dict[Any, Any]] = {}
        self._has_objects, self._reads_tensors = has_objects, reads_tensors
        self._names: collections.Counter[str] = collections.Counter()
        self._first_at: dict[Any, str] = {}
        self._add(root, "", ())

    def hidden_models(self) -> dict[str, str]:
        """The fields that hold a model which no path leads to, each with that as the reason."""
        reason = "a model in a set, in a key or in bytes cannot be called"
        return {name: reason for name, value in self.fields.items() if hides_model(value)}

    def _add(self, node: Any, path: str, parents: tuple[int, ...]) -> None:
        name = path or "(file)"
        self._names[name] += 1
        if self._names[name] > 1:  # the keys 1 and "1", or "a.b" and "b" below "a"
            name = path = f"{name} ({self._names[name]})"
        try:
            if id(node) in parents:
                raise Unreadable("it contains itself")
            children = self._record(node, name, path)
        except Unreadable as error:
            if error.kind != Unreadable.kind:
                raise
            if self._has_objects:
                self.fields[name] = node
            else:
                self.unread[name] = str(error)
            return
        for key, child in children:
            self._add(child, f"{path}.{key}" if path else str(key), (*parents, id(node)))

    def _record(self, node: Any, name: str, path: str) -> list[tuple[Any, Any]]:
        """Record a node, and return its children."""
        if type(node) in _SCALARS:
            self.fields[name] = _plain(node)
            return []
        if self._has_objects:
            children = self._record_object(node, name, path)
            if children is not None:
                return children
        method = scheduler_method(node)
        if method:
            self.fields[name] = method
            return []
        simpler = plain_values.simplify(node)
        if simpler:
            children = self._record(simpler.value, name, path)
            self.fields[f"{name}.{TYPE}"] = simpler.kind
            return children
        if self._record_tensor(node, name):
            return []
        mapping = _as_mapping(node)
        if mapping is not None:
            kind, items, attributes = mapping
            self.fields[name] = [kind, [_plain(key) for key, _ in items], list(attributes)]
            if isinstance(node, dict):
                self.dicts[path] = node
            return [*((key_text(key), value) for key, value in items), *attributes.items()]
        try:
            self.fields[name] = _plain(node)
        except (Unreadable, RecursionError):
            if type(node) not in (list, tuple):
                raise
            self.fields[name] = [type(node).__name__, len(node)]
            return list(enumerate(node))
        return []

    def _record_object(self, node: Any, name: str, path: str) -> list[tuple[Any, Any]] | None:
        if is_stateful(node):
            self.stateful[path] = node
            if not is_scheduler(node):
                return []
            self.fields[name] = type(node).__name__
            self.dicts[path] = vars(node)
            return [pair for pair in vars(node).items() if pair[0] != "optimizer"]
        if arrays.is_array(node) or scheduler_method(node) or isinstance(node, dict):
            return None
        objects = objects_for(node)
        is_reference = plain_values.is_reference(node)
        is_apart = objects and objects.children(node) is not None
        parts = dict(parts_of(node)) if is_apart else None  # under the names that a pickle has
        is_own_model = not (objects or is_reference) and plain_values.may_be_model(node)
        if is_own_model and plain_values.is_record(node):
            parts = {"(class)": type(node).__name__, **vars(node)}
        if parts is None and is_reference:
            raise Unreadable("it is code")
        return None if parts is None else list(parts.items())

    def _record_tensor(self, node: Any, name: str) -> bool:
        if arrays.holds_objects(node):
            return False
        if arrays.is_array(node):
            dtype = str(node.dtype).rpartition(".")[2]
            place = arrays.memory_identity(node) if arrays.is_tensor(node) else None
            self.tensors[name] = node if self._has_objects else arrays.as_bits(node)
        else:
            is_plain = isinstance(node, pickle_graph.Call) and node.name.endswith(_PLAIN_TENSORS)
            stored = tensors.as_tensor(node) if is_plain else None
            if stored is None:
                return False
            dtype, place = stored.dtype, stored.view if all(stored.shape) else None
            self.tensors[name] = stored.bits() if self._reads_tensors else stored
        # An old scheduler's state brings its optimizer along, which makes a tensor of this number.
        if _STEP.fullmatch(name) and getattr(self.tensors[name], "ndim", 1) == 0:
            self.fields[name] = self.tensors.pop(name).item()
            return True
        if dtype.startswith(("bfloat", "float8")):  # it is compared as its bits
            self.fields[f"{name}.(dtype)"] = dtype
        if place is not None and self._first_at.setdefault(place, name) != name:
            self.fields[f"{name}.(tied to)"] = self._first_at[place]
        return True


def is_stateful(value: Any) -> bool:
    import torch

    return isinstance(value, (torch.nn.Module, torch.optim.Optimizer)) or is_scheduler(value)


def is_scheduler(value: Any) -> bool:
    return any(base.__module__ == _SCHEDULERS for base in type(value).__mro__)


def scheduler_method(node: Any) -> str:
    """Old schedulers keep one of their own methods in their state, and so all of themselves."""
    if isinstance(node, pickle_graph.Call) and node.name == "builtins.getattr":
        owner, name = node.args
        is_own = isinstance(owner, pickle_graph.Call) and owner.name.startswith(_SCHEDULERS)
    else:  # a later release may have made the method static
        is_own = inspect.isroutine(node) and getattr(node, "__module__", "") == _SCHEDULERS
        name = node.__name__ if is_own else ""
    return str(name).replace("_annealing_", "") if is_own else ""


def key_text(key: Any) -> str:
    """A key as part of a name, the same once it has been made plain."""
    return key if type(key) is str else str(_plain(key))


def _as_mapping(node: Any) -> tuple[str, list[tuple[Any, Any]], dict[str, Any]] | None:
    """The class name, the items and the attributes of a dict type that torch loads by default."""
    if type(node) is dict:
        return "dict", list(node.items()), {}
    if type(node) in _MAPPINGS.values():
        return type(node).__name__, list(node.items()), dict(getattr(node, "__dict__", {}))
    if not isinstance(node, pickle_graph.Call) or node.name not in _MAPPINGS:
        return None
    initial = node.args[0] if node.args else None
    pairs = initial.items() if isinstance(initial, dict) else initial or ()
    attributes = dict(pickle_graph.attributes_of(node) or {})
    return _MAPPINGS[node.name].__name__, [*map(tuple, pairs), *node.items], attributes


def _plain(node: Any) -> Any:
    """A value that holds no tensor, in one form for the graph and for the loaded object."""
    torch = sys.modules.get("torch")
    if type(node) is complex:
        return ["complex", node.real, node.imag]
    if type(node) in _SCALARS:
        return node
    if type(node) in (list, tuple):
        return [type(node).__name__, *map(_plain, node)]
    if type(node) is set:
        return ["set", *sorted(map(_plain, node), key=repr)]
    if torch and isinstance(node, (torch.dtype, torch.qscheme)):
        return str(node)
    if isinstance(node, pickle_graph.Global) or plain_values.is_reference(node):
        if "<" not in plain_values.name_of(node):  # which a lambda has
            return plain_values.name_of(node)
    elif torch and isinstance(node, torch.Size):
        return ["torch.Size", *node]
    elif torch and isinstance(node, torch.device):
        return ["torch.device", node.type, *([] if node.index is None else [node.index])]
    name = node.name if isinstance(node, pickle_graph.Call) else type(node).__name__
    if type(node) is bytearray:
        return bytes(node)
    if isinstance(node, pickle_graph.Call) and not node.has_state:
        if name in pickle_graph.BYTES_MAKERS:
            return bytes(pickle_graph.as_bytes(node))
        if name == "builtins.set":
            return ["set", *sorted(map(_plain, node.args[0]), key=repr)]
        if name == "builtins.complex":
            return ["complex", *node.args]
        if name == "torch.Size":
            return [name, *node.args[0]]
        if name == "torch.device":
            return [name, *node.args]
    simpler = plain_values.simplify(node)
    if simpler:
        return _plain(simpler.value)
    raise Unreadable(f"it is built by {name}, which cannot be read without running the pickle")
