from sklearn.datasets import make_regression
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from crossload import SklearnCase


class Pipeline(SklearnCase):
    name = "sklearn"

    def build(self):
        return make_pipeline(StandardScaler(), Ridge(0.3)).fit(*make_regression(20, 3))

    def spoil_coefficient(self, model):
        model[-1].coef_[0] += 1

    def spoil_penalty(self, model):
        model[-1].alpha = 1.0

    def spoil_by_dropping(self, model):
        del model[0].var_
