"""A small library's year, lived through the workflows that `init` writes."""

import pytest

from package_index import write_wheel
from workflow_runner import Hub

PYPROJECT = """
[build-system]
requires = ["hatchling==1.27.0", "hatch-vcs==0.5.0"]
build-backend = "hatchling.build"

[project]
name = "crossload-toy-ruler"
dynamic = ["version"]
dependencies = ["crossload-toy-units"]

[tool.hatch.version]
source = "vcs"

[tool.hatch.build.targets.wheel]
packages = ["ruler"]
"""
RULER = """
from crossload_toy_units import Unit


class Ruler:
    def fit(self, length):
        self.step, self.unit = length / 8, Unit(2.5)
        return self

    def measure(self, length):
        return self.unit.convert(length / self.step)
"""
UNITS = """
class Unit:
    def __init__(self, size):
        self.size = size

    def convert(self, value):
        return value * self.size
"""
#: Its error would mention a person and an issue, and close a block of code, if it were markup.
BROKEN_UNITS = f"""{UNITS}
    def __setstate__(self, state):
        raise RuntimeError("ask @someone about #1\\n```\\n<img src=x>")
"""
CASE = """
import pickle

import ruler

from crossload import Case


class Ruler(Case):
    name = "ruler"

    def build(self):
        return ruler.Ruler().fit(3.0)

    def save(self, model, path):
        path.write_bytes(pickle.dumps(model))

    def load(self, path):
        return pickle.loads(path.read_bytes())

    def fields(self, model):
        return {"step": model.step}
"""
GROWN = """
    def outputs(self, model, inputs):
        return {"length": model.measure(7.0)}
"""
GATE, WEEKLY, RELEASE = "crossload.yml", "crossload-weekly.yml", "crossload-release.yml"


@pytest.mark.integration
@pytest.mark.linux
@pytest.mark.tools("jq")
def test_a_librarys_year(project, tmp_path):
    index, hub = tmp_path / "index", Hub(project)
    project.variables["UV_FIND_LINKS"] = str(index)

    def release_units(version, source=UNITS):
        write_wheel(index, "crossload_toy_units", version, source=source)

    def commit(subject):
        project.git("add", ".")
        project.git("commit", "-m", subject)
        return project.git("rev-parse", "HEAD").strip()

    def passes(*trigger):
        run = hub.run(*trigger)
        assert not run.failed, run.log
        return run

    def release(version, *trigger):
        project.git("tag", f"v{version}")
        passes(RELEASE, *trigger)
        branch = hub.state["pulls"][-1]["branch"]
        assert hub.state["started"][-1] == [GATE, branch]
        project.git("merge", "--ff-only", branch)
        assert (project.folder / f"golden_models/crossload-toy-ruler_{version}/ruler").is_dir()

    # January: crossload is adopted, and 1.0 is released.
    release_units("1.0")
    project.write("pyproject.toml", PYPROJECT)
    project.write("ruler/__init__.py", RULER)
    project.write(".gitattributes", "*.pkl filter=lfs\n")
    project.git("init", "-b", "main")
    commit("Start")
    project.crossload("init", "--source", "git+file:///sources/crossload@v1")
    project.write("matrix/cases/example.py", CASE)
    project.crossload("run")
    commit("Adopt crossload")
    release("1.0", "push", "v1.0")
    assert project.git("check-attr", "filter", "golden_models/a/b/files/c.pkl").endswith("unset\n")

    # March: the case grows. The old model is asked for its outputs in its own environment.
    project.write("matrix/cases/example.py", CASE + GROWN)
    saved = project.folder / "golden_models/crossload-toy-ruler_1.0/ruler/files/model"
    before = saved.read_bytes()
    project.crossload("golden", "refresh")
    assert saved.read_bytes() == before
    commit("Check the outputs too")
    # A robot pushes this tag, which starts nothing. The weekly run looks for it, once.
    release("1.1", "workflow_dispatch")
    assert passes(RELEASE, "workflow_dispatch").results["pull-request"] == "skipped"

    # May: a file from before crossload is found among the tests' fixtures.
    fixture = project.write("tests/old_ruler.pkl", "")
    fixture.write_bytes(
        b"(iruler\nRuler\n(dS'step'\nF0.375\nsS'unit'\n"
        b"(icrossload_toy_units\nUnit\n(dS'size'\nF2.5\nsbsb."
    )
    project.crossload("golden", "import", fixture, "--case", "ruler", "--as", "ancient")
    commit("Keep an old fixture under test")
    release_units("1.1rc1")
    run = passes(WEEKLY, "schedule")
    readers = project.results(run.artifacts / "report/results.json")["environments"]
    units = [readers[name]["packages"]["crossload-toy-units"] for name in ("dev_latest", "dev_pre")]
    assert units == ["1.0", "1.1rc1"]
    cells = project.cells(run.artifacts / "report/results.json")
    assert len(cells) == 4 * 3  # the tree, two releases and the fixture, in three readers
    assert {(c["verdict"], c["checked"]["outputs"]) for c in cells.values()} == {("exact", 1)}
    assert (run.artifacts / "report/report.html").is_file()
    assert hub.state["issues"] == []
    assert (hub.state["enabled"], hub.state["started"][-1]) == ([WEEKLY], [RELEASE, None])

    # July: of seven commits, the fifth changes what old models answer. New ones agree with it.
    for number in range(1, 8):
        project.write("ruler/__init__.py", f"{project.read('ruler/__init__.py')}# {number}\n")
        if number == 5:
            project.edit("ruler/__init__.py", "length / self.step", "length // self.step")
            culprit = commit("Count whole steps")
        else:
            commit(f"Tidy up {number}")
    assert hub.run(GATE, "pull_request").failed == ["gate"]
    hub.run(WEEKLY, "schedule")
    (issue,) = hub.state["issues"]
    assert f"first bad commit: {culprit[:7]}" in issue["body"]
    assert "Count whole steps" in issue["body"]
    assert "9 worse" in issue["body"]
    project.edit("ruler/__init__.py", "length // self.step", "length / self.step")
    commit("Count parts of steps again")

    # August: a pull request renames an attribute. The gate has July's store, and marks the line.
    project.edit("ruler/__init__.py", "self.unit", "self.scale")
    commit("Rename the unit")
    run = hub.run(GATE, "pull_request")
    assert "building dev" in run.log
    assert "unit -> scale (same value)" in run.summary
    assert "::error file=ruler/__init__.py,line=11,title=The saved state of Ruler" in run.log
    assert len(list(hub.folder.glob("*.tar"))) == 1
    project.git("revert", "--no-edit", "HEAD")

    # October: a dependency's new release breaks every saved model. The gate's lock hides it.
    release_units("1.1")
    release_units("1.2", BROKEN_UNITS)
    release_units("1.3", BROKEN_UNITS)
    assert "4 cells: 4 exact" in passes(GATE, "pull_request").summary
    hub.run(WEEKLY, "schedule")
    (issue,) = hub.state["issues"]  # the same one, updated
    assert "crossload-toy-units: last good 1.1, first bad 1.2" in issue["body"]
    assert "crossload-toy-units 1.0 -> 1.3" in issue["body"]
    assert "Count whole steps" not in issue["body"]
    quoting = [line for line in issue["body"].splitlines() if {"@", "`", "<"} & {*line}]
    assert "@someone" in "".join(quoting)
    assert all(line.startswith("    ") for line in quoting)

    # December: the dependency is fixed, and the issue closes.
    release_units("1.4")
    passes(WEEKLY, "schedule")
    assert [issue["open"] for issue in hub.state["issues"]] == [False]
