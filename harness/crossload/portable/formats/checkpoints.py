"""torch's two checkpoint formats, and the storages behind their tensors."""

from __future__ import annotations

import functools
import io
import pickle
import struct
from typing import IO, Any, Callable, NamedTuple

from crossload.portable.errors import Damaged, OverLimit, Unreadable, Unrecognized
from crossload.portable.formats import number_types, pickle_graph, signatures
from crossload.portable.formats.containers import Content, is_checkpoint
from crossload.portable.formats.limits import MAX_UNPACKED
from crossload.portable.formats.pickle_graph import Call, InertUnpickler
from crossload.portable.formats.zips import Members

_STOP: Any = pickle._Stop  # type: ignore[attr-defined]
_read_index = struct.Struct("<I").unpack_from


class CheckpointUnpickler(InertUnpickler):
    """Gives the same graph as its base, several times faster: the usual opcodes are inlined."""

    def __init__(self, data: bytes, persistent: Callable[[Any], Any]) -> None:
        self._data, self._stream = data, io.BytesIO(data)
        super().__init__(self._stream, persistent)

    def load(self) -> Any:
        self.read, self.readline = self.source.read, self.source.readline
        self.metastack: list[list[Any]] = []
        self.stack: list[Any] = []
        self.proto = 0
        try:
            return self._run(self._data)
        except _STOP as stop:
            return stop.value

    def _run(self, data: bytes) -> None:
        stack, marks, memo, persistent = self.stack, self.metastack, self.memo, self.persistent_load
        at, end = 0, len(data) - 5  # near the end, the base class tells what is missing
        while True:
            code = data[at] if at < end else 0
            if code == 0x72:  # LONG_BINPUT, which follows nearly every other opcode
                memo[_read_index(data, at + 1)[0]] = stack[-1]
                at += 5
                code = data[at] if at < end else 0
            if code == 0x4B:  # BININT1
                stack.append(data[at + 1])
                at += 2
            elif code == 0x68:  # BINGET
                stack.append(memo[data[at + 1]])
                at += 2
            elif code == 0x28:  # MARK
                marks.append(stack)
                stack, at = [], at + 1
            elif code == 0x74:  # TUPLE
                made, stack, at = tuple(stack), marks.pop(), at + 1
                stack.append(made)
            elif code == 0x52:  # REDUCE
                arguments, at = stack.pop(), at + 1
                stack[-1] = Call(stack[-1], arguments)
            elif code == 0x58:  # BINUNICODE
                start = at + 5
                at = start + _read_index(data, at + 1)[0]
                if at > len(data):
                    raise EOFError
                stack.append(str(data[start:at], "utf-8", "surrogatepass"))
            elif code == 0x86:  # TUPLE2
                second, at = stack.pop(), at + 1
                stack[-1] = (stack[-1], second)
            elif code == 0x85:  # TUPLE1
                stack[-1], at = (stack[-1],), at + 1
            elif code == 0x51:  # BINPERSID
                stack[-1], at = persistent(stack[-1]), at + 1
            elif code in (0x89, 0x29):  # NEWFALSE, EMPTY_TUPLE
                stack.append(False if code == 0x89 else ())
                at += 1
            elif code == 0x4D:  # BININT2
                stack.append(data[at + 1] | data[at + 2] << 8)
                at += 3
            elif code == 0x6A:  # LONG_BINGET
                stack.append(memo[_read_index(data, at + 1)[0]])
                at += 5
            else:
                self.stack, self.append = stack, stack.append
                self.source.skip_to(at)
                self.dispatch[self.read(1)[0]](self)
                stack, at = self.stack, self._stream.tell()


_STORAGE_TYPES = {
    "Half": "float16",
    "BFloat16": "bfloat16",
    "Float": "float32",
    "Double": "float64",
    "ComplexFloat": "complex64",
    "ComplexDouble": "complex128",
    "Bool": "bool",
    "Byte": "uint8",
    "Untyped": "uint8",
    "Char": "int8",
    "Short": "int16",
    "Int": "int32",
    "Long": "int64",
}
_REBUILDERS = ("torch._utils._rebuild_tensor", "torch._utils._rebuild_tensor_v2")


class Storage:
    """The memory behind one or more torch tensors."""

    def __init__(self, dtype: str, device: str, length: int) -> None:
        self.dtype, self.device, self.length = dtype, device, length
        self.read: Callable[[], bytes] = bytes
        #: How often the pickle refers to it, and how often it has been read.
        self.uses = 0
        self._kept: bytes | None = None
        self._retyped: Storage | None = None

    @property
    def item_size(self) -> int:
        if self.dtype not in number_types.SIZES:
            raise Unreadable(f"a tensor of {self.dtype} is not supported", "Load it with torch.")
        return number_types.SIZES[self.dtype]

    def retyped(self, dtype: str) -> Storage:
        """The same bytes, as items of another type."""
        if self._retyped is None or self._retyped.dtype != dtype:
            other = Storage(dtype, self.device, 0)
            other.length = self.length * self.item_size // other.item_size
            other.read, other.uses = self.read, self.uses
            self._retyped = other
        return self._retyped

    def numbers(self) -> Any:
        """As a flat, read-only numpy array; a dtype that numpy lacks, as its bits."""
        import numpy

        size = self.length * self.item_size
        data = self._kept or self.read()
        if self.uses > 1:  # shared by several views; keeping all the others would double the memory
            self._kept = data
        self.uses += 1
        if len(data) != size:
            raise Damaged("one of its tensors is truncated")
        return numpy.frombuffer(data, number_types.carrier(self.dtype))


