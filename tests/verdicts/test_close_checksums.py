"""The checksum by which an accepted file must keep its answers."""

import numpy

from crossload.portable.snapshot.writer import TENSORS_FILE
from crossload.results import Difference
from crossload.verdicts.snapshots import Snapshot, Tensor
from crossload.verdicts.state import close_checksums


def test_an_answer_that_becomes_nan_moves_it(tmp_path):
    def checksum(last):
        (tmp_path / TENSORS_FILE).write_bytes(numpy.array([0.1, last]).tobytes())
        output = Tensor("predict", "numpy", "float64", [2], 0, 16)
        loaded = Snapshot(3, outputs=[output], folder=str(tmp_path))
        return close_checksums(loaded, [Difference("output", output.title, "", "")])[output.title]

    assert abs(checksum(0.5) - checksum(numpy.nan)) > 1
