"""The ground truth for sklearn_label.py: plain pickle, unseen rows, and nothing of crossload.

python sklearn_plain.py save FOLDER             fit each model; store it and its answers
python sklearn_plain.py load FOLDER [COPIES]    print {name: "" or why it is broken}, as JSON

A copy must also be printed, cloned, saved again and fitted again.

It runs in an environment under test, so on Python 3.7.
"""

import json
import os
import pickle
import sys
import warnings
from pathlib import Path

import numpy as np
from sklearn.base import clone

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "matrix/cases"))
import _sklearn_models as models
from _sklearn_specs import public_modules

METHODS = (
    "predict",
    "predict_proba",
    "decision_function",
    "transform",
    "score_samples",
    "mahalanobis",
)


def plain(value):
    if hasattr(value, "toarray"):
        value = value.toarray()
    if isinstance(value, (list, tuple)):
        return [plain(item) for item in value]
    return np.asarray(value).tolist()


def answer(model, name, method):
    np.random.seed(0)
    if method == "labels_":
        return plain(model.labels_)
    rows = models.unseen_inputs(name)
    if method == "inverse_transform":
        return plain(model.inverse_transform(model.transform(rows)))
    if method == "return_std":
        return plain(model.predict(rows, return_std=True)[1])
    if method == "kneighbors":
        return plain(model.kneighbors(rows)[0])
    return plain(getattr(model, method)(rows))


def is_same(old, new):
    if isinstance(old, list):
        return isinstance(new, list) and len(old) == len(new) and all(map(is_same, old, new))
    if isinstance(old, float) and isinstance(new, float):
        return old == new or abs(new - old) <= 1e-6 + 1e-5 * abs(old) or (old != old and new != new)
    return old == new


def save(folder):
    folder.mkdir(parents=True)
    answers = {}
    for name in models.MODELS:
        try:
            model = models.build(name)
        except models.Unavailable:
            continue
        (folder / f"{name}.pkl").write_bytes(pickle.dumps(model))
        answers[name] = {}
        others = ["kneighbors"] if not hasattr(model, "predict") else []
        others += [] if "Vectorizer" in name else ["inverse_transform"]
        for method in (*METHODS, *others, "return_std", "labels_"):
            try:
                answers[name][method] = answer(model, name, method)
            except Exception:
                continue
    (folder / "answers.json").write_text(json.dumps(answers))


def fault_of(path, answers, is_copy):
    try:
        model = pickle.loads(path.read_bytes())
    except Exception as error:
        return f"does not load: {error!r}"
    for method, expected in answers.items():
        try:
            if not is_same(expected, answer(model, path.stem, method)):
                return f"answers differently: {method}"
        except Exception as error:
            return f"raises: {method}: {error!r}"
    try:
        if is_copy:
            repr(model)
            pickle.dumps(model)
            for one in (clone(model), model):
                models.fit(path.stem, one)
    except Exception as error:
        return f"is not usable: {error!r}"
    return ""


def in_a_fork(path, answers, is_copy):
    reading, writing = os.pipe()
    if os.fork() == 0:
        os.write(writing, fault_of(path, answers, is_copy)[:500].encode())
        os._exit(0)
    os.close(writing)
    with os.fdopen(reading) as pipe:
        fault = pipe.read()
    return fault if os.wait()[1] == 0 else "crashes"


def load(folder, copies):
    public_modules()
    models.unseen_inputs("table_linear")  # imports pandas once for all forks
    answers = json.loads((folder / "answers.json").read_text())
    paths = sorted(copies.glob("*.pkl"))
    print(json.dumps({p.stem: in_a_fork(p, answers[p.stem], copies != folder) for p in paths}))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    command, *folders = sys.argv[1:]
    save(Path(folders[0])) if command == "save" else load(Path(folders[0]), Path(folders[-1]))
