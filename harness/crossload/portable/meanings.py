"""Objects whose attributes change between versions while their meaning stays."""

from __future__ import annotations

import random
import sys
from typing import Any, Dict, Optional, Tuple

#: A kind, and the attributes that make an object of that kind what it is.
Meaning = Optional[Tuple[str, Dict[str, Any]]]


def meaning_of(value: Any) -> Meaning:
    from crossload.portable.adapters import gym, torch

    return _random_source(value) or gym.meaning_of(value) or torch.meaning_of(value)


def _random_source(value: Any) -> Meaning:
    if isinstance(value, random.Random):
        return "Random", {"state": repr(value.getstate())}
    numpy = sys.modules.get("numpy")
    if numpy is None:
        return None
    if isinstance(value, numpy.dtype):
        return "dtype", {"name": str(value)}
    if not type(value).__module__.startswith(("numpy.random", "mtrand", "gym.utils.seeding")):
        return None
    if isinstance(value, numpy.random.RandomState):
        return "RandomState", {"state": value.__getstate__()}
    if hasattr(value, "bit_generator"):
        return "Generator", {"state": value.bit_generator.state}
    return None
