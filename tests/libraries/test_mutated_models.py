"""A property of every adapter: no change of one attribute that changes behaviour is `exact`.

The attributes are a seeded sample. CROSSLOAD_MUTANTS=1000 tries them all.
"""

import json
import os
from pathlib import Path

import pytest

from support import REPOSITORY, Project, existing, real_python

pytestmark = pytest.mark.integration

#: The module, the class, the environment, and the size of the sample.
MODELS = {
    "TorchCase": ("torch", "TorchModel", "sb3_2.9", 40),
    "SB3Case-ppo": ("sb3", "PpoModel", "sb3_2.9", 25),
    "SB3Case-sac": ("sb3", "SacModel", "sb3_2.9", 15),
    "SB3Case-dqn": ("sb3", "DqnModel", "sb3_2.9", 15),
    "SB3PolicyCase": ("sb3", "PolicyModel", "sb3_2.9", 20),
    "SB3VecNormalizeCase": ("sb3", "VecNormalizeModel", "sb3_2.9", 15),
    "SB3ReplayBufferCase": ("sb3", "BufferModel", "sb3_2.9", 15),
    "GymCase-spaces": ("gym", "SpacesModel", "py_3.13", 40),
    "GymCase-environment": ("gym", "EnvironmentModel", "py_3.13", 40),
    "SklearnCase": ("sklearn", "SklearnModel", "sklearn_1.3", 40),
    "StableBaselinesCase": ("legacy", "LegacyModel", "sb_2.10.2", 6),
}


@pytest.mark.parametrize("adapter", MODELS)
def test_no_change_of_behaviour_is_exact(adapter, tmp_path):
    module, model, environment, count = MODELS[adapter]
    loaders = [f"mutant_{n}" for n in range(int(os.environ.get("CROSSLOAD_MUTANTS", count)))]
    project = Project(tmp_path / "project", store=None)
    project.copy(REPOSITORY / "matrix", "matrix")
    for file in Path(__file__).with_name("cases").glob("_*.py"):
        project.write(f"matrix/cases/{file.name}", file.read_text())
    (project.folder / "matrix/expected.toml").unlink()
    project.write("matrix/matrix.toml", existing(environment, real_python(environment)))
    project.write(
        "matrix/cases/mutated.py",
        f"from ._{module}_models import {model}\n\nclass Model({model}):\n    name = 'model'\n"
        + "".join(
            f"    def load_with_{name}(self, path): return self.mutant(path, {number})\n"
            for number, name in enumerate(loaders)
        ),
    )
    project.crossload(
        *("run", "--no-cache", "-k", "model", "--loader", ",".join(["native", *loaders])),
        status=1,
        MUTATION_NOTES=str(tmp_path),
    )

    verdicts = {cell["loader"]: cell["verdict"] for cell in project.cells().values()}
    assert verdicts["native"] == "exact"
    assert "error" not in verdicts.values()
    notes = {path.stem: json.loads(path.read_text()) for path in tmp_path.glob("model/*.json")}
    assert [name for name in loaders if name not in notes and verdicts[name] != "crashed"] == []
    changed = [name for name, note in notes.items() if note["behaves_otherwise"]]
    assert changed
    assert [notes[name]["site"] for name in changed if verdicts[name] == "exact"] == []
    assert {verdicts[n] for n, note in notes.items() if note["site"] is None} <= {"exact"}
