"""Values that are not plain, but that a plain one can stand for: a path, a date, a numpy number.

Each is recognized in a pickle graph and as a loaded object, with the same result.
"""

from __future__ import annotations

import argparse
import collections
import datetime
import enum
import inspect
import pathlib
import re
import sys
import types
from typing import Any, Mapping, NamedTuple, Sequence

from crossload.plugin import arrays, pickle_graph, tensors
from crossload.portable.formats import checkpoints

_DATES: dict[str, Any] = {
    f"datetime.{kind.__name__}": kind
    for kind in (datetime.datetime, datetime.date, datetime.time, datetime.timedelta)
}
_NAMESPACES = ("argparse.Namespace", "types.SimpleNamespace")
#: The methods of a record of settings. An object with any other may be a model.
_RECORD_METHODS = re.compile(
    r"_.*|(to|from|as|save|load|dump|print|display)(_\w+)?|copy|update|get|set|keys|items|values"
    r"|pop|dict|json"
)


class Simplified(NamedTuple):
    #: The name of what it was.
    kind: str
    #: One step plainer: the items of a container are as they were.
    value: Any


def simplify(value: Any) -> Simplified | None:
    """Return None for a value that is plain already, or that nothing plain can stand for."""
    if isinstance(value, (pickle_graph.Global, checkpoints.Storage)):
        return None
    return _in_graph(value) if isinstance(value, pickle_graph.Call) else _loaded(value)


def may_be_model(value: Any) -> bool:
    """Whether it has behaviour that equal attributes do not vouch for."""
    if callable(value):
        return True
    if isinstance(value, (Mapping, Sequence, enum.Enum, pathlib.PurePath, argparse.Namespace)):
        return False
    return any(
        inspect.isfunction(member) and not _RECORD_METHODS.fullmatch(name)
        for base in type(value).__mro__
        for name, member in vars(base).items()
    )


def is_record(value: Any) -> bool:
    """Whether pickle saves it as just its attributes."""
    kind: Any = type(value)
    is_default = kind.__reduce_ex__ is object.__reduce_ex__ and kind.__reduce__ is object.__reduce__
    has_own_form = any(
        getattr(kind, n, ()) for n in ("__setstate__", "__slots__", "__getnewargs__")
    )
    return hasattr(value, "__dict__") and is_default and not has_own_form


def is_reference(value: Any) -> bool:
    """Whether it is a class or a function, which a pickle holds by name."""
    return isinstance(value, type) or inspect.isfunction(value) or inspect.isbuiltin(value)


def name_of(value: Any) -> str:
    if isinstance(value, pickle_graph.Global):
        return str(value)
    return f"{value.__module__}.{getattr(value, '__qualname__', type(value).__qualname__)}"


def _in_graph(node: pickle_graph.Call) -> Simplified | None:
    name, args = node.name, node.args
    if name == "torch.torch_version.TorchVersion":
        return Simplified("TorchVersion", args[0])
    if name in _NAMESPACES:
        return Simplified(name.rpartition(".")[2], pickle_graph.attributes_of(node) or {})
    if name.startswith("pathlib.") and name.endswith("Path"):
        pure = pathlib.PureWindowsPath if "Windows" in name else pathlib.PurePosixPath
        return Simplified("Path", str(pure(*args)))
    if name in _DATES and not any(isinstance(item, pickle_graph.Call) for item in args[1:]):
        is_packed = name != "datetime.timedelta"
        return _loaded(
            _DATES[name](*([bytes(pickle_graph.as_bytes(args[0]))] if is_packed else args))
        )
    if name == "collections.defaultdict":
        return Simplified(_defaultdict(args[0] if args else None), dict(node.items))
    if name == "collections.deque":
        limit = args[1] if len(args) > 1 else None
        return Simplified(_deque(limit), [*(args[0] if args else ()), *node.appended])
    if name == "builtins.frozenset":
        as_set = pickle_graph.Call(pickle_graph.Global("builtins", "set"), args)
        return Simplified("frozenset", as_set)
    if name == "builtins.range":
        return _loaded(range(*args))
    if tensors.is_scalar(node):
        stored = tensors.as_other_array(node)
        if stored:
            return _loaded(stored.read()[()])
        if args[0].args[0].startswith("U"):
            text = pickle_graph.as_bytes(args[1]).decode("utf-32-le") if len(args) > 1 else ""
            return Simplified("numpy.str_", text.rstrip("\0"))
    if name.startswith("numpy."):
        stored = tensors.as_tensor(node) or tensors.as_other_array(node)
        if stored and stored.dtype in ("other", "object"):
            return _loaded(stored.read())
    return None


def _loaded(value: Any) -> Simplified | None:
    kind = type(value).__name__
    if arrays.is_numpy_scalar(value):
        is_plain = value.dtype.kind in "biufcU" and value.dtype.char not in "gG"
        name = "str_" if value.dtype.kind == "U" else value.dtype.name
        return Simplified(f"numpy.{name}", value.item()) if is_plain else None
    if type(value) is getattr(sys.modules.get("numpy"), "ndarray", None):
        return Simplified("numpy.ndarray", value.tolist()) if value.dtype.kind in "UO" else None
    if isinstance(value, pathlib.PurePath):
        return Simplified("Path", str(value))
    if isinstance(value, datetime.timedelta):
        return Simplified(kind, value.total_seconds())
    if isinstance(value, (datetime.date, datetime.time)):
        return Simplified(kind, value.isoformat())
    if isinstance(value, enum.Enum):
        return Simplified(kind, value.value)
    if type(value) is collections.defaultdict:
        return Simplified(_defaultdict(value.default_factory), dict(value))
    if type(value) is collections.deque:
        return Simplified(_deque(value.maxlen), list(value))
    if type(value) is frozenset:
        return Simplified(kind, set(value))
    if type(value) is range:
        return Simplified(kind, list(value)) if len(value) <= 10**6 else None
    if type(value) in (argparse.Namespace, types.SimpleNamespace):
        return Simplified(kind, dict(vars(value)))
    return _own_class(value)


def _own_class(value: Any) -> Simplified | None:
    """A configuration, or another record, of the user's or of a package."""
    kind, package = type(value).__name__, type(value).__module__.partition(".")[0]
    if isinstance(value, str) and type(value) is not str:  # as torch.__version__ is
        return Simplified(kind, str.__str__(value))
    if package in ("builtins", "collections", "torch", "numpy") or may_be_model(value):
        return None
    attributes = dict(getattr(value, "__dict__", {}))
    if isinstance(value, Mapping):
        items = dict(value)
        # Attributes that repeat no item would be lost.
        is_whole = all(name.startswith("_") or name in items for name in attributes)
        return Simplified(kind, items) if is_whole else None
    if isinstance(value, Sequence):
        is_whole = all(name.startswith("_") for name in attributes)
        return (
            Simplified(kind, (tuple if isinstance(value, tuple) else list)(value))
            if is_whole
            else None
        )
    if not is_record(value):
        return None
    # A configuration often leaves its settings to the class.
    shared = {n: v for base in reversed(type(value).__mro__) for n, v in vars(base).items()}
    settings = {n: v for n, v in shared.items() if n[0] != "_" and not hasattr(v, "__get__")}
    return Simplified(kind, {**settings, **attributes})


def _defaultdict(factory: Any) -> str:
    return f"defaultdict({name_of(factory).rpartition('.')[2] if factory else ''})"


def _deque(limit: int | None) -> str:
    return "deque" if limit is None else f"deque(maxlen={limit})"
