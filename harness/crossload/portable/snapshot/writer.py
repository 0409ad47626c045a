"""Write a snapshot: `snapshot.json`, and the raw bytes it points at in `tensors.bin`."""

from __future__ import annotations

import contextlib
import json
import os
from pathlib import Path
from typing import Any, Hashable, Iterable, Mapping

from crossload.portable.case import CaseError
from crossload.portable.snapshot import arrays

FORMAT = 2
SNAPSHOT_FILE = "snapshot.json"
TENSORS_FILE = "tensors.bin"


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
        self.parts.update(parts)
        partial = self._folder / f"{SNAPSHOT_FILE}.partial"
        text = json.dumps(self.parts, separators=(",", ":"), allow_nan=False)
        partial.write_bytes(text.encode() + b"\n")
        with contextlib.suppress(FileNotFoundError):  # to rename over it would make ext4 flush
            os.unlink(self._folder / SNAPSHOT_FILE)
        os.rename(partial, self._folder / SNAPSHOT_FILE)

    def tensors(self, values: list[tuple[str, Any]]) -> list[dict[str, Any]]:
        entries = []
        first_seen: dict[Hashable, dict[str, Any]] = {}
        for name, value in values:
            if isinstance(value, arrays.RawArray):
                entries.append({"name": name, **self._append(value)})
                continue
            identity = arrays.memory_identity(value)
            if identity in first_seen:
                entry = {
                    **first_seen[identity],
                    "name": name,
                    "alias": first_seen[identity]["name"],
                }
            else:
                entry = {"name": name, **self._append(arrays.to_raw(value, name))}
                if identity is not None:
                    first_seen[identity] = entry
            form = arrays.form_of(value)
            entries.append({**entry, "form": form} if form else entry)
        return entries

    def encode_inputs(self, value: Any) -> Any:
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
        raise CaseError(
            f"`inputs` returned {type(value).__name__}, which cannot be stored without a pickle; "
            "use arrays, tensors, numbers, strings, and lists or dicts of those"
        )

    def _append(self, raw: arrays.RawArray) -> dict[str, Any]:
        with open(self._folder / TENSORS_FILE, "ab") as file:
            offset = file.tell()
            file.writelines(raw.pieces())
            where = {"offset": offset, "size": file.tell() - offset}
        return {"library": raw.library, "dtype": raw.dtype, "shape": raw.shape, **where}


def decode_inputs(node: Any, folder: Path) -> Any:
    if not isinstance(node, dict):
        return node
    if node["type"] == "float":
        return float(node["text"])
    if node["type"] == "array":
        with open(folder / TENSORS_FILE, "rb") as file:
            file.seek(node["offset"])
            data = file.read(node["size"])
        return arrays.from_raw(node["library"], node["dtype"], node["shape"], data)
    container = {"list": list, "tuple": tuple, "dict": dict}[node["type"]]
    return container(decode_inputs(item, folder) for item in node["items"])
