"""examples/crossload-statsmodels, installed beside crossload in a clean environment."""

import ast
import json
import subprocess
import sys
import tomllib

import pytest

from crossload.environments.installed import python_of
from crossload.environments.store import Environments
from crossload.matrix.definition import read_matrix
from crossload.progress import Progress
from manual import blocks, check_sessions
from support import REPOSITORY, Project

EXAMPLE = REPOSITORY / "examples/crossload-statsmodels"
OLD, NEW, CAUSE = "statsmodels_0.14", "statsmodels_0.15", "statsmodels-glm-offset"
SAVE = """
import numpy, statsmodels.api as sm

x = numpy.random.RandomState(0).rand(30, 3)
sm.OLS(x[:, 0], x[:, 1:]).fit().save("ols.pkl")
sm.GLM(x[:, 0], x[:, 1:]).fit().save("glm.pkl")
"""


def test_it_needs_only_python_3_7_and_the_public_interface():
    source = (EXAMPLE / "src/crossload_statsmodels/__init__.py").read_text()
    assert len(source.splitlines()) < 50
    body = ast.parse(source, feature_version=(3, 7)).body
    modules = {node.module for node in body if isinstance(node, ast.ImportFrom)}
    modules |= {a.name for node in body if isinstance(node, ast.Import) for a in node.names}
    assert modules - sys.stdlib_module_names == {"crossload.plugin"}


@pytest.mark.integration
@pytest.mark.sweep
def test_it_works_across_two_releases_once_it_is_installed(tmp_path):
    project = Project(tmp_path / "project", store=None)
    project.copy(EXAMPLE, ".")
    controller = python_of(tmp_path / "controller")
    project.uv("venv", "--python", sys.executable, tmp_path / "controller")
    project.uv("pip", "install", "--python", controller, REPOSITORY)
    with Environments(read_matrix(project.folder / "matrix/matrix.toml"), Progress()) as built:
        old, new = (built.require(name).executable for name in (OLD, NEW))
    project.execute(old, "-c", SAVE)

    def crossload(*arguments, status=0):
        return project.execute(controller, "-m", "crossload", *arguments, status=status)

    def check(*arguments, status=0):
        crossload("check", *arguments, "-e", NEW, "--json", "check.json", status=status)
        return {cell["case"]: cell for cell in project.cells("check.json").values()}

    without = check("glm.pkl", "--from-python", old, status=1)["glm.pkl"]
    assert without["verdict"] == "wrong"
    assert without["explanation"]["id"] != CAUSE
    project.uv("pip", "install", "--python", controller, ".")

    shown = json.loads(crossload("inspect", "glm.pkl", "--json"))
    assert shown["libraries"] == ["statsmodels"]
    assert "statsmodels<0.15" in tomllib.loads(shown["environment"])["environment"][0]["packages"]

    exact = check("ols.pkl", "--from-python", old)["ols.pkl"]
    assert (exact["verdict"], exact["checked"]["outputs"]) == ("exact", 3)
    cells = check("ols.pkl", "glm.pkl", status=1)
    assert cells["ols.pkl"]["verdict"] == "exact"
    assert (cells["glm.pkl"]["verdict"], cells["glm.pkl"]["explanation"]["id"]) == ("wrong", CAUSE)
    environments = project.results("check.json")["environments"]
    assert environments[cells["glm.pkl"]["writer"]]["packages"]["statsmodels"].startswith("0.14.")
    assert not [
        name for e in environments.values() for name in e["packages"] if "crossload" in name
    ]

    check_sessions(project, blocks("plugins.md")[0], "-e", NEW, python=controller)

    crossload("run", status=1)
    broken = [cell for cell in project.cells().values() if cell["verdict"] != "exact"]
    assert [(cell["id"], cell["explanation"]["id"]) for cell in broken] == [
        (f"glm/{OLD}/{NEW}/{loader}", CAUSE) for loader in ("native", "migrated")
    ]
    assert project.verdicts()[f"ols/{OLD}/{NEW}/native"] == "exact"
    assert "Ran 1 test" in project.execute(controller, "-m", "unittest", "discover", "-s", "tests")
    for python in (old, new):
        command = [python, "-Ic", "import crossload_statsmodels"]
        assert (
            b"No module named 'crossload_statsmodels'"
            in subprocess.run(command, capture_output=True).stderr
        )
