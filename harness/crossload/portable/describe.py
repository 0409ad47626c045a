"""Any Python value as JSON that says what it means, in a form that no version affects.

None, booleans, integers, finite floats, strings and lists stand for themselves. Anything else is
an object with a `type`. Nothing is cut short: what cannot be described is `unreadable`, which
never compares equal.
"""

from __future__ import annotations

import collections
import copyreg
import enum
import inspect
import json
import math
import pathlib
import struct
import sys
from typing import Any, Callable, Collection, Container, Dict, Mapping, Sequence

from crossload.portable import arrays
from crossload.portable.meanings import meaning_of

Node = Dict[str, Any]

#: Where functions are called: schedules take the share of training that remains. Stored snapshots
#: rely on these, so they are part of the format.
POINTS = (1.0, 0.99, 0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2, 0.1, 0.01, 0.0)
_PREVIEW_ITEMS = 6
_IMMUTABLE_TYPE, _HEAP_TYPE = 1 << 8, 1 << 9
_PLAIN_BASES = (object, dict, list, tuple, set, frozenset, str, int, float, bytes)


class Describer:
    """Describes values at once, and calls the functions among them later.

    A call can crash the process or change the function's state, so it waits until all else is safe.
    """

    def __init__(
        self,
        function_arguments: Mapping[str, Sequence[Sequence[Any]]],
        saved_classes: Collection[str] = (),
    ) -> None:
        self._function_arguments = function_arguments
        self._saved_classes = saved_classes
        self._uncalled: collections.deque[tuple[str, Callable[..., Any], Node]]
        self._uncalled = collections.deque()
        self._called: dict[tuple[int, str], tuple[Any, list[Any]]] = {}
        self._parents: list[int] = []
        self._field = ""
        self._in_result = False
        #: Why each field that cannot be compared cannot be.
        self.unreadable: dict[str, str] = {}

    def fields(self, values: Mapping[str, Any]) -> dict[str, Any]:
        described = {}
        for name, value in values.items():
            self._field = str(name)
            described[self._field] = self._describe(value)
        return described

    def leave_bytecode_uncalled(self, fields: Container[str]) -> None:
        """Spare those of the fields that hold a function which was pickled as bytecode."""
        risky = {
            field
            for field, function, node in self._uncalled
            if field in fields and inspect.isfunction(function) and "name" not in node
        }
        self._uncalled = collections.deque(item for item in self._uncalled if item[0] not in risky)

    def call_functions(self, announce: Callable[[str], None]) -> None:
        """Fill in the results of every function that was described."""
        self._in_result = True
        while self._uncalled:
            self._field, function, node = self._uncalled.popleft()
            calls = self._function_arguments.get(self._field) or _calls_for(function)
            # Once only: a second round would find a noise process or a counter in another state.
            key = (id(function), repr(calls))
            if key not in self._called:
                announce(self._field)
                self._called[key] = function, [self._call(function, call) for call in calls]
            results = self._called[key][1]
            del node["uncalled"]
            if not all(_raised(result) for result in results):
                node["results"] = results
                if calls != [(point,) for point in POINTS]:
                    node["at"] = [_label(arguments) for arguments in calls]
            elif "name" not in node and "state" not in node:
                why = f"calling it raised {results[0]['error']}"
                node["error"] = self.unreadable[self._field] = why
        self._in_result = False

    def _call(self, function: Callable[..., Any], arguments: Sequence[Any]) -> Any:
        try:
            return self._describe(function(*arguments))
        except Exception as error:
            return {"type": "raised", "error": type(error).__name__}

    def _describe(self, value: Any) -> Any:
        if value is None or type(value) in (bool, int, str):
            return value
        if isinstance(value, float):
            return float(value) if math.isfinite(value) else {"type": "float", "text": f"{value}"}
        if id(value) in self._parents:
            return {"type": "cycle", "up": len(self._parents) - self._parents.index(id(value))}
        self._parents.append(id(value))
        try:
            return self._compound(value)
        except Exception as error:
            return self._unreadable(f"{type(error).__name__}: {error}")
        finally:
            self._parents.pop()

    def _unreadable(self, why: str) -> Node:
        self.unreadable[self._field] = why
        return {"type": "unreadable", "error": why}

    def _compound(self, value: Any) -> Any:
        if (
            arrays.is_numpy_scalar(value)
            and value.dtype.kind in "biufU"
            and value.dtype.char != "g"
        ):
            return self._describe(value.item())
        if arrays.is_array(value) or arrays.is_numpy_scalar(value) or isinstance(value, bytes):
            return self._array(value)
        if isinstance(value, enum.Enum):
            return {"type": "enum", "class": self._class(type(value)), "text": str(value.name)}
        if isinstance(value, pathlib.PurePath):
            return {"type": "path", "text": value.as_posix()}
        if inspect.ismodule(value):
            return {"type": "module", "text": value.__name__}
        if isinstance(value, type):
            return self._class_and_body(value)
        meaning = meaning_of(value)
        if meaning is not None:
            return {"type": "object", "kind": meaning[0], "state": self._named(meaning[1])}
        if type(value) in (list, tuple):  # JSON and YAML savers turn one into the other
            return [self._describe(item) for item in value]
        if type(value) in (set, frozenset):
            return {"type": "set", "items": sorted(map(self._describe, value), key=_sort_key)}
        if type(value) is collections.deque:
            return {"type": "deque", "maxlen": value.maxlen, "items": self._describe(list(value))}
        if type(value) in (dict, collections.OrderedDict):
            return self._dict(value)
        return self._function(value) if callable(value) else self._object(value)

    def _named(self, values: Mapping[str, Any]) -> dict[str, Any]:
        return {name: self._describe(value) for name, value in values.items()}

    def _dict(self, value: Mapping[Any, Any]) -> Node:
        items = {_sort_key(self._describe(key)): self._describe(v) for key, v in value.items()}
        if len(items) != len(value):
            return self._unreadable("two of its keys cannot be told apart")
        node: Node = {"type": "dict", "items": items}
        if isinstance(value, collections.OrderedDict):
            node["ordered"] = True
        return node

    def _array(self, value: Any) -> Node:
        if getattr(value.__class__, "__module__", "") == "numpy" and value.dtype == object:
            items = self._describe(value.tolist())
            return {"type": "array", "dtype": "object", "shape": list(value.shape), "items": items}
        raw = arrays.to_raw(value, self._field)
        node: Node = {"type": "array", "dtype": raw.dtype, "shape": raw.shape}
        return {**node, "sha256": raw.digest(), "preview": _preview(value)}

    def _class(self, value: type) -> Node:
        """By two names, as libraries move the definition and keep the export, or the reverse."""
        defined = f"{value.__module__}.{value.__qualname__}"
        # Where both moved, the writer's name for it may still lead here.
        as_saved = (name for name in sorted(self._saved_classes) if _imported(name) is value)
        node = {"type": "class", "name": next(as_saved, None) or _importable_name(value) or defined}
        return node if node["name"] == defined else {**node, "defined": defined}

    def _class_and_body(self, value: type) -> Node:
        node = self._class(value)
        if _importable_name(value) is None:  # pickled by value, so its body can be damaged too
            body = {
                name: item
                for name, item in vars(value).items()
                if not name.startswith("_") and not hasattr(item, "__get__")
            }
            node["body"] = self._named(body)
        return node

    def _function(self, value: Any) -> Node:
        name = _importable_name(value)
        if inspect.isroutine(value) or name is not None:
            node: Node = {"type": "function"}
            if name is not None:
                node["name"] = name
            elif inspect.ismethod(value):
                node["name"] = value.__name__
                node["self"] = self._describe(value.__self__)
        else:
            node = self._object(value)
        if not self._in_result:
            node["uncalled"] = True  # it stays so where the job dies first
            self._uncalled.append((self._field, value, node))
        elif "name" not in node and "state" not in node:
            return self._unreadable("it returns a function, which has no name to compare")
        return node

    def _object(self, value: Any) -> Node:
        state = dict(getattr(value, "__dict__", {}))
        for base in type(value).__mro__:
            for name, slot in vars(base).items():
                is_slot = inspect.ismemberdescriptor(slot) and "__slots__" in vars(base)
                if is_slot and hasattr(value, name):
                    state[name] = getattr(value, name)
            if base in _PLAIN_BASES[1:]:
                state["(value)"] = str.__str__(value) if base is str else base(value)
        if _has_hidden_state(type(value)):
            registered = copyreg.dispatch_table.get(type(value))
            reduced = registered(value) if registered else value.__reduce_ex__(2)
            parts: Any = [reduced] if isinstance(reduced, str) else reduced[1:]
            state["(state)"] = [list(p) if hasattr(p, "__next__") else p for p in parts]
        described_class = self._class_and_body(type(value))
        return {"type": "object", "class": described_class, "state": self._named(state)}


