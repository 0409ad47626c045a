"""Locks that their own tools wrote, as the reader and as the writer's pins."""

import pytest

from support import PYTHON, real_python

pytestmark = pytest.mark.integration

PYPROJECT = f"""
[project]
name = "team"
version = "1"
requires-python = "=={PYTHON}.*"
dependencies = ["scikit-learn==1.5.2", "pandas==2.2.3", "numpy<2", "pywin32; os_name == 'nt'"]
"""
OLD_POETRY = f"""
[tool.poetry]
package-mode = false

[tool.poetry.dependencies]
python = "~{PYTHON}"
scikit-learn = "1.5.2"
pandas = "2.2.3"
numpy = "<2"
tqdm = "4.66.5"  # which needs colorama on Windows
"""
CONDA = f"""
channels: [conda-forge, nodefaults]
dependencies:
  - python={PYTHON}
  - pip>=20
  - pip: ["scikit-learn==1.5.2", "pandas==2.2.3", "numpy==1.26.4"]
"""
MODEL = """
import steps
save(FunctionTransformer(steps.double).fit(pd.DataFrame(X, columns=["a", "b"])), "model.pkl")
pd.DataFrame(X, columns=["a", "b"]).to_csv("rows.csv", index=False)
"""


def with_uv(team):
    team.write("locked/pyproject.toml", PYPROJECT)
    team.uv("lock", "--system-certs", "--directory", "locked")
    return "locked/uv.lock"


def with_poetry(team, release="2.2.1", project=PYPROJECT):
    team.write("locked/pyproject.toml", project)
    tool = ("tool", "run", "--system-certs", "--python", PYTHON, f"poetry=={release}")
    team.variables.update(POETRY_VIRTUALENVS_CREATE="false", POETRY_KEYRING_ENABLED="false")
    team.uv(*tool, "--directory", "locked", "lock")
    return "locked/poetry.lock"


@pytest.mark.parametrize(
    "lock",
    [
        with_uv,
        with_poetry,
        pytest.param(lambda team: with_poetry(team, "1.8.5", OLD_POETRY), id="old_poetry"),
        pytest.param(
            lambda team: team.write("locked/environment.yml", CONDA),
            marks=pytest.mark.tools("micromamba"),
            id="conda",
        ),
    ],
)
@pytest.mark.sweep
def test_a_lock_gives_the_reader_or_the_writer(project, small_team, lock):
    team, old = small_team, real_python("steps_2024_old")
    team.variables["CROSSLOAD_STORE"] = project.variables["CROSSLOAD_STORE"]
    team.write("steps.py", "def double(rows):\n    return rows.fillna(0) * 2\n")
    team.train(MODEL, old)
    file, own = team.folder / lock(team), ("model.pkl", "--path", ".", "--inputs", "rows.csv")
    before = {path: path.read_bytes() for path in file.parent.iterdir()}
    told = team.crossload("check", *own, "--requirements", file, "--from-python", old)
    assert f"(Python {PYTHON}." in told
    assert "pandas 2.2.3, scikit-learn 1.5.2" in told
    assert before == {path: path.read_bytes() for path in file.parent.iterdir()}

    alone = file.rename(team.folder / f"2024-{file.name}")
    team.crossload("check", *own, "--from-requirements", alone, "--python", old, "--json", "r.json")
    (cell,) = team.cells("r.json").values()
    assert {"name": "pandas", "version": "2.2.3", "source": alone.name} in cell["writer_versions"]


def test_a_lock_with_a_merge_conflict_is_named(small_team):
    small_team.train('save([1], "a.pkl")')
    small_team.write("uv.lock", 'version = 1\n[[package]]\n<<<<<<< HEAD\nname = "a"\n')
    for flag in ("--requirements", "--from-requirements"):
        told = small_team.crossload("check", "a.pkl", flag, "uv.lock", status=2)
        assert "uv.lock: it is no valid lock of uv or Poetry" in told


@pytest.mark.integration
def test_a_stated_python_holds_for_a_list_of_requirements_too(small_team):
    small_team.train('save({"weights": X}, "models/weights.pkl")').record("models")
    small_team.write("requirements.txt", "numpy\n")
    small_team.write(".python-version", "3.12\n")
    small_team.crossload("init", "--models", "--source", "git+file:///sources/crossload@v1")
    assert "(Python 3.12." in small_team.crossload("check")
