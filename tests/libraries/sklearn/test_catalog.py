"""The cases of the label `sklearn` cover the library, and `check` can exercise each of them."""

import json

import pytest

from crossload.matrix.cases import find_cases
from support import REPOSITORY, Project, real_python

pytestmark = pytest.mark.integration

CASES = REPOSITORY / "matrix/cases"
LIST = """
import json
from _sklearn_models import MODELS
from _sklearn_specs import public_modules
from sklearn.utils import all_estimators

public_modules()  # this enables the experimental ones
print(json.dumps([list(MODELS), [name for name, _ in all_estimators()]]))
"""


@pytest.mark.parametrize("release", ["sk_1.10", pytest.param("sk_latest", marks=pytest.mark.sweep)])
def test_every_estimator_has_a_case(project, release):
    output = project.execute(real_python(release), "-B", "-c", LIST, PYTHONPATH=str(CASES))
    catalog, estimators = json.loads(output.splitlines()[-1])
    assert len(estimators) > 200
    assert sorted(set(estimators) - set(catalog)) == [], "add them to _sklearn_catalog.py"
    cases = {case.name for case in find_cases(CASES) if case.name.startswith("sk_")}
    assert cases == {f"sk_{name}" for name in catalog}, "list them in sklearn_catalog.py"


@pytest.mark.sweep
@pytest.mark.parametrize("release", ["sk_0.20", "sk_0.23", "sk_1.10"])
def test_derived_inputs_are_evidence_for_every_model(tmp_path, release):
    project, python = Project(tmp_path, store=None), real_python(release)
    project.execute(python, "-B", REPOSITORY / "benchmarks/sklearn_plain.py", "save", "models")
    sides = ["--from-python", python, "--python", python]
    project.crossload("check", "models", *sides, "--json", "out.json", status=1)
    cells = [cell for cell in project.results("out.json")["cells"] if cell["loader"] == "native"]
    assert len(cells) > 200
    others = {cell["case"]: cell["verdict"] for cell in cells if cell["verdict"] != "exact"}
    assert others == {"DummyRegressor.pkl": "unverified"}
