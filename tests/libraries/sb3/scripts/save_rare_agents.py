"""Save the less common agents of this release: FOLDER KIND... The working folder has `before/`."""

import json
import pathlib
import sys

import numpy as np
import stable_baselines3 as sb3
import torch

sys.path.insert(0, "before")
from lab.features import Mixer

RELEASE = tuple(map(int, sb3.__version__.split(".")[:2]))
gym = __import__("gymnasium" if RELEASE >= (2, 0) else "gym")
FOLDER = pathlib.Path(sys.argv[1])


class Steer(gym.Env):
    observation_space = gym.spaces.Box(-1, 1, (4,))
    action_space = gym.spaces.Box(-1, 1, (1,))

    def __init__(self):
        self.rewards = []

    def reset(self, seed=None):
        observation = self.observation_space.sample()
        return (observation, {}) if RELEASE >= (2, 0) else observation

    def step(self, action):
        self.rewards.append(float(np.sum(action)))
        ending = [len(self.rewards) % 5 == 0, *([False] if RELEASE >= (2, 0) else [])]
        return (self.observation_space.sample(), self.rewards[-1], *ending, {})


def goal_space(observation, goal):
    return gym.spaces.Dict(observation=observation, achieved_goal=goal, desired_goal=goal)


class Reach(Steer):
    observation_space = goal_space(gym.spaces.Box(-2, 2, (3,)), gym.spaces.Box(-1, 1, (2,)))

    def compute_reward(self, achieved, desired, info):
        return -np.abs(achieved - desired).sum(axis=-1).astype(np.float32)


class FlipBits(Reach):
    observation_space = goal_space(gym.spaces.MultiBinary(3), gym.spaces.MultiBinary(3))
    action_space = gym.spaces.Discrete(3)


def settings(**policy):
    sizes = {"buffer_size": 99, "learning_starts": 12, "batch_size": 4}
    return {**sizes, "gamma": 0.93, "seed": 1, "policy_kwargs": {"net_arch": [6], **policy}}


def save(name, model, steps=30):
    model.learn(steps).save(str(FOLDER / f"{name}.zip"))
    return model


def save_her(name, algorithm, task, **more):
    model = sb3.HER("MlpPolicy", task, algorithm, 3, max_episode_length=5, **more, **settings())
    save(name, model)
    rows = [task.observation_space.sample() for _ in range(6)]
    actions = [model.predict(row, deterministic=True)[0].tolist() for row in rows]
    rows = [{key: part.tolist() for key, part in row.items()} for row in rows]
    (FOLDER / f"{name}.json").write_text(json.dumps([algorithm.__name__, rows, actions]))


def old_her():
    save_her("sac", sb3.SAC, Reach(), online_sampling=True, use_sde=True)
    save_her("td3", sb3.TD3, Reach(), goal_selection_strategy="final")
    save_her("dqn", sb3.DQN, FlipBits(), online_sampling=True)
    untrained = sb3.HER("MlpPolicy", Reach(), sb3.SAC, max_episode_length=5, **settings())
    untrained.save(str(FOLDER / "untrained.zip"))


def her():
    """The buffer has gone round, and its last episode is unfinished."""
    length = {"max_episode_length": 6} if RELEASE < (2, 0) else {}
    buffer = {"replay_buffer_class": sb3.HerReplayBuffer, "replay_buffer_kwargs": length}
    task = Reach()
    model = sb3.SAC("MultiInputPolicy", task, **buffer, **{**settings(), "buffer_size": 24})
    save("her", model, steps=32).save_replay_buffer(str(FOLDER / "her_buffer.pkl"))
    (FOLDER / "rewards.txt").write_text(json.dumps(task.rewards))


def extractor():
    """Before 1.6 the actor and the critic share it by default."""
    save("extractor", sb3.SAC("MlpPolicy", Steer(), **settings(features_extractor_class=Mixer)))


def thrifty():
    model = save("thrifty", sb3.TD3("MlpPolicy", Steer(), optimize_memory_usage=True, **settings()))
    model.save_replay_buffer(str(FOLDER / "thrifty_buffer.pkl"))


def crossq():
    from sb3_contrib import CrossQ

    save("crossq", CrossQ("MlpPolicy", Steer(), **settings()))


def compiled():
    whole = sb3.A2C("MlpPolicy", Steer(), policy_kwargs={"net_arch": [6]}).learn(10)
    whole.policy = torch.compile(whole.policy, backend="eager")
    whole.save(str(FOLDER / "compiled.zip"))
    part = sb3.SAC("MlpPolicy", Steer(), **settings()).learn(30)
    part.policy.actor = torch.compile(part.policy.actor, backend="eager")
    part.save(str(FOLDER / "compiled_actor.zip"))
    part.policy.save(str(FOLDER / "compiled_policy.pth"))


FOLDER.mkdir()
for kind in sys.argv[2:]:
    globals()[kind]()
