"""Reading a `save_pretrained` folder, and choosing a writer, with no library installed."""

import json

import numpy
import pytest

import crossload
from crossload.commands.inspect import inspect_file
from crossload.commands.user_files.discovery import find_files
from crossload.commands.user_files.models import library_named
from crossload.commands.user_files.recipes import recipes_for
from crossload.plugin import Origin

CONFIG = {"model_type": "bert", "architectures": ["BertModel"], "transformers_version": "4.41.2"}
SHARDS = {"a": "model-00001-of-00002.safetensors", "b": "model-00002-of-00002.safetensors"}


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "model"
    folder.mkdir()
    (folder / "config.json").write_text(json.dumps(CONFIG))
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": SHARDS}))
    for name, shard in SHARDS.items():
        header = json.dumps({name: {"dtype": "F32", "shape": [2], "data_offsets": [0, 8]}}).encode()
        values = numpy.array([1, ord(name)], "float32").tobytes()
        (folder / shard).write_bytes(len(header).to_bytes(8, "little") + header + values)
    return folder


def test_shards_are_one_model(folder):
    found = inspect_file(folder)
    assert (found.libraries, found.algorithm) == (["transformers"], "BertModel")
    assert '"transformers==4.41.2"' in found.environment
    weights = crossload.load_parameters(folder)
    assert {name: array.tolist() for name, array in weights.items()} == {"a": [1, 97], "b": [1, 98]}


def test_a_trainers_other_files_are_judged_apart(folder):
    for name in ("optimizer.pt", "tokenizer.json", "spiece.model", "tf_model.h5"):
        (folder / name).write_bytes(b"\0")
    found = [file.name for file in find_files((str(folder.parent),)).files]
    assert found == ["model", "model/optimizer.pt", "model/tf_model.h5"]


@pytest.mark.parametrize(
    ("name", "content", "problem"),
    [
        ("config.json", '{"model_type": "be', "its config.json is not valid JSON"),
        (SHARDS["b"], None, f"{SHARDS['b']} is missing"),
        ("model.safetensors.index.json", None, "it has shards, but not their index"),
        ("model.safetensors", "version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        ("model.safetensors", "", "its model.safetensors cannot be read: it is empty"),
    ],
)
def test_damage_is_named(folder, name, content, problem):
    (folder / name).unlink() if content is None else (folder / name).write_text(content)
    with pytest.raises(crossload.LoadError, match=problem):
        crossload.load_parameters(folder)


def recipes(library, distribution, version, installed=(), modules=()):
    origin = Origin(modules=set(modules))
    origin.state(distribution, version)
    found = recipes_for(origin, library_named(library), installed={"torch": list(installed)})
    return [(recipe.python, *(p for p in recipe.packages if "==" in p)) for recipe in found]


def test_a_torch_of_about_the_same_age_in_the_store_comes_first():
    store = [("2.16.0", "3.13"), ("1.9.0", "3.7")]
    assert recipes("transformers", "transformers", "4.15.0", store) == [
        ("3.7", "transformers==4.15.0", "torch==1.9.0"),
        ("3.8", "transformers==4.15.0", "torch==1.10.1"),
    ]


def test_converted_weights_need_a_release_that_reads_them():
    (recipe,) = recipes("transformers", "transformers", "4.6.0.dev0", modules=["safetensors"])
    assert recipe[1] == "transformers==4.30.2"


@pytest.mark.parametrize(
    ("version", "packages"),
    [
        ("1.5.9", [("pytorch-lightning==1.5.9",)]),
        ("2.2.5", [("pytorch-lightning==2.2.5", "lightning==2.2.5")]),
        (
            "1.9.5",
            [("pytorch-lightning==1.9.5",), ("pytorch-lightning==1.9.5", "lightning==1.9.5")],
        ),
    ],
)
def test_either_package_of_lightning_may_be_the_modules(version, packages):
    assert [
        recipe[1:-1] for recipe in recipes("lightning", "pytorch-lightning", version)
    ] == packages
