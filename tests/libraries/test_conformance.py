"""Every built-in library passes the suite that third parties are given."""

import shutil
from pathlib import Path

import pytest

from crossload.portable.registry import libraries
from crossload.testing import assert_conforms
from support import real_python

#: The environment of each, and whether it identifies users' files.
LIBRARIES = {
    "catboost": ("others_new", True),
    "data": ("sklearn_1.10", True),
    "gym": ("py_3.13", False),
    "keras": ("keras_3.16", True),
    "lightgbm": ("boost_3.5", True),
    "lightning": ("lightning_2.6", True),
    "mlflow": ("mlflow_1.23", True),
    "onnx": ("others_new", True),
    "pandas": ("sklearn_1.10", True),
    "safetensors": ("torch_2.16", True),
    "sb3": ("sb3_2.9", True),
    "sklearn": ("sklearn_1.4", True),
    "skops": ("others_new", True),
    "stable-baselines": ("sb_2.10.2", True),
    "torch": ("sb3_2.9", True),
    "transformers": ("transformers_5.27", True),
    "xgboost": ("boost_3.5", True),
}


def test_no_library_is_left_out():
    assert set(LIBRARIES) == {library.name for library in libraries()}


@pytest.mark.integration
@pytest.mark.parametrize("name", LIBRARIES)
@pytest.mark.sweep
def test_it_conforms(name, tmp_path):
    environment, has_files = LIBRARIES[name]
    shutil.copytree(Path(__file__).with_name("conformance"), tmp_path / "cases")
    matrix = tmp_path / "matrix.toml"
    matrix.write_text(f"[[environment]]\nname = 'it'\ninterpreter = '{real_python(environment)}'\n")
    passed = assert_conforms(name, matrix=matrix, environment="it", case=name)
    assert "case/coverage" in passed
    assert ("file/coverage" in passed) == has_files
