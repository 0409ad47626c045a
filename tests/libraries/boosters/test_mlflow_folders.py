"""MLflow model folders: what their text can cause, and copies that MLflow itself loads."""

import json

import numpy as np
import pytest

from crossload import LoadError
from crossload.commands.inspect import inspect_file
from support import REPOSITORY, Project, real_python

MANIFEST = """\
flavors:
  python_function:
    loader_module: mlflow.lightgbm
  lightgbm:
    data: model.lgb
    lgb_version: '3.3.2'
metadata:
  data: the user's own note
"""
STUMP = """\
tree
version=v3
feature_names=age
feature_infos=[1:9]

Tree=0
num_leaves=1
leaf_value=0.25

end of trees
"""


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "model").mkdir()
    (tmp_path / "model/MLmodel").write_text(MANIFEST)
    (tmp_path / "model/model.lgb").write_text(STUMP)
    return tmp_path / "model"


def versions_of(folder):
    return {name: found.version for name, found in inspect_file(folder).versions.items()}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_manifest_comes_before_the_requirements(folder, encoding):
    pins = "numpy==1.21.6\r\nlightgbm==4.0.0\r\nScikit_Learn == 1.0.2  # as in training\r\n"
    (folder / "requirements.txt").write_bytes(pins.encode(encoding))
    (folder / "conda.yaml").write_text("dependencies:\n- pandas=1.3.5=py39_0\n- numpy=1.19.0\n")
    assert versions_of(folder) == {
        "lightgbm": "3.3.2",
        "numpy": "1.21.6",
        "scikit-learn": "1.0.2",
        "pandas": "1.3.5",
    }


def test_requirements_choose_only_versions_of_known_packages(folder):
    lines = ("--index-url file:///other", "stranger==1.0", "torch==2.3.0", "scipy @ file:///other")
    (folder / "requirements.txt").write_text("\n".join([*lines, "numpy==1.x!y"]))
    assert versions_of(folder) == {"lightgbm": "3.3.2"}
    assert not {"other", "stranger", "torch"} & set(inspect_file(folder).environment.split('"'))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("model.lgb", "../outside.lgb", "which is no file in the folder"),
        ("model.lgb", "absent.lgb", "which is no file in the folder"),
        ("model.lgb", "MLmodel", "its model MLmodel cannot be read"),
        ("  lightgbm:", "  prophet:", "of the flavour python_function and prophet"),
    ],
)
def test_a_folder_that_cannot_be_read_says_why(folder, old, new, message):
    (folder.parent / "outside.lgb").write_text(STUMP)
    (folder / "MLmodel").write_text(MANIFEST.replace(old, new))
    with pytest.raises(LoadError, match=message):
        inspect_file(folder)


@pytest.mark.integration
@pytest.mark.sweep
def test_mlflow_loads_each_copy_and_it_answers_as_before(tmp_path):
    project, script = Project(tmp_path, None), REPOSITORY / "tests/scripts/mlflow_models.py"
    reader = real_python("mlflow_3.19")
    project.execute(real_python("mlflow_1.23"), script, "save", "models", "before.json")
    options = "--python", reader, "--timeout", "300"
    assert "on 7 recorded rows" in project.crossload("migrate", "models", "-o", "copies", *options)
    project.execute(reader, script, "call", "copies", "after.json")
    before, after = (json.loads(project.read(name)) for name in ("before.json", "after.json"))
    assert before.keys() == after.keys() == {"forest", "leaves", "trees"}
    for name, expected in before.items():
        np.testing.assert_allclose(after[name], expected, 1e-5, 1e-6)
    pins = project.read("copies/trees/requirements.txt").split()
    assert {"mlflow", "xgboost==3.5.0", "psutil", "pandas==3.1.2"} < set(pins)
    assert not any(sign in pin for pin in pins for sign in "<~")
    assert "1.7.3" not in project.read("copies/trees/constraints.txt")
    assert "- python=3.13." in project.read("copies/trees/conda.yaml")
    assert "sklearn_version: 1.10.0\n" in project.read("copies/forest/MLmodel")
    assert versions_of(tmp_path / "copies/leaves")["lightgbm"] == "4.7.0"


@pytest.mark.integration
@pytest.mark.sweep
@pytest.mark.parametrize(
    ("writer", "reader", "kinds"),
    [
        ("others_old", "others_new", ["pyfunc"]),
        ("others_new", "others_new", ["skops", "pyfunc"]),
        ("mlflow_torch", "mlflow_torch", ["pickle", "pt2"]),
    ],
)
def test_the_copy_of_each_other_flavour_is_a_folder_that_mlflow_loads(
    tmp_path, writer, reader, kinds
):
    project, script = Project(tmp_path, None), REPOSITORY / "tests/scripts/mlflow_classes.py"
    project.execute(real_python(writer), script, "save", "models", *kinds)
    options = "--python", real_python(reader), "--script", script, "--timeout", "300"
    output = project.crossload("migrate", "models", "-o", "copies", *options)
    assert output.count("on 8 recorded rows") == len(kinds), output
    project.execute(real_python(reader), script, "call", "copies", *kinds)
    before, after = (json.loads(project.read(name)) for name in ("save.json", "call.json"))
    for kind in kinds:
        np.testing.assert_allclose(after[kind], before[kind], 1e-5, 1e-6)
