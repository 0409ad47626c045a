"""The element types of tensors, and the values of those that numpy lacks."""

from __future__ import annotations

import functools
import math
from typing import Any, NamedTuple


class _Float8(NamedTuple):
    mantissa_bits: int
    bias: int
    nans: tuple[int, ...]
    infinities: tuple[int, ...] = ()


_FLOAT8 = {
    "float8_e4m3fn": _Float8(3, 7, (0x7F, 0xFF)),
    "float8_e4m3fnuz": _Float8(3, 8, (0x80,)),
    "float8_e5m2": _Float8(2, 15, (0x7D, 0x7E, 0x7F, 0xFD, 0xFE, 0xFF), (0x7C, 0xFC)),
    "float8_e5m2fnuz": _Float8(2, 16, (0x80,)),
    "float8_e8m0fnu": _Float8(0, 127, (0xFF,)),
}
#: The types that numpy lacks. float32 holds each of their values.
WIDENED = ("bfloat16", *_FLOAT8)
#: The bytes of one item of each type that can be read.
SIZES = {
    **{f"{kind}{8 * size}": size for kind in ("int", "uint") for size in (1, 2, 4, 8)},
    **{f"float{8 * size}": size for size in (2, 4, 8)},
    **dict.fromkeys(("bool", *_FLOAT8), 1),
    "bfloat16": 2,
    "complex64": 8,
    "complex128": 16,
}


def carrier(dtype: str) -> str:
    """The numpy type that holds the bits of this one."""
    return f"int{8 * SIZES[dtype]}" if dtype in WIDENED else dtype


def as_values(bits: Any, dtype: str) -> Any:
    """A new array with the values of an array of `carrier(dtype)`."""
    import numpy

    if dtype == "bfloat16":  # the upper half of a float32
        wide = numpy.array(bits, numpy.int32, order="C")
        wide <<= 16
        return wide.view(numpy.float32)
    if dtype in _FLOAT8:
        table = numpy.array(_float8_values(dtype), numpy.float32)
        return table[bits.reshape(-1).view(numpy.uint8)].reshape(bits.shape)
    return bits.copy()


@functools.lru_cache(maxsize=None)
def _float8_values(dtype: str) -> list[float]:
    layout = _FLOAT8[dtype]

    def value(bits: int) -> float:
        if bits in layout.nans:
            return math.nan
        if not layout.mantissa_bits:  # a power of two, with no sign and no zero
            return math.ldexp(1, bits - layout.bias)
        steps = 1 << layout.mantissa_bits
        exponent, mantissa = divmod(bits & 0x7F, steps)
        size = math.ldexp(bool(exponent) + mantissa / steps, max(exponent, 1) - layout.bias)
        return (-1 if bits & 0x80 else 1) * (math.inf if bits in layout.infinities else size)

    return [value(bits) for bits in range(256)]
