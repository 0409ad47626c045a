"""Save what this release can, each with its actions on fixed observations: FOLDER."""

import importlib.util
import json
import math
import pathlib
import sys

import gym
import numpy as np
import stable_baselines3 as sb3
from torch import nn

FOLDER = pathlib.Path(sys.argv[1])
ON_POLICY = {"n_steps": 16, "gamma": 0.93, "seed": 1}
OFF_POLICY = {"buffer_size": 99, "learning_starts": 8, "batch_size": 4, "gamma": 0.93, "seed": 1}


class Steer(gym.Env):
    observation_space = gym.spaces.Box(-1, 1, (4,))
    action_space = gym.spaces.Box(-1, 1, (1,))
    steps = 0

    def reset(self):
        return self.observation_space.sample()

    def step(self, action):
        self.steps += 1
        return self.reset(), float(np.sum(action)), self.steps % 5 == 0, {}


class Masked(Steer):
    action_space = gym.spaces.Discrete(3)

    def action_masks(self):
        return [True, True, False]


class Reach(Steer):
    parts = dict.fromkeys(["observation", "achieved_goal", "desired_goal"], Steer.observation_space)
    observation_space = gym.spaces.Dict(parts)

    def compute_reward(self, achieved, desired, info):
        return -np.abs(achieved - desired).sum(axis=-1)


def small():
    return {"policy_kwargs": {"net_arch": [6]}}  # anew each time: an algorithm writes into it


def save(name, model):
    model.learn(32).save(str(FOLDER / f"{name}.zip"))
    if isinstance(model.observation_space, gym.spaces.Box):
        actions = model.predict(np.linspace(-1, 1, 40).reshape(10, 4), deterministic=True)[0]
        (FOLDER / f"{name}.json").write_text(json.dumps([type(model).__name__, actions.tolist()]))
    return model


def ppo(env="CartPole-v1", **settings):
    return sb3.PPO("MlpPolicy", env, batch_size=16, n_epochs=1, **ON_POLICY, **settings)


FOLDER.mkdir(exist_ok=True)
save("CartPole-v1", ppo(learning_rate=8e-4, clip_range=0.13))
save("shared", ppo(Steer(), policy_kwargs={"net_arch": [6, 5, {"pi": [4], "vf": [3]}]}))
save("all_shared", sb3.A2C("MlpPolicy", Steer(), **ON_POLICY, **small()))
save("dqn", sb3.DQN("MlpPolicy", Masked(), **OFF_POLICY, **small()))
save("sac", sb3.SAC("MlpPolicy", Steer(), **OFF_POLICY, **small()))
save("td3", sb3.TD3("MlpPolicy", Steer(), **OFF_POLICY, **small()))
if importlib.util.find_spec("sb3_contrib"):
    import sb3_contrib as contrib

    lstm = {"policy_kwargs": {"lstm_hidden_size": 4, "net_arch": [{"pi": [4], "vf": [3]}]}}
    save(
        "recurrent",
        contrib.RecurrentPPO("MlpLstmPolicy", Steer(), batch_size=16, **ON_POLICY, **lstm),
    )
    save("maskable", contrib.MaskablePPO("MlpPolicy", Masked(), batch_size=16, **ON_POLICY))
    save("trpo", contrib.TRPO("MlpPolicy", Steer(), batch_size=16, **ON_POLICY))
    save("qrdqn", contrib.QRDQN("MlpPolicy", Masked(), **OFF_POLICY, **small()))
    save("tqc", contrib.TQC("MlpPolicy", Steer(), **OFF_POLICY, **small()))
    save("ars", contrib.ARS("LinearPolicy", Steer(), n_delta=2, delta_std=0.07))

    FOLDER /= "harder"
    FOLDER.mkdir()
    her = {
        "replay_buffer_class": sb3.HerReplayBuffer,
        "replay_buffer_kwargs": {"max_episode_length": 5},
    }
    save("her", sb3.SAC("MultiInputPolicy", Reach(), **her, **OFF_POLICY, **small()))
    save(
        "steps",
        ppo(Steer(), learning_rate=lambda p: np.float64(1e-3 if p > 0.5 else 1e-3 * p + 1e-5)),
    )
    save("curve", ppo(Steer(), learning_rate=lambda p: 1e-3 * math.exp(p)))
    save("activation", ppo(Steer(), policy_kwargs={"activation_fn": lambda: nn.ReLU()}))
