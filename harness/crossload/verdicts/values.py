"""Comparing and showing the descriptions that `portable.describe` makes."""

import json
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from crossload.portable.describe import POINTS
from crossload.results import Curve

#: Math libraries differ in a float's last digits; a changed schedule differs by far more.
FUNCTION_RTOL = 1e-12
ABSENT: dict[str, Any] = {"type": "absent"}

_SHOWN_LENGTH = 160


class Mismatch(NamedTuple):
    """The first place inside two values where they differ."""

    path: str
    saved: Any
    loaded: Any
    #: Whether it lies in what a function returns.
    in_results: bool = False


def mismatch(saved: Any, loaded: Any, path: str = "", rtol: float = 0) -> Mismatch | None:
    differs = Mismatch(path, saved, loaded)
    if isinstance(saved, list) and isinstance(loaded, list):
        if len(saved) != len(loaded):
            return differs
        return _first(
            {f"{path}[{i}]": pair for i, pair in enumerate(zip(saved, loaded, strict=True))}, rtol
        )
    if isinstance(saved, dict) and isinstance(loaded, dict):
        return _node_mismatch(saved, loaded, path, rtol)
    return None if _same_scalar(saved, loaded, rtol) else differs


def is_function(value: Any) -> bool:
    return isinstance(value, dict) and (value["type"] == "function" or "results" in value)


def holds_uncalled(value: Any) -> bool:
    """Whether there is a function in it that was never called, and so never compared."""
    if isinstance(value, dict):
        return value.get("uncalled") is True or any(map(holds_uncalled, value.values()))
    return isinstance(value, list) and any(map(holds_uncalled, value))


def holds_bytecode(value: Any) -> bool:
    """Whether there is a function in it that has no name, and so is pickled as its code."""
    if isinstance(value, dict):
        is_nameless = value.get("type") == "function" and "name" not in value
        return is_nameless or any(map(holds_bytecode, value.values()))
    return isinstance(value, list) and any(map(holds_bytecode, value))


def curve_of(saved: Any, loaded: Any) -> Curve | None:
    """For two schedules that were both called."""
    if not all(
        isinstance(side, dict) and "results" in side and "at" not in side
        for side in (saved, loaded)
    ):
        return None
    before, after = (
        [r if type(r) in (int, float) else None for r in side["results"]]
        for side in (saved, loaded)
    )
    return (
        Curve(list(POINTS), before, after) if any(value is not None for value in before) else None
    )


def is_default(loaded: Any, default: Any) -> bool:
    """Libraries turn a default number into a schedule that always returns it."""
    if is_function(loaded) and not is_function(default) and "results" in loaded:
        return all(mismatch(default, result) is None for result in loaded["results"])
    return mismatch(default, loaded) is None


def _points(function: dict[str, Any]) -> list[Any]:
    return list(function.get("at", POINTS))


def _first(pairs: Mapping[str, tuple[Any, Any]], rtol: float) -> Mismatch | None:
    found = (mismatch(saved, loaded, path, rtol) for path, (saved, loaded) in pairs.items())
    return next((item for item in found if item is not None), None)


def _same_scalar(saved: Any, loaded: Any, rtol: float) -> bool:
    if type(saved) not in (int, float) or type(loaded) not in (int, float):
        return type(saved) is type(loaded) and bool(saved == loaded)
    if saved == loaded:
        return bool(saved != 0 or math.copysign(1, saved) == math.copysign(1, loaded))
    both_floats = type(saved) is type(loaded) is float
    return both_floats and math.isclose(saved, loaded, rel_tol=rtol)


