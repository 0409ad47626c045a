"""Arrays, tensors and bytes as a dtype, a shape and raw bytes that no version affects."""

from __future__ import annotations

import hashlib
import json
import sys
from typing import Any, Hashable, Iterator, NamedTuple

from crossload.portable.errors import CaseError
from crossload.portable.formats import number_types
from crossload.portable.snapshot import attributes

#: How many items are copied at a time, so that a tensor's size costs no memory.
_PIECE = 1 << 20
_PLAIN_CLASSES = ("bytes", "bytearray", "ndarray", "memmap", "Tensor", "Parameter")


class RawArray(NamedTuple):
    library: str  # "numpy", "torch" or "bytes"
    dtype: str
    shape: list[int]
    #: Bytes or numpy arrays, one after the other.
    parts: list[Any]

    def pieces(self) -> Iterator[Any]:
        """Its bytes in C order, whatever the strides were."""
        for part in self.parts:
            if isinstance(part, (bytes, bytearray)):
                yield part
            elif part.nbytes:
                for piece in _slices(part, part.size):
                    yield sys.modules["numpy"].ascontiguousarray(piece).reshape(-1).view("uint8")

    def digest(self) -> str:
        found = hashlib.sha256()
        for piece in self.pieces():
            found.update(piece)
        return found.hexdigest()[:32]


def is_tensor(value: Any) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def is_array(value: Any) -> bool:
    numpy = sys.modules.get("numpy")
    return is_tensor(value) or (numpy is not None and isinstance(value, numpy.ndarray))


def is_numpy_scalar(value: Any) -> bool:
    numpy = sys.modules.get("numpy")
    return numpy is not None and isinstance(value, numpy.generic)


def holds_objects(value: Any) -> bool:
    return is_array(value) and not is_tensor(value) and value.dtype == object


def form_of(value: Any) -> str:
    """Return its subclass and its sparse layout; "" for a plain, dense one."""
    name = type(value).__name__
    is_library_class = type(value).__module__.partition(".")[0] in ("builtins", "numpy", "torch")
    is_plain = is_numpy_scalar(value) or (is_library_class and name in _PLAIN_CLASSES)
    words = [] if is_plain else [name]
    if is_tensor(value) and str(value.layout) != "torch.strided":
        words.append(str(value.layout).replace("torch.", ""))
    return " ".join(words)


def attributes_of(value: Any) -> dict[str, Any]:
    """Return what it holds besides its items."""
    masked = sys.modules.get("numpy.ma")
    if masked is not None and isinstance(value, masked.MaskedArray):
        return {"fill_value": value.fill_value, "hardmask": value.hardmask}
    if type(value).__module__.partition(".")[0] == "numpy":  # a memmap's file, a matrix's flag
        return {}
    found = attributes.attributes_of(value)
    if type(value).__module__.partition(".")[0] == "torch":  # libraries tag tensors in passing
        return {name: item for name, item in found.items() if not name.startswith("_")}
    return found


def to_raw(value: Any, name: str) -> RawArray:
    if isinstance(value, (bytes, bytearray)):
        return RawArray("bytes", "bytes", [len(value)], [value])
    if is_tensor(value):
        return _raw_tensor(value)
    if is_array(value) or is_numpy_scalar(value):
        return _raw_numpy(value, name)
    raise TypeError(f"{name} is {type(value).__name__}, not a numpy array, a torch tensor or bytes")


def as_bits(value: Any) -> Any:
    """A dense tensor as `StoredTensor.bits` returns it, with no copy; anything else unchanged."""
    if not is_tensor(value) or value.is_quantized or str(value.layout) != "torch.strided":
        return value
    dtype = str(value.dtype).replace("torch.", "")
    try:
        carrier = getattr(sys.modules["torch"], number_types.carrier(dtype))
        plain = value.detach().cpu()
        return (plain if carrier == plain.dtype else plain.view(carrier)).numpy()
    except (TypeError, RuntimeError):  # numpy has no such dtype, or the tensor has no data
        return value


def as_stored(value: Any) -> Any:
    """A dense tensor as `StoredTensor.read` returns it; anything else unchanged."""
    bits = as_bits(value)
    if bits is value or str(value.dtype) == f"torch.{bits.dtype}":
        return bits
    return number_types.as_values(bits, str(value.dtype).replace("torch.", ""))


