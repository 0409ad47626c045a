"""With no crossload, hold HER's copies against what their writers recorded: OLD NEW."""

import json
import pathlib
import sys

import gymnasium as gym
import numpy as np
import stable_baselines3 as sb3

OLD, NEW = map(pathlib.Path, sys.argv[1:])


class Task(gym.Env):
    def __init__(self, observation, goal, action_space):
        parts = {"observation": observation, "achieved_goal": goal, "desired_goal": goal}
        self.observation_space, self.action_space = gym.spaces.Dict(parts), action_space

    def compute_reward(self, achieved, desired, info):
        return np.zeros(len(achieved))


box, bits = gym.spaces.Box, gym.spaces.MultiBinary(3)
reach = Task(box(-2, 2, (3,)), box(-1, 1, (2,)), box(-1, 1, (1,)))
for record in sorted(OLD.glob("*.json")):
    algorithm, rows, actions = json.loads(record.read_text())
    task = Task(bits, bits, gym.spaces.Discrete(3)) if algorithm == "DQN" else reach
    model = getattr(sb3, algorithm).load(NEW / f"{record.stem}.zip", task)
    batch = {key: np.array([row[key] for row in rows]) for key in rows[0]}
    assert np.allclose(model.predict(batch, deterministic=True)[0], actions, atol=1e-6), record
    buffer = model.replay_buffer
    print(record.stem, buffer.n_sampled_goal, buffer.goal_selection_strategy.name)

for record in OLD.glob("rewards.txt"):
    model = sb3.SAC.load(NEW / "her.zip", reach)
    model.load_replay_buffer(NEW / "her_buffer.pkl", truncate_last_traj=False)
    buffer, rewards = model.replay_buffer, json.loads(record.read_text())
    assert np.allclose(buffer.rewards[: buffer.size(), 0], rewards[-buffer.size() :])
    buffer.sample(50)
    print(*buffer.ep_length[: buffer.size(), 0])
