import unittest
from pathlib import Path

from crossload.testing import assert_conforms

MATRIX = Path(__file__).parent.parent / "matrix" / "matrix.toml"


class Conformance(unittest.TestCase):
    def test_ols(self):
        assert_conforms("statsmodels", matrix=MATRIX, environment="statsmodels_0.15", case="ols")
