"""`SklearnObjects`: scikit-learn's part in any pickle."""

from __future__ import annotations

import contextlib
import importlib
from pathlib import Path
from typing import Any, ContextManager, Iterable, Iterator, Mapping, Sequence

from crossload.libraries.sklearn import parts
from crossload.plugin import Objects, Rows
from crossload.portable.uses import Use

_METHODS = {"predict", "predict_proba", "transform", "score_samples", "mahalanobis", "kneighbors"}


class SklearnObjects(Objects):
    def warm_up(self) -> Any:
        from sklearn.naive_bayes import GaussianNB

        importlib.import_module("crossload.libraries.sklearn.steps")
        # The first calls fill many caches, and make Python specialize the code once for all forks.
        # This model starts no threads, which a fork would lose.
        model = GaussianNB().fit([[0.0], [1.0], [3.0], [5.0]], [0, 0, 1, 1])
        inputs = self.inputs(model, None)
        for _ in range(3):
            self.outputs(model, inputs)
            for use in self.uses(model, inputs, may_train=True):
                use.call()
        return model

    def reading_original(self) -> ContextManager[None]:

        return widening_trees()

    def children(self, value: Any) -> Mapping[Any, Any] | None:
        return parts.children(value)

    def is_model(self, value: Any) -> bool:
        """By its class: an instance that lacks part of its state may deny having the method."""
        members = (name for base in type(value).__mro__ for name in vars(base))
        is_frozen = "FrozenEstimator" in parts.lineage(value)
        return is_frozen or parts.is_search_tree(value) or not _METHODS.isdisjoint(members)

    def is_constant(self, model: Any) -> bool:
        from crossload.libraries.sklearn.inputs.trials import is_unfitted

        return parts.is_constant(model) or is_unfitted(model)

    def uses(self, model: Any, inputs: Any, may_train: bool) -> Iterable[Use]:
        from crossload.libraries.sklearn.uses import uses_of

        return uses_of(model, inputs, may_train)

    def inputs(self, model: Any, rows: Rows | None) -> Any:
        from crossload.libraries.sklearn.inputs.trials import inputs_for

        return inputs_for(model, rows)

    def own_inputs(self, model: Any, given: Any) -> Any:
        from crossload.libraries.sklearn.outputs import batch_as_given

        return batch_as_given(model, given)

    def argument(self, inputs: Any) -> Any:
        from crossload.libraries.sklearn.inputs.batches import as_argument

        return as_argument(inputs)

    def outputs(self, model: Any, inputs: Any) -> Mapping[str, Any]:
        from crossload.libraries.sklearn.outputs import outputs_of

        return outputs_of(model, inputs)

    def split_points(self, model: Any) -> Mapping[int, Sequence[float]]:
        from crossload.libraries.sklearn.inputs.numbers import split_points

        return {feature: points.tolist() for feature, points in split_points(model).items()}

    def export(self, folder: Path) -> None:
        from crossload.libraries.sklearn.steps.base import export_release

        export_release(folder)


@contextlib.contextmanager
def widening_trees() -> Iterator[None]:
    import numpy as np
    from sklearn.tree import _tree

    original = _tree.Tree
    if not hasattr(_tree, "_check_node_ndarray"):  # its compiled modules need the real class
        importlib.import_module("sklearn.ensemble")

    class Tree(original):  # type: ignore[misc, valid-type]
        def __new__(cls, n_features: int, n_classes: Any, *others: Any) -> Any:
            if n_classes.dtype == np.intp:
                return original(n_features, n_classes, *others)
            return original.__new__(cls, n_features, n_classes.astype(np.intp), *others)

        def __setstate__(self, state: dict[str, Any]) -> None:
            super().__setstate__({**state, "nodes": state["nodes"].astype(_tree.NODE_DTYPE)})

    if not hasattr(_tree, "_check_node_ndarray"):
        _tree.Tree = Tree
    try:
        yield
    finally:
        _tree.Tree = original
