"""crossload.toml, options that are meant for one model, `accept`, shards and pytest."""

import shutil

import pytest

from support import light_python, real_python
from team import PRELUDE

pytestmark = pytest.mark.mostly_integration

MODELS = """
sys.path.insert(0, "src")
import scaling
for name, columns in (("a", ["x", "y"]), ("b", ["u", "v"])):
    rows = pd.DataFrame(X, columns=columns)
    rows.to_csv(f"{name}.csv", index=False)
    save(LinearRegression().fit(rows, X[:, 0]), f"models/{name}/model.pkl")
save(FunctionTransformer(scaling.scale).fit(rows), "models/c/model.pkl")
"""
CONFIG = """
[[model]]
paths = "models/a/*"
inputs = "a.csv"
call = "model.coef_"

[[model]]
paths = ["models/b", "models/c/*.pkl"]
inputs = "b.csv"

[[model]]
paths = "models/c/model.pkl"
path = "src"
from-requirements = "2023.txt"
"""
NAMES = [f"models/{name}/model.pkl" for name in "abc"]


@pytest.fixture
def team(small_team):
    small_team.write("src/scaling.py", "def scale(rows):\n    return rows * 2\n")
    small_team.write("2023.txt", "numpy==1.0\n")
    return small_team.train(MODELS)


@pytest.fixture
def recorded(team):
    team.write("crossload.toml", CONFIG)
    team.record()
    return team


@pytest.mark.quick
def test_a_bare_check_takes_each_model_with_its_own_options(recorded):
    cells = recorded.gate()
    assert list(cells) == NAMES
    assert all(cell["checked"]["inputs"] == "given" for cell in cells.values())
    assert ["call" in c["checked"]["further_outputs"] for c in cells.values()] == [
        True,
        False,
        False,
    ]
    reader, *lines, counts, ending = recorded.output.splitlines()
    assert reader.startswith("Reader: ")
    assert [line.split()[:3] for line in lines[:3]] == [["same", n, "scikit-learn"] for n in NAMES]
    assert counts.startswith("3 same, 0 repairable, 0 broken, 0 not checked")
    assert ending == "OK"
    assert "model.coef_; --call; identical" in recorded.crossload("show", NAMES[0])

    recorded.edit("src/scaling.py", "* 2", "* 3")
    recorded.gate(status=1)
    assert "answers differently: transform" in recorded.output
    assert "1 file accepted" in recorded.crossload("accept", "--reason", "It is in thirds now.")
    assert recorded.gate()[NAMES[2]]["known"] == "It is in thirds now."
    assert "(accepted) answers differently" in recorded.output
    recorded.edit("src/scaling.py", "* 3", "* 4")
    assert "other answers" in recorded.gate(status=1)[NAMES[2]]["finding"]
    recorded.edit("src/scaling.py", "* 4", "* 2")
    recorded.gate(status=1)
    assert "1 no longer listed" in recorded.crossload("accept")
    recorded.gate()


def test_the_configuration_may_be_in_pyproject_and_holds_in_a_folder_below(recorded):
    (recorded.folder / "crossload.toml").unlink()
    recorded.write("pyproject.toml", CONFIG.replace("[[model]]", "[[tool.crossload.model]]"))
    recorded.folder /= "models"
    assert list(recorded.gate("c")) == NAMES[2:]
    assert list(recorded.gate()) == NAMES


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('[[model]]\npaths = "models"\ninput = "a.csv"', "model 1: unknown key 'input'.\nDid you"),
        ('[[model]]\ninputs = "a.csv"', "'paths' is missing"),
        ('[model]\npaths = "models"', "in two brackets"),
        ('[[model]]\npaths = "models"\npath = "gone"', "There is no folder"),
        ('[[model]]\npaths = "models"\ntimeout = "long"', "timeout = 'long' is not allowed"),
        ('[[model]]\npaths = "models"\n[[model]]\npaths = "old/*"', "old/*: has no model file"),
        ('[[model]]\npaths = "models/a"\ninputs = "gone.csv"', "gone.csv, do not exist"),
        ('format = 2\n[[model]]\npaths = "models"', "Upgrade crossload"),
        ("", "has no [[model]]"),
    ],
)
def test_a_mistake_in_the_configuration_is_named(team, text, said):
    team.write("crossload.toml", text)
    assert said in team.crossload("check", "--python", light_python(), status=2)


