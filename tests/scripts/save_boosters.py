"""Save XGBoost and LightGBM models as people do: python save_boosters.py FOLDER [PATTERN ...]"""

import fnmatch
import pickle
import sys
import warnings
from pathlib import Path

import joblib
import lightgbm as lgb
import numpy as np
import pandas as pd
import xgboost as xgb
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

XGB = tuple(int(part) for part in xgb.__version__.split(".")[:2])
NAMES = ["age", "income", "rooms", "score"]

random = np.random.RandomState(0)
X = random.normal([40, 3000, 4, 0], [12, 900, 1, 1], (300, 4))
Y = (X[:, 0] - 40) / 12 + (X[:, 1] - 3000) / 900 * X[:, 3] + random.normal(0, 0.8, 300)
TWO, THREE = (Y > 0.3).astype(int), np.digitize(Y, [-0.5, 0.6])
WORDS = np.array(["low", "mid", "top"], dtype=object)[THREE]
GAPS = np.where(random.rand(300, 4) < 0.1, np.nan, X)
TABLE = pd.DataFrame(GAPS, columns=NAMES)
CITIES = TABLE.assign(rooms=pd.Categorical(np.array(["Oslo", "Bern", "Riga"])[THREE[::-1]]))
CITIES.loc[Y > 1, "rooms"] = "Riga"
SMALL = {"n_estimators": 5, "max_depth": 3, "learning_rate": 0.4, "n_jobs": 1}
LEAVES = {"n_estimators": 5, "num_leaves": 6, "min_child_samples": 5, "n_jobs": 1, "verbose": -1}


def xgb_stopped(**settings):
    settings = {**SMALL, "n_estimators": 60, "learning_rate": 0.9, **settings}
    stop = {"early_stopping_rounds": 4}
    early, late = (stop, {}) if XGB >= (1, 6) else ({}, stop)
    model = xgb.XGBRegressor(**settings, **early)
    return model.fit(X[:200], Y[:200], eval_set=[(X[200:], Y[200:])], verbose=False, **late)


def xgb_booster(**settings):
    settings = {"objective": "binary:logistic", "max_depth": 3, "base_score": 0.3, **settings}
    held = [(xgb.DMatrix(TABLE[200:], TWO[200:]), "held")]
    data = xgb.DMatrix(TABLE[:200], TWO[:200])
    return xgb.train(settings, data, 30, evals=held, early_stopping_rounds=3, verbose_eval=False)


def lgb_stopped():
    model = lgb.LGBMRegressor(**{**LEAVES, "n_estimators": 60, "learning_rate": 0.9})
    stop = [lgb.early_stopping(4, verbose=False)]
    return model.fit(X[:200], Y[:200], eval_set=[(X[200:], Y[200:])], callbacks=stop)


def lgb_booster():
    settings = {"objective": "binary", "num_leaves": 6, "verbose": -1, "num_threads": 1}
    return lgb.train({**settings, "min_data_per_group": 5}, lgb.Dataset(CITIES, TWO), 5)


def xgb_classifier(**settings):
    return xgb.XGBClassifier(**{**SMALL, **settings})


