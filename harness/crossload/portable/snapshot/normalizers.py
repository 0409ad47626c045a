"""Values whose attributes change between releases while their meaning stays."""

from __future__ import annotations

import random
import sys
from typing import Any

from crossload.portable import registry
from crossload.portable.library import Normalized


def normalize(value: Any, snapshot_format: int) -> Normalized | None:
    answers = (library.normalize(value, snapshot_format) for library in registry.active())
    return _random_source(value, snapshot_format) or next(filter(None, answers), None)


def _random_source(value: Any, snapshot_format: int) -> Normalized | None:
    if isinstance(value, random.Random):
        own = {} if type(value) is random.Random else {**vars(value), "class": type(value)}
        return Normalized("Random", {**own, "state": repr(value.getstate())})
    numpy = sys.modules.get("numpy")
    if numpy is None:
        return None
    if isinstance(value, numpy.dtype):
        return Normalized("dtype", {"name": str(value), "metadata": dict(value.metadata or {})})
    if not type(value).__module__.startswith(("numpy.random", "mtrand")):
        return None
    if isinstance(value, numpy.random.RandomState):
        state = value.__getstate__()
        if isinstance(state, tuple) and snapshot_format > 1:  # as numpy before 1.17 gives it
            name, key, position, has_gauss, gauss = state
            inner = {"key": key, "pos": position}
            state = {"bit_generator": name, "state": inner, "has_gauss": has_gauss, "gauss": gauss}
        return Normalized("RandomState", {"state": state})
    if hasattr(value, "bit_generator"):
        return Normalized("Generator", {"state": value.bit_generator.state})
    return None
