import numpy as np
from sklearn.linear_model import Ridge

from crossload.libraries.skops.cases import SkopsCase


class Line(SkopsCase):
    name = "skops"

    def build(self):
        return Ridge(alpha=0.3).fit(np.random.rand(20, 3), np.random.rand(20))

    def spoil_coefficient(self, model):
        model.coef_[0] += 1

    def spoil_setting(self, model):
        model.alpha = 1.0
