"""Spaces by their definition, which gym and gymnasium share."""

from __future__ import annotations

import sys
from typing import Any

from crossload.plugin import Normalized

#: What defines each kind of space.
_SPACE_ATTRIBUTES = {
    "Box": ("low", "high", "shape", "dtype"),
    "Discrete": ("n", "start"),
    "MultiDiscrete": ("nvec", "start"),
    "MultiBinary": ("shape",),
    "Tuple": ("spaces",),
    "Dict": (),
    "Text": ("min_length", "max_length", "characters"),
    "Sequence": ("feature_space", "stack"),
    "Graph": ("node_space", "edge_space"),
    "OneOf": ("spaces",),
}
#: What versions from before these attributes meant.
_IMPLIED = {"start": 0, "stack": False}
_BOUNDED = ("bounded_below", "bounded_above")


def normalize_space(value: Any) -> Normalized | None:
    """A space by its definition, whichever of the two packages it comes from."""
    value_class = type(value)
    kind = value_class.__name__
    if kind not in _SPACE_ATTRIBUTES or value_class.__module__.split(".")[:2] not in (
        ["gym", "spaces"],
        ["gymnasium", "spaces"],
    ):
        return None
    if kind == "Dict":  # a list: the order of the keys decides the order of the features
        return Normalized(kind, {"spaces": list(value.spaces.items())})
    found = {
        name: getattr(value, name, _IMPLIED[name]) if name in _IMPLIED else getattr(value, name)
        for name in _SPACE_ATTRIBUTES[kind]
    }
    # What a Box samples from depends on these, which its bounds do not always imply.
    found.update({name: vars(value)[name] for name in _BOUNDED if name in vars(value)})
    found["dtype"] = value.dtype
    found.setdefault("shape", vars(value).get("_shape", vars(value).get("shape")))
    if kind == "MultiDiscrete":
        found["start"] = found["start"] + sys.modules["numpy"].zeros_like(found["nvec"])
    return Normalized(kind, found)
