"""A large copy is written without unused memo entries, and must hold the same objects."""

import pickle
import pickletools

import numpy
import pytest

from crossload.portable.pickled.storage import PickleFormat


@pytest.mark.parametrize("compression", ["", "gzip"])
def test_shared_and_cyclic_objects_survive(tmp_path, compression):
    shared = {"name": "é", "weights": numpy.arange(300.0)}
    value = [bytes(33 << 20), *map(str, range(300)), shared, (shared, shared["weights"])]
    value.append(value)
    storage = PickleFormat("pickle", compression)
    storage.dump(value, tmp_path / "copy")
    *head, first, (second, weights), cycle = loaded = storage.load(tmp_path / "copy")
    assert head == value[:301]
    assert (first is second, weights is first["weights"], cycle is loaded) == (True,) * 3
    assert (first["name"], weights.tolist()) == ("é", shared["weights"].tolist())


def test_only_what_is_fetched_is_memoized(tmp_path):
    shared = ["twice"]
    PickleFormat("pickle").dump([bytes(33 << 20), shared, shared], tmp_path / "copy")
    data = (tmp_path / "copy").read_bytes()
    names = [op.name for op, _, _ in pickletools.genops(data)]
    assert (names.count("LONG_BINPUT"), names.count("MEMOIZE")) == (1, 0)
    assert pickle.loads(data)[1:] == [shared, shared]
