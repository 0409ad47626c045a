"""A pass of `check` or `migrate` ends when anything that it rested on changes."""

import sys

import pytest

from package_index import write_wheel
from support import light_python, python_in, site_packages

pytestmark = pytest.mark.mostly_integration

PREPARATION = """
import json, pathlib, helper

def scale(X):
    config = json.loads(pathlib.Path(__file__).with_name("config.json").read_text())
    return X * config["factor"] + helper.SHIFT
"""
TRAIN = """
sys.path.append("old")
import prep
model = make_pipeline(FunctionTransformer(prep.scale), LinearRegression())
save(model.fit(X, X.sum(1)), "m/model.pkl")
"""
SIDES = ("--writer-path", "old", "--reader-path", "new")
MIGRATE = ("migrate", "m", "-o", "out")


@pytest.fixture
def team(small_team):
    for side in ("old", "new"):
        small_team.write(f"{side}/prep.py", PREPARATION)
        small_team.write(f"{side}/config.json", '{"factor": 2}')
        small_team.write(f"{side}/helper.py", "SHIFT = 0")
    return small_team.train(TRAIN)


@pytest.mark.quick
@pytest.mark.parametrize(
    "command", [MIGRATE, ("check", "m"), (*MIGRATE, "--no-cache", "--replace")]
)
@pytest.mark.parametrize("edit", [("new/config.json", "2", "3"), ("new/helper.py", "0", "1")])
@pytest.mark.sweep
def test_an_edit_to_what_the_users_module_reads(team, command, edit):
    assert team.verdict(*command, *SIDES) == "exact"
    team.edit(*edit)
    assert team.verdict(*command, *SIDES, status=1) == "wrong"
    assert ("is left as it was, and is not verified" in team.output) is ("migrate" in command)
    assert not list(team.folder.rglob("__pycache__"))


def test_another_from_python(team):
    team.uv("venv", "--python", sys.executable, "other")
    folders = (site_packages(light_python().parent.parent), team.folder / "old")
    (site_packages(team.folder / "other") / "more.pth").write_text("\n".join(map(str, folders)))
    assert team.verdict(*MIGRATE, "--path", "new") == "exact"
    team.edit("old/helper.py", "0", "1")
    other = python_in(team.folder / "other")
    assert team.verdict(*MIGRATE, "--path", "new", "--from-python", other, status=1) == "wrong"


@pytest.mark.sweep
def test_another_release_or_another_build_of_a_package_in_with(team):
    def migrate(version, factor, status):
        source = f"def scale(X):\n    return X * {factor}"
        write_wheel(team.folder / "wheels", "prep", version, source=source)
        wheel = f"wheels/prep-{version}-py3-none-any.whl"
        options = ["--python", light_python(), "--reader-path", "new", "--with", wheel]
        options += ["--inputs", team.write("rows.csv", "1,2\n3,5\n")]
        return team.crossload(*MIGRATE, *options, status=status)

    assert "1 exact" in migrate("1.0", 2, status=0)
    assert "1 wrong" in migrate("2.0", 3, status=1)
    assert "1 wrong" in migrate("1.0", 4, status=1)


@pytest.mark.quick
def test_no_cache_means_no_cache(small_team):
    small_team.train('save(LinearRegression().fit(X, X[:, 0]), "m/model.pkl")')
    for options, is_cached in (([], False), ([], True), (["--no-cache"], False)):
        (cell,) = small_team.judge(*MIGRATE, *options).values()
        assert (cell["verdict"], cell.get("cached", False)) == ("exact", is_cached)
    assert "1 of them by an earlier run" in small_team.output
