"""What TorchCase sees beyond the weights, on the oldest and the newest torch."""

from pathlib import Path

import pytest

from pairs import differing, pairs_in
from support import Project, real_python

pytestmark = pytest.mark.integration

CASES = Path(__file__).with_name("cases")


@pytest.fixture(scope="module")
def cells(tmp_path_factory, store):
    project = Project(tmp_path_factory.mktemp("torch"), store)
    block = '[[environment]]\nname = "{}"\ninterpreter = "{}"\n'
    pythons = {"old": real_python("sb3_1.4"), "new": real_python("sb3_2.9")}
    project.write("matrix/matrix.toml", "".join(block.format(*pair) for pair in pythons.items()))
    for name in ("torch_pairs.py", "torch_layers.py", "torch_training.py"):
        project.write(f"matrix/cases/{name}", (CASES / name).read_text())
    project.crossload("run", status=1)
    return project.cells()


@pytest.mark.parametrize("pair", ["old/old", "new/new"])
def test_each_pair_that_differs_is_told_apart(cells, pair):
    cell = cells[f"torch_different/{pair}/native"]
    assert differing(cell) == pairs_in(CASES / "torch_pairs.py", "DIFFERENT")


@pytest.mark.parametrize("pair", ["old/old", "new/new"])
def test_caches_and_added_attributes_are_no_alarm(cells, pair):
    cell = cells[f"torch_same/{pair}/native"]
    assert (cell["verdict"], cell["differences"]) == ("exact", [])
    assert "lock.lock" in [item["what"] for item in cell["unchecked"]]


def test_attributes_that_torch_added_or_dropped_are_no_alarm(cells):
    cell = cells["torch_layers/old/new/native"]
    assert (cell["verdict"], cell["differences"]) == ("exact", [])
    assert cell["checked"]["outputs"] > 30


def test_a_change_that_only_a_forward_pass_shows_is_caught(cells):
    cell = cells["torch_code_changed/new/new/native"]
    assert {difference["kind"] for difference in cell["differences"]} == {"output"}


@pytest.mark.parametrize("pair", ["old/old", "old/new", "new/new"])
def test_a_bias_that_only_rounding_error_moves_is_no_alarm(cells, pair):
    cell = cells[f"torch_cancelled_bias/{pair}/native"]
    assert cell["verdict"] == "exact"
    assert "whether training moves 0.bias" in [item["what"] for item in cell["unchecked"]]


@pytest.mark.parametrize("pair", ["old/old", "new/new"])
@pytest.mark.parametrize(
    ("case", "still"), [("forgotten_bias", {"2.bias"}), ("lost_loss", {"2.weight", "2.bias"})]
)
def test_any_other_parameter_that_stays_still_is_caught(cells, pair, case, still):
    assert still <= {d["name"] for d in cells[f"torch_{case}/{pair}/native"]["differences"]}
