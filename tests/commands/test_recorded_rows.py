"""What a record keeps of the user's rows, and what follows from what it leaves out."""

import io
import json

import numpy
import pytest

from crossload.commands.user_files.inputs import take_inputs
from crossload.portable.rows import Rows
from support import light_python, members_of, real_python

pytestmark = pytest.mark.integration

CLEANING = """
import pandas as pd

def clean(frame):
    doubled = pd.Series(frame["income"].to_numpy() * 2, index=frame.index)
    return frame[["income"]].assign(doubled=doubled).fillna(0)
"""
TRAIN = """
sys.path.insert(0, "src")
import cleaning
rows = pd.DataFrame({"income": np.arange(40.0) % 7, "promo": np.arange(40) % 2 * 5})
rows.index = INDEX
rows.to_parquet("rows.parquet")
model = make_pipeline(FunctionTransformer(cleaning.clean), LinearRegression())
save(model.fit(rows, rows["income"]), "model.pkl")
"""
OWN = ("model.pkl", "--path", "src")
ROWS = ("--inputs", "rows.parquet")


def trained(team, index="range(40)", cleaning=CLEANING):
    team.write("src/cleaning.py", cleaning)
    team.train(TRAIN.replace("INDEX", index), light_python("pyarrow"))
    team.record(*OWN, *ROWS)
    return team


def checked(team, *arguments, status):
    return team.gate(*OWN, *arguments, status=status)["model.pkl"]


@pytest.mark.parametrize(
    "index",
    [
        "[f'customer{n * 7 % 40}' for n in range(40)]",
        "pd.MultiIndex.from_product([['customer1', 'customer2'], range(20)])",
    ],
)
def test_code_that_loses_the_index_is_caught_and_its_labels_are_not_kept(small_team, index):
    team = trained(small_team, index)
    assert b"customer" not in b"".join(members_of(team.folder / "model.pkl.crossload").values())
    team.edit("src/cleaning.py", ", index=frame.index", "")
    assert checked(team, status=1)["verdict"] == "wrong"


def test_an_index_that_the_model_reads_is_kept(small_team):
    cleaning = CLEANING.replace("* 2,", "* frame.index.dayofweek.to_numpy(),")
    team = trained(small_team, "pd.date_range('2024-01-01', periods=40)", cleaning)
    assert checked(team, status=0)["verdict"] == "exact"


def test_changed_code_may_read_a_column_that_was_left_out(small_team):
    team = trained(small_team)
    team.edit("src/cleaning.py", "* 2,", "* (1 + 1),")
    assert checked(team, status=1)["next_step"] == "Give the recorded rows with --inputs FILE."
    assert checked(team, *ROWS, status=0)["verdict"] == "exact"

    team.edit("src/cleaning.py", "(1 + 1)", '(2 + np.asarray(frame.get("promo", 0) == 5))')
    team.edit("src/cleaning.py", "import pandas", "import numpy as np\nimport pandas")
    found = checked(team, *ROWS, status=1)
    assert found["verdict"] == "unverified"
    assert found["summary"].endswith("now reads promo")

    team.edit("src/cleaning.py", "== 5", "> 0")
    assert checked(team, status=1)["verdict"] == "wrong"


BY_DTYPE = """
def clean(frame):
    numbers = frame[[name for name in frame if frame[name].dtype != object]]
    return numbers.notna().sum(axis=1).to_frame("known").assign(income=frame["income"])
"""


def test_a_release_that_makes_unchanged_code_read_a_column_is_caught(small_team):
    old, new = real_python("steps_2024_old"), real_python("steps_2024_new")
    small_team.write("src/cleaning.py", BY_DTYPE)
    script = """
        sys.path.insert(0, "src")
        import cleaning
        rows = pd.DataFrame({"income": X[:, 0], "name": [f"customer{n}" for n in range(30)]})
        rows.loc[::3, "income"] = None
        rows.to_csv("rows.csv", index=False)
        save(FunctionTransformer(cleaning.clean).fit(rows), "model.pkl")
        """
    team = small_team.train(script, old)
    team.record(*OWN, "--inputs", "rows.csv", "--python", old)
    assert b"customer" not in b"".join(members_of(team.folder / "model.pkl.crossload").values())
    assert checked(team, "--python", old, status=0)["verdict"] == "exact"
    assert checked(team, "--python", new, status=1)["verdict"] == "wrong"  # text is no object


