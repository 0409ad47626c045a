"""Turning an inert graph into the objects that it describes. This is where a file's calls run."""

from __future__ import annotations

import sys
from typing import Any, Mapping

from crossload.portable.errors import Unreadable
from crossload.portable.files import bytecode, tensors
from crossload.portable.files.inert import Call, Global
from crossload.portable.loading import names, rebuilders

PYTHON = "{}.{}".format(*sys.version_info)


class Reviver:
    def __init__(self, aliases: Mapping[str, Any] | None, writer_python: str | None) -> None:
        self.aliases = aliases or {}
        self._writer_python = writer_python and ".".join(writer_python.split(".")[:2])
        #: By id, with the node itself, so that the id cannot be given to another.
        self._made: dict[int, tuple[Any, Any]] = {}

    def revive(self, graph: Any) -> Any:
        before = len(self._made)
        try:
            return self._revive(graph)
        except BaseException:
            while len(self._made) > before:  # no other field may get a half-built object
                self._made.popitem()
            raise

    def _revive(self, node: Any) -> Any:
        if id(node) in self._made:
            return self._made[id(node)][1]
        if self._writer_python != PYTHON and bytecode.is_code(node):
            writer = f"Python {self._writer_python}" if self._writer_python else "an unknown Python"
            raise Unreadable(f"it is bytecode from {writer}, which Python {PYTHON} must not run")
        if isinstance(node, Global):
            return names.resolve(node.module, node.name, self.aliases)
        if isinstance(node, Call):
            return self._call(node)
        if isinstance(node, tensors.Storage):
            return self._keep(node, _torch_storage(node))
        if isinstance(node, (tuple, frozenset)):
            return self._keep(node, type(node)(map(self._revive, node)))
        if isinstance(node, list):
            made = self._keep(node, [])
            made.extend(map(self._revive, node))
        elif isinstance(node, set):
            made = self._keep(node, set())
            made.update(map(self._revive, node))
        elif isinstance(node, dict):
            made = self._keep(node, {})
            made.update((self._revive(key), self._revive(value)) for key, value in node.items())
        else:
            return node
        return made

    def _keep(self, node: Any, made: Any) -> Any:
        return self._made.setdefault(id(node), (node, made))[1]

    def _call(self, node: Call) -> Any:
        view = tensors.as_view(node)
        if view is not None:  # on the CPU, whichever device saved it
            tensor = self._revive(view.storage).as_strided(view.shape, view.strides, view.offset)
            return self._keep(node, tensor.requires_grad_(node.args[4:5] == (True,)))
        rebuilt = rebuilders.rebuild(node, self._revive)
        if rebuilt is not rebuilders.NOT_MINE:
            return self._keep(node, rebuilt)
        # The arguments first: bytecode among them says more than a helper that is missing.
        args, kwargs, function = map(self._revive, (node.args, node.kwargs, node.function))
        if id(node) in self._made:  # its arguments led back to it
            return self._made[id(node)][1]
        made = function.__new__(function, *args, **kwargs) if node.is_new else function(*args)
        self._keep(node, made)
        for item in node.appended:
            made.append(self._revive(item))
        for key, value in node.items:
            made[self._revive(key)] = self._revive(value)
        if node.has_state:
            set_state(made, self._revive(node.state))
        for effect in node.effects:
            self._revive(effect)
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
