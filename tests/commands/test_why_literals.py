import numpy as np

from crossload.commands.why.reproduction import inputs_source
from crossload.portable.snapshot.writer import SnapshotWriter
from crossload.verdicts.snapshots import Snapshot


def source_of(value, folder):
    node = SnapshotWriter(folder).encode_inputs(value)
    return inputs_source(Snapshot(2, inputs=node, folder=str(folder)))


def test_inputs_come_back_as_they_were(tmp_path):
    arrays = {
        "numbers": np.array([[0.1, np.nan], [-np.inf, 1e-40]], "float32"),
        "words": np.array(["a'\n", "é"]),
        "days": np.array(["2020-01-02", "NaT"], "datetime64[ns]"),
    }
    plain = {1: [None, True, float("inf"), '"""\\', b"\xff"], "one": (2,), "none": ()}
    names = {}
    exec(source_of([arrays, plain], tmp_path), names)
    assert names["INPUTS"][1] == plain
    for name, array in arrays.items():
        np.testing.assert_array_equal(names["INPUTS"][0][name], array, strict=True)


def test_large_inputs_are_left_out(tmp_path):
    assert source_of({"rows": [np.zeros(200_000)]}, tmp_path) is None
