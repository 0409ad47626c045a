"""Arrays, tensors and bytes as a dtype, a shape and raw bytes that no version affects."""

from __future__ import annotations

import hashlib
import json
import sys
from typing import Any, Hashable, NamedTuple

from crossload.portable.case import CaseError


class RawArray(NamedTuple):
    library: str  # "numpy", "torch" or "bytes"
    dtype: str
    shape: list[int]
    data: memoryview  # in C order, whatever the strides were

    def digest(self) -> str:
        return hashlib.sha256(self.data).hexdigest()[:32]


def is_tensor(value: Any) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def is_array(value: Any) -> bool:
    numpy = sys.modules.get("numpy")
    return is_tensor(value) or (numpy is not None and isinstance(value, numpy.ndarray))


def is_numpy_scalar(value: Any) -> bool:
    numpy = sys.modules.get("numpy")
    return numpy is not None and isinstance(value, numpy.generic)


def to_raw(value: Any, name: str) -> RawArray:
    """Flatten `value`, without a copy where its memory is already in order."""
    if isinstance(value, (bytes, bytearray)):
        return RawArray("bytes", "bytes", [len(value)], memoryview(value))
    if is_tensor(value):
        return _raw_tensor(value)
    if is_array(value) or is_numpy_scalar(value):
        return _raw_numpy(value, name)
    raise TypeError(f"{name} is {type(value).__name__}, not a numpy array, a torch tensor or bytes")


def from_raw(library: str, dtype: str, shape: list[int], data: bytes) -> Any:
    if library == "bytes":
        return data
    import numpy

    if library == "numpy":
        return numpy.frombuffer(data, dtype=dtype).reshape(shape).copy()
    import torch

    carrier = "int16" if dtype == "bfloat16" else dtype
    tensor = torch.from_numpy(from_raw("numpy", carrier, shape, data))
    return tensor.view(torch.bfloat16) if dtype == "bfloat16" else tensor


def memory_identity(value: Any) -> Hashable | None:
    """Equal for two values that are the same view of the same memory."""
    if is_tensor(value) and str(value.layout) == "torch.strided" and value.numel():
        return value.data_ptr(), tuple(value.shape), tuple(value.stride()), str(value.dtype)
    if is_array(value) and not is_tensor(value) and value.size:
        return value.ctypes.data, value.shape, value.strides, str(value.dtype)
    return None


def is_finite(value: Any) -> bool:
    if is_tensor(value):
        dense = _dense(value)
        if not (dense.is_floating_point() or dense.is_complex()):
            return True
        return bool((dense.float() if dense.element_size() < 4 else dense).isfinite().all())
    if (is_array(value) or is_numpy_scalar(value)) and value.dtype.kind in "fc":
        return bool(sys.modules["numpy"].isfinite(value).all())
    return True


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
    dense = dense.contiguous()
    if dense.is_floating_point() and dense.element_size() < 4:  # numpy lacks bfloat16 and float8
        dense = dense.view(torch.int16 if dense.element_size() == 2 else torch.int8)
    return RawArray("torch", dtype, list(tensor.shape), _bytes_of(dense.numpy()))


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
        return RawArray("numpy", "object", shape, memoryview(_plain_items(array, name)))
    return RawArray("numpy", str(dtype), shape, _bytes_of(array))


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
    return RawArray("numpy", dtype, shape, memoryview(b"".join(part.data for part in parts)))


def _bytes_of(array: Any) -> memoryview:
    if not array.nbytes:
        return memoryview(b"")
    numpy = sys.modules["numpy"]
    return memoryview(numpy.ascontiguousarray(array).reshape(-1).view(numpy.uint8))
