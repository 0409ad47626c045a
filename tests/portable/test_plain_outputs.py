"""Outputs that are plain Python values, in a case with no parameters and no numpy."""

import numpy
import pytest

from crossload.portable.snapshot import arrays
from crossload.portable.snapshot.writer import as_arrays

PAIRS = {
    "same": ([1, "a", None, {"k": [2.5, 10**30]}], [1, "a", None, {"k": [2.5, 10**30]}], "exact"),
    "rounded": ([[1.0], [2.0, "x"]], [[1.00000001], [2.0, "x"]], "exact"),
    "float": (0.5, 0.6, "wrong"),
    "inner": ({"k": 0.5}, {"k": 0.6}, "wrong"),
    "text": (["cat", "dog"], ["cat", "dot"], "wrong"),
    "quoted": ([1, "a"], ["1", "a"], "wrong"),
    "longer": ([[1], []], [[1], [], []], "wrong"),
    "large": ([2**60, 0.5], [2**60 + 1, 0.5], "wrong"),
    "nul": ("a", "a\0", "wrong"),
}
CASE = """
import pickle

from crossload import Case


class Plain(Case):
    name = "plain"
    variants = %r

    def build(self):
        return self.before

    def save(self, model, path):
        path.write_bytes(pickle.dumps(self.after))

    def load(self, path):
        return pickle.loads(path.read_bytes())

    def outputs(self, model, inputs):
        return {} if model is None else {"answer": model}
"""


def test_they_are_compared_and_a_case_that_describes_nothing_does_not_pass(project):
    pairs = {**PAIRS, "nothing": (None, None, "error")}
    variants = {name: {"before": a, "after": b} for name, (a, b, _) in pairs.items()}
    project.with_cases().write("matrix/cases/models.py", CASE % variants)
    assert "describes no parameter, field or output" in project.crossload("run", status=2)
    verdicts = {cell["case"]: cell["verdict"] for cell in project.cells().values()}
    assert verdicts == {f"plain_{name}": pair[2] for name, pair in pairs.items()}


@pytest.mark.parametrize(
    "value",
    [True, 3, -0.0, 1j, "", "né\U0001f600", [], [[], []], [True, 2], (1, 2.5), [["a"], ["bc"]]],
)
def test_they_are_stored_as_numpy_stores_them(value):
    (raw,) = as_arrays("x", value).values()
    expected = arrays.to_raw(numpy.asarray(value), "x")
    assert (raw.dtype, raw.shape, raw.digest()) == (
        expected.dtype,
        expected.shape,
        expected.digest(),
    )
