"""What each release stored still opens, and its commands and names still work.

Each `release_COMMIT` folder was written by that commit. Never regenerate one.
"""

import json
import re
from pathlib import Path

import click
import pytest

import crossload.cli
from support import Project, golden_file

HERE = Path(__file__).parent
RELEASE = HERE / "release_9bf794e"
SECOND = HERE / "release_58ba1bb"
WRONG = "changes/golden:old/old/native"
SPOILERS = """
def spoilt_load(path, **options):
    model = torch.load(path, **options)
    (model["net"] if isinstance(model, dict) else model).eval()
    return model


class Derived(SklearnCase):
    def load(self, path):
        model = super().load(path)
        model.fit_intercept = False
        return model
"""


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


def flags_of(command, path):
    yield path
    for option in (one for one in command.params if isinstance(one, click.Option)):
        value = "" if option.is_flag else " VALUE"
        yield from (f"{path} {name}{value}" for name in (*option.opts, *option.secondary_opts))
    for name, inner in getattr(command, "commands", {}).items():
        yield from flags_of(inner, f"{path} {name}")


def test_the_flags_of_the_first_release_are_kept(project):
    now = set(flags_of(crossload.cli.commands, "crossload"))
    now.update(f"pytest {word}" for word in re.split(r"[^\w-]", project.python("pytest", "--help")))
    assert set(stored("flags.json")) - now == set()


@pytest.mark.integration
def test_a_project_of_the_second_release_still_passes_and_is_not_rewritten(tmp_path):
    project = Project(tmp_path, store=None)
    project.copy(SECOND, ".")
    project.crossload("golden", "verify")
    project.crossload("run")
    assert project.verdicts().items() >= project.verdicts("results.json").items()
    project.crossload("report", ".crossload/results.json", "--against", "results.json")
    for path in filter(Path.is_file, SECOND.rglob("*")):
        assert (project.folder / path.relative_to(SECOND)).read_bytes() == path.read_bytes()

    # Its snapshots still catch a change, in each adapter.
    project.edit("matrix/cases/models.py", "return torch.load(", "return spoilt_load(")
    project.edit("matrix/cases/models.py", "\nclass Derived(SklearnCase):", SPOILERS)
    project.crossload("run", "-k", "{derived,given,layer,training}/golden:*", status=1)
    native = {name: v for name, v in project.verdicts().items() if name.endswith("/native")}
    assert list(native.values()) == ["wrong"] * 4
