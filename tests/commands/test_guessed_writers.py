"""A guess at the writer's versions is not evidence, and pins count only if they are the model's."""

import shutil

import pytest

from crossload.commands.user_files.origin import origin_of
from crossload.portable.formats.saved import open_saved
from package_index import write_wheel
from support import REPOSITORY, light_python, real_python
from team import Team

pytestmark = pytest.mark.integration

#: pandas 3 ignores this assignment, so the same file answers differently there.
CAPPING = """
def cap(table):
    table = table.copy()
    table["age"][table["age"] > 40] = 40
    return table
"""
HARMLESS = "def cap(table):\n    return table.assign(age=table['age'].clip(upper=40))\n"
TRAIN = """
sys.path.append("src")
import prep
from sklearn.preprocessing import StandardScaler
table = pd.DataFrame({"age": np.arange(20.0, 60)})
model = make_pipeline(FunctionTransformer(prep.cap), StandardScaler(), LinearRegression())
save(model.fit(table, table.age), "models/model.pkl")
table.to_csv("rows.csv", index=False)
"""
OLD, NEW = (REPOSITORY / f"tests/releases/locks/steps_2026_{side}.txt" for side in ("old", "new"))


@pytest.fixture
def team(tmp_path):
    return Team(tmp_path / "team", store=None)


def trained(team, step):
    team.write("src/prep.py", step)
    return team.train(TRAIN, real_python("steps_2026_old"))


def check(team, *options, status=1, reader="steps_2026_new", path="models", **variables):
    python = real_python(reader) if isinstance(reader, str) else reader
    command = "check", path, "--python", python, "--json", "results.json", *options
    team.output = team.crossload(*command, status=status, **variables)
    (cell,) = team.cells("results.json").values()
    return cell["verdict"], {
        v["name"]: (v["version"], v["source"]) for v in cell["writer_versions"]
    }


def commit(team, *paths):
    team.git("add", *paths)
    team.git("commit", "-qm", "A change")
    return team.git("rev-parse", "--short=7", "HEAD").strip()


def test_a_guess_whose_ends_disagree_never_passes(team):
    verdict, _ = check(trained(team, CAPPING), "--path", "src", "--inputs", "rows.csv")
    assert verdict == "unverified"
    assert "--from-requirements" in team.output


def test_a_guess_whose_ends_agree_passes_and_shows_the_range(team):
    trained(team, HARMLESS)
    _, versions = check(team, "--path", "src", "--inputs", "rows.csv", status=0)
    assert versions["pandas"][0].startswith("2.")
    assert " to 3." in versions["pandas"][0]
    assert versions["pandas"][1] == "guessed; both agree"


def test_given_pins_settle_it(team):
    verdict, versions = check(trained(team, CAPPING), "--path", "src", "--from-requirements", OLD)
    assert (verdict, versions["pandas"][0]) == ("wrong", "2.3.3")


def test_in_git_the_pins_are_those_of_the_models_commit(team, tmp_path):
    trained(team, CAPPING).git("init", "-q")
    shutil.copyfile(OLD, team.folder / "requirements.txt")
    saved_in = commit(team, ".")
    shutil.copyfile(NEW, team.folder / "requirements.txt")
    team.git("mv", "models", "moved")
    commit(team, ".")
    verdict, versions = check(team, "--path", "src", path="moved")
    assert (verdict, versions["pandas"]) == ("wrong", ("2.3.3", f"requirements.txt at {saved_in}"))

    team.git("clone", "-q", "--depth=1", team.folder.as_uri(), tmp_path / "shallow")
    shallow = Team(tmp_path / "shallow", store=None)
    assert check(shallow, "--path", "src", "-v", path="moved")[0] == "unverified"
    assert "git fetch --unshallow" in shallow.output


@pytest.mark.parametrize("place", ["requirements.txt", "models/requirements.txt"])
@pytest.mark.sweep
def test_the_readers_pins_never_describe_the_writer(team, place):
    trained(team, CAPPING).write(place, "pandas==3.1.2\nnumpy==2.6.0\n")
    assert check(team, "--path", "src", "--inputs", "rows.csv")[0] == "unverified"


def test_a_package_of_with_gets_the_pin_beside_the_model(team):
    for version, factor in (("1.0", 2), ("2.0", 3)):
        source = f"def scale(X):\n    return X * {factor}"
        write_wheel(team.folder / "wheels", "crossloadprep", version, source=source)
    team.train(
        """
        sys.path.append("wheels/crossloadprep-1.0-py3-none-any.whl")
        import crossloadprep
        model = make_pipeline(FunctionTransformer(crossloadprep.scale), LinearRegression())
        save(model.fit(X, X[:, 0]), "models/model.pkl")
        """
    )
    team.write("new/crossloadprep.py", source)
    team.write("models/requirements.txt", "crossloadprep==1.0\n")
    options = "--with", "crossloadprep", "--reader-path", "new"
    wheels = str(team.folder / "wheels")
    verdict, versions = check(team, *options, reader=light_python(), UV_FIND_LINKS=wheels)
    assert (verdict, versions["crossloadprep"]) == ("wrong", ("1.0", "models/requirements.txt"))


@pytest.mark.sweep
def test_bytecode_shows_its_python(team):
    """Python 3.10 changed the unit of a jump, so 3.9 runs this function down the wrong branch."""
    team.train(
        """
        import cloudpickle
        def convert(X, is_fahrenheit=False):
            if is_fahrenheit:
                X = X - 32
                X = X * 5 / 9
            return X
        model = make_pipeline(FunctionTransformer(convert), LinearRegression()).fit(X, X[:, 0])
        open("model.pkl", "wb").write(cloudpickle.dumps(model))
        """,
        real_python("lambdas_3.10"),
    )
    verdict, versions = check(team, path="model.pkl", reader="lambdas_3.9")
    assert verdict in ("wrong", "crashed")
    assert versions["python"][0].startswith("3.10")


@pytest.mark.sweep
@pytest.mark.parametrize("minor", range(7, 15))
def test_the_form_of_bytecode_never_rules_out_its_own_python(team, minor):
    script = """
import cloudpickle
def branching(rows, unit=None):
    try:
        return [row * 2 for row in rows if row] if unit else rows
    except TypeError:
        return None
for name, function in (("plain", lambda x: x + 1), ("branching", branching)):
    open(name + ".pkl", "wb").write(cloudpickle.dumps(function))
"""
    team.execute(real_python(f"py_3.{minor}"), "-c", script)
    for name in ("plain", "branching"):
        with open_saved(team.folder / f"{name}.pkl") as file:
            pythons = origin_of(file).pythons
        assert f"3.{minor}" in pythons
    assert len(pythons) <= 2
