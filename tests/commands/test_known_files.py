"""`check` and `migrate` use the project's known outcomes and causes, as `run` does."""

import pytest

from support import Project, real_python

pytestmark = pytest.mark.integration

SAVE = """
import os, pickle
import numpy as np
from sklearn.linear_model import Ridge
from sklearn.tree import DecisionTreeRegressor

X = np.random.RandomState(0).normal(size=(20, 2))
os.makedirs("models/old")
for name, model in {"ridge": Ridge(), "old/tree": DecisionTreeRegressor()}.items():
    with open(f"models/{name}.pkl", "wb") as file:
        pickle.dump(model.fit(X, X[:, 0]), file)
"""
ENTRY = """
[[file]]
paths = "{paths}"
verdict = "{verdict}"
cause = "{cause}"
reason = "It is trained again next week."
"""
NODES = "ValueError: node array from the pickle has an incompatible dtype*"


@pytest.fixture(scope="module")
def team(tmp_path_factory, store):
    project = Project(tmp_path_factory.mktemp("team"), store)
    project.execute(real_python("sklearn_1.2"), "-c", SAVE)
    project.write("matrix/matrix.toml", "")
    return project


def check(team, expected, *more, status):
    team.write("matrix/expected.toml", expected)
    sides = ["--from-python", real_python("sklearn_1.2"), "--python", real_python("sklearn_1.3")]
    output = team.crossload("check", "models", *sides, "--json", "out.json", *more, status=status)
    return output, {cell["case"]: cell for cell in team.results("out.json")["cells"]}


def test_a_known_outcome_passes_and_shows_its_reason(team):
    output, _ = check(team, "", "-v", status=1)
    assert f"signature: {NODES[:-1]}" in output
    entry = ENTRY.format(paths="old/*", verdict="obscure", cause=NODES)
    output, cells = check(team, entry, "-v", status=0)
    assert cells["old/tree.pkl"]["verdict"] == "obscure"
    assert "known: It is trained again next week." in output


@pytest.mark.parametrize(
    ("paths", "verdict", "cause", "file", "finding"),
    [
        ("old/*", "obscure", "KeyError*", "old/tree.pkl", "another cause"),
        ("old/*", "refused", NODES, "old/tree.pkl", "worse than expected"),
        ("*", "obscure", NODES, "ridge.pkl", "better than expected"),
    ],
)
def test_an_entry_that_does_not_hold_is_a_finding(team, paths, verdict, cause, file, finding):
    _, cells = check(team, ENTRY.format(paths=paths, verdict=verdict, cause=cause), status=1)
    assert finding in cells[file]["finding"]


def test_an_entry_for_migrate_does_not_excuse_check(team):
    entry = ENTRY.format(paths="old/*", verdict="obscure", cause=NODES)
    check(team, f'{entry}command = "migrate"', status=1)


def test_unverified_cannot_be_expected(team):
    team.write("known.toml", ENTRY.format(paths="*", verdict="unverified", cause="*"))
    output = team.crossload("check", "models", "--expected", "known.toml", status=2)
    assert "'unverified' is not a verdict" in output


def test_the_projects_own_cause_explains_a_file(team):
    known = "[[known]]\nid = 'ours'\nexception = 'node array'\ncause = 'Ours.'\nremedy = 'Refit.'"
    team.write("matrix/causes.toml", known)
    _, cells = check(team, "", status=1)
    assert cells["old/tree.pkl"]["explanation"]["id"] == "ours"
