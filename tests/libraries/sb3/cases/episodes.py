"""Agents whose tasks are random, or not, in different ways."""

from collections import OrderedDict

import numpy as np

from crossload import SB3Case

from . import _agents
from ._tasks import Drift, SmoothDrift, gym


class Gauges(SmoothDrift):
    def __init__(self):
        super().__init__()
        parts = [("speed", 1), ("heading", 2)]  # not in the alphabet's order
        boxes = OrderedDict((name, gym.spaces.Box(-2, 2, (size,))) for name, size in parts)
        self.observation_space = gym.spaces.Dict(boxes)

    def observe(self):
        return {"speed": self.position[:1], "heading": self.position[1:]}


class RareGust(Drift):
    """Most seeds give the same episode."""

    def seed(self, seed=None):
        self.np_random = gym.utils.seeding.np_random(seed)[0]

    def reset(self, seed=None, options=None):
        if seed is not None or not hasattr(self, "np_random"):
            self.seed(seed)
        self.episodes += self.np_random.uniform() < 1e-6
        return super().reset()


class Unseeded(Drift):
    def observe(self):
        return np.random.default_rng().uniform(-1, 1, 3).astype(np.float32)


class Agent(SB3Case):
    load_with_custom_objects = load_with_parameters = load_with_migrated = None

    def make_env(self):
        return self.task()

    def build(self):
        return _agents.a2c(self.make_env())


class Flattened(Agent):
    name = "flattened"
    requires = ["gymnasium"]

    def make_env(self):
        return gym.wrappers.FlattenObservation(Gauges())


class Fixed(Agent):
    name = "fixed"
    task = SmoothDrift


class Rare(Agent):
    name = "rare"
    task = RareGust


class NeverTheSame(Agent):
    name = "unseeded"
    task = Unseeded


class CartPole(Agent):
    name = "cartpole"

    def make_env(self):
        return gym.make("CartPole-v1")


class Shared(Agent):
    name = "shared"
    task = Drift

    def build(self):
        layers = [5, {"pi": [5], "vf": [5, 3]}] if _agents.RELEASE < (1, 8) else [5]
        return _agents.ppo(self.make_env(), policy_kwargs=_agents.one_layer(net_arch=layers))

    def load_with_one_copy_off(self, path):
        model = self.load_with_tolerant(path)
        weight = model.policy.mlp_extractor.value_net[0].weight.data.numpy()
        weight[0, 0] = np.nextafter(weight[0, 0], np.float32(9))
        model.policy_kwargs["activation_fn"] = None
        return model
