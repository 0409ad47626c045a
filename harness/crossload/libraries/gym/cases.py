"""gym and gymnasium: spaces and environments."""

from __future__ import annotations

import importlib
import importlib.util
from pathlib import Path
from types import ModuleType
from typing import Any, Mapping, Sequence

from crossload.plugin import Case
from crossload.portable.snapshot.flatten import flatten


class GymCase(Case):
    """A space, a dict of spaces or an environment, saved with cloudpickle.

    The outputs are the next samples of a space, or the next steps of an environment.
    """

    requires: Sequence[str] = ("gymnasium | gym", "cloudpickle")
    suffix = ".pkl"
    #: How many samples or steps make the outputs.
    steps = 8

    @classmethod
    def warm_up(cls) -> None:
        importlib.import_module("cloudpickle")
        gym_module()

    @property
    def gym(self) -> Any:
        """gymnasium where it is installed, else gym."""
        return gym_module()

    def save(self, model: Any, path: Path) -> None:
        import cloudpickle

        path.write_bytes(cloudpickle.dumps(model))

    def load(self, path: Path) -> Any:
        import cloudpickle

        return cloudpickle.loads(path.read_bytes())

    def parameters(self, model: Any) -> Mapping[str, Any]:
        import numpy

        if not hasattr(model, "unwrapped"):
            return {}
        state = vars(model.unwrapped)
        return {name: state[name] for name in sorted(state) if type(state[name]) is numpy.ndarray}

    def fields(self, model: Any) -> Mapping[str, Any]:
        if hasattr(model, "unwrapped"):
            return _environment_fields(model)
        found = {}
        for name, space in _named_spaces(model).items():
            found[name] = space
            found.update(_random_states(space, name))
        return found

    def unchecked(self, model: Any) -> Mapping[str, str]:
        return {"a step's info": "its keys vary by release"} if hasattr(model, "unwrapped") else {}

    def model_paths(self, model: Any) -> Sequence[str]:
        return []  # it takes no rows

    def inputs(self, model: Any) -> Any:
        if hasattr(model, "unwrapped"):
            model.action_space.seed(1)
            return [model.action_space.sample() for _ in range(self.steps)]
        return None

    def outputs(self, model: Any, inputs: Any) -> Mapping[str, Any]:
        if hasattr(model, "unwrapped"):
            # A scalar was stored as an array with no axes.
            actions = [a[()] if getattr(a, "shape", None) == () else a for a in inputs]
            return _leaves({"step": [model.step(action)[:-1] for action in actions]})
        spaces = _named_spaces(model)
        return _leaves({n: [s.sample() for _ in range(self.steps)] for n, s in spaces.items()})


def gym_module() -> ModuleType:
    return importlib.import_module("gymnasium" if importlib.util.find_spec("gymnasium") else "gym")


def _named_spaces(model: Any) -> Mapping[str, Any]:
    return model if isinstance(model, dict) else {"space": model}


def _random_states(space: Any, name: str) -> dict[str, Any]:
    # Not through the property, which would seed a space that has lost its generator.
    state = vars(space)
    found = {f"{name}.np_random": state.get("_np_random", state.get("np_random"))}
    listed = getattr(space, "spaces", ())
    children = dict(listed if hasattr(listed, "items") else enumerate(listed))
    children.update(
        {key: part for key, part in state.items() if key.endswith("_space") and part is not None}
    )
    for key, child in children.items():
        found.update(_random_states(child, f"{name}.{key}"))
    return found


def _environment_fields(env: Any) -> dict[str, Any]:
    found = {"observation_space": env.observation_space, "action_space": env.action_space}
    layers = [env]
    while layers[-1] is not env.unwrapped:
        layers.append(layers[-1].env)
    found["wrappers"] = [type(layer).__name__ for layer in layers]
    for depth, layer in enumerate(layers):
        for name, value in vars(layer).items():
            if name != "env":
                found[f"{depth}.{type(layer).__name__}.{name}"] = value
    return found


def _leaves(value: Any) -> dict[str, Any]:
    def children(item: Any) -> Any:
        if isinstance(item, (list, tuple)):
            return enumerate(item)
        return item.items() if isinstance(item, dict) else None

    return dict(flatten(value, children))
