"""A short seeded episode in an agent's task, which shows whether the task is still the same.

The writer's actions are stored and played again. Were the policy to choose them, each step would
amplify the rounding of the one before.
"""

from __future__ import annotations

import importlib
import random
from typing import Any, Callable, Iterator, Mapping

from crossload.libraries.sb3.loading.moved_names import spaces_package
from crossload.libraries.sb3.stand_in import sample_observations
from crossload.libraries.torch.precision import in_double_precision
from crossload.portable.errors import describe_error

EPISODE = "episode"
_SEED = 11


class Episode:
    """`make_env` must give a new environment each time."""

    def __init__(self, model: Any, make_env: Callable[[], Any]) -> None:
        self._model, self._make_env = model, make_env

    def plan(self, steps: int) -> dict[str, Any]:
        """In the writer: return what a reader needs to repeat it, or else the `problem`."""
        try:
            samples = sample_observations(self._model.action_space)
            actions = [samples[step % len(samples)].tolist() for step in range(steps)]
            seen, env = self._play(actions, _SEED)
            if not _is_same(seen, self._play(actions, _SEED)[0]):
                return {"problem": "the task does not repeat itself from a seed"}
            is_random = _has_drawn(env) or not _is_same(seen, self._play(actions, _SEED + 1)[0])
        except Exception as error:
            return {"problem": f"the task fails on sampled actions ({describe_error(error)})"}
        try:
            self._actions(seen)
            has_actions = True
        except Exception:  # a layer of the user's may not run in float64
            has_actions = False
        first_draws = _draws(_generator(_SEED)) if is_random else None
        return {"actions": actions, "first_draws": first_draws, "has_actions": has_actions}

    def outputs(self, plan: Mapping[str, Any]) -> dict[str, Any]:
        """Return what the task showed at each step, and what the agent would do on seeing that."""
        seen = self._play(plan["actions"], _SEED)[0]
        if plan["has_actions"]:
            seen["actions"] = self._actions(seen)
        return {f"{EPISODE}.{name}": values for name, values in seen.items()}

    def _play(self, actions: list[Any], seed: int) -> tuple[dict[str, Any], Any]:
        """What the first of the environments showed, and all of them."""
        import numpy
        import torch

        # These give the same numbers in every release, so only gym's own seed needs to vary.
        for seed_globally in (random.seed, numpy.random.seed, torch.manual_seed):
            seed_globally(_SEED)
        env = self._model._wrap_env(self._make_env())
        env.seed(seed)
        for task in _tasks(env):
            for space in _spaces(task):
                space.seed(seed)
        first, dtype = env.reset(), env.action_space.dtype
        steps = [env.step(numpy.array([action] * env.num_envs, dtype)) for action in actions]
        observations = [first, *(step[0] for step in steps)]
        series_by_name = {"observations": observations}
        if isinstance(observations[0], Mapping):
            series_by_name = {
                f"observations.{key}": [observation[key] for observation in observations]
                for key in sorted(observations[0])
            }
        series_by_name.update(rewards=[s[1] for s in steps], ends=[s[2] for s in steps])
        return {name: numpy.array(v)[:, 0] for name, v in series_by_name.items()}, env

    def _actions(self, seen: Mapping[str, Any]) -> Any:
        prefix, policy = "observations.", self._model.policy
        parts = {name[len(prefix) :]: v for name, v in seen.items() if name.startswith(prefix)}
        with in_double_precision(policy):
            return policy.predict(parts or seen["observations"], deterministic=True)[0]


def why_not_repeatable(plan: Mapping[str, Any] | None) -> str:
    """In the reader: why the writer's episode cannot be played here, or nothing."""
    if plan is None:
        return "the saved snapshot is too old to have it"
    if plan.get("first_draws") and plan["first_draws"] != _draws(_generator(_SEED)):
        return f"the task is random, and this {spaces_package()} draws other numbers from a seed"
    return ""


def _generator(seed: int) -> Any:
    """A RandomState before gym 0.22, and a Generator since."""
    return importlib.import_module(f"{spaces_package()}.utils.seeding").np_random(seed)[0]


def _draws(generator: Any) -> list[str]:
    whole = getattr(generator, "integers", None) or generator.randint
    return [f"{x:.9g}" for x in (generator.uniform(), generator.normal(), whole(1000))]


def _tasks(env: Any) -> list[Any]:
    """None of those that run in other processes."""
    return [task.unwrapped for task in getattr(env.unwrapped, "envs", ())]


def _spaces(task: Any) -> Iterator[Any]:
    """The innermost ones: releases differ in how a Dict passes its seed on."""
    pending = [task.observation_space, task.action_space]
    while pending:
        space = pending.pop()
        parts = getattr(space, "spaces", None)
        if parts is None:
            yield space
        else:
            pending += parts.values() if isinstance(parts, Mapping) else parts


def _has_drawn(env: Any) -> bool:
    """Whether the task used a generator of gym's. A second seed may miss that, as with a coin."""
    tasks = _tasks(env)
    if not tasks:
        return True
    owners = (tasks[0], *_spaces(tasks[0]))
    found = (vars(owner).get("_np_random", vars(owner).get("np_random")) for owner in owners)
    generators = {id(generator): generator for generator in found if generator is not None}
    return any(_draws(one) != _draws(_generator(_SEED)) for one in generators.values())


def _is_same(one: Mapping[str, Any], other: Mapping[str, Any]) -> bool:
    return all(one[name].tobytes() == other[name].tobytes() for name in one)
