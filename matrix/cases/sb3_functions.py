"""Agents that hold functions, which cloudpickle saves as bytecode."""

import numpy as np
from torch import nn

from crossload.schedules import Cosine

from . import _agents
from ._agents import DriftCase


def decay(start, end):
    def schedule(remaining):
        return end + (start - end) * remaining**2

    return schedule


class LambdaSchedule(DriftCase):
    name = "ppo_lambda_schedule"

    def build(self):
        return _agents.ppo(self.make_env(), learning_rate=lambda p: 1e-3 * p + 1e-5)


class ClosureSchedule(DriftCase):
    name = "ppo_closure_schedule"

    def build(self):
        rate, clip = decay(9e-4, 2e-5), decay(0.17, 0.06)
        return _agents.ppo(self.make_env(), learning_rate=rate, clip_range=clip)


class ScheduleClass(DriftCase):
    """The way out: a schedule that is pickled by name."""

    name = "a2c_crossload_schedule"

    def build(self):
        return _agents.a2c(self.make_env(), learning_rate=Cosine(9e-4, 2e-5))


class ScheduleClasses(DriftCase):
    name = "ppo_crossload_schedule"

    def build(self):
        rate, clip = Cosine(9e-4, 2e-5), Cosine(0.17, 0.06)
        return _agents.ppo(self.make_env(), learning_rate=rate, clip_range=clip)


class NumpySchedule(DriftCase):
    """What a schedule returns ends up in the optimizer's state: here, a numpy scalar."""

    name = "ppo_numpy_schedule"

    def build(self):
        return _agents.ppo(self.make_env(), learning_rate=lambda p: 1e-3 * np.exp(p - 1))


class LambdaActivation(DriftCase):
    name = "ppo_lambda_activation"

    def build(self):
        policy = _agents.two_headed(activation_fn=lambda: nn.LeakyReLU(0.3))
        return _agents.ppo(self.make_env(), policy_kwargs=policy)
