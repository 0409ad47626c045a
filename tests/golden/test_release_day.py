"""Golden models of a working tree: their version, their commit and their size."""

import json
import sys

import pytest

from support import (
    LIBRARY,
    LIBRARY_CASE,
    LIBRARY_SOURCE,
    ONE_ENVIRONMENT,
    PYTHON,
    existing,
    publish,
    write_library,
)

pytestmark = [pytest.mark.mostly_integration, pytest.mark.tools("git")]

FROM_TAGS = f"""
[build-system]
requires = ["flit_scm==1.7.0"]
build-backend = "flit_scm:buildapi"

[project]
name = "{LIBRARY}"
description = "A line"
dynamic = ["version"]

[tool.flit.module]
name = "toy"

[tool.setuptools_scm]
write_to = "toy/_version.py"
"""


@pytest.fixture
def library(project):
    write_library(project, "1.0")
    entry = f'[[environment]]\nname = "dev"\npython = "{PYTHON}"\npackages = [".."]\n'
    project.write("matrix/matrix.toml", entry)
    project.write("matrix/cases/line.py", LIBRARY_CASE)
    project.git("init")
    return project


def commit(project):
    project.git("add", ".")
    project.git("commit", "-m", "Work")
    return project.git("rev-parse", "HEAD").strip()


def provenance(project, version):
    manifest = json.loads(project.read(f"golden_models/{LIBRARY}_{version}/manifest.json"))
    return manifest["provenance"][0]


def test_a_version_from_a_new_tag_and_a_refresh_from_its_commit(library):
    library.write("pyproject.toml", FROM_TAGS)
    library.write("toy/__init__.py", f"from ._version import __version__\n{LIBRARY_SOURCE}")
    library.write(".gitignore", "_version.py\n")
    commit(library)
    library.git("tag", "v1.0")
    library.crossload("lock")
    released = commit(library)
    library.crossload("run")  # builds the tree as it is before the tag
    library.git("tag", "v1.1")
    assert f"_1.1: 1 model added (commit {released[:10]})" in library.crossload(
        "golden", "add", "dev"
    )
    assert provenance(library, "1.1")["commit"] == released

    library.edit("toy/__init__.py", "* x", "* x if x != 4 else 0")
    library.edit("matrix/cases/line.py", '{"prediction"', '{"four": model.predict(4), "prediction"')
    commit(library)
    assert "NOT CHECKED" in library.crossload("run")
    assert "1 model refreshed" in library.crossload("golden", "refresh")
    assert "output four" in library.crossload("run", status=1)

    # Format 1 recorded no commit, so the release's tag must stand in.
    path = f"golden_models/{LIBRARY}_1.1/manifest.json"
    manifest = json.loads(library.read(path))
    del manifest["cases"]["line"]["description"], manifest["provenance"][0]["sources"]
    library.write(path, json.dumps({**manifest, "format": 1}))
    assert "1 model refreshed" in library.crossload("golden", "refresh")
    assert library.git("status", "--porcelain", "--", ".", ":!golden_models") == ""


def test_a_dirty_tree_or_a_version_that_was_not_raised_is_refused(library):
    def add(*options, status=2):
        return library.crossload("golden", "add", "dev", *options, status=status)

    commit(library)
    library.git("tag", "v1.0")
    library.write("toy/extra.py", "")
    assert "is dirty: toy/extra.py changed" in add()
    assert not (library.folder / "golden_models").exists()
    (library.folder / "toy/extra.py").rename(library.folder / "notes.txt")
    library.edit("matrix/cases/line.py", "1.7", "1.8")
    add(status=0)
    assert "dirty" not in provenance(library, "1.0")

    library.edit("toy/__init__.py", "* x", "* x * 1")
    assert "is dirty: toy/__init__.py changed" in add()
    commit(library)
    assert "was written by other code" in add()
    library.git("tag", "v1.1")
    assert f"tagged v1.1, but {LIBRARY} builds as version 1.0" in add()

    write_library(library, "1.1")
    assert ", dirty)" in add("--allow-dirty", status=0)
    assert provenance(library, "1.1")["dirty"]
    library.edit("toy/__init__.py", "* 1", "")
    library.edit("matrix/cases/line.py", "return vars(model)", "return {}")
    output = library.crossload("golden", "refresh", status=1)
    assert f"{LIBRARY}_1.0: 1 model refreshed" in output
    assert "came from a dirty working tree" in output
    assert "1 model refreshed" in library.crossload("golden", "refresh", "--in", "dev")


def test_each_folder_has_a_budget_of_its_own(project):
    large = "def build(self): return {'weights': bytes(9000), 'rate': 1}"
    matrix = f'golden-budget = "30KB"\n{ONE_ENVIRONMENT}'
    project.with_cases(matrix, large=large)
    for name in ("first", "second"):
        project.crossload("golden", "add", "new", "--as", name)
    project.crossload("golden", "verify")
    project.with_cases(matrix, large=large, larger=large.replace("9000", "9500"))
    output = project.crossload("golden", "add", "new", "--as", "first", status=2)
    assert "over its `golden-budget` of 30,000. The largest: larger" in output
    assert not (project.folder / "golden_models/first/larger").exists()
    project.edit("matrix/matrix.toml", "30KB", "10KB")
    assert "FAILED: 2 problems" in project.crossload("golden", "verify", status=1)


def test_an_editable_install_is_a_working_tree_too(library, tmp_path):
    library.uv("venv", "--python", sys.executable, tmp_path / "venv")
    library.uv("pip", "install", "--python", tmp_path / "venv", "-e", ".")
    library.write("matrix/matrix.toml", existing("dev", tmp_path / "venv"))
    head = commit(library)
    library.write("toy/extra.py", "")
    assert "is dirty: toy/extra.py" in library.crossload("golden", "add", "dev", status=2)
    (library.folder / "toy/extra.py").unlink()
    assert f"(commit {head[:10]})" in library.crossload("golden", "add", "dev", "--as", "v1.0")
    assert str(tmp_path) not in library.read("golden_models/v1.0/manifest.json")
    library.edit("matrix/cases/line.py", "return vars(model)", "return {}")
    assert "1 model refreshed" in library.crossload("golden", "refresh")


def test_a_patched_commit_is_not_filed_under_a_published_version(library):
    publish(library, "7.0")
    library.edit("toy/__init__.py", "* x", "* x * 1")
    commit(library)
    output = library.crossload("golden", "add", "dev", status=2)
    assert "7.0 is published" in output
    assert "toy/__init__.py" in output
    assert not (library.folder / "golden_models" / f"{LIBRARY}_7.0").exists()
    library.edit("toy/__init__.py", "* x * 1", "* x")
    commit(library)
    assert "_7.0: 1 model added" in library.crossload("golden", "add", "dev")
