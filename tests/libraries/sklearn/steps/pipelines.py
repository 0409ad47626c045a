"""Make seeded pipelines, and tell with no crossload whether they still answer as they did.

python pipelines.py save FOLDER SEED COUNT
python pipelines.py answer FOLDER OUT.json
"""

import json
import pickle
import random
import sys
import warnings
from pathlib import Path

import category_encoders as encoders
import cleaning
import numpy as np
import pandas as pd
from feature_engine import discretisation, encoding, imputation, outliers
from sklearn import ensemble, linear_model, naive_bayes, neighbors, preprocessing, tree
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline

TEXTS, NUMBERS = ["city", "plan"], ["age", "income", "visits"]
CITIES = ["oslo", "rome", "lima", "new york", "Oslo", " rome", "LIMA"]
WORDS = ["late", "refund", "happy", "slow", "great", "cancel", "upgrade"]


def table_of(seed, count, cities=CITIES):
    chance = np.random.RandomState(seed)
    days = pd.Timestamp("2021-01-01") + pd.to_timedelta(chance.randint(900, size=count), "D")
    table = pd.DataFrame(
        {
            "age": chance.normal(45, 14, count).round(),
            "income": chance.lognormal(3, 0.6, count).round(1),
            "visits": chance.poisson(2, count),
            "city": chance.choice(cities, count),
            "plan": chance.choice(["free", "silver", "gold", "Gold"], count),
            "joined": days.strftime("%Y-%m-%d"),
            "note": [" ".join(chance.choice(WORDS, 3)) for _ in range(count)],
        }
    )
    for name in ("income", "city"):
        table[name] = table[name].where(chance.rand(count) > 0.12)
    return table


def labels_of(table):
    score = table.city.isna() * 2 + (table.plan == "gold") * 1.5 + (table.age - 45) / 14
    score += table.income.isna() + table.visits / 3 - table.note.str.count("late")
    return (score > 0.8).astype(int)


def pipeline_of(chance):
    steps = [
        preprocessing.FunctionTransformer(function)
        for function in chance.sample(cleaning.FUNCTIONS, chance.choice([0, 1, 1, 2]))
    ]
    numbers = list(NUMBERS)
    if chance.random() < 0.25:
        steps.append(cleaning.FillIncome(in_place=chance.random() < 0.4))
    if chance.random() < 0.25:
        steps.append(cleaning.Dates(chance.choice(["month", "days", "count"])))
        numbers.append("joined")
    third_parties = [
        imputation.CategoricalImputer(variables=["city"]),
        imputation.MeanMedianImputer(variables=["income"]),
        outliers.Winsorizer("iqr", "both", fold=1, variables=["age"]),
        discretisation.EqualFrequencyDiscretiser(q=4, variables=["age"]),
        encoding.RareLabelEncoder(0.24, n_categories=2, variables=["plan"]),
    ]
    steps += chance.sample(third_parties, chance.choice([0, 0, 1]))
    encoder = chance.choice(
        [
            *[preprocessing.OneHotEncoder(handle_unknown="ignore")] * 4,
            preprocessing.OrdinalEncoder(
                handle_unknown="use_encoded_value", unknown_value=-1, encoded_missing_value=-2
            ),
            *(encoders.OrdinalEncoder(), encoders.TargetEncoder(), encoders.BinaryEncoder()),
        ]
    )
    scaler = chance.choice([preprocessing.StandardScaler, preprocessing.MinMaxScaler])
    imputer = SimpleImputer() if chance.random() < 0.5 else imputation.ArbitraryNumberImputer(0)
    parts = [(make_pipeline(imputer, scaler()), numbers), (encoder, TEXTS)]
    parts += [(TfidfVectorizer(), "note")] if chance.random() < 0.25 else []
    model = chance.choice(
        [
            linear_model.LogisticRegression(),
            linear_model.Ridge(),
            linear_model.LinearRegression(),
            naive_bayes.GaussianNB(),
            neighbors.KNeighborsClassifier(),
            tree.DecisionTreeClassifier(max_depth=5, random_state=0),
            ensemble.RandomForestClassifier(5, max_depth=5, random_state=0),
        ]
    )
    return make_pipeline(*steps, make_column_transformer(*parts, sparse_threshold=0), model)


def save(folder, seed, count):
    folder, chance = Path(folder), random.Random(int(seed))
    (folder / "models").mkdir(parents=True)
    table_of(1, 300).to_csv(folder / "rows.csv", index=False)
    table_of(2, 400).to_csv(folder / "other.csv", index=False)
    table_of(3, 200, [*CITIES, "bern", "ROME "]).to_csv(folder / "unseen.csv", index=False)
    table_of(0, 400).to_csv(folder / "train.csv", index=False)
    table = pd.read_csv(folder / "train.csv")
    for number in range(int(count)):
        model = pipeline_of(chance).fit(table, labels_of(table))
        (folder / f"models/{number:03}.pkl").write_bytes(pickle.dumps(model))


def attempt(action, *arguments):
    try:
        return action(*arguments)
    except Exception:
        return None


def answers_of(model, table):
    methods = [name for name in ("predict", "predict_proba") if hasattr(model, name)]
    return np.concatenate([getattr(model, name)(table.copy()).ravel() for name in methods]).tolist()


def answer(folder, out):
    """On other rows than crossload is given, and on those with gaps in each column in turn."""
    tables = {name: pd.read_csv(Path(folder, f"{name}.csv")) for name in ("other", "unseen")}
    other = tables["other"].head(60)
    for name in (*TEXTS, *NUMBERS):
        tables[name] = other.assign(**{name: other[name].where(other.index % 3 > 0)})
    found = {}
    for path in sorted(Path(folder, "models").iterdir()):
        model = attempt(pickle.loads, path.read_bytes())
        found[path.name] = {
            "answers": {name: attempt(answers_of, model, one) for name, one in tables.items()},
            "is_usable": model is not None and all(attempt(use, model) for use in (repr, clone)),
        }
    Path(out).write_text(json.dumps(found))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    {"save": save, "answer": answer}[sys.argv[1]](*sys.argv[2:])
