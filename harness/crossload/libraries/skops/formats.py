"""Read a skops file, without running it, into the graph that a pickle of its object would have."""

from __future__ import annotations

import contextlib
import io
import json
import pickle
import zipfile
from pathlib import Path
from typing import Any

from crossload.plugin import SavedFile, Unreadable, pickle_graph
from crossload.portable.formats.pickle_graph import Call, Global
from crossload.portable.formats.zips import Members, zip_members

KIND, _SCHEMA = "skops file", "schema.json"
_KEYS: dict[str, Any] = {"int": int, "float": float, "bool": {"true": True, "false": False}.get}
_CONTAINERS = {"list": list, "tuple": tuple, "set": set}


def read(path: Path) -> SavedFile | None:
    if not (path.is_file() and _is_skops(path)):
        return None
    with path.open("rb") as stream, contextlib.ExitStack() as resources:
        members = zip_members(stream, resources, 0)
        schema = json.loads(members[_SCHEMA]())
        if not isinstance(schema, dict) or "_skops_version" not in schema:
            return None
        try:
            graph = _Graph(members).node(schema)
        except (KeyError, TypeError, ValueError, RecursionError) as error:
            raise Unreadable(f"crossload cannot read its {_SCHEMA} ({error!r})") from None
    file = SavedFile(str(path), KIND)
    file.versions, file.graphs[""] = {"skops": schema["_skops_version"]}, lambda: graph
    file.set_fields(pickle_graph.as_dict(graph) or pickle_graph.attributes_of(graph) or {})
    return file


def _is_skops(path: Path) -> bool:
    errors = OSError, ValueError, zipfile.BadZipFile, NotImplementedError
    with contextlib.suppress(*errors), path.open("rb") as file:
        if file.read(2) == b"PK" and path.suffix not in (".pt", ".pth", ".ckpt"):
            return _SCHEMA in zipfile.ZipFile(file).namelist()
    return False


def _call(module: str, name: str, *arguments: Any) -> Call:
    return Call(Global(module, name), arguments)


def _dtype(dtype: Any) -> Any:
    return pickle_graph.read_pickle(io.BytesIO(pickle.dumps(dtype, 3)))


def _array(shape: Any, dtype: Any, data: Any) -> Call:
    array = _call("numpy", "ndarray", (0,))
    array.state = (1, tuple(shape), _dtype(dtype), False, data)
    return array


def _numbers(array: Any) -> Call:
    return _array(array.shape, array.dtype, array.tobytes())


