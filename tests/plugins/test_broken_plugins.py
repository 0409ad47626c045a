"""A broken plugin warns, the others work, and what it was needed for does not pass."""

import pytest

pytestmark = pytest.mark.mostly_integration

BROKEN = {
    "on import": "raise RuntimeError('broken')",
    "by exiting": "raise SystemExit(0)",
    "by being no Library": "Plugin = dict",
    "in identify": "Plugin.identify = lambda self, file: 1 / 0",
    "by a wrong answer": "Plugin.identify = lambda self, file: True",
    "in read_path": "Plugin.read_path = lambda self, path: 1 / 0",
}


def break_plugin(project, statement):
    path = "site/toy_plugin/__init__.py"
    project.write(path, f"{project.read(path)}\n{statement}\n")


@pytest.mark.quick
@pytest.mark.parametrize("how", BROKEN)
def test_the_other_plugins_work(plugged, how):
    plugged.write(
        "site/broken.py",
        f"from crossload.plugin import Library\nclass Plugin(Library): pass\n{BROKEN[how]}\n",
    )
    plugged.install("broken", "broken:Plugin")
    plugged.save("line.pkl")
    assert plugged.judge("check", "line.pkl", "-e", "old")["line.pkl"]["verdict"] == "exact"
    assert plugged.output.count("warning: The plugin 'broken'") == 1
    assert "Traceback" not in plugged.output


@pytest.mark.parametrize(
    "statement",
    [BROKEN["on import"], BROKEN["in identify"], "Plugin.model_members = lambda self, path: 1 / 0"],
)
def test_its_own_models_do_not_drop_out_of_a_folder(plugged, statement):
    break_plugin(plugged, statement)
    plugged.save("models/folder")
    plugged.save("models/line.pkl")
    cells = plugged.judge("check", "models", "-e", "old", status=None)
    assert "FAILED" in plugged.output
    assert any(name.startswith("folder") and cell["finding"] for name, cell in cells.items())
    assert "warning: The plugin 'toy'" in plugged.output


@pytest.mark.parametrize(
    "statement",
    [
        "import sys\nif 'click' not in sys.modules: raise RuntimeError('broken')",
        "Plugin.normalize = lambda self, value: 1 / 0",
        "Plugin.output_labels = lambda self, output: 1 / 0",
        "Plugin.seed = lambda self, seed: __import__('os')._exit(0)",
    ],
)
def test_a_failure_in_the_worker_never_passes(plugged, statement):
    break_plugin(plugged, statement)
    plugged.save("line.pkl", "toy.Line(1.7, [toy.Handle('a')])")
    cells = plugged.judge("check", "line.pkl", "-e", "old", status=None)
    assert cells["line.pkl"]["verdict"] not in ("exact", "degraded", "skipped")
    plugged.with_cases(plugged.read("matrix/matrix.toml"), sound="")
    assert "FAILED" in plugged.crossload("run", "-e", "old", status=None)
    assert plugged.verdicts() == {"line/old/old/native": "error", "sound/old/old/native": "exact"}


def test_a_failed_warm_up_shows_under_verbose(plugged):
    plugged.edit_plugin(
        "    def save(", "    @classmethod\n    def warm_up(cls):\n        1 / 0\n\n    def save("
    )
    assert "ZeroDivisionError" not in plugged.crossload("run", "-e", "old")
    output = plugged.crossload("run", "-e", "old", "--no-cache", "--verbose")
    assert "warming up" in output
    assert "ZeroDivisionError" in output


@pytest.mark.quick
def test_a_mistake_in_its_known_causes_only_warns(plugged):
    plugged.write("site/toy_plugin/causes.toml", "[[cause\n")
    plugged.save("line.pkl")
    assert plugged.judge("check", "line.pkl", "-e", "old")["line.pkl"]["verdict"] == "exact"
    assert plugged.output.count("warning: The plugin 'toy'") == 1
    assert "causes.toml" in plugged.output
