"""Folders of transformers 4.15, in the newest transformers and torch."""

import shutil

import pytest

import crossload
from support import Project, real_python, run_script

pytestmark = pytest.mark.integration


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("transformers"), store=None)
    run_script(project, "transformers_4.15", "save_transformers.py")
    return project


def judge(project, command, *arguments):
    environments = ("--from-python", real_python("transformers_4.15"))
    environments += ("--python", real_python("transformers_5.27"))
    project.crossload(command, *arguments, *environments, "--json", "out.json", status=None)
    return {cell["case"]: cell for cell in project.cells("out.json").values()}


@pytest.fixture(scope="module")
def migrated(project):
    return judge(project, "migrate", "models", "-o", "copies", "--exclude", "remote")


@pytest.fixture(scope="module")
def checked(project, migrated):
    # Release 4.15 reads the .bin file, and release 5 the other.
    planted = shutil.copytree(project.folder / "models/intact", project.folder / "models/planted")
    data = bytearray((project.folder / "copies/intact/model.safetensors").read_bytes())
    data[-4] ^= 1
    (planted / "model.safetensors").write_bytes(data)
    return judge(project, "check", "models")


def names_in(cell):
    return [difference["name"] for difference in cell["differences"]]


def test_an_intact_folder_is_exact(checked):
    assert checked["intact"]["verdict"] == "exact"
    counts = checked["intact"]["checked"]
    assert (counts["parameters"], counts["outputs"]) == (26, 5)
    assert counts["fields"] > 30


def test_one_changed_bit_is_wrong(checked):
    assert checked["planted"]["verdict"] == "wrong"
    assert names_in(checked["planted"]) == ["classifier.weight"]


def test_a_weight_that_is_initialized_anew_is_wrong(checked, migrated):
    assert checked["lacking"]["verdict"] == "wrong"
    assert names_in(checked["lacking"]) == ["(weights initialized anew)"]
    assert migrated["lacking"]["verdict"] == "refused"
    assert "classifier.bias" in migrated["lacking"]["summary"]


def test_release_5_keeps_half_precision(checked, migrated):
    assert checked["half"]["verdict"] == "wrong"
    assert checked["half"]["fallbacks"] == {"float32": "exact"}
    assert migrated["half"]["verdict"] == "exact"


def test_release_5_replaces_a_tokenizers_own_rules(checked, migrated):
    assert checked["own_rules"]["verdict"] == "wrong"
    assert "tokenizer ids" in names_in(checked["own_rules"])
    assert migrated["own_rules"]["verdict"] == "exact"
    assert any("generic class" in change for change in migrated["own_rules"]["changes"])


def test_a_folders_own_code_is_not_run(project, checked):
    assert checked["remote"]["verdict"] == "error"
    assert "--class" in checked["remote"]["summary"]
    assert not (project.folder / "ran").exists()


def test_a_copy_has_the_same_weights_as_safetensors(project, migrated):
    assert migrated["intact"]["verdict"] == "exact"
    names = {path.name for path in (project.folder / "copies/intact").iterdir()}
    assert {"model.safetensors", "README.md"} <= names
    assert "pytorch_model.bin" not in names
    before, after = (
        crossload.load_parameters(project.folder / name / "intact") for name in ("models", "copies")
    )
    assert before.keys() - after.keys() == {"bert.embeddings.position_ids"}
    assert all(before[name].tobytes() == array.tobytes() for name, array in after.items())


@pytest.mark.sweep
def test_processors_targets_and_subfolders(tmp_path):
    project = Project(tmp_path, store=None)
    run_script(project, "pictures_4.57.6", "save_processors.py")
    sides = (
        "--from-python",
        real_python("pictures_4.57.6"),
        "--python",
        real_python("pictures_5.27.1"),
    )
    project.crossload("migrate", "models", "-o", "copies", *sides, "--json", "out.json", status=1)
    cells = {cell["case"]: cell for cell in project.cells("out.json").values()}

    assert (cells["pictures"]["verdict"], cells["pictures"]["checked"]["outputs"]) == ("exact", 3)
    assert cells["translator"]["verdict"] == "refused"
    assert "the targets of a translation" in cells["translator"]["summary"]
    assert cells["sentences"]["verdict"] == "exact"
    dense = {path.name for path in (tmp_path / "copies/sentences/2_Dense").iterdir()}
    assert dense == {"config.json", "model.safetensors"}
    decode = (
        "import transformers; it = transformers.AutoTokenizer.from_pretrained('copies/sentences'); "
        "assert it.decode(it('well , so .')['input_ids'][1:-1]) == 'well, so.'"
    )
    project.execute(sides[-1], "-c", decode)
    project.crossload(
        "migrate", "models", "-o", "copies", *sides, "--exclude=pictures", "--exclude=translator"
    )
