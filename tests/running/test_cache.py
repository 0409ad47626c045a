"""A cached verdict must never outlive what it was made from."""

import shutil
import sys
from pathlib import Path

import pytest

import crossload
from support import CHANGES_RATE, ONE_ENVIRONMENT, PLAIN_MATRIX, TWO_ENVIRONMENTS, site_packages

pytestmark = pytest.mark.mostly_integration

USES = 'def load(self, path):\n    return {{**super().load(path), "rate": {}}}'


@pytest.mark.quick
def test_only_the_edited_case_runs_again(project):
    project.with_cases(one="x = 1", two="y = 2").crossload("run")
    project.crossload("run")
    assert project.ran() == set()
    project.edit("matrix/cases/models.py", "x = 1", "x = 3")
    project.crossload("run")
    assert project.ran() == {"one"}
    project.crossload("run", "--no-cache")
    assert project.ran() == {"one", "two"}


def test_a_case_runs_again_when_the_case_that_it_derives_from_is_edited(project):
    project.with_cases(one=USES.format(0.13), two="")
    project.edit("matrix/cases/models.py", "Two(Base)", "Two(One)")
    project.crossload("run")
    project.edit("matrix/cases/models.py", "0.13", "0.14")
    project.crossload("run", status=1)
    assert set(project.verdicts().values()) == {"wrong"}


@pytest.mark.quick
@pytest.mark.parametrize(
    ("file", "text", "expression"),
    [
        ("matrix/cases/helper.py", "RATE = 0.13", "__import__('helper').RATE"),
        ("matrix/cases/deep/__init__.py", "RATE = 0.13", "__import__('deep').RATE"),
        ("matrix/cases/rate.txt", "0.13", "float(open(__file__[:-9] + 'rate.txt').read())"),
        (
            "elsewhere/far.py",
            "RATE = 0.13",
            "__import__('sys').path.append(__file__[:-22] + 'elsewhere') or __import__('far').RATE",
        ),
    ],
)
def test_an_edit_to_what_a_case_uses(project, file, text, expression):
    project.write(file, text)
    project.with_cases(uses=USES.format(expression)).crossload("run")
    project.write(file, text.replace("0.13", "0.140"))
    project.crossload("run", status=1)
    assert project.verdicts() == {"uses/new/new/native": "wrong"}


@pytest.mark.posix
@pytest.mark.quick
@pytest.mark.parametrize(
    ("file", "name"),
    [
        ("elsewhere/rate.txt", "linked/rate.txt"),
        ("matrix/cases/.rate", ".rate"),
        ("matrix/cases/rate.py", "rate.py"),
        ("matrix/cases/other.py", "other.py"),
    ],
)
def test_an_edit_to_data_that_a_case_reads(project, file, name):
    case = "from ._base import Base\nclass Other(Base):\n    name = 'other'\n"
    project.write(file, f"{case if name == 'other.py' else ''}# 0.13")
    read = f"float((Path(__file__).parent / '{name}').read_text().split()[-1])"
    project.with_cases(uses=USES.format(read), apart="x = 1")
    project.edit("matrix/cases/models.py", "import Base", "import Base\nfrom pathlib import Path")
    (project.folder / "matrix/cases/linked").symlink_to(project.folder / "elsewhere")
    (project.folder / "matrix/cases/loop").symlink_to(".")
    project.crossload("run")
    project.write("matrix/cases/.models.py.swp", "an editor's")
    project.edit("matrix/cases/models.py", "x = 1", "x = 2")
    project.crossload("run")
    assert project.ran() == {"apart"}
    project.edit(file, "0.13", "0.14")
    project.crossload("run", status=1)
    assert project.verdicts()["uses/new/new/native"] == "wrong"


def test_an_edit_inside_a_package_of_an_existing_environment(project):
    project.uv("venv", "--python", sys.executable, ".venv")
    project.uv("pip", "install", "--python", ".venv", "--link-mode", "copy", "six==1.16.0")
    body = USES.format("getattr(__import__('six'), 'RATE', 0.13)")
    project.with_cases('[[environment]]\nname = "new"\ninterpreter = "../.venv"', uses=body)
    project.crossload("run")
    (installed,) = project.folder.rglob("six.py")
    installed.write_text(installed.read_text() + "RATE = 0.2\n")
    project.crossload("run", status=1)


