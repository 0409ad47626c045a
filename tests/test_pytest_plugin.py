from xml.etree import ElementTree

import pytest

from support import CHANGES_RATE, OLD_ONLY, ONE_ENVIRONMENT, TWO_ENVIRONMENTS

pytestmark = pytest.mark.mostly_integration

KNOWN = """
[[outcome]]
cells = "known"
verdict = "wrong"
cause = "fields differ: rate"
reason = "It forgets the rate."
"""


@pytest.fixture
def run(project):
    project.with_cases(TWO_ENVIRONMENTS, sound="", known=CHANGES_RATE, ancient=OLD_ONLY)
    project.write("matrix/expected.toml", KNOWN)
    project.write("pytest.ini", "[pytest]\ntestpaths = tests\n")
    project.write("tests/test_own.py", "def test_own(): pass")
    return lambda *arguments, **options: project.python("pytest", *arguments, **options)


@pytest.mark.quick
@pytest.mark.parametrize("arguments", [[], ["-n", "2"], ["tests"], ["."]])
def test_each_cell_is_a_test(run, project, arguments):
    assert "5 passed, 2 skipped, 3 xfailed" in run("--crossload", "--junitxml=out.xml", *arguments)
    names = {
        test.get("name") for test in ElementTree.parse(project.folder / "out.xml").iter("testcase")
    }
    assert {"sound/old/new/native", "test_own"} <= names


def test_selection(run):
    assert "1 passed, 9 deselected" in run("--crossload", "-k", "sound/old/new")
    assert "1 passed in" in run("--crossload", "matrix/matrix.toml::sound/old/new/native")
    assert "3 passed, 1 xfailed" in run("--crossload", "--crossload-env", "old")
    assert "Did you mean 'old'?" in run("--crossload", "--crossload-env", "odl", status=4)


def test_a_finding_fails_and_is_run_again_by_last_failed(run, project):
    project.write("matrix/expected.toml", "")
    output = run("--crossload", "-x", status=1)
    assert "1 failed" in output
    assert "rate came back as 0.2" in output
    run("--crossload", status=1)
    assert "3 failed" in (output := run("--crossload", "--lf", status=1))
    assert "passed" not in output


@pytest.mark.quick
@pytest.mark.parametrize(
    ("now", "words"), [("0.13}", "better than expected"), ('0.2, "weights": b""}', "another cause")]
)
def test_a_known_outcome_is_strict(run, project, now, words):
    project.edit("matrix/cases/models.py", "0.2}", now)
    output = run("--crossload", status=1)
    assert "3 failed" in output
    assert words in output


@pytest.mark.quick
@pytest.mark.parametrize("arguments", [[], ["-n", "2"]])
def test_judging_nothing_is_no_success(run, arguments):
    assert "every cell was skipped" in run(
        "--crossload", "-k", "ancient and new", *arguments, status=1
    )


def test_golden_models_in_this_interpreter_build_nothing(run, project, tmp_path):
    assert "has no golden models" in run("--crossload-golden", status=4)
    project.crossload("golden", "add", "old")
    project.crossload("golden", "remove", "ancient")
    project.write("matrix/matrix.toml", ONE_ENVIRONMENT.replace("3.", "3.9"))
    output = run("--crossload-golden", "-v", CROSSLOAD_STORE=str(tmp_path / "empty"))
    assert "sound/golden:old/current/native PASSED" in output
    assert "2 passed, 1 xfailed" in output
    assert not (tmp_path / "empty/environments").exists()


@pytest.mark.quick
def test_without_its_options_it_imports_and_changes_nothing(run, project):
    project.write("matrix/matrix.toml", "not a matrix")
    project.write(
        "tests/test_own.py",
        """
        import sys
        def test_own():
            ours = {name for name in sys.modules if "crossload" in name}
            assert ours == {"crossload", "crossload.pytest_plugin"}
        """,
    )
    assert "1 passed" in run(".")
    assert not (project.folder / ".crossload").exists()
