"""`exact` means that what worked in the writer works in the reader."""

import pytest

from support import real_python
from team import Team

pytestmark = pytest.mark.integration

TRAIN = """
from sklearn.experimental import enable_hist_gradient_boosting
from sklearn import ensemble, feature_selection, linear_model
y, classes = X[:, 0] + X[:, 1], np.arange(30) % 3
models = {
    "histograms": ensemble.HistGradientBoostingRegressor(max_iter=3, min_samples_leaf=3),
    "subsampled": ensemble.GradientBoostingRegressor(n_estimators=3, subsample=0.6),
    "bagging": ensemble.BaggingRegressor(n_estimators=3),
    "selection": feature_selection.SelectFromModel(linear_model.Ridge()),
    "linear": LinearRegression(),
    "normalized": linear_model.Ridge(normalize=True),
}
for name, model in models.items():
    save(model.fit(X, y), f"m/{name}.pkl")
save(linear_model.LogisticRegression(C=3, multi_class="ovr").fit(X, classes), "m/one_vs_rest.pkl")
save(ensemble.AdaBoostClassifier(n_estimators=3).fit(X, classes), "m/votes.pkl")
"""
USE = """
from sklearn.base import clone
load = lambda name: pickle.load(open(f"out/{name}.pkl", "rb"))
y = X[:, 0] + X[:, 1]
assert load("histograms").set_params(warm_start=True, max_iter=5).fit(X, y).n_iter_ == 5
assert load("subsampled").set_params(warm_start=True, n_estimators=5).fit(X, y).n_estimators_ == 5
for name in ("histograms", "subsampled", "bagging", "selection", "linear"):
    for model in (clone(load(name)), load(name)):
        pickle.dumps((repr(model), model.fit(X, y)))
# Features of very different sizes, of which the new default of `tol` drops one.
np.testing.assert_allclose(load("linear").fit(X * [1, 1e-8], y).coef_, [1, 1e8], 1e-5)
"""


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    team = Team(tmp_path_factory.mktemp("usable"), store=None)
    team.sides = (
        "--from-python",
        real_python("sklearn_1.0"),
        "--python",
        real_python("sklearn_1.10"),
    )
    return team.train(TRAIN, real_python("sklearn_1.0"))


def test_a_model_that_answers_but_cannot_be_printed_is_degraded(team):
    cell = team.judge("check", "m/linear.pkl", *team.sides, status=1)["linear.pkl"]
    assert cell["verdict"] == "degraded"
    assert {"repr", "get_params", "clone"} <= {one["name"] for one in cell["differences"]}


def test_a_copy_can_be_trained_further_or_says_what_it_lost(team):
    cells = team.judge("migrate", "m", "-o", "out", *team.sides)
    lost = {name: cell["summary"] for name, cell in cells.items() if cell["verdict"] != "exact"}
    assert lost.keys() == {"normalized.pkl", "one_vs_rest.pkl", "votes.pkl"}
    assert {cells[name]["verdict"] for name in lost} == {"degraded"}
    assert "normalize=True" in lost["normalized.pkl"]
    assert "without C" in lost["one_vs_rest.pkl"]
    assert "staged_predict" in lost["votes.pkl"]
    team.train(USE, real_python("sklearn_1.10"))
