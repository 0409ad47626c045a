"""Each algorithm of stable-baselines3, with constant schedules."""

from stable_baselines3.common.vec_env import DummyVecEnv

from crossload import SB3Case

from . import _agents
from ._agents import DriftCase, SmoothDriftCase
from ._tasks import Drift


class Ppo(DriftCase):
    name = "ppo"

    def build(self):
        return _agents.ppo(self.make_env())


class A2c(DriftCase):
    name = "a2c"

    def build(self):
        return _agents.a2c(self.make_env())


class Dqn(DriftCase):
    name = "dqn"

    def build(self):
        return _agents.dqn(self.make_env())


class DqnOnSeveralEnvs(SB3Case):
    name = "dqn_multi_env"
    requires = ["stable-baselines3>=1.4"]
    resume_steps = 32

    def make_env(self):
        return DummyVecEnv([Drift] * 4)

    def build(self):
        return _agents.dqn(self.make_env(), target_update_interval=16).learn(32)


class Sac(SmoothDriftCase):
    name = "sac"

    def build(self):
        return _agents.sac(self.make_env())


class Td3(SmoothDriftCase):
    name = "td3"

    def build(self):
        return _agents.td3(self.make_env())


class Ddpg(SmoothDriftCase):
    name = "ddpg"

    def build(self):
        return _agents.ddpg(self.make_env())


class PpoOnCartPole(SB3Case):
    """The one case on a stock environment: gymnasium 1.0 made CartPole's bounds infinite."""

    name = "ppo_cartpole"
    env_id = "CartPole-v1"

    def build(self):
        return _agents.ppo(self.make_env())
