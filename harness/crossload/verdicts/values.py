"""Compare and format the descriptions from `portable.snapshot.describe`."""

import json
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from crossload.portable.snapshot.functions import POINTS, has_raised
from crossload.results import NOTHING, Curve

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
    saved, loaded = content(saved), content(loaded)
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
    return isinstance(value, dict) and (
        value["type"] == "function" or "results" in value or "samples" in value
    )


def is_known_by_results(saved: dict[str, Any], loaded: dict[str, Any]) -> bool:
    """Whether two functions share neither a name nor a class."""
    if saved["type"] == loaded["type"] == "object":
        return _classes_differ(saved, loaded)
    return "name" not in saved or "name" not in loaded


def _is_cache(value: Any) -> bool:
    return isinstance(value, dict) and value["type"] == "cache"


def content(value: Any) -> Any:
    """What a cache holds; anything else unchanged."""
    return value["value"] if _is_cache(value) else value


def is_empty_cache(saved: Any, loaded: Any) -> bool:
    """A cache may be filled on one side only. Two filled ones must agree."""
    sides = content(saved), content(loaded)
    if not _is_cache(saved) or bool in map(type, sides):
        return False
    return any(
        side is ABSENT or side in (None, []) or (isinstance(side, dict) and _is_empty(side))
        for side in sides
    )


def _is_empty(node: dict[str, Any]) -> bool:
    node = node.get("state", {}).get("(value)", node)  # a subclass of dict or list
    return not (node.get("items", True) if isinstance(node, dict) else node)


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
    """Return the values of two schedules for a plot, if both were called."""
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
    if is_function(saved) and is_function(loaded):
        if found := _results_mismatch(saved, loaded, path):
            return found
        if "function" in (saved["type"], loaded["type"]):
            return _identity_mismatch(saved, loaded, path)
        if _classes_differ(saved, loaded):  # a release may wrap a function in a class of its own
            return None if _has_answers(saved) else differs
    elif "results" in saved or "samples" in saved:
        return differs
    kind = saved["type"]
    if kind != loaded["type"] or kind == "unreadable" or _classes_differ(saved, loaded):
        return differs
    if kind == "class":
        return _members(saved.get("body", {}), loaded.get("body", {}), path, rtol)
    if kind == "object":
        # An added attribute counts if it overrides what the writer's object took from its class.
        overridden = {
            name: value
            for name, value in saved.get("inherited", {}).items()
            if name in loaded["state"] and not (value is None and _is_cache(loaded["state"][name]))
        }
        return mismatch(saved.get("class"), loaded.get("class"), path) or _members(
            {**overridden, **saved["state"]}, loaded["state"], path, rtol
        )
    if kind == "dict":
        before, after = saved["items"], loaded["items"]
        is_ordered = "ordered" in saved and "ordered" in loaded
        if before.keys() != after.keys() or (is_ordered and list(before) != list(after)):
            return differs
        return _first({f"{path}[{_key(key)}]": (before[key], after[key]) for key in before}, rtol)
    plain = (saved.keys() | loaded.keys()) - {"items", "class", "preview", "state"}
    if any(saved.get(key) != loaded.get(key) for key in plain):
        return differs
    return mismatch(saved.get("items"), loaded.get("items"), path, rtol) or _members(
        saved.get("state", {}), loaded.get("state", {}), path, rtol
    )


def _results_mismatch(saved: dict[str, Any], loaded: dict[str, Any], path: str) -> Mismatch | None:
    pairs = {}
    if "results" in saved:
        if "results" not in loaded or _points(saved) != _points(loaded):
            return Mismatch(path, saved, loaded, in_results=True)
        calls = zip(_points(saved), saved["results"], loaded["results"], strict=True)
        pairs = {f"{path}({at})": (before, after) for at, before, after in calls}
    # None is a call that gave no number. A label is absent where that call was not made.
    samples = loaded.get("samples") or dict.fromkeys(saved.get("samples", ()))
    for at, before in saved.get("samples", {}).items():
        if before is not None and at in samples:
            pairs[f"{path}({at})"] = before, samples[at]
    found = _first(pairs, FUNCTION_RTOL)
    return found and found._replace(in_results=True)


def _identity_mismatch(saved: dict[str, Any], loaded: dict[str, Any], path: str) -> Mismatch | None:
    """For two functions whose results agree, which says little: they were only sampled."""
    differs = Mismatch(path, saved, loaded)
    if "self" in saved and (
        found := mismatch(saved["self"], loaded.get("self", ABSENT), f"{path}.__self__")
    ):
        return found
    if "name" in saved and "name" in loaded:
        names = Mismatch(f"{path}.__name__", saved["name"], loaded["name"])
        return None if saved["name"] == loaded["name"] else names
    keys = ("type", "name", "source")
    is_same_source = all(saved.get(key) == loaded.get(key) for key in keys)
    if is_same_source:
        before, after = saved.get("captured", {}), loaded.get("captured", {})
        common = {f"{path}.{name}": (before[name], after[name]) for name in before if name in after}
        if found := _first(common, 0):
            return found
    is_same_code = is_same_source and "results" in saved and saved.get("code") == loaded.get("code")
    return None if is_same_code or _has_answers(saved) else differs


def _has_answers(function: dict[str, Any]) -> bool:
    """Whether it returned anything: two callbacks that both return None may differ."""
    return "samples" in function or any(
        result is not None and not has_raised(result) for result in function.get("results", ())
    )


def _members(
    saved: dict[str, Any], loaded: dict[str, Any], path: str, rtol: float
) -> Mismatch | None:
    """Compare attributes, ignoring those that a newer version adds."""
    pairs = {name: (saved[name], loaded.get(name, ABSENT)) for name in saved}
    return _first({f"{path}.{n}": p for n, p in pairs.items() if not is_empty_cache(*p)}, rtol)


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
        shown = _show_function(_points(value), value["results"])
        return f"{value['name']}: {shown}" if "name" in value else shown
    match value["type"]:
        case "absent":
            return NOTHING
        case "array":
            items = value["preview"] if "preview" in value else _show(value["items"])
            return f"{value.get('form', '')} {value['dtype']}{value['shape']} [{items}]".lstrip()
        case "cache":
            return _show(value["value"])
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
            text = value.get("text", value["type"])
            return text if isinstance(text, str) else _show(text)


def _show_function(points: list[Any], results: list[Any]) -> str:
    if all(result == results[0] for result in results):
        return f"a function that returns {_show(results[0])}"
    chosen = sorted({0, len(points) // 2, len(points) - 1})
    return ", ".join(f"f({points[i]}) = {_show(results[i])}" for i in chosen)
