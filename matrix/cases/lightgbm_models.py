"""LightGBM's wrappers and boosters, in pickles and in its text format."""

import lightgbm
from _booster_data import AMOUNTS, ROWS, TABLE, THREE_CLASSES, TWO_CLASSES, WITH_CITIES, WORDS

from crossload import LightGBMCase, LightGBMFileCase

SMALL = {"num_leaves": 6, "min_child_samples": 5, "n_jobs": 1, "verbose": -1}


def booster():
    settings = {"objective": "binary", "sigmoid": 0.8, "min_data_per_group": 5, **SMALL}
    return lightgbm.train(settings, lightgbm.Dataset(WITH_CITIES, TWO_CLASSES), 5)


class Pickled(LightGBMCase):
    name = "lgb"
    variants = {"booster": {}, "classifier": {"serializer": "joblib"}, "ranker": {}, "stopped": {}}

    def build(self):
        return getattr(self, f"_{self.variant}")()

    def _booster(self):
        return booster()

    def _classifier(self):
        model = lightgbm.LGBMClassifier(n_estimators=5, class_weight="balanced", **SMALL)
        return model.fit(TABLE, WORDS)

    def _ranker(self):
        model = lightgbm.LGBMRanker(n_estimators=5, boosting_type="dart", **SMALL)
        return model.fit(ROWS, THREE_CLASSES, group=[80, 120])

    def _stopped(self):
        model = lightgbm.LGBMRegressor(n_estimators=60, learning_rate=0.7, **SMALL)
        held_out, stop = [(ROWS[140:], AMOUNTS[140:])], lightgbm.early_stopping(4, verbose=False)
        return model.fit(ROWS[:140], AMOUNTS[:140], eval_set=held_out, callbacks=[stop])


class Saved(LightGBMFileCase):
    name = "lgb_file"

    def build(self):
        return booster()
