"""`sklearn._loss`: the losses that boosting and generalized linear models keep."""

from __future__ import annotations

from crossload.libraries.sklearn.migration.chain import (
    added,
)

added("1.9", "BaseLoss", xp=None, device=None)
added(
    "1.9", "HalfMultinomialLoss", class_indexing_offsets=None, y_true_int=None, y_true_one_hot=None
)
