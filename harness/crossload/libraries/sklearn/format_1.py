"""The parts of a model under the names that a snapshot of format 1 has for them."""

from __future__ import annotations

from typing import Any, Iterator, Mapping

from crossload.libraries.sklearn import parts
from crossload.plugin import arrays
from crossload.portable.snapshot.attributes import attributes_of
from crossload.portable.snapshot.flatten import flatten


def is_parameter(value: Any) -> bool:
    return arrays.is_array(value) and not value.dtype.hasobject


def parts_of(model: Any) -> Iterator[tuple[str, Any]]:
    def children(value: Any) -> Any:
        found = _children(value)
        return None if found is None else found.items()

    return flatten(model, children)


def _children(value: Any) -> Mapping[Any, Any] | None:
    classes = parts.lineage(value)
    if arrays.is_array(value) and value.dtype.names:  # a tree's nodes
        return {column: value[column] for column in value.dtype.names}
    if isinstance(value, (list, tuple)) or (arrays.is_array(value) and value.dtype.hasobject):
        items = value.ravel().tolist() if arrays.is_array(value) else value
        if any(is_parameter(item) or _children(item) is not None for item in items):
            return {"(length)": len(items), **dict(enumerate(items))}
    elif type(value).__module__.startswith("scipy.") and hasattr(value, "tocsr"):
        rows = value.tocsr()
        stored = {name: getattr(rows, name) for name in ("shape", "data", "indices", "indptr")}
        return {"(format)": value.format, **stored}
    elif classes & {"Tree", "KDTree", "BallTree"}:
        return parts.children(value)
    elif classes & {"BaseEstimator", "TreePredictor"}:
        return {"(class)": type(value).__name__, **dict(sorted(attributes_of(value).items()))}
    return None