class _Graph:
    def __init__(self, members: Members) -> None:
        self._members = members
        self._made: dict[Any, Any] = {}

    def node(self, state: dict[str, Any]) -> Any:
        """skops writes a shared object at each place, under one id."""
        loader, key = state["__loader__"], state.get("__id__")
        if loader == "JsonNode":
            return json.loads(state["content"])
        if key is None or key not in self._made:
            make = getattr(self, f"_read_{loader}", None)
            if make is None:
                raise Unreadable(f"it has a {loader}, which crossload does not know")
            self._made[key] = make(state, Global(state["__module__"], state["__class__"]))
        return self._made[key]

    def _load(self, state: dict[str, Any]) -> Any:
        import numpy

        return numpy.load(io.BytesIO(self._members[state["file"]]()), allow_pickle=False)

    def _read_DictNode(self, state: dict[str, Any], kind: Global) -> Any:
        items = {}
        for key_type, (key, value) in zip(self.node(state["key_types"]), state["content"].items()):
            is_plain = key_type.module == "builtins"
            own = _KEYS.get(key_type.name, str)(key) if is_plain else Call(key_type, (key,))
            items[None if key_type.name == "NoneType" else own] = self.node(value)
        if kind.dotted == "builtins.dict":
            return items
        made = Call(kind, ())
        made.items = list(items.items())
        return made

    def _read_DefaultDictNode(self, state: dict[str, Any], kind: Global) -> Any:
        parts = state["content"]
        return Call(kind, (self.node(parts["default_factory"]), self.node(parts["main"])))

    def _read__DictWithDeprecatedKeysNode(self, state: dict[str, Any], kind: Global) -> Any:
        return self.node(state["content"]["main"])

    def _read_ListNode(self, state: dict[str, Any], kind: Global) -> Any:
        items = list(map(self.node, state["content"]))
        if kind.module == "builtins" and kind.name in _CONTAINERS:
            return _CONTAINERS[kind.name](items)
        return Call(kind, tuple(items) if state["__loader__"] == "TupleNode" else (items,))

    _read_SetNode = _read_TupleNode = _read_ListNode

    def _read_TypeNode(self, state: dict[str, Any], kind: Global) -> Any:
        old = state.get("content")  # the first protocol's functions
        return Global(old["module_path"], old["function"]) if old else kind

    _read_FunctionNode = _read_TypeNode

    def _read_PartialNode(self, state: dict[str, Any], kind: Global) -> Any:
        parts = tuple(self.node(state["content"][n]) for n in ("func", "args", "kwds", "namespace"))
        made = _call("functools", "partial", parts[0])
        made.state = parts
        return made

    def _read_SliceNode(self, state: dict[str, Any], kind: Global) -> Any:
        return Call(kind, tuple(state["content"][name] for name in ("start", "stop", "step")))

    def _read_ConstructorFromReduceNode(self, state: dict[str, Any], kind: Global) -> Any:
        return Call(kind, tuple(self.node(state.get("content") or state["attrs"])))

    _read_OperatorFuncNode = _read_ConstructorFromReduceNode

    def _read_ObjectNode(self, state: dict[str, Any], kind: Global) -> Any:
        made = Call(kind, (), is_new=True)
        attributes = self.node(state["content"]) if state.get("content") else None
        if attributes is not None:
            made.state = attributes
        return made

    def _read_TreeNode(self, state: dict[str, Any], kind: Global) -> Any:
        made, attributes = (
            Call(kind, self.node(state["__reduce__"]["args"])),
            self.node(state["content"]),
        )
        if attributes:
            made.state = attributes
        return made

    _read_LossNode = _read_SGDNode = _read_TreeNode

    def _read_MethodNode(self, state: dict[str, Any], kind: Global) -> Any:
        parts = state["content"]
        return _call("builtins", "getattr", self.node(parts["obj"]), parts["func"])

    def _read_BytesNode(self, state: dict[str, Any], kind: Global) -> Any:
        return self._members[state["file"]]()

    def _read_BytearrayNode(self, state: dict[str, Any], kind: Global) -> Any:
        return bytearray(self._members[state["file"]]())

    def _read_NdArrayNode(self, state: dict[str, Any], kind: Global) -> Any:
        import numpy

        if state["type"] == "numpy":
            array = _numbers(self._load(state))
            is_plain = kind.dotted == "numpy.ndarray"
            return array if is_plain else Call(kind, (array,))
        shape, items = self.node(state["shape"]), list(map(self.node, state["content"]))
        for _ in shape[1:]:
            items = [item for row in items for item in row]
        return _array(shape, numpy.dtype(object), items)

    def _read_MaskedArrayNode(self, state: dict[str, Any], kind: Global) -> Any:
        return _call(
            "numpy.ma", "MaskedArray", *(self.node(state["content"][n]) for n in ("data", "mask"))
        )

    def _read_DTypeNode(self, state: dict[str, Any], kind: Global) -> Any:
        return self.node(state["content"]).state[2]

    def _read_RandomStateNode(self, state: dict[str, Any], kind: Global) -> Any:
        made = _call("numpy.random", "RandomState")
        made.state = self.node(state["content"])
        return made

    def _read_RandomGeneratorNode(self, state: dict[str, Any], kind: Global) -> Any:
        stored = state["content"]["bit_generator"]
        stored = self.node(stored) if "__loader__" in stored else stored
        bits = _call("numpy.random", stored["bit_generator"])
        bits.state = stored
        return _call("numpy.random", "Generator", bits)

    def _read_SparseMatrixNode(self, state: dict[str, Any], kind: Global) -> Any:
        return _call(
            "scipy.sparse", "load_npz", _call("io", "BytesIO", self._read_BytesNode(state, kind))
        )
