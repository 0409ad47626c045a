import pickle

import mlflow.sklearn
from sklearn.datasets import make_regression
from sklearn.linear_model import Ridge

from crossload import SklearnCase


class Folder(SklearnCase):
    name = "mlflow"
    suffix = ""

    def build(self):
        return Ridge(0.3).fit(*make_regression(20, 3))

    def save(self, model, path):
        mlflow.sklearn.save_model(model, str(path), pip_requirements=["scikit-learn"])

    def load(self, path):
        return pickle.loads((path / "model.pkl").read_bytes())

    def spoil_coefficient(self, model):
        model.coef_[0] += 1

    def spoil_penalty(self, model):
        model.alpha = 1.0
