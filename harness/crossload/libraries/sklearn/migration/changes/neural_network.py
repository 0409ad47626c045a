"""`sklearn.neural_network`."""

from __future__ import annotations

from crossload.libraries.sklearn.migration.chain import (
    added,
    derived,
    respelled,
)

added("0.20", "BaseMultilayerPerceptron", n_iter_no_change=2)
added("0.22", "BaseMultilayerPerceptron", max_fun=15000)
derived("1.1", "BernoulliRBM", "components_", _n_features_out=lambda old: len(old["components_"]))
respelled("1.0", "MLPRegressor", "loss", {"squared_loss": "squared_error"})
added("1.7", "MLPRegressor", loss="squared_error")