MASKED = """
def clean(frame):
    frame = frame.copy()
    frame["code"].mask(frame["code"] == 4711, 0, inplace=True)  # pandas 3 changes only a copy
    frame["debt"].mask(frame["debt"] > 50000, 0, inplace=True)
    return frame[["income"]].assign(flag=FLAG)
"""


@pytest.mark.parametrize(
    ("flag", "rows", "verdict"),
    [('frame["code"] == 4711', ROWS, "unverified"), ('frame["debt"] > 50000', (), "wrong")],
)
def test_a_release_that_makes_code_notice_certain_values_is_caught(small_team, flag, rows, verdict):
    old, new = real_python("steps_2024_old"), real_python("steps_2024_new")
    small_team.write("src/cleaning.py", MASKED.replace("FLAG", flag))
    script = """
        sys.path.insert(0, "src")
        import cleaning
        rows = pd.DataFrame({"income": X[:, 0], "code": 4700 + np.arange(30)})
        rows.assign(debt=np.arange(30) * 3000).to_csv("rows.csv", index=False)
        save(FunctionTransformer(cleaning.clean), "model.pkl")
        """
    team, rows = small_team.train(script, old), rows and ("--inputs", "rows.csv")
    team.record(*OWN, "--inputs", "rows.csv", "--python", old)
    assert checked(team, *rows, "--python", old, status=0)["verdict"] == "exact"
    assert checked(team, *rows, "--python", new, status=1)["verdict"] == verdict
    team.crossload("migrate", *OWN, *rows, "--python", new, "-o", "out", status=1)


def test_a_changed_data_file_may_make_the_same_code_read_a_column(small_team):
    bonus = '* (2 + (frame.get("promo") == int(open(__file__[:-2] + "txt").read()))),'
    small_team.write("src/cleaning.txt", "77")
    team = trained(small_team, cleaning=CLEANING.replace("* 2,", bonus))
    assert "the values of promo" in str(checked(team, status=0)["unchecked"])
    assert "the values of promo" not in str(checked(team, *ROWS, status=0)["unchecked"])
    team.write("src/cleaning.txt", "5")
    assert checked(team, *ROWS, status=1)["summary"].endswith("now reads promo")


def test_categories_that_no_row_has_are_not_kept(small_team):
    small_team.write("src/cleaning.py", "def clean(frame): return frame['email'].eq('a@0')")
    script = """
        sys.path.insert(0, "src")
        import cleaning
        rows = pd.DataFrame({"email": pd.Categorical([f"a@{n}" for n in range(80)])})
        rows.iloc[:5].to_parquet("rows.parquet")
        save(FunctionTransformer(cleaning.clean), "model.pkl")
        """
    team = small_team.train(script, light_python("pyarrow"))
    team.record(*OWN, *ROWS)
    content = b"".join(members_of(team.folder / "model.pkl.crossload").values())
    assert b"a@4" in content
    assert b"a@5" not in content
    assert checked(team, status=0)["verdict"] == "exact"


def test_a_column_of_any_type_is_replaced_by_placeholders_of_that_type(small_team):
    code = "def clean(frame): return frame.isna().assign(types=' '.join(map(str, frame.dtypes)))"
    small_team.write("src/cleaning.py", code)
    script = """
        sys.path.insert(0, "src")
        import cleaning
        times = pd.Series(pd.date_range("1987-06-05", periods=4, tz="Asia/Tokyo"))
        rows = pd.DataFrame({"time": times, "day": times.dt.date, "span": times - times[0]})
        rows["kind"] = pd.Categorical(["secret1", "secret2", None, "secret3"])
        rows["count"] = pd.array([987654, None, 987655, 987656], "Int64")
        rows = rows.assign(flag=True, tags=[["secret"]] * 4, small=np.float32(987654))
        rows.to_parquet("rows.parquet")
        save(FunctionTransformer(cleaning.clean).fit(rows), "model.pkl")
        """
    team = small_team.train(script, light_python("pyarrow"))
    team.record(*OWN, *ROWS)
    members = members_of(team.folder / "model.pkl.crossload")
    assert len(json.loads(members["record.json"])["models"][0]["left_out"]) == 8
    for secret in (b"secret", b"98765", b"1987"):
        assert secret not in members["0/rows.json"]
    assert checked(team, status=0)["verdict"] == "exact"


