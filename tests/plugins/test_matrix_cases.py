"""A matrix whose cases derive from a third party's adapter."""

import json

import pytest

from support import real_python

pytestmark = pytest.mark.mostly_integration

LISTS_LIBRARIES = """
import sys

from crossload import Case, TorchCase


class Lister({base}):
    name = "lister"
    {body}

    def outputs(self, model, inputs):
        found = {{m.split(".")[2] for m in sys.modules if m.startswith("crossload.libraries.")}}
        found |= {{m for m in sys.modules if m.endswith("_plugin") and "." not in m}}
        assert found == {expected}, found
        return {{}}
"""


def test_an_edit_to_a_plugin_invalidates_the_cache(plugged):
    plugged.crossload("run", "-e", "old")
    plugged.crossload("run", "-e", "old")
    assert plugged.ran() == set()
    plugged.write("site/knob_plugin.py", plugged.read("site/knob_plugin.py") + "# edited\n")
    plugged.crossload("run", "-e", "old")
    assert plugged.ran() == {"line"}
    plugged.edit_plugin("def normalize", "def normalise")  # the size stays
    plugged.crossload("run", "-e", "old", status=1)


def test_a_worker_sees_the_plugin_but_nothing_beside_it(plugged):
    plugged.write("site/neighbour.py", "")
    check = "assert not __import__('importlib.util').util.find_spec('neighbour')"
    plugged.edit("matrix/cases/line.py", "import toy\n", f"import toy\n{check}\n")
    assert "1 exact" in plugged.crossload("run", "-e", "old")


@pytest.mark.quick
def test_a_worker_for_a_plain_case_imports_no_plugin(plugged):
    plugged.with_cases()
    source = LISTS_LIBRARIES.format(base="Base", body="", expected=set())
    plugged.write(
        "matrix/cases/models.py",
        source.replace("crossload import Case, TorchCase", "._base import Base"),
    )
    assert "1 exact" in plugged.crossload("run", "-k", "lister")


@pytest.mark.integration
def test_a_worker_for_a_torch_case_imports_no_other_plugin(plugged):
    python = real_python("sb3_2.9")
    plugged.write("matrix/matrix.toml", f"[[environment]]\nname = 'it'\ninterpreter = '{python}'\n")
    body = "def build(self): return {'weight': sys.modules['torch'].ones(2)}"
    source = LISTS_LIBRARIES.format(base="TorchCase", body=body, expected={"torch"})
    plugged.write("matrix/cases/line.py", source)
    assert "1 exact" in plugged.crossload("run")


def test_why_writes_a_reproduction_that_needs_no_plugin(plugged):
    plugged.crossload("why", "line/old/new", "--json", "why.json", "-o", "repro")
    answer = json.loads(plugged.read("why.json"))
    assert [list(culprit.values())[:3] for culprit in answer["culprits"]] == [["toy", "1.0", "2.0"]]
    assert answer["reproduction_confirmed"]
    assert "toy_plugin" not in plugged.read("repro/save.py")
    assert "crossload" not in plugged.read("repro/save.py")


def test_a_plugin_explains_a_failure(plugged):
    plugged.write(
        "site/toy_plugin/causes.toml",
        'format = 1\n[[known]]\nid = "toy"\nexception = "gradient"\ncause = "c"\nremedy = "r"\n',
    )
    plugged.crossload("run", status=1)
    assert plugged.cells()["line/old/new/native"]["explanation"]["id"] == "toy"
