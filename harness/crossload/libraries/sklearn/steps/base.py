"""The steps for all of scikit-learn: its stamp, its moved names, and the number of features."""

from __future__ import annotations

import contextlib
import functools
import importlib
from inspect import Parameter
from pathlib import Path
from typing import Any, Iterator

from crossload.libraries.sklearn.steps.declaring import (
    changed,
    installed,
    is_sklearn_class,
    minor_of,
    parameters_of,
)
from crossload.plugin import pickle_graph
from crossload.portable.errors import NotMigratable
from crossload.portable.steps import State, step
from crossload.portable.unpickle import Upgrade

#: The attribute in which an estimator of one of scikit-learn's own classes states its release.
_STAMP = "_sklearn_version"
_EXPORTED = "scikit-learn.version"
_OLDEST_READER = (1, 3)
#: Moves that `_candidates` cannot derive, below `sklearn`.
_MOVED_MODULES = {
    "ensemble.gradient_boosting": "ensemble._gb_losses",
    "ensemble._gb": "ensemble._gb_losses",
    "impute": "impute._base",
    "neighbors.dist_metrics": "metrics._dist_metrics",
    "neighbors._dist_metrics": "metrics._dist_metrics",
    "model_selection._classification_threshold": "metrics._scorer",
}
_MOVED_NAMES = {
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


def export_release(folder: Path) -> None:
    """In the writer: note its release, which a file of only a user's subclass does not state."""
    (folder / _EXPORTED).write_text(installed(), encoding="utf-8")


def check_direction(writer: str, reader: str) -> None:
    if minor_of(writer) > minor_of(reader):
        raise NotMigratable(
            f"scikit-learn {writer} wrote it, and it cannot be migrated back to {reader}",
            f"Choose a reader with scikit-learn {writer} or later.",
        )
    if minor_of(writer) < minor_of(reader) < _OLDEST_READER:
        raise NotMigratable(
            f"a model cannot be migrated into scikit-learn {reader}",
            "Choose a reader with scikit-learn 1.3 or later.",
        )


def _checked_writer(upgrade: Upgrade) -> str:
    if _STAMP not in upgrade.memo:
        calls = upgrade.whole_file.calls() if upgrade.whole_file else ()
        stamps = ((pickle_graph.attributes_of(call) or {}).get(_STAMP) for call in calls)
        writer = next((stamp for stamp in stamps if isinstance(stamp, str)), "")
        if not writer and upgrade.exported and (upgrade.exported / _EXPORTED).exists():
            writer = (upgrade.exported / _EXPORTED).read_text(encoding="utf-8")
        check_direction(writer, installed())
        upgrade.memo[_STAMP] = writer
    return str(upgrade.memo[_STAMP])


@step("sklearn.*", "_loss.*", on="name")
def moved_name(module: str, name: str, upgrade: Upgrade) -> Any:
    _checked_writer(upgrade)
    if module == "_loss":  # some builds name their compiled losses without the package
        module = "sklearn._loss._loss"
    for home, attribute in _candidates(module, name):
        with contextlib.suppress(ImportError, AttributeError):
            return functools.reduce(getattr, attribute.split("."), importlib.import_module(home))
    refusal = NotMigratable(
        f"{module}.{name} has no counterpart in scikit-learn {installed()}",
        "Keep the environment that wrote it, or fit it again in the new one.",
    )
    if module.partition(".")[2] in _REPLACED_MODULES or name in _REPLACED_NAMES:
        return upgrade.placeholder(module, name, refusal)
    if name in _REPLACED_DICTS:
        return upgrade.placeholder(module, name, refusal, dict)
    raise refusal


def _candidates(module: str, name: str) -> Iterator[tuple[str, str]]:
    if module.startswith("sklearn.externals.joblib"):
        yield module[len("sklearn.externals.") :], name
        return
    if module.endswith("dist_metrics"):  # since 1.3 each metric has a class for each precision
        yield "sklearn.metrics._dist_metrics", f"{name}64"
    if name == "BinaryTree":  # 0.19 pickled both kinds of tree under the name of their base
        yield "sklearn.neighbors", "KDTree" if module.endswith("kd_tree") else "BallTree"
    yield module, name
    if name in _MOVED_NAMES:
        home, _, new_name = _MOVED_NAMES[name].partition(":")
        yield home, new_name
    if module.partition(".")[2] in _MOVED_MODULES:
        yield "sklearn." + _MOVED_MODULES[module.partition(".")[2]], name
    # In 0.22 the modules became private. A public name is also in its package.
    package, _, last = module.rpartition(".")
    yield f"{package}._{last.strip('_')}", name
    if package:
        yield package, name


@step("sklearn.*", lossless=True)
def read_stamp(old: State) -> None:
    of_file = _checked_writer(old.upgrade)
    old.writer = old.pop(_STAMP, None) or of_file


@step("sklearn.*", last=True)
def renamed_or_removed_class(old: State) -> None:
    name = old.stored_name.rpartition(".")[2]
    if _STAMP in old.stored and hasattr(type(old.instance), "is_placeholder"):
        old.refuse(f"scikit-learn {installed()} has no such class")
    if name in _MOVED_NAMES and name != old.name:
        text = f"{name}: it is now called {old.name}"
        old.upgrade.record(text, old.instance, converted=["(class)"])


@step("sklearn.base.BaseEstimator", last=True)
def add_unknown_parameters(old: State) -> None:
    """A reader newer than the steps may have more parameters. The copy is still verified."""
    base: Any = next(filter(is_sklearn_class, type(old.instance).__mro__))
    for name, default in parameters_of(base).items():
        if name not in old and default is not Parameter.empty and not hasattr(base, name):
            old[name] = default
            old.upgrade.record(
                f"{old.name}: no step knows {name}, so it has this release's default"
            )


@step("sklearn.base.BaseEstimator", last=True, lossless=True)
def write_stamp(old: State) -> None:
    if is_sklearn_class(type(old.instance)):
        old[_STAMP] = installed()


#: Since 0.23 or 0.24 an estimator stores its number of features. These attributes give it away,
#: each by one axis.
_WIDTHS = {
    "LinearModel LinearClassifierMixin BaseSGD _GeneralizedLinearRegressor": ("coef_", -1),
    "LinearSVR HuberRegressor": ("coef_", -1),
    "NeighborsBase KNNImputer": ("_fit_X", 1),
    "KMeans MiniBatchKMeans MeanShift AffinityPropagation": ("cluster_centers_", 1),
    "Birch": ("subcluster_centers_", 1),
    "FeatureAgglomeration": ("labels_", 0),
    "_BasePCA TruncatedSVD FactorAnalysis FastICA NMF LatentDirichletAllocation": (
        "components_",
        1,
    ),
    "SparsePCA MiniBatchSparsePCA DictionaryLearning MiniBatchDictionaryLearning": (
        "components_",
        1,
    ),
    "BaseRandomProjection BernoulliRBM Nystroem DBSCAN": ("components_", 1),
    "NeighborhoodComponentsAnalysis": ("components_", 1),
    "KernelPCA KernelRidge": ("X_fit_", 1),
    "RBFSampler SkewedChi2Sampler": ("random_weights_", 0),
    "_PLS PLSSVD": ("x_weights_", 0),
    "BaseMixture QuadraticDiscriminantAnalysis": ("means_", 1),
    "EmpiricalCovariance": ("covariance_", 0),
    "GaussianNB": ("theta_", 1),
    "BernoulliNB ComplementNB MultinomialNB": ("feature_count_", 1),
    "GaussianProcessRegressor _BinaryGaussianProcessClassifierLaplace": ("X_train_", 1),
    "BaseLabelPropagation": ("X_", 1),
    "NearestCentroid": ("centroids_", 1),
    "StandardScaler MinMaxScaler MaxAbsScaler RobustScaler": ("scale_", 0),
    "StandardScaler": ("mean_", 0),
    "RobustScaler": ("center_", 0),
    "QuantileTransformer": ("quantiles_", 1),
    "PowerTransformer": ("lambdas_", 0),
    "KBinsDiscretizer": ("n_bins_", 0),
    "KernelCenterer": ("K_fit_rows_", 0),
    "SimpleImputer": ("statistics_", 0),
    "_BaseFilter": ("scores_", 0),
    "VarianceThreshold": ("variances_", 0),
    "RFE": ("support_", 0),
}
#: Attributes that hold the number itself.
_COUNTS = {
    "BaseDecisionTree BaseEnsemble _BaseDiscreteNB": "n_features_",
    "BaseHistGradientBoosting ColumnTransformer MissingIndicator": "_n_features",
    "PolynomialFeatures": "n_input_features_",
}
#: Attributes that hold an estimator which was fitted on the same features, or a list of them.
_INNER = {
    "RANSACRegressor SelectFromModel": "estimator_",
    "OneVsRestClassifier OutputCodeClassifier": "estimators_",
    "_MultiOutputEstimator BaseWeightBoosting": "estimators_",
    "GaussianProcessClassifier": "base_estimator_",
    "Isomap LocallyLinearEmbedding": "nbrs_",
    "IterativeImputer": "initial_imputer_",
}


def _declare(classes: str, needs: str, width_of: Any) -> None:
    @changed("1.0", classes, needs=needs)
    def count_features(old: State) -> None:
        # Where it is a property, the reader asks an inner estimator.
        width = None if hasattr(type(old.instance), "n_features_in_") else width_of(old[needs])
        if width is not None:
            old.add(n_features_in_=int(width))


def _size_of_axis(axis: int) -> Any:
    return lambda array: array.shape[axis] if getattr(array, "shape", ()) else None


def _width_of_inner(inner: Any) -> Any:
    first = inner[0] if isinstance(inner, (list, tuple)) and inner else inner
    return getattr(first, "n_features_in_", None)


for _classes, _name in _COUNTS.items():
    _declare(_classes, _name, lambda count: count)
for _classes, (_name, _axis) in _WIDTHS.items():
    _declare(_classes, _name, _size_of_axis(_axis))
for _classes, _name in _INNER.items():
    _declare(_classes, _name, _width_of_inner)
_declare("OneHotEncoder OrdinalEncoder", "categories_", len)
_declare("BaseLibSVM", "shape_fit_", lambda shape: shape[1] if len(shape) > 1 else None)
_declare("BaseMultilayerPerceptron", "coefs_", lambda layers: len(layers[0]))
_declare("KernelDensity", "tree_", lambda tree: tree.data.shape[1])


@changed("1.2", "BaseEstimator", needs="max_iter")
def whole_number_of_iterations(old: State) -> None:
    """`fit` now refuses such a value as 1e5."""
    if type(old["max_iter"]) is float and old["max_iter"].is_integer():
        old["max_iter"] = int(old["max_iter"])
