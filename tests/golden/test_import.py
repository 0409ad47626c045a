"""`golden import`: existing fixtures as golden models."""

import json
import pickle

import pytest

from crossload.storage import folder_digest
from support import CHANGES_RATE, TWO_ENVIRONMENTS

pytestmark = pytest.mark.mostly_integration

BUILT = {"weights": b"\x01\x02\x03", "rate": 0.13}
OTHER = {"weights": b"\x07", "rate": 0.5}
IN_A_FOLDER = """
def save(self, model, path):
    path.mkdir()
    super().save(model, path / "state")
def load(self, path):
    return super().load(path / "state")
"""
WITH_A_SIDE_FILE = """
def save(self, model, path):
    super().save({"rate": model["rate"]}, path)
    path.with_name(path.name + ".data").write_bytes(model["weights"])
def load(self, path):
    return {**super().load(path), "weights": path.with_name(path.name + ".data").read_bytes()}
"""


def fixture(project, name, value=BUILT):
    path = project.write(name, "")
    path.write_bytes(value if isinstance(value, bytes) else pickle.dumps(value, 0))
    return path


def imports(project, source, *options, name="legacy", case="sound", status=0):
    options += ("--case", case) if case else ()
    return project.crossload("golden", "import", source, "--as", name, *options, status=status)


def golden_verdicts(project, status=0):
    project.crossload("run", "-k", "*/golden:*", status=status)
    return {key.removesuffix("/native"): value for key, value in project.verdicts().items()}


@pytest.mark.quick
def test_a_file_is_kept_as_it_is_with_no_invented_provenance(project):
    path = fixture(project.with_cases(sound=""), "old model.pkl")
    assert "the reference is the case's build() in new" in imports(project, path)
    kept = project.folder / "golden_models/legacy/sound/files" / path.name
    assert kept.read_bytes() == path.read_bytes()
    manifest = json.loads(project.read("golden_models/legacy/manifest.json"))
    model = manifest["cases"]["sound"]
    assert not any(manifest["provenance"][model["provenance"]].values())
    assert model["description"]["reference"] == "build"
    assert manifest["provenance"][model["description"]["provenance"]]["python"]
    assert golden_verdicts(project) == {"sound/golden:legacy/new": "exact"}
    assert "a model that the case built in new" in str(project.cells())
    project.with_cases(sound=CHANGES_RATE)
    assert golden_verdicts(project, 1) == {"sound/golden:legacy/new": "wrong"}


def test_another_model_needs_an_environment_as_its_reference(project):
    path = fixture(project.with_cases(TWO_ENVIRONMENTS, sound=""), "other.pkl", OTHER)
    assert "wrong in new: parameter weights" in imports(project, path)
    assert "already has a model of sound" in imports(project, path, status=2)
    known = ["--python", "2.7", "--package", "Ini_Config==1.0", "--date", "2015-03-01"]
    imports(project, path, "--reference", "old", "--replace", "--oldest-reader", "new", *known)
    listed = project.crossload("golden", "list")
    assert "imported, ini-config 1.0, Python 2.7, 2015-03-01; reference: load in old" in listed
    assert golden_verdicts(project) == {"sound/golden:legacy/new": "exact"}

    project.with_cases(TWO_ENVIRONMENTS, sound="def outputs(self, m, i): return {'y': m['rate']}")
    project.crossload("golden", "refresh")
    assert golden_verdicts(project) == {"sound/golden:legacy/new": "exact"}
    assert project.cells()["sound/golden:legacy/new/native"]["checked"]["outputs"] == 1
    assert listed.partition("MB")[2] == project.crossload("golden", "list").partition("MB")[2]


def test_a_refresh_from_build_must_still_build_that_model(project):
    imports(project, fixture(project.with_cases(sound=""), "a.pkl"))
    project.with_cases(sound="def outputs(self, m, i): return {'y': m['rate']}")
    assert "1 model refreshed" in project.crossload("golden", "refresh")
    project.with_cases(sound=f"def build(self): return {OTHER}")
    assert "no longer makes the model" in project.crossload("golden", "refresh", status=1)


def test_each_file_of_a_folder_is_a_writer_and_takes_its_side_files(project):
    project.with_cases(sound=WITH_A_SIDE_FILE)
    for name in ("1.0/a.pkl", "1.1/a b.pkl", "skipped.pkl"):
        fixture(project, f"data/{name}", {"rate": 0.13})
        fixture(project, f"data/{name}.data", BUILT["weights"])
    fixture(project, "data/1.0/a.pkl_01.npy")
    project.write("data/README.md", "Old models")
    output = imports(project, "data", "-k", "!skipped*")
    assert "2 models imported" in output
    assert "Not imported: README.md" in output
    assert (project.folder / "golden_models/legacy_1.0_a.pkl/sound/files/a.pkl_01.npy").exists()
    assert golden_verdicts(project) == {
        "sound/golden:legacy_1.0_a.pkl/new": "exact",
        "sound/golden:legacy_1.1_a_b.pkl/new": "exact",
    }
    project.crossload("golden", "verify")


def test_models_that_are_folders_and_files_named_after_their_cases(project):
    project.with_cases(sound="", boxed=IN_A_FOLDER)
    for name in ("many/one/state", "many/two/state", "v1/boxed/state", "v1/sound.pkl", "v1/x.pkl"):
        fixture(project, name)
    imports(project, "many/one", name="single", case="boxed")
    imports(project, "many", name="many", case="boxed")
    assert "Not imported: x.pkl" in imports(project, "v1", name="v1", case=None)
    writers = ["boxed/golden:single", "boxed/golden:many_one", "boxed/golden:many_two"]
    writers += ["boxed/golden:v1", "sound/golden:v1"]
    assert golden_verdicts(project) == {f"{writer}/new": "exact" for writer in writers}


def test_bad_input_imports_nothing(project):
    project.with_cases(sound="").crossload("golden", "add", "new")
    before = folder_digest(project.folder / "golden_models")
    fixture(project, "data/good.pkl")
    fixture(project, "data/torn.pkl", pickle.dumps(BUILT)[:9])
    fixture(project, "empty.pkl", b"")
    fixture(project, "pointer.pkl", b"version https://git-lfs.github.com/spec/v1\n")
    fixture(project, "private.pkl", {**BUILT, "path": str(project.folder)})
    for source, options, more, words in (
        ("data", ["--reference", "new"], {}, "torn.pkl: fails at the load stage in new"),
        ("data", ["-k", "*.zip"], {}, "has no file to import"),
        ("empty.pkl", [], {}, "empty.pkl: is empty"),
        ("pointer.pkl", [], {}, "is a Git LFS pointer"),
        ("private.pkl", [], {}, "private to this machine"),
        (".", [], {}, "holds the golden models themselves"),
        ("data/good.pkl", [], {"case": "sond"}, "Did you mean 'sound'?"),
        ("data/good.pkl", [], {"name": "../out"}, "cannot be the name"),
        ("data/good.pkl", [], {"name": "new"}, "is for the models that `golden add` saves"),
        ("data/good.pkl", ["--package", "lib>=1"], {}, "does not name an exact version"),
    ):
        assert words in imports(project, source, *options, **more, status=2)
    assert folder_digest(project.folder / "golden_models") == before
