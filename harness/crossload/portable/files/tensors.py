"""The arrays and tensors in an inert graph, and torch's two checkpoint formats."""

from __future__ import annotations

import functools
import io
import operator
import re
import struct
from typing import IO, Any, Callable, Iterator, NamedTuple

from crossload.portable.errors import Unreadable
from crossload.portable.files import inert
from crossload.portable.files.containers import MAX_UNPACKED, Content
from crossload.portable.files.inert import Call, Global

#: How a checkpoint from before torch 1.6 starts: its magic number, pickled with some protocol.
OLD_CHECKPOINT = re.compile(rb"\x80[\x02-\x05](\x95.{8})?\x8a\x0al\xfc\x9cF\xf9 j\xa8P\x19", re.S)

_MAX_PARTS = 2_000_000
_STORAGE_TYPES = {
    "Half": "float16",
    "BFloat16": "bfloat16",
    "Float": "float32",
    "Double": "float64",
    "ComplexFloat": "complex64",
    "ComplexDouble": "complex128",
    "Bool": "bool",
    "Byte": "uint8",
    "Char": "int8",
    "Short": "int16",
    "Int": "int32",
    "Long": "int64",
}
_NUMPY_KINDS = {"f": "float", "i": "int", "u": "uint", "c": "complex"}


class Storage:
    """The memory behind one or more torch tensors."""

    def __init__(self, kind: Global, device: str, length: int) -> None:
        self.dtype = _STORAGE_TYPES.get(kind.name[: -len("Storage")], kind.name)
        self.device, self.length = str(device), length
        self.read: Callable[[], bytes] = bytes

    @property
    def item_size(self) -> int:
        if self.dtype not in _STORAGE_TYPES.values():
            raise Unreadable(f"it has a tensor of {self.dtype}", "Load it with torch.")
        return 1 if self.dtype == "bool" else int(re.sub(r"\D", "", self.dtype)) // 8

    def numbers(self) -> Any:
        """As a flat numpy array; bfloat16, which numpy lacks, as its bits."""
        import numpy

        data = self.read()
        if len(data) != self.length * self.item_size:
            raise Unreadable("one of its tensors is truncated")
        return numpy.frombuffer(data, "int16" if self.dtype == "bfloat16" else self.dtype)


class View(NamedTuple):
    storage: Storage
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]


class StoredTensor(NamedTuple):
    dtype: str
    shape: tuple[int, ...]
    device: str
    #: Gives a numpy array of its own memory. bfloat16 is widened to float32, which loses nothing.
    read: Callable[[], Any]


def read_checkpoint(content: Content) -> Any:
    if not isinstance(content, dict):
        return _read_old_checkpoint(content)
    if "data.pkl" not in content:
        raise Unreadable("it is no torch checkpoint")
    if "byteorder" in content and content["byteorder"]() != b"little":
        raise Unreadable("its tensors are big-endian", "Load it with torch.")
    storages: dict[str, Storage] = {}
    graph = inert.read_pickle(
        io.BytesIO(content["data.pkl"]()), functools.partial(_storage, storages)
    )
    for key, storage in storages.items():
        if f"data/{key}" not in content:
            raise Unreadable("the data of one of its tensors is missing")
        storage.read = content[f"data/{key}"]
    return graph


def _read_old_checkpoint(stream: IO[bytes]) -> Any:
    storages: dict[str, Storage] = {}
    for _ in ("magic number", "version", "system"):
        inert.read_pickle(stream)
    graph = inert.read_pickle(stream, functools.partial(_storage, storages))
    keys = inert.read_pickle(stream)
    position, end = stream.tell(), stream.seek(0, 2)

    def read(start: int, size: int) -> bytes:
        stream.seek(start)
        return stream.read(size)

    for key in keys:
        size = struct.unpack("<Q", read(position, 8).ljust(8, b"\xff"))[0] * storages[key].item_size
        storages[key].read = functools.partial(read, position + 8, size)
        position += 8 + size
        if position > end:
            raise Unreadable("it is a truncated torch checkpoint")
    return graph


def _storage(storages: dict[str, Storage], identity: tuple[Any, ...]) -> Any:
    if identity[0] == "module":  # the old format keeps a class's source beside its name
        return identity[1]
    _, kind, key, device, length = identity[:5]
    if not (isinstance(key, str) and isinstance(device, str) and isinstance(length, int)):
        raise Unreadable("one of its tensors is damaged")
    return storages.setdefault(key, Storage(kind, device, length))


def as_view(node: Any) -> View | None:
    """A dense torch tensor, checked to lie within its storage."""
    if not isinstance(node, Call) or node.name not in (
        "torch._utils._rebuild_tensor",
        "torch._utils._rebuild_tensor_v2",
    ):
        return None
    storage, offset, shape, strides = node.args[:4]
    if isinstance(storage, Call):  # a tensor that plain pickle saved
        storage = _read_old_checkpoint(io.BytesIO(inert.as_bytes(storage.args[0])))
    if len(node.args) > 6 and node.args[6]:
        raise Unreadable("it has a conjugated or negated view of a tensor", "Load it with torch.")
    view = View(storage, offset, _shape(shape), _shape(strides))
    last = _shape([offset])[0] + sum((n - 1) * step for n, step in zip(view.shape, view.strides))
    fits = 0 in view.shape or last < storage.length
    if not fits or len(view.shape) != len(view.strides) or _count(view.shape) > MAX_UNPACKED // 8:
        raise Unreadable("one of its tensors does not fit its data")
    return view


