"""Write a snapshot: `snapshot.json`, and the raw bytes it points at in `tensors.bin`."""

from __future__ import annotations

import contextlib
import datetime
import json
import os
import struct
import sys
from pathlib import Path
from typing import Any, Hashable, Iterable, Mapping

from crossload.portable import gaps, tables
from crossload.portable.errors import CaseError
from crossload.portable.snapshot import arrays
from crossload.portable.snapshot.arrays import RawArray

FORMAT = 3
SNAPSHOT_FILE = "snapshot.json"
TENSORS_FILE = "tensors.bin"
_IN_PLACE = os.O_WRONLY | os.O_CREAT | getattr(os, "O_BINARY", 0)


def named_values(values: Mapping[str, Any] | Iterable[tuple[str, Any]]) -> list[tuple[str, Any]]:
    """Pairs keep a name that occurs twice, which a mapping would hide."""
    pairs = values.items() if hasattr(values, "items") else values
    return [(str(name), value) for name, value in pairs]


class SnapshotWriter:
    """Writes after each part, so that a crash loses only the current one."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.parts: dict[str, Any] = {"format": FORMAT}
        (folder / TENSORS_FILE).write_bytes(b"")

    def put(self, **parts: Any) -> None:
        self.parts.update(parts, gaps=list(map(vars, gaps.REPORTED.values())))
        text = json.dumps(self.parts, separators=(",", ":"), allow_nan=False)
        # In place, as new files are costly. Only a kill from outside can tear it.
        with open(os.open(self._folder / SNAPSHOT_FILE, _IN_PLACE, 0o666), "wb") as file:
            file.truncate(file.write(text.encode() + b"\n"))

    @property
    def most_values(self) -> int:
        """For a record, and for what is compared with one: the size of the largest output."""
        return int(self.parts.get("most_values", 0))

    def tensors(
        self, values: list[tuple[str, Any]], *, as_digests: bool = False
    ) -> list[dict[str, Any]]:
        store = _digested if as_digests else self._append
        entries = []
        first_seen: dict[Hashable, dict[str, Any]] = {}
        for name, value in values:
            if isinstance(value, RawArray):
                entries.append({"name": name, **store(value)})
                continue
            identity = arrays.memory_identity(value)
            if identity in first_seen:
                entry = {
                    **first_seen[identity],
                    "name": name,
                    "alias": first_seen[identity]["name"],
                }
            else:
                entry = {"name": name, **store(arrays.to_raw(value, name))}
                if identity is not None:
                    first_seen[identity] = entry
            form = arrays.form_of(value)
            entries.append({**entry, "form": form} if form else entry)
        return entries

    def encode_inputs(self, value: Any) -> Any:
        if arrays.holds_objects(value):
            items = self.encode_inputs(value.ravel().tolist())
            return {"type": "objects", "shape": list(value.shape), "items": items["items"]}
        if arrays.is_array(value) or arrays.is_numpy_scalar(value) or isinstance(value, bytes):
            raw = arrays.to_raw(value, "an input")
            if raw.dtype == "object" or raw.dtype.startswith(("(", "masked")):
                raise CaseError(f"`inputs` returned an array of {raw.dtype}; use plain arrays")
            return {"type": "array", **self._append(raw)}
        if value is None or isinstance(value, (bool, int, str)):
            return value
        if isinstance(value, float):
            return {"type": "float", "text": repr(value)}
        if isinstance(value, (list, tuple)):
            kind = "list" if isinstance(value, list) else "tuple"
            return {"type": kind, "items": [self.encode_inputs(item) for item in value]}
        if isinstance(value, dict):
            return {"type": "dict", "items": [self.encode_inputs(item) for item in value.items()]}
        if type(value) in (datetime.date, datetime.datetime):
            return {"type": type(value).__name__, "text": value.isoformat()}
        table = tables.as_table(value)
        if table is not None:
            rows = len(table["columns"][0]["values"]) if table["columns"] else 0
            return {"type": "table", "rows": rows, "table": self.encode_inputs(table)}
        raise CaseError(
            f"`inputs` returned {type(value).__name__}, which cannot be stored without a pickle; "
            "use arrays, tensors, DataFrames, numbers, strings, dates, and lists or dicts of those"
        )

    def _append(self, raw: RawArray) -> dict[str, Any]:
        with open(self._folder / TENSORS_FILE, "ab") as file:
            offset = file.tell()
            file.writelines(raw.pieces())
            where = {"offset": offset, "size": file.tell() - offset}
        return {"library": raw.library, "dtype": raw.dtype, "shape": raw.shape, **where}


def _digested(raw: RawArray) -> dict[str, Any]:
    where = {"offset": 0, "size": sum(map(len, raw.pieces())), "digest": raw.digest()}
    return {"library": raw.library, "dtype": raw.dtype, "shape": raw.shape, **where}


def decode_inputs(node: Any, folder: Path) -> Any:
    if not isinstance(node, dict):
        return node
    if node["type"] == "float":
        return float(node["text"])
    if node["type"] in ("date", "datetime"):
        return getattr(datetime, node["type"]).fromisoformat(node["text"])
    if node["type"] == "table":
        return tables.as_frame(decode_inputs(node["table"], folder))
    if node["type"] == "objects":
        import numpy

        objects = numpy.empty(len(node["items"]), object)
        for at, item in enumerate(node["items"]):
            objects[at] = decode_inputs(item, folder)
        return objects.reshape(node["shape"])
    if node["type"] == "array":
        with open(folder / TENSORS_FILE, "rb") as file:
            file.seek(node["offset"])
            data = file.read(node["size"])
        return arrays.from_raw(node["library"], node["dtype"], node["shape"], data)
    container = {"list": list, "tuple": tuple, "dict": dict}[node["type"]]
    return container(decode_inputs(item, folder) for item in node["items"])


def as_arrays(name: str, output: Any, *, keeps_structure: bool = True) -> dict[str, Any]:
    """Return an output's arrays by part. Plain values need no numpy, and are the same with it."""
    if arrays.is_array(output) or isinstance(output, bytes):
        return {"": output}
    raw = _uniform(*_block(output))
    if raw is not None:
        return {"": raw}
    if keeps_structure:
        with contextlib.suppress(_NotPlain):
            floats: list[float] = []
            text = json.dumps(_without_floats(output, floats), ensure_ascii=True)
            numbers = {"floats": _uniform([len(floats)], floats)} if floats else {}
            return {"": RawArray("numpy", "object", [], [text.encode()]), **numbers}
    try:
        import numpy
    except ImportError:
        raise CaseError(
            f"the output {name!r} is a {type(output).__name__} that cannot be compared; return "
            "numbers, strings, lists and dicts of those, arrays or bytes"
        ) from None
    return {"": numpy.asarray(output)}


