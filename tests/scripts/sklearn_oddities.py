"""Models beyond the matrix's catalog: defaults, settings that were removed, and users' classes.

One that a release cannot build is left out there.
"""

# ruff: noqa: E501  (a table: one line for each model)
import _sklearn_data as data
import _sklearn_models
import numpy as np
import scipy.interpolate
import scipy.stats
import sklearn
from _sklearn_specs import Unavailable, public
from sklearn import metrics
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.preprocessing import OneHotEncoder, StandardScaler


class Clip(BaseEstimator, TransformerMixin):
    """It stores nothing in `fit`."""

    def __init__(self, limit=2.0):
        self.limit = limit

    def fit(self, X, y=None):
        return self

    def transform(self, X):
        return np.clip(X, -self.limit, self.limit)


class Doubled(TransformerMixin):
    """It is not a BaseEstimator."""

    def fit(self, X, y=None):
        return self

    def transform(self, X):
        return X * 2


class SmallForest(RandomForestClassifier):
    def __init__(self, size=3):
        super().__init__(n_estimators=size, max_depth=3, random_state=0)
        self.size = size


class HalvedScaler(StandardScaler):
    def transform(self, X):
        return super().transform(X) / 2


class ShiftedRidge(Ridge):
    def predict(self, X):
        return super().predict(X) + 1


class DoubledEncoder(OneHotEncoder):
    def transform(self, X):
        return super().transform(X) * 2


class Catalog:
    def __getattr__(self, name):
        return public(name)


sk = Catalog()


def tree(**settings):
    return sk.DecisionTreeClassifier(max_depth=3, random_state=0, **settings)


def logistic(**settings):
    return LogisticRegression(**{"solver": "lbfgs", **settings})


def search(scoring, **settings):
    return sk.GridSearchCV(tree(), {"max_depth": [1, 3]}, scoring=scoring, cv=2, **settings)


def random_search(**distributions):
    return sk.RandomizedSearchCV(tree(), distributions, n_iter=2, cv=2, random_state=0)


def columns(*selections, **settings):
    steps = [(f"part{i}", StandardScaler(), one) for i, one in enumerate(selections)]
    return sk.ColumnTransformer(steps, **settings)


def with_request():
    with sklearn.config_context(enable_metadata_routing=True):
        return logistic().set_fit_request(sample_weight=True)


def one_class(seed):
    X, y = data.binary(seed)
    return X, np.zeros(len(y), int)


def whole_numbers(seed):
    X, y = data.counts(seed)
    return X.astype(int), y


def single_precision(seed):
    X, y = data.gaps(seed)
    return X.astype(np.float32), y


def empty_column(seed):
    X, y = data.gaps(seed)
    if seed == 0:
        X[:, 2] = np.nan
    return X, y


def missing_categories(seed):
    X, y = data.categories(seed)
    X[::6, 0] = np.nan
    return X, y


