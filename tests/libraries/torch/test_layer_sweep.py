"""Every layer of torch.nn, from the oldest torch into the newest, against a plain script."""

import ast
import json
import shutil
from pathlib import Path

import pytest

from support import REPOSITORY, Project, real_python

pytestmark = [pytest.mark.integration, pytest.mark.sweep]

#: Base classes, which have no forward pass.
ABSTRACT = {"Module", "Container", "RNNBase", "RNNCellBase"}
LISTS_LAYERS = """
from torch import nn
print(*(n for n, c in vars(nn).items() if isinstance(c, type) and issubclass(c, nn.Module)))
"""


@pytest.fixture(scope="module")
def sources():
    nodes = ast.walk(ast.parse((REPOSITORY / "matrix/cases/torch_layers.py").read_text()))
    assignments = (node for node in nodes if isinstance(node, ast.Assign))
    tables = (node.value for node in assignments if ast.unparse(node.targets) == "variants")
    return {
        name: one["source"] for table in tables for name, one in ast.literal_eval(table).items()
    }


@pytest.fixture(scope="module")
def project(tmp_path_factory, sources):
    project = Project(tmp_path_factory.mktemp("layers"), None)
    shutil.copy(Path(__file__).with_name("scripts") / "layers.py", project.folder)
    project.write("sources.json", json.dumps(sources))
    project.execute(real_python("torch_1.9"), "layers.py", "save", "sources.json")
    pythons = ["--from-python", real_python("torch_1.9"), "--python", real_python("torch_2.16")]
    options = ["--script", "layers.py", "-o", "copies", "--json", "migrated.json"]
    # These two are inside a module of the script's own, which needs rows.
    rows = project.write("rows.csv", "1," * 11 + "2\n" + "3," * 11 + "4\n")
    project.crossload("migrate", "models/Parameter*", *pythons, *options, "--inputs", rows)
    project.crossload("migrate", "models", "--exclude=Parameter*", *pythons, *options, status=1)
    project.execute(real_python("torch_2.16"), "layers.py", "judge")
    return project


def test_no_layer_is_left_out(project, sources):
    layers = project.execute(real_python("torch_1.9"), "-c", LISTS_LAYERS).split()
    assert set(layers) - sources.keys() == ABSTRACT
    # This one runs only on a GPU.
    assert sources.keys() - project.results("working.json")["models"].keys() == {"SyncBatchNorm"}


def test_every_layer_that_can_be_called_migrates(project):
    cells = project.results("migrated.json")["cells"]
    assert {c["case"]: c["verdict"] for c in cells if c["verdict"] != "exact"} == {
        "SyncBatchNorm.pt": "unverified"
    }
    assert all(project.results("working.json")["copies"].values())


def test_a_trusted_load_is_exact_just_where_the_layer_works(project):
    project.copy(REPOSITORY / "matrix", "matrix")
    project.copy(REPOSITORY / "golden_models", "golden_models")
    project.crossload("run", "-m", "torch", "-k", "torch_layer_*", "--all-fallbacks")
    working = project.results("working.json")["models"]
    verdicts = project.verdicts()
    trusted = {n: verdicts[f"torch_layer_{n}/torch_1.9/torch_2.16/trusted"] for n in working}
    assert {name: verdict == "exact" for name, verdict in trusted.items()} == working
    assert not all(working.values())
