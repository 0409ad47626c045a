"""Every scikit-learn estimator, and pipelines of them. _sklearn_catalog.py has their settings."""

import _sklearn_models

from crossload import SkipCase, SklearnCase


class Model(SklearnCase):
    name = "sk"
    # fmt: off
    variants = {
        "ARDRegression": {}, "AdaBoostClassifier": {}, "AdaBoostClassifier_binary": {},
        "AdaBoostRegressor": {}, "AdditiveChi2Sampler": {}, "AffinityPropagation": {},
        "AgglomerativeClustering": {}, "BaggingClassifier": {}, "BaggingRegressor": {},
        "BayesianGaussianMixture": {}, "BayesianRidge": {}, "BernoulliNB": {}, "BernoulliRBM": {},
        "Binarizer": {}, "Birch": {}, "BisectingKMeans": {}, "CCA": {},
        "CalibratedClassifierCV": {}, "CalibratedClassifierCV_isotonic": {}, "CategoricalNB": {},
        "ClassicalMDS": {}, "ClassifierChain": {}, "ColumnTransformer": {}, "ComplementNB": {},
        "CountVectorizer": {}, "DBSCAN": {}, "DecisionTreeClassifier": {},
        "DecisionTreeRegressor": {}, "DecisionTreeRegressor_missing": {}, "DictVectorizer": {},
        "DictionaryLearning": {}, "DummyClassifier": {}, "ElasticNet": {},
        "ElasticNetCV": {}, "EllipticEnvelope": {}, "EmpiricalCovariance": {},
        "ExtraTreeClassifier": {}, "ExtraTreeRegressor": {}, "ExtraTreesClassifier": {},
        "ExtraTreesRegressor": {}, "FactorAnalysis": {}, "FastICA": {}, "FeatureAgglomeration": {},
        "FeatureHasher": {}, "FeatureUnion": {}, "FixedThresholdClassifier": {},
        "FrozenEstimator": {}, "FunctionTransformer": {}, "GammaRegressor": {},
        "GaussianMixture": {}, "GaussianNB": {}, "GaussianProcessClassifier": {},
        "GaussianProcessClassifier_binary": {}, "GaussianProcessRegressor": {},
        "GaussianRandomProjection": {}, "GenericUnivariateSelect": {},
        "GradientBoostingClassifier": {}, "GradientBoostingClassifier_binary": {},
        "GradientBoostingClassifier_exponential": {}, "GradientBoostingRegressor": {},
        "GradientBoostingRegressor_absolute": {}, "GradientBoostingRegressor_huber": {},
        "GradientBoostingRegressor_quantile": {}, "GraphLasso": {}, "GraphLassoCV": {},
        "GraphicalLasso": {}, "GraphicalLassoCV": {}, "GridSearchCV": {}, "HDBSCAN": {},
        "HalvingGridSearchCV": {}, "HalvingRandomSearchCV": {}, "HashingVectorizer": {},
        "HistGradientBoostingClassifier": {}, "HistGradientBoostingClassifier_binary": {},
        "HistGradientBoostingClassifier_categorical": {},
        "HistGradientBoostingClassifier_from_dtype": {},
        "HistGradientBoostingClassifier_missing": {}, "HistGradientBoostingRegressor": {},
        "HistGradientBoostingRegressor_poisson": {}, "HuberRegressor": {}, "Imputer": {},
        "IncrementalPCA": {}, "IsolationForest": {}, "Isomap": {}, "IsotonicRegression": {},
        "IterativeImputer": {}, "KBinsDiscretizer": {}, "KMeans": {}, "KNNImputer": {},
        "KNeighborsClassifier": {}, "KNeighborsClassifier_brute": {},
        "KNeighborsClassifier_precomputed": {}, "KNeighborsRegressor": {},
        "KNeighborsTransformer": {}, "KernelCenterer": {}, "KernelDensity": {}, "KernelPCA": {},
        "KernelRidge": {}, "LSHForest": {}, "LabelBinarizer": {}, "LabelEncoder": {},
        "LabelPropagation": {}, "LabelSpreading": {}, "Lars": {}, "LarsCV": {}, "Lasso": {},
        "LassoCV": {}, "LassoLars": {}, "LassoLarsCV": {}, "LassoLarsIC": {},
        "LatentDirichletAllocation": {}, "LedoitWolf": {}, "LinearDiscriminantAnalysis": {},
        "LinearDiscriminantAnalysis_svd": {}, "LinearRegression": {},
        "LinearRegression_two_targets": {}, "LinearSVC": {}, "LinearSVR": {},
        "LocalOutlierFactor": {}, "LocalOutlierFactor_outliers": {}, "LocallyLinearEmbedding": {},
        "LogisticRegression": {}, "LogisticRegressionCV": {}, "LogisticRegression_binary": {},
        "LogisticRegression_multinomial": {}, "LogisticRegression_one_versus_rest": {}, "MDS": {},
        "MLPClassifier": {}, "MLPRegressor": {}, "MaxAbsScaler": {}, "MeanShift": {},
        "MinCovDet": {}, "MinMaxScaler": {}, "MiniBatchDictionaryLearning": {},
        "MiniBatchKMeans": {}, "MiniBatchNMF": {}, "MiniBatchSparsePCA": {}, "MissingIndicator": {},
        "MultiLabelBinarizer": {}, "MultiOutputClassifier": {}, "MultiOutputRegressor": {},
        "MultiTaskElasticNet": {}, "MultiTaskElasticNetCV": {}, "MultiTaskLasso": {},
        "MultiTaskLassoCV": {}, "MultinomialNB": {}, "NMF": {}, "NearestCentroid": {},
        "NearestNeighbors": {}, "NeighborhoodComponentsAnalysis": {}, "Normalizer": {}, "NuSVC": {},
        "NuSVR": {}, "Nystroem": {}, "OAS": {}, "OPTICS": {}, "OneClassSVM": {},
        "OneHotEncoder": {}, "OneHotEncoder_drop": {}, "OneHotEncoder_infrequent": {},
        "OneHotEncoder_numbers": {}, "OneVsOneClassifier": {}, "OneVsRestClassifier": {},
        "OrdinalEncoder": {}, "OrthogonalMatchingPursuit": {}, "OrthogonalMatchingPursuitCV": {},
        "OutputCodeClassifier": {}, "PCA": {}, "PLSCanonical": {}, "PLSRegression": {},
        "PLSSVD": {}, "PassiveAggressiveClassifier": {}, "PassiveAggressiveRegressor": {},
        "PatchExtractor": {}, "Perceptron": {}, "Pipeline": {}, "PoissonRegressor": {},
        "PolynomialCountSketch": {}, "PolynomialFeatures": {}, "PowerTransformer": {},
        "PowerTransformer_box_cox": {}, "QuadraticDiscriminantAnalysis": {},
        "QuantileRegressor": {}, "QuantileTransformer": {}, "RANSACRegressor": {}, "RBFSampler": {},
        "RFE": {}, "RFECV": {}, "RadiusNeighborsClassifier": {}, "RadiusNeighborsRegressor": {},
        "RadiusNeighborsTransformer": {}, "RandomForestClassifier": {},
        "RandomForestClassifier_missing": {}, "RandomForestClassifier_multilabel": {},
        "RandomForestClassifier_named": {}, "RandomForestRegressor": {},
        "RandomForestRegressor_two_targets": {}, "RandomTreesEmbedding": {}, "RandomizedLasso": {},
        "RandomizedLogisticRegression": {}, "RandomizedSearchCV": {}, "RegressorChain": {},
        "Ridge": {}, "RidgeCV": {}, "RidgeClassifier": {}, "RidgeClassifierCV": {},
        "RobustScaler": {}, "SGDClassifier": {}, "SGDClassifier_hinge": {}, "SGDOneClassSVM": {},
        "SGDRegressor": {}, "SVC": {}, "SVC_binary": {}, "SVC_precomputed": {}, "SVC_sparse": {},
        "SVR": {}, "SelectFdr": {}, "SelectFpr": {}, "SelectFromModel": {}, "SelectFwe": {},
        "SelectKBest": {}, "SelectKBest_chi2": {}, "SelectPercentile": {},
        "SelfTrainingClassifier": {}, "SequentialFeatureSelector": {}, "ShrunkCovariance": {},
        "SimpleImputer": {}, "SimpleImputer_text": {}, "SkewedChi2Sampler": {}, "SparseCoder": {},
        "SparsePCA": {}, "SparseRandomProjection": {}, "SpectralBiclustering": {},
        "SpectralClustering": {}, "SpectralCoclustering": {}, "SpectralEmbedding": {},
        "SplineTransformer": {}, "StackingClassifier": {}, "StackingRegressor": {},
        "StandardScaler": {}, "TSNE": {}, "TargetEncoder": {}, "TfidfTransformer": {},
        "TfidfVectorizer": {}, "TfidfVectorizer_characters": {}, "TheilSenRegressor": {},
        "TransformedTargetRegressor": {}, "TruncatedSVD": {}, "TunedThresholdClassifierCV": {},
        "TweedieRegressor": {}, "VarianceThreshold": {}, "VotingClassifier": {},
        "VotingRegressor": {}, "calibrated": {}, "polynomial": {}, "records_forest": {},
        "reduced": {}, "stack": {}, "table_by_position": {}, "table_by_type": {},
        "table_forest": {}, "table_linear": {}, "table_log_target": {}, "table_ordinal": {},
        "table_search": {}, "text_bayes": {}, "text_linear": {}, "text_topics": {}, "vote": {},
    }
    # fmt: on

    def build(self):
        try:
            return _sklearn_models.build(self.variant)
        except _sklearn_models.Unavailable as reason:
            raise SkipCase(str(reason)) from None


class Constant(SklearnCase):
    """Its answer is the same for any rows, so derived ones would leave it unverified."""

    name = "sk_DummyRegressor"

    def build(self):
        return _sklearn_models.build("DummyRegressor")

    def inputs(self, model):
        return [[0.0] * 4]
