"""One model gets one verdict: in `run` and in `check`, and from pickle, joblib and `torch.save`."""

import pytest

from support import Project, existing, real_python

pytestmark = pytest.mark.integration

#: Each saves and loads `build(name)`, which both fronts import from this one module.
MODELS = """
from collections import defaultdict

import numpy as np
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import BayesianRidge, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale

X = np.random.RandomState(0).normal(size=(30, 3))
y = X @ [1.0, 2.0, 3.0] + np.sin(X[:, 0] * 9)


def build(name):
    if name == "ridge":
        return Ridge().fit(X, y)
    if name == "bayes":
        return BayesianRidge().fit(X, y)
    if name == "attached":
        model = build("ridge")
        model.uncertainty = build("bayes")
        return model
    if name in ("inner", "private", "hidden"):
        model = make_pipeline(StandardScaler(), Ridge()).fit(X, y)
        extra = {build("bayes")} if name == "hidden" else build("bayes")
        setattr(model[-1], "_extra" if name == "private" else "extra", extra)
        return model
    if name == "function":
        return {"model": build("ridge"), "prepare": scale}
    if name == "factory":
        return defaultdict(build("bayes").predict, model=build("ridge"))
    if name == "constant":
        return DummyRegressor().fit(X, y)
    import torch

    torch.manual_seed(0)
    if name == "mixed_layer":
        net = torch.nn.Sequential(torch.nn.Linear(3, 2))
        net[0].extra = build("bayes")
        return net
    others = {
        "mixed": lambda: build("ridge"),
        "mixed_constant": lambda: build("constant"),
        "mixed_bayes": lambda: build("bayes"),
        "mixed_hidden": lambda: {build("ridge")},
        "mixed_data": lambda: {"epoch": 3, "mean": X.mean(0)},
    }
    return {"net": torch.nn.Linear(3, 2), "other": others[name]()}
"""
CASES = """
from crossload import SklearnCase, TorchCase

from . import _models


class Pickled(SklearnCase):
    name = "pickle"
    variants = VARIANTS

    def build(self):
        return _models.build(self.variant)


class Dumped(Pickled):
    name = "joblib"
    serializer = "joblib"
"""
OWN_INPUTS = """

class Given(Pickled):
    name = "given"

    def inputs(self, model):
        return _models.X
"""
TORCH = """

class Saved(TorchCase):
    name = "torch"
    variants = VARIANTS

    def build(self):
        return _models.build(self.variant)
"""
SAVE = """
import pickle
import sys

import joblib

sys.path.append("matrix/cases")
import _models

for name in sys.argv[1:]:
    with open(f"files/pickle_{name}.pkl", "wb") as file:
        pickle.dump(_models.build(name), file)
    joblib.dump(_models.build(name), f"files/joblib_{name}.joblib")
    if name.startswith("mixed"):
        sys.modules["torch"].save(_models.build(name), f"files/torch_{name}.pt")
"""


def verdicts_by_model(project, writer, reader, names, more_cases):
    """Each model's verdicts, by the front and the way in which it was saved."""
    writer, reader = real_python(writer), real_python(reader)
    variants = repr({name: {} for name in names})
    project.write("matrix/cases/_models.py", MODELS)
    project.write("matrix/cases/models.py", (CASES + more_cases).replace("VARIANTS", variants))
    project.write("matrix/matrix.toml", existing("old", writer) + existing("new", reader))
    project.crossload("run", "-e", "new", "--all-fallbacks", "--json", "run.json", status=1)
    (project.folder / "files").mkdir()
    project.execute(writer, project.write("save.py", SAVE), *names)
    pythons = "--from-python", writer, "--python", reader
    project.crossload("check", "files", *pythons, "--json", "check.json", status=1)

    found = {name: {} for name in names}
    for front in ("run", "check"):
        for cell in project.cells(f"{front}.json").values():
            if cell["loader"] == "native" and cell["writer"] != "new":
                way, _, name = cell["case"].rpartition("/")[2].partition(".")[0].partition("_")
                # The default `torch.load` refuses every module.
                is_torch = way == "torch"
                found[name][front, way] = (
                    cell["fallbacks"]["trusted"] if is_torch else cell["verdict"]
                )
    return found


def test_estimators(tmp_path):
    expected = {"ridge": "exact", "bayes": "wrong", "attached": "wrong", "constant": "exact"}
    expected.update(inner="wrong", private="wrong", hidden="unverified")
    expected.update(function="unverified", factory="unverified")
    project = Project(tmp_path, store=None)
    found = verdicts_by_model(project, "sk_1.4", "sk_1.10", expected, OWN_INPUTS)

    assert {name: set(each.values()) for name, each in found.items()} == {
        name: {verdict} for name, verdict in expected.items()
    }
    assert len(found["ridge"]) == 5


@pytest.mark.sweep
def test_modules_beside_estimators(tmp_path):
    expected = {
        "mixed": "exact",
        "mixed_data": "exact",
        "mixed_bayes": "wrong",
        "mixed_layer": "wrong",
        "mixed_constant": "exact",
        "mixed_hidden": "unverified",
    }
    project = Project(tmp_path, store=None)
    found = verdicts_by_model(project, "mixed_1.4", "mixed_1.10", expected, TORCH)

    assert {name: set(each.values()) for name, each in found.items()} == {
        name: {verdict} for name, verdict in expected.items()
    }
    assert len(found["mixed"]) == 6

    files = [f"files/{name}" for name in ("torch_mixed_bayes.pt", "pickle_mixed_bayes.pkl")]
    pythons = "--from-python", real_python("mixed_1.4"), "--python", real_python("mixed_1.10")
    assert "2 exact" in project.crossload("migrate", *files, "-o", "copies", *pythons)
