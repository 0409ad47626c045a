"""A snapshot's inputs as Python source."""

from pathlib import Path
from typing import Any

from crossload.portable.snapshot.writer import decode_inputs
from crossload.verdicts.snapshots import Snapshot

#: More would not suit a bug report.
_MOST_BYTES = 1_000_000


def inputs_source(snapshot: Snapshot) -> str | None:
    """A module that defines `INPUTS`. None if there are none, or they are tensors or large."""
    arrays = _arrays_in(snapshot.inputs)
    is_plain = all(node["library"] in ("numpy", "bytes") for node in arrays)
    if snapshot.inputs is None or not is_plain or sum(a["size"] for a in arrays) > _MOST_BYTES:
        return None
    value = decode_inputs(snapshot.inputs, Path(snapshot.folder))
    imports = "from math import inf, nan\n" + ("\nimport numpy\n" if arrays else "")
    return f"{imports}\nINPUTS = {_literal(value)}\n"


def _arrays_in(node: Any) -> list[dict[str, Any]]:
    if not isinstance(node, dict):
        return []
    inside = [array for item in node.get("items", ()) for array in _arrays_in(item)]
    return [node] if node["type"] == "array" else inside


def _literal(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_literal(k)}: {_literal(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_literal, value)) + "]"
    if isinstance(value, tuple):
        return "(" + "".join(f"{_literal(item)}, " for item in value) + ")"
    if hasattr(value, "dtype"):
        items = value.astype(str) if value.dtype.kind in "mM" else value
        return f"numpy.array({items.tolist()!a}, {str(value.dtype)!r})"
    return ascii(value)
