"""A pass rests on rows that reach what a model stored, and on the user's rows for their code."""

import pyarrow.parquet
import pytest

from package_index import write_wheel
from support import AS_OF, ONE_ENVIRONMENT, real_python

pytestmark = pytest.mark.mostly_integration

SIDES = ("--writer-path", "old", "--reader-path", "new")
CLEANING = """
def clean(table):
    return table.assign(city=table["city"]{})
"""
CITIES = """
sys.path.append("old")
import prep
from sklearn.preprocessing import StandardScaler
table = pd.DataFrame({"city": ["oslo", "rome", "unknown"] * 10, "age": X[:, 0]})
columns = make_column_transformer(
    (OneHotEncoder(handle_unknown="ignore"), ["city"]), (StandardScaler(), ["age"])
)
model = make_pipeline(FunctionTransformer(prep.clean), columns, LinearRegression())
save(model.fit(table, [1, 5, 9] * 10), "model.pkl")
table.to_csv("rows.csv", index=False)
"""
SERVICE = """
class Service:
    def __init__(self, model):
        self.model = model

    def predict(self, table):
        return self.model.predict(table.rename(columns=str.lower)[["age", "debt"]])

    def risk(self, table):
        return self.predict(table) * 2
"""
SERVED = """
sys.path.append("old")
import serving
table = pd.DataFrame(X, columns=["age", "debt"])
save(serving.Service(LinearRegression().fit(table, table.age)), "model.pkl")
table.rename(columns=str.upper).to_csv("rows.csv", index=False)
"""


def sides(team, name, old, new=None):
    team.write(f"old/{name}.py", old)
    team.write(f"new/{name}.py", new or old)
    return team


@pytest.mark.quick
@pytest.mark.parametrize("rows", [["--inputs", "rows.csv"], []])
@pytest.mark.parametrize("step", ['.fillna("unknown")', ".str.strip()", ".str.lower()"])
@pytest.mark.sweep
def test_derived_rows_need_cleaning_and_given_rows_add_to_them(small_team, step, rows):
    team = sides(small_team, "prep", CLEANING.format(step), CLEANING.format("")).train(CITIES)
    assert team.verdict("check", "model.pkl", *SIDES, *rows, status=1) == "wrong"


@pytest.mark.quick
def test_own_code_that_changed_passes_only_on_the_users_rows(small_team):
    team = sides(small_team, "prep", CLEANING.format(""), CLEANING.format(".copy()")).train(CITIES)
    assert team.verdict("check", "model.pkl", *SIDES, status=1) == "unverified"
    assert "--inputs FILE" in team.output
    assert team.verdict("check", "model.pkl", *SIDES, "--inputs", "rows.csv") == "exact"
    assert team.verdict("check", "model.pkl", "--path", "old") == "exact"


@pytest.mark.quick
def test_a_wrapper_gets_the_table_and_its_other_methods_are_accounted_for(small_team):
    team = sides(small_team, "serving", SERVICE).train(SERVED)
    command = "check", "model.pkl", *SIDES, "--inputs", "rows.csv"
    assert team.verdict(*command) == "exact"
    assert "Service.risk" in team.output

    team.edit("new/serving.py", "* 2", "* 3")
    assert team.verdict(*command, status=1) == "unverified"
    assert team.verdict(*command, "--call", "model.risk(rows)", status=1) == "wrong"
    team.edit("new/serving.py", "* 3", "* 4 / 2")
    assert team.verdict(*command, "--call", "model.risk(rows)") == "exact"


ZONES = """
sys.path.append("old")
import prep
table = pd.DataFrame({"zip": ["01234", "99999"] * 4, "note": ["a/b"] * 8, "size": range(8)})
model = make_pipeline(FunctionTransformer(prep.clean), FunctionTransformer())
save(model.fit(table), "model.pkl")
table.to_csv("rows.csv", index=False)
"""


@pytest.mark.parametrize("test", ['t.zip == "01234"', "t.zip.isna()", 't.note == "A/B"'])
@pytest.mark.sweep
def test_given_rows_are_roughened_where_none_can_be_derived(small_team, test):
    step = f"def clean(t):\n    return t[['size']].assign(zone=({test}) * 1, n=t.note.str.len())"
    team = sides(small_team, "prep", step, step.replace("* 1", "* 2")).train(ZONES)
    assert team.verdict("check", "model.pkl", *SIDES, "--inputs=rows.csv", status=1) == "wrong"


@pytest.mark.parametrize(
    "answer",
    [
        "{'name': 'v1', 'y': y}",
        "(y, 0.5)",
        "[{1: one, '1': 0} for one in y]",
        "{1: y, '1': table.iloc[:, 0]}",
        "table.assign(a='x').set_axis(y.round(3))",
        "({'y': one} for one in y)",
        "table.assign(a='x', y=y)",
    ],
)
@pytest.mark.sweep
def test_any_plain_answer_is_compared(small_team, answer):
    service = SERVICE.replace("return self.model", "y = self.model").replace(
        '"debt"]])', f'"debt"]]) * 1\n        return {answer}'
    )
    team = sides(small_team, "serving", service).train(SERVED)
    command = "check", "model.pkl", *SIDES, "--inputs", "rows.csv"
    assert team.verdict(*command, "--call=model.predict(pd.concat([rows, rows]))") == "exact"
    team.edit("new/serving.py", "* 1", "* 1.01")
    assert team.verdict(*command, status=1) == "wrong"


