"""Compare parameters bit for bit, and outputs within a tolerance."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, Literal

from crossload.portable.formats import number_types
from crossload.results import NOTHING, REORDERED, Difference
from crossload.verdicts.snapshots import Rules, Snapshot, Tensor

Rename = Callable[[str], str]


def compare_parameters(saved: Snapshot, loaded: Snapshot, rename: Rename) -> Iterator[Difference]:
    before, after = saved.parameters or [], loaded.parameters or []
    yield from _repeated("parameter", before, after, rename)
    old = {rename(tensor.name): tensor for tensor in before}
    new = {rename(tensor.name): tensor for tensor in after}
    for name, tensor in old.items():
        if (other := new.get(name)) is None:
            yield Difference("parameter", name, str(tensor), NOTHING, "it is missing")
        elif (tensor.dtype, tensor.shape) != (other.dtype, other.shape):
            what = "dtype" if tensor.dtype != other.dtype else "shape"
            yield Difference("parameter", name, str(tensor), str(other), f"its {what} changed")
        elif tensor.form not in (other.form, None):
            was, now = (side.form or "a plain, dense array" for side in (tensor, other))
            yield Difference("parameter", name, was, now, "its class or layout changed")
        elif tensor.digest or other.digest:
            if tensor.digest != other.digest:
                was, now = (f"digest {side.digest[:12]}" for side in (tensor, other))
                yield Difference("parameter", name, was, now, "its values differ")
        elif not _same_bytes(saved, tensor, loaded, other):
            yield _changed_bytes("parameter", name, saved, tensor, loaded, other)

    common = [name for name in old if name in new]
    memory_of_saved = {_memory(new[name]) for name in common}
    for name, tensor in new.items():
        if name not in old and _memory(tensor) not in memory_of_saved:
            yield Difference("parameter", name, NOTHING, str(tensor), "it was added")
    for was, now in zip(common, [name for name in new if name in old], strict=True):
        if was != now:
            yield Difference("parameter", was, f"before {now}", f"after {now}", REORDERED)
            break
    # Tensors that are no longer tied hold equal values until the next step of training.
    tieable = [name for name in common if old[name].library == "torch"]
    old_ties, new_ties = _ties(tieable, old), _ties(tieable, new)
    for name in tieable:
        if old_ties[name] != new_ties[name]:
            yield Difference("parameter", name, old_ties[name], new_ties[name], "its tie changed")


def compare_outputs(saved: Snapshot, loaded: Snapshot, rules: Rules) -> Iterator[Difference]:
    yield from _repeated("output", saved.outputs or [], loaded.outputs or [], lambda name: name)
    new = {(tensor.name, tensor.part, tensor.rows): tensor for tensor in loaded.outputs or []}
    for tensor in saved.outputs or []:
        name = tensor.title
        if (other := new.get((tensor.name, tensor.part, tensor.rows))) is None:
            yield Difference("output", name, str(tensor), NOTHING, "it is missing")
        elif tensor.part == "labels" and _labels(saved, tensor) == _labels(loaded, other):
            continue
        elif tensor.shape != other.shape or _family(tensor.dtype) != _family(other.dtype):
            yield Difference("output", name, str(tensor), str(other), "its type or shape changed")
        elif tensor.dtype == other.dtype and _same_bytes(saved, tensor, loaded, other):
            continue
        elif _family(tensor.dtype) not in ("float", "integer"):
            yield _changed_bytes("output", name, saved, tensor, loaded, other)
        elif found := _changed_values(saved, tensor, loaded, other, rules):
            yield found


def largest_difference(
    saved: Snapshot, tensor: Tensor, loaded: Snapshot, other: Tensor
) -> float | None:
    """Between two outputs. None where they differ in a way that has no finite size."""
    if tensor.dtype == other.dtype and _same_bytes(saved, tensor, loaded, other):
        return 0
    families = {_family(tensor.dtype), _family(other.dtype)}
    if tensor.shape != other.shape or not families <= {"float", "integer"}:
        return None
    old = _numbers(b"".join(saved.chunks(tensor)), tensor.dtype)
    new = _numbers(b"".join(loaded.chunks(other)), other.dtype)
    differs = (old != new) & ((old == old) | (new == new))
    gap = _largest_gap(old[differs], new[differs]) if differs.any() else 0
    return gap if math.isfinite(gap) else None


def _labels(snapshot: Snapshot, tensor: Tensor) -> bytes:
    """Old releases print a timestamp with the frequency of its index."""
    return re.sub(rb"(?m), freq='[\w-]*'(?=\)$)", b"", b"".join(snapshot.chunks(tensor)))


def _repeated(
    kind: Literal["parameter", "output"], before: list[Tensor], after: list[Tensor], rename: Rename
) -> Iterator[Difference]:
    old, new = (Counter(rename(tensor.title) for tensor in side) for side in (before, after))
    for name, count in (old | new).items():
        if count > 1:
            yield Difference(
                kind, name, f"{old[name]} of it", f"{new[name]} of it", "it is duplicated"
            )


def _memory(tensor: Tensor) -> str:
    return tensor.alias or tensor.name


def _ties(names: list[str], tensors: dict[str, Tensor]) -> dict[str, str]:
    first: dict[str, str] = {}
    owners = {name: first.setdefault(_memory(tensors[name]), name) for name in names}
    return {
        n: "its own memory" if owner == n else f"tied to {owner}" for n, owner in owners.items()
    }


def _same_bytes(saved: Snapshot, tensor: Tensor, loaded: Snapshot, other: Tensor) -> bool:
    return tensor.size == other.size and all(
        a == b for a, b in zip(saved.chunks(tensor), loaded.chunks(other), strict=True)
    )


def _family(dtype: str) -> str:
    is_common = dtype.startswith(("float16", "float32", "float64", "complex64", "complex128"))
    if is_common or dtype in number_types.WIDENED:
        return "float"
    return "integer" if dtype.startswith(("int", "uint", "bool")) else dtype


def _numbers(data: bytes, dtype: str) -> Any:
    import numpy

    if dtype in number_types.WIDENED:
        return number_types.as_values(numpy.frombuffer(data, number_types.carrier(dtype)), dtype)
    return numpy.frombuffer(data, dtype)


def _changed_bytes(
    kind: Literal["parameter", "output"],
    name: str,
    saved: Snapshot,
    tensor: Tensor,
    loaded: Snapshot,
    other: Tensor,
) -> Difference:
    import numpy

    pairs = zip(saved.chunks(tensor), loaded.chunks(other), strict=False)
    if _family(tensor.dtype) not in ("float", "integer"):
        a, b = next(((a, b) for a, b in pairs if a != b), (b"", b""))
        start = next((i for i, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), 0)
        shown = [f"{side} {data[start : start + 16]!r}" for side, data in ((tensor, a), (other, b))]
        return Difference(kind, name, shown[0], shown[1], "its bytes differ")
    total = changed = 0
    largest, first = 0.0, ("", "")
    for a, b in pairs:
        old, new = _numbers(a, tensor.dtype), _numbers(b, tensor.dtype)
        bits = [numpy.frombuffer(data, numpy.uint8).reshape(len(old), -1) for data in (a, b)]
        (places,) = (bits[0] != bits[1]).any(axis=1).nonzero()
        if len(places):
            if not changed:
                first = _at(tensor, total + places[0], old[places[0]], new[places[0]])
            largest = max(largest, _largest_gap(old[places], new[places]))
        total, changed = total + len(old), changed + len(places)
    return Difference(
        kind, name, *first, f"{changed} of {total} values differ, by up to {largest:.3g}"
    )


def _changed_values(
    saved: Snapshot, tensor: Tensor, loaded: Snapshot, other: Tensor, rules: Rules
) -> Difference | None:
    import numpy

    old = _numbers(b"".join(saved.chunks(tensor)), tensor.dtype)
    new = _numbers(b"".join(loaded.chunks(other)), other.dtype)
    if _family(tensor.dtype) == "float":
        with numpy.errstate(all="ignore"):
            wide = [side.astype(numpy.result_type(side, numpy.float64)) for side in (new, old)]
            same = numpy.isclose(wide[0], wide[1], rules.rtol, rules.atol, equal_nan=True)
    else:
        same = old.astype(object) == new.astype(object)
    (places,) = (~same).nonzero()
    if not len(places):
        return None
    gap = _largest_gap(old[places], new[places])
    return Difference(
        "output",
        tensor.title,
        *_at(tensor, places[0], old[places[0]], new[places[0]]),
        f"{len(places)} of {len(old)} values differ, by up to {gap:.3g}",
    )


def _at(tensor: Tensor, position: int, old: Any, new: Any) -> tuple[str, str]:
    import numpy

    index = [int(i) for i in numpy.unravel_index(position, tensor.shape)]
    where = f" at {index}" if index else ""
    return f"{old!s}{where}", f"{new!s}{where}"


def _largest_gap(old: Any, new: Any) -> float:
    import numpy

    with numpy.errstate(all="ignore"):
        gaps = numpy.abs(old.astype(numpy.complex128) - new.astype(numpy.complex128))
    return float(numpy.where(numpy.isnan(gaps), numpy.inf, gaps).max())
