"""Build the objects that a pickle graph describes. This is where a file's calls run."""

from __future__ import annotations

from typing import Any, Callable

from crossload.portable import registry
from crossload.portable.errors import Unreadable
from crossload.portable.formats import bytecode, tensors
from crossload.portable.formats.pickle_graph import Call, Global
from crossload.portable.protocol import PYTHON


class Unpickler:
    """Builds the objects of a pickle graph, and refuses bytecode from another Python.

    Override `find_class` for names that moved, and `rebuild` for objects whose state changed.
    """

    def __init__(self, writer_python: str | None) -> None:
        self._writer_python = writer_python and ".".join(writer_python.split(".")[:2])
        #: By id, with the node itself, so that the id cannot be given to another.
        self._made: dict[int, tuple[Any, Any]] = {}

    def find_class(self, module: str, name: str) -> Any:
        return registry.resolve(f"{module}:{name}")

    def rebuild(self, node: Call, unpickle: Callable[[Any], Any]) -> Any:
        """Return the object for a call, or NotImplemented to build it as pickle would."""
        return NotImplemented

    def set_state(self, made: Any, state: Any) -> None:
        set_state(made, state)

    def unpickle(self, graph: Any) -> Any:
        before = len(self._made)
        try:
            return self._unpickle(graph)
        except BaseException:
            while len(self._made) > before:  # no other field may get a half-built object
                self._made.popitem()
            raise

    def _unpickle(self, node: Any) -> Any:
        if id(node) in self._made:
            return self._made[id(node)][1]
        if self._writer_python != PYTHON and bytecode.is_code(node):
            writer = f"Python {self._writer_python}" if self._writer_python else "an unknown Python"
            raise Unreadable(f"it is bytecode from {writer}, which Python {PYTHON} must not run")
        if isinstance(node, Global):
            return self.find_class(node.module, node.name)
        if isinstance(node, Call):
            return self._call(node)
        if isinstance(node, tensors.Storage):
            return self._keep(node, _torch_storage(node))
        if isinstance(node, (tuple, frozenset)):
            return self._keep(node, type(node)(map(self._unpickle, node)))
        if isinstance(node, list):
            made = self._keep(node, [])
            made.extend(map(self._unpickle, node))
        elif isinstance(node, set):
            made = self._keep(node, set())
            made.update(map(self._unpickle, node))
        elif isinstance(node, dict):
            made = self._keep(node, {})
            made.update((self._unpickle(key), self._unpickle(value)) for key, value in node.items())
        else:
            return node
        return made

    def _keep(self, node: Any, made: Any) -> Any:
        return self._made.setdefault(id(node), (node, made))[1]

    def _call(self, node: Call) -> Any:
        view = tensors.as_view(node)
        if view is not None:  # on the CPU, whichever device saved it
            tensor = self._unpickle(view.storage).as_strided(view.shape, view.strides, view.offset)
            return self._keep(node, tensor.requires_grad_(node.args[4:5] == (True,)))
        rebuilt = self.rebuild(node, self._unpickle)
        if rebuilt is not NotImplemented:
            return self._keep(node, rebuilt)
        # The arguments first: bytecode among them says more than a helper that is missing.
        args, kwargs, function = map(self._unpickle, (node.args, node.kwargs, node.function))
        if id(node) in self._made:  # its arguments led back to it
            return self._made[id(node)][1]
        made = function.__new__(function, *args, **kwargs) if node.is_new else function(*args)
        self._keep(node, made)
        for item in node.appended:
            made.append(self._unpickle(item))
        for key, value in node.items:
            made[self._unpickle(key)] = self._unpickle(value)
        if node.has_state:
            self.set_state(made, self._unpickle(node.state))
        for effect in node.effects:
            self._unpickle(effect)
        return made


def set_state(made: Any, state: Any) -> None:
    if hasattr(type(made), "__setstate__"):
        made.__setstate__(state)
        return
    attributes, slots = state if isinstance(state, tuple) and len(state) == 2 else (state, None)
    if attributes:
        vars(made).update(attributes)
    for name, value in (slots or {}).items():
        setattr(made, name, value)


def _torch_storage(storage: tensors.Storage) -> Any:
    import torch

    flat = torch.from_numpy(storage.numbers().copy())
    return flat.view(torch.bfloat16) if storage.dtype == "bfloat16" else flat
