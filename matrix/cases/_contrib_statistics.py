"""Fitted models of statsmodels and scipy, and how people call each."""

import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import interpolate, spatial, stats
from statsmodels.tsa.ar_model import AutoReg
from statsmodels.tsa.arima.model import ARIMA
from statsmodels.tsa.holtwinters import ExponentialSmoothing

_random = np.random.RandomState(0)
X = np.c_[np.ones(120), _random.randn(120, 2)]
Y = X @ [0.5, 1.5, -1.0] + _random.randn(120)
COUNTS = _random.poisson(np.exp(X @ [0.2, 0.4, -0.3]))
TABLE = pd.DataFrame({"y": Y, "a": X[:, 1], "group": _random.choice(list("pqr"), 120)})
WEEKS = pd.date_range("2019-01-06", periods=60, freq="W")
SERIES = pd.Series(50 + _random.randn(60).cumsum() + np.resize([2, 0, -2, 0], 60), WEEKS)
KNOTS = np.linspace(0, 4, 12)

MODELS = {
    "sm_OLS": lambda: sm.OLS(Y, X).fit(),
    "sm_WLS": lambda: sm.WLS(Y, X, weights=1 + X[:, 1] ** 2).fit(cov_type="HC1"),
    "sm_formula": lambda: smf.ols("y ~ a + group", TABLE).fit(),
    "sm_GLM": lambda: sm.GLM(COUNTS, X, family=sm.families.Poisson()).fit(),
    "sm_Logit": lambda: sm.Logit(Y > 0.5, X).fit(disp=0),
    "sm_QuantReg": lambda: sm.QuantReg(Y, X).fit(q=0.7),
    "sm_RLM": lambda: sm.RLM(Y, X).fit(),
    "sm_AutoReg": lambda: AutoReg(SERIES, 2, old_names=False).fit(),
    "sm_ARIMA": lambda: ARIMA(SERIES, order=(1, 1, 1)).fit(),
    "sm_ExponentialSmoothing": lambda: ExponentialSmoothing(
        SERIES, seasonal="add", seasonal_periods=4, initialization_method="estimated"
    ).fit(),
    "scipy_gaussian_kde": lambda: stats.gaussian_kde(Y, weights=1 + X[:, 1] ** 2),
    "scipy_frozen": lambda: stats.gamma(2.5, loc=-1, scale=0.7),
    "scipy_CubicSpline": lambda: interpolate.CubicSpline(KNOTS, np.sin(KNOTS)),
    "scipy_interp1d": lambda: interpolate.interp1d(KNOTS, np.sin(KNOTS), "cubic"),
    "scipy_KDTree": lambda: spatial.KDTree(X[:, 1:]),
}


def answers(name, model):
    """Return its answers on other inputs than it was fitted on."""
    random = np.random.RandomState(7)
    rows, points = np.c_[np.ones(9), random.randn(9, 2)], random.uniform(0.1, 3.9, 9)
    if name in ("sm_AutoReg", "sm_ARIMA", "sm_ExponentialSmoothing"):
        return [model.forecast(5), model.predict(3, 66), model.aic]
    if name.startswith("sm_"):
        new = pd.DataFrame({"a": rows[:, 1], "group": list("pqr") * 3})
        predicted = model.predict(new if name == "sm_formula" else rows)
        return [predicted, model.conf_int(), model.pvalues, bool(str(model.summary()))]
    if name == "scipy_frozen":
        return [model.pdf(points), model.cdf(points), model.mean()]
    return list(model.query(rows[:, 1:], 2)) if name == "scipy_KDTree" else [model(points)]
