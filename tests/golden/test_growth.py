"""A case is free to grow, and that hides no change in its golden models."""

import json

import pytest

from crossload.storage import folder_digest
from support import ONE_ENVIRONMENT, TWO_ENVIRONMENTS, Project

MODEL = """
def build(self):
    return {"weights": b"123", "bias": b"4", "rate": 0.13, "depth": 3, "layers": {"a": b"56"}}
"""
BIAS = "def parameters(self, m): return {'weights': m['weights'], 'bias': m['bias']}\n"
LAYERS = "def parameters(self, m): return m['layers']\n"
LAYERS_AND_BIAS = "def parameters(self, m): return {**m['layers'], 'bias': m['bias']}\n"
DEPTH = "def fields(self, m): return {k: m[k] for k in ('rate', 'depth') if k in m}\n"
ANSWER = "def outputs(self, m, inputs): return {'y': m['depth'] * 2}\n"
ON_INPUTS = (
    "def inputs(self, m): return [1, 2]\n"
    "def outputs(self, m, inputs): return {'y': m['depth'] * 2, 'z': [*map(abs, inputs)]}\n"
)
TRAINS = "def resume(self, m): m['weights'] += b'!'\n"


def loads(**changes):
    """As a library would whose load has changed. None removes a key."""
    return (
        f"def load(self, path):\n    found = {{**super().load(path), **{changes}}}\n"
        "    return {key: value for key, value in found.items() if value is not None}\n"
    )


#: The case as it was, as it is, the verdict, and what the result must say was not checked.
CHANGES = {
    "adds_parameter": ("", BIAS, "exact", "parameter bias"),
    "drops_parameter": (BIAS, "", "exact", ""),
    "reorders": (BIAS, BIAS.replace("return {", "return {'bias': 0, "), "exact", ""),
    "adds_field": ("", DEPTH, "exact", "depth"),
    "drops_field": (DEPTH, "", "exact", ""),
    "adds_outputs": ("", ANSWER, "exact", "output y"),
    "drops_outputs": (ANSWER, "", "exact", ""),
    "adds_inputs": (ANSWER, ON_INPUTS, "exact", "output z"),
    "adds_resume": ("", TRAINS, "exact", "resumed training"),
    "drops_resume": (TRAINS, "", "exact", "resumed training"),
    "restates": ("", "def fields(self, m): return {'rate': str(m['rate'])}\n", "wrong", ""),
    "library_adds": (LAYERS, LAYERS_AND_BIAS + loads(layers={"a": b"56", "b": b"7"}), "wrong", ""),
    "library_adds_under_new_names": (
        LAYERS,
        "def parameters(self, m): return {'x.' + k: v for k, v in m['layers'].items()}\n"
        + loads(layers={"a": b"56", "b": b"7"}),
        "wrong",
        "",
    ),
    "library_loses": (LAYERS, LAYERS_AND_BIAS + loads(layers={}), "wrong", ""),
    "library_loses_dropped": (DEPTH, loads(depth=None), "wrong", ""),
    "library_changes_dropped": (BIAS, loads(bias=b"9"), "wrong", ""),
    "library_breaks_earlier_case": (BIAS, loads(bias=None), "wrong", ""),
    "library_breaks_new_output": ("", ANSWER + loads(depth=None), "wrong", ""),
    "library_changes_old_output": (ANSWER, ON_INPUTS + loads(depth=4), "wrong", ""),
    "library_renames": (
        "",
        "def parameters(self, m): return {'kernel': m.get('kernel', b'000')}\n",
        "wrong",
        "",
    ),
}


def with_bodies(project, side):
    return project.with_cases(**{name: MODEL + row[side] for name, row in CHANGES.items()})


@pytest.fixture(scope="module")
def grown(tmp_path_factory, store):
    project = Project(tmp_path_factory.mktemp("grown"), store)
    with_bodies(project, 0).crossload("golden", "add", "new")
    project.output = with_bodies(project, 1).crossload("run", "-k", "*/golden:*", status=1)
    return project


@pytest.mark.parametrize("name", CHANGES)
def test_a_change_in_the_case_is_told_from_one_in_the_model(grown, name):
    cell, (_, _, verdict, unchecked) = grown.cells()[f"{name}/golden:new/new/native"], CHANGES[name]
    assert cell["verdict"] == verdict, cell["summary"]
    assert not unchecked or unchecked in [item["what"] for item in cell["unchecked"]]
    assert not name.startswith("adds") or cell["is_outgrown"]
    assert not (name.startswith("drops") and cell.get("is_outgrown"))


def test_only_the_librarys_parameter_is_reported_and_the_run_says_what_to_do(grown):
    differences = grown.cells()["library_adds/golden:new/new/native"]["differences"]
    assert [(d["name"], d["detail"]) for d in differences] == [("b", "it was added")]
    assert "NOT CHECKED: what was added to adds_field, adds_inputs" in grown.output
    assert "Run `crossload golden refresh new`" in grown.output


