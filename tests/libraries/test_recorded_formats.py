"""Each library's file is recorded, checked against its record, and given by `crossload.load`."""

import shutil
import tomllib
from pathlib import Path

import pytest

from libraries.test_conformance import LIBRARIES
from support import REPOSITORY, existing, members_of, real_python

#: The class of what `crossload.load` gives, where the environment's Python can run crossload.
LOADED = {
    "catboost": "CatBoost",
    "keras": "Sequential",
    "lightgbm": "Booster",
    "lightning": "dict",
    "onnx": "InferenceSession",
    "safetensors": "dict",
    "sb3": "A2C",
    "sklearn": "Pipeline",
    "skops": "Ridge",
    "torch": "dict",
    "transformers": "dict",
    "xgboost": "Booster",
}
LOAD = "import sys, crossload; print('it is', type(crossload.load(sys.argv[1])).__name__)"


@pytest.mark.integration
@pytest.mark.sweep
@pytest.mark.parametrize("name", [name for name, (_, has_files) in LIBRARIES.items() if has_files])
def test_a_file_is_recorded_and_replayed(name, project):
    python = real_python(LIBRARIES[name][0])
    project.copy(Path(__file__).with_name("conformance"), "matrix/cases")
    project.copy(Path(__file__).with_name("conformance"), "src/crossload_cases")
    project.write("matrix/matrix.toml", existing("it", python))
    project.crossload("debug", f"{name}/it/it")
    (saved,) = project.folder.glob(".crossload/debug/*/model*")
    file = Path(shutil.move(saved, project.folder))
    options = (file.name, "--python", python, "--path", "src")
    project.crossload("record", *options)
    content = b"".join(members_of(f"{file}.crossload").values())
    for folder in (project.folder.parent, project.disk, Path.home()):
        assert f"{folder}/".encode() not in content
    assert "\n1 same, 0 repairable" in project.crossload("check", *options)
    if name in LOADED:
        needed = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"][
            "dependencies"
        ]
        needed = [one for one in needed if not one.startswith(("h5py", "numpy", "pyarrow", "uv"))]
        project.uv("pip", "install", "--system-certs", "--python", python, "--target=src", *needed)
        path = f"{REPOSITORY / 'harness'}:src"
        assert f"it is {LOADED[name]}" in project.execute(
            python, "-Bc", LOAD, file, PYTHONPATH=path
        )
