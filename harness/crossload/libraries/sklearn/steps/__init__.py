"""What each release of scikit-learn changed. The steps move stored state, and never fit."""

# Within a release steps run as they are declared, and others rely on those of `base`.
from crossload.libraries.sklearn.steps import (  # noqa: F401
    base,
    boosting,
    compiled,
    ensembles,
    linear,
    meta,
    others,
    preprocessing,
    unsupervised,
)
