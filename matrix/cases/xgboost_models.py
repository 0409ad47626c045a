"""XGBoost's wrappers and boosters, in pickles and in its own files."""

import xgboost
from _booster_data import AMOUNTS, ROWS, TABLE, THREE_CLASSES, TWO_CLASSES, WITH_CITIES, WORDS
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from crossload import SkipCase, XGBoostCase, XGBoostFileCase

RELEASE = tuple(int(part) for part in xgboost.__version__.split(".")[:2])
SMALL = {"n_estimators": 5, "max_depth": 3, "learning_rate": 0.4, "n_jobs": 1}


def booster():
    settings = {"objective": "count:poisson", "max_depth": 3, "base_score": 2.5, "nthread": 1}
    return xgboost.train(settings, xgboost.DMatrix(ROWS, THREE_CLASSES), 5)


class Pickled(XGBoostCase):
    name = "xgb"
    variants = {
        "booster": {},
        "categories": {},
        "classifier": {"serializer": "joblib"},
        "dart": {},
        "labels": {},
        "linear": {},
        "pipeline": {},
        "ranker": {},
        "stopped": {},
        "vector_leaves": {},
    }

    def build(self):
        return getattr(self, f"_{self.variant}")()

    def _booster(self):
        return booster()

    def _categories(self):
        if RELEASE < (1, 6):
            raise SkipCase("categorical splits came in XGBoost 1.6")
        model = xgboost.XGBClassifier(enable_categorical=True, tree_method="hist", **SMALL)
        return model.fit(WITH_CITIES, TWO_CLASSES)

    def _classifier(self):
        return xgboost.XGBClassifier(reg_alpha=0.2, **SMALL).fit(TABLE, THREE_CLASSES)

    def _dart(self):
        return xgboost.XGBRegressor(booster="dart", rate_drop=0.4, **SMALL).fit(ROWS, AMOUNTS)

    def _labels(self):
        if RELEASE >= (1, 6):
            raise SkipCase("XGBoost 1.6 stopped encoding labels")
        return xgboost.XGBClassifier(**SMALL).fit(ROWS, WORDS)

    def _linear(self):
        model = xgboost.XGBRegressor(booster="gblinear", n_estimators=5, base_score=0.2, n_jobs=1)
        return model.fit(ROWS / ROWS.std(axis=0), AMOUNTS)

    def _pipeline(self):
        model = xgboost.XGBClassifier(scale_pos_weight=2, **SMALL)
        return make_pipeline(StandardScaler(), model).fit(ROWS, TWO_CLASSES)

    def _ranker(self):
        return xgboost.XGBRanker(**SMALL).fit(ROWS, THREE_CLASSES, group=[80, 120])

    def _stopped(self):
        """It predicts with fewer trees than it has, and each round has two."""
        stop = {"early_stopping_rounds": 4}
        early, late = (stop, {}) if RELEASE >= (1, 6) else ({}, stop)
        settings = {**SMALL, "n_estimators": 60, "num_parallel_tree": 2, "subsample": 0.8}
        model = xgboost.XGBRegressor(**settings, **early)
        held_out = [(ROWS[140:], AMOUNTS[140:])]
        return model.fit(ROWS[:140], AMOUNTS[:140], eval_set=held_out, verbose=False, **late)

    def _vector_leaves(self):
        if RELEASE < (2, 0):
            raise SkipCase("trees with several outputs came in XGBoost 2.0")
        model = xgboost.XGBRegressor(multi_strategy="multi_output_tree", **SMALL)
        return model.fit(ROWS, ROWS[:, ::2] + AMOUNTS[:, None])


class Saved(XGBoostFileCase):
    name = "xgb_file"
    # Without a known ending, releases before 2.1 write the binary format.
    variants = {"json": {"suffix": ".json"}, "model": {"suffix": ".model"}}

    def build(self):
        # Before 1.4, a file keeps less than the booster that was just trained has.
        booster().save_model(f"trained{self.suffix}")
        return xgboost.Booster(model_file=f"trained{self.suffix}")
