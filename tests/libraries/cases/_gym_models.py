import numpy as np

from ._mutation import Mutated
from .gym_objects import SimpleSpaces, WrappedEnvironment


class SpacesModel(Mutated, SimpleSpaces):
    def behaviour(self, model):
        samples = [(space, space.sample()) for space in model.values() for _ in range(20)]
        return [part for space, sample in samples for part in (sample, sample in space)]


class EnvironmentModel(Mutated, WrappedEnvironment):
    supplied = ()

    def behaviour(self, model):
        steps = [model.step(np.array([push], np.float32))[:4] for push in np.linspace(-3, 5, 12)]
        return [*(part for step in steps for part in step), model.reset()[0]]
