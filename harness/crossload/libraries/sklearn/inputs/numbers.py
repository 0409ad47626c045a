"""Numbers like those that one estimator was fitted on, from the statistics that it kept."""

from __future__ import annotations

from collections import defaultdict
from typing import Any, Iterator, Mapping, Sequence

import numpy as np

from crossload.libraries.sklearn.inputs import samples
from crossload.libraries.sklearn.inputs.samples import (
    ROWS,
    WIDE,
    Column,
    Sample,
    as_objects,
    from_matrix,
)
from crossload.libraries.sklearn.parts import lineage

#: Attributes whose rows are training rows, or centres of them.
_EXAMPLES = [
    "_fit_X",
    "support_vectors_",
    "X_train_",
    "X_fit_",
    "X_",
    "_fit_X_",
    "cluster_centers_",
    "subcluster_centers_",
    "centroids_",
    "means_",
    "theta_",
    "quantiles_",
]
#: Attributes with a typical value of each feature, and with how far values lie from it.
_CENTRES = ("mean_", "center_", "location_", "_x_mean", "x_mean_", "statistics_")
_SPREADS = ("scale_", "_x_std", "x_std_")
#: Other attributes whose last axis is the features.
_PER_FEATURE = [
    "coef_",
    "components_",
    "feature_log_prob_",
    "scores_",
    "variances_",
    "lambdas_",
    "dictionary",
    "covariance_",
    "K_fit_rows_",
    "idf_",
    "_idf_diag",
    "n_bins_",
    "max_abs_",
    "labels_",
]
_TAKE_COUNTS = {"MultinomialNB", "ComplementNB", "TfidfTransformer", "LatentDirichletAllocation"}


def width_of(model: Any) -> int | None:
    """Estimators from before 0.23, and some later ones, have no `n_features_in_`."""
    state = getattr(model, "__dict__", {})
    if "ranking_" in state:  # RFE's `n_features_` counts those that it keeps
        return len(state["ranking_"])
    for name in ("n_features_in_", "n_features_", "n_input_features_", "_n_features", "n_features"):
        if isinstance(state.get(name), (int, np.integer)) and state[name] > 0:
            return int(state[name])
    if "shape_fit_" in state:
        return int(state["shape_fit_"][-1])
    layers = state.get("coefs_", [state.get("random_weights_")])
    if isinstance(layers, list) and layers and np.ndim(layers[0]) == 2:
        return int(layers[0].shape[0])
    if "KernelDensity" in lineage(model) and "tree_" in state:
        return int(state["tree_"].data.shape[1])
    names = (*_EXAMPLES, *_CENTRES, *_SPREADS, *_PER_FEATURE)
    shapes = (getattr(state.get(name), "shape", ()) for name in names)
    return next((int(shape[-1]) for shape in shapes if shape and shape[-1]), None)


def sample_of(model: Any, random: Any) -> Sample:
    state, classes, width = vars(model), lineage(model), width_of(model)
    if "IsotonicRegression" in classes and "X_min_" in state:
        values = random.uniform(state["X_min_"], state["X_max_"], ROWS)
        return Sample(samples.NUMBERS, columns={0: Column(values)})
    if width is None or width > WIDE:
        return Sample(width=width)
    if "category_count_" in state:
        codes = [random.randint(c.shape[1], size=ROWS) for c in state["category_count_"]]
        return from_matrix(np.array(codes, float).T, is_fixed=True)
    if classes & _TAKE_COUNTS:
        return from_matrix(random.poisson(min(1.5, 30 / width), (ROWS, width)).astype(float))
    for derive in (_near_examples, _within_range, _near_centre, _near_boundary):
        matrix = derive(model, width, random)
        if matrix is not None:
            finite = np.where(np.isfinite(matrix), matrix, random.rand(ROWS, width))
            # Distances are computed from the data, so they have ties only if the stored ones do.
            return from_matrix(finite, is_fixed=str(state.get("metric")) == "precomputed")
    return Sample(width=width)


def _numbers(value: Any, *shape: int | None) -> Any:
    """Return an attribute as floats if it is an array of this shape, in which None is any size."""
    found = getattr(value, "shape", ())
    fits = len(found) == len(shape) and all(w in (None, f) and f for f, w in zip(found, shape))
    if not fits or not hasattr(value, "dtype") or value.dtype.kind not in "fiub":
        return None
    return np.asarray(value.toarray() if hasattr(value, "toarray") else value, float)


def _near_examples(model: Any, width: int, random: Any) -> Any:
    state, classes = vars(model), lineage(model)
    stored = [state.get(name) for name in _EXAMPLES]
    if "KernelDensity" in classes:
        stored.append(np.asarray(state["tree_"].data))
    if "Nystroem" in classes:
        stored.append(state["components_"])
    for examples in stored:
        if getattr(examples, "shape", ())[1:] == (width,) and examples.shape[0]:
            rows = between(examples, random)
            return rows if rows is None else _with_ties(rows, examples, state, random)
    return None


