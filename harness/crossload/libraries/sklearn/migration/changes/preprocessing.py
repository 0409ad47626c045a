"""`sklearn.preprocessing`."""

from __future__ import annotations

from functools import partial

from crossload.libraries.sklearn.migration.chain import (
    added,
    derived,
    dropped,
    respelled,
    step,
)
from crossload.libraries.sklearn.migration.stored import Stored

added("0.20", "FunctionTransformer", check_inverse=False)
added("0.21", "PolynomialFeatures", order="C")
added("0.21", "MultiLabelBinarizer", _cached_dict=None)
derived(
    "0.21", "QuantileTransformer", "quantiles_", n_quantiles_=lambda old: len(old["quantiles_"])
)
respelled("0.22", "FunctionTransformer", "validate", {None: True})
dropped("0.22", "FunctionTransformer", "pass_y _validate")
added("0.24", "KBinsDiscretizer", dtype=None)
added("0.24", "MinMaxScaler", clip=False)
added("0.24", "RobustScaler", unit_variance=False)
derived(
    "1.0",
    "PolynomialFeatures",
    "n_output_features_",
    _min_degree=lambda old: 0,
    _max_degree=lambda old: old["degree"],
    _n_out_full=lambda old: old["n_output_features_"],
)
dropped("1.2", "PolynomialFeatures", "n_input_features_")
added("1.1", "FunctionTransformer", feature_names_out=None)
added("1.1", "KBinsDiscretizer", subsample=None, random_state=None)


@step("1.1", "KBinsDiscretizer", "its inner edges now include the old tolerance", "bin_edges_")
def edges_without_tolerance(old: Stored) -> None:
    """`transform` added 1e-8 + 1e-5 * |x| to each value before it looked for the bin."""
    import numpy

    result = numpy.empty(len(old["bin_edges_"]), object)
    for feature, edges in enumerate(old["bin_edges_"]):
        inner = numpy.asarray(edges[1:-1], float) - 1e-8
        result[feature] = numpy.r_[edges[0], inner / (1 + 1e-5 * numpy.sign(inner)), edges[-1]]
    old["bin_edges_"] = result


added("1.3", "SplineTransformer", sparse_output=False)
respelled("1.5", "KBinsDiscretizer", "subsample", {"warn": None})


@step("1.6", "FunctionTransformer", "force_all_finite became ensure_all_finite", needs="func")
def ensure_all_finite(old: Stored) -> None:
    """Histogram gradient boosting keeps such a function when it has categorical features."""
    from sklearn.utils import check_array

    func = old["func"]
    if isinstance(func, partial) and func.func is check_array:
        keywords = dict(func.keywords)
        if "force_all_finite" in keywords:
            keywords["ensure_all_finite"] = keywords.pop("force_all_finite")
            old["func"] = partial(check_array, *func.args, **keywords)


added("1.7", "KBinsDiscretizer", quantile_method="linear")
added("1.8", "MaxAbsScaler", clip=False)
added("1.8", "SplineTransformer", handle_missing="error")
respelled("1.9", "KBinsDiscretizer", "quantile_method", {"warn": "linear"})


@step("1.10", "SplineTransformer", needs="bsplines_")
def no_feature_is_skipped(old: Stored) -> None:
    import numpy

    old.add(_unique_knot_mask=numpy.zeros(len(old["bsplines_"]), bool))


@step("1.10", "SplineTransformer", "its splines now wrap around by themselves", needs="bsplines_")
def periodic_splines(old: Stored) -> None:
    """`transform` used to move each value into the first period."""
    if old["extrapolation"] == "periodic":
        for spline in old["bsplines_"]:
            spline.extrapolate = "periodic"
        old.changed_inside(old.made, "bsplines_")