# fmt: off
_BY_DATA = {
    data.regression: {
        "boosting_ls": lambda: sk.GradientBoostingRegressor(loss="ls", criterion="mse", n_estimators=3, max_features="auto"),
        "boosting_zero": lambda: sk.GradientBoostingRegressor(init="zero", n_estimators=3),
        "boosting_from_ridge": lambda: sk.GradientBoostingRegressor(init=Ridge(), n_estimators=3),
        "boosting_stopped": lambda: sk.GradientBoostingRegressor(n_iter_no_change=1, n_estimators=9, random_state=0),
        "forest_mae": lambda: sk.RandomForestRegressor(3, criterion="mae", max_features="auto", oob_score=True),
        "histogram_lad": lambda: sk.HistGradientBoostingRegressor(loss="least_absolute_deviation", max_iter=3),
        "histogram_quantile": lambda: sk.HistGradientBoostingRegressor(loss="quantile", quantile=0.3, max_iter=3),
        "histogram_stopped": lambda: sk.HistGradientBoostingRegressor(early_stopping=True, scoring="r2", max_iter=3),
        "histogram_own_score": lambda: sk.HistGradientBoostingRegressor(early_stopping=True, scoring=None, max_iter=3),
        "interpolated": lambda: sk.FunctionTransformer(scipy.interpolate.interp1d([-50, 0, 50], [0, 1, 9])),
        "lasso_normalized": lambda: sk.Lasso(0.02, normalize=True),
        "bayesian_normalized": lambda: sk.BayesianRidge(normalize=True),
        "bayesian_n_iter": lambda: sk.BayesianRidge(n_iter=9),
        "ridge_cv_values": lambda: sk.RidgeCV(store_cv_values=True),
        "lasso_n_alphas": lambda: sk.LassoCV(n_alphas=4, cv=2),
        "tweedie_identity": lambda: sk.TweedieRegressor(power=0),
        "sgd_squared_loss": lambda: sk.SGDRegressor(loss="squared_loss", penalty="none", eta0=1e-4, max_iter=9),
        "ransac_base_estimator": lambda: sk.RANSACRegressor(base_estimator=Ridge(), min_samples=20, loss="squared_loss"),
        "passive_squared": lambda: sk.PassiveAggressiveRegressor(loss="squared_epsilon_insensitive", max_iter=9),
        "pls_one_target": lambda: sk.PLSRegression(2),
        "process_kernels": lambda: sk.GaussianProcessRegressor(sk.ConstantKernel() * sk.RBF([2.0] * 5) + sk.WhiteKernel() + sk.DotProduct() ** 2, optimizer=None),
        "search_rmse": lambda: sk.GridSearchCV(Ridge(), {"alpha": [1, 9]}, scoring="neg_root_mean_squared_error", cv=sk.TimeSeriesSplit(2)),
        "search_own_scorer": lambda: sk.GridSearchCV(Ridge(), {"alpha": [1, 9]}, scoring=metrics.make_scorer(metrics.mean_absolute_error, greater_is_better=False), cv=sk.ShuffleSplit(2)),
        "subclass_ridge": lambda: ShiftedRidge(0.4),
    },
    data.two_targets: {"pls_unscaled": lambda: sk.PLSRegression(2, scale=False)},
    data.binary: {
        "adaboost_stumps": lambda: sk.AdaBoostClassifier(n_estimators=9),
        "adaboost_base_estimator": lambda: sk.AdaBoostClassifier(base_estimator=tree(), n_estimators=3),
        "adaboost_of_linear": lambda: sk.AdaBoostClassifier(logistic(), n_estimators=3, algorithm="SAMME"),
        "calibrated_bayes": lambda: sk.CalibratedClassifierCV(sk.GaussianNB(), cv=2),
        "calibrated_prefit": lambda: sk.CalibratedClassifierCV(logistic().fit(*data.binary(3)), cv="prefit"),
        "calibrated_temperature": lambda: sk.CalibratedClassifierCV(sk.GaussianNB(), method="temperature", cv=2),
        "linear_discriminant": lambda: sk.LinearDiscriminantAnalysis(),
        "logistic_l1": lambda: logistic(penalty="l1", solver="liblinear"),
        "logistic_none": lambda: logistic(penalty="none"),
        "logistic_elastic": lambda: logistic(penalty="elasticnet", solver="saga", l1_ratio=0.4),
        "logistic_cv": lambda: sk.LogisticRegressionCV(cv=2, scoring="roc_auc"),
        "passive_hinge_squared": lambda: sk.PassiveAggressiveClassifier(loss="squared_hinge", max_iter=9),
        "search_log_loss": lambda: search("neg_log_loss"),
        "search_two_scores": lambda: search(["accuracy", "roc_auc"], refit="roc_auc"),
        "search_uniform": lambda: random_search(min_impurity_decrease=scipy.stats.uniform(0, 0.01), max_depth=scipy.stats.randint(2, 5)),
        "search_loguniform": lambda: random_search(min_impurity_decrease=scipy.stats.reciprocal(1e-4, 1e-2)),
        "search_old_loguniform": lambda: random_search(ccp_alpha=sklearn.utils.fixes.loguniform(1e-4, 1e-2)),
        "sgd_huber": lambda: sk.SGDClassifier(loss="modified_huber", max_iter=9),
    },
    one_class: {"tree_one_class": tree},
    data.classes: {
        "adaboost_votes": lambda: sk.AdaBoostClassifier(n_estimators=5, algorithm="SAMME"),
        "agglomerative_affinity": lambda: sk.FeatureAgglomeration(affinity="manhattan", linkage="average"),
        "bagging_of_ovr": lambda: sk.BaggingClassifier(logistic(solver="liblinear"), n_estimators=2),
        "bins_quantile": lambda: sk.KBinsDiscretizer(4, encode="ordinal"),
        "boosting_deviance": lambda: sk.GradientBoostingClassifier(loss="deviance", n_estimators=2, max_features="auto"),
        "boosting_zero_classes": lambda: sk.GradientBoostingClassifier(init="zero", n_estimators=2),
        "calibrated_single": lambda: sk.CalibratedClassifierCV(tree(), cv=2, ensemble=False),
        "columns_mask": lambda: columns(np.array([True, False, True, False, False]), remainder=sk.MinMaxScaler()),
        "columns_slice": lambda: columns(slice(1, 3), [-1], [], remainder="passthrough", transformer_weights={"remainder": 2}),
        "density_weighted": lambda: sk.KernelDensity(algorithm="ball_tree", metric="manhattan"),
        "dictionary_lasso": lambda: sk.MiniBatchDictionaryLearning(3, alpha=0.3, transform_algorithm="lasso_lars", random_state=0),
        "forest_random_state": lambda: RandomForestClassifier(3, random_state=np.random.RandomState(0), bootstrap=False),
        "isolation_new": lambda: sk.IsolationForest(4, behaviour="new", contamination=0.2),
        "k_means_full": lambda: sk.KMeans(3, algorithm="full", n_init=1),
        "logistic_cholesky": lambda: logistic(solver="newton-cholesky"),
        "logistic_liblinear": lambda: logistic(solver="liblinear"),
        "mds_nonmetric": lambda: sk.MDS(metric=False, n_init=1, max_iter=3),
        "network_sgd": lambda: sk.MLPClassifier((4,), solver="sgd", early_stopping=True, max_iter=3),
        "neighbors_mahalanobis": lambda: sk.KNeighborsClassifier(3, algorithm="ball_tree", metric="mahalanobis", metric_params={"V": np.diag([1.0, 2, 3, 4, 5])}),
        "neighbors_minkowski": lambda: sk.KNeighborsClassifier(3, algorithm="kd_tree", p=3),
        "neighbors_seuclidean": lambda: sk.KNeighborsClassifier(3, algorithm="ball_tree", metric="seuclidean", metric_params={"V": np.arange(1.0, 6)}),
        "pipeline_stateless_end": lambda: sk.Pipeline([("scale", StandardScaler()), ("clip", Clip())]),
        "pipeline_untagged_end": lambda: sk.Pipeline([("scale", StandardScaler()), ("double", Doubled())]),
        "pipeline_union_end": lambda: sk.Pipeline([("both", sk.FeatureUnion([("pca", sk.PCA(2)), ("clip", Clip())]))]),
        "requests_weights": with_request,
        "pipeline_normalizer_end": lambda: sk.Pipeline([("scale", StandardScaler()), ("norm", sk.Normalizer())]),
        "pipeline_function_end": lambda: sk.Pipeline([("none", None), ("squash", sk.FunctionTransformer(np.tanh))]),
        "pipeline_scaler_off": lambda: sk.Pipeline([("scale", StandardScaler(with_mean=False, with_std=False))]),
        "search_default_score": lambda: search(None),
        "select_by_ovr": lambda: sk.SelectFromModel(logistic(penalty="l1", solver="liblinear", C=0.05)),
        "sparse_pca_normalized": lambda: sk.SparsePCA(2, normalize_components=True, max_iter=3),
        "splines_periodic": lambda: sk.SplineTransformer(4, 2, extrapolation="periodic"),
        "subclass_forest": SmallForest,
        "subclass_scaler": HalvedScaler,
        "union_with_none": lambda: sk.FeatureUnion([("pca", sk.PCA(2)), ("gone", None)]),
        "voting_with_none": lambda: sk.VotingClassifier([("tree", tree()), ("gone", None), ("bayes", sk.GaussianNB())]),
    },
    data.frame: {
        "columns_name_slice": lambda: columns(slice("income", "weight"), remainder="passthrough"),
        "columns_by_number": lambda: columns([0, 2], remainder="passthrough"),
        "columns_to_table": lambda: columns(["age"], remainder="passthrough").set_output(transform="pandas"),
    },
    data.multilabel: {
        "one_versus_rest_labels": lambda: sk.OneVsRestClassifier(sk.LinearSVC()),
        "neighbors_labels": lambda: sk.RadiusNeighborsClassifier(4.0, outlier_label=0),
    },
    data.positive: {
        "nmf_penalized": lambda: sk.NMF(2, init="nndsvda", alpha=2.0, l1_ratio=0.3, tol=1e-9, max_iter=999),
        "nmf_divergence": lambda: sk.NMF(2, init="nndsvda", solver="mu", beta_loss="kullback-leibler", max_iter=20),
    },
    whole_numbers: {
        "bins_on_edges": lambda: sk.KBinsDiscretizer(4, encode="onehot-dense", strategy="uniform"),
        "imputer_of_integers": lambda: sk.SimpleImputer(missing_values=0),
        "one_hot_n_values": lambda: OneHotEncoder(n_values=6),
        "one_hot_sparse": lambda: OneHotEncoder(sparse=False),
    },
    single_precision: {"imputer_single": lambda: sk.SimpleImputer()},
    empty_column: {
        "imputer_empty": lambda: sk.SimpleImputer(add_indicator=True),
        "imputer_empty_constant": lambda: sk.SimpleImputer(strategy="constant", fill_value=7),
        "iterative_empty": lambda: sk.IterativeImputer(max_iter=2, min_value=-1),
        "knn_imputer_empty": lambda: sk.KNNImputer(add_indicator=True),
    },
    missing_categories: {
        "imputer_frequent": lambda: sk.SimpleImputer(strategy="most_frequent", add_indicator=True),
        "one_hot_missing": lambda: OneHotEncoder(drop="if_binary"),
        "ordinal_missing": lambda: sk.OrdinalEncoder(),
    },
    data.categories: {
        "one_hot_drop_infrequent": lambda: OneHotEncoder(drop=["Oslo", "yearly"], min_frequency=18),
        "subclass_encoder": DoubledEncoder,
    },
    data.texts: {
        "tfidf_without_idf": lambda: sk.TfidfVectorizer(use_idf=False),
        "tfidf_single": lambda: sk.TfidfVectorizer(dtype=np.float32, norm=None, vocabulary=["tea", "cold"]),
        "text_svc": lambda: sk.Pipeline([("words", sk.TfidfVectorizer()), ("model", sk.SVC(probability=True))]),
        "text_neighbors": lambda: sk.Pipeline([("words", sk.TfidfVectorizer()), ("model", sk.KNeighborsClassifier(weights="distance"))]),
    },
    data.sparse: {"svr_sparse": lambda: sk.OneClassSVM()},
}
# fmt: on

#: `{name: (data set, what makes the unfitted model)}`
MODELS = {name: (rows, make) for rows, makers in _BY_DATA.items() for name, make in makers.items()}
for _name, (_rows, _) in _sklearn_models.MODELS.items():
    if _name[0].isupper() and "_" not in _name:
        MODELS[f"{_name}_default"] = (_rows, lambda name=_name: public(name)())


def make_quick(model):
    settings = model.get_params(deep=False)
    if "random_state" in settings:
        model.set_params(random_state=0)
    for name in ("n_estimators", "max_iter", "n_iter"):
        if isinstance(settings.get(name), int) and settings[name] > 10:
            model.set_params(**{name: 250 if "perplexity" in settings else 5})


def build(name):
    rows, make = MODELS[name]
    X, y = rows(0)
    np.random.seed(0)
    try:
        model = make()
        if name.endswith("_default"):
            make_quick(model)
        return model.fit(X) if y is None or name.startswith("MultiLabel") else model.fit(X, y)
    except (TypeError, ValueError, AttributeError, LookupError) as error:
        raise Unavailable(str(error)) from None