def test_rows_may_be_dicts(tmp_path):
    rows = [{"income": 1.5, "city": "Oslo"}, {"income": 2, "age": 30}]
    found = Rows(take_inputs(rows, tmp_path)).columns(None)
    assert list(found.values()) == [[1.5, 2], ["Oslo", None], [None, 30]]


def test_recording_again_neither_hides_changed_code_nor_drops_a_call(small_team):
    team = trained(small_team)
    team.record(*OWN, *ROWS, "--call", "model[-1].coef_")
    other = (*OWN, *ROWS, "--call", "model[-1].intercept_")
    assert "model[-1].coef_, which would be lost" in team.record(*other, status=1)
    team.edit("src/cleaning.py", "* 2,", "* (1 + 1),")
    told = team.record(*other, "--call", "model[-1].coef_", status=1)
    assert "has changed since it was recorded" in told


def test_numbers_that_a_model_demands_and_never_reads_are_not_kept(small_team):
    small_team.train(
        """
        from sklearn.tree import DecisionTreeRegressor
        rows = np.c_[np.arange(40.0), 987654000 + np.arange(40) * 7 % 40]
        frame = pd.DataFrame(rows, columns=["income", "number"])
        np.save("rows.npy", rows)
        frame.to_csv("rows.csv", index=False)
        for name, given in (("array", rows), ("frame", frame)):
            save(DecisionTreeRegressor(max_depth=1).fit(given, rows[:, 0]), name + ".pkl")
        """
    )
    small_team.record("array.pkl", "--inputs", "rows.npy")
    small_team.record("frame.pkl", "--inputs", "rows.csv")
    array, frame = (
        members_of(small_team.folder / f"{n}.pkl.crossload") for n in ("array", "frame")
    )
    assert numpy.load(io.BytesIO(array["0/rows.npy"])).sum(axis=0).tolist() == [780, 0]
    assert json.loads(frame["record.json"])["models"][0]["left_out"] == ["number"]
    for secret in (b"987654", numpy.float64(987654007).tobytes()):
        assert secret not in b"".join([*array.values(), *frame.values()])
    assert {one["verdict"] for one in small_team.gate(".").values()} == {"exact"}


def test_an_accepted_file_fails_when_one_more_answer_moves(small_team):
    team = trained(small_team)
    team.edit("src/cleaning.py", "* 2,", "* 3,")
    checked(team, status=1)
    team.crossload("accept", "--reason", "Known.")
    assert checked(team, status=0)["known"] == "Known."
    team.edit("src/cleaning.py", "* 3,", '* (3 + (frame["income"].to_numpy() == 6) / 500),')
    assert "other answers" in checked(team, status=1)["finding"]


def test_init_lists_later_models_and_a_python_that_the_project_allows(small_team):
    small_team.write("pyproject.toml", '[project]\nname = "x"\nrequires-python = "==3.9.*"\n')
    line = 'os.makedirs("models/{0}"); save(LinearRegression().fit(X, X[:, 0]), "models/{0}/m.pkl")'
    small_team.train(line.format("a"))
    small_team.crossload("init", "--models", "--source", "git+file:///sources/crossload@v1")
    assert 'python = "3.9"' in (small_team.folder / "crossload.toml").read_text()
    small_team.train(line.format("b"))
    small_team.record()
    assert list(small_team.gate()) == ["models/a/m.pkl", "models/b/m.pkl"]
