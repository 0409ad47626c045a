"""glibc 2.41 and later refuse a library that asks for an executable stack, unless told at start."""

import struct
import sys

import pytest

from crossload.environments.executable_stack import SETTING, needs_executable_stack
from crossload.environments.installed import borrow
from crossload.matrix.definition import read_matrix
from support import (
    LIBRARY,
    LIBRARY_CASE,
    LIBRARY_SOURCE,
    ONE_ENVIRONMENT,
    REPOSITORY,
    publish,
    real_python,
)

pytestmark = pytest.mark.linux

MATRIX = read_matrix(REPOSITORY / "matrix/matrix.toml")
LOAD, STACK = 1, 0x6474E551
OTHER = "glibc.malloc.arena_max=2"
RECORDS = """
def build(self):
    import os
    open(os.environ["LC_RECORD"], "w").write(os.environ.get("GLIBC_TUNABLES", ""))
    return super().build()
"""


def elf(*segments):
    header = struct.pack("<6s26xQ14xHH6x", b"\x7fELF\x02\x01", 64, 56, len(segments))
    return header + b"".join(struct.pack("<II48x", *segment) for segment in segments)


def environment_with(project, name, content):
    project.uv("venv", "--python", sys.executable, "venv")
    (packages,) = project.folder.glob("venv/lib/*/site-packages")
    (packages / "library").mkdir()
    (packages / "library" / name).write_bytes(content)
    matrix = '[[environment]]\nname = "mine"\ninterpreter = "../venv/bin/python"'
    project.with_cases(matrix, records=RECORDS)
    project.variables.pop("GLIBC_TUNABLES", None)
    project.variables["LC_RECORD"] = str(project.folder / "tunables")
    return borrow("mine", project.folder / "venv", MATRIX)


@pytest.mark.parametrize(
    ("name", "content", "asks"),
    [
        ("libold.so", elf((LOAD, 5), (STACK, 7)), True),
        ("libold.so.1.2", elf((STACK, 7)), True),
        ("libsilent.so", elf((LOAD, 5)), True),
        ("libnew.so", elf((LOAD, 7), (STACK, 6)), False),
        ("libcut.so", elf((LOAD, 5), (STACK, 7))[:100], False),
        ("libscript.so", b"INPUT(libold.so.1)" * 9, False),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_request_is_read_from_the_library(project, name, content, asks):
    assert needs_executable_stack(environment_with(project, name, content)) == asks


@pytest.mark.parametrize(
    ("flags", "given", "seen"),
    [
        (7, "", SETTING),
        (7, OTHER, f"{OTHER}:{SETTING}"),
        (7, "glibc.rtld.execstack=1", "glibc.rtld.execstack=1"),
        (6, "", ""),
    ],
)
def test_a_worker_gets_the_tunable_only_if_it_needs_it(project, flags, given, seen):
    environment_with(project, "lib.so", elf((STACK, flags)))
    project.crossload("run", GLIBC_TUNABLES=given)
    assert project.read("tunables") == seen


@pytest.mark.integration
def test_tox_exec_gets_the_tunable(project):
    environment_with(project, "lib.so", elf((STACK, 7)))
    project.write("tox.ini", "[tox]")
    assert SETTING in project.python(
        "tox", "exec", "-e", "mine", "--", "printenv", "GLIBC_TUNABLES"
    )


@pytest.mark.integration
@pytest.mark.parametrize(("name", "asks"), [("sb3_1.4", True), ("sb3_2.9", False)])
def test_real_releases_of_torch(name, asks):
    assert needs_executable_stack(borrow(name, real_python(name), MATRIX)) == asks


@pytest.mark.integration
def test_a_reproduction_sets_the_tunable_for_itself(lone_project):
    project = lone_project
    project.variables.pop("GLIBC_TUNABLES", None)
    guard = f"import os\nassert {SETTING!r} in os.environ['GLIBC_TUNABLES']\n"
    project.write("toy/__init__.py", guard + LIBRARY_SOURCE)
    (project.folder / "toy/lib.so").write_bytes(elf((STACK, 7)))
    publish(project, "1.0")
    project.edit("toy/__init__.py", "coefficient", "slope")
    publish(project, "1.1")
    entries = [
        f'{ONE_ENVIRONMENT.replace("new", name)}packages = ["{LIBRARY}=={version}"]\n'
        for name, version in (("old", "1.0"), ("new", "1.1"))
    ]
    project.write("matrix/matrix.toml", "".join(entries))
    project.write("matrix/cases/line.py", LIBRARY_CASE)
    project.crossload("why", "line/old/new", "--json", "why.json")
    assert project.results("why.json")["reproduction_confirmed"]
