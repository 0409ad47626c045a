"""Save MLflow folders, or call them through MLflow: mlflow_classes.py save|call FOLDER KIND..."""

import json
import pickle
import sys
from pathlib import Path

import mlflow.pyfunc
import numpy as np
import pandas as pd

random = np.random.RandomState(0)
TABLE = pd.DataFrame(random.randn(60, 3), columns=["a", "b", "c"])
OTHER_ROWS = pd.DataFrame(random.randn(9, 3), columns=TABLE.columns)


class Scorer(mlflow.pyfunc.PythonModel):
    def load_context(self, context):
        self.path = context.artifacts["forest"]
        with open(self.path, "rb") as file:
            self.forest = pickle.load(file)

    def predict(self, context, model_input, params=None):
        return np.round(self.forest.predict(model_input) * 100, 3)


def save(kind, path):
    options = {"pip_requirements": ["pandas"], "input_example": TABLE[:8]}
    if kind in ("pyfunc", "skops"):
        from sklearn.ensemble import RandomForestRegressor

        forest = RandomForestRegressor(3, max_depth=3, random_state=0).fit(TABLE, TABLE.a)
        Path("forest.pkl").write_bytes(pickle.dumps(forest))
    if kind == "pyfunc":
        artifacts = {"forest": "forest.pkl"}
        mlflow.pyfunc.save_model(path, python_model=Scorer(), artifacts=artifacts, **options)
    elif kind == "skops":
        mlflow.sklearn.save_model(
            forest, path, skops_trusted_types=["sklearn.tree._tree.Tree"], **options
        )
    else:
        from torch import nn

        options["input_example"] = np.float32(TABLE[:8])
        module = nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 1))
        mlflow.pytorch.save_model(module, path, serialization_format=kind, **options)


if __name__ == "__main__":
    answers = {}
    for kind in sys.argv[3:]:
        path = f"{sys.argv[2]}/{kind}"
        if sys.argv[1] == "save":
            save(kind, path)
        rows = OTHER_ROWS if kind in ("pyfunc", "skops") else np.float32(OTHER_ROWS)
        answers[kind] = np.asarray(mlflow.pyfunc.load_model(path).predict(rows)).tolist()
    Path(f"{sys.argv[1]}.json").write_text(json.dumps(answers))
