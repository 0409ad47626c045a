"""This project's matrix, with the real libraries. It uses the store that `tox` uses."""

import os

import pytest

from crossload.golden.content_search import find
from crossload.golden.manifest import read_all
from crossload.golden.verify import verify_all
from crossload.matrix.definition import read_matrix
from crossload.matrix.environment import unmet
from crossload.matrix.patterns import matches
from crossload.matrix.plan import Plan
from crossload.storage import files_below
from crossload.verdicts.expected import Expected
from support import REPOSITORY, Project

LIVE_WRITERS_ONLY = [("contrib",), ("history",), ("sklearn",), ("torch",), ("keras",)]
MATRIX = read_matrix(REPOSITORY / "matrix/matrix.toml")
#: What is done to a loaded PPO, and what must then be said of it.
SPOILT = {
    "weight": (
        "model.policy.action_net.bias.data.numpy().view('u4')[0] ^= 1",
        "policy.action_net.bias",
    ),
    "optimizer": ("model.policy.optimizer.state.clear()", "policy.optimizer.state.0.exp_avg"),
    "frozen": ("model.policy.value_net.bias.requires_grad_(False)", "policy.value_net.bias"),
    "activation": (
        "model.policy.mlp_extractor.value_net[1].alpha = 2.0",
        "policy.mlp_extractor.value_net.1.alpha",
    ),
    "space": ("model.observation_space.high[0] = 3", "observation_space"),
    "counter": ("model.num_timesteps = 0", "num_timesteps"),
}
SPOILT_TENSORS = """
from .torch_checkpoints import Bfloat16, Tied
import torch

class Untied(Tied):
    name = "spoilt_tie"
    def load(self, path):
        return {name: tensor.clone() for name, tensor in super().load(path).items()}

class Flipped(Bfloat16):
    name = "spoilt_bfloat16"
    def load(self, path):
        model = super().load(path)
        model["weight"].view(torch.int16)[0, 0] ^= 1
        return model
"""


@pytest.fixture(scope="module")
def cells(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("own"), store=None)
    project.copy(MATRIX.folder, "matrix")
    project.write("matrix/cases/spoilt_tensors.py", SPOILT_TENSORS)
    project.write(
        "matrix/cases/spoilt.py",
        "from .sb3_algorithms import Ppo\n"
        + "".join(
            f"class {name.title()}(Ppo):\n    name = 'spoilt_{name}'\n    def load(self, path):\n"
            f"        model = super().load(path)\n        {spoil}\n        return model\n"
            for name, (spoil, _) in SPOILT.items()
        ),
    )
    project.crossload("run", "--no-cache", "-k", "spoilt_*/sb3_2.9/sb3_2.9/native", status=1)
    return project.cells()


@pytest.mark.integration
@pytest.mark.parametrize(
    ("name", "part"),
    [*((n, part) for n, (_, part) in SPOILT.items()), ("tie", "decoder"), ("bfloat16", "weight")],
)
def test_the_adapters_see_a_spoilt_model(cells, name, part):
    cell = cells[f"spoilt_{name}/sb3_2.9/sb3_2.9/native"]
    assert cell["verdict"] == "wrong"
    assert part in [difference["name"] for difference in cell["differences"]]


def test_every_known_outcome_is_explained_and_counts_for_some_cell():
    expected = Expected(MATRIX)
    assert expected.findings(Plan(MATRIX).all_ids) == []
    assert not [entry.where for entry in expected.entries if "Not explained" in entry.reason]


def test_every_locked_environment_has_a_lock_and_intact_golden_models():
    plan = Plan(MATRIX)
    assert verify_all(MATRIX.golden_folder).problems == []
    for environment in (e for e in MATRIX.environments if e.is_locked):
        assert "://" not in MATRIX.lock_path(environment).read_text()
        if environment.labels in LIVE_WRITERS_ONLY:
            continue
        manifest = plan.golden[f"golden:{environment.name}"].manifest
        made = manifest.provenance[-1]
        applicable = {
            c.name
            for c in plan.cases
            if matches(c.name, environment.cases)
            and not unmet(c.requires, made.python, made.packages)
        }
        lacking = {name for name in applicable - set(manifest.cases) if "stock_" not in name}
        can_share = not unmet(["stable-baselines3<1.8"], made.python, made.packages)
        assert applicable
        assert lacking <= (set() if can_share else {"ppo_shared_then_own_layers"})


def test_golden_models_are_small_and_name_no_machine():
    files = list(files_below(MATRIX.golden_folder))
    assert max(folder.size for folder in read_all(MATRIX.golden_folder)) <= MATRIX.golden_budget
    needles = (b"/home/", b"/root", b"/Users/", b"/tmp/", b"site-packages", os.fsencode(REPOSITORY))
    assert [file for file in files if find(file, needles)] == []
    # The search does reach pickled code, which lies in base64 inside a zip.
    assert find(
        MATRIX.golden_folder / "sb3_2.6/ppo/files/model.zip",
        (b"stable_baselines3/common/utils.py",),
    )


@pytest.mark.integration
def test_the_scikit_learn_example_finds_the_changed_tree(project):
    project.copy(REPOSITORY / "examples/sklearn", "")
    project.crossload("run")
    broken = project.cells()["tree/sklearn_1.2/sklearn_1.3/native"]
    assert broken["verdict"] == "obscure"
    assert "ValueError: node array from the pickle has an incompatible dtype" in broken["summary"]
    assert project.verdicts()["tree/sklearn_1.3/sklearn_1.3/native"] == "exact"
    assert project.verdicts()["linear_pipeline/sklearn_1.2/sklearn_1.3/native"] == "exact"

    spoilt = """
    from .estimators import Forest
    class Spoilt(Forest):
        name = "spoilt"
        def load(self, path):
            model = super().load(path)
            model.estimators_[-1].tree_.impurity[0] += 1e-9
            return model
    """
    project.write("matrix/cases/spoilt.py", spoilt)
    assert "tree_.nodes.impurity" in project.crossload(
        "run", "-k", "spoilt", "-e", "sklearn_1.2", status=1
    )
