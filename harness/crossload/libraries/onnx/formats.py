"""Read the few fields of ONNX's protocol buffers that say what a model takes and needs."""

from __future__ import annotations

import functools
from pathlib import Path
from typing import Any, Dict, List

from crossload.plugin import SavedFile, Unreadable, tensors
from crossload.portable.errors import Damaged
from crossload.portable.formats import signatures

#: The values of each field, by its number: integers, and bytes for all else.
Message = Dict[int, List[Any]]
_DTYPES = dict(
    enumerate(
        [
            "-",
            "float32",
            "uint8",
            "int8",
            "uint16",
            "int16",
            "int32",
            "int64",
            "-",
            "bool",
            "float16",
            "float64",
        ]
    )
)
_WIDTHS = {1: 8, 5: 4}


def read(path: Path) -> ONNXFile | None:
    data = path.read_bytes()
    if not data or signatures.identify(data[: signatures.HEAD_SIZE]):  # such as an LFS pointer
        return None
    try:
        return ONNXFile(path, _message(memoryview(data)))
    except (IndexError, KeyError, TypeError, ValueError):
        raise Damaged("it is a truncated or damaged ONNX model") from None


def _integer(data: Any, at: int) -> tuple[int, int]:
    value = 0
    for place in range(10):
        value |= (data[at + place] & 127) << 7 * place
        if data[at + place] < 128:
            return value, at + place + 1
    raise ValueError("an integer is too long")


def _message(data: Any) -> Message:
    found: Message = {}
    at = 0
    while at < len(data):
        key, at = _integer(data, at)
        if key & 7 == 0:
            value, at = _integer(data, at)
        else:
            size, at = _integer(data, at) if key & 7 == 2 else (_WIDTHS[key & 7], at)
            value, at = data[at : at + size], at + size
        found.setdefault(key >> 3, []).append(value)
    if at > len(data):
        raise ValueError("it ends inside a field")
    return found


def _text(message: Message, number: int) -> str:
    return bytes(message.get(number, [b""])[-1]).decode(errors="replace")


def _integers(values: list[Any]) -> list[int]:
    """They may be packed into bytes."""
    found = [value for value in values if isinstance(value, int)]
    for packed in (value for value in values if not isinstance(value, int)):
        at = 0
        while at < len(packed):
            value, at = _integer(packed, at)
            found.append(value)
    return found


def _numbers(parts: list[Any], dtype: str, shape: Any) -> Any:
    import numpy

    return (
        numpy.frombuffer(b"".join(parts), numpy.dtype(dtype).newbyteorder("<"))
        .reshape(shape)
        .astype(dtype)
    )


class ONNXFile(SavedFile):
    def __init__(self, path: Path, model: Message) -> None:
        super().__init__(str(path), "ONNX model")
        graph, sets = _message(model[7][-1]), list(map(_message, model.get(8, ())))
        self.format = int(model[1][-1])
        self.operators = max((s[2][-1] for s in sets if _text(s, 1) in ("", "ai.onnx")), default=0)
        nodes = list(map(_message, graph.get(1, ())))
        #: The attributes of each node, by name.
        self.nodes = [{_text(a, 1): a for a in map(_message, n.get(5, ()))} for n in nodes]
        self._locations: set[str] = set()
        for tensor in map(_message, graph.get(5, ())):
            self._add(tensor)
        if any(self.nodes):
            self.unread["(attributes of its nodes)"] = "such as the trees of an ensemble"
        inputs = [_text(one, 1) for one in map(_message, graph.get(11, ()))]
        self.set_fields(
            {
                "producer": f"{_text(model, 2)} {_text(model, 3)}".strip(),
                "ir_version": self.format,
                "opset": self.operators,
                "inputs": [name for name in inputs if name not in self.variables],
                "operators": sorted({_text(node, 4) for node in nodes}),
            }
        )

    def _add(self, tensor: Message) -> None:
        name, dtype = _text(tensor, 8), _DTYPES.get(tensor[2][-1], "-")
        entries = map(_message, tensor.get(13, ()))
        self._locations.update(_text(one, 2) for one in entries if _text(one, 1) == "location")
        parts = tensor.get(9) or (tensor.get(4) if dtype == "float32" else None)
        shape = tuple(_integers(tensor.get(1, [])))
        if parts and dtype != "-":
            load = functools.partial(_numbers, parts, dtype, shape)
            self.variables[name] = tensors.StoredTensor(dtype, shape, "cpu", load)
        else:
            self.unread[name] = "a tensor in another file, or in a form that is not read"

    def side_files(self) -> list[str]:
        for name in self._locations:
            if Path(name).name != name or name[:1] in "*":
                raise Unreadable(f"its weights are in {name!r}, which does not lie beside it")
            if not Path(self.name).with_name(name).is_file():
                raise Damaged(f"its weights are in {name}, which is missing", "Put it beside it.")
        return sorted(self._locations)

    def split_points(self) -> dict[int, list[float]]:
        """Return the thresholds of its trees by feature."""
        found: dict[int, list[float]] = {}
        for node in (one for one in self.nodes if {"nodes_featureids", "nodes_values"} <= {*one}):
            values = _numbers(node["nodes_values"].get(7, []), "float32", -1).tolist()
            for feature, value in zip(_integers(node["nodes_featureids"].get(8, [])), values):
                found.setdefault(feature, []).append(value)
        return found

    def words(self) -> list[str]:
        """Return the categories and words that its nodes look up."""
        names = ("cats_strings", "keys_strings", "pool_strings")
        found = (w for node in self.nodes for n in names for w in node.get(n, {}).get(9, ()))
        return sorted({bytes(word).decode(errors="replace") for word in found})
