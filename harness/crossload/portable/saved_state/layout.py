"""The objects of a library in a model, and their attributes in a form that no release affects."""

from __future__ import annotations

import collections
import datetime
import enum
import hashlib
import inspect
import math
import re
import types
import weakref
from typing import Any, Callable

from crossload.portable.snapshot import arrays
from crossload.portable.snapshot.attributes import Cached, attributes_of, marked
from crossload.portable.snapshot.flatten import join
from crossload.portable.unknown_code import is_known, is_standard, package_of

_DEEPEST, _MOST_ITEMS, _MOST_OBJECTS, _MOST_OF_A_CLASS = 8, 20_000, 20_000, 50
_RELEASE, _ADDRESS = re.compile(r"v?\d+\.\d"), re.compile(r" at 0x\w+")
_LEAVES = (str, bytes, int, float, bool, type(None))


def name_of(value_class: type) -> str:
    return f"{value_class.__module__}:{value_class.__qualname__}"


def objects_of(model: Any, is_wanted: Callable[[str], bool]) -> dict[str, Any]:
    """Return those of the wanted packages, by the first path that leads to each."""
    found: dict[str, Any] = {}
    times: dict[type, int] = {}
    seen, waiting = set(), [("", model)]
    for path, value in waiting:
        if id(value) in seen or type(value) in weakref.ProxyTypes:
            continue
        if isinstance(value, type) or inspect.isroutine(value) or inspect.ismodule(value):
            continue
        seen.add(id(value))
        inside = dict(sorted(attributes_of(value).items(), key=lambda pair: str(pair[0])))
        if is_wanted(package_of(type(value))):
            times[type(value)] = times.get(type(value), 0) + 1
            if times[type(value)] <= _MOST_OF_A_CLASS:
                found[path] = value
        if isinstance(value, dict):
            inside.update(value)
        elif isinstance(value, (list, tuple)) or arrays.holds_objects(value):
            inside.update(enumerate(getattr(value, "flat", value)))  # type: ignore[arg-type]
        elif hasattr(type(value), "__array__"):
            continue
        if len(waiting) < _MOST_OBJECTS:
            waiting += [(join(path, k), v) for k, v in inside.items() if type(v) not in _LEAVES]
    return found


def state_of(value: Any) -> dict[str, Any]:
    """Return its attributes, less its caches and the versions that saved it."""
    return {
        name: item
        for name, item in attributes_of(value).items()
        if type(marked(value, name, item)) is not Cached and not _is_stamp(name, item)
    }


def _is_stamp(name: str, value: Any) -> bool:
    is_release = isinstance(value, str) and bool(_RELEASE.match(value))
    return is_release and "_version" in f"_{name}"


def layout_of(model: Any) -> dict[str, Any]:
    """In the writer: return each object's class and the digests of its attributes, by its path."""
    return {
        path: {
            "class": name_of(type(one)),
            "attributes": {name: digest_of(item) for name, item in state_of(one).items()},
        }
        for path, one in objects_of(model, is_a_library).items()
    }


def is_a_library(package: str) -> bool:
    """Whether it is neither a plugin's library, whose changes that knows, nor the cases folder."""
    return not is_known(package) and package not in ("crossload_cases", "__main__")


def digest_of(value: Any) -> str:
    plain = plain_form(value, lambda number: f"{number:.17g}")
    return hashlib.sha256(ascii(plain).encode()).hexdigest()[:16]


def plain_form(value: Any, number: Callable[[float], Any] = float, depth: int = 0) -> Any:
    """Return lists of plain values. An object is only its class's name, as it has its own path."""
    try:
        return _plain_form(value, number, depth)
    except Exception:  # as for an array that numpy cannot hold; outputs must vouch for it
        return type(value).__name__


def _plain_form(value: Any, number: Callable[[float], Any], depth: int) -> Any:
    def each(items: Any) -> list[Any]:
        listed = list(items) if depth < _DEEPEST else []
        step = len(listed) // _MOST_ITEMS + 1
        return [plain_form(one, number, depth + 1) for one in listed[::step]]

    kind = type(value).__name__
    if type(value) in weakref.ProxyTypes:
        return kind
    if arrays.is_numpy_scalar(value):
        value = (
            value.astype(f"{value.dtype.kind}8[us]") if value.dtype.kind in "Mm" else value
        ).item()
    if (
        value is None
        or kind in ("NAType", "NaTType")
        or (isinstance(value, float) and math.isnan(value))
    ):
        return None
    if isinstance(value, (enum.Enum, bytes, complex, datetime.date, datetime.timedelta)):
        return str(value)
    if isinstance(value, (bool, str)):
        return value if isinstance(value, bool) else str.__str__(value)
    if isinstance(value, (int, float)):
        return number(value) if abs(value) < 2**53 or isinstance(value, float) else hex(value)
    if isinstance(value, (dict, set, frozenset)):
        return [kind, sorted(each(value.items() if isinstance(value, dict) else value), key=ascii)]
    if isinstance(value, (list, tuple, collections.deque)):
        return each(value)
    if isinstance(value, types.SimpleNamespace):
        return each([vars(value)])
    if isinstance(value, type) or inspect.isroutine(value):
        return getattr(value, "__name__", kind)
    if hasattr(value, "tocsr"):
        rows = value.tocsr()
        return ["sparse", *each([rows.shape, rows.data, rows.indices])]
    if hasattr(type(value), "__array__"):
        array = (value.detach().cpu() if hasattr(value, "detach") else value).__array__()
        flat = array.ravel()[:: array.size // _MOST_ITEMS + 1]
        labels = [getattr(value, name, ()) for name in ("index", "columns")]
        items = flat if array.dtype.kind in "Mm" else flat.tolist()
        return ["array", each(array.shape), *map(each, labels), each(items)]
    if kind.startswith("dtype") or kind.endswith(
        ("Dtype", "DType")
    ):  # each release of pandas has its own for text and for times
        return f"dtype {getattr(value, 'kind', value)}"
    # Python's own values, such as a Decimal or a pattern, print what they hold.
    return _ADDRESS.sub("", repr(value)) if is_standard(package_of(type(value))) else kind


def is_close(one: Any, other: Any, rtol: float, atol: float) -> bool:
    """For two plain forms."""
    if type(one) is list and type(other) is list:
        return len(one) == len(other) and all(is_close(*p, rtol, atol) for p in zip(one, other))
    if type(one) is float and type(other) is float:
        return math.isclose(one, other, rel_tol=rtol, abs_tol=atol)
    return type(one) is type(other) and bool(one == other)
