"""Save models as teams build them, in any scikit-learn from 0.20 on: all, or those named."""

import pickle
import sys

import numpy as np
import pandas as pd
from own_steps import AddRatio, Counting, Pick
from scipy.stats import uniform
from sklearn import cluster, ensemble, impute, linear_model, neighbors, preprocessing, svm, tree
from sklearn.compose import ColumnTransformer
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import HashingVectorizer, TfidfVectorizer
from sklearn.model_selection import RandomizedSearchCV
from sklearn.pipeline import make_pipeline, make_union

random = np.random.RandomState(4)
X = random.normal(size=(80, 3))
y = np.where(X[:, 0] - X[:, 1] > 0.2, "yes", "no").astype(object)
FAR = X * [50, 0.001, 3] + [40_000, 7, -900]
TEXTS = [
    f"the the {'good' if label == 'yes' else 'dull'} film {n % 7}x" for n, label in enumerate(y)
]
TABLE = pd.DataFrame(
    {
        "income": np.where(X[:, 2] > 1, np.nan, FAR[:, 0]),
        "city": np.where(X[:, 1] > 0, "Lima", "007"),
        "id": range(80),
        "rooms": np.arange(80) % 3,
        "note": TEXTS,
    }
)


def logistic():
    return linear_model.LogisticRegression(C=9, solver="lbfgs")


def forest():
    return ensemble.RandomForestClassifier(3, max_depth=3, random_state=0)


def columns():
    numbers = make_pipeline(impute.SimpleImputer(), preprocessing.StandardScaler())
    return ColumnTransformer(
        [
            ("numbers", numbers, ["income"]),
            ("kinds", preprocessing.OneHotEncoder(handle_unknown="ignore"), ["city", "rooms"]),
            ("words", TfidfVectorizer(), "note"),
        ]
    )


def chained_columns():
    """The second step finds its categories at the positions that the first moved them to."""
    fill = ColumnTransformer([("fill", impute.SimpleImputer(), [1])], remainder="passthrough")
    encode = [("encode", preprocessing.OneHotEncoder(), [1])]
    steps = fill, ColumnTransformer(encode, remainder="passthrough"), forest()
    return make_pipeline(*steps).fit(TABLE[["city", "income"]].values, y)


def picked():
    texts = make_pipeline(Pick("note"), TfidfVectorizer())
    numbers = make_pipeline(Pick(["rooms", "id"]), preprocessing.StandardScaler())
    return make_pipeline(make_union(texts, numbers), logistic()).fit(TABLE, y)


def many_words():
    """One word of 30,000 decides."""
    filler = (" ".join(f"w{row}x{n}" for n in range(375)) for row in range(80))
    documents = [f"{text} {words}" for text, words in zip(TEXTS, filler)]
    return make_pipeline(TfidfVectorizer(), tree.DecisionTreeClassifier()).fit(documents, y)


MODELS = {
    "linear": lambda: logistic().fit(X, y),
    "text": lambda: make_pipeline(TfidfVectorizer(), logistic()).fit(TEXTS, y),
    "hashed": lambda: HashingVectorizer(),
    "imputer": lambda: impute.SimpleImputer(strategy="median").fit(X),
    "boosting": lambda: ensemble.GradientBoostingClassifier(n_estimators=2).fit(X, y),
    "table": lambda: make_pipeline(columns(), logistic()).fit(TABLE, y),
    "chained_columns": chained_columns,
    "far_tree": lambda: tree.DecisionTreeClassifier(max_depth=2).fit(FAR, y),
    "far_kernel": lambda: make_pipeline(preprocessing.Normalizer(), svm.SVC(gamma=2)).fit(X, y),
    "far_neighbors": lambda: neighbors.KNeighborsClassifier(3).fit(FAR, y),
    "encoders": lambda: {
        name: preprocessing.LabelEncoder().fit(TABLE[name]) for name in ("city", "id")
    },
    "picked": picked,
    "added_column": lambda: make_pipeline(AddRatio(), forest()).fit(FAR, y),
    "counting": lambda: make_pipeline(Counting(), logistic()).fit(X, y),
    "search_tree": lambda: neighbors.BallTree(FAR),
    "many_words": many_words,
    "wide": lambda: tree.DecisionTreeClassifier().fit(np.c_[np.zeros((80, 5000)), X], y),
    "search": lambda: RandomizedSearchCV(logistic(), {"C": uniform(1, 4)}, n_iter=2).fit(X, y),
    "clusters": lambda: cluster.DBSCAN(0.9).fit(X),
    "reduced": lambda: {"pca": PCA(2).fit(X)},
    "unfitted": logistic,
    "constant": lambda: tree.DecisionTreeRegressor().fit(X, np.ones(80)),
    "with_series": lambda: {
        "model": logistic().fit(X, y),
        "offsets": pd.Series([0.5, 2], [11, 42]),
    },
}

for name in sys.argv[1:] or MODELS:
    with open(f"{name}.pkl", "wb") as file:
        pickle.dump(MODELS[name](), file)
TABLE.to_csv("table.csv", index=False)
