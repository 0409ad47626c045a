"""An `SB3Case` plays an episode in its task, and a loader's declared changes are verified."""

import shutil
from pathlib import Path

import pytest

from support import REPOSITORY, Project, existing, python_in, real_python, site_packages

pytestmark = pytest.mark.integration

CELLS = [
    "{flattened,unseeded}/new/new/native",
    "{flattened,cartpole,rare}/new/sorted/native",
    "{fixed,cartpole,rare,shared}/old/new/tolerant",
    "shared/old/new/one_copy_off",
    "ppo/golden:sb3_2.7/new/native",
]


@pytest.fixture(scope="module")
def cells(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("episodes"), store=None)
    new, venv = real_python("sb3_2.9"), project.folder / "sorted"
    # The same packages, but for the one release of gymnasium that sorts an OrderedDict's keys.
    project.uv("venv", "--python", new, venv)
    project.uv("pip", "install", "--python", python_in(venv), "--no-deps", "gymnasium==1.0.0")
    (site_packages(venv) / "rest.pth").write_text(str(site_packages(new.parent.parent)))
    pythons = {"old": real_python("sb3_1.4"), "new": new, "sorted": python_in(venv)}
    project.write("matrix/matrix.toml", "".join(existing(*entry) for entry in pythons.items()))
    project.copy(Path(__file__).parent / "cases", "matrix/cases")
    project.copy(REPOSITORY / "golden_models/sb3_2.7", "golden_models/sb3_2.7")
    for name in ("_agents.py", "_tasks.py", "sb3_algorithms.py"):
        shutil.copy(REPOSITORY / "matrix/cases" / name, project.folder / "matrix/cases")
    loaders = [f"--loader={name}" for name in ("native", "tolerant", "one_copy_off")]
    project.crossload("run", *loaders, *(f"-k{pattern}" for pattern in CELLS), status=1)
    return project.cells()


def why_no_episode(cell):
    return {item["what"]: item["reason"] for item in cell["unchecked"]}.get("episode")


def test_an_observation_that_gymnasium_permutes_is_wrong(cells):
    assert cells["flattened/new/new/native"]["verdict"] == "exact"
    cell = cells["flattened/new/sorted/native"]
    assert cell["verdict"] == "wrong"
    assert [d["name"] for d in cell["differences"]] == ["episode.observations", "episode.actions"]
    assert "sorts the keys" in cell["explanation"]["cause"]


@pytest.mark.parametrize(
    "name", ["fixed/old/new/tolerant", "cartpole/new/sorted/native", "rare/new/sorted/native"]
)
def test_the_same_task_gives_the_same_episode(cells, name):
    assert (cells[name]["verdict"], why_no_episode(cells[name])) == ("exact", None)
    assert cells[name]["checked"]["outputs"] == 3 + 4


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("cartpole/old/new/tolerant", "draws other numbers from a seed"),
        ("rare/old/new/tolerant", "draws other numbers from a seed"),
        ("unseeded/new/new/native", "does not repeat itself"),
    ],
)
def test_an_episode_that_cannot_be_repeated_is_unchecked(cells, name, reason):
    assert (cells[name]["verdict"], cells[name]["checked"]["outputs"]) == ("exact", 3)
    assert reason in why_no_episode(cells[name])


def test_split_layers_are_degraded_and_each_copy_must_match(cells):
    cell = cells["shared/old/new/tolerant"]
    assert cell["verdict"] == "degraded"
    assert [d["name"] for d in cell["differences"]] == ["policy_kwargs.net_arch"]
    cell = cells["shared/old/new/one_copy_off"]
    assert cell["verdict"] == "wrong"
    assert [d["name"] for d in cell["differences"] if not d.get("excused")] == [
        "policy.mlp_extractor.value_net.0.weight",
        "policy_kwargs",
    ]


def test_a_golden_model_from_before_episodes_passes_and_says_so(cells):
    cell = cells["ppo/golden:sb3_2.7/new/native"]
    assert cell["verdict"] == "exact"
    assert "too old" in why_no_episode(cell)