def test_a_package_that_appears_in_an_existing_environment(project):
    project.uv("venv", "--python", sys.executable, ".venv")
    body = "def load(self, path):\n    import six\n    return super().load(path)"
    project.with_cases('[[environment]]\nname = "new"\ninterpreter = "../.venv"', uses=body)
    project.crossload("run", status=1)
    project.uv("pip", "install", "--python", ".venv", "six==1.16.0")
    project.crossload("run")


def test_an_edit_to_crossload_itself(project, tmp_path):
    shutil.copytree(Path(crossload.__file__).parent, tmp_path / "copy/crossload")
    project.variables["PYTHONPATH"] = str(tmp_path / "copy")
    project.with_cases(sound="").crossload("run")
    with open(tmp_path / "copy/crossload/verdicts/tensors.py", "a") as source:
        source.write("# edited\n")
    project.crossload("run")
    assert project.ran() == {"sound"}


@pytest.mark.quick
def test_a_time_out_is_not_remembered(project):
    project.with_cases(slow="def load(self, path): __import__('time').sleep(60)")
    for _ in range(2):
        project.crossload("run", "--timeout", "0.5", status=1)
        assert project.ran() == {"slow"}


UNKNOWN = "def load(self, path): raise ValueError('no')"
KNOWN = "[[outcome]]\ncells = 'odd'\nverdict = 'obscure'\ncause = 'ValueError: no'\nreason = 'Why.'"


def without_timings(results):
    cells = [{**cell, "cached": None} for cell in results["cells"]]
    return {**results, "seconds": None, "cells": cells}


@pytest.mark.quick
def test_a_run_that_is_recalled_whole_has_the_same_results(project):
    warns = "def load(self, path):\n    __import__('warnings').warn('rate')\n    return {'rate': 0}"
    skips = "requires = ['torch']"
    project.with_cases(TWO_ENVIRONMENTS, a="", b=CHANGES_RATE, c=UNKNOWN, d=warns, e=skips)
    project.crossload("run", status=1)
    first = project.results()
    project.crossload("run", status=1)
    assert without_timings(project.results()) == without_timings(first)
    assert project.ran() == {"e"}


@pytest.mark.parametrize(
    ("file", "text", "status", "words"),
    [
        ("matrix/expected.toml", KNOWN, 0, "Why."),
        (
            "matrix/matrix.toml",
            f"require-exact = ['typo']\n{ONE_ENVIRONMENT}",
            1,
            "matches no cell",
        ),
        (
            "matrix/causes.toml",
            "[[known]]\nid = 'x'\nexception = 'no'\ncause = 'It says no.'\nremedy = 'Ask again.'",
            1,
            "It says no.",
        ),
        ("golden_models/new/odd/files/model", "damaged", 2, "odd/files/model"),
    ],
)
def test_a_whole_run_is_not_recalled_after_an_edit_that_no_job_sees(
    project, file, text, status, words
):
    project.with_cases(odd=UNKNOWN).crossload("golden", "add", "new")
    assert words not in project.crossload("run", status=1)
    project.write(file, text)
    assert words in project.crossload("run", status=status)


READS_BY_C = """
def load(self, path):
    import ctypes, os
    from pathlib import Path
    library, text = ctypes.CDLL(None), ctypes.create_string_buffer(9)
    library.read(library.open(os.fsencode({}), 0), text, 8)
    return {{**super().load(path), "rate": float(text.value)}}
"""


