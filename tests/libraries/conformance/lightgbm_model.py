import lightgbm
import numpy as np

from crossload import LightGBMFileCase


class Booster(LightGBMFileCase):
    name = "lightgbm"

    def build(self):
        rows = np.random.rand(80, 3)
        settings = {"objective": "binary", "num_leaves": 3, "verbose": -1, "num_threads": 1}
        return lightgbm.train(settings, lightgbm.Dataset(rows, rows.sum(axis=1) > 1.5), 3)

    def spoil_leaf(self, model):
        model.set_leaf_output(1, 0, 0.5)

    def spoil_link(self, model):
        text = model.model_to_string().replace("binary sigmoid:1", "binary sigmoid:2")
        return lightgbm.Booster(model_str=text)
