"""Describe any Python value as JSON, in a form that no Python or library version affects.

None, booleans, integers, finite floats, strings and lists stand for themselves. Anything else is
an object with a `type`. Nothing is cut short: what cannot be described is `unreadable`, which
never compares equal.
"""

from __future__ import annotations

import collections
import enum
import fnmatch
import inspect
import json
import math
import pathlib
import random
import re
from typing import Any, Callable, Collection, Container, Dict, Mapping, Sequence

from crossload.portable import registry
from crossload.portable.library import Normalized
from crossload.portable.snapshot import arrays, attributes, functions, normalizers
from crossload.portable.snapshot.dates import with_dates_as_text
from crossload.portable.snapshot.shrinking import summarized
from crossload.portable.snapshot.writer import SnapshotWriter, as_arrays
from crossload.schedules import Schedule

Node = Dict[str, Any]

_PREVIEW_ITEMS = 6
_CONTAINERS = (list, tuple, dict, set, frozenset)
#: JSON parsers refuse lone surrogates, and integers of thousands of digits.
_SURROGATE = re.compile("[\ud800-\udfff]")
_LONGEST_INTEGER = 10_000


class _TooLarge(BaseException):
    """Passes the handlers that turn an error into an unreadable node."""


class Describer:
    """Describes values at once, and calls the functions among them later.

    A call can crash the process or change the function's state, so it waits until all else is safe.
    """

    def __init__(
        self,
        function_arguments: Mapping[str, Sequence[Sequence[Any]]],
        saved_names: Collection[str] = (),
        *,
        schedule_fields: Sequence[str] = (),
        saved_thresholds: Mapping[str, Collection[float]] | None = None,
    ) -> None:
        self._function_arguments = function_arguments
        self._saved_names = sorted(saved_names)
        self._schedule_fields = schedule_fields
        self._saved_thresholds = saved_thresholds or {}
        self._uncalled: collections.deque[tuple[str, Callable[..., Any], Node]]
        self._uncalled = collections.deque()
        self._called: dict[tuple[int, str, bool], tuple[Any, Node]] = {}
        self._parents: list[int] = []
        self._field = ""
        self._in_result = False
        self._objects_left = math.inf
        #: Why each field that cannot be compared cannot be.
        self.unreadable: dict[str, str] = {}
        #: The functions that make fields unreadable, as they take none of the usual arguments.
        self.uncallable: list[tuple[str, Any]] = []

    def fields(self, values: Mapping[str, Any], most_objects: float = math.inf) -> dict[str, Any]:
        """Describe each value. One that reaches over `most_objects` objects is unreadable."""
        described = {}
        for name, value in values.items():
            self._field, self._objects_left, uncalled = str(name), most_objects, len(self._uncalled)
            try:
                described[self._field] = self._describe(value)
            except _TooLarge:
                described[self._field] = self._unreadable(f"it holds over {most_objects} objects")
                while len(self._uncalled) > uncalled:
                    self._uncalled.pop()
        self._objects_left = math.inf
        return described

    def outputs(
        self,
        snapshot: SnapshotWriter,
        outputs: Sequence[tuple[str, Any]],
        labels: Mapping[str, Sequence[str]],
    ) -> list[Node]:
        """Store the outputs and the labels of their columns, and return their entries."""
        found = [
            (name, part, array)
            for name, output in outputs
            for part, array in self._as_arrays(name, output).items()
        ]
        if snapshot.most_values:
            found = [(n, part, summarized(n, one, snapshot.most_values)) for n, part, one in found]
        found += [(n, "labels", "\n".join(texts).encode()) for n, texts in labels.items() if texts]
        entries = snapshot.tensors([(name, array) for name, _, array in found])
        return [{**e, "part": part} if part else e for e, (_, part, _) in zip(entries, found)]

    def _as_arrays(self, name: str, output: Any) -> dict[str, Any]:
        return as_arrays(name, with_dates_as_text(output))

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
            given = self._function_arguments.get(self._field)
            calls = given or functions.calls_at_points(function)
            is_schedule = isinstance(function, Schedule) or any(
                fnmatch.fnmatchcase(self._field, pattern) for pattern in self._schedule_fields
            )
            # Once only: a second round would find a noise process or a counter in another state.
            key = (id(function), repr(calls), is_schedule)
            if key not in self._called:
                announce(self._field)
                found = self._results(function, calls, not given, is_schedule)
                self._called[key] = function, found
            node.update(self._called[key][1])
            del node["uncalled"]
            if node.keys() & {"results", "samples", "name", "state"}:
                node.pop("error", None)
            else:
                self.unreadable[self._field] = node["error"]
                self.uncallable.append((self._field, function))
        self._in_result = False

    def _results(
        self,
        function: Callable[..., Any],
        calls: Sequence[Sequence[Any]],
        may_sample: bool,
        is_schedule: bool,
    ) -> Node:
        results = [functions.call(function, call, self._describe) for call in calls]
        found: Node = {"results": results}
        if all(map(functions.has_raised, results)):
            found = {"error": f"calling it raised {results[0]['error']}"}
        elif calls != [(point,) for point in functions.POINTS]:
            found["at"] = [functions.label_of(arguments) for arguments in calls]
        return {**found, **self._samples(function, results, is_schedule)} if may_sample else found

    def _samples(self, function: Callable[..., Any], results: list[Any], is_schedule: bool) -> Node:
        own = functions.thresholds_of(function) if inspect.isfunction(function) else []
        found: Node = {"thresholds": own} if own and not is_schedule else {}
        # The reader also tries the writer's, which a replaced function has lost.
        near = sorted({*own, *self._saved_thresholds.get(self._field, ())})
        samples = functions.sample(
            function, results, self._describe, is_schedule=is_schedule, thresholds=near
        )
        if any(result is not None for result in samples.values()):
            found["samples"] = samples
        return found

    def _describe(self, value: Any) -> Any:
        if type(value) is str and _SURROGATE.search(value):
            return {"type": "str", "text": ascii(value)}
        if type(value) is int and value.bit_length() > _LONGEST_INTEGER:
            return {"type": "int", "text": hex(value)}
        if value is None or type(value) in (bool, int, str):
            return value
        if type(value) is float:
            return value if math.isfinite(value) else {"type": "float", "text": f"{value}"}
        if type(value) is attributes.Cached:
            return {"type": "cache", "value": self._describe(value.value)}
        if id(value) in self._parents:
            return {"type": "cycle", "up": len(self._parents) - self._parents.index(id(value))}
        self._objects_left -= 1
        if self._objects_left < 0:
            raise _TooLarge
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
            return {"type": "enum", "class": self._class(type(value)), "text": self._member(value)}
        if isinstance(value, pathlib.PurePath):
            return {"type": "path", "text": self._describe(value.as_posix())}
        if inspect.ismodule(value):
            return {"type": "module", "text": value.__name__}
        if isinstance(value, type):
            return self._class_and_body(value)
        normal = None if type(value) in _CONTAINERS else self._normalize(value)
        if normal is not None:
            return {"type": "object", "kind": normal.kind, "state": self._named(normal.attributes)}
        if type(value) in (list, tuple):  # JSON and YAML savers turn one into the other
            return [self._describe(item) for item in value]
        if type(value) in (set, frozenset):
            return {"type": "set", "items": sorted(map(self._describe, value), key=_sort_key)}
        if type(value) is collections.deque:
            return {"type": "deque", "maxlen": value.maxlen, "items": self._describe(list(value))}
        if type(value) in (dict, collections.OrderedDict) and not _has_public_attributes(value):
            return self._dict(value)
        return self._function(value) if callable(value) else self._object(value)

    def _normalize(self, value: Any) -> Normalized | None:
        return normalizers.normalize(value, registry.active())

    def _member(self, value: enum.Enum) -> str:
        """Each Python names a combination of flags in its own way, or not at all."""
        if not isinstance(value, enum.Flag):
            return str(value.name)
        if value.value <= 0:
            return str(value.value)
        names = {member.value: name for name, member in type(value).__members__.items()}
        bits = (1 << place for place in range(value.value.bit_length()) if value.value >> place & 1)
        return "|".join(names.get(bit, str(bit)) for bit in bits)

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
        node = self._items(value, one_by_one=arrays.holds_objects(value))
        besides = {"form": arrays.form_of(value), "state": self._named(arrays.attributes_of(value))}
        return {**node, **{key: item for key, item in besides.items() if item}}

    def _items(self, value: Any, *, one_by_one: bool) -> Node:
        if one_by_one:
            items = self._describe(value.tolist())
            return {"type": "array", "dtype": "object", "shape": list(value.shape), "items": items}
        raw = arrays.to_raw(value, self._field)
        node = {"type": "array", "dtype": raw.dtype, "shape": raw.shape, "sha256": raw.digest()}
        return {**node, "preview": _preview(value)}

    def _class(self, value: type) -> Node:
        """By two names, as libraries move the definition and keep the export, or the reverse."""
        defined = f"{value.__module__}.{value.__qualname__}"
        # Where both moved, the writer's name for it may still lead here.
        as_saved = normalizers.name_as_saved(value, self._saved_names)
        name = as_saved or normalizers.importable_name(value) or defined
        node = {"type": "class", "name": name}
        return node if name == defined else {**node, "defined": defined}

    def _class_and_body(self, value: type) -> Node:
        node = self._class(value)
        if normalizers.importable_name(value) is None:  # pickled by value, body and all
            body = {name: item for name, item in vars(value).items() if _is_class_data(name, item)}
            bases = [base for base in value.__bases__ if base is not object]
            node["body"] = self._named({**body, "(bases)": [base.__name__ for base in bases]})
        return node

    def _function(self, value: Any) -> Node:
        name = normalizers.importable_name(value)
        node: Node = {"type": "function"}
        if name is not None:
            node["name"] = (
                normalizers.name_as_saved(value, self._saved_names)
                or normalizers.name_before_move(name, self._saved_names)
                or name
            )
        elif inspect.isroutine(value):
            node.update(self._nameless_routine(value))
        else:
            node = self._object(value)
        if isinstance(getattr(value, "__self__", None), random.Random):
            return node  # its generator's state says all, and each Python has other defaults
        if not self._in_result:
            node["uncalled"] = True  # it stays so where the job dies first
            self._uncalled.append((self._field, value, node))
        elif "name" not in node and "state" not in node:
            return self._unreadable("it returns a function, which has no name to compare")
        return node

    def _nameless_routine(self, value: Any) -> Node:
        if inspect.ismethod(value) or _is_builtin_method(value):
            return {"name": value.__name__, "self": self._describe(value.__self__)}
        if not inspect.isfunction(value):
            return {}
        captured = self._named(functions.captured_values(value))
        return {**functions.source_of(value), "captured": captured}

    def _object(self, value: Any) -> Node:
        own = attributes.attributes_of(value)
        state = {name: attributes.marked(value, name, item) for name, item in own.items()}
        node = self._instance(value, {**state, **attributes.native_attributes(value)})
        defaults = attributes.class_defaults(value.__class__)
        inherited = {name: item for name, item in defaults.items() if name not in node["state"]}
        return {**node, "inherited": self._named(inherited)} if inherited else node

    def _instance(self, value: Any, state: dict[str, Any]) -> Node:
        for base in type(value).__mro__:
            if base in attributes.PLAIN_BASES:
                state["(value)"] = str.__str__(value) if base is str else base(value)
        if attributes.has_native_state(type(value)):
            state["(state)"] = attributes.reduced_state(value)
        described_class = self._class_and_body(type(value))
        return {"type": "object", "class": described_class, "state": self._named(state)}


def _has_public_attributes(value: Any) -> bool:
    is_ordered = type(value) is collections.OrderedDict
    return is_ordered and any(not name.startswith("_") for name in vars(value))


def _is_class_data(name: str, item: Any) -> bool:
    if name.startswith("_"):  # Python keeps its own tables under private names
        return not name.endswith("_") and type(item) in (bool, int, float, str)
    return not hasattr(item, "__get__")


def _is_builtin_method(value: Any) -> bool:
    owner = getattr(value, "__self__", None)
    return inspect.isbuiltin(value) and owner is not None and not inspect.ismodule(owner)


def _sort_key(described: Any) -> str:
    return json.dumps(described, sort_keys=True)


def _preview(value: Any) -> str:
    if isinstance(value, bytes):
        return repr(value[: _PREVIEW_ITEMS * 4])
    if arrays.is_tensor(value) and (value.is_quantized or str(value.layout) != "torch.strided"):
        return "..."
    items = value.reshape(-1)[: _PREVIEW_ITEMS + 1].tolist()
    shown = [f"{item:.7g}" if isinstance(item, float) else repr(item) for item in items]
    return ", ".join([*shown[:_PREVIEW_ITEMS], "..."] if len(shown) > _PREVIEW_ITEMS else shown)
