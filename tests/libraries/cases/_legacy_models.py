import numpy as np

from ._mutation import Mutated
from .legacy_algorithms import Ppo2


class LegacyModel(Mutated, Ppo2):
    def build(self):
        model = super().build()
        model.seed, model.n_cpu_tf_sess = 0, 1  # saved, so that every load trains alike
        return model

    def behaviour(self, model):
        space = model.observation_space
        rows = np.random.uniform(-3, 3, (20, *space.shape))
        found = [model.predict(rows, deterministic=True)[0], model.action_probability(rows)]
        model.learn(16)
        return [*found, *model.get_parameters().values()]
