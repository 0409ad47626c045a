import numpy as np
from crossload_statsmodels import ResultsCase
from statsmodels.genmod.api import GLM, families
from statsmodels.regression.linear_model import OLS


class Ols(ResultsCase):
    name = "ols"

    def build(self):
        return OLS(np.random.rand(20), np.random.rand(20, 3)).fit(cov_type="HC1")

    def spoil_coefficient(self, results):
        results.params[0] += 1

    def spoil_setting(self, results):
        results.use_t = not results.use_t


class Glm(ResultsCase):
    name = "glm"

    def build(self):
        return GLM(np.random.poisson(3, 20), np.random.rand(20, 3), families.Poisson()).fit()
