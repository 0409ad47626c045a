"""A run passes only where it looked, and every front reaches the same findings."""

import shutil

import pytest

from crossload.environments.interpreters import find_interpreter
from crossload.progress import Progress
from support import (
    BASE,
    CHANGES_RATE,
    NEW_ONLY,
    OLD_ONLY,
    ONE_ENVIRONMENT,
    PYTHON,
    TWO_ENVIRONMENTS,
    site_packages,
)

pytestmark = pytest.mark.mostly_integration

EVERYWHERE = "The case absent is skipped in every environment"
ALWAYS_SKIPS = "def build(self): raise __import__('crossload').SkipCase('no')"
REFUSES = "def load(self, path): raise ValueError('cannot read rate')"
LOSES = """
def build(self):
    return {"a": b"1", "b": b"2", "rate": 1}
def parameters(self, model):
    return {name: model[name] for name in "ab"}
def load(self, path):
    return {**super().load(path), **dict.fromkeys("a", b"0")}
"""


@pytest.mark.quick
@pytest.mark.parametrize(
    ("patterns", "body", "failing"),
    [
        (["*/*/new"], OLD_ONLY, ["old/new", "new/new"]),
        (["*/*/new"], NEW_ONLY, []),
        (["*/*/new"], "requires = ['nmupy']", ["old/new", "new/new"]),
        (["*"], NEW_ONLY, ["old/old"]),
        (["*/old/new"], NEW_ONLY, ["old/new"]),
        (["it/old/new"], NEW_ONLY, ["old/new"]),
        (["*/old/new", "!it"], NEW_ONLY, []),
        (["it/old/new/other"], f"{OLD_ONLY}\nload_with_other = Base.load", ["old/new"]),
    ],
)
def test_a_skipped_cell_under_require_exact(project, patterns, body, failing):
    matrix = f"require-exact = {patterns}\n{TWO_ENVIRONMENTS}"
    project.with_cases(matrix, sound="", it=body).crossload("run", status=int(bool(failing)))
    found = [finding.partition(": ")[0] for finding in project.results()["findings"]]
    found = [name for name in found if name in project.cells()]
    assert found == [f"it/{pair}/native" for pair in failing]


def test_a_required_reader_that_does_not_exist(project):
    matrix = f"require-exact = ['*/*/dev']\n{ONE_ENVIRONMENT}"
    matrix += "[[environment]]\nname = 'dev'\ninterpreter = '../.vnev'"
    assert "it was skipped" in project.with_cases(matrix, sound="").crossload("run", status=1)
    assert "cannot be accepted" in project.crossload("accept", status=1)


@pytest.mark.parametrize(("required", "is_advised"), [("'*'", False), ("'it'", True), ("", True)])
def test_accept_is_advised_only_for_findings_that_it_takes(project, required, is_advised):
    matrix = f"format = 2\nrequire-exact = [{required}]\n{ONE_ENVIRONMENT}"
    project.with_cases(matrix, sound="", it=REFUSES, other=REFUSES)
    for _ in ("judged", "cached"):
        assert ("crossload accept" in project.crossload("run", status=1)) == is_advised


def test_require_exact_alone_holds_a_fallback_to_account(project):
    matrix = f"require-exact = ['it/*/*/other']\n{ONE_ENVIRONMENT}"
    project.with_cases(matrix, it=f"{REFUSES}\nload_with_other = load").crossload("run", status=1)


@pytest.mark.parametrize("body", ["requires = ['nmupy']", ALWAYS_SKIPS])
def test_a_case_that_is_skipped_everywhere(project, body):
    project.with_cases(TWO_ENVIRONMENTS, sound="", absent=body).write("tox.ini", "[tox]")
    assert EVERYWHERE in project.crossload("run", status=1)
    assert EVERYWHERE in project.python("pytest", "--crossload", "-n", "2", status=1)
    for reader in ("old", "new"):
        project.crossload("run", "-k", f"*/{reader}/*/*", "--json", f"{reader}.json", status=None)
    assert project.crossload("report", "old.json", "new.json", status=1).count(EVERYWHERE) == 1
    assert EVERYWHERE in project.python("tox", status=1)
    project.crossload("run", "-k", "sound")


def test_a_narrow_selection_raises_no_false_alarm(project):
    project.with_cases(TWO_ENVIRONMENTS, sound="", recent=NEW_ONLY)
    project.crossload("run", "-e", "old")
    project.python("pytest", "--crossload", "-k", "old")
    for index in (1, 2):
        project.crossload("run", "--shard", f"{index}/2", "--json", f"{index}.json")
    project.crossload("report", "1.json", "2.json")


@pytest.mark.quick
def test_a_case_that_no_environment_takes(project):
    project.with_cases(f"{ONE_ENVIRONMENT}cases = ['sound']", sound="", absent="")
    assert "no environment runs the case absent" in project.crossload("run", status=1)


@pytest.mark.quick
def test_golden_models_that_names_no_folder(project):
    project.with_cases(f"golden-models = '../gold'\n{ONE_ENVIRONMENT}", sound="")
    assert "gold: is not a folder" in project.crossload("run", status=1)
    assert "is not a folder" in project.python("pytest", "--crossload", "-k", "sound", status=1)
    project.crossload("golden", "add", "new")
    project.crossload("run")
    shutil.rmtree(project.folder / "gold/new")
    assert "has no golden models" in project.crossload("run", status=1)


