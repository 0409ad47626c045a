"""crossload's plugins beside older releases of tox and pytest, as PyPI has them."""

import functools
import sys

import pytest

from support import CHANGES_RATE, ONE_ENVIRONMENT, Project

pytestmark = pytest.mark.integration

OWN_CHECKS = (
    "[tox]\nenvlist = own\nskipsdist = true\n[testenv]\ncommands = python -c 'print(6*7)'\n"
)
TWO_READERS = ONE_ENVIRONMENT.replace('"new"', '"first"') + ONE_ENVIRONMENT


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    @functools.cache
    def installed(requirement):
        folder = tmp_path_factory.mktemp("release")
        options = ["--compile-bytecode", "--python", sys.executable, "--target", folder]
        Project(folder, None).uv("pip", "install", *options, requirement)
        return str(folder)

    return installed


def tox_of(project, folder):
    return lambda *arguments, **more: project.python("tox", *arguments, PYTHONPATH=folder, **more)


@pytest.mark.parametrize("version", ["3.28.0", "4.0.0", "4.23.2", "4.29.0", "4.58.0"])
def test_a_project_that_does_not_use_crossload_is_left_alone(project, release, version):
    project.write("tox.ini", OWN_CHECKS)
    project.write("matrix/matrix.toml", "rows = 3  # of another tool")
    tox = tox_of(project, release(f"tox=={version}"))
    assert tox("--version").startswith(version)
    assert "42" in tox().split()


@pytest.mark.parametrize("version", ["3.28.0", "4.0.0", "4.28.4"])
def test_a_tox_that_is_too_old_refuses_only_the_matrix(project, release, version):
    project.with_cases(sound="").write("tox.ini", OWN_CHECKS)
    tox = tox_of(project, release(f"tox=={version}"))
    assert "42" in tox("-e", "own").split()
    assert tox("-l").split() == ["own"]
    by_label = [] if version.startswith("3") else [["-m", "default"], ["p"]]
    for arguments in ([], ["-e", "own,new"], ["-e", "golden"], *by_label):
        process = project.start(
            sys.executable, "-m", "tox", *arguments, PYTHONPATH=release(f"tox=={version}")
        )
        output = process.communicate()[0]
        assert process.returncode != 0
        assert f"needs tox 4.29 or later to run this matrix, but this is tox {version}" in output
        assert "Traceback" not in output


@pytest.mark.parametrize("version", ["4.29.0", "4.58.0"])
def test_the_oldest_supported_tox_runs_the_matrix(project, release, version):
    project.with_cases(TWO_READERS, sound="").write("tox.ini", "[tox]\nrequires = crossload\n")
    tox = tox_of(project, release(f"tox=={version}"))
    for arguments in ([], ["-p"], ["-m", "default", "-r"]):
        assert "3 cells: 3 exact" in tox(*arguments)
    assert tox().count("-m crossload run") == 1
    assert "2 cells: 2 exact" in tox("-e", "new")
    assert "environments" in tox("exec", "-e", "new", "--", "python", "-m", "site")
    project.with_cases(TWO_READERS, changes=CHANGES_RATE)
    assert "new: FAIL" in tox(status=None)


@pytest.mark.parametrize(
    ("version", "status", "words"),
    [("6.2.5", 4, "needs pytest 7 or later"), ("7.0.0", 0, "2 passed")],
)
def test_an_old_pytest(project, release, version, status, words):
    project.with_cases(sound="").write("test_own.py", "def test_own(): pass")
    # The other plugins that are installed here need a later pytest.
    variables = {"PYTHONPATH": release(f"pytest=={version}"), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    run = functools.partial(project.python, "pytest", "-p", "crossload.pytest_plugin", **variables)
    assert f"pytest-{version}" in run()
    assert words in run("--crossload", status=status)
