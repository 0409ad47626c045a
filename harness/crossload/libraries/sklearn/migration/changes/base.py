"""What changed for all estimators: since 0.23 or 0.24 each stores its number of features."""

from __future__ import annotations

from typing import Any

from crossload.libraries.sklearn.migration.chain import (
    step,
)
from crossload.libraries.sklearn.migration.stored import Stored

#: The attributes that give the number away, each with its axis, by class.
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
    @step("1.0", classes, needs=needs)
    def count_features(old: Stored) -> None:
        # Where it is a property, the reader asks an inner estimator.
        width = None if hasattr(type(old.made), "n_features_in_") else width_of(old[needs])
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
