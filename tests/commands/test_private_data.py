"""The user's rows and credentials reach neither the store nor a report."""

import stat

import pytest

from package_index import Index
from support import light_python

pytestmark = pytest.mark.mostly_integration

PEOPLE = "name,ssn,age,income\n" + "".join(
    f"Jane Madeup,000-12-345{n},{20 + n},{n * n}\n" for n in range(8)
)
TRAIN = """
table = pd.read_csv("people.csv")
save(LinearRegression().fit(table[["age", "income"]], table.age), "m/named.pkl")
picked = make_column_transformer(("passthrough", ["age", "income"]))
save(make_pipeline(picked, LinearRegression()).fit(table, table.age), "m/dropping.pkl")
encoded = make_column_transformer((OneHotEncoder(), ["name"]))
others = table.assign(name=["x", "y"] * 4)
save(make_pipeline(encoded, LinearRegression()).fit(others, table.age), "strict.pkl")
"""
REPORTS = ("--junit", "report.xml", "--markdown", "report.md", "--html", "report.html")


def everything_shown(team):
    return team.output + "".join(map(team.read, ("results.json", *REPORTS[1::2])))


@pytest.fixture
def team(small_team):
    small_team.write("people.csv", PEOPLE)
    return small_team.train(TRAIN)


@pytest.mark.quick
@pytest.mark.parametrize("command", [["check"], ["migrate", "-o", "out"]])
def test_the_store_keeps_no_column_that_a_model_does_not_read(team, command):
    cells = team.judge(*command, "m", "--inputs", "people.csv")
    assert [cell["checked"]["inputs"] for cell in cells.values()] == ["given"] * 2
    stored = team.everything_stored()
    assert not any(
        v.encode(e) in stored for v in ("Madeup", "12-345") for e in ("ascii", "utf-32-le")
    )


@pytest.mark.quick
@pytest.mark.parametrize(
    ("model", "line", "words"),
    [
        ("m/named.pkl", "x,y,Jane Madeup,3", "line 10, column age"),
        ("strict.pkl", "", "<line 2, column name>"),
    ],
)
def test_an_error_names_the_place_and_not_the_value(team, model, line, words):
    team.write("rows.csv", PEOPLE + line)
    team.judge("check", model, "--inputs", "rows.csv", *REPORTS, status=2)
    assert words in team.output
    everything = everything_shown(team) + team.everything_stored().decode("latin1")
    assert "Madeup" not in everything
    assert "12-345" not in everything


@pytest.mark.quick
def test_a_short_line_is_named_by_its_number(team):
    team.write("rows.csv", f"{PEOPLE}Jane Madeup,000-12-3456,3")
    output = team.crossload(*team.command("check", "m", "--inputs", "rows.csv"), status=2)
    assert "its line 10 has 3 cells, and not 4" in output
    assert "Madeup" not in output


@pytest.mark.parametrize(
    "url",
    [
        "http://{host}/prep-1.0-py3-none-any.whl?token=S3CRET",
        "prep @ http://{host}/prep-1.0-py3-none-any.whl?a=1&token=S3CRET#sha256=00",
        "http://S3CRET@{host}/prep-1.0-py3-none-any.whl",
        "http://{host}/t/S3CRET0123456789abcdef/prep-1.0-py3-none-any.whl",
        "git+http://me:S3CRET@{host}/prep.git",
    ],
)
def test_a_token_in_a_url_is_never_shown(team, tmp_path, url):
    team.write("prep.py", "def step(rows):\n    return rows")
    team.train('import prep; save(FunctionTransformer(prep.step).fit(X), "prepared.pkl")')
    with Index(tmp_path / "index") as index:
        package = url.format(host=f"127.0.0.1:{index.server_port}")
        options = ["--python", light_python(), "--with", package, "--json", "results.json", "-v"]
        team.output = team.crossload(
            "check", "prepared.pkl", "--path=.", *options, *REPORTS, status=1, NO_PROXY="127.0.0.1"
        )
    assert "No environment read it cleanly" in team.output
    assert "S3CRET" not in everything_shown(team) + team.everything_stored().decode("latin1")


@pytest.mark.linux
@pytest.mark.quick
@pytest.mark.parametrize("place", ["CROSSLOAD_STORE", "XDG_CACHE_HOME"])
def test_the_store_is_private_until_its_user_opens_it(team, place):
    (team.disk / "crossload").mkdir(parents=True)
    del team.variables["CROSSLOAD_STORE"]
    team.variables[place] = str(team.disk)
    team.judge("check", "m/named.pkl")
    (saves,) = team.disk.rglob("saves")
    store = saves.parent.parent
    assert stat.S_IMODE(store.stat().st_mode) == 0o700
    store.chmod(0o750)
    team.judge("check", "m/named.pkl")
    assert stat.S_IMODE(store.stat().st_mode) == 0o750