def _with_ties(rows: Any, examples: Any, state: dict[str, Any], random: Any) -> Any:
    """Where features have few values, real rows are equally far from several examples."""
    examples = examples.values if hasattr(examples, "iloc") else examples
    examples = examples.tocsr() if hasattr(examples, "tocsr") else examples
    some = _numbers(examples[: ROWS * 4], None, rows.shape[1])
    half = np.arange(0, ROWS, 2)
    if "cluster_centers_" in state and len(some) <= ROWS:  # so that each cluster has a row
        rows[half] += (some[half // 2 % len(some)] - rows[half]) * 0.9
    # Only in whole numbers is a distance of zero exact, but a vote does not depend on that.
    is_exact = (some == np.round(some)).all() or (
        "_y" in state and state.get("weights") == "uniform"
    )
    if is_exact and all(len(np.unique(column)) * 2 <= len(some) for column in some.T):
        picks = random.randint(len(some), size=(len(half), some.shape[1]))
        rows[half] = some[picks, np.arange(some.shape[1])]
    return rows


def between(examples: Any, random: Any) -> Any:
    """Return rows between these, and never on one: a distance of zero is all rounding error."""
    examples = examples.values if hasattr(examples, "iloc") else examples
    examples = examples.tocsr() if hasattr(examples, "tocsr") else examples
    count, width = examples.shape
    start = _numbers(examples[random.randint(count, size=ROWS)], ROWS, width)
    end = _numbers(examples[random.randint(count, size=ROWS)], ROWS, width)
    if start is None:
        return None
    rows = start + (end - start) * random.uniform(0.05, 0.6, (ROWS, 1))
    spread = np.where(start.std(axis=0) > 0, start.std(axis=0), np.abs(rows[0]) / 4)
    return rows + spread * random.uniform(0, 0.2, rows.shape)


def _within_range(model: Any, width: int, random: Any) -> Any:
    state = vars(model)
    low, high = (_numbers(state.get(name), width) for name in ("data_min_", "data_max_"))
    if "max_abs_" in state:
        low, high = -state["max_abs_"], state["max_abs_"]
    if "bsplines_" in state:
        knots = [spline.t[spline.k : len(spline.t) - spline.k] for spline in state["bsplines_"]]
        low, high = (np.array([one[end] for one in knots]) for end in (0, -1))
    if low is None or high is None:
        return None
    beyond = 0.0 if state.get("extrapolation") == "error" else 0.1
    return low + (high - low) * random.uniform(-beyond, 1 + beyond, (ROWS, width))


def _near_centre(model: Any, width: int, random: Any) -> Any:
    state = vars(model)
    centres, spreads = (
        [found for found in (_numbers(state.get(n), width) for n in names) if found is not None]
        for names in (_CENTRES, _SPREADS)
    )
    if not centres and not spreads:
        return None
    centre = centres[0] if centres else np.zeros(width)
    spread = spreads[0] if spreads else np.where(centre == 0, 1, np.abs(centre) / 2)
    return centre + spread * random.normal(size=(ROWS, width))


def _near_boundary(model: Any, width: int, random: Any) -> Any:
    """Far from where a linear classifier's scores are zero, every probability is 0 or 1."""
    state = vars(model)
    weights = _numbers(state.get("coef_"), None, width)
    if weights is None or "classes_" not in state or not np.isfinite(weights).all():
        return None
    sizes = np.abs(weights).max(axis=0)
    spread = 1 / np.where(sizes > 1e-9, sizes, 1)
    offsets = np.resize(np.asarray(state.get("intercept_", 0.0), float), len(weights))
    centre = np.linalg.pinv(weights * spread, rcond=1e-6) @ -offsets
    # The longer steps are for a model of which an earlier step leaves few features free.
    steps = np.resize([3 / np.sqrt(width), 3 / np.sqrt(width), 2.0], ROWS)[:, None]
    return spread * (centre + random.normal(size=(ROWS, width)) * steps)


#: A few trees of a large forest have more thresholds than there are rows.
_MOST_NODES = 20_000


def split_points(model: Any) -> dict[int, Any]:
    """Return the sorted thresholds of each feature that has any."""
    found, nodes = defaultdict(list), 0
    for features, thresholds in _splits(model):
        usable = (features >= 0) & np.isfinite(thresholds) & (np.abs(thresholds) < 1e30)
        for feature, threshold in zip(features[usable].tolist(), thresholds[usable].tolist()):
            found[feature].append(threshold)
        nodes += len(features)
        if nodes > _MOST_NODES:
            break
    return {feature: np.unique(found[feature]) for feature in sorted(found)}


def _splits(model: Any) -> Iterator[tuple[Any, Any]]:
    state, classes = getattr(model, "__dict__", {}), lineage(model)
    if "tree_" in state and "BaseDecisionTree" in classes:
        yield model.tree_.feature[:_MOST_NODES], model.tree_.threshold[:_MOST_NODES]
    elif classes & {"BaseForest", "BaseGradientBoosting", "BaseWeightBoosting"}:
        for tree in as_objects(list(state.get("estimators_", ()))):
            for one in tree if isinstance(tree, np.ndarray) else [tree]:
                yield from _splits(one)
    elif "BaseHistGradientBoosting" in classes:
        for predictor in (one for stage in state.get("_predictors", ()) for one in stage):
            nodes = predictor.nodes[predictor.nodes["is_leaf"] == 0]
            column = "num_threshold" if "num_threshold" in nodes.dtype.names else "threshold"
            yield nodes["feature_idx"].astype(int), nodes[column]
    elif "KBinsDiscretizer" in classes:
        for feature, edges in enumerate(state.get("bin_edges_", ())):
            yield np.full(len(edges), feature), np.asarray(edges, float)


def around(points: Mapping[int, Sequence[float]], random: Any, on_them: bool = False) -> Sample:
    """Each value lies beside a threshold: near it, but too far for rounding to change its side."""
    columns = {}
    for feature, listed in points.items():
        edges = np.unique(np.asarray(listed, float))
        if len(edges):
            span = max(edges[-1] - edges[0], np.abs(edges).max() / 4) or 1.0
            gaps = np.r_[span, np.diff(edges), span]
            chosen, is_above = random.randint(len(edges), size=ROWS), random.randint(2, size=ROWS)
            step = gaps[chosen + is_above] * random.uniform(0.02, 0.5, ROWS)
            if on_them:
                step[::4] = 0
            columns[int(feature)] = Column(edges[chosen] + np.where(is_above, step, -step))
    return Sample(columns=columns)