def _has_hidden_state(value_class: type) -> bool:
    """Whether a base is written in C, so that `vars` shows only part of an instance."""
    return any(
        _is_written_in_c(base)
        for base in value_class.__mro__
        if base not in _PLAIN_BASES and base.__module__ != "typing"
    )


def _is_written_in_c(base: type) -> bool:
    if not base.__flags__ & _HEAP_TYPE or base.__flags__ & _IMMUTABLE_TYPE:
        return True
    # A class statement makes room for its slots, a __dict__ and a __weakref__, and no more.
    slots = sum(map(inspect.ismemberdescriptor, vars(base).values())) * ("__slots__" in vars(base))
    room = base.__basicsize__ - (base.__base__ or object).__basicsize__
    return room > (slots + 2) * struct.calcsize("P") or inspect.isbuiltin(vars(base).get("__new__"))


def class_names_in(described: Any) -> set[str]:
    if isinstance(described, dict) and described.get("type") == "class":
        return {described[key] for key in ("name", "defined") if key in described}
    items = described.values() if isinstance(described, dict) else described
    return (
        set().union(*map(class_names_in, items)) if isinstance(described, (dict, list)) else set()
    )


def _imported(dotted: str) -> Any:
    module, _, name = dotted.rpartition(".")
    return getattr(sys.modules.get(module), "__dict__", {}).get(name)


