"""Read trees that a 32-bit Python pickled. From 1.0.2 on, scikit-learn does this by itself."""

from __future__ import annotations

import contextlib
from typing import Any, Iterator

import numpy as np


@contextlib.contextmanager
def widening_trees() -> Iterator[None]:
    from sklearn.tree import _tree

    original = _tree.Tree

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
