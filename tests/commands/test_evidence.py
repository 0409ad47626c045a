"""`check` says `exact` only with evidence. The files come from real scikit-learn releases."""

import sys

import pytest

from support import Project, real_python

pytestmark = pytest.mark.integration

SAVE = """
import pickle

import joblib
import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

X = np.random.RandomState(0).normal(size=(40, 3))
y = X[:, 0] > 0
table = pd.DataFrame(X, columns=["a", "b", "c"])
texts = ["a good film", "a dull film", "good good fun", "dull and long"]
models = {
    "linear": LogisticRegression().fit(X, y),
    "text": make_pipeline(TfidfVectorizer(), LogisticRegression()).fit(texts, [1, 0, 1, 0]),
    "imputer": SimpleImputer().fit(X),
    "encoder": OneHotEncoder().fit([["red"], ["green"]]),
    "columns": make_column_transformer((StandardScaler(), ["a"])).fit(table),
    "method": FunctionTransformer(pd.DataFrame.abs).fit(table),
    "dates": FunctionTransformer(np.is_busday),
    "far_tree": DecisionTreeClassifier().fit(X + 1000, np.where(y, "yes", "no").astype(object)),
}
for name, model in models.items():
    with open(f"{name}.pkl", "wb") as file:
        pickle.dump(model, file)
with open("two.pkl", "wb") as file:
    pickle.dump(models["linear"], file)
    pickle.dump(models["imputer"], file)
joblib.dump(models["linear"], "plain.joblib")
joblib.dump(models["linear"], "packed.joblib", compress=3)
"""
UNSUITED = ("text.pkl", "encoder.pkl", "columns.pkl", "method.pkl", "dates.pkl")


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("team"), store=None)
    project.execute(real_python("sklearn_1.4"), project.write("save.py", SAVE))
    return project


def check(team, *files, reader, writer, status=1):
    pythons = ["--python", real_python(reader)]
    pythons += ["--from-python", real_python(writer) if writer else sys.executable]
    output = team.crossload("check", *files, *pythons, "-v", "--json", "out.json", status=status)
    cells = team.results("out.json")["cells"]
    return output, {cell["case"]: cell for cell in cells if cell["loader"] == "native"}


def test_exact_says_what_was_checked(team):
    files = ["linear.pkl", "plain.joblib", "packed.joblib"]
    output, cells = check(team, *files, reader="sklearn_1.4", writer="sklearn_1.4", status=0)
    assert output.count("4 outputs on 128 generated rows") == 3
    assert all(cell["checked"]["parameters"] == 4 for cell in cells.values())


def test_a_pipeline_that_loses_its_idf_weights_is_wrong(team):
    output, cells = check(team, "text.pkl", reader="sklearn_1.10", writer="sklearn_1.4")
    assert cells["text.pkl"]["verdict"] == "wrong"
    assert "idf weights" in output


def test_a_model_that_derived_inputs_do_not_suit_is_unverified_with_its_reason(team):
    _, cells = check(team, "dates.pkl", reader="sklearn_1.4", writer="sklearn_1.4")
    assert cells["dates.pkl"]["verdict"] == "unverified"
    assert "derived inputs do not suit it" in cells["dates.pkl"]["unchecked"][0]["reason"]


def test_two_models_in_one_file_do_not_pass_as_the_first(team):
    _, cells = check(team, "two.pkl", reader="sklearn_1.4", writer="sklearn_1.4", status=2)
    assert cells["two.pkl"]["verdict"] == "error"
    assert "followed by a pickle" in cells["two.pkl"]["summary"]


def test_without_a_reference_the_model_is_still_called(team):
    files = ["imputer.pkl", "linear.pkl"]
    output, cells = check(team, *files, reader="sklearn_1.10", writer=None)
    assert (cells["imputer.pkl"]["verdict"], cells["imputer.pkl"]["stage"]) == ("wrong", "outputs")
    assert "_fill_dtype" in cells["imputer.pkl"]["summary"]
    assert cells["linear.pkl"]["verdict"] == "unverified"
    assert "degraded" not in output


def test_unsuitable_inputs_are_not_a_break(team):
    output, cells = check(team, *UNSUITED, "far_tree.pkl", reader="sklearn_1.4", writer=None)
    assert {cell["verdict"] for cell in cells.values()} == {"unverified"}, output
