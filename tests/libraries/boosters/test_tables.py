"""Real pandas pickles, judged by crossload and by a script that does not have it."""

import json

import numpy as np
import pytest
from packaging.specifiers import SpecifierSet

from crossload import load_parameters
from crossload.commands.inspect import inspect_file
from support import REPOSITORY, Project, real_python

pytestmark = pytest.mark.integration

READER = "boost_3.5"
WRITERS = {"boost_1.0": "1.0.3", "boost_1.3": "1.3.5", "boost_1.7": "1.5.3", "boost_2.1": "2.2.3"}
MODEL_AND_SERIES = """
import pickle, pandas, sklearn.linear_model
model = sklearn.linear_model.Ridge().fit([[0, 1], [1, 3], [2, 2]], [0, 1, 3])
offsets = pandas.Series([0.5, -0.25], index=[11, 42])
pickle.dump({"model": model, "offsets": offsets}, open("shop.pkl", "wb"))
"""


def tables(project, environment, action, folder):
    script = REPOSITORY / "tests/scripts/save_tables.py"
    project.execute(real_python(environment), script, action, folder, "shown.json")
    return json.loads(project.read("shown.json"))


@pytest.mark.parametrize(
    "writer",
    [
        pytest.param(name, marks=() if name == "boost_1.3" else pytest.mark.sweep)
        for name in WRITERS
    ],
)
def test_every_copy_holds_what_its_original_did(writer, tmp_path):
    project = Project(tmp_path, None)
    before = tables(project, writer, "save", "tables")
    pythons = ("--from-python", real_python(writer), "--python", real_python(READER))
    project.crossload("migrate", "tables", "-o", "copies", *pythons)
    assert tables(project, READER, "show", "copies") == before

    for path in (tmp_path / "tables").iterdir():
        assert WRITERS[writer] in SpecifierSet(inspect_file(path).versions["pandas"].version), path
    columns = load_parameters(tmp_path / "tables/filtered.pkl")
    assert columns.keys() == {"(index)", "count", "size", "is_new"}
    np.testing.assert_array_equal(columns["size"], np.float32([1.5, 2.5, 4]))


def test_with_no_hint_a_series_beside_a_model_gets_its_cause_and_a_copy(tmp_path):
    project, reader = Project(tmp_path, None), real_python(READER)
    project.execute(real_python("boost_1.3"), "-c", MODEL_AND_SERIES)
    project.crossload("check", "shop.pkl", "--python", reader, "--json", "check.json", status=1)
    assert "pandas 2.0 removed Int64Index" in project.read("check.json")
    project.crossload("migrate", "shop.pkl", "--python", reader, "-o", "copies")
    load = (
        "import pickle; assert pickle.load(open('copies/shop.pkl', 'rb'))['offsets'][42] == -0.25"
    )
    project.execute(reader, "-W", "error::UserWarning", "-c", load)
