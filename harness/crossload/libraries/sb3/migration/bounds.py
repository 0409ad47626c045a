"""Detect that an environment's observation bounds have changed since a model was saved."""

from __future__ import annotations

import contextlib
import importlib
import re
import warnings
from typing import Any, Sequence

from crossload.libraries.sb3.loading.moved_names import spaces_package


def new_bounds(space: Any, env_id: str | None, hints: Sequence[str]) -> tuple[str, Any] | None:
    """The environment's name and its space today, where that differs in its bounds alone.

    A file does not name its environment, so without `env_id`, `hints` are searched for one.
    """
    import numpy

    gym = importlib.import_module(spaces_package())
    if not isinstance(space, gym.spaces.Box):
        return None
    name, today = env_id, _space_of(gym, env_id) if env_id else None
    for hint in () if env_id else _registered_in(gym, hints):
        with contextlib.suppress(Exception):  # it may need a simulator that is not installed
            name, today = hint, _space_of(gym, hint)
            break
    if (
        today is None
        and space.dtype.kind == "f"
        and gym.__name__ == "gymnasium"
        and gym.__version__ >= "1"
    ):
        largest = numpy.finfo(numpy.float32).max
        low = numpy.where(space.low == -largest, -numpy.inf, space.low).astype(space.dtype)
        high = numpy.where(space.high == largest, numpy.inf, space.high).astype(space.dtype)
        name, today = (
            "gymnasium 1.0's CartPole and similar environments",
            gym.spaces.Box(low, high, dtype=space.dtype),
        )
    is_comparable = isinstance(today, gym.spaces.Box) and today.shape == space.shape
    return (str(name), today) if is_comparable and today != space else None


def _space_of(gym: Any, env_id: str) -> Any:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return gym.make(env_id).observation_space


def _registered_in(gym: Any, hints: Sequence[str]) -> list[str]:
    """The newest version of each registered environment that a hint names."""
    registry = gym.envs.registry
    ids = sorted(
        getattr(registry, "env_specs", registry), key=lambda name: (len(name), name), reverse=True
    )
    named = [name for hint in hints for name in re.findall(r"([A-Za-z][A-Za-z0-9]*)-v\d+", hint)]
    return [found for name in named for found in ids if found.rpartition("-v")[0] == name][:2]
