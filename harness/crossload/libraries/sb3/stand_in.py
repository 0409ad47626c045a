"""A dummy environment with a model's spaces: enough to load it and train a step."""

from __future__ import annotations

import copy
import importlib
from typing import Any, Mapping

from crossload.libraries.sb3.loading.moved_names import spaces_package

EPISODE_STEPS = 4
_OBSERVATIONS = 32


def sample_observations(space: Any) -> Any:
    """A batch of observations, drawn without touching the space's own random state."""
    import numpy

    if isinstance(getattr(space, "spaces", None), Mapping):
        return {key: sample_observations(part) for key, part in space.spaces.items()}
    if hasattr(space, "low") and space.dtype.kind == "f":
        # Bounds such as 3.4e38 would saturate the network and hide any change in it.
        centre = numpy.clip(0, space.low, space.high)
        low, high = numpy.maximum(space.low, centre - 3), numpy.minimum(space.high, centre + 3)
        batch = numpy.random.RandomState(0).uniform(low, high, (_OBSERVATIONS, *space.shape))
        return batch.astype(space.dtype)
    space = copy.deepcopy(space)
    space.seed(0)
    is_image = len(space.shape) == 3
    return numpy.array([space.sample() for _ in range(2 if is_image else _OBSERVATIONS)])


def as_vector(env: Any) -> Any:
    from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv

    return env if isinstance(env, VecEnv) else DummyVecEnv([lambda: env])


def stand_in_env(observation_space: Any, action_space: Any, count: int = 1) -> Any:
    import numpy
    from stable_baselines3.common.vec_env import DummyVecEnv

    gym = importlib.import_module(spaces_package())
    is_new_api = gym.__name__ == "gymnasium"
    batch = sample_observations(observation_space)

    def row(values: Any, index: int) -> Any:
        if isinstance(values, dict):
            return {key: row(part, index) for key, part in values.items()}
        return values[index % len(values)]

    class StandIn(gym.Env):  # type: ignore[misc,name-defined]
        def __init__(self) -> None:
            self.observation_space = copy.deepcopy(observation_space)
            self.action_space = copy.deepcopy(action_space)
            self.steps = 0
            if not is_new_api:  # where HER looked for the length of an episode
                self.spec = gym.envs.registration.EnvSpec(
                    "StandIn-v0", max_episode_steps=EPISODE_STEPS
                )

        def reset(self, seed: Any = None, options: Any = None) -> Any:
            return (row(batch, self.steps), {}) if is_new_api else row(batch, self.steps)

        def step(self, action: Any) -> Any:
            self.steps += 1
            reward = float(numpy.sin(self.steps + numpy.sum(action)))
            is_done = self.steps % EPISODE_STEPS == 0
            ending = (is_done, False) if is_new_api else (is_done,)
            return (row(batch, self.steps), reward, *ending, {})

        def compute_reward(self, achieved_goal: Any, desired_goal: Any, info: Any) -> Any:
            return -numpy.abs(achieved_goal - desired_goal).sum(axis=-1)

        def action_masks(self) -> Any:
            sizes = getattr(action_space, "nvec", None)
            doubled = 2 if type(action_space).__name__ == "MultiBinary" else 1
            return numpy.ones(action_space.n * doubled if sizes is None else sizes.sum(), bool)

    return DummyVecEnv([StandIn] * count)