class View(NamedTuple):
    storage: Storage
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    def bits(self) -> Any:
        """Its items as `Storage.numbers` gives them, without a copy."""
        import numpy

        flat = self.storage.numbers()[self.offset :]
        strides = [step * flat.itemsize for step in self.strides]
        return numpy.lib.stride_tricks.as_strided(flat, self.shape, strides, writeable=False)

    def values(self) -> Any:
        """A new array. bfloat16 and float8 are widened to float32, which loses nothing."""
        return number_types.as_values(self.bits(), self.storage.dtype)


def read_checkpoint(content: Content) -> Any:
    if isinstance(content, dict):
        if is_checkpoint(content):
            return _read_zipped_checkpoint(content)
    elif signatures.identify(signatures.head_of(content)) is signatures.OLD_CHECKPOINT:
        return _read_old_checkpoint(content)
    raise Unreadable("one of its .pth members is not a torch checkpoint")


def _read_zipped_checkpoint(content: Members) -> Any:
    if "byteorder" in content and content["byteorder"]() != b"little":
        raise Unreadable("its tensors are big-endian", "Load it with torch.")
    storages: dict[str, Storage] = {}
    graph = CheckpointUnpickler(
        content["data.pkl"](), functools.partial(_storage, storages)
    ).graph()
    for key, storage in storages.items():
        if f"data/{key}" not in content:
            raise Damaged("the data of one of its tensors is missing")
        storage.read = content[f"data/{key}"]
    return graph


def _read_old_checkpoint(stream: IO[bytes]) -> Any:
    storages: dict[str, Storage] = {}
    try:
        for _ in ("magic number", "version", "system"):
            pickle_graph.read_pickle(stream)
        graph = pickle_graph.read_pickle(stream, functools.partial(_storage, storages))
        keys = pickle_graph.read_pickle(stream)
    except Unrecognized:
        raise Damaged("it is a truncated or damaged torch checkpoint") from None
    position, end = stream.tell(), stream.seek(0, 2)

    def read(start: int, size: int) -> bytes:
        stream.seek(start)
        return stream.read(size)

    for key in keys:
        size = struct.unpack("<Q", read(position, 8).ljust(8, b"\xff"))[0] * storages[key].item_size
        storages[key].read = functools.partial(read, position + 8, size)
        position += 8 + size
        if position > end:
            raise Damaged("it is a truncated torch checkpoint")
    stream.seek(position)
    return graph


def _storage(storages: dict[str, Storage], identity: tuple[Any, ...]) -> Any:
    if identity[0] == "module":  # the old format keeps a class's source beside its name
        return identity[1]
    _, kind, key, device, length = identity[:5]
    if not (isinstance(key, str) and isinstance(device, str) and isinstance(length, int)):
        raise Damaged("one of its tensors is damaged")
    if identity[5:] and identity[5] is not None:
        raise Unreadable("it has a view of a storage, as torch wrote before 0.4.1")
    storage = storages.get(key)
    if storage is None:
        dtype = _STORAGE_TYPES.get(kind.name[: -len("Storage")], kind.name)
        storage = storages[key] = Storage(dtype, device, length)
    storage.uses += 1
    return storage


def embedded_storage(node: Call) -> Any:
    """A storage that plain pickle saved is a whole checkpoint, as bytes."""
    return _read_old_checkpoint(io.BytesIO(pickle_graph.as_bytes(node.args[0])))


def as_view(node: Any) -> View | None:
    """A dense torch tensor whose storage has its dtype, checked to lie within that storage."""
    if not isinstance(node, Call) or node.name not in _REBUILDERS:
        return None
    return _checked_view(node.args[:4], node.args[6:])


def as_retyped_view(node: Call) -> View | None:
    """A tensor of a dtype that came after torch 2.0, which is stored as bytes."""
    if node.name != "torch._utils._rebuild_tensor_v3":
        return None
    storage = embedded_storage(node.args[0]) if isinstance(node.args[0], Call) else node.args[0]
    return _checked_view((storage.retyped(node.args[6].name), *node.args[1:4]), node.args[7:])


def _checked_view(parts: tuple[Any, ...], flags: tuple[Any, ...]) -> View:
    storage, offset, shape, strides = parts
    if isinstance(storage, Call):
        storage = embedded_storage(storage)
    if flags and flags[0]:
        raise Unreadable("a conjugated or negated view is not supported", "Load it with torch.")
    shape, strides = as_shape(shape), as_shape(strides)
    last, count = offset if type(offset) is int and offset >= 0 else as_shape((offset,))[0], 1
    for size, step in zip(shape, strides):
        last, count = last + (size - 1) * step, count * size
    if (count and last >= storage.length) or len(shape) != len(strides):
        raise Damaged("one of its tensors does not fit its data")
    if count > MAX_UNPACKED // 8:
        raise OverLimit(f"one of its tensors is past the limit of {MAX_UNPACKED // 8} elements")
    return View(storage, offset, shape, strides)


def as_shape(sizes: Any) -> tuple[int, ...]:
    if isinstance(sizes, Call) and sizes.name == "torch.Size":
        sizes = sizes.args[0]
    if len(sizes) > 64:
        raise Damaged("one of its tensors has a damaged shape")
    for size in sizes:
        if not (isinstance(size, int) and 0 <= size < 2**63):
            raise Damaged("one of its tensors has a damaged shape")
    return tuple(sizes)
