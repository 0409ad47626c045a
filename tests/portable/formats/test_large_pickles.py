"""The shortcuts for large files give what the plain reader does."""

import io
import pickle
import random
import tracemalloc

import numpy as np
import pytest

from crossload.commands.inspect import inspect_file
from crossload.portable.errors import Unreadable
from crossload.portable.formats import pickle_graph
from crossload.portable.formats.checkpoints import CheckpointUnpickler
from support import golden_file, members_of


def shape_of(read):
    try:
        nodes = pickle_graph.walk(read())
        return [getattr(n, "name", None) or (n if isinstance(n, str) else type(n)) for n in nodes]
    except Unreadable as error:
        return error.kind


def test_the_inlined_opcodes_agree_with_pickles_own():
    members = members_of(golden_file("sb3_2.9/torch_optimizer_scheduler"))
    whole = next(data for name, data in members.items() if name.endswith("data.pkl"))
    numbers = random.Random(0)
    cuts = [numbers.randrange(10, len(whole)) for _ in range(40)]
    changed = [whole[:at] + bytes([numbers.randrange(256)]) + whole[at + 1 :] for at in cuts]
    for data in (whole, *changed, *(whole[:at] for at in cuts)):
        plain = shape_of(pickle_graph.InertUnpickler(io.BytesIO(data), tuple).graph)
        assert shape_of(CheckpointUnpickler(data, tuple).graph) == plain


def test_plain_values_come_out_as_they_went_in():
    shared = [(n, n * 300, (str(n),), ("é", False), ()) for n in range(300)]
    value = [shared, list(shared), "ü€" * 400_000]
    data = pickle.dumps(value, 2)
    assert CheckpointUnpickler(data, tuple).graph() == value
    assert pickle_graph.read_pickle(io.BytesIO(data)) == value


@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_an_array_is_held_once(tmp_path, protocol):
    array = np.random.default_rng(0).random(3_000_000)
    for name, weights in (("small.pkl", array[:9]), ("large.pkl", array)):
        (tmp_path / name).write_bytes(pickle.dumps({"weights": weights}, protocol))
    inspect_file(tmp_path / "small.pkl")  # for its imports
    tracemalloc.start()
    try:
        inspect_file(tmp_path / "large.pkl")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 1.5 * array.nbytes