def test_rows_and_calls_for_one_model_leave_the_others_alone(team):
    paths = ("models/a", "models/b")
    given = ("--inputs", "b.csv", "--call", "model.predict(rows[['u', 'v']])")
    cells = team.judge("check", *paths, *given)
    assert {name: cell["checked"]["inputs"] for name, cell in cells.items()} == {
        "a/model.pkl": "generated",
        "b/model.pkl": "given",
    }
    assert "Checked without --inputs, which is for another model: a/model.pkl" in team.output
    assert list(team.judge("check", *paths, *given, "--shard", "1/2")) == ["a/model.pkl"]
    team.write("c.csv", "p,q\n1,2\n3,4\n")
    for mistake in (("--inputs", "c.csv"), ("--call", "model.no_such_method()")):
        cells = team.judge("check", *paths, *mistake, status=2)
        assert [cell["verdict"] for cell in cells.values()] == ["error", "error"]


def test_an_entrys_rows_must_suit_one_of_its_own_models(team):
    team.write(
        "crossload.toml",
        "".join(f'[[model]]\npaths = "models/{n}"\ninputs = "b.csv"\n' for n in "ab"),
    )
    cells = team.judge("check", status=2)
    assert [cell["verdict"] for cell in cells.values()] == ["error", "exact"]


def test_a_package_for_one_model_enters_no_other_writer(project):
    old = real_python("sklearn_1.4")
    project.execute(old, "-c", f"{PRELUDE}save(LinearRegression().fit(X, X[:, 0]), 'a.pkl')")
    project.crossload("check", "a.pkl", "--python", old, "--with", "iniconfig", "--json", "r.json")
    (cell,) = project.cells("r.json").values()
    assert "iniconfig" not in project.results("r.json")["environments"][cell["writer"]]["packages"]


def test_accept_says_when_the_last_results_are_those_of_migrate(small_team):
    small_team.train('save(LinearRegression().fit(X, X[:, 0]), "model.pkl")').record("model.pkl")
    small_team.gate("model.pkl")
    assert "migrate" not in small_team.crossload("accept")
    small_team.judge("migrate", "model.pkl", "-o", "out")
    assert "for the last `migrate`" in small_team.crossload("accept")


def test_shards_cover_each_file_once_and_merge(recorded):
    for index in (1, 2):
        recorded.gate("--shard", f"{index}/2")
        shutil.move(recorded.folder / "results.json", recorded.folder / f"{index}.json")
    assert "That was one shard" in recorded.crossload("accept")
    assert "3 same, 0 repairable" in recorded.crossload("report", "1.json", "2.json")
    assert "3 same, 0 repairable" in recorded.crossload("report")
    assert "shard" not in recorded.crossload("accept")
    assert "shard 2/2 is missing" in recorded.crossload("report", "1.json", status=2)
    assert "has no file" in recorded.crossload("check", "--shard", "4/4", status=2)


def test_pytest_gives_each_model_a_test(recorded):
    recorded.write("crossload.toml", f"python = '{light_python()}'\n{CONFIG}")
    assert "3 passed" in recorded.python("pytest", "--crossload", "-n", "2")
    recorded.edit("src/scaling.py", "* 2", "* 3")
    output = recorded.python("pytest", "--crossload", "-n", "2", status=1)
    assert "1 failed, 2 passed" in output
    assert f"FAILED crossload::{NAMES[2]}" in output
    assert "1 failed" in recorded.python("pytest", "--crossload", "--lf", status=1)
    assert "1 passed" in recorded.python("pytest", "--crossload-check", "models/a")
    recorded.gate(status=1)
    recorded.crossload("accept")
    assert "2 passed, 1 xfailed" in recorded.python("pytest", "--crossload")
