import catboost
import numpy as np

from crossload.plugin import PickleCase


class Trees(PickleCase):
    name = "catboost"
    requires = ["catboost"]

    def build(self):
        rows = np.random.rand(80, 3)
        model = catboost.CatBoostClassifier(4, depth=2, verbose=0, allow_writing_files=False)
        return model.fit(rows, rows.sum(axis=1) > 1.5)

    def spoil_trees(self, model):
        model.shrink(2)

    def spoil_names(self, model):
        model.set_feature_names(["a", "b", "c"])
