"""The values at which an estimator's answer jumps, and rows on both sides of them."""

from __future__ import annotations

from collections import defaultdict
from typing import Any, Iterator, Mapping, Sequence

import numpy as np

from crossload.libraries.sklearn.inputs.samples import ROWS, Column, Sample, as_objects
from crossload.libraries.sklearn.parts import lineage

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


def around(points: Mapping[int, Sequence[float]], random: Any) -> Sample:
    """Each value lies beside a threshold: near it, but too far for rounding to change its side."""
    columns = {}
    for feature, listed in points.items():
        edges = np.unique(np.asarray(listed, float))
        if len(edges):
            span = max(edges[-1] - edges[0], np.abs(edges).max() / 4) or 1.0
            gaps = np.r_[span, np.diff(edges), span]
            chosen, is_above = random.randint(len(edges), size=ROWS), random.randint(2, size=ROWS)
            step = gaps[chosen + is_above] * random.uniform(0.02, 0.5, ROWS)
            columns[int(feature)] = Column(edges[chosen] + np.where(is_above, step, -step))
    return Sample(columns=columns)
