"""`sklearn.covariance`."""

from __future__ import annotations

from crossload.libraries.sklearn.migration.chain import (
    added,
    respelled,
    step,
)
from crossload.libraries.sklearn.migration.stored import Stored

_EPS = 2.0**-52


@step("0.20", "EllipticEnvelope", needs="threshold_")
def scores_changed_scale(old: Stored) -> None:
    old.refuse("scikit-learn 0.20 changed the scale of its decision_function")


respelled("0.22", "GraphicalLassoCV", "cv", {"warn": 3})
added("1.3", "GraphicalLasso", covariance=None)
added("1.3", "GraphicalLasso GraphicalLassoCV", eps=_EPS)
