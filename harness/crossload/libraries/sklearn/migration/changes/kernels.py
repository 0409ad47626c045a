"""`sklearn.kernel_approximation`, `sklearn.random_projection` and `sklearn.isotonic`."""

from __future__ import annotations

from crossload.libraries.sklearn.migration.chain import (
    added,
    derived,
    renamed,
)

added("0.24", "Nystroem", n_jobs=None)
derived("1.1", "Nystroem", "components_", _n_features_out=lambda old: len(old["components_"]))
derived(
    "1.1",
    "RBFSampler SkewedChi2Sampler",
    "random_weights_",
    _n_features_out=lambda old: old["n_components"],
)
derived("1.1", "PolynomialCountSketch", "bitHash_", _n_features_out=lambda old: old["n_components"])
derived("1.2", "RBFSampler", "random_weights_", _gamma=lambda old: old["gamma"])
renamed("1.3", "AdditiveChi2Sampler", sample_interval_="_sample_interval")

added("1.1", "BaseRandomProjection", compute_inverse_components=False)
derived(
    "1.3",
    "BaseRandomProjection",
    "components_",
    _n_features_out=lambda old: old["components_"].shape[0],
)

renamed("0.24", "IsotonicRegression", _necessary_X_="X_thresholds_", _necessary_y_="y_thresholds_")
