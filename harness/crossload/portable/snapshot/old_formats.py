"""Snapshots of formats 1 and 2, which golden models keep for good. No other code knows them."""

from __future__ import annotations

import collections
import enum
import inspect
import json
import re
from pathlib import Path
from typing import Any, Callable, Mapping, Sequence

from crossload.portable import registry
from crossload.portable.library import Normalized
from crossload.portable.protocol import Gap
from crossload.portable.snapshot import arrays, attributes, functions, normalizers
from crossload.portable.snapshot.describe import Describer, Node
from crossload.portable.snapshot.writer import FORMAT, SNAPSHOT_FILE, as_arrays

_NOT_IN_FORMAT_1 = Gap(
    "layers' attributes and modes, array subclasses and layouts, combined flags, and functions' "
    "closures and results beyond 13 points",
    "the saved snapshot is too old to have them",
)
#: Format 2 put these at the end of a name.
_CACHE = " (cache)"
_OUTPUT_PART = re.compile(r"(?P<name>.*) \((?P<part>labels|floats)\)", re.DOTALL)
#: The parts of a snapshot that name no class or function.
_NAMELESS = ("inputs", "further_inputs", "parameters", "outputs", "uses")


def read_parts(folder: Path) -> dict[str, Any]:
    return converted(json.loads((folder / SNAPSHOT_FILE).read_bytes()))


def converted(parts: dict[str, Any]) -> dict[str, Any]:
    """Return a snapshot's parts in today's form. None is for what was never recorded."""
    if parts["format"] < FORMAT:  # their writers called all that they had inputs for
        parts["remembered"] = {"uncalled": {}, **parts.get("remembered", {})}
    if parts["format"] == 1:
        parts.pop("described", None)
        parts["gaps"] = [vars(_NOT_IN_FORMAT_1)]
        for tensor in parts.get("parameters") or ():
            tensor["form"] = None
        if parts.get("resume"):
            parts["resume"]["by_chance"] = None
    elif parts["format"] == 2:
        unchecked = parts.pop("unchecked", {})
        gaps = [vars(Gap(what.replace(_CACHE, ""), why)) for what, why in unchecked.items()]
        parts.setdefault("gaps", gaps)
        for output in parts.get("outputs") or ():
            found = _OUTPUT_PART.fullmatch(output["name"])
            output.update(found.groupdict() if found else {})
        for key in ("fields", "stored", "attributes"):
            parts.update({key: _with_typed_caches(parts[key])} if key in parts else {})
        for key in ("parameters", "internal", "resume"):  # these hold nothing but names
            if key in parts:
                parts[key] = json.loads(json.dumps(parts[key]).replace(_CACHE, ""))
    return parts


def _with_typed_caches(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_with_typed_caches, value))
    if not isinstance(value, dict):
        return value
    found = {}
    for name, item in value.items():
        item = _with_typed_caches(item)
        is_key = name[:1] in ('"', "[", "{")  # of a model's own dict, as JSON
        plain = name if is_key else name.replace(_CACHE, "")
        found[plain] = {"type": "cache", "value": item} if name.endswith(_CACHE) else item
    return found


def describer_for(
    saved: Mapping[str, Any],
    function_arguments: Mapping[str, Sequence[Sequence[Any]]],
    schedule_fields: Sequence[str],
) -> Describer:
    """A reader describes as the writer did, so that like is compared with like."""
    return {1: Format1Describer, 2: Format2Describer}.get(saved["format"], Describer)(
        function_arguments,
        normalizers.names_in([part for name, part in saved.items() if name not in _NAMELESS]),
        schedule_fields=schedule_fields,
        saved_thresholds={n: functions.thresholds_in(v) for n, v in saved["fields"].items()},
    )


class Format2Describer(Describer):
    """Frozen: it stores dates in the library's own unit."""

    def _as_arrays(self, name: str, output: Any) -> dict[str, Any]:
        return as_arrays(name, output)


class Format1Describer(Describer):
    """Frozen: it leaves out what format 1 left out."""

    def _as_arrays(self, name: str, output: Any) -> dict[str, Any]:
        return as_arrays(name, output, keeps_structure=False)  # numpy reads [1, "a"] as strings

    def _samples(self, function: Callable[..., Any], results: list[Any], is_schedule: bool) -> Node:
        return {}

    def _describe(self, value: Any) -> Any:
        return super()._describe(float(value) if isinstance(value, float) else value)

    def _normalize(self, value: Any) -> Normalized | None:
        libraries = (library for library in registry.active() if library.normalizes_format_1)
        normal = normalizers.normalize(value, libraries)
        if normal is not None and normal.kind == "RandomState":
            return Normalized(normal.kind, {"state": value.__getstate__()})
        return normal

    def _member(self, value: enum.Enum) -> str:
        return str(value.name)

    def _array(self, value: Any) -> Node:
        is_numpy = type(value).__module__ == "numpy"
        return self._items(value, one_by_one=is_numpy and arrays.holds_objects(value))

    def _nameless_routine(self, value: Any) -> Node:
        return super()._nameless_routine(value) if inspect.ismethod(value) else {}

    def _object(self, value: Any) -> Node:
        if type(value) is collections.OrderedDict:
            return self._dict(value)
        return self._instance(value, attributes.attributes_of(value))
