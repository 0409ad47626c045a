"""Small data sets of each kind that scikit-learn takes. Each returns `(X, y)` for a seed."""

import numpy as np

ROWS = 72
COLUMNS = ["age", "income", "score", "weight", "visits"]
GOOD = ["fine", "lovely", "fresh", "warm", "quick", "Friendly", "café"]
BAD = ["cold", "stale", "slow", "noisy", "rude", "burnt"]
NEUTRAL = ["the", "the", "the", "tea", "tea", "cake", "is", "is", "was", "room", "day", "very"]


def _rows(seed):
    """Columns of unlike scales, and a hidden score that depends on all of them."""
    plain = np.random.RandomState(seed).normal(size=(ROWS, len(COLUMNS)))
    score = plain @ [1.5, -1.0, 0.6, 0.4, 0.2] + plain[:, 0] * plain[:, 2] / 2
    return plain * [1.0, 2.0, 0.5, 3.0, 1.0] + [0.0, 4.0, -2.0, 9.0, 1.0], score


def _labels(score, names):
    """Text, so that a loader which numbers the classes shows; and of unequal frequencies."""
    edges = np.percentile(score, [40, 75][: len(names) - 1])
    return np.array(names)[np.searchsorted(edges, score)]


def regression(seed):
    X, score = _rows(seed)
    return X, 3 * score + 20


def two_targets(seed):
    X, y = regression(seed)
    return X, np.c_[y, X[:, 1] - y / 4]


def binary(seed):
    X, score = _rows(seed)
    return X, _labels(score, ["stay", "leave"])


def classes(seed):
    X, score = _rows(seed)
    return X, _labels(score, ["low", "medium", "high"])


def numbered_classes(seed):
    X, score = _rows(seed)
    return X, _labels(score, [2, 5, 7])


def multilabel(seed):
    X, score = _rows(seed)
    return X, np.c_[score > 0, X[:, 1] > 4, X[:, 0] > 0.3].astype(int)


def partly_labelled(seed):
    X, y = numbered_classes(seed)
    y[::3] = -1
    return X, y


def counts(seed):
    X, y = classes(seed)
    return np.clip(np.round(X - [0, 4, -2, 9, 1]) + 2, 0, 4), y


def positive(seed):
    X, y = classes(seed)
    return np.abs(X) + 0.1, y


def fractions(seed):
    X, y = counts(seed)
    return X / 4, y


def gaps(seed):
    X, y = binary(seed)
    X[::5, 0] = X[1::7, 3] = np.nan
    return X, y


def regression_gaps(seed):
    return gaps(seed)[0], regression(seed)[1]


def sparse(seed):
    from scipy.sparse import csr_matrix

    X, y = counts(seed)
    return csr_matrix(X), y


def kernel(seed):
    """Inner products with the training rows, which are those of seed 0."""
    X, y = binary(seed)
    return X @ binary(0)[0].T / 100, y


def distances(seed):
    X, y = classes(seed)
    return np.linalg.norm(X[:, None] - classes(0)[0], axis=2), y


def line(seed):
    X, y = regression(seed)
    return X[:, 0], y


def images(seed):
    return np.random.RandomState(seed).rand(3, 6, 6), None


def categories(seed):
    random, y = np.random.RandomState(seed), binary(seed)[1]
    city = random.choice(["Oslo", "Lima", "Pune", "São Paulo"], ROWS, p=[0.4, 0.3, 0.2, 0.1])
    plan = np.where((y == "stay") ^ (random.rand(ROWS) < 0.2), "yearly", "monthly")
    return np.c_[city, plan].astype(object), y


def frame(seed):
    import pandas as pd

    X, y = classes(seed)
    return pd.DataFrame(X, columns=COLUMNS), y


def texts(seed):
    random, y = np.random.RandomState(seed), binary(seed)[1]
    words = (NEUTRAL + (GOOD * 2 + BAD if label == "stay" else BAD * 2 + GOOD) for label in y)
    return [" ".join(random.choice(pool, random.randint(3, 9))) for pool in words], y


def table(seed):
    """Numbers with gaps, categories as text and as numbers, a flag and free text."""
    import pandas as pd

    (X, y), kinds = gaps(seed), categories(seed)[0]
    rows = pd.DataFrame(X, columns=COLUMNS).assign(city=kinds[:, 0], plan=kinds[:, 1])
    rows["rooms"] = np.arange(ROWS) % 3 * 2 + 1
    rows["member"] = X[:, 1] > 4
    rows["review"] = texts(seed)[0]
    return rows, y


def regression_table(seed):
    return table(seed)[0], regression(seed)[1]


def typed_table(seed):
    rows, y = table(seed)
    return rows[["age", "city", "income", "plan"]].astype(
        {"city": "category", "plan": "category"}
    ), y


def mixed_array(seed):
    rows, y = table(seed)
    return rows[["income", "city", "score", "plan"]].values, y


def records(seed):
    rows, y = table(seed)
    return rows[["income", "city", "plan"]].to_dict("records"), y


def tokens(seed):
    documents, y = texts(seed)
    return [document.split() for document in documents], y


def labels(seed):
    return classes(seed)[1], None
