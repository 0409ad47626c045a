import gym
from stable_baselines import A2C
from stable_baselines.common.vec_env import DummyVecEnv

from crossload import StableBaselinesCase


class Agent(StableBaselinesCase):
    name = "stable-baselines"

    def make_env(self):
        return DummyVecEnv([lambda: gym.make("Pendulum-v0")])

    def build(self):
        return A2C("MlpPolicy", self.make_env(), policy_kwargs={"net_arch": [4]}).learn(10)

    def spoil_weights(self, model):
        model.load_parameters({name: value + 1 for name, value in model.get_parameters().items()})

    def spoil_discount(self, model):
        model.gamma = 0.5
