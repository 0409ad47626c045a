"""`sklearn.cross_decomposition`."""

from __future__ import annotations

from crossload.libraries.sklearn.migration.chain import (
    added,
    derived,
    dropped,
    renamed,
    step,
)
from crossload.libraries.sklearn.migration.stored import Stored

renamed(
    "0.24",
    "_PLS PLSSVD",
    x_mean_="_x_mean",
    y_mean_="_y_mean",
    x_std_="_x_std",
    y_std_="_y_std",
    x_scores_="_x_scores",
    y_scores_="_y_scores",
    norm_y_weights="_norm_y_weights",
)
derived("1.1", "_PLS PLSSVD", "x_weights_", _n_features_out=lambda old: old["x_weights_"].shape[1])
derived(
    "1.1",
    "PLSRegression",
    "_x_scores",
    x_scores_=lambda old: old["_x_scores"],
    y_scores_=lambda old: old["_y_scores"],
)


@step("1.1", "_PLS", "its coefficients are transposed", needs="coef_")
def one_row_for_each_target(old: Stored) -> None:
    if "intercept_" not in old:
        old.add(_coef_=old["coef_"].T, intercept_=old["_y_mean"])
        old.drop("coef_")


renamed("1.3", "_PLS", _coef_="coef_")
dropped("1.3", "_PLS", "_coef_warning")
added("1.3.1", "_PLS", "coef_", _predict_1d=False)


@step("1.5", "_PLS", "its coefficients now include the scale of each feature", needs="coef_")
def coefficients_of_unscaled_features(old: Stored) -> None:
    """`predict` no longer scales its input, so without this step it runs and is wrong."""
    import numpy

    # A user's subclass states no release, so its numbers must show which kind they are.
    scaled = (old["x_rotations_"] @ old["y_loadings_"].T * old["_y_std"]).T
    if numpy.allclose(old["coef_"], scaled, rtol=1e-9, atol=0):
        old["coef_"] = old["coef_"] / old["_x_std"]
