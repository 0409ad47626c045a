"""Tiny agents. No setting is a default, so that a default cannot pass for a restored value."""

import numpy as np
import stable_baselines3 as sb3
from stable_baselines3.common.noise import NormalActionNoise, OrnsteinUhlenbeckActionNoise
from torch import nn

from crossload import SB3Case

from ._tasks import Drift, SmoothDrift

RELEASE = tuple(map(int, sb3.__version__.split(".")[:2]))
SHARED = {"gamma": 0.93, "seed": 3, "device": "cpu"}
ON_POLICY = {
    **SHARED,
    "learning_rate": 8e-4,
    "n_steps": 8,
    "gae_lambda": 0.87,
    "ent_coef": 0.02,
    "vf_coef": 0.4,
    "max_grad_norm": 0.7,
}
OFF_POLICY = {
    **SHARED,
    "learning_rate": 6e-4,
    "buffer_size": 40,
    "learning_starts": 8,
    "batch_size": 6,
    "tau": 0.3,
    "train_freq": 4,
    "gradient_steps": 2,
}


class DriftCase(SB3Case):
    def make_env(self):
        return Drift()


class SmoothDriftCase(SB3Case):
    def make_env(self):
        return SmoothDrift()


def two_headed(**more):
    heads = {"pi": [5], "vf": [4]}
    # Until 1.8 the two heads were the last item of a list.
    return {"net_arch": [heads] if RELEASE < (1, 8) else heads, "activation_fn": nn.ELU, **more}


def one_layer(**more):
    return {"net_arch": [5], "activation_fn": nn.ELU, **more}


def trained(algorithm, policy, env, settings, changes):
    return algorithm(policy, env, **{**settings, **changes}).learn(16)


def ppo(env, policy="MlpPolicy", **changes):
    own = {"batch_size": 8, "n_epochs": 2, "clip_range": 0.13, "policy_kwargs": two_headed()}
    return trained(sb3.PPO, policy, env, {**ON_POLICY, **own}, changes)


def a2c(env, **changes):
    own = {"rms_prop_eps": 2e-5, "normalize_advantage": True, "policy_kwargs": two_headed()}
    return trained(sb3.A2C, "MlpPolicy", env, {**ON_POLICY, **own}, changes)


def dqn(env, **changes):
    own = {
        "target_update_interval": 8,
        "exploration_fraction": 0.6,
        "exploration_initial_eps": 0.9,
        "exploration_final_eps": 0.15,
        "max_grad_norm": 7,
        "policy_kwargs": one_layer(),
    }
    return trained(sb3.DQN, "MlpPolicy", env, {**OFF_POLICY, **own}, changes)


def sac(env, **changes):
    own = {"ent_coef": "auto_0.4", "target_entropy": -1.5, "policy_kwargs": one_layer()}
    return trained(sb3.SAC, "MlpPolicy", env, {**OFF_POLICY, **own}, changes)


def td3(env, **changes):
    own = {
        "action_noise": NormalActionNoise(np.zeros(2), np.full(2, 0.15)),
        "policy_delay": 3,
        "target_policy_noise": 0.15,
        "target_noise_clip": 0.4,
        "policy_kwargs": one_layer(),
    }
    return trained(sb3.TD3, "MlpPolicy", env, {**OFF_POLICY, **own}, changes)


def ddpg(env, **changes):
    noise = OrnsteinUhlenbeckActionNoise(np.zeros(2), np.full(2, 0.25), theta=0.2)
    own = {"action_noise": noise, "policy_kwargs": one_layer()}
    return trained(sb3.DDPG, "MlpPolicy", env, {**OFF_POLICY, **own}, changes)
