"""The reader imports what the user's own `python` does, and the output starts by naming it."""

import json
import os
import platform
import sys

import pytest

from support import light_python, python_in, site_packages

pytestmark = pytest.mark.mostly_integration

STEP = "def scale(X):\n    return X * {}\n"
TRAIN = """
sys.path.append("old")
import prep
model = make_pipeline(FunctionTransformer(prep.scale), LinearRegression())
save(model.fit(X, X[:, 0]), "model.pkl")
"""


@pytest.fixture
def team(small_team):
    """Its environment `venv` has the module that the model was saved with."""
    small_team.write("old/prep.py", STEP.format(2))
    small_team.train(TRAIN).uv("venv", "--python", sys.executable, "venv")
    small_team.edit("venv/pyvenv.cfg", "site-packages = false", "site-packages = true")
    folders = (site_packages(light_python().parent.parent), small_team.folder / "old")
    libraries = site_packages(small_team.folder / "venv")
    # After the user's own site folder, as a system's packages are.
    (libraries / "sitecustomize.py").write_text(
        f"import sys; sys.path += {list(map(str, folders))}"
    )
    small_team.python_path = python_in(small_team.folder / "venv")
    return small_team


def check(team, *options, status, **variables):
    arguments = ["--from-python", light_python(), "--writer-path", "old", *options]
    return team.crossload("check", "model.pkl", *arguments, status=status, **variables)


@pytest.mark.posix
@pytest.mark.quick
@pytest.mark.parametrize("by", ["HOME", "PYTHONUSERBASE", "PYTHONPATH"])
def test_a_module_that_the_users_python_prefers_is_the_one_that_is_tested(team, by):
    variables = {by: "own" if by == "PYTHONPATH" else str(team.folder / "own")}
    assert "1 same" in check(team, "--python", team.python_path, status=0, **variables)
    ask = [team.python_path, "-c", "import site; print(site.getusersitepackages())"]
    folder = "own" if by == "PYTHONPATH" else team.execute(*ask, **variables).strip()
    team.write(f"{folder}/prep.py", STEP.format(3))
    truth = team.execute(team.python_path, "-Bc", "import prep; print(prep.scale(1))", **variables)
    assert truth == "3\n"
    assert "answers differently" in check(team, "--python", team.python_path, status=1, **variables)


def test_the_readers_own_path_comes_before_what_is_installed(team):
    team.write("new/prep.py", STEP.format(3))
    assert "answers differently" in check(
        team, "--python", team.python_path, "--reader-path=new", status=1
    )


@pytest.mark.posix
@pytest.mark.quick
def test_the_default_is_the_python_on_path_and_the_first_line_names_it(team):
    team.uv("venv", "--python", sys.executable, "conda")
    # As pyenv's shims do, it chooses by the folder in which it is started.
    team.write("shims/python", '#!/bin/sh\nexec "$PWD/venv/bin/python" "$@"\n').chmod(0o755)
    path = os.pathsep.join([str(team.folder / "shims"), os.environ["PATH"]])
    output = check(team, status=0, PATH=path, CONDA_PREFIX=str(team.folder / "conda"))
    first = output.splitlines()[0]
    assert first.startswith(f"Reader: venv/bin/python (Python {platform.python_version()}, ")
    version = team.execute(light_python(), "-c", "import sklearn; print(sklearn.__version__)")
    assert f"scikit-learn {version.strip()}" in first


@pytest.mark.quick
def test_a_worker_gets_what_libraries_need_and_no_secret(team):
    seen = team.folder / "seen.json"
    tells = f"import json, os\nwith open({str(seen)!r}, 'w') as f: json.dump({{**os.environ}}, f)\n"
    team.write("new/prep.py", tells + STEP.format(2))
    needed = {"USERNAME": "me", "KMP_DUPLICATE_LIB_OK": "TRUE", "DYLD_FALLBACK_LIBRARY_PATH": "lib"}
    sides = "--python", light_python(), "--reader-path=new"
    assert "give --pass-env HOME" in check(team, *sides, status=1, API_KEY="x", **needed)
    variables = json.loads(seen.read_text())
    assert variables.items() >= needed.items()
    assert "API_KEY" not in variables
