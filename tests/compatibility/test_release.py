"""What release 0.1.0 stored still opens, and programs written against it still work.

That release wrote the lock, expected.toml, golden models and JSON files in `release_0.1.0`.
Never regenerate them.
"""

import json
from pathlib import Path

import pytest

from support import golden_file

HERE = Path(__file__).parent
RELEASE = HERE / "release_0.1.0"
WRONG = "changes/golden:old/old/native"


def stored(name):
    return json.loads((RELEASE / name).read_text(encoding="utf-8"))


def keys_of(value, path=""):
    if isinstance(value, dict):
        return {
            k for key in value for k in {f"{path}/{key}", *keys_of(value[key], f"{path}/{key}")}
        }
    return {k for item in value for k in keys_of(item, path)} if isinstance(value, list) else set()


@pytest.fixture
def old(project):
    project.copy(RELEASE, ".")
    return project


@pytest.mark.integration
def test_a_project_still_passes_and_is_not_rewritten(old):
    old.crossload("golden", "verify")
    old.crossload("run")
    old.crossload("run")  # the stored results came from the cache too
    assert old.verdicts().items() >= old.verdicts("results.json").items()
    assert keys_of(stored("results.json")) - keys_of(old.results()) == set()
    assert "The loader resets the rate." in old.crossload("show", WRONG)
    old.crossload("report", ".crossload/results.json", "--against", "results.json")
    for path in filter(Path.is_file, RELEASE.rglob("*")):
        assert (old.folder / path.relative_to(RELEASE)).read_bytes() == path.read_bytes()


@pytest.mark.integration
def test_an_old_snapshot_still_catches_a_change(old):
    old.edit("matrix/cases/models.py", "[::-1]", "[1:]")
    old.crossload("run", "-k", "sound", status=1)
    assert old.verdicts()["sound/golden:old/old/native"] == "wrong"


def test_old_results_still_open(old):
    old.write(".crossload/results.json", old.read("results.json"))
    assert "0.13" in old.crossload("show", WRONG)
    old.crossload("report", "results.json", "--html", "page.html", "--markdown", "page.md")
    assert WRONG.partition("/")[0] in old.read("page.html")
    assert "exact" in old.read("page.md")


@pytest.mark.integration
def test_the_json_of_inspect_and_why_keeps_its_keys(old):
    now = json.loads(old.crossload("inspect", "--json", golden_file("sb3_1.2/ppo")))
    assert keys_of(stored("inspect.json")) - keys_of(now) == set()
    old.crossload("why", "changes/old/old", "--json", "now.json", status=None)
    assert keys_of(stored("why.json")) - keys_of(old.results("now.json")) == set()


def test_toxs_environments_and_setting_are_kept(old):
    (old.folder / "matrix").rename(old.folder / "other")
    old.write("tox.ini", "[tox]\ncrossload_matrix = other/matrix.toml\n")
    assert set(old.python("tox", "list", "--no-desc").split()) >= {"old", "grid", "golden"}