def _node_mismatch(
    saved: dict[str, Any], loaded: dict[str, Any], path: str, rtol: float
) -> Mismatch | None:
    differs = Mismatch(path, saved, loaded)
    if "uncalled" in loaded and is_function(saved):
        return None  # the job died first, or spared it; see `holds_uncalled`
    if "results" in saved:
        if "results" not in loaded or _points(saved) != _points(loaded):
            return Mismatch(path, saved, loaded, in_results=is_function(loaded))
        calls = zip(_points(saved), saved["results"], loaded["results"], strict=True)
        if found := _first({f"{path}({at})": (a, b) for at, a, b in calls}, FUNCTION_RTOL):
            return found._replace(in_results=True)
        # A release may wrap a function in a class of its own; then only the results can tell.
        if saved["type"] != loaded["type"] or _classes_differ(saved, loaded):
            return None
        if saved["type"] == "function":
            return _bound_object_mismatch(saved, loaded, path)
    kind = saved["type"]
    if kind != loaded["type"] or kind == "unreadable" or _classes_differ(saved, loaded):
        return differs
    if kind == "function":  # one that could not be called is known by its name alone
        if "name" not in saved or saved["name"] != loaded.get("name"):
            return differs
        return _bound_object_mismatch(saved, loaded, path)
    if kind == "class":
        return _members(saved.get("body", {}), loaded.get("body", {}), path, rtol)
    if kind == "object":
        return mismatch(saved.get("class"), loaded.get("class"), path) or _members(
            saved["state"], loaded["state"], path, rtol
        )
    if kind == "dict":
        before, after = saved["items"], loaded["items"]
        is_ordered = "ordered" in saved and "ordered" in loaded
        if before.keys() != after.keys() or (is_ordered and list(before) != list(after)):
            return differs
        return _first({f"{path}[{_key(key)}]": (before[key], after[key]) for key in before}, rtol)
    plain = (saved.keys() | loaded.keys()) - {"items", "class", "preview"}
    if any(saved.get(key) != loaded.get(key) for key in plain):
        return differs
    return mismatch(saved.get("items"), loaded.get("items"), path, rtol)


def _bound_object_mismatch(
    saved: dict[str, Any], loaded: dict[str, Any], path: str
) -> Mismatch | None:
    if "self" not in saved:
        return None
    return mismatch(saved["self"], loaded.get("self", ABSENT), f"{path}.__self__")


def _members(
    saved: dict[str, Any], loaded: dict[str, Any], path: str, rtol: float
) -> Mismatch | None:
    """An attribute that a newer version adds is no difference."""
    return _first({f"{path}.{n}": (saved[n], loaded.get(n, ABSENT)) for n in saved}, rtol)


def _classes_differ(saved: dict[str, Any], loaded: dict[str, Any]) -> bool:
    def names(node: dict[str, Any]) -> set[str | None]:
        node = node.get("class", node)
        if node["type"] == "class":
            return {node["name"], node.get("defined", node["name"])}
        return {node.get("kind")}

    return names(saved).isdisjoint(names(loaded))


def show(value: Any) -> str:
    text = _show(value)
    return text if len(text) <= _SHOWN_LENGTH else f"{text[: _SHOWN_LENGTH - 3]}..."


def _key(key: str) -> str:
    return _show(json.loads(key))


def _show(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_show, value[:20]))}]"
    if not isinstance(value, dict):
        return repr(value)
    if "results" in value:
        return _show_function(_points(value), value["results"])
    match value["type"]:
        case "absent":
            return "nothing"
        case "array":
            items = value["preview"] if "preview" in value else _show(value["items"])
            return f"{value['dtype']}{value['shape']} [{items}]"
        case "class":
            return f"the class {value['name']}"
        case "dict":
            items = ", ".join(f"{_key(key)}: {_show(item)}" for key, item in value["items"].items())
            return f"{{{items}}}"
        case "deque" | "set":
            return f"a {value['type']} of {len(value['items'])} items"
        case "function":
            failure = f" ({value['error']})" if "error" in value else ""
            return f"{value.get('name', 'a function')}{failure}"
        case "object":
            name = value.get("kind") or value["class"]["name"].rpartition(".")[2]
            state = ", ".join(f"{key}={_show(item)}" for key, item in value["state"].items())
            return f"{name}({state})"
        case "raised" | "unreadable":
            return f"{value['type']}: {value['error']}"
        case _:
            return str(value.get("text", value["type"]))


def _show_function(points: list[Any], results: list[Any]) -> str:
    if all(result == results[0] for result in results):
        return f"a function that returns {_show(results[0])}"
    chosen = sorted({0, len(points) // 2, len(points) - 1})
    return ", ".join(f"f({points[i]}) = {_show(results[i])}" for i in chosen)
