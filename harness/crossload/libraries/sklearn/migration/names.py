"""Where the reader keeps what an old file names."""

from __future__ import annotations

import functools
import importlib
from typing import Any, Iterator, NoReturn

from crossload.libraries.sklearn.migration.stored import RETRAIN
from crossload.plugin import NotMigratable

#: Moves that `_candidates` cannot derive, below `sklearn`.
_MOVED_MODULES = {
    "ensemble.gradient_boosting": "ensemble._gb_losses",
    "ensemble._gb": "ensemble._gb_losses",
    "impute": "impute._base",
    "neighbors.dist_metrics": "metrics._dist_metrics",
    "neighbors._dist_metrics": "metrics._dist_metrics",
    "model_selection._classification_threshold": "metrics._scorer",
}
MOVED_NAMES = {
    "GraphLasso": "sklearn.covariance:GraphicalLasso",
    "GraphLassoCV": "sklearn.covariance:GraphicalLassoCV",
    "MaskedArray": "numpy.ma:MaskedArray",
    "Memory": "joblib:Memory",
    "calinski_harabaz_score": "sklearn.metrics:calinski_harabasz_score",
}
#: A step replaces every object from these modules, and of these classes, that the reader lacks.
_REPLACED_MODULES = (
    "ensemble.gradient_boosting",
    "ensemble._gb",
    "ensemble._gb_losses",
    "ensemble._hist_gradient_boosting.loss",
    "linear_model.sgd_fast",
    "linear_model._sgd_fast",
    "linear_model._glm.link",
    "_loss.glm_distribution",
)
_REPLACED_NAMES = (
    "Imputer",
    "PassiveAggressiveClassifier",
    "PassiveAggressiveRegressor",
    "_PredictScorer",
    "_ProbaScorer",
    "_RemainderColsList",
    "_ThresholdScorer",
    "_passthrough_scorer",
    "_refit_callable",
)
_REPLACED_DICTS = ("DeprecationDict", "_DictWithDeprecatedKeys")


class Removed:
    """Holds the state of an object whose class is gone, until a step replaces it."""

    def __init__(self, *arguments: Any) -> None:
        pass

    def __reduce_ex__(self, protocol: Any) -> NoReturn:
        raise _gone(type(self).__module__, type(self).__name__)


@functools.lru_cache(maxsize=None)
def find(module: str, name: str) -> Any:
    """Return the reader's class or function for a name of any earlier release."""
    if module == "_loss":  # some builds name their compiled losses without the package
        module = "sklearn._loss._loss"
    for home, attribute in _candidates(module, name):
        try:
            return functools.reduce(getattr, attribute.split("."), importlib.import_module(home))
        except (ImportError, AttributeError):
            continue
    if module.partition(".")[2] in _REPLACED_MODULES or name in _REPLACED_NAMES:
        return type(name, (Removed,), {"__module__": module})
    if name in _REPLACED_DICTS:
        return type(name, (Removed, dict), {"__module__": module})
    raise _gone(module, name)


def _candidates(module: str, name: str) -> Iterator[tuple[str, str]]:
    if module.startswith("sklearn.externals.joblib"):
        yield module[len("sklearn.externals.") :], name
        return
    if module.endswith("dist_metrics"):  # since 1.3 each metric has a class for each precision
        yield "sklearn.metrics._dist_metrics", f"{name}64"
    if name == "BinaryTree":  # 0.19 pickled both kinds of tree under the name of their base
        yield "sklearn.neighbors", "KDTree" if module.endswith("kd_tree") else "BallTree"
    yield module, name
    if name in MOVED_NAMES:
        home, _, new_name = MOVED_NAMES[name].partition(":")
        yield home, new_name
    if module.partition(".")[2] in _MOVED_MODULES:
        yield "sklearn." + _MOVED_MODULES[module.partition(".")[2]], name
    # In 0.22 the modules became private. A public name is also in its package.
    package, _, last = module.rpartition(".")
    yield f"{package}._{last.strip('_')}", name
    if package:
        yield package, name


def _gone(module: str, name: str) -> NotMigratable:
    import sklearn

    problem = f"{module}.{name} has no counterpart in scikit-learn {sklearn.__version__}"
    return NotMigratable(problem, RETRAIN)
