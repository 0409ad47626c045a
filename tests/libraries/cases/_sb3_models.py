import numpy as np

from ._mutation import SUPPLIED, Mutated
from .sb3_algorithms import Dqn, Ppo, Sac
from .sb3_parts import Normalisation, PolicyAlone, ReplayBuffer


def observations(space):
    return np.random.uniform(-3, 3, (20, *space.shape)).astype(space.dtype)


class Agent(Mutated):
    def behaviour(self, model):
        model.action_space.seed(0)
        found = [model.predict(observations(model.observation_space))[0]]
        model.learn(24, reset_num_timesteps=False)
        return [*found, *model.policy.state_dict().values()]


class PpoModel(Agent, Ppo):
    pass


class SacModel(Agent, Sac):
    pass


class DqnModel(Agent, Dqn):
    pass


class PolicyModel(Mutated, PolicyAlone):
    def behaviour(self, model):
        import torch

        rows = torch.as_tensor(observations(model.observation_space))
        return [part.detach() for part in model(rows)]


class VecNormalizeModel(Mutated, Normalisation):
    supplied = (*SUPPLIED, "returns", "class_attributes")

    def behaviour(self, model):
        model.seed(0)
        steps = [model.reset(), *(model.step(np.array([1]))[1] for _ in range(5))]
        return [*steps, model.normalize_obs(observations(model.observation_space))]


class BufferModel(Mutated, ReplayBuffer):
    def behaviour(self, model):
        return [part for part in model.sample(30) if part is not None]
