"""Save model folders with MLflow, or call them through it: mlflow_models.py save|call FOLDER OUT"""

import json
import sys
from pathlib import Path

import lightgbm
import mlflow.lightgbm
import mlflow.pyfunc
import mlflow.sklearn
import mlflow.xgboost
import numpy as np
import pandas as pd
import xgboost
from sklearn.ensemble import RandomForestClassifier

random = np.random.RandomState(0)
TABLE = pd.DataFrame(random.randn(120, 3), columns=["a", "b", "c"])
CLASSES = (TABLE.a + TABLE.b * TABLE.c > 0).astype(int)
CONSTRAINTS = Path("constraints.txt")
OTHER_ROWS = pd.DataFrame(random.randn(50, 3), columns=TABLE.columns)


def save(flavour, model, path, **options):
    # Without them MLflow starts a process to find them out.
    options["pip_requirements"] = [*flavour.get_default_pip_requirements(), "psutil==5.9.0"]
    options["pip_requirements"] += ["numpy~=1.22.1", "pandas>=1,<2", f"-c {CONSTRAINTS.absolute()}"]
    flavour.save_model(model, str(path), **options)


folder = Path(sys.argv[2])
if sys.argv[1] == "save":
    forest = RandomForestClassifier(4, max_depth=3, random_state=0).fit(TABLE, CLASSES)
    CONSTRAINTS.write_text("scipy==1.7.3\n")
    options = {"serialization_format": "cloudpickle", "input_example": TABLE[:7]}
    save(mlflow.sklearn, forest, folder / "forest", **options)
    settings = {"objective": "binary", "num_leaves": 5, "verbose": -1, "num_threads": 1}
    leaves = lightgbm.train(settings, lightgbm.Dataset(TABLE, CLASSES), 4)
    save(mlflow.lightgbm, leaves, folder / "leaves")
    settings = {"objective": "binary:logistic", "max_depth": 3, "nthread": 1}
    trees = xgboost.train(settings, xgboost.DMatrix(TABLE, CLASSES), 4)
    save(mlflow.xgboost, trees, folder / "trees")
answers = {
    path.name: np.asarray(mlflow.pyfunc.load_model(str(path)).predict(OTHER_ROWS)).tolist()
    for path in folder.iterdir()
    if path.is_dir()
}
Path(sys.argv[3]).write_text(json.dumps(answers))
