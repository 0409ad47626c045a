"""Call the models of save_boosters.py with no crossload: python booster_answers.py FOLDER OUT"""

import json
import pickle
import sys
import warnings
from pathlib import Path

import joblib
import lightgbm as lgb
import numpy as np
import pandas as pd
import xgboost as xgb
from sklearn.base import clone

random = np.random.RandomState(99)
X = random.normal([40, 3000, 4, 0], [15, 1200, 2, 2], (200, 4))
GAPS = np.where(random.rand(200, 4) < 0.1, np.nan, X)
TABLE = pd.DataFrame(GAPS, columns=["age", "income", "rooms", "score"])
CITIES = TABLE.assign(rooms=pd.Categorical(random.choice(["Oslo", "Bern", "Riga"], 200)))


def load(path):
    if path.suffix == ".pkl":
        return pickle.loads(path.read_bytes())
    if path.suffix == ".joblib":
        return joblib.load(path)
    if path.name.startswith("lgb"):
        return lgb.Booster(model_file=str(path))
    if path.stem.startswith("xgb_booster"):
        return xgb.Booster(model_file=str(path))
    model = xgb.XGBRegressor() if path.stem == "xgb_stopped" else xgb.XGBClassifier()
    model.load_model(str(path))
    return model


def answers(path):
    model = load(path)
    model = model["model"] if isinstance(model, dict) else model
    if hasattr(model, "get_params"):
        repr(model), model.get_params(), repr(clone(model))
    if path.stem == "xgb_unfitted":
        return {}
    if isinstance(model, xgb.Booster):
        rows = xgb.DMatrix(TABLE if model.feature_names else GAPS)
        return {"predict": model.predict(rows).tolist()}
    if "cities" in path.stem or path.stem == "lgb_booster":
        rows = CITIES
    elif path.stem in ("xgb_binary", "xgb_in_dict", "lgb_words"):
        rows = TABLE
    else:
        rows = np.where(np.isnan(GAPS), -1, GAPS) if path.stem == "xgb_missing" else GAPS
    methods = [name for name in ("predict", "predict_proba") if hasattr(model, name)]
    if path.stem == "xgb_softmax":  # XGBoost 1.6 has no probabilities for it
        methods.remove("predict_proba")
    return {name: np.asarray(getattr(model, name)(rows)).tolist() for name in methods}


if __name__ == "__main__":
    found = {}
    folder = Path(sys.argv[1])
    for path in sorted({*folder.glob("[xl]gb_*")} - {*folder.glob("*.crossload")}):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            try:
                found[path.name] = {"answers": answers(path)}
            except Exception as error:
                found[path.name] = {"error": f"{type(error).__name__}: {error}"}
        found[path.name]["warnings"] = [str(warning.message) for warning in caught]
    Path(sys.argv[2]).write_text(json.dumps(found))
