"""Judge migrated scikit-learn models with no crossload, on inputs that crossload never sees.

python sklearn_answers.py save FOLDER [NAME...]    in the writer: models and their answers
python sklearn_answers.py verify FOLDER COPIES     in the reader: prints {name: [fault]}
"""

import copy
import functools
import json
import pickle
import sys
import warnings
from pathlib import Path

import numpy as np
import sklearn

sys.path.insert(0, str(Path(__file__).parents[2] / "matrix/cases"))

import _sklearn_models
import sklearn_oddities

SEED = 41
METHODS = (
    "predict",
    "predict_proba",
    "predict_log_proba",
    "decision_function",
    "transform",
    "score_samples",
    "mahalanobis",
    "kneighbors",
    "apply",
    "get_support",
)
ATTRIBUTES = ("classes_", "feature_importances_", "labels_", "embedding_", "best_score_")


@functools.lru_cache(maxsize=None)
def rows_of(name):
    table = sklearn_oddities.MODELS if name in sklearn_oddities.MODELS else _sklearn_models.MODELS
    return table[name][0](SEED)


def data_of(name):
    return copy.deepcopy(rows_of(name))


def feature_names(model, X, y):
    names = model.get_feature_names_out()
    assert len(names) == model.transform(X).shape[1]  # some old releases miscounted them
    return names


def questions(name):
    """They are asked in this order, each with fresh inputs: a call may change them."""
    found = {method: lambda m, X, y, call=method: getattr(m, call)(X) for method in METHODS}
    found.update({key: lambda m, X, y, key=key: getattr(m, key) for key in ATTRIBUTES})
    found["predict_log_proba"] = lambda m, X, y: np.exp(m.predict_log_proba(X))
    found["get_support"] = lambda m, X, y: m.get_support()
    found["inverse_transform"] = lambda m, X, y: m.inverse_transform(m.transform(X))
    found["return_std"] = lambda m, X, y: m.predict(X, return_std=True)
    found["feature_names"] = feature_names
    if "earch" in name:
        found["score"] = lambda m, X, y: m.score(X, y)
    if "Vectorizer" in name or name.startswith("tfidf"):
        del found["inverse_transform"]  # terms in no fixed order
    return found


def plain(value):
    if hasattr(value, "toarray"):
        columns = np.unique(value.nonzero()[1])  # of a million, in a hashing vectorizer
        return plain([value.shape, columns, value.tocsr()[:, columns].toarray()])
    if hasattr(value, "iloc"):
        value = value.values
    if isinstance(value, (np.ndarray, np.generic)):
        value = value.tolist()
    return [plain(item) for item in value] if isinstance(value, (list, tuple)) else value


def is_same(old, new, tolerance):
    if isinstance(old, list):
        is_as_long = isinstance(new, list) and len(old) == len(new)
        return is_as_long and all(is_same(a, b, tolerance) for a, b in zip(old, new))
    if isinstance(old, float) and isinstance(new, (int, float)):
        is_close = abs(old - new) <= tolerance * (0.1 + abs(old))
        return old == new or is_close or (old != old and new != new)
    return old == new


def save(folder, names):
    warnings.simplefilter("ignore")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "scikit-learn.version").write_text(sklearn.__version__)  # as the writer exports it
    for name in names or [*_sklearn_models.MODELS, *sklearn_oddities.MODELS]:
        source = sklearn_oddities if name in sklearn_oddities.MODELS else _sklearn_models
        try:
            saved = pickle.dumps(source.build(name))
        except _sklearn_models.Unavailable:
            continue
        answers, model = {}, pickle.loads(saved)
        for question, ask in questions(name).items():
            try:
                answers[question] = plain(ask(model, *data_of(name)))
            except Exception:
                continue  # the original has no such method, or not for these inputs
        # Old regression trees had a `classes_` of None.
        answers = {
            question: answer for question, answer in answers.items() if answer not in (None, [None])
        }
        (folder / f"{name}.pkl").write_bytes(saved)
        (folder / f"{name}.json").write_text(json.dumps(answers))


def estimators_in(value, seen):
    if id(value) not in seen:
        seen[id(value)] = value
        is_estimator = hasattr(value, "get_params") and not isinstance(value, type)
        if is_estimator:
            yield value
        if is_estimator or isinstance(value, (list, tuple)):
            for item in vars(value).values() if is_estimator else value:
                yield from estimators_in(item, seen)


def use_as_an_estimator(model):
    from sklearn.base import clone

    for estimator in estimators_in(model, {}):
        repr(estimator)
        estimator.get_params()
        blank = clone(estimator)
        if hasattr(blank, "_parameter_constraints"):
            blank._validate_params()


def faults_of(name, saved, answers):
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            model = pickle.loads(saved)
            use_as_an_estimator(model)
    except Exception as error:
        yield f"as an estimator: {error!r}"
        return
    for question, old in answers.items():
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                warnings.simplefilter("error", FutureWarning)
                new = plain(questions(name)[question](model, *data_of(name)))
        except Exception as error:
            yield f"{question}: {error!r}"
        else:
            # A tenth of crossload's tolerance, except where a step moves the centres of bins.
            if not is_same(old, new, 1e-5 if question == "inverse_transform" else 1e-6):
                yield f"{question}: {str(old)[:70]} became {str(new)[:70]}"


def verify(folder, copies):
    faults = {}
    for path in sorted(copies.glob("*.pkl")):
        answers = json.loads((folder / f"{path.stem}.json").read_text())
        faults[path.stem] = list(faults_of(path.stem, path.read_bytes(), answers))
    assert "crossload" not in sys.modules
    print(json.dumps(faults))


if __name__ == "__main__":
    if sys.argv[1] == "save":
        save(Path(sys.argv[2]), sys.argv[3:])
    else:
        verify(Path(sys.argv[2]), Path(sys.argv[3]))