def test_golden_models_are_renamed_and_retired_on_purpose(project):
    project.with_cases(sound="", before="").crossload("golden", "add", "new")
    project.edit("matrix/cases/models.py", '"before"', '"after"')
    assert "crossload golden rename before" in project.crossload("run", status=1)
    assert "already has" in project.crossload("golden", "rename", "before", "sound", status=2)
    project.crossload("golden", "rename", "before", "after")
    project.crossload("run")
    assert project.verdicts()["after/golden:new/new/native"] == "exact"
    project.with_cases(sound="").crossload("golden", "remove", "after", "--from", "new")
    assert "1 golden model " in project.crossload("golden", "verify")
    project.crossload("run")
    project.crossload("golden", "remove", "sound")
    assert not (project.folder / "golden_models/new").exists()


def test_a_golden_model_that_every_reader_skips(project):
    project.with_cases(ONE_ENVIRONMENT.replace("new", "first") + TWO_ENVIRONMENTS, sound="", it="")
    project.crossload("golden", "add", "new")
    project.edit("matrix/cases/models.py", '"it"', f'"it"\n    {OLD_ONLY}')
    assert "it/golden:new is skipped in every reader" in project.crossload("run", status=1)


@pytest.mark.quick
def test_a_library_that_loads_nothing(project):
    project.with_cases(broken="def load(self, path): return {}['rate']").crossload("run", status=1)
    assert project.verdicts() == {"broken/new/new/native": "obscure"}


@pytest.mark.quick
def test_a_case_that_its_own_writer_refuses(project):
    project.with_cases(it=REFUSES, marked=f"suite = 'damaged'\n{REFUSES}")
    project.crossload("run", status=1)
    found = {c["suite"]: bool(c.get("finding")) for c in project.cells().values()}
    assert found == {"models": True, "damaged": False}
    project.with_cases(f"format = 2\n{ONE_ENVIRONMENT}", it=REFUSES)
    project.crossload("golden", "add", "new")
    assert "2 findings" in project.crossload("run", status=1)
    assert "2 cells recorded" in project.crossload("accept")
    assert "lists the known failures" in project.crossload("run")


@pytest.mark.quick
def test_an_accepted_loss_does_not_hide_a_further_one(project):
    project.with_cases(it=LOSES).crossload("run", status=1)
    project.crossload("accept")
    project.crossload("run")
    project.edit("matrix/cases/models.py", 'fromkeys("a"', 'fromkeys("ab"')
    assert "lists: parameter b" in project.crossload("run", status=1)
    project.crossload("accept")
    project.edit("matrix/expected.toml", '"parameter b",', "")
    project.crossload("run", status=1)
    project.edit("matrix/expected.toml", '"parameter a"', '"parameter *"')
    project.crossload("run")


@pytest.mark.quick
def test_pytest_holds_required_loaders_to_account(project):
    body = f"suite = 'damaged'\n{REFUSES}" + CHANGES_RATE.replace("def load", "def load_with_other")
    project.with_cases(it=body).python("pytest", "--crossload")
    project.write("matrix/matrix.toml", f"require-loaders = ['other']\n{ONE_ENVIRONMENT}")
    project.crossload("run", status=1)
    assert "it/new/new/other is wrong" in project.python("pytest", "--crossload", status=1)


INSTALLED = f"""{BASE}
    name = "base"
    requires = ["python>=3.9"]

    def load_with_other(self, path):
        return Base.load(self, path)


class Layer:
    pass
"""
DERIVED = """
import shipped

class Dense(shipped.Layer):
    name = "dense layer"

class Derived(shipped.Base):
    name = "derived"
    layer = Dense

    def load(self, path):
        return {**super().load(path), "rate": 0.2}
"""


def test_a_base_class_from_an_installed_package(project):
    matrix = ""
    for name, python in (("old", "3.7"), ("new", PYTHON)):
        project.uv("venv", "--python", find_interpreter(python, Progress()).executable, name)
        (site_packages(project.folder / name) / "shipped.py").write_text(INSTALLED)
        matrix += f"[[environment]]\nname = '{name}'\ninterpreter = '../{name}'\n"
    project.with_cases(matrix, sound="").write("matrix/cases/derived.py", DERIVED)
    for _ in range(2):
        project.crossload("run", "-k", "derived", status=1)
        assert project.verdicts() == {
            "derived/old/old/native": "skipped",
            "derived/old/new/native": "skipped",
            "derived/new/new/native": "wrong",
            "derived/new/new/other": "exact",
        }
    assert "1 not applicable" in project.crossload("golden", "add", "old")
    project.write("matrix/matrix.toml", f"require-loaders = ['other']\n{matrix}")
    assert "Add `load_with_other = " in project.crossload("run", status=2)


@pytest.mark.parametrize(
    "source",
    [
        "from ._base import *\nclass It(Base):\n    name = 'it'",
        "from . import _base\nAlias = _base.Base\nclass It(Alias):\n    name = 'it'",
        "from ._base import Base\nif True:\n    class It(Base):\n        name = 'it'",
    ],
)
def test_other_ways_to_derive_a_case(project, source):
    project.with_cases(sound="").write("matrix/cases/extra.py", source)
    project.crossload("run")
    assert project.verdicts()["it/new/new/native"] == "exact"
