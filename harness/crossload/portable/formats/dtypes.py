"""A numpy dtype as it appears in an inert graph."""

from __future__ import annotations

import re
from typing import Any

from crossload.portable.errors import Unreadable
from crossload.portable.formats import pickle_graph

_NUMBER_KINDS = {"f": "float", "i": "int", "u": "uint", "c": "complex"}
#: Positions in a dtype's pickled state.
_BYTE_ORDER, _SUBARRAY, _NAMES, _FIELDS, _ITEM_SIZE, _FLAGS, _METADATA = 1, 2, 3, 4, 5, 7, 8


def number_name(code: Any) -> str | None:
    """Such as "float32" for "f4". None for text, dates, records and objects."""
    if not isinstance(code, str) or not re.fullmatch(r"[fiucb]\d{1,2}", code):
        return None
    return "bool" if code == "b1" else f"{_NUMBER_KINDS[code[0]]}{int(code[1:]) * 8}"


def code_of(dtype: Any) -> str:
    """Such as "f4" or "U12". Empty for a dtype that is not built into numpy."""
    if dtype.name == "numpy.dtype" and str(dtype.args[0]) == "numpy.record":
        return f"V{dtype.state[_ITEM_SIZE]}"
    is_builtin = dtype.name == "numpy.dtype" and isinstance(dtype.args[0], str)
    return dtype.args[0] if is_builtin else ""


def holds_objects(dtype: Any) -> bool:
    if "stringdtype" in dtype.name.lower():
        return True
    state = dtype.state if dtype.has_state else ()
    return code_of(dtype).startswith("O") or (len(state) > _FLAGS and bool(state[_FLAGS] & 1))


def item_size(dtype: Any) -> int:
    if dtype.has_state and dtype.state[_ITEM_SIZE] >= 0:
        return int(dtype.state[_ITEM_SIZE])
    return int(_known_code(dtype)[1:])


def to_numpy(dtype: Any, depth: int = 0) -> Any:
    import numpy

    code, state = _known_code(dtype), dtype.state
    if depth > pickle_graph.MAX_DEPTH or holds_objects(dtype):
        raise Unreadable("an array of records that hold objects")
    if state[_SUBARRAY]:
        return numpy.dtype((to_numpy(state[_SUBARRAY][0], depth + 1), state[_SUBARRAY][1]))
    if state[_NAMES]:
        fields = [state[_FIELDS][name] for name in state[_NAMES]]
        return numpy.dtype(
            {
                "names": list(state[_NAMES]),
                "formats": [to_numpy(field[0], depth + 1) for field in fields],
                "offsets": [field[1] for field in fields],
                "itemsize": state[_ITEM_SIZE],
            }
        )
    if code[0] in "Mm":
        unit, count = state[_METADATA][1][:2]
        code += f"[{count}{pickle_graph.as_bytes(unit).decode()}]"
    return numpy.dtype(state[_BYTE_ORDER] + code)


def _known_code(dtype: Any) -> str:
    code = code_of(dtype)
    if not re.fullmatch(r"[fiucbUSVMmO]\d+", code):
        raise Unreadable("an array of a dtype that is not built into numpy")
    return code
