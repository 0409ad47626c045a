"""stable-baselines, on TensorFlow 1."""

import numpy as np
from stable_baselines import DDPG, PPO2
from stable_baselines.common.vec_env import DummyVecEnv
from stable_baselines.ddpg.noise import NormalActionNoise

from crossload import StableBaselinesCase

from ._tasks import Drift, SmoothDrift


class Ppo2(StableBaselinesCase):
    name = "legacy_ppo2"

    def make_env(self):
        return DummyVecEnv([Drift])

    def build(self):
        settings = {"gamma": 0.93, "n_steps": 8, "nminibatches": 2, "noptepochs": 2, "lam": 0.87}
        rates = {"learning_rate": 8e-4, "cliprange": 0.13, "ent_coef": 0.02, "vf_coef": 0.4}
        policy = {"net_arch": [{"pi": [5], "vf": [4]}]}
        return PPO2("MlpPolicy", self.make_env(), policy_kwargs=policy, **settings, **rates).learn(
            16
        )


class Ddpg(StableBaselinesCase):
    name = "legacy_ddpg"
    normalises = {}

    def make_env(self):
        return SmoothDrift()

    def build(self):
        steps = {"nb_rollout_steps": 16, "nb_train_steps": 2, "batch_size": 6}
        rates = {"gamma": 0.93, "tau": 0.3, "actor_lr": 3e-3, "critic_lr": 4e-3}
        model = DDPG(
            "MlpPolicy",
            self.make_env(),
            action_noise=NormalActionNoise(np.zeros(2), np.full(2, 0.15)),
            policy_kwargs={"layers": [5, 4]},
            **steps,
            **rates,
            **self.normalises,
        ).learn(32)
        if model.ret_rms is not None:  # training leaves these at their defaults unless popart is on
            with model.graph.as_default(), model.sess.as_default():
                model.ret_rms.update(np.array([1.5, -4.0, 2.5]))
        return model


class DdpgNormalisedObservations(Ddpg):
    name = "legacy_ddpg_norm_obs"
    normalises = {"normalize_observations": True}


class DdpgNormalisedReturns(Ddpg):
    name = "legacy_ddpg_norm_returns"
    normalises = {"normalize_returns": True}


class DdpgRawParameters(DdpgNormalisedObservations):
    """The file's variables go to `load_parameters` as they are, without `load`'s repairs."""

    name = "legacy_ddpg_raw_parameters"
    requires = ["stable-baselines>=2.5.1"]
    load_with_tolerant = None

    def load(self, path):
        model = super().load(path)
        if hasattr(model, "load_parameters"):
            model.load_parameters(DDPG._load_from_file(str(path))[1])
        return model
