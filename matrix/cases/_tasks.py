"""Tiny tasks whose spaces are the same in every version of gym and gymnasium."""

import numpy as np

try:
    import gymnasium as gym
except ImportError:
    import gym

NEW_API = gym.__name__ == "gymnasium"


class Drift(gym.Env):
    """Push a drifting point back to the middle, with one of three pushes."""

    def __init__(self):
        self.observation_space = gym.spaces.Box(-2.0, 2.0, (3,), np.float32)
        self.action_space = gym.spaces.Discrete(3)
        self.position = np.zeros(3, np.float32)
        self.episodes = self.steps = 0

    def reset(self, seed=None, options=None):
        self.episodes += 1
        self.steps = 0
        self.position = np.sin(np.arange(1, 4) * self.episodes).astype(np.float32)
        return (self.observe(), {}) if NEW_API else self.observe()

    def step(self, action):
        self.steps += 1
        moved = np.roll(self.position, 1) + 0.25 * self.push(action)
        self.position = np.clip(moved, -2, 2).astype(np.float32)
        reward, done = 1.0 - float(np.abs(self.position).sum()), self.steps >= 5
        ending = (done, False) if NEW_API else (done,)
        return (self.observe(), reward, *ending, {})

    def push(self, action):
        return int(action) - 1

    def observe(self):
        return self.position.copy()


class SmoothDrift(Drift):
    def __init__(self):
        super().__init__()
        self.action_space = gym.spaces.Box(-1.0, 1.0, (2,), np.float32)

    def push(self, action):
        return float(action[0] - action[1])


class PictureDrift(Drift):
    def __init__(self):
        super().__init__()
        self.observation_space = gym.spaces.Box(0, 255, (6, 6, 1), np.uint8)

    def observe(self):
        return np.resize((self.position + 2) * 63, (6, 6, 1)).astype(np.uint8)


class DictDrift(Drift):
    def __init__(self):
        super().__init__()
        parts = {"position": self.observation_space, "phase": gym.spaces.Discrete(2)}
        self.observation_space = gym.spaces.Dict(parts)

    def observe(self):
        return {"position": self.position.copy(), "phase": self.steps % 2}
