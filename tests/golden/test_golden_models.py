import json
import os
import shutil

import pytest

from crossload.storage import folder_digest
from support import (
    CHANGES_RATE,
    LIBRARY,
    LIBRARY_CASE,
    NEW_ONLY,
    ONE_ENVIRONMENT,
    PYTHON,
    TWO_ENVIRONMENTS,
    Project,
    publish,
)

pytestmark = pytest.mark.mostly_integration

MODEL = "golden_models/old/sound/files/model"
WITH_LINES = "def build(self): return {**super().build(), 'note': 'a\\nb\\r\\nc'}"


@pytest.fixture(scope="module")
def original(tmp_path_factory, store):
    project = Project(tmp_path_factory.mktemp("golden"), store)
    project.with_cases(TWO_ENVIRONMENTS, sound=WITH_LINES, other="", recent=NEW_ONLY)
    assert "2 models added, 1 not applicable" in project.crossload("golden", "add", "old")
    return project


@pytest.fixture
def golden(original, project):
    project.copy(original.folder, "")
    return project


@pytest.mark.quick
def test_the_manifest_says_what_wrote_each_file(golden):
    manifest = json.loads(golden.read("golden_models/old/manifest.json"))
    assert manifest["format"] == 2
    assert manifest["provenance"][0]["python"].startswith(f"{PYTHON}.")
    assert manifest["provenance"][0]["packages"] == {"iniconfig": "1.1.1"}
    assert set(manifest["cases"]["sound"]["files"]) == {
        "files/model",
        "snapshot.json",
        "tensors.bin",
    }
    assert "2 golden models" in golden.crossload("golden", "verify")
    assert f"Python {PYTHON}." in golden.crossload("golden", "list")


@pytest.mark.quick
def test_they_load_without_the_environment_that_wrote_them(golden):
    golden.write("matrix/matrix.toml", f'{ONE_ENVIRONMENT}no-deps = ["iniconfig==2.0.0"]')
    golden.crossload("run")
    assert golden.verdicts()["sound/golden:old/new/native"] == "exact"
    golden.with_cases(sound=CHANGES_RATE).crossload("run", "-k", "*/golden:*", status=1)
    assert golden.verdicts() == {"sound/golden:old/new/native": "wrong"}


@pytest.mark.quick
def test_a_model_whose_case_is_gone_is_not_passed_over_in_silence(golden):
    assert "NOT LOADED, as no case has their name: other" in golden.with_cases(sound="").crossload(
        "run", status=1
    )


@pytest.mark.quick
def test_adding_again_fills_in_and_replaces_nothing(golden):
    before = folder_digest(golden.folder / "golden_models/old/sound")
    golden.with_cases(TWO_ENVIRONMENTS, sound="", other="", third="")
    assert "1 model added, 2 already there" in golden.crossload("golden", "add", "old")
    assert folder_digest(golden.folder / "golden_models/old/sound") == before
    assert "1 replaced" in golden.crossload("golden", "add", "old", "--replace", "-k", "sound")
    assert folder_digest(golden.folder / "golden_models/old/sound") != before
    assert "3 golden models" in golden.crossload("golden", "verify")


@pytest.mark.quick
def test_a_failing_case_adds_nothing(golden):
    before = folder_digest(golden.folder / "golden_models")
    golden.with_cases(TWO_ENVIRONMENTS, third="", fails="def build(self): raise ValueError('no')")
    assert "Nothing was added" in golden.crossload("golden", "add", "old", status=2)
    assert folder_digest(golden.folder / "golden_models") == before


def test_an_add_that_died_between_its_two_renames_loses_nothing(golden):
    root = golden.folder / "golden_models"
    (root / ".staging").mkdir()
    (root / "old").rename(root / ".staging/old.old")
    assert "2 golden models" in golden.crossload("golden", "verify")
    golden.crossload("golden", "add", "new")
    assert (root / "old/manifest.json").exists()


def rewrite(change):
    return lambda path: path.write_bytes(change(path.read_bytes()))


