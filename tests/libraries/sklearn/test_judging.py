"""`check` on scikit-learn's files, which real releases wrote."""

import pytest

from support import REPOSITORY, Project, real_python, run_script

pytestmark = pytest.mark.integration

CALLED = (
    "linear text hashed imputer boosting table chained_columns far_tree far_kernel far_neighbors "
    "encoders picked added_column counting with_series search_tree many_words wide search"
)
NEWEST = "sklearn_1.10"


@pytest.fixture(scope="module")
def teams(tmp_path_factory):
    """A folder of models for each writer."""
    folder, made = tmp_path_factory.mktemp("teams"), {}

    def team_of(writer):
        if writer not in made:
            made[writer] = Project(folder / writer, store=None)
            run_script(made[writer], writer, "save_estimators.py")
        return made[writer]

    return team_of


def check(teams, writer, reader, names, *options, status=1):
    team, files = teams(writer), [f"{name}.pkl" for name in names.split()]
    sides = ["--from-python", real_python(writer), "--python", real_python(reader)]
    own_code = ["--path", REPOSITORY / "tests/scripts"]
    team.crossload(
        "check", *files, *sides, *own_code, *options, "--json", "out.json", status=status
    )
    cells = team.results("out.json")["cells"]
    return {cell["case"][: -len(".pkl")]: cell for cell in cells if cell["loader"] == "native"}


@pytest.mark.parametrize("release", ["sklearn_0.22", "sklearn_1.4"])
def test_derived_inputs_exercise_each_model(teams, release):
    cells = check(teams, release, release, f"{CALLED} clusters unfitted constant", status=0)
    assert all(cells[name]["checked"]["outputs"] for name in CALLED.split())
    assert cells["linear"]["checked"]["outputs"] == 4
    assert cells["clusters"]["checked"]["parameters"] == 3


def test_a_model_that_answers_but_cannot_be_cloned_says_so(teams):
    cells = check(teams, "sklearn_1.0", NEWEST, "reduced encoders")
    assert (cells["reduced"]["verdict"], cells["encoders"]["verdict"]) == ("degraded", "exact")
    assert "n_oversamples" in cells["reduced"]["summary"]


def test_each_break_has_its_verdict_and_its_cause(teams):
    cells = check(teams, "sklearn_1.0", NEWEST, "linear text imputer boosting with_series clusters")
    found = {n: (c["verdict"], c.get("explanation", {}).get("id")) for n, c in cells.items()}
    assert found.pop("with_series")[0] == "obscure"
    assert "pandas.core.indexes.numeric" in cells["with_series"]["summary"]
    assert found == {
        "linear": ("degraded", "sklearn-missing-setting"),
        "clusters": ("exact", None),
        "text": ("wrong", "sklearn-idf"),
        "imputer": ("wrong", "sklearn-missing-attribute"),
        "boosting": ("obscure", "sklearn-boosting-losses"),
    }
    assert "predict_proba" in [difference["name"] for difference in cells["text"]["differences"]]
    assert "_fit_dtype" in cells["imputer"]["summary"]
    assert "install" not in cells["boosting"]["explanation"]["remedy"].lower()


def test_the_users_rows_are_read_by_name_and_type(teams):
    team = teams("sklearn_1.4")
    # The city "007" is text, and the columns are in another order.
    rows = ["note;rooms;id;city;income", "good film;1;0;007;40010,5", "dull film;2;1;Lima;"]
    team.write("rows.csv", "\ufeff" + "\n".join(rows))
    cells = check(teams, *["sklearn_1.4"] * 2, "table picked", "--inputs", "rows.csv", status=0)
    assert [cell["checked"]["inputs"] for cell in cells.values()] == ["given", "given"]


def test_rows_that_lack_a_column_are_refused_by_its_name(teams):
    teams("sklearn_1.4").write("few.csv", "note,rooms,id,income\ngood film,1,0,3\n")
    cells = check(teams, *["sklearn_1.4"] * 2, "table", "--inputs", "few.csv", status=2)
    assert "no column 'city'" in cells["table"]["summary"]


EXTERNALS = """
from sklearn.externals import joblib
from sklearn.linear_model import LogisticRegression

model = LogisticRegression(solver="lbfgs").fit([[0, 1], [2, 1], [3, 5], [1, 4]], [0, 1, 1, 0])
joblib.dump(model, "model.pkl")
"""


def test_a_file_of_the_bundled_joblib_is_whole_and_finds_its_writer(tmp_path):
    team = Project(tmp_path, store=None)
    team.execute(real_python("sk_0.20"), "-c", EXTERNALS)
    team.crossload("check", "model.pkl", "--python", real_python(NEWEST), "--json", "o", status=1)
    native = team.results("o")["cells"][0]
    assert (native["verdict"], native["explanation"]["id"]) == (
        "obscure",
        "sklearn-private-modules",
    )
    assert not native.get("unverified")


NARROW = """
import copyreg, pickle
import numpy as np
from sklearn.tree import DecisionTreeClassifier
from sklearn.tree._tree import NODE_DTYPE, Tree

def as_32_bit_python_does(tree):
    _, (n_features, n_classes, n_outputs), state = tree.__reduce__()
    columns = [(name, NODE_DTYPE[name].str.replace("i8", "i4")) for name in NODE_DTYPE.names]
    state["nodes"] = state["nodes"].astype(np.dtype(columns, align=True))
    return Tree, (n_features, n_classes.astype("i4"), n_outputs), state

copyreg.pickle(Tree, as_32_bit_python_does)
with open("model.pkl", "wb") as file:
    pickle.dump(DecisionTreeClassifier().fit([[0], [1], [2], [3]], [0, 1, 1, 0]), file)
"""


def test_trees_from_a_32_bit_python_have_a_reference(tmp_path):
    team, writer = Project(tmp_path, store=None), real_python("sklearn_0.22")
    team.execute(writer, "-c", NARROW)
    sides = ["--from-python", writer, "--python", real_python(NEWEST)]
    team.crossload("migrate", "model.pkl", "-o", "copies", *sides)
    assert (tmp_path / "copies/model.pkl").exists()