def test_a_constant_of_the_class_is_part_of_its_methods(small_team):
    service = SERVICE.replace("* 2", "* self.FACTOR") + "\n    FACTOR = 2\n"
    team = sides(small_team, "serving", service, service.replace("= 2", "= 3")).train(SERVED)
    assert team.verdict("check", "model.pkl", *SIDES, "--inputs=rows.csv", status=1) == "unverified"


def test_a_lambda_that_takes_only_a_table_is_judged_by_the_outputs(small_team):
    small_team.train(
        """
        import cloudpickle
        table = pd.DataFrame(X, columns=["age", "debt"])
        for name, inverse in (("called", None), ("uncalled", lambda t, unit: t["age"])):
            step = FunctionTransformer(lambda t: t[["age"]].fillna(0), inverse, check_inverse=False)
            model = make_pipeline(step, LinearRegression()).fit(table, table.age)
            open(f"{name}.pkl", "wb").write(cloudpickle.dumps(model))
        table.to_csv("rows.csv", index=False)
        """,
        python := real_python("lambdas_3.10"),
    )
    options = "--inputs=rows.csv", "--python", python, "--from-python", python
    cells = small_team.judge("check", "called.pkl", "uncalled.pkl", *options, status=1)
    assert [cell["verdict"] for cell in cells.values()] == ["exact", "unverified"]


def test_todays_code_does_not_stand_for_that_of_the_models_commit(small_team):
    team = sides(small_team, "prep", "import helper\n" + CLEANING.format(""))
    team.write("old/helper.py", "LIMIT = 1\n")
    team.train(CITIES).git("init", "-q")
    team.git("add", ".")
    team.git("commit", "-qm", "Train")
    team.edit("old/helper.py", "1", "1  # a comment")
    assert team.verdict("check", "model.pkl", "--path=old") == "exact"
    team.edit("old/helper.py", "1", "2")
    assert team.verdict("check", "model.pkl", "--path=old", status=1) == "unverified"
    assert "Give --writer-path DIR." in team.output
    assert team.verdict("check", "model.pkl", "--path=old", "--writer-path=old") == "exact"


def test_a_variable_that_own_code_reads_must_be_passed(small_team):
    step = "import os\n" + CLEANING.format('.replace("oslo", os.environ.get("CAPITAL", "oslo"))')
    team = sides(small_team, "prep", step).train(CITIES)
    command = "check", "model.pkl", "--path", "old"
    assert team.verdict(*command, status=1, CAPITAL="rome") == "unverified"
    assert team.verdict(*command, "--pass-env", "CAPITAL", CAPITAL="rome") == "exact"


def test_a_warning_of_the_reader_alone_is_shown(small_team):
    warns = CLEANING.format("").replace("    return", "    warn('going away')\n    return")
    team = sides(small_team, "prep", CLEANING.format(""), f"from warnings import warn{warns}")
    team.train(CITIES).judge("check", "model.pkl", *SIDES, "--inputs", "rows.csv")
    assert "only the reader warns: UserWarning: going away" in team.output


def test_a_model_that_is_constant_by_its_state_is_exact(small_team):
    small_team.train(
        """
        from sklearn.cluster import MeanShift
        from sklearn.dummy import DummyRegressor
        from sklearn.impute import MissingIndicator
        from sklearn.linear_model import Lasso
        save(Lasso(1e6).fit(X, X[:, 0]), "m/lasso.pkl")
        save(DummyRegressor().fit(X, X[:, 0]), "m/dummy.pkl")
        save(make_pipeline(OneHotEncoder(), LinearRegression()), "m/unfitted.pkl")
        save(MeanShift().fit(np.r_[X, X[:3] + 40]), "m/clusters.pkl")
        save(MissingIndicator().fit(np.where(X > 1, np.nan, X)), "m/gaps.pkl")
        """
    )
    assert [c["verdict"] for c in small_team.judge("check", "m").values()] == ["exact"] * 5


def test_nothing_hides_from_the_calls(small_team):
    lookups = """
        class Prices:
            def __getitem__(self, key):
                return 2

        class Defaults(dict):
            def __missing__(self, key):
                return 2
        """
    team = sides(small_team, "lookups", lookups, lookups.replace("2", "3")).train(
        """
        sys.path.append("old")
        import base64, json, lookups
        model = LinearRegression().fit(X, X[:, 0])
        save([model, lookups.Prices()], "m/item.pkl")
        save([model, lookups.Defaults(a=1)], "m/missing.pkl")
        save({"model": base64.b64encode(pickle.dumps(model)).decode()}, "m/encoded.pkl")
        json.dump({"model": base64.b64encode(pickle.dumps(model)).decode()}, open("m/b.json", "w"))
        model._spare = LinearRegression().fit(X, X[:, 1])
        save(model, "m/private.pkl")
        """
    )
    cells = team.judge("check", "m", *SIDES, status=1)
    assert cells.pop("private.pkl")["checked"]["outputs"] == 2
    assert "a model in base64" in cells.pop("b.json")["summary"]
    assert [cell["verdict"] for cell in cells.values()] == ["unverified"] * 3


