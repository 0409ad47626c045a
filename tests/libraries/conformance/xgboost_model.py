import json
from pathlib import Path

import numpy as np
import xgboost

from crossload import XGBoostFileCase


def edited(booster, edit):
    booster.save_model("edited.json")
    document = json.loads(Path("edited.json").read_text())
    edit(document["learner"])
    Path("edited.json").write_text(json.dumps(document))
    return xgboost.Booster(model_file="edited.json")


class Booster(XGBoostFileCase):
    name = "xgboost"

    def build(self):
        rows = np.random.rand(60, 3)
        settings = {"max_depth": 2, "nthread": 1}
        return xgboost.train(settings, xgboost.DMatrix(rows, rows.sum(axis=1)), 3)

    def spoil_leaf(self, model):
        def edit(learner):
            learner["gradient_booster"]["model"]["trees"][1]["split_conditions"][-1] += 0.01

        return edited(model, edit)

    def spoil_side_of_gaps(self, model):
        def edit(learner):
            learner["gradient_booster"]["model"]["trees"][0]["default_left"][0] ^= 1

        return edited(model, edit)

    def spoil_best_iteration(self, model):
        model.best_iteration = 0