def saved_files(project):
    return {p.parent.name: folder_digest(p) for p in project.folder.glob("golden_models/*/*/files")}


def test_refresh_records_what_is_new_and_blesses_no_loss(grown, project):
    project.copy(grown.folder, "")
    before = saved_files(project)
    output = project.crossload("golden", "refresh", status=1)
    assert "restates: the case now differs in rate" in output
    assert "library_loses: it does not load as it was saved" in output
    assert saved_files(project) == before
    project.crossload("run", "-k", "*/golden:*", status=1)
    cells = {cell["case"]: cell for cell in project.cells().values()}
    assert {name for name, cell in cells.items() if cell["verdict"] != "exact"} == {
        "library_adds",
        "library_adds_under_new_names",
        "library_loses",
        "library_breaks_new_output",
        "library_changes_old_output",
    }
    assert cells["adds_parameter"]["checked"]["parameters"] == 2
    assert cells["adds_inputs"]["checked"]["outputs"] == 2
    assert cells["adds_resume"]["checked"]["resumed"]
    assert not any(cell.get("is_outgrown") for cell in cells.values() if cell["verdict"] == "exact")


@pytest.mark.integration
def test_refresh_builds_the_recorded_environment_when_the_matrix_has_moved_on(project):
    project.with_cases(TWO_ENVIRONMENTS, sound="", other="").crossload("golden", "add", "old")
    version = "__import__('importlib.metadata').metadata.version('iniconfig')"
    body = f"def outputs(self, model, inputs): return {{'version': {version}}}"
    project.with_cases(TWO_ENVIRONMENTS.replace("1.1.1", "2.1.0"), sound=body, other="")
    assert "1 model refreshed, 1 up to date" in project.crossload("golden", "refresh", "old")
    recorded = (project.folder / "golden_models/old/sound/tensors.bin").read_bytes()
    assert "1.1.1".encode("utf-32-le") in recorded
    before = folder_digest(project.folder / "golden_models")
    assert "0 models refreshed, 2 up to date" in project.crossload("golden", "refresh")
    assert folder_digest(project.folder / "golden_models") == before
    project.crossload("golden", "verify")
    assert "Did you mean 'old'?" in project.crossload("golden", "refresh", "olde", status=2)


@pytest.mark.integration
def test_a_model_whose_case_was_not_kept_needs_a_refresh(project):
    lossy = MODEL + DEPTH + loads(depth=None)
    project.with_cases(grows=MODEL + DEPTH, lossy=lossy).crossload("golden", "add", "new")
    manifest = json.loads(project.read("golden_models/new/manifest.json"))
    for model in manifest["cases"].values():
        (project.folder / "golden_models/new" / model.pop("description")["sources"]).unlink(True)
    project.write("golden_models/new/manifest.json", json.dumps({**manifest, "format": 1}))
    project.with_cases(grows=MODEL + BIAS, lossy=lossy)
    assert "run `crossload golden refresh new`" in project.crossload("run", status=1)
    assert "1 model refreshed, 1 left as before" in project.crossload("golden", "refresh", status=1)
    project.crossload("run", "-k", "*/golden:*", status=1)
    assert [*project.verdicts().values()] == ["exact", "wrong"]


@pytest.mark.integration
def test_the_earlier_case_has_its_own_helpers_and_todays_model_classes(project):
    case = """
    import pickle

    import helpers
    from crossload import Case


    class Layer:
        def __init__(self):
            self.weights, self.bias = b"12", b"3"


    class Net(Case):
        name = "net"
        variants = {"deep": {"depth": 2}}

        def build(self):
            return [Layer() for _ in range(self.depth)]

        def save(self, model, path):
            path.write_bytes(pickle.dumps(model))

        def load(self, path):
            return pickle.loads(path.read_bytes())

        def parameters(self, model):
            layers = [layer for layer in model[: self.depth] if isinstance(layer, Layer)]
            return {f"{n}.{a}": vars(x)[a] for n, x in enumerate(layers) for a in helpers.NAMES}
    """
    project.write("matrix/matrix.toml", ONE_ENVIRONMENT)
    project.write("matrix/cases/net.py", case)
    project.write("matrix/cases/helpers.py", "NAMES = ['weights']")
    project.crossload("golden", "add", "new")
    project.write("matrix/cases/helpers.py", "NAMES = ['weights', 'bias']")
    for _ in ("run", "cached"):
        assert "NOT CHECKED: what was added to net_deep" in project.crossload("run")
    (kept,) = project.folder.glob("golden_models/new/cases@*.json")
    kept.write_text(kept.read_text().replace("['weights']", "[]"))
    assert f"{kept.name}: has changed" in project.crossload("golden", "verify", status=1)
    assert f"{kept.name}: has changed" in project.crossload("run", status=2)
