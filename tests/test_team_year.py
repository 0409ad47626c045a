"""A team's year, lived through the job that `init` writes. Each pull request has a cold runner."""

import fnmatch
import shlex

import pytest
import yaml

from support import PYTHON, Project, python_in
from workflow_runner import Hub

PYPROJECT = f"""
[project]
name = "team"
version = "1"
requires-python = "=={PYTHON}.*"
dependencies = ["scikit-learn==1.5.2", "pandas==2.2.2", "numpy==2.1.3", "scipy==1.14.1"]
"""
CLEANING = """
def fill(rows):
    rows = rows.copy()
    rows["income"].fillna(90, inplace=True)  # from pandas 3 on, this changes nothing
    return rows.fillna(0)
"""
TRAIN = """
import os, sys
import joblib, numpy as np, pandas as pd
from sklearn.linear_model import BayesianRidge, LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

sys.path.insert(0, "src")
import cleaning

random = np.random.RandomState(int(sys.argv[1]))
rows = pd.DataFrame(np.random.RandomState(0).uniform(10, 99, (200, 2)), columns=["income", "age"])
rows.loc[::7, "income"] = None
rows.to_csv("rows.csv", index=False)
X = random.randn(50, 3)
churn = make_pipeline(FunctionTransformer(cleaning.fill), LogisticRegression())
models = {
    "churn": churn.fit(rows, rows.income.fillna(90) > 50),
    "demand": BayesianRidge().fit(X + 3, X[:, 0] ** 2),
    "price": Ridge().fit(X, X[:, 1]),
}
for name in sys.argv[2:]:
    os.makedirs(f"models/{name}", exist_ok=True)
    joblib.dump(models[name], f"models/{name}/model.joblib")
"""


class Repository(Project):
    def environment(self):
        """What a member of the team has after `uv sync`."""
        self.uv("sync", "--system-certs", "--quiet")
        return python_in(self.folder / ".venv")

    def train(self, seed, *names):
        self.execute(self.environment(), "-BW", "ignore", "train.py", seed, *names)

    def update(self, old, new):
        """As Dependabot and Renovate do: the manifest and the lock."""
        self.edit("pyproject.toml", old, new)
        self.uv("lock", "--system-certs", "--quiet")

    def pull_request(self, branch):
        self.git("checkout", "-B", branch)
        self.git("add", ".")
        self.git("commit", "-m", branch)
        watched = yaml.safe_load(self.read(".github/workflows/crossload.yml"))[True]["pull_request"]
        changed = self.git("diff", "--name-only", "main").split()
        assert any(fnmatch.filter(changed, pattern) for pattern in watched["paths"]), changed
        store = self.folder.parent / "runners" / branch
        self.variables["CROSSLOAD_STORE"], own = str(store), self.variables["CROSSLOAD_STORE"]
        run = self.hub.run("crossload.yml", "pull_request", branch)
        self.variables["CROSSLOAD_STORE"] = own
        assert "Reader: built from uv.lock" in run.log, run.log
        assert not list(store.glob("*/environments/*")), "it built a writer"
        return run

    def merge(self):
        self.git("checkout", "-B", "main")


def line_of(name, run):
    (line,) = (x for x in run.log.splitlines() if f"  models/{name}/model.joblib" in x)
    return " ".join(line.split())


@pytest.mark.integration
@pytest.mark.linux
@pytest.mark.tools("actionlint")
def test_a_teams_year(tmp_path):
    team = Repository(tmp_path / "team", tmp_path / "store")
    team.write("pyproject.toml", PYPROJECT)
    team.write(".gitignore", ".venv\n")
    team.write("src/cleaning.py", CLEANING)
    team.write("train.py", TRAIN)
    team.git("init", "-b", "main")
    team.train("1", "churn", "demand", "price")
    team.crossload("init", "--source", "git+file:///sources/crossload@v1")
    assert team.execute("actionlint") == ""
    assert len(team.read(".github/workflows/crossload.yml").splitlines()) < 20
    rows = '# inputs = "rows.csv"  # some real rows, which `record` keeps\npath'
    team.edit("crossload.toml", rows, 'inputs = "rows.csv"\npath')
    assert team.crossload("record", "--python", team.environment()).count("recorded  ") == 3
    team.git("add", ".")
    team.git("commit", "-m", "Train and record")
    team.hub = Hub(team)

    team.update("pandas==2.2.2", "pandas==2.2.3")
    run = team.pull_request("dependabot/uv/pandas-2.2.3")
    assert not run.failed, run.log
    assert "3 same, 0 repairable, 0 broken, 0 not checked" in run.summary
    team.merge()

    team.update("pandas==2.2.3", "pandas==3.0.6")
    run = team.pull_request("renovate/pandas-3.x")
    assert run.failed == ["check"]
    assert line_of("churn", run).startswith(
        "broken models/churn/model.joblib scikit-learn 1.5.2, pandas 2.2.2 "
        "answers differently: predict: 29 of 200 values differ"
    )
    assert "2 same, 0 repairable, 1 broken" in run.log
    assert (run.artifacts / "crossload-report/report.html").exists()
    team.edit(
        "src/cleaning.py",
        'rows["income"].fillna(90, inplace=True)',
        'rows["income"] = rows["income"].fillna(90)',
    )
    assert not team.pull_request("renovate/pandas-3.x").failed
    team.merge()

    team.update("scikit-learn==1.5.2", "scikit-learn==1.9.1")
    run = team.pull_request("dependabot/uv/scikit-learn-1.9.1")
    assert run.failed
    assert line_of("demand", run).startswith("repairable")
    (command,) = (line[6:] for line in run.log.splitlines() if line.startswith("Next: "))
    team.python(*shlex.split(command))
    team.execute("sh", "-c", "cp -R migrated/models . && rm -R migrated")
    run = team.pull_request("dependabot/uv/scikit-learn-1.9.1")
    assert not run.failed, run.log
    team.merge()

    team.train("2", "price")
    run = team.pull_request("retrain")
    assert run.failed
    assert line_of("price", run).startswith("not checked")
    assert "is of other bytes" in line_of("price", run)
    team.crossload("record", "--python", team.environment())
    assert not team.pull_request("retrain").failed
    assert not list(team.store.glob("environments/*"))
