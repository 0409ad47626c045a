"""`check` and `migrate` on pickles as teams have them: nested, compressed, and with their code."""

import json
import re
from xml.etree import ElementTree

import pytest

from support import Project, copies_in, real_python

pytestmark = pytest.mark.integration

CLIPPER = """
from sklearn.base import BaseEstimator, TransformerMixin

LIMIT = 1.5

class {name}(BaseEstimator, TransformerMixin):
    def fit(self, X, y=None):
        self.centre_ = X.mean(axis=0)
        return self

    def transform(self, X):
        return (X - self.centre_).clip(-LIMIT, LIMIT)
"""
TRAIN = (
    CLIPPER.format(name="Clipper")
    + """
import collections, gzip, os, pickle

import joblib
import numpy as np
import pandas as pd
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import LabelEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from shop.steps import Moved

class Scorer:
    def __init__(self, model):
        self.model = model

    def predict(self, X):
        return self.model.predict_proba(X)[:, 1] * 100

class Limits:
    @property
    def upper(self):
        return LIMIT

def bonus(score):
    return score + 1

def dump(value, name):
    with (gzip.open if name.endswith(".gz") else open)(name, "wb") as file:
        pickle.dump(value, file)

X = np.random.RandomState(0).normal(size=(60, 3))
y = X[:, 0] > X[:, 1]
tree, linear = DecisionTreeClassifier(max_depth=3).fit(X, y), LogisticRegression().fit(X, y)
table = pd.DataFrame(X, columns=["age", "income", "debt"])
for folder in ("plain", "own", "hidden"):
    os.mkdir(folder)
dump({"model": make_pipeline(StandardScaler(), tree).fit(X, y), "threshold": 0.4}, "plain/dict.pkl")
dump({1: LabelEncoder().fit(["a", "b"]), "1": LabelEncoder().fit(["c", "d"])}, "plain/encoders.pkl")
dump(tree, "plain/tree.pkl.gz")
joblib.dump([tree, linear], "plain/list.joblib", compress=("xz", 1))
dump(LogisticRegression().fit(table, y), "named.pkl")
dump(make_pipeline(Clipper(), linear).fit(X, y), "own/main.pkl")
dump(make_pipeline(Moved(), LogisticRegression()).fit(X, y), "own/moved.pkl")
dump(Clipper().fit(X), "own/alone.pkl")
dump(Moved().fit(X), "subclass.pkl")
dump(Scorer(LogisticRegression().fit(X, y)), "own/wrapper.pkl")
dump({"model": linear, "after": bonus}, "own/function.pkl")
carrier = LogisticRegression().fit(X, y)
carrier.imputer = SimpleImputer().fit(X)
dump(carrier, "hidden/attached.pkl")
beside = {
    "set": {SimpleImputer().fit(X)},
    "deque": collections.deque([SimpleImputer().fit(X)]),
    "bytes": {"saved": pickle.dumps(tree)},
    "property": Limits(),
    "digest": b"\\x80\\x04" + bytes(62),
}
for name, value in beside.items():
    dump({"model": linear, "other": value}, f"hidden/{name}.pkl")
"""
)
OWN_CODE = ["--script", "train.py", "--writer-path", ".", "--reader-path", "after"]


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("team"), store=None)
    project.write("shop/steps.py", CLIPPER.format(name="Moved"))
    project.write("after/features/clipping.py", CLIPPER.format(name="Clipped"))
    project.execute(real_python("sklearn_1.0"), project.write("train.py", TRAIN))
    return project


def run(team, *arguments, status=1):
    pythons = ["--python", real_python("sklearn_1.10"), "--from-python", real_python("sklearn_1.0")]
    output = team.crossload(*arguments, *pythons, "--json", "out.json", status=status)
    return output, {cell["case"]: cell for cell in team.cells("out.json").values()}


def rows_of(team):
    return "--inputs", team.write("own.csv", "1,2,3\n-1,0.5,0\n")


def verdicts(cells):
    return {name: cell["verdict"] for name, cell in cells.items()}


def test_each_model_of_a_container_is_called_and_reported(team):
    team.write("plain/<b>|notes.pkl", "not a pickle")
    reports = ["--junit", "out.xml", "--markdown", "out.md", "--html", "out.html"]
    output, cells = run(team, "check", "plain", *reports)
    (team.folder / "plain/<b>|notes.pkl").unlink()
    assert verdicts(cells) == {
        "<b>|notes.pkl": "skipped",
        "encoders.pkl": "exact",
        **dict.fromkeys(("dict.pkl", "list.joblib", "tree.pkl.gz"), "obscure"),
    }, output
    assert cells["encoders.pkl"]["checked"]["outputs"] >= 2
    assert cells["dict.pkl"]["fallbacks"] == {"migrated": "exact"}
    tests = ElementTree.parse(team.folder / "out.xml").iter("testcase")
    assert [test.get("classname") for test in tests if not len(test)] == ["encoders.pkl"]
    assert "<skipped" not in team.read("out.xml")
    assert r"| \<b\>\|notes.pkl | **skipped**<br>not checked |" in team.read("out.md")
    assert "<b>|notes" not in team.read("out.html")