def from_raw(library: str, dtype: str, shape: list[int], data: bytes) -> Any:
    if library == "bytes":
        return data
    import numpy

    if library == "numpy":
        return numpy.frombuffer(data, dtype=dtype).reshape(shape).copy()
    import torch

    carrier = number_types.carrier(dtype)
    tensor = torch.from_numpy(from_raw("numpy", carrier, shape, data))
    return tensor if carrier == dtype else tensor.view(getattr(torch, dtype))


def memory_identity(value: Any) -> Hashable | None:
    """Equal for two values that are the same view of the same memory."""
    if is_tensor(value) and str(value.layout) == "torch.strided" and value.numel():
        return value.data_ptr(), tuple(value.shape), tuple(value.stride()), str(value.dtype)
    if is_array(value) and not is_tensor(value) and value.size:
        return value.ctypes.data, value.shape, value.strides, str(value.dtype)
    return None


def same_bytes(one: Any, other: Any, name: str) -> bool:
    return to_raw(one, name).digest() == to_raw(other, name).digest()


def is_finite(value: Any) -> bool:
    if is_tensor(value):
        dense = _dense(value)
        if not (dense.is_floating_point() or dense.is_complex()):
            return True
        return all(
            (piece.float() if piece.element_size() < 4 else piece).isfinite().all()
            for piece in _slices(dense, dense.numel())
        )
    if (is_array(value) or is_numpy_scalar(value)) and value.dtype.kind in "fc":
        numpy = sys.modules["numpy"]
        shown = value.compressed() if hasattr(value, "compressed") else numpy.asarray(value)
        return all(numpy.isfinite(piece).all() for piece in _slices(shown, shown.size))
    return True


def _slices(array: Any, size: int) -> Iterator[Any]:
    """Views of an array or a tensor, in C order, of no more than a piece each."""
    if size <= _PIECE:
        yield array
        return
    row_size = size // len(array)
    rows = _PIECE // row_size
    for start in range(0, len(array), rows or 1):
        yield from [array[start : start + rows]] if rows else _slices(array[start], row_size)


def _dense(tensor: Any) -> Any:
    tensor = tensor.detach().cpu()
    return tensor if str(tensor.layout) == "torch.strided" else tensor.to_dense()


def _raw_tensor(tensor: Any) -> RawArray:
    torch = sys.modules["torch"]
    dtype = str(tensor.dtype).replace("torch.", "")
    dense = _dense(tensor)
    if dense.is_quantized:
        dense = dense.dequantize()  # the integers alone would miss a changed scale
    if hasattr(dense, "resolve_conj"):
        dense = dense.resolve_conj().resolve_neg()
    if dense.is_floating_point() and dense.element_size() < 4:  # numpy lacks bfloat16 and float8
        dense = dense.view(torch.int16 if dense.element_size() == 2 else torch.int8)
    return RawArray("torch", dtype, list(tensor.shape), [dense.numpy()])


def _raw_numpy(value: Any, name: str) -> RawArray:
    numpy = sys.modules["numpy"]
    array = numpy.asarray(value)
    dtype, shape = array.dtype, list(array.shape)
    masked = sys.modules.get("numpy.ma")
    if masked is not None and isinstance(value, masked.MaskedArray):
        parts = [_raw_numpy(array, name), _raw_numpy(masked.getmaskarray(value), name)]
        return _joined(f"masked {parts[0].dtype}", shape, parts)
    if dtype.names:  # column by column: the padding between them holds leftovers
        parts = [_raw_numpy(array[column], name) for column in dtype.names]
        columns = ", ".join(f"{column}: {part.dtype}" for column, part in zip(dtype.names, parts))
        return _joined(f"({columns})", shape, parts)
    if dtype.hasobject:  # its bytes are pointers
        return RawArray("numpy", "object", shape, [_plain_items(array, name)])
    return RawArray("numpy", str(dtype), shape, [array])


def _plain_items(array: Any, name: str) -> bytes:
    def refuse(item: Any) -> Any:
        if is_numpy_scalar(item):
            return item.item()
        raise CaseError(
            f"{name} is an array of {type(item).__name__} objects, which has no bytes to compare; "
            "return it from `fields`"
        )

    return json.dumps(array.tolist(), default=refuse).encode()


def _joined(dtype: str, shape: list[int], parts: list[RawArray]) -> RawArray:
    return RawArray("numpy", dtype, shape, [inner for part in parts for inner in part.parts])
