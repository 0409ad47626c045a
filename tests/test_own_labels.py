"""What the labels `default` and `light` of this project's matrix promise."""

import json

import pytest

from crossload.environments.locks import as_requirements, read_lock
from crossload.environments.uv import run_uv
from crossload.matrix.definition import read_matrix
from crossload.matrix.gaps import gaps_in
from crossload.matrix.plan import Plan, Selection
from support import REPOSITORY, Project

MATRIX = read_matrix(REPOSITORY / "matrix/matrix.toml")
#: The verdict of each cell, and words that its evidence has.
DEFAULT_FINDS = {
    "ppo/golden:sb3_1.2/sb3_1.4/native": ("wrong", "clip_range came back as a deque"),
    "ppo/golden:sb3_2.6/sb3_2.9/native": ("crashed", "calling clip_range"),
    "ppo/sb3_2.7/sb3_2.9/native": ("exact", "everything matches"),
    "ppo/sb3_1.4/sb3_2.9/native": ("obscure", "No module named 'gym'"),
}


def pins(environment):
    return read_lock(MATRIX.lock_path(environment))[1]


@pytest.mark.parametrize("label", ["default", "light", "scheduled"])
def test_uv_can_download_every_python_and_no_other_program_is_needed(label):
    assert [e.name for e in MATRIX.labelled(label) if e.python == "3.7" or e.needs] == []


@pytest.mark.parametrize(("label", "count"), [("default", 2), ("light", 0)])
def test_the_number_of_torch_builds(label, count):
    builds = {(e.python, pins(e)["torch"]) for e in MATRIX.labelled(label) if "torch" in pins(e)}
    assert len(builds) == count


def test_every_environment_and_every_cell_is_under_some_label():
    plan = Plan(MATRIX)
    assert all(environment.labels for environment in MATRIX.environments)
    assert list(gaps_in(plan)) == []
    assert plan.labelled_cells == plan.all_cells


def test_the_default_selects_the_known_breaks():
    assert DEFAULT_FINDS.keys() <= {cell.id for cell in Plan(MATRIX).select(Selection())}


@pytest.mark.integration
def test_the_default_finds_the_known_breaks(tmp_path):
    project = Project(tmp_path, store=None)
    project.copy(MATRIX.folder, "matrix")
    project.copy(MATRIX.golden_folder, "golden_models")
    project.crossload("run", "--no-cache", "-m", "default", *(f"-k{i}" for i in DEFAULT_FINDS))
    for cell_id, (verdict, words) in DEFAULT_FINDS.items():
        cell = project.cells()[cell_id]
        assert cell["verdict"] == verdict
        assert words in json.dumps({**cell, "known": "", "explanation": ""})


@pytest.mark.integration
@pytest.mark.parametrize("platform", ["aarch64-apple-darwin", "x86_64-pc-windows-msvc"])
@pytest.mark.parametrize(
    "environment", [*MATRIX.labelled("default"), *MATRIX.labelled("light")], ids=lambda e: e.name
)
@pytest.mark.sweep
def test_the_lock_needs_no_compiler(tmp_path, monkeypatch, environment, platform):
    monkeypatch.setenv("MACOSX_DEPLOYMENT_TARGET", "14.0")
    (tmp_path / "wanted.in").write_text("\n".join(environment.requirements))
    (tmp_path / "lock.txt").write_text(as_requirements(pins(environment)))
    run_uv(
        *("pip", "compile", "wanted.in", "-c", "lock.txt", "-o", "resolved.txt"),
        *("--python-version", f"{environment.python}.99", "--python-platform", platform),
        # These two have no wheels at all, and are pure Python.
        *("--only-binary", ":all:", "--no-binary", "gym", "--no-binary", "future"),
        cwd=tmp_path,
    )
    assert f"numpy=={pins(environment)['numpy']}" in (tmp_path / "resolved.txt").read_text()