class _NotPlain(Exception):
    pass


def _block(value: Any) -> tuple[list[int], list[Any]]:
    """The shape and the items of nested lists, as deep as they are all of one length."""
    shape, items = [], [value]
    while items and all(isinstance(item, (list, tuple)) for item in items):
        if len({len(item) for item in items}) > 1:
            break
        shape.append(len(items[0]))
        items = [inner for item in items for inner in item]
    return shape, items


def _uniform(shape: list[int], items: list[Any]) -> RawArray | None:
    """What `numpy.asarray` would make of them, if that loses nothing."""
    kinds = {type(item) for item in items}
    if kinds == {str} and not any(item.endswith("\0") for item in items):
        width = max(1, *map(len, items))
        order, encoding = ("<", "utf-32-le") if sys.byteorder == "little" else (">", "utf-32-be")
        text = "".join(item.ljust(width, "\0") for item in items)
        return RawArray(
            "numpy", f"{order}U{width}", shape, [text.encode(encoding, "surrogatepass")]
        )
    if not kinds <= {bool, int, float, complex}:
        return None
    limit = 2**63 if kinds <= {bool, int} else 2**53
    if any(type(item) is int and not -limit <= item < limit for item in items):
        return None
    if complex in kinds:
        dtype, code, items = "complex128", "d", [x for z in items for x in (z.real, z.imag)]
    elif float in kinds or not kinds:
        dtype, code = "float64", "d"
    else:
        dtype, code = ("int64", "q") if int in kinds else ("bool", "?")
    return RawArray("numpy", dtype, shape, [struct.pack(f"={len(items)}{code}", *items)])


def _without_floats(value: Any, floats: list[float]) -> Any:
    """As JSON, with each float moved to `floats`, where the tolerance applies."""
    if type(value) is float:
        floats.append(value)
        return 0.0
    if value is None or type(value) in (bool, int, str):
        return value
    if isinstance(value, (list, tuple)):
        return [_without_floats(item, floats) for item in value]
    if isinstance(value, dict) and all(type(key) in (bool, int, str) for key in value):
        return {repr(key): _without_floats(value[key], floats) for key in sorted(value, key=repr)}
    raise _NotPlain
