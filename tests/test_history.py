"""What real releases are known to do, each found by running. It uses the store that `tox` uses."""

import json

import pytest

from support import REPOSITORY, Project

# Its two builds of torch, which no other test needs, take 9 GB.
pytestmark = [pytest.mark.integration, pytest.mark.sweep]

ANY_NONSENSE = "crashed wrong obscure"
#: For each cell: its verdicts, words that its evidence has, and the known cause that explains it.
KNOWN_ANSWERS = {
    "ppo/sb3_1.2/sb3_1.4": ("wrong", "clip_range came back as a deque", "sb3-neighbours-value"),
    "ppo/sb3_1.4/sb3_2.9": ("obscure", "No module named 'gym'", "gym-gone"),
    "ppo/sb3_1.4/sb3_1.2": ("obscure", "unsupported pickle protocol: 5", "pickle-protocol-5"),
    "ppo/sb3_2.9/sb3_2.3": ("obscure", "No module named 'numpy._core", "numpy-2-into-1"),
    "ppo_lambda_schedule/sb3_2.0/sb3_2.3": (
        "degraded",
        "learning_rate came back as 0.0003; clip_range came back as a function that returns 0.2",
        "sb3-field-dropped",
    ),
    "ppo/sb3_2.3/sb3_2.6": ("crashed", "calling clip_range", "foreign-bytecode"),
    "ppo/sb3_2.6/sb3_2.9": ("crashed", "calling clip_range", "foreign-bytecode"),
    "ppo_lambda_schedule/sb3_2.6/sb3_2.9": (ANY_NONSENSE, '"stage": "load"', "foreign-bytecode"),
    "a2c_crossload_schedule/sb3_2.6/sb3_2.9": ("exact", "", None),
    "ppo_crossload_schedule/sb3_2.6/sb3_2.9": ("crashed", "calling clip_range", "foreign-bytecode"),
    "a2c/sb3_2.6/sb3_2.9": ("exact", "", None),
    "ppo_lambda_schedule/sb3_2.9/sb3_2.6": ("wrong", "f(0.5) = 0.5,", "foreign-bytecode"),
    "ppo_lambda_schedule/sb3_2.7/sb3_2.9": ("exact", "", None),
    "ppo_lambda_schedule/sb3_2.0_py311/sb3_2.3": ("exact", "", None),
    "ppo_lambda_schedule/sb3_2.1/sb3_2.3": ("exact", "", None),
    "ppo_lambda_schedule/sb3_2.2/sb3_2.3": ("exact", "", None),
    "stock_ppo_lambda_activation/sb3_2.0/sb3_2.3": (
        "wrong",
        '{"kind": "output", "name": "actions"',
        "sb3-field-dropped",
    ),
    "dqn_multi_env/sb3_1.4/sb3_1.4": ("wrong", "interval came back as 1", "sb3-dqn-interval"),
    "dqn_multi_env/sb3_1.8/sb3_1.8": ("wrong", "interval came back as 1", "sb3-dqn-interval"),
    "ppo_cnn/sb3_1.6/sb3_1.7": ("exact", "saved with SB3 < 1.7.0", None),
    "ppo_shared_layers/sb3_1.7/sb3_1.8": ("refused", "Unexpected key(s)", "sb3-shared-layers"),
    "ppo_shared_then_own_layers/sb3_1.7/sb3_1.8": (
        "obscure",
        "TypeError: empty() received an invalid combination",
        "sb3-shared-layers",
    ),
    "dqn/sb3_2.3/sb3_2.4": ("exact", "saved with SB3 < 2.4.0", None),
    "ppo_numpy_schedule/sb3_2.3.0/sb3_2.3.0": ("obscure", "Weights only", "torch-numpy-scalar"),
    "gym_spaces/sb3_1.4/gym_0.20": ("wrong", "has no attribute '_shape'", "gym-box-shape"),
    "ppo_cartpole/sb3_2.3/sb3_2.4": ("refused", "spaces do not match", "spaces-changed"),
    "torch_module/sb3_2.3/sb3_2.9": ("obscure", "Unsupported global", "torch-weights-only"),
    "torch_module_trusted/sb3_2.3/sb3_2.9": ("exact", "", None),
    "sklearn_tree/sklearn_1.2/sklearn_1.3": ("obscure", "incompatible dtype", "sklearn-tree-nodes"),
    "sac/sb3_1.0/sb3_1.0": ("wrong", '"name": "log_ent_coef"', "sb3-entropy-frozen"),
    "stock_ppo_net_arch_none/sb3_2.3/sb3_2.3": ("obscure", "has no len()", "sb3-net-arch-none"),
    "td3/sb3_1.4/sb3_1.8": ("wrong", "no attribute '_dtype'", "sb3-noise-dtype"),
    "damaged_later_type_error/sb3_1.4/sb3_1.4": ("wrong", "as a deque", "sb3-neighbours-value"),
    "damaged_later_type_error/sb3_2.9/sb3_2.9": ("degraded", "returns 0.2", "sb3-field-dropped"),
    # The same layers, which 1.7 spells in another way.
    "ppo_shared_layers/sb3_1.8/sb3_1.7/tolerant": ("exact", "", None),
}


def whole(cell_id):
    return cell_id if cell_id.count("/") == 3 else f"{cell_id}/native"


@pytest.fixture(scope="module")
def cells(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("history"), store=None)
    project.copy(REPOSITORY / "matrix", "matrix")
    project.copy(REPOSITORY / "golden_models", "golden_models")  # which the matrix file names
    patterns = [f"-k{whole(cell_id)}" for cell_id in KNOWN_ANSWERS]
    project.crossload("run", "--no-cache", "-m", "history", *patterns)
    return project.cells()


@pytest.mark.parametrize("cell_id", KNOWN_ANSWERS)
def test_a_known_answer_is_found_by_running(cells, cell_id):
    verdicts, words, cause = KNOWN_ANSWERS[cell_id]
    cell = cells[whole(cell_id)]
    explanation = cell.pop("explanation", {})
    assert cell["verdict"] in verdicts.split()
    assert words in json.dumps({**cell, "known": ""})
    assert explanation.get("id") == cause
