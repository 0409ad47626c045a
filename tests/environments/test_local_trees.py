"""Any change to what a local package ships is seen, and a log file is not."""

import os
import sys

import pytest

from package_index import installed
from support import LIBRARY, ONE_ENVIRONMENT, write_library

pytestmark = pytest.mark.mostly_integration

READS = """
def load(self, path):
    import pathlib, toy
    files = pathlib.Path(toy.__file__).parent.glob({pattern!r})
    changed = any(file.read_bytes().startswith(b"#new") for file in files)
    return {{**super().load(path), **({{"rate": 0.2}} if changed else {{}})}}
"""


def repository(project, pattern, matrix=f'{ONE_ENVIRONMENT}packages = [".."]'):
    write_library(project, "1.0")
    project.with_cases(matrix, reads=READS.format(pattern=pattern))
    project.write(".gitignore", "generated*\n.data\n.venv\nruns\n")
    project.git("init")
    return project


@pytest.mark.quick
@pytest.mark.parametrize("name", ["generated.py", ".data/table.txt", "generated/table.log"])
def test_a_changed_file_that_git_ignores(project, name):
    repository(project, name).write(f"toy/{name}", "#old")
    project.crossload("run")
    project.write(f"toy/{name}", "#new")
    project.crossload("run", status=1)


def test_a_new_file_that_git_ignores(project):
    repository(project, "generated.txt").crossload("run")
    project.write("toy/generated.txt", "#new")
    project.crossload("run", status=1)


def test_a_dot_folder_outside_a_repository(project):
    write_library(project, "1.0")
    matrix = f'{ONE_ENVIRONMENT}packages = [".."]'
    project.with_cases(matrix, reads=READS.format(pattern=".data/a")).write("toy/.data/a", "#old")
    project.crossload("run")
    project.write("toy/.data/a", "#new")
    project.crossload("run", status=1)


def test_a_large_file_that_keeps_its_size_and_time(project):
    path = repository(project, "large.bin").write("toy/large.bin", "#old" + "0" * 21_000_000)
    project.crossload("run")
    before = path.stat()
    with path.open("r+b") as file:
        file.write(b"#new")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    project.crossload("run", status=1)


def test_logs_and_ignored_output_rebuild_nothing(project):
    repository(project, "none").crossload("run")
    for name in ("train.log", "toy/debug.log", "runs/1/events", "generated.csv", ".coverage"):
        project.write(name, "output")
    project.git("add", ".")
    project.git("commit", "-m", "Add")
    assert "building" not in project.crossload("run")
    assert project.ran() == set()


@pytest.mark.posix
def test_a_version_from_git_tags_and_a_linked_file(project, tmp_path):
    text = f"""
    [build-system]
    requires = ["setuptools==80.9.0", "setuptools-scm==8.3.1"]
    build-backend = "setuptools.build_meta"

    [project]
    name = "{LIBRARY}"
    dynamic = ["version"]

    [tool.setuptools]
    packages = ["toy"]

    [tool.setuptools_scm]
    version_file = "toy/generated_version.py"
    """
    repository(project, "generated.py").crossload("lock")
    project.write("pyproject.toml", text)
    project.write(".gitignore", "generated*\n*.egg-info\n.crossload\n")
    (project.folder / "toy/generated.py").symlink_to(project.write("../linked.py", "#old"))
    for command in (["add", "."], ["commit", "-m", "Add"], ["tag", "v1.0"]):
        project.git(*command)
    project.crossload("run")
    assert "building" not in project.crossload("run")
    project.git("tag", "--delete", "v1.0")
    project.git("tag", "v2.0")
    project.crossload("run")
    assert installed(project) == {LIBRARY: "2.0"}
    project.write("../linked.py", "#new")
    project.crossload("run", status=1)


def test_ignored_data_of_an_editable_install(project):
    matrix = '[[environment]]\nname = "new"\ninterpreter = "../.venv"'
    repository(project, "generated.txt", matrix).write("toy/generated.txt", "#old")
    project.uv("venv", "--python", sys.executable, ".venv")
    project.uv("pip", "install", "--python", ".venv", "-e", ".")
    project.crossload("run")
    project.write("train.log", "output")
    project.crossload("run")
    assert project.ran() == set()
    project.write("toy/generated.txt", "#new")
    project.crossload("run", status=1)