@pytest.mark.posix
@pytest.mark.quick
@pytest.mark.parametrize(
    "place",
    [
        "Path(__file__).parents[2] / 'data/rate.txt'",
        "Path(__file__).parent.parent.parent / 'data' / 'rate.txt'",
        "os.path.join(os.path.dirname(__file__), '..', '..', 'data', 'rate.txt')",
        "os.environ['DATA'] + os.sep + 'rate.txt'",
        "'FOLDER/rate.txt'",
        "__import__('places').RATE",
    ],
)
def test_an_edit_to_data_outside_the_cases_that_compiled_code_reads(project, place):
    folder = project.write("data/rate.txt", "0.13").parent
    project.variables["DATA"] = str(folder)
    if "places" in place:
        project.write("matrix/cases/places.py", f"RATE = {str(folder / 'rate.txt')!r}")
    project.with_cases(uses=READS_BY_C.format(place.replace("FOLDER", str(folder))))
    project.crossload("run")
    project.write("data/rate.txt", "0.14")
    project.crossload("run", status=1)


@pytest.mark.quick
@pytest.mark.parametrize(
    ("expression", "change"),
    [
        ("float(open(DATA / 'rate.txt').read())", "rate.txt"),
        ("0.14 if len(os.listdir(DATA)) > 1 else 0.13", "another.txt"),
        ("0.14 if (DATA / 'flag').exists() else 0.13", "flag"),
        ("0.14 if os.path.isfile(DATA / 'flag') else 0.13", "flag"),
        ("0.14 if importlib.util.find_spec('speedups') else 0.13", "speedups.py"),
        ("float(os.environ.get('TERM_RATE', 0.13))", "TERM_RATE"),
        ("float(subprocess.check_output([sys.executable, '-c', CAT, DATA]))", "rate.txt"),
    ],
)
@pytest.mark.parametrize("when", ["RATE = {}\nrate = lambda: RATE", "rate = lambda: {}"])
def test_a_change_in_what_the_library_reads(project, expression, change, when):
    """While a warm worker imports it, or in the job."""
    folder = project.write("data/rate.txt", "0.13").parent
    project.uv("venv", "--python", sys.executable, ".venv")
    (site_packages(project.folder / ".venv") / "library.py").write_text(
        "import importlib.util, os, pathlib, subprocess, sys\n"
        f"DATA = pathlib.Path({str(folder)!r})\n"
        "CAT = 'import sys; print(open(sys.argv[1] + \"/rate.txt\").read())'\n"
        + when.format(expression)
    )
    matrix = '[[environment]]\nname = "new"\ninterpreter = "../.venv"'
    project.with_cases(matrix, uses=USES.format("library.rate()"))
    project.edit("matrix/cases/models.py", "import Base", "import Base\nimport library")
    for _ in range(2):
        project.crossload("run")
    assert project.ran() == ({"uses"} if "subprocess" in expression else set())
    if change.isupper():
        project.variables[change] = "0.14"
    elif change.endswith(".py"):
        (site_packages(project.folder / ".venv") / change).touch()
    else:
        project.write(f"data/{change}", "0.14")
    project.crossload("run", status=1)


def test_what_python_37_ran_is_not_cached(project):
    """It has no audit hooks, so nothing is known of what it read."""
    for _ in range(2):
        project.with_cases(PLAIN_MATRIX, sound="").crossload("run")
    cached = {name for name, cell in project.cells().items() if cell.get("cached")}
    assert cached == {"sound/old/new/native", "sound/new/new/native"}


@pytest.mark.posix
def test_a_pass_that_no_cache_disproved_does_not_come_back(project):
    """`os.access` stands for whatever the cache cannot see."""
    flag = project.folder / "flag"
    project.uv("venv", "--python", sys.executable, ".venv")
    library = f"import os\nrate = lambda: 0.13 + os.access({str(flag)!r}, os.F_OK)"
    (site_packages(project.folder / ".venv") / "library.py").write_text(library)
    matrix = '[[environment]]\nname = "new"\ninterpreter = "../.venv"'
    project.with_cases(matrix, uses=USES.format("__import__('library').rate()"), other="")
    project.crossload("run")
    flag.touch()
    project.crossload("run", "-k", "uses", "--no-cache", status=1)
    project.crossload("run", status=1)
    assert project.ran() == {"uses"}
