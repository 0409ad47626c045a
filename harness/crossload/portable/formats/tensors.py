"""The arrays and tensors in an inert graph."""

from __future__ import annotations

import functools
import operator
from typing import Any, Callable, NamedTuple

from crossload.portable.errors import UNSUPPORTED, Damaged, Unreadable
from crossload.portable.formats import dtypes, pickle_graph
from crossload.portable.formats.checkpoints import (
    Storage,
    View,
    as_retyped_view,
    as_shape,
    as_view,
    embedded_storage,
)
from crossload.portable.formats.pickle_graph import Call

_OTHER_TENSORS = (
    ("sparse", "a sparse tensor"),
    ("qtensor", "a quantized tensor"),
    ("meta", "a meta tensor, which has no data"),
)
_DENSE = "torch._utils._rebuild_tensor_v2"
_PLAIN_PARTS = (Storage, tuple, tuple, bool, Call)
_PLAIN_VALUES = (str, bytes, int, float, type(None))


class StoredTensor(NamedTuple):
    dtype: str
    shape: tuple[int, ...]
    device: str
    #: Returns a new numpy array. bfloat16 and float8 are widened to float32, which loses nothing.
    read: Callable[[], Any]
    is_torch: bool = False
    #: Where a dense tensor lies in its storage.
    view: View | None = None

    def bits(self) -> Any:
        """Return it as `arrays.as_bits` returns the loaded one: never widened, maybe read-only."""
        return self.read() if self.view is None else self.view.bits()


def is_plain_tensor(node: Any) -> bool:
    """Whether it is the usual dense tensor of a checkpoint, which holds nothing but its data."""
    if not isinstance(node, Call) or node.name != _DENSE:
        return False
    if len(node.args) != 6 or node.has_state or node.items or node.appended or node.effects:
        return False
    storage, _, shape, strides, requires_grad, hooks = node.args
    return (
        (type(storage), type(shape), type(strides), type(requires_grad), type(hooks))
        == _PLAIN_PARTS
        and hooks.name == "collections.OrderedDict"
        and not (hooks.args or hooks.items or hooks.has_state or hooks.appended or hooks.effects)
    )


def as_tensor(node: Any) -> StoredTensor | None:
    if not isinstance(node, Call) or not node.name.startswith(("torch._", "numpy.")):
        return None
    if node.name.startswith("torch._utils._rebuild_parameter"):
        return as_tensor(node.args[0])
    if node.name.startswith("torch._tensor._rebuild_from_type"):
        return as_tensor(Call(node.args[0], node.args[2]))
    try:
        view = as_view(node) or as_retyped_view(node)
    except Unreadable as error:
        if error.kind != UNSUPPORTED:
            raise
        return _unsupported(str(error))
    if view is not None:
        return from_view(view)
    if node.name.startswith("torch._utils._rebuild_"):
        kind = next((words for part, words in _OTHER_TENSORS if part in node.name), None)
        return _unsupported(kind or f"a tensor that only {node.name} can build")
    if node.name.startswith("numpy.") and node.name.endswith("._frombuffer"):
        data, dtype, shape, order, *axes = node.args
        return _from_parts(data, dtype, shape, order == "F", *axes)
    state = _array_state(node)
    if state and objects_of(node) is None:
        shape, dtype, is_fortran, data = state
        return _from_parts(data, dtype, shape, is_fortran)
    return None


def as_other_array(node: Any) -> StoredTensor | None:
    """A numpy scalar, an array of plain Python values, a masked array, or a bare torch storage."""
    if isinstance(node, Call) and node.name == "torch.storage._load_from_bytes":
        node = embedded_storage(node)
    if isinstance(node, Storage):
        return from_view(View(node, 0, (node.length,), (1,)))
    if is_scalar(node):
        dtype, data = node.args
        return _from_parts(data, dtype, ()) if dtypes.number_name(dtypes.code_of(dtype)) else None
    if isinstance(node, Call) and node.name.endswith("ma.core._mareconstruct"):
        return _masked_array(*node.state[1:6])
    objects = objects_of(node)
    if objects is None or not all(map(_is_plain, objects)):
        return None
    shape = as_shape(_array_state(node)[0])

    def read() -> Any:
        import numpy

        array = numpy.empty(len(objects), object)
        for position, item in enumerate(objects):  # numpy would turn lists into another axis
            array[position] = item
        return array.reshape(shape)

    return StoredTensor("object", shape, "cpu", read)