def _importable_name(value: Any) -> str | None:
    """The shortest dotted name that leads to `value`."""
    name = getattr(value, "__qualname__", None) or getattr(value, "__name__", None)
    owner = getattr(value, "__objclass__", value)
    module = getattr(owner, "__module__", None) or "numpy"  # old ufuncs name no module
    if not isinstance(name, str) or module == "__main__":
        return None
    parts = module.split(".")
    for length in range(1, len(parts) + 1):
        home = ".".join(parts[:length])
        for path in (name, name.rpartition(".")[2]):
            found: Any = sys.modules.get(home)
            for attribute in path.split("."):
                found = getattr(found, "__dict__", {}).get(attribute)
            if found is value:
                return f"{home}.{path}"
    return None


def _calls_for(function: Callable[..., Any]) -> list[tuple[float, ...]]:
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        return [(point,) for point in POINTS]
    positional = [p for p in parameters if p.kind not in (p.KEYWORD_ONLY, p.VAR_KEYWORD)]
    if not positional:
        return [()]
    count = max(1, sum(p.default is p.empty and p.kind != p.VAR_POSITIONAL for p in positional))
    return [
        tuple(POINTS[(start + 5 * offset) % len(POINTS)] for offset in range(count))
        for start in range(len(POINTS))
    ]


def _label(arguments: Sequence[Any]) -> Any:
    if len(arguments) == 1 and isinstance(arguments[0], (int, float)):
        return arguments[0] if math.isfinite(arguments[0]) else str(arguments[0])
    return ", ".join(repr(a) if isinstance(a, (int, float, str)) else "..." for a in arguments)


def _raised(result: Any) -> bool:
    return isinstance(result, dict) and result["type"] == "raised"


def _sort_key(described: Any) -> str:
    return json.dumps(described, sort_keys=True)


def _preview(value: Any) -> str:
    if isinstance(value, bytes):
        return repr(value[: _PREVIEW_ITEMS * 4])
    if arrays.is_tensor(value) and (value.is_quantized or str(value.layout) != "torch.strided"):
        return "..."
    items = value.reshape(-1)[: _PREVIEW_ITEMS + 1].tolist()
    shown = [f"{item:.7g}" if isinstance(item, float) else repr(item) for item in items]
    return ", ".join(shown[:_PREVIEW_ITEMS] + ["..."] * (len(shown) > _PREVIEW_ITEMS))