def test_a_model_that_is_attached_or_hidden_does_not_pass_uncalled(team):
    hidden = dict.fromkeys(("set.pkl", "deque.pkl", "bytes.pkl", "property.pkl"), "unverified")
    output, cells = run(team, "check", "hidden", *OWN_CODE)
    assert verdicts(cells) == {**hidden, "attached.pkl": "wrong", "digest.pkl": "degraded"}, output
    assert "_fit_dtype" in cells["attached.pkl"]["summary"]
    output, cells = run(team, "migrate", "hidden", "-o", "found", *OWN_CODE)
    kept = {path.name: cells[path.name]["verdict"] for path in copies_in(team.folder / "found")}
    assert kept == {"attached.pkl": "exact", "digest.pkl": "exact"}, output


def test_a_copy_keeps_its_format_and_loads_without_crossload(team):
    output, cells = run(team, "migrate", "plain", "-o", "new", status=0)
    assert list(verdicts(cells).values()) == ["exact"] * 4, output
    assert (team.folder / "new/list.joblib").read_bytes().startswith(b"\xfd7zXZ")
    script = (
        "import gzip, pickle, joblib, numpy, sys\n"
        "X = numpy.random.RandomState(5).normal(size=(50, 3))\n"
        "held = pickle.load(open(sys.argv[1] + '/dict.pkl', 'rb'))\n"
        "models = [held['model'], pickle.load(gzip.open(sys.argv[1] + '/tree.pkl.gz'))]\n"
        "models += joblib.load(sys.argv[1] + '/list.joblib')\n"
        "print(held['threshold'], [model.predict_proba(X).round(9).tolist() for model in models])"
    )
    before = team.execute(real_python("sklearn_1.0"), "-c", script, "plain")
    assert team.execute(real_python("sklearn_1.10"), "-c", script, "new") == before


def test_the_users_rows_are_used_or_refused(team):
    team.write("rows.csv", "\ufeffLoans;;\ndebt;age;income\n0,5;1;-1\n2;-3;0,25\n0;0;0\n")
    output, cells = run(team, "check", "named.pkl", "--inputs", "rows.csv", "-v")
    assert "on 3 given rows" in output
    team.write("rows.csv", "age,salary,debt\n1,2,3\n4,5,6\n")
    output, cells = run(team, "check", "named.pkl", "--inputs", "rows.csv", status=2)
    assert cells["named.pkl"]["summary"] == "rows.csv does not suit it: it has no column 'income'"
    team.write("rows.csv", "age,income,debt\n1,2,3\n1,2,3\n")
    output, cells = run(team, "check", "named.pkl", "--inputs", "rows.csv")
    assert cells["named.pkl"]["checked"]["further_outputs"] == {"generated": 4}


def test_other_column_names_are_refused_by_a_writer_without_pandas(team):
    team.write("rows.csv", "Age in years,Yearly income,Open debt\n1,2,3\n4,0,-6\n")
    arguments = ["named.pkl", "--inputs", "rows.csv", "--python", real_python("sklearn_1.10")]
    assert "it has no column 'age'" in team.crossload("check", *arguments, status=2)


def test_the_users_own_code(team):
    output, cells = run(team, "check", "own/main.pkl")
    assert "--script FILE" in cells["main.pkl"]["next_step"]
    # The script's training would fail: its folders exist.
    output, cells = run(team, "check", "own", *OWN_CODE, *rows_of(team))
    assert verdicts(cells) == {
        "alone.pkl": "exact",
        "function.pkl": "unverified",
        "main.pkl": "degraded",
        "moved.pkl": "obscure",
        "wrapper.pkl": "degraded",
    }, output
    assert "no plugin knows how to call bonus" in cells["function.pkl"]["summary"]
    assert "--rename OLD=NEW" in cells["moved.pkl"]["next_step"]


def test_a_subclass_states_no_release_so_none_is_assumed(team):
    arguments = ["check", "subclass.pkl", "--path", ".", "--python", real_python("sklearn_1.10")]
    output = team.crossload(*arguments, "-v", status=1)
    assert "unverified    subclass.pkl" in output
    assert re.search(r"scikit-learn \S+ \(guessed\)", output)


def test_a_moved_class_must_answer_as_it_did(team):
    olds = ("shop.steps.Moved", "__main__.Clipper")
    renames = [f"--rename={old}=features.clipping:Clipped" for old in olds]
    arguments = ["migrate", "own/main.pkl", "own/moved.pkl", "-o", "moved", *OWN_CODE, *renames]
    arguments += rows_of(team)
    output, cells = run(team, *arguments, status=0)
    copies = [path.read_bytes() for path in copies_in(team.folder / "moved")]
    assert len(copies) == 2, output
    assert not any(b"shop" in copy or b"__main__" in copy for copy in copies)

    # The earlier verification does not vouch for code that has changed since.
    team.edit("after/features/clipping.py", "1.5", "0.25")
    output, cells = run(team, *arguments, "--replace")
    assert list(verdicts(cells).values()) == ["wrong"] * 2, output


def test_the_reader_is_built_from_requirements_and_the_writer_from_the_file(team):
    team.write("base.txt", "\ufeffscikit-learn==1.10.0  # the upgrade\r\n")
    team.write("requirements.txt", "-r base.txt\n")
    arguments = ["check", "plain/tree.pkl.gz", "--requirements", "requirements.txt"]
    team.crossload(*arguments, "--python", "3.13", "--json", "out.json", status=1)
    results = json.loads(team.read("out.json"))
    (cell,), used = results["cells"], results["environments"]
    versions = [used[cell[side]]["packages"]["scikit-learn"] for side in ("writer", "reader")]
    assert (cell["fallbacks"], versions) == ({"migrated": "exact"}, ["1.0.2", "1.10.0"])
    assert "requirements.txt: cannot be installed" in team.crossload(
        *arguments, "--python", "3.9", status=2
    )
