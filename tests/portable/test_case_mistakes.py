"""A mistake in a case is an error that names its file, and never a verdict."""

import os

import pytest

from support import BASE, ONE_ENVIRONMENT, Project

ABORT = "an exit with status 3" if os.name == "nt" else "SIGABRT"
MISTAKES = {
    "raises": (
        "def build(self): raise ValueError('no data')",
        "build stage in new: ValueError: no data",
    ),
    "dies": ("def build(self): __import__('os').abort()", f"it ended with {ABORT}"),
    "writes_nothing": ("def save(self, model, path): pass", "`save` wrote nothing"),
    "empty": (
        "def parameters(self, model): return {'w': b''}\ndef fields(self, model): return {}",
        "its snapshot is empty",
    ),
    "all_reset": (
        "reset_fields = ['*']\ndef parameters(self, model): return {}",
        "snapshot is empty",
    ),
    "lazy": ("def resume(self, model): pass", "`resume` changed no parameter"),
    "list_parameter": ("def parameters(self, model): return {'w': [1]}", "w is list, not a numpy"),
    "opaque": ("def fields(self, model): return {'g': (x for x in 'a')}", "'g' cannot be compared"),
    "uncallable": (
        "def fields(self, model): return {'f': lambda s: s.upper()}",
        "function_arguments",
    ),
    "pickled_inputs": (
        "def inputs(self, model): return object()",
        "cannot be stored without a pickle",
    ),
    "endless_tolerance": ("rtol = float('inf')", "`rtol` is inf"),
}


@pytest.fixture(scope="module")
def run(tmp_path_factory, store):
    project = Project(tmp_path_factory.mktemp("mistakes"), store)
    skips = "def build(self): raise __import__('crossload').SkipCase('needs a GPU')"
    told = "function_arguments = {'f': [('a',)]}\n" + MISTAKES["uncallable"][0]
    bodies = {name: body for name, (body, _) in MISTAKES.items()}
    project.with_cases(sound="", skips=skips, told=told, absent="requires = ['torch']", **bodies)
    project.write("matrix/cases/broken.py", f"import no_such_library\n{BASE}    name = 'broken'\n")
    return project.crossload("run", "--all", status=2), project.cells()


@pytest.mark.parametrize("name", MISTAKES)
def test_mistake(run, name):
    output, cells = run
    cell = cells[f"{name}/new/new/native"]
    assert cell["verdict"] == "error"
    assert cell["summary"].startswith("matrix/cases/models.py:")
    assert MISTAKES[name][1] in cell["summary"]
    assert cell["summary"] in output


def test_a_case_that_does_not_import(run):
    assert "broken.py:8: broken does not import in new: ModuleNotFoundError" in run[0]
    assert "name the package that it needs in `requires`" in run[0]
    assert "Traceback" not in run[0]


def test_the_other_cases_go_on(run):
    outcomes = {cell["case"]: (cell["verdict"], cell["summary"]) for cell in run[1].values()}
    assert outcomes["sound"][0] == outcomes["told"][0] == "exact"
    assert outcomes["skips"] == ("skipped", "in new: needs a GPU")
    assert outcomes["absent"] == ("skipped", "new does not meet torch")


def test_a_case_made_at_run_time_is_not_silently_left_out(project):
    project.with_cases(sound="")
    project.edit(
        "matrix/cases/models.py",
        "import Base\n",
        "import Base\nMade = type('M', (Base,), {'name': 'made'})\n",
    )
    assert "'made' is made at run time" in project.crossload("run", status=2)


def test_a_worker_sees_none_of_the_controllers_packages(project):
    body = """
    def build(self):
        import importlib.util
        assert not any(map(importlib.util.find_spec, ["click", "msgspec", "numpy", "worker"]))
        return super().build()
    """
    import click

    site_packages = click.__path__[0] + "/.."
    project.with_cases(alone=body).crossload("run", PYTHONPATH=site_packages)
    assert project.verdicts() == {"alone/new/new/native": "exact"}


def test_a_case_file_may_be_named_after_its_library_and_import_its_siblings(project):
    project.write("matrix/matrix.toml", ONE_ENVIRONMENT)
    project.write("matrix/cases/helpers.py", BASE)
    project.write(
        "matrix/cases/json.py",
        "import json, helpers\nclass A(helpers.Base):\n    name = 'a'\n    x = json.dumps(1)",
    )
    project.write(
        "matrix/cases/gym.py",
        "from helpers import Base\ntry:\n    import gym\nexcept ImportError:\n    gym = None\n"
        "assert gym is None\nclass B(Base):\n    name = 'b'",
    )
    project.crossload("run")
    assert set(project.verdicts().values()) == {"exact"}
