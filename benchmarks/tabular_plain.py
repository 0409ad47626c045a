"""The parts of tabular.py that run inside an environment, with no crossload.

python tabular_plain.py save FOLDER COUNT
python tabular_plain.py forest FILE MEGABYTES
python tabular_plain.py call FOLDER ANSWERS
"""

import os
import pickle
import sys
import warnings
from pathlib import Path

import numpy as np
from sklearn import ensemble, linear_model, neighbors, pipeline, preprocessing, svm, tree

WIDTH = 6
METHODS = ("predict", "predict_proba", "decision_function", "transform")
KINDS = [
    linear_model.LogisticRegression,
    linear_model.Ridge,
    lambda: svm.SVC(C=2),
    lambda: neighbors.KNeighborsClassifier(3),
    lambda: tree.DecisionTreeClassifier(max_depth=4),
    lambda: ensemble.RandomForestRegressor(5, max_depth=3),
    preprocessing.StandardScaler,
    lambda: pipeline.make_pipeline(preprocessing.MinMaxScaler(), linear_model.LogisticRegression()),
]


def save(folder, count):
    for number in range(int(count)):
        rows = np.random.RandomState(number).normal(size=(60, WIDTH))
        model = KINDS[number % len(KINDS)]().fit(rows, (rows[:, 0] > rows[:, 1]).astype(int))
        Path(folder, f"{number}.pkl").write_bytes(pickle.dumps(model))


def forest(path, megabytes):
    """Trees on noise grow until each row has a leaf, so few rows give a large file."""
    random = np.random.RandomState(0)
    rows, targets = random.normal(size=(50_000, WIDTH)), random.normal(size=50_000)
    model = ensemble.ExtraTreesRegressor(1, warm_start=True).fit(rows, targets)
    model.n_estimators = round(float(megabytes) * 1e6 / len(pickle.dumps(model)))
    with open(path, "wb") as file:
        pickle.dump(model.fit(rows, targets), file)


def call(folder, answers):
    """Record each file's answers, or compare them with those recorded: a fork for each file."""
    warnings.simplefilter("ignore")
    rows = np.random.RandomState(0).normal(size=(128, WIDTH))
    for path in Path(folder).glob("*.pkl"):
        if os.fork():
            os.wait()
            continue
        try:
            model = pickle.loads(path.read_bytes())
            found = [getattr(model, name)(rows).ravel() for name in METHODS if hasattr(model, name)]
            recorded = Path(answers, f"{path.name}.npy")
            if recorded.exists():
                print(path.name, np.allclose(np.load(recorded), np.concatenate(found)), flush=True)
            else:
                np.save(recorded, np.concatenate(found))
        finally:
            os._exit(0)


if __name__ == "__main__":
    {"save": save, "forest": forest, "call": call}[sys.argv[1]](*sys.argv[2:])
