"""The ground truth for the label `contrib`, with no crossload.

python contrib_plain.py save FOLDER            writes KIND/NAME.pkl, KIND.csv and answers.json
python contrib_plain.py load FOLDER [COPIES]   prints {name: what is wrong with it, or ""}
"""

import json
import pickle
import sys
import warnings
from pathlib import Path

import numpy as np
from sklearn.base import clone

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "matrix/cases"))
import _contrib_models as models
import _contrib_statistics as statistics


def answers(name, model):
    """On other rows than crossload is given."""
    if not models.kind_of(name):
        found = statistics.answers(name, model)
    else:
        rows, labels = models.table(models.kind_of(name), seed=7)
        methods = [method for method in ("transform", "predict_proba") if hasattr(model, method)]
        found = [getattr(model, method)(rows.copy()) for method in methods]
        found += [[str(column) for column in one] for one in found if hasattr(one, "columns")]
        found = found or list(model.fit_resample(rows.values, labels.values))
        found.append(bool(repr(clone(model))))
    cells = [cell for one in found for cell in np.asarray(one, object).ravel().tolist()]
    return [float(cell) if isinstance(cell, (int, float)) else str(cell) for cell in cells]


def is_same(before, after):
    return len(before) == len(after) and all(
        np.isclose(new, old, 1e-5, 1e-6, True) if type(old) is type(new) is float else old == new
        for old, new in zip(before, after)  # noqa: B905
    )


def save(folder):
    known = {}
    for name in [*models.estimators(), *statistics.MODELS]:
        kind = models.kind_of(name)
        (folder / (kind or "own")).mkdir(parents=True, exist_ok=True)
        content = pickle.dumps(models.build(name))
        (folder / (kind or "own") / f"{name}.pkl").write_bytes(content)
        known[name] = answers(name, pickle.loads(content))
        if kind:
            models.table(kind, seed=1)[0].to_csv(folder / f"{kind}.csv", index=False)
    (folder / "answers.json").write_text(json.dumps(known))


def load(folder, files=None):
    known, faults = json.loads((folder / "answers.json").read_text()), {}
    for path in sorted((files or folder).glob("*/*.pkl")):
        try:
            after = answers(path.stem, pickle.loads(path.read_bytes()))
            faults[path.stem] = "" if is_same(known[path.stem], after) else "it answers differently"
        except Exception as error:
            faults[path.stem] = f"{type(error).__name__}: {error}"[:200]
    print(json.dumps(faults))


warnings.simplefilter("ignore")
{"save": save, "load": load}[sys.argv[1]](*map(Path, sys.argv[2:]))