MODELS = {
    "xgb_binary.pkl": lambda: xgb_classifier(scale_pos_weight=2).fit(TABLE, TWO),
    "xgb_three.joblib": lambda: xgb_classifier().fit(GAPS, THREE),
    "xgb_softmax.pkl": lambda: xgb_classifier(objective="multi:softmax").fit(X, THREE),
    "xgb_logitraw.pkl": lambda: xgb_classifier(objective="binary:logitraw").fit(X, TWO),
    "xgb_words.pkl": lambda: XGB < (1, 6) and xgb_classifier().fit(X, WORDS),
    "xgb_signs.pkl": lambda: XGB < (1, 6) and xgb_classifier().fit(X, TWO * 2 - 1),
    "xgb_truths.pkl": lambda: xgb_classifier().fit(X, TWO.astype(bool)),
    "xgb_floats.pkl": lambda: xgb_classifier().fit(X, TWO.astype(float)),
    "xgb_poisson.pkl": lambda: xgb.XGBRegressor(
        objective="count:poisson", base_score=2.5, **SMALL
    ).fit(X, THREE),
    "xgb_tweedie.pkl": lambda: xgb.XGBRegressor(
        objective="reg:tweedie", tweedie_variance_power=1.3, **SMALL
    ).fit(X, THREE),
    "xgb_missing.pkl": lambda: xgb.XGBRegressor(
        missing=-1.0, monotone_constraints="(1,0,0,0)", **SMALL
    ).fit(np.where(np.isnan(GAPS), -1, GAPS), Y),
    "xgb_stopped.pkl": xgb_stopped,
    "xgb_stopped_forest.pkl": lambda: xgb_stopped(num_parallel_tree=2, subsample=0.8),
    "xgb_linear.pkl": lambda: xgb.XGBClassifier(booster="gblinear", n_estimators=5, n_jobs=1).fit(
        X / X.std(0), THREE
    ),
    "xgb_dart.pkl": lambda: xgb.XGBRegressor(booster="dart", rate_drop=0.4, **SMALL).fit(X, Y),
    "xgb_ranker.pkl": lambda: xgb.XGBRanker(**SMALL).fit(X, THREE, group=[100, 200]),
    "xgb_forest.pkl": lambda: xgb.XGBRFClassifier(n_estimators=4, max_depth=3).fit(X, THREE),
    "xgb_targets.pkl": lambda: (
        XGB >= (1, 6) and xgb.XGBRegressor(tree_method="hist", **SMALL).fit(X, np.c_[Y, THREE])
    ),
    "xgb_vector_leaves.pkl": lambda: (
        XGB >= (2, 0)
        and xgb.XGBRegressor(multi_strategy="multi_output_tree", **SMALL).fit(X, np.c_[Y, THREE])
    ),
    "xgb_cities.pkl": lambda: (
        XGB >= (1, 6)
        and xgb_classifier(enable_categorical=True, tree_method="hist").fit(CITIES, TWO)
    ),
    "xgb_unfitted.pkl": xgb_classifier,
    "xgb_pipeline.pkl": lambda: make_pipeline(StandardScaler(), xgb_classifier()).fit(X, TWO),
    "xgb_in_dict.pkl": lambda: {"model": xgb_classifier().fit(TABLE, TWO), "threshold": 0.4},
    "xgb_booster.pkl": xgb_booster,
    "xgb_booster.json": xgb_booster,
    "xgb_booster.ubj": lambda: XGB >= (1, 6) and xgb_booster(),
    "xgb_booster_plain.model": xgb_booster,
    "xgb_booster_dart.model": lambda: xgb_booster(booster="dart", rate_drop=0.4),
    "xgb_booster_linear.model": lambda: xgb_booster(booster="gblinear"),
    "xgb_three.json": lambda: xgb_classifier().fit(GAPS, THREE),
    "xgb_three.bin": lambda: xgb_classifier().fit(GAPS, THREE),
    "xgb_words.json": lambda: XGB < (1, 6) and xgb_classifier().fit(X, WORDS),
    "xgb_stopped.json": xgb_stopped,
    "xgb_cities.json": lambda: MODELS["xgb_cities.pkl"](),
    "lgb_words.pkl": lambda: lgb.LGBMClassifier(class_weight="balanced", **LEAVES).fit(
        TABLE, WORDS
    ),
    "lgb_cities.joblib": lambda: lgb.LGBMClassifier(min_data_per_group=5, **LEAVES).fit(
        CITIES, TWO
    ),
    "lgb_stopped.pkl": lgb_stopped,
    "lgb_dart.pkl": lambda: lgb.LGBMRegressor(
        boosting_type="dart", objective="poisson", zero_as_missing=True, **LEAVES
    ).fit(GAPS, THREE),
    "lgb_linear.pkl": lambda: (
        lgb.__version__ >= "3.2" and lgb.LGBMRegressor(linear_tree=True, **LEAVES).fit(X, Y)
    ),
    "lgb_ranker.pkl": lambda: lgb.LGBMRanker(**LEAVES).fit(X, THREE, group=[100, 200]),
    "lgb_pipeline.pkl": lambda: make_pipeline(StandardScaler(), lgb.LGBMClassifier(**LEAVES)).fit(
        X, TWO
    ),
    "lgb_booster.pkl": lgb_booster,
    "lgb_booster.txt": lgb_booster,
}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for name, build in MODELS.items():
        is_wanted = any(fnmatch.fnmatch(name, pattern) for pattern in sys.argv[2:] or "*")
        model, path = is_wanted and build(), folder / name
        if model is False:  # this release cannot make it
            continue
        if path.suffix == ".pkl":
            path.write_bytes(pickle.dumps(model))
        elif path.suffix == ".joblib":
            joblib.dump(model, path, compress=3)
        else:
            model.save_model(str(path))
