"""Turn a loaded checkpoint into one that the default `torch.load` accepts."""

from __future__ import annotations

import collections
import copy
from typing import Any, Callable

from crossload.libraries.torch import plain_values
from crossload.libraries.torch.components import join
from crossload.libraries.torch.plain_data import TYPE, is_stateful, key_text
from crossload.plugin import Change, arrays
from crossload.portable.objects import objects_for

_LISTED = 6
_MAPPINGS = (dict, collections.OrderedDict, collections.Counter)
_RESULTS = {
    dict: "a dict",
    list: "a list",
    tuple: "a tuple",
    set: "a set",
    str: "a string",
    bool: "a bool",
    int: "an int",
    float: "a float",
}


class Conversion:
    """Modules, optimizers and schedulers become their state dicts. Tensors are never copied."""

    def __init__(self) -> None:
        #: The class of each object that nothing plain can stand for, by its path.
        self.left: dict[str, str] = {}
        self._paths: dict[str, list[str]] = collections.defaultdict(list)
        self._converted_paths: dict[str, list[str]] = collections.defaultdict(list)
        self._parents: list[int] = []

    def changes(self) -> list[Change]:
        def listed(paths: list[str]) -> str:
            more = f" and {len(paths) - _LISTED} more" if len(paths) > _LISTED else ""
            return ", ".join(path or "the whole file" for path in paths[:_LISTED]) + more

        return [
            Change(f"{listed(paths)}: {what}", converted=self._converted_paths[what])
            for what, paths in self._paths.items()
        ]

    def convert(self, value: Any, path: str) -> Any:
        if id(value) in self._parents:
            self.left[path] = "a container that holds itself"
            return value
        self._parents.append(id(value))
        try:
            return self._converted(value, path)
        finally:
            self._parents.pop()

    def _converted(self, value: Any, path: str) -> Any:
        import torch

        if type(value) in (type(None), bool, int, float, complex, str, bytearray):
            return value
        if type(value) is bytes:  # torch accepts the call that makes any but empty bytes
            return value or self._note(path, "empty bytes became a bytearray", bytearray())
        if isinstance(value, (torch.Tensor, torch.dtype, torch.device, torch.Size, torch.qscheme)):
            return value
        if type(value) in (*_MAPPINGS, list, tuple, set):
            return _rebuilt(
                value, path, self.convert, lambda key: self.convert(key, join(path, key_text(key)))
            )
        kind = type(value).__name__
        if is_stateful(value):
            self._note(path, f"{kind} became its state dict", None)
            return self.convert(value.state_dict(), path)
        if plain_values.is_reference(value) and "<" not in plain_values.name_of(value):
            what = "a class or a function became its name"
            self._converted_paths[what].append(path)
            return self._note(path, what, plain_values.name_of(value))
        simpler = None if objects_for(value) else plain_values.simplify(value)
        if simpler:
            plain = self.convert(simpler.value, path)
            result = _RESULTS.get(type(plain), "its value")
            return self._note(path, f"{simpler.kind} became {result}", plain)
        tensor = _as_tensor(value)
        if tensor is not None:
            return self._note(path, "numpy.ndarray became a tensor", tensor)
        self.left[path] = kind
        return value

    def _note(self, path: str, what: str, result: Any) -> Any:
        self._paths[what].append(path)
        # Only the record of its type is left out: its value is still compared.
        self._converted_paths[what].append(f"{path or '(file)'}.{TYPE}")
        return result


def mapped(value: Any, replace: Callable[[Any, str], Any], path: str = "") -> Any:
    """Rebuild plain containers. `replace` gives each part's successor, or NotImplemented."""
    found = replace(value, path)
    if found is not NotImplemented:
        return found
    if type(value) in (*_MAPPINGS, list, tuple):
        return _rebuilt(
            value, path, lambda item, where: mapped(item, replace, where), lambda key: key
        )
    return value


def _rebuilt(
    container: Any, path: str, item_for: Callable[[Any, str], Any], key_for: Callable[[Any], Any]
) -> Any:
    if not isinstance(container, dict):
        items = (item_for(item, join(path, str(index))) for index, item in enumerate(container))
        return type(container)(items)
    made = copy.copy(container)  # with its attributes, such as a state dict's _metadata
    made.clear()
    for key, item in container.items():
        made[key_for(key)] = item_for(item, join(path, key_text(key)))
    return made


def _as_tensor(value: Any) -> Any:
    import numpy
    import torch

    if not arrays.is_array(value) or type(value) not in (numpy.ndarray, numpy.memmap):
        return None
    try:
        return torch.from_numpy(numpy.require(value, requirements=["C", "W"]))
    except (TypeError, ValueError):  # dates, records, or another byte order
        return None