def _is_plain(item: Any) -> bool:
    """A number or a string, or a list of them, as each row of scipy's `lil_matrix` is."""
    values = item if isinstance(item, list) else [item]
    return all(isinstance(value, _PLAIN_VALUES) for value in values)


def is_scalar(node: Any) -> bool:
    return isinstance(node, Call) and node.name.endswith("multiarray.scalar")


def objects_of(node: Any) -> list[Any] | None:
    """The items of a numpy array of objects, flattened."""
    state = _array_state(node)
    return state[3] if state and isinstance(state[3], list) else None


def has_loose_values(node: Any) -> bool:
    """Whether an array of objects has numbers or text among them, alone or in records."""
    objects = objects_of(node)
    if not objects:
        return False
    is_records = dtypes.code_of(_array_state(node)[1]).startswith("V")
    return is_records or any(
        isinstance(value, (int, float, str)) or (is_scalar(value) and not as_other_array(value))
        for item in objects
        for value in (item if isinstance(item, (list, tuple)) else [item])
    )


def extras_of(node: Any) -> list[Any]:
    """The attributes that a tensor or an array has beside its values."""
    if not isinstance(node, Call) or node.name == _DENSE:
        return []
    if node.name.startswith(("torch._utils._rebuild_parameter", "torch._tensor._rebuild_from")):
        return list(node.args[3:])
    if _array_state(node) and len(node.state) > 5:
        return [node.state[5:]]
    return []


def _array_state(node: Any) -> tuple[Any, ...]:
    """The shape, dtype, Fortran flag and data of a pickled ndarray; empty for anything else."""
    if not isinstance(node, Call) or not isinstance(node.state, tuple):
        return ()
    is_reconstructed = node.name.startswith("numpy.") and node.name.endswith("._reconstruct")
    if not is_reconstructed and node.name not in ("numpy.ndarray", "numpy.matrix"):
        return ()
    # A subclass may add its own state at either end.
    for state in (node.state[-4:], node.state[1:5]):
        if len(state) == 4 and isinstance(state[1], Call) and "dtype" in state[1].name.lower():
            return state
    return ()


def _from_parts(
    data: Any, dtype: Any, shape: Any, is_fortran: Any = False, axes: Any = None
) -> StoredTensor:
    make_dtype = functools.partial(dtypes.to_numpy, dtype)
    return as_array(data, dtypes.code_of(dtype), make_dtype, shape, is_fortran, axes)


def is_number_code(code: str) -> bool:
    """Whether a numpy type code such as "f4" is that of a plain number."""
    return bool(dtypes.number_name(code))


def as_array(
    data: Any,
    code: str,
    make_dtype: Callable[[], Any],
    shape: Any,
    is_fortran: Any = False,
    axes: Any = None,
) -> StoredTensor:
    """A numpy array from its stored parts."""
    shape = as_shape(shape)

    def read() -> Any:
        import numpy

        dtype, buffer = numpy.dtype(make_dtype()), pickle_graph.as_bytes(data)
        if len(buffer) != count_of(shape) * dtype.itemsize:
            raise Damaged("one of its arrays does not fit its data")
        array = numpy.ndarray(shape, dtype, buffer, order="F" if is_fortran else "C")
        return (array.transpose(axes) if axes else array).copy()

    name = dtypes.number_name(code) or "other"
    return StoredTensor(name, tuple(shape[axis] for axis in axes) if axes else shape, "cpu", read)


def _masked_array(shape: Any, dtype: Any, is_fortran: Any, data: Any, mask: Any) -> StoredTensor:
    values = _from_parts(data, dtype, shape, is_fortran)
    if values.dtype == "other":
        return _unsupported("a masked array that does not hold numbers")
    flags = as_array(mask, "b1", lambda: bool, shape, is_fortran)

    def read() -> Any:
        import numpy.ma

        return numpy.ma.masked_array(values.read(), flags.read())

    return values._replace(read=read)


def from_view(view: View) -> StoredTensor:
    storage = view.storage
    return StoredTensor(storage.dtype, view.shape, storage.device, view.values, True, view)


def _unsupported(what: str) -> StoredTensor:
    def refuse() -> Any:
        raise Unreadable(what)

    return StoredTensor("other", (), "", refuse, is_torch=True)


def count_of(shape: tuple[int, ...]) -> int:
    return functools.reduce(operator.mul, shape, 1)
