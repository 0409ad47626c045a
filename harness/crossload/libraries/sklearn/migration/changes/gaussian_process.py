"""`sklearn.gaussian_process`."""

from __future__ import annotations

from crossload.libraries.sklearn.migration.chain import (
    added,
    dropped,
)

added("0.23", "GaussianProcessRegressor", "X_train_", _y_train_std=1)
dropped("0.24.2", "GaussianProcessRegressor", "_K_inv")
added("1.3", "GaussianProcessRegressor", n_targets=None)
added("1.10", "GaussianProcessRegressor", n_jobs=None)