def as_tensor(node: Any) -> StoredTensor | None:
    if not isinstance(node, Call):
        return None
    if node.name.startswith("torch._utils._rebuild_parameter"):
        return as_tensor(node.args[0])
    if node.name.startswith("torch._tensor._rebuild_from_type"):
        return as_tensor(Call(node.args[0], node.args[2]))
    view = as_view(node)
    if view is not None:
        storage = view.storage
        return StoredTensor(
            storage.dtype, view.shape, storage.device, functools.partial(_copy, view)
        )
    if node.name.startswith("torch._utils._rebuild_"):
        return StoredTensor("other", (), "", functools.partial(_refuse, node.name))
    if node.name.startswith("numpy.") and node.name.endswith("._frombuffer"):
        data, dtype, shape, order, *axes = node.args
        return as_array(data, dtype.state[1], dtype.args[0], shape, order == "F", *axes)
    if node.name.startswith("numpy.") and node.name.endswith("._reconstruct"):
        shape, dtype, is_fortran, data = node.state[-4:]
        return as_array(data, dtype.state[1], dtype.args[0], shape, is_fortran)
    return None


def named_tensors(graph: Any, name: str = "") -> Iterator[tuple[str, StoredTensor]]:
    """By the path that leads to each; within a module, as `state_dict` names them."""
    visits = 0

    def visit(node: Any, path: str, parents: tuple[int, ...]) -> Iterator[tuple[str, StoredTensor]]:
        nonlocal visits
        visits += 1
        if visits > _MAX_PARTS or len(parents) > inert.MAX_DEPTH:
            raise Unreadable(
                f"it is past the limit of {inert.MAX_DEPTH} levels and {_MAX_PARTS} parts",
                "Load it with the library that wrote it.",
            )
        tensor = as_tensor(node)
        if tensor is not None:
            yield path or "value", tensor
        elif id(node) not in parents:
            for key, child in _children(node):
                if isinstance(child, (Call, dict, list, tuple)):
                    part = key if isinstance(key, (str, int)) else type(key).__name__
                    yield from visit(
                        child, f"{path}.{part}" if path else f"{part}", (*parents, id(node))
                    )

    return visit(graph, name, ())


def _children(node: Any) -> Any:
    if isinstance(node, (list, tuple)):
        return enumerate(node)
    items = inert.as_dict(node)
    if items is None:
        is_no_weight = isinstance(node, Call) and node.name.startswith(("gym", "numpy.random."))
        items = {} if is_no_weight else inert.attributes_of(node) or {}
        if "_parameters" in items and "_modules" in items:
            groups = [
                inert.as_dict(items.get(k)) or {} for k in ("_parameters", "_buffers", "_modules")
            ]
            return [pair for group in groups for pair in group.items()]
    return items.items()


def as_array(
    data: Any, byte_order: str, code: Any, shape: Any, is_fortran: Any = False, axes: Any = None
) -> StoredTensor | None:
    """A numpy array from its pickled parts; None for one of objects."""
    if not isinstance(code, str) or code[0] == "O":
        return None
    shape = _shape(shape)
    if not re.fullmatch(r"[fiucb]\d{1,2}", code):
        return StoredTensor(
            "other", shape, "cpu", functools.partial(_refuse, f"an array of {code}")
        )

    def read() -> Any:
        import numpy

        flat = numpy.frombuffer(inert.as_bytes(data), byte_order + code)
        array = flat.reshape(shape, order="F" if is_fortran else "C")
        return (array.transpose(axes) if axes else array).copy()

    name = "bool" if code == "b1" else f"{_NUMPY_KINDS[code[0]]}{int(code[1:]) * 8}"
    return StoredTensor(name, tuple(shape[axis] for axis in axes) if axes else shape, "cpu", read)


def _copy(view: View) -> Any:
    import numpy

    flat = view.storage.numbers()[view.offset :]
    strides = [step * flat.itemsize for step in view.strides]
    array = numpy.lib.stride_tricks.as_strided(flat, view.shape, strides).copy()
    if view.storage.dtype == "bfloat16":
        bits = array.reshape(-1).view(numpy.uint16).astype(numpy.uint32) << 16
        return bits.view(numpy.float32).reshape(view.shape)
    return array


def _refuse(what: str) -> Any:
    raise Unreadable(f"it holds {what}, which is no plain array", "Load it with its own library.")


def _shape(sizes: Any) -> tuple[int, ...]:
    if isinstance(sizes, Call) and sizes.name == "torch.Size":
        sizes = sizes.args[0]
    if len(sizes) > 64 or not all(isinstance(size, int) and 0 <= size < 2**63 for size in sizes):
        raise Unreadable("one of its tensors has a damaged shape")
    return tuple(sizes)


def _count(shape: tuple[int, ...]) -> int:
    return functools.reduce(operator.mul, shape, 1)
