"""Reading safetensors files and their shards, whole or damaged."""

import json

import numpy as np
import pytest

import crossload
from crossload.commands.inspect import inspect_file
from crossload.commands.user_files.discovery import find_files

WEIGHT = np.arange(6, dtype=np.float32).reshape(2, 3)
COUNTS = np.array([1, 2**64 - 1], np.uint64)
ENTRIES = {
    "weight": {"dtype": "F32", "shape": [2, 3], "data_offsets": [16, 40]},
    "counts": {"dtype": "U64", "shape": [2], "data_offsets": [0, 16]},
}
DATA = COUNTS.tobytes() + WEIGHT.tobytes()


def content(entries=ENTRIES, data=DATA):
    header = entries if isinstance(entries, bytes) else json.dumps(entries).encode()
    return len(header).to_bytes(8, "little") + header + data


def changed(**facts):
    return content({**ENTRIES, "weight": {**ENTRIES["weight"], **facts}})


@pytest.fixture
def sharded(tmp_path):
    folder = tmp_path / "net"
    folder.mkdir()
    (folder / "a.safetensors").write_bytes(content())
    bias = {"bias": {"dtype": "BF16", "shape": [], "data_offsets": [0, 2]}}
    (folder / "b.safetensors").write_bytes(content(bias, b"\xc0\xbf"))
    index = {"weight": "a.safetensors", "bias": "b.safetensors", "counts": "a.safetensors"}
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": index}))
    return folder


def test_a_file_is_read_under_any_name(tmp_path):
    path = tmp_path / "weights.bin"
    path.write_bytes(content({"__metadata__": {"format": "pt"}, **ENTRIES}))
    found = crossload.load_parameters(path)
    assert found["weight"].tolist() == WEIGHT.tolist()
    assert found["counts"].tolist() == COUNTS.tolist()
    inspected = inspect_file(path)
    assert (inspected.kind, inspected.libraries) == ("safetensors file", ["safetensors"])
    assert [(field.name, field.value) for field in inspected.fields] == [("format", "'pt'")]


DAMAGED = {
    "truncated safetensors file": content()[:-1],
    "header is truncated": content()[:30],
    "followed by 3 other bytes": content() + b"abc",
    "overlaps another": changed(data_offsets=[8, 32]),
    "does not fit its data": changed(shape=[2, 4]),
    "damaged shape": changed(shape=[-2, -3]),
    "header is damaged": content({"weight": 3}),
    "two entries of one name": content(b'{"a": {}, "a": {}}'),
}


@pytest.mark.parametrize("words", DAMAGED)
def test_damage_is_named(tmp_path, words):
    (tmp_path / "net.safetensors").write_bytes(DAMAGED[words])
    with pytest.raises(crossload.LoadError, match=words) as raised:
        crossload.load_parameters(tmp_path / "net.safetensors")
    assert raised.value.kind == "damaged"


def test_a_tensor_of_an_unknown_type_is_named(tmp_path):
    (tmp_path / "net.safetensors").write_bytes(changed(dtype="F6_E2M3"))
    with pytest.warns(crossload.LoadWarning, match="weight .a tensor of F6_E2M3"):
        assert list(crossload.load_parameters(tmp_path / "net.safetensors")) == ["counts"]


def test_shards_are_one_model(sharded):
    for path in (sharded, sharded / "model.safetensors.index.json"):
        found = crossload.load_parameters(path)
        assert (list(found), found["bias"]) == (["weight", "bias", "counts"], -1.5)
    (sharded / "other.safetensors").write_bytes(content())
    names = [found.name for found in find_files((str(sharded.parent),)).files]
    assert names == ["net", "net/other.safetensors"]


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('"b.safe', '"c.safe', "shard c.safetensors is missing"),
        ('"b.safe', '"../net/b.safe', "not beside it"),
        ('"counts"', '"other"', "holds counts, which its index does not list"),
        ('{"weight"', '{"more": "b.safetensors", "weight"', "lacks more"),
        ("weight_map", "map", "is not an index of shards"),
    ],
)
def test_an_index_must_agree_with_its_shards(sharded, old, new, words):
    index = sharded / "model.safetensors.index.json"
    index.write_text(index.read_text().replace(old, new))
    with pytest.raises(crossload.LoadError, match=words):
        crossload.load_parameters(sharded)
