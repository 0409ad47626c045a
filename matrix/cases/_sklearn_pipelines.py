"""Pipelines as people build them, by the data set that each is fitted on."""

import numpy as np
from _sklearn_catalog import BOOSTING, FOREST, HISTOGRAM, LOGISTIC, RIDGE, TREE
from _sklearn_specs import Function, Since, Spec


def chain(**steps):
    return Spec("Pipeline", list(steps.items()))


def by_column(*transformers, **settings):
    return Spec("ColumnTransformer", list(transformers), **settings)


SCALE = Spec("StandardScaler")
ONE_HOT = Spec("OneHotEncoder", handle_unknown="ignore")
TFIDF = Spec("TfidfVectorizer", ngram_range=(1, 2), min_df=2)
NUMBERS = chain(fill=Spec("SimpleImputer", strategy="median"), scale=SCALE)
CATEGORIES = chain(fill=Spec("SimpleImputer", strategy="most_frequent"), encode=ONE_HOT)
MIXED = by_column(
    ("numbers", NUMBERS, ["age", "income", "weight"]),
    ("categories", CATEGORIES, ["city", "plan"]),
    ("rooms", ONE_HOT, ["rooms"]),
    ("review", TFIDF, "review"),
    ("kept", "passthrough", ["score", "member"]),
)
BY_TYPE = by_column(
    ("numbers", NUMBERS, Spec("make_column_selector", dtype_include="number")),
    ("categories", ONE_HOT, Spec("make_column_selector", pattern="city|plan")),
)
FOREST_CLASSIFIER = Spec("RandomForestClassifier", **FOREST)
VOTERS = [("forest", FOREST_CLASSIFIER), ("linear", chain(scale=SCALE, model=LOGISTIC))]

PIPELINES = {
    "texts": {
        "text_linear": chain(words=TFIDF, model=LOGISTIC),
        "text_bayes": chain(
            words=Spec("CountVectorizer", binary=True),
            weights=Spec("TfidfTransformer", smooth_idf=False),
            best=Spec("SelectKBest", Function("chi2"), k=12),
            model=Spec("MultinomialNB", alpha=0.3),
        ),
        "text_topics": chain(
            words=Spec(
                "FeatureUnion",
                [("words", TFIDF), ("hashed", Spec("HashingVectorizer", n_features=16))],
            ),
            topics=Spec("TruncatedSVD", 4),
            model=Spec("SVC", C=3.0, gamma=0.5),
        ),
    },
    "table": {
        "table_linear": chain(columns=MIXED, model=LOGISTIC),
        "table_forest": chain(columns=MIXED, model=FOREST_CLASSIFIER),
        "table_by_type": chain(columns=BY_TYPE, model=TREE),
        "table_search": Spec(
            "GridSearchCV",
            chain(columns=MIXED, model=TREE),
            {"model__max_depth": [2, 4]},
            scoring="roc_auc",
            cv=2,
        ),
        "table_ordinal": Since(
            0,
            24,
            chain(
                columns=by_column(
                    ("codes", Spec("OrdinalEncoder"), ["city", "plan"]),
                    ("kept", "passthrough", ["age", "income"]),
                ),
                model=Spec(
                    "HistGradientBoostingClassifier", categorical_features=[0, 1], **HISTOGRAM
                ),
            ),
        ),
    },
    "regression_table": {
        "table_log_target": Spec(
            "TransformedTargetRegressor",
            regressor=chain(columns=MIXED, model=Spec("GradientBoostingRegressor", **BOOSTING)),
            transformer=Spec("QuantileTransformer", n_quantiles=12),
        ),
    },
    "mixed_array": {
        "table_by_position": chain(
            columns=by_column(("categories", ONE_HOT, [1, 3]), remainder="passthrough"),
            model=FOREST_CLASSIFIER,
        ),
    },
    "records": {"records_forest": chain(fields=Spec("DictVectorizer"), model=FOREST_CLASSIFIER)},
    "regression": {
        "polynomial": chain(
            squash=Spec("FunctionTransformer", np.arcsinh, validate=False),
            terms=Spec("PolynomialFeatures", 2),
            scale=Spec("MinMaxScaler"),
            model=RIDGE,
        ),
    },
    "frame": {
        "reduced": chain(scale=SCALE, pca=Spec("PCA", 3), model=Spec("KNeighborsClassifier", 3)),
        "stack": Spec("StackingClassifier", VOTERS, final_estimator=LOGISTIC, cv=2),
        "vote": Spec("VotingClassifier", VOTERS, voting="hard"),
        "calibrated": Spec(
            "CalibratedClassifierCV", chain(scale=SCALE, model=Spec("LinearSVC", C=0.3)), cv=2
        ),
    },
}
