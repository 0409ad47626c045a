"""`crossload.testing` passes a sound plugin, and fails each kind of wrong one."""

import json
import sys
import textwrap

import pytest

pytestmark = pytest.mark.mostly_integration

SCRIPT = """
import json, sys
from crossload.testing import ConformanceError, assert_conforms

try:
    found = assert_conforms("toy", matrix="matrix/matrix.toml", environment="old", case="line")
except ConformanceError as error:
    found = error.failures
assert "pytest" not in sys.modules
print(json.dumps(found))
"""
SPOILERS = """
def spoil_slope(self, model):
    model.slope += 1

def spoil_handle(self, model):
    return toy.Line(model.slope, [toy.Handle("b")])
"""
FILES_WITHOUT = """
class LineFile(LineCase):
    {0} = Case.{0}

Plugin.identify = lambda self, file: Identity(LineFile)
"""
#: What to add to the case, what to add to the plugin, and the checks that must then fail.
WRONG = {
    "it describes nothing": (
        "parameters = fields = outputs = lambda self, *arguments: {}",
        "",
        {"case/unchanged"},
    ),
    "it describes nothing of the model": (
        "parameters = outputs = lambda self, *arguments: {'a': b'1'}\n"
        "fields = lambda self, model: {'b': 2}",
        "",
        {"case/spoil_slope", "case/spoil_handle", "case/coverage"},
    ),
    "it compares loaded data with itself": (
        "load = lambda self, path: self.build()",
        "",
        {"case/empty_file"},
    ),
    "it describes a fresh model": (
        "fields = lambda self, model: LineCase.fields(self, self.build())",
        "",
        {"case/spoil_handle", "case/coverage"},
    ),
    "it exempts every field": (
        "reset_fields = ['*']",
        "",
        {"case/changed_fields", "case/dropped_fields", "case/spoil_handle", "case/coverage"},
    ),
    "nothing is spoilt": (
        "spoil_slope = spoil_handle = None",
        "",
        {"case/coverage", "file/coverage"},
    ),
    "a spoiler raises": (
        "spoil_typo = lambda self, model: model.typo",
        "",
        {"case/spoil_typo", "file/spoil_typo"},
    ),
    "it claims no file": ("", "Plugin.identify = lambda self, file: None", {"file/identified"}),
    "a file is never called": ("", FILES_WITHOUT.format("outputs"), {"file/unchanged"}),
    "a file has no fields": ("", FILES_WITHOUT.format("fields"), {"file/spoil_handle"}),
    "a normalizer hides a value": (
        "",
        "Plugin.normalize = lambda self, value: "
        "Normalized('Handle', {}) if hasattr(value, 'name') else None",
        {"case/spoil_handle", "case/coverage", "file/spoil_handle", "file/coverage"},
    ),
}


def run_suite(project, case="", plugin=""):
    body = textwrap.indent(f"{SPOILERS}\n{case}\n", "    ")
    project.write("matrix/cases/line.py", project.read("matrix/cases/line.py") + body)
    path = "site/toy_plugin/__init__.py"
    project.write(path, f"{project.read(path)}\n{plugin}\n")
    return json.loads(project.execute(sys.executable, "-c", SCRIPT).splitlines()[-1])


@pytest.mark.quick
@pytest.mark.parametrize("suffix", [".pkl", ""])
def test_a_sound_plugin_passes_every_check(plugged, suffix):
    if not suffix:  # a folder holds JSON alone
        plugged.edit("matrix/cases/line.py", 'toy.Handle("a")', '"a"')
    passed = run_suite(plugged, f"suffix = {suffix!r}")
    checks = [
        *("unchanged", "empty_file", "changed_parameters", "dropped_parameters", "added_parameter"),
        *("changed_fields", "dropped_fields", "changed_outputs", "dropped_outputs"),
        *("spoil_handle", "spoil_slope", "coverage"),
    ]
    assert passed == [
        *(f"case/{c}" for c in checks),
        "file/identified",
        *(f"file/{c}" for c in checks),
    ]


@pytest.mark.parametrize("fault", WRONG)
def test_a_wrong_plugin_fails(plugged, fault):
    case, plugin, checks = WRONG[fault]
    failures = run_suite(plugged, case, plugin)
    assert isinstance(failures, dict)
    assert set(failures) == checks
