"""What is installed is what the matrix and the lock say, whatever else uv was told."""

import json
import sys
from pathlib import Path

import pytest

from package_index import installed, needing, write_wheel

pytestmark = pytest.mark.mostly_integration

RIGHT = {"mylib": "1.0", "helper": "2.0"}
OVERRIDE = 'override-dependencies = ["mylib==1.2"]'


@pytest.mark.quick
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("pyproject.toml", f"[tool.uv]\n{OVERRIDE}"),
        ("pyproject.toml", '[tool.uv]\nconstraint-dependencies = ["helper<2"]'),
        ("pyproject.toml", "[tool.uv.pip]\nno-deps = true"),
        ("uv.toml", '[[dependency-metadata]]\nname = "mylib"\nversion = "1.0"'),
        ("../uv.toml", 'resolution = "lowest"'),
        ("../config/uv/uv.toml", '[pip]\ntarget = "elsewhere"'),
        ("../system/uv/uv.toml", 'exclude-newer = "2001-01-01"'),
    ],
)
def test_resolver_settings_in_a_file_are_ignored(user, name, text):
    needing(user, "mylib==1.0").write(name, text)
    user.crossload("run")
    assert installed(user) == RIGHT


@pytest.mark.parametrize(
    ("variable", "text"),
    [
        ("UV_OVERRIDE", "mylib==1.2"),
        ("UV_CONSTRAINT", "helper<2"),
        ("UV_EXCLUDE", "helper"),
        ("UV_CONFIG_FILE", 'resolution = "lowest"'),
    ],
)
def test_resolver_settings_in_a_variable_are_ignored(user, variable, text):
    path = needing(user, "mylib==1.0").write("settings.txt", text)
    user.crossload("run", **{variable: str(path)})
    assert installed(user) == RIGHT


@pytest.mark.parametrize("setting", ["variable", "file"])
def test_a_dated_lock_does_not_ask_the_index_of_cpu_builds(user, index, other_index, setting):
    index.add("torch", "1.0").details = {"upload-time": "2020-01-01T00:00:00Z"}
    user.variables["HTTPS_PROXY"] = other_index.url  # it refuses, so no request leaves the machine
    if setting == "file":
        user.write("uv.toml", 'torch-backend = "cpu"')
    else:
        user.variables["UV_TORCH_BACKEND"] = "cpu"
    needing(user, "torch", more="as-of = 2021-01-01").crossload("lock")
    assert user.read("matrix/locks/new.txt").endswith("\ntorch==1.0\n")


def test_a_local_project_cannot_redirect_its_dependencies(user, tmp_path):
    write_wheel(tmp_path / "fork", "helper", "9.0")
    text = """
    [project]
    name = "mine"
    version = "1"
    dependencies = ["helper"]

    [tool.uv.sources]
    helper = { path = "../fork/helper-9.0-py3-none-any.whl" }
    """
    user.write("pyproject.toml", text)
    needing(user, "..").crossload("lock")
    assert user.read("matrix/locks/new.txt").endswith("\nhelper==2.0\n")


@pytest.mark.quick
def test_no_command_writes_uvs_output_file(user):
    text = (
        '[project]\nname = "mylib"\nversion = "2"\n[tool.uv.pip]\noutput-file = "requirements.txt"'
    )
    user.write("pyproject.toml", text)
    user.write("requirements.txt", "mine\n")
    user.crossload("init", "--module", "mylib")
    assert "mylib==1.2" in user.read("matrix/matrix.toml")
    user.crossload("lock")
    assert user.read("requirements.txt") == "mine\n"
    assert not (user.folder / "matrix/requirements.txt").exists()


@pytest.mark.quick
def test_a_lock_that_was_written_under_an_override_is_rejected(user):
    needing(user, "mylib==1.0").write("pyproject.toml", f"[tool.uv]\n{OVERRIDE}")
    user.crossload("lock")
    lock = user.write(
        "matrix/locks/new.txt", user.read("matrix/locks/new.txt").replace("1.0", "1.2")
    )
    output = user.crossload("run", status=2)
    assert f"{lock.name}: it pins mylib 1.2, but the matrix asks for mylib==1.0" in output


def test_an_environment_that_was_built_under_an_override_is_rebuilt(user, index):
    needing(user, "mylib==1.0").crossload("run")
    (ready,) = Path(user.store).glob("environments/*/ready.json")
    user.uv("pip", "install", "-p", ready.parent, "--default-index", index.url, "mylib==1.2")
    state = json.loads(ready.read_text())
    ready.write_text(json.dumps({**state, "packages": {**RIGHT, "mylib": "1.2"}}))
    ready.with_name("files.json").unlink()
    user.crossload("run")
    assert installed(user) == RIGHT


def test_an_install_that_replaces_a_requested_version_fails(user):
    needing(user, "mylib==1.0", more='no-deps = ["mylib==1.2"]\nlock = false')
    assert "mylib" in user.crossload("run", status=2)


def test_a_requirement_for_another_python_is_not_missed(user):
    needing(user, 'mylib==1.0; python_version < "3.7"', "helper").crossload("run")
    assert installed(user) == {"helper": "2.0"}


@pytest.mark.parametrize("python", ["3.99", "{}.{}".format(*sys.version_info)])
def test_a_lock_is_the_same_whichever_pythons_are_installed(user, index, python):
    index.add("helper", "3.0", f"Requires-Python: >={python}.90")
    matrix = f'[[environment]]\nname = "new"\npython = "{python}"\npackages = ["helper"]'
    user.with_cases(matrix, sound="").crossload("lock", UV_PYTHON_DOWNLOADS="never")
    assert user.read("matrix/locks/new.txt").endswith("\nhelper==3.0\n")
