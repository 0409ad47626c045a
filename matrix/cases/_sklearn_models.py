"""Fit any model of the catalog in this release of scikit-learn. It needs no crossload."""

import warnings

import _sklearn_data
from _sklearn_catalog import ESTIMATORS
from _sklearn_pipelines import PIPELINES
from _sklearn_specs import Spec, Unavailable, public

__all__ = ["MODELS", "Unavailable", "build", "unseen_inputs"]

#: `{name: (data set, Spec)}`
MODELS = {
    name: (
        getattr(_sklearn_data, data),
        spec if isinstance(spec, Spec) else Spec(name.partition("_")[0], **spec),
    )
    for catalog in (ESTIMATORS, PIPELINES)
    for data, specs in catalog.items()
    for name, spec in specs.items()
}


def build(name):
    """Return the fitted model. Raise `Unavailable` if this release cannot build it."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # few iterations, and settings that are on their way out
        model = MODELS[name][1].make()
        if name == "FrozenEstimator":
            return public(name)(fit(name, model.estimator))
        return fit(name, model)


def fit(name, model):
    X, y = MODELS[name][0](0)
    return model.fit(X) if y is None or name == "MultiLabelBinarizer" else model.fit(X, y)


def unseen_inputs(name, seed=1):
    """Return inputs of the kind that the model was fitted on."""
    return MODELS[name][0](seed)[0]