def test_dates_and_bars_reach_the_model_as_they_are(small_team):
    team = sides(
        small_team, "prep", "def month(X):\n    return X.assign(day=X.day.dt.month)"
    ).train(
        """
        sys.path.append("old")
        import prep
        table = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=12, freq="MS")})
        model = make_pipeline(FunctionTransformer(prep.month), LinearRegression())
        save(model.fit(table, range(12)), "dates.pkl")
        """
    )
    days = pyarrow.array([n * 10**13 for n in range(9)], pyarrow.timestamp("us"))
    pyarrow.parquet.write_table(pyarrow.table({"day": days}), team.folder / "days.parquet")
    cell = team.judge("check", "dates.pkl", *SIDES, "--inputs", "days.parquet")["dates.pkl"]
    assert (cell["verdict"], cell["checked"]["rows"]) == ("exact", 9)


def test_derived_rows_have_the_ties_of_the_stored_ones(small_team):
    old, new = real_python("sklearn_1.0"), real_python("sklearn_1.10")
    small_team.train(
        """
        from sklearn.neighbors import KNeighborsClassifier
        bits = np.random.RandomState(1).randint(2, size=(500, 16)) * 1.0
        save(KNeighborsClassifier().fit(bits, np.arange(500) % 2), "m/tied.pkl")
        save(KNeighborsClassifier().fit(X, X[:, 0] > 0), "m/untied.pkl")
        """,
        old,
    )
    command = "migrate", "m", "-o", "out", "--from-python", old, "--python", new
    cells = small_team.judge(*command, status=1)
    assert (cells["tied.pkl"]["verdict"], cells["untied.pkl"]["verdict"]) == ("wrong", "exact")
    assert [path.name for path in (small_team.folder / "out").glob("*.pkl")] == ["untied.pkl"]


def test_a_conversion_that_no_row_reached_is_unverified(small_team):
    old, new = real_python("sklearn_1.0"), real_python("sklearn_1.10")
    step = "def year(X):\n    return X['code'].str.split('/', expand=True)[[1]].astype(int)"
    sides(small_team, "prep", step).train(
        """
        sys.path.append("old")
        import prep
        from sklearn.ensemble import RandomForestClassifier
        table = pd.DataFrame({"code": [f"A/{n}" for n in range(2000, 2024)]})
        model = make_pipeline(FunctionTransformer(prep.year), RandomForestClassifier(3))
        save(model.fit(table, [0, 0, 1, 1] * 6), "model.pkl")
        table.to_csv("rows.csv", index=False)
        """,
        old,
    )
    command = (
        "migrate",
        "model.pkl",
        "-o",
        "out",
        "--path=old",
        "--from-python",
        old,
        "--python",
        new,
    )
    assert small_team.verdict(*command, status=1) == "unverified"
    assert "--inputs" in small_team.output
    assert small_team.verdict(*command, "--inputs", "rows.csv") == "exact"


CODER = """
from sklearn.base import BaseEstimator

class Coder(BaseEstimator):
    def fit(self, table):
        self.feature_names_in_ = list(table)
        self.codes_ = {size: code for code, size in enumerate(sorted(set(table["size"])))}
        return self

    def transform(self, table):
        return table.assign(size=[self.codes_.get(size, -1) for size in table["size"]])
"""
CODER_CASES = """
import pandas
from coder import Coder
from crossload import SklearnCase

TABLE = pandas.DataFrame({"size": ["S", "M", "L"], "x": [1.0, 2.0, 3.0]})


class Derived(SklearnCase):
    name = "derived"

    def build(self):
        return Coder().fit(TABLE)


class Given(Derived):
    name = "given"

    def build(self):
        return Coder().fit(self.inputs(None))

    def inputs(self, model):
        return TABLE.assign(day=pandas.date_range("2020-01-01", periods=3))
"""


@pytest.mark.parametrize(("change", "verdict"), [("str(size).lower()", "wrong"), ("size", "exact")])
def test_a_case_reaches_the_categories_of_a_third_partys_encoder(project, change, verdict):
    entries = ""
    for name, version, key in (("v1", "1.0", "size"), ("v2", "2.0", change)):
        source = CODER.replace("get(size,", f"get({key},")
        write_wheel(project.folder / "matrix", "coder", version, source=source)
        packages = f'["scikit-learn", "pandas", "./coder-{version}-py3-none-any.whl"]'
        entries += f"{ONE_ENVIRONMENT.replace('new', name)}{AS_OF}packages = {packages}\n"
    project.write("matrix/matrix.toml", entries)
    project.write("matrix/cases/coders.py", CODER_CASES)
    project.crossload("run", status=int(verdict == "wrong"))
    verdicts = project.verdicts()
    assert (verdicts["derived/v1/v2/native"], verdicts["given/v1/v2/native"]) == (verdict, verdict)