DAMAGE = {
    "has changed": (MODEL, rewrite(lambda data: data.replace(b"\x02\x03", b"\x02\x04"))),
    "is missing": (MODEL, os.remove),
    "is truncated": (MODEL, rewrite(lambda data: data[:20])),
    "is a Git LFS pointer": (
        MODEL,
        rewrite(lambda _: b"version https://git-lfs.github.com/spec/v1\n"),
    ),
    "has converted line ends": (
        MODEL,
        rewrite(lambda d: d.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")),
    ),
    "has converted": (
        "golden_models/old/sound/snapshot.json",
        rewrite(lambda d: d.replace(b"\n", b"\r\n")),
    ),
    "is not listed": (f"{MODEL}.bak", lambda path: path.touch()),
}


@pytest.mark.quick
@pytest.mark.parametrize("words", DAMAGE)
def test_damage_is_named_and_the_file_is_never_loaded(golden, words, tmp_path):
    golden.crossload("run", "-k", "*/golden:*")
    name, damage = DAMAGE[words]
    damage(golden.folder / name)
    assert f"{name}: {words}" in golden.crossload("golden", "verify", status=1)
    tells = f"def load(self, path): open({str(tmp_path / 'loaded')!r}, 'w')"
    golden.with_cases(TWO_ENVIRONMENTS, sound=tells, other="")
    assert f"{name}: {words}" in golden.crossload("run", "-k", "*/golden:*", status=2)
    assert not (tmp_path / "loaded").exists()
    assert golden.verdicts()["other/golden:old/new/native"] == "exact"


def test_a_lost_folder_a_stray_one_and_a_damaged_manifest(golden):
    (golden.folder / "golden_models/old/other").rename(golden.folder / "golden_models/old/stray")
    output = golden.crossload("golden", "verify", status=1)
    assert "old/other/snapshot.json: is missing" in output
    assert "old/stray: is not listed" in output
    golden.write("golden_models/old/manifest.json", "{")
    assert "manifest.json: is damaged" in golden.crossload("golden", "verify", status=1)
    assert "manifest.json: is damaged" in golden.crossload("run", status=2)
    shutil.rmtree(golden.folder / "golden_models")
    assert "has no golden models" in golden.crossload("golden", "verify", status=2)


def test_they_survive_a_checkout_that_converts_line_ends(golden, tmp_path, store):
    golden.write(".gitignore", "*.bin\nfiles/\n")
    for command in (["init"], ["add", "."], ["commit", "-m", "Add"]):
        golden.git(*command)
    golden.git("clone", "--config", "core.autocrlf=true", ".", tmp_path / "clone")
    clone = Project(tmp_path / "clone", store)
    assert b"\r\n" in (clone.folder / "matrix/matrix.toml").read_bytes()
    clone.crossload("golden", "verify")
    clone.crossload("run")


def test_the_matrix_can_name_another_folder(project):
    project.with_cases(f'golden-models = "../tests/saved"\n{ONE_ENVIRONMENT}', sound="")
    project.crossload("golden", "add", "new")
    assert (project.folder / "tests/saved/new/manifest.json").exists()
    assert "sound/golden:new/new/native" in project.crossload("list")


def test_pickled_code_names_no_folder_of_this_machine(project):
    body = """
    def build(self):
        theirs = __import__("collections").namedtuple("Pair", "x")._make
        return {**super().build(), "own": lambda: 1, "theirs": theirs}
    def save(self, model, path):
        path.write_bytes(__import__("cloudpickle").dumps(model))
    """
    project.with_cases(f'{ONE_ENVIRONMENT}packages = ["cloudpickle==3.1.1"]', sound=body)
    project.crossload("golden", "add", "new")
    data = (project.folder / "golden_models/new/sound/files/model").read_bytes()
    assert b"models.py" in data
    assert os.fsencode(project.folder) not in data
    project.crossload("run")


@pytest.mark.quick
def test_a_path_inside_a_model_is_refused(project):
    body = """
    source = __file__
    def save(self, model, path):
        import base64, json, zipfile
        data = json.dumps({"x": base64.b64encode(self.source.encode()).decode()})
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("data", data)
    """
    project.with_cases(leaks=body)
    assert "private to this machine" in project.crossload("golden", "add", "new", status=2)
    assert not (project.folder / "golden_models").exists()
    project.crossload("golden", "add", "new", "--keep-paths")


def test_a_release_is_one_step(project):
    for version in ("1.0.0", "1.1.0", "1.1.1"):
        publish(project, version)
    entry = '[[environment]]\nname = "{}"\npython = "{}"\npackages = ["{}"]\n'
    first, tree = (
        entry.format("toy_1.0", PYTHON, f"{LIBRARY}==1.0.0"),
        entry.format("dev", PYTHON, ".."),
    )
    project.write("matrix/matrix.toml", f"{first}\n# The tree.\n{tree}")
    project.write("matrix/cases/line.py", LIBRARY_CASE)
    for version, name in (("1.1.0", "toy_1.1"), ("1.1.1", "toy_1.1.1"), ("1.1.0", "toy_1.1")):
        assert f"golden_models/{name}:" in project.crossload(
            "golden", "add", "--release", f"{LIBRARY}=={version}"
        )
        assert f"{LIBRARY}=={version}" in project.read(f"matrix/locks/{name}.txt")
    added = [
        entry.format(f"toy_{n}", PYTHON, f"{LIBRARY}=={v}")
        for n, v in (("1.1", "1.1.0"), ("1.1.1", "1.1.1"))
    ]
    matrix = "\n".join([first, *added, f"# The tree.\n{tree}"])
    assert project.read("matrix/matrix.toml") == matrix

    assert "The matrix is unchanged" in project.crossload(
        "golden", "add", "--release", f"{LIBRARY}==9", status=2
    )
    assert "does not name an exact version" in project.crossload(
        "golden", "add", "--release", LIBRARY, status=2
    )
    assert project.read("matrix/matrix.toml") == matrix
    assert f"golden_models/{LIBRARY}_1.1.1:" in project.crossload("golden", "add", "dev")
    project.crossload("run")
    assert f"line/golden:{LIBRARY}_1.1.1/dev/native" in project.cells()
    assert f"line/golden:{LIBRARY}_1.1.1/toy_1.0/native" not in project.cells()
