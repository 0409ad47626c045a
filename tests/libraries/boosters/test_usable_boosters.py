"""Copies of boosters train on, and ordinary files of these libraries are read."""

import pytest

from support import real_python
from team import Team

pytestmark = pytest.mark.integration

SAVE = """
import lightgbm, xgboost
y = (X[:, 0] > 0) * 1
save(xgboost.XGBRegressor(n_estimators=3).fit(X, y), "m/wrapper.pkl")
save(xgboost.train({}, xgboost.DMatrix(X, y), 3), "m/booster.pkl")
xgboost.XGBRFClassifier(n_estimators=3).fit(X, y).save_model("m/forest.json")
sizes = pd.Categorical(["S", "M", "L"] * 10, ["S", "M", "L"], ordered=True)
table = pd.DataFrame({"size": sizes, "age": X[:, 0]})
save(lightgbm.LGBMRegressor(min_child_samples=2).fit(table, sizes.codes), "ordered.pkl")
table.to_csv("rows.csv", index=False)
table.iloc[[3, 1]].to_pickle("m/table.pkl.zip")
"""
USE = """
import xgboost
y, load = X[:, 1], lambda name: pickle.load(open(f"out/{name}.pkl", "rb"))
wrapper, booster, rows = load("wrapper"), load("booster"), xgboost.DMatrix(X, X[:, 1])
before = wrapper.predict(X)
assert wrapper.get_params()["base_score"] == 0.5
assert (wrapper.fit(X, y, xgb_model=wrapper.get_booster()).predict(X) != before).any()
assert (xgboost.train({}, rows, 2, xgb_model=booster).predict(rows) != booster.predict(rows)).any()
xgboost.XGBRFClassifier().load_model("out/forest.json")
assert pd.read_pickle("out/table.pkl.zip")["size"].tolist() == ["S", "M"]
"""


@pytest.mark.parametrize(
    "writer", ["boost_1.3", pytest.param("boost_1.7", marks=pytest.mark.sweep)]
)
def test_copies_train_on_and_keep_their_containers(tmp_path, writer):
    old, new = real_python(writer), real_python("boost_3.5")
    team, sides = (
        Team(tmp_path, store=None).train(SAVE, old),
        ("--from-python", old, "--python", new),
    )
    cells = team.judge("migrate", "m", "-o", "out", *sides)
    assert [cell["verdict"] for cell in cells.values()] == ["exact"] * 4
    team.train(USE, new)
    assert (
        team.verdict("migrate", "ordered.pkl", "-o", "out", *sides, "--inputs=rows.csv") == "exact"
    )
    # pandas reads its own old files in a way that plain pickle cannot.
    assert team.verdict("check", "m/table.pkl.zip", *sides) == "exact"


def test_joblib_with_lz4(tmp_path):
    python = real_python("lambdas_3.10")
    save = "import joblib; joblib.dump(LinearRegression().fit(X, X[:, 0]), 'm.joblib', ('lz4', 3))"
    team = Team(tmp_path, store=None).train(save, python)
    assert (
        team.verdict(
            "migrate", "m.joblib", "-o", "out", "--python", python, "--from-python", python
        )
        == "exact"
    )
    assert (tmp_path / "out/m.joblib").read_bytes()[:4] == b"\x04\x22\x4d\x18"
