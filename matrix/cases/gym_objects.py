"""Spaces with their random state, and an environment in mid-episode."""

from collections import OrderedDict

import numpy as np

from crossload import GymCase


def used(spaces):
    """Seeded and drawn from, so that neither a fresh nor a reseeded generator can pass."""
    for seed, space in enumerate(spaces.values(), 11):
        space.seed(seed)
        space.sample()
    return spaces


class SimpleSpaces(GymCase):
    name = "gym_spaces"

    def build(self):
        spaces = self.gym.spaces
        low, high = np.array([-1.5, 0, -np.inf]), np.array([2.5, np.inf, np.inf])
        return used(
            {
                "box": spaces.Box(low, high, dtype=np.float64),
                "image": spaces.Box(3, 200, (2, 2, 3), np.uint8),
                "discrete": spaces.Discrete(7),
                "multi_discrete": spaces.MultiDiscrete([3, 5, 2]),
                "multi_binary": spaces.MultiBinary(6),
            }
        )


class NestedSpaces(GymCase):
    name = "gym_nested_spaces"

    def build(self):
        spaces = self.gym.spaces
        unsorted = OrderedDict(speed=spaces.Box(-2, 3, (2,)), gear=spaces.Discrete(4))
        pair = spaces.Tuple([spaces.Discrete(5), spaces.MultiBinary(3)])
        return used({"dict": spaces.Dict(unsorted), "tuple": pair})


class NewerSpaces(GymCase):
    name = "gymnasium_spaces"
    requires = ["gymnasium>=1.0", "cloudpickle"]

    def build(self):
        spaces = self.gym.spaces
        return used(
            {
                "offset": spaces.Discrete(4, start=-2),
                "text": spaces.Text(9, min_length=3, charset="crosld"),
                "sequence": spaces.Sequence(spaces.Box(-1, 2, (2,)), stack=True),
                "one_of": spaces.OneOf([spaces.Discrete(3), spaces.Box(-1, 2, (2,))]),
            }
        )


class GraphSpace(GymCase):
    name = "gymnasium_graph_space"
    requires = ["gymnasium", "cloudpickle"]
    steps = 2

    def build(self):
        spaces = self.gym.spaces
        return used({"graph": spaces.Graph(spaces.Box(-1, 2, (2,)), spaces.Discrete(3))})


class WrappedEnvironment(GymCase):
    name = "gym_env_mid_episode"

    def build(self):
        wrappers = self.gym.wrappers
        env = self.gym.make("MountainCarContinuous-v0").unwrapped
        env = wrappers.TimeLimit(wrappers.RescaleAction(env, -3.0, 5.0), max_episode_steps=11)
        if self.gym.__name__ == "gym":
            env.seed(5)
            env.reset()
        else:
            env.reset(seed=5)
        for push in (4.0, -2.0, 3.0):
            env.step(np.array([push], np.float32))
        return env
