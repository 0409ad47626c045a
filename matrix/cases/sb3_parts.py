"""What stable-baselines3 saves in files of their own."""

from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

from crossload import SB3PolicyCase, SB3ReplayBufferCase, SB3VecNormalizeCase

from . import _agents
from ._tasks import Drift, SmoothDrift


class Normalisation(SB3VecNormalizeCase):
    name = "vecnormalize"

    def make_env(self):
        return Drift()

    def build(self):
        settings = {"clip_obs": 1.5, "clip_reward": 2.5, "gamma": 0.93, "epsilon": 1e-6}
        env = VecNormalize(DummyVecEnv([self.make_env]), **settings)
        _agents.a2c(env)
        return env


class ReplayBuffer(SB3ReplayBufferCase):
    name = "replay_buffer"

    def build(self):
        return _agents.sac(SmoothDrift()).replay_buffer


class PolicyAlone(SB3PolicyCase):
    name = "policy_alone"

    def build(self):
        return _agents.ppo(Drift()).policy
