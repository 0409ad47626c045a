"""The answer of `check` on 40 mixed files: in the terminal, and as a page in headless Chromium."""

import hashlib
import re

import pytest
from selenium.webdriver.common.by import By

from browsing import DESKTOP, HOSTILE, PHONE, find, is_in_sight, shows, texts
from support import real_python
from team import Team

pytestmark = [pytest.mark.integration, pytest.mark.tools("chromium", "chromedriver")]

MODELS = """
from sklearn import ensemble, linear_model, svm, tree
import steps
kinds = {
    "price": linear_model.Ridge,
    "demand": linear_model.BayesianRidge,
    "fraud": tree.DecisionTreeClassifier,
    "risk": lambda: ensemble.GradientBoostingClassifier(n_estimators=3),
    "spam": svm.LinearSVC,
    "rank": linear_model.Lasso,
}
for name, kind in kinds.items():
    for year in range(2020, 2026):
        save(kind().fit(X + 3, X[:, 0] > 0), f"models/{name}/{year}.pkl")
for name in ("moved", "raises"):
    save(FunctionTransformer(getattr(steps, name)).fit(X), f"models/{name}.pkl")
save(LinearRegression().fit(X, X[:, 0]), "models/retrained.pkl")
np.save("rows.npy", X)
"""
STEPS = "def moved(rows):\n    return rows + 1\n\n\ndef raises(rows):\n    return rows + 2\n"


@pytest.fixture(scope="module")
def reported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    team, old = Team(folder / "team", folder / "store"), real_python("sklearn_1.4")
    team.write("steps.py", STEPS)
    team.train(MODELS, old).record("models", "--python", old, "--path", ".", "--inputs", "rows.npy")
    team.train('save(LinearRegression().fit(X, X[:, 1]), "models/retrained.pkl")', old)
    team.write("models/weights.h5", "")
    team.write("models/notes.txt", "Not a model.")
    team.edit("steps.py", "rows + 1", "rows + 1.25")
    team.edit("steps.py", "return rows + 2", f"raise ValueError({HOSTILE!r})")
    reader = ("--python", real_python("sklearn_1.10"))
    team.gate("models", "--path", ".", *reader, "--html", "report.html", status=2)
    return team


def counts_in(team):
    (line,) = re.findall(r"^\d+ same, .* not checked", team.output, re.M)
    return line.split(", ")


def opened(browser, name):
    line = browser.find_element(By.XPATH, f"//summary[b='{name}']")
    line.click()
    return line.find_element(By.XPATH, "../div").text


def test_forty_files_take_one_screen(reported):
    lines = reported.output.splitlines()  # with standard error
    assert len(lines) <= 55
    assert lines[0].startswith("Reader: ")
    by_name = {re.split("  +", line)[1]: re.split("  +", line) for line in lines[1:41]}
    assert by_name["price/2020.pkl"] == ["same", "price/2020.pkl", "scikit-learn 1.4.2"]
    assert by_name["fraud/2020.pkl"][0] == "repairable"
    assert by_name["fraud/2020.pkl"][3].startswith("does not load: TypeError")
    assert by_name["moved.pkl"][0] == by_name["raises.pkl"][0] == "broken"
    assert counts_in(reported)[2:] == ["2 broken", "2 not checked"]
    (command,) = (line for line in lines if "crossload migrate" in line)
    assert command.count(".pkl") == int(counts_in(reported)[1].split()[0])
    assert "--path ." in command
    assert "obscure" not in reported.output


@pytest.mark.parametrize("size", [PHONE, DESKTOP])
def test_the_first_screen_gives_the_terminals_answer(page, reported, size):
    browser = page(size=size)
    assert texts(browser, "#counts li") == counts_in(reported)
    assert all(
        is_in_sight(browser, one) for one in browser.find_elements(By.CSS_SELECTOR, "#counts li")
    )
    assert shows(browser, "scikit-learn 1.10.0", "#answer")
    assert f"Next: {find(browser, '#next').text}\n" in reported.output
    assert is_in_sight(browser, find(browser, "#files summary"))
    assert texts(browser, "#files summary")[0].split()[:2] == ["broken", "moved.pkl"]
    words = set(re.findall(r"\w+", find(browser, "main").text.lower()))
    assert not words & {"cell", "cells", "case", "unexpected", "obscure"}
    opened(browser, "fraud/2020.pkl")
    assert browser.execute_script("return document.documentElement.scrollWidth") <= size[0]


def test_a_file_and_its_repair_show_their_evidence(page, reported):
    browser = page()
    told = opened(browser, "moved.pkl")
    digest = hashlib.sha256((reported.folder / "models/moved.pkl").read_bytes()).hexdigest()
    for words in (
        "transform 30 rows of yours differs by up to 0.25",
        "scikit-learn 1.4.2 its record 1.10.0",
        digest,
        "crossload check models --python",
        reported.results("results.json")["files"]["date"],
    ):
        assert words in told
    original, _, repair = opened(browser, "fraud/2020.pkl").partition("After crossload migrate")
    assert "Compared\nnothing" not in original + repair
    assert "everything matches" not in original
    assert "predict_proba 30 rows of yours identical" in repair
    assert "Changed" in repair


def test_hostile_text_stays_text(page):
    browser = page()
    assert HOSTILE in opened(browser, "raises.pkl")
    assert browser.find_elements(By.CSS_SELECTOR, "img, script") == []
