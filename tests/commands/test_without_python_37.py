"""`check` on a machine that lacks Python 3.7, of which uv has no download."""

import os
import shutil
from pathlib import Path

import pytest

from crossload.commands.user_files.discovery import FoundFile
from crossload.commands.user_files.models import Supplied, read_model
from crossload.commands.user_files.writers import Planner, WriterOptions
from crossload.environments.interpreters import installed_interpreter
from support import Project, golden_file, real_python


def hiding_pythons(folder):
    names = ("PATH", "PYENV_ROOT", "UV_PYTHON_INSTALL_DIR")
    return {**dict.fromkeys(names, str(folder)), "UV_PYTHON_DOWNLOADS": "never"}


def test_only_a_file_that_needs_its_bytecode_asks_for_python_37(tmp_path, monkeypatch):
    for name, value in {**hiding_pythons(tmp_path), "CROSSLOAD_STORE": str(tmp_path)}.items():
        monkeypatch.setenv(name, value)
    needing = ["ppo", "ppo_lambda_activation", "ppo_lambda_schedule"]
    others = ["a2c", "dqn", "sac", "vecnormalize", "replay_buffer", "policy_alone"]
    found = [FoundFile(case, golden_file(f"sb3_1.2/{case}"), True) for case in needing + others]
    models = [read_model(file, Supplied(), None) for file in found]
    planned = Planner(WriterOptions(), {}).plan(models)
    plans = {model: plan.environments for model, plan in planned.items()}
    pythons = {model.name: {e.python for e in plan} for model, plan in plans.items()}
    assert all(pythons[case] == {"3.7"} for case in needing)
    assert all("3.7" not in pythons[case] for case in others)
    assert len({plan[0] for model, plan in plans.items() if model.name in others}) == 1


@pytest.mark.integration
@pytest.mark.posix
@pytest.mark.sweep  # it builds a torch that no other test needs
def test_migrate_finds_a_38_writer_or_says_how_to_get_37(tmp_path):
    if installed_interpreter("3.7").executable.is_relative_to(real_python("py_3.8").parents[3]):
        pytest.skip("Python 3.7 is in crossload's own store, where it cannot be hidden")
    project = Project(tmp_path / "team", store=None)
    for case in ("a2c", "dqn", "ppo", "vecnormalize"):
        source = golden_file(f"sb3_1.2/{case}")
        shutil.copyfile(source, project.folder / f"{case}{source.suffix}")
    only_38 = Path(os.path.realpath(real_python("py_3.8"))).parent
    arguments = ["-o", "../new", "--python", real_python("sb3_2.9"), "--json", "../out.json"]
    output = project.crossload("migrate", ".", *arguments, status=1, **hiding_pythons(only_38))
    cells = {Path(cell["case"]).stem: cell for cell in project.results("../out.json")["cells"]}
    for case in ("a2c", "dqn", "vecnormalize"):
        assert (cells[case]["verdict"], "_py38_" in cells[case]["writer"]) == ("exact", True)
    assert cells["ppo"]["verdict"] != "exact"
    assert "`pyenv install 3.7`, or install micromamba" in output
    assert "uv python install 3.7" not in output
