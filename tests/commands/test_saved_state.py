"""A library's pull requests: each class of a small library gets one change, harmful or not."""

import re

import pytest

from support import PYTHON

PYPROJECT = """
[build-system]
requires = ["flit_core==3.12.0"]
build-backend = "flit_core.buildapi"

[project]
name = "PACKAGE"
version = "1.0"
description = "Encoders"
dependencies = ["scikit-learn", "pandas"]

[tool.flit.module]
name = "encoders"
"""
ENCODER = """
from typing import Literal

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin


class NAME(TransformerMixin, BaseEstimator):
    def __init__(self, weight: float = 1.0, unknown: Literal["mean", "zero"] = "mean"):
        self.weight = weight
        self.unknown = unknown

    def fit(self, X, y):
        self.mapping_ = (y.groupby(X["city"]).mean() * self.weight).to_dict()
        self._mean = float(y.mean())
        self.share_ = float(X["share"].mean())
        self.feature_names_in_ = np.array(X.columns, object)
        return self

    def transform(self, X):
        other = self._mean if self.unknown == "mean" else 0.0
        return np.array([[self.mapping_.get(city, other)] for city in X["city"]])

    def get_feature_names_out(self, input_features=None):
        return np.array(["city"], object)
"""
FIT, INIT, CALL = "        return self\n", "        self.unknown = unknown\n", "get(city, other)"


def fitted(line):
    return FIT, f"        {line}\n{FIT}"


def parameter(name, default):
    return [
        ('= "mean"):', f'= "mean", {name}={default}):'),
        (INIT, f"{INIT}        self.{name} = {name}\n"),
    ]


def method(text):
    return "    def transform", f"    {text}\n\n    def transform"


#: Each class's edits, and the word that the report must have beside the class.
REPAIRABLE = {
    "RenamedAndRead": ("mapping_ -> means_", [("mapping_", "means_")]),
    "RenamedUnread": ("share_ -> rate_", [("share_", "rate_")]),
    "RenamedPrivate": ("_mean -> prior_", [("self._mean", "self.prior_")]),
    "RenamedParameter": ("weight -> factor", [("weight", "factor")]),
    "AddedParameter": ("+ offset", [*parameter("offset", 0), (CALL, f"{CALL} + self.offset")]),
    "AddedParameterUnread": ("+ start", parameter("start", 1)),
    "AddedNone": ("+ fill   new parameter, default None", parameter("fill", None)),
    "AddedBehaviour": (
        "old files need False",
        [*parameter("centre", True), (CALL, f"{CALL} - self.centre * self._mean")],
    ),
    "AddedForNames": (
        "+ prefix_",
        [fitted('self.prefix_ = "city"'), ('["city"], object', "[self.prefix_], object")],
    ),
    "AddedUnread": ("+ n_levels_", [fitted("self.n_levels_ = len(self.mapping_)")]),
    "AddedPrivateAndRead": (
        "+ _scale",
        [fitted("self._scale = 1.0"), (CALL, f"{CALL} * self._scale")],
    ),
    "AddedForNewMethod": (
        "+ _levels",
        [
            fitted("self._levels = sorted(self.mapping_)"),
            method("def levels(self): return self._levels"),
        ],
    ),
    "AddedForAnyMethod": (
        "+ _step",
        [
            fitted("self._step = 2"),
            method("def interval(self, X, width): return self._step * width"),
        ],
    ),
    "AddedShift": ("old files need 0", [*parameter("shift", 0.5), (CALL, f"{CALL} + self.shift")]),
    "Moved": ("moved from encoders.moved to encoders.elsewhere", []),
}
BEYOND_REPAIR = {
    "AddedFromRows": ("+ count_", [fitted("self.count_ = len(X)")]),
    "ChangedDefault": ("default of `unknown`: 'mean' -> 'zero'", [('= "mean"):', '= "zero"):')]),
    "ChangedLookup": (
        "~ mapping_",
        [('X["city"]).', 'X["city"].str.lower()).'), ("get(city", "get(str(city).lower()")],
    ),
    "ChangedUnit": ("~ share_", [('["share"].mean()', '["share"].mean() * 100')]),
    "DroppedParameter": (
        "- unknown",
        [
            (', unknown: Literal["mean", "zero"] = "mean"', ""),
            (INIT, ""),
            (' if self.unknown == "mean" else 0.0', ""),
        ],
    ),
    "WrongDecimal": (
        "! step_",
        [
            ("import numpy", "from decimal import Decimal\nimport numpy"),
            fitted("self.step_ = Decimal(len(X))"),
            method("step_ = Decimal(1)"),
        ],
    ),
    "AddedNamedVersion": ("+ max_version_", [fitted("self.max_version_ = len(X)")]),
    "Removed": ("is gone from encoders.removed", []),
    "WrongFix": (
        "! start   loading gives it 0, and a fresh fit has 1",
        [
            *parameter("start", 1),
            method('def __setstate__(self, s): vars(self).update({"start": 0, **s})'),
        ],
    ),
    "WrongClassDefault": ("! count_", [fitted("self.count_ = len(X)"), method("count_ = 0")]),
}
HARMLESS = {
    "Untouched": [],
    "Refactored": [("other", "fallback"), method("def describe(self): return len(self.mapping_)")],
    "DroppedUnread": [('        self.share_ = float(X["share"].mean())\n', "")],
    "AddedPrivateUnread": [fitted("self._rows = len(X)")],
    "AddedWithClassDefault": [*parameter("start", 1), method("start = 1")],
    "AddedStamp": [fitted('self.library_version_ = "1.1"')],
    "AddedClock": [fitted("self._started = __import__('time').time()")],
    "RenamedWithSetstate": [
        ("self._mean", "self.prior_"),
        method(
            "def __setstate__(self, s): vars(self).update("
            '{k.replace("_mean", "prior_"): s[k] for k in s})'
        ),
    ],
    "ConvertedWithSetstate": [
        ("np.array(X.columns, object)", "list(X.columns)"),
        method(
            "def __setstate__(self, s): vars(self).update("
            's, **{k: list(s[k]) for k in s if k == "feature_names_in_"})'
        ),
    ],
    "MovedWithAlias": [],
    "RenamedClass": [
        ("class RenamedClass", "class NewName"),
        ('["city"], object)\n', '["city"], object)\nRenamedClass = NewName\n'),
    ],
    "AddedPrivateForFit": [
        fitted("self._rows = len(X); self._check()"),
        method("def _check(self): self._rows"),
    ],
}
HARMFUL = REPAIRABLE | BEYOND_REPAIR


def write_class(project, name, edits=(), module=None):
    path = f"encoders/{module or name.lower()}.py"
    project.write(path, ENCODER.replace("NAME", name))
    for old, new in edits:
        project.edit(path, old, new)


def failing(project):
    return {cell["estimator"] for cell in project.cells().values() if cell.get("finding")}


def paste(project, fixes):
    for part in fixes.split("\n\n# "):
        head, _, code = part.removeprefix("# ").partition("\n")
        if found := re.match(r"(\S+\.py), class \w+: add", head):
            project.write(found[1], f"{project.read(found[1])}\n{code}\n")
        elif found := re.match(r"In the module ([\w.]+)", head):
            project.write(f"{found[1].replace('.', '/')}.py", code)


def released(project, names):
    """A library whose release 1.0 is on the index, set up by `init` and no more."""
    package = f"crossload-toy-{names[0].lower()}"  # the tests share a store
    project.write("pyproject.toml", PYPROJECT.replace("PACKAGE", package))
    project.write("encoders/__init__.py", "")
    for name in names:
        write_class(project, name)
    index = project.folder.parent / "index"
    project.uv("build", "--wheel", "-o", index)
    project.variables["UV_FIND_LINKS"] = str(index)
    project.crossload("init", "--releases", "0")
    release = f'[[environment]]\nname = "old"\npython = "{PYTHON}"\nrole = "writer"\n'
    release += f'labels = ["default", "scheduled"]\npackages = ["{package}==1.0"]\n'
    project.edit("matrix/matrix.toml", "# The working tree.", release)
    project.git("init")
    return project


@pytest.mark.integration
def test_harmful_changes_fail_by_name_and_the_printed_fixes_repair_them(project):
    released(project, [*HARMFUL, *HARMLESS])
    for name, edits in (HARMLESS | {name: edits for name, (_, edits) in HARMFUL.items()}).items():
        write_class(project, name, edits)
    write_class(project, "Moved", module="elsewhere")
    write_class(project, "MovedWithAlias", module="new_home")
    project.write("encoders/movedwithalias.py", "from .new_home import MovedWithAlias")
    for name in ("moved", "removed"):
        (project.folder / f"encoders/{name}.py").unlink()

    report = project.crossload("run", "--all", status=1)
    assert failing(project) == set(HARMFUL)
    diff = report.partition("What changed in the saved state\n")[2].partition("\n\n")[0]
    blocks = re.findall(r"^(\w.*), in files from 1.0\n((?:  .*\n?)+)", diff, re.M)
    for name, (words, _) in HARMFUL.items():
        (body,) = (body for head, body in blocks if name in head.split(", "))
        assert words in body, diff
    assert "+ _rows   new private attribute" in diff

    before = {path: path.read_bytes() for path in project.folder.glob("encoders/*")}
    fixes = project.crossload("fix", status=1)
    assert before == {path: path.read_bytes() for path in project.folder.glob("encoders/*")}
    assert set(re.findall(r"No fix for (\w+)", fixes)) == set(BEYOND_REPAIR) - {"DroppedParameter"}
    paste(project, fixes)
    for name in BEYOND_REPAIR:
        write_class(project, name)
    project.crossload("run")
    others = {
        c["estimator"]: c["verdict"] for c in project.cells().values() if c["verdict"] != "exact"
    }
    assert others == {"NewName": "skipped", "RenamedClass": "skipped"}  # each side has one name


@pytest.mark.integration
@pytest.mark.sweep
def test_a_baseline_lets_only_new_or_worse_breaks_fail(project):
    released(project, ["First", "Second"])
    write_class(project, "First", REPAIRABLE["AddedParameter"][1])
    project.crossload("run", status=1)
    project.crossload("accept")
    assert "+ offset   new parameter, default 0; read at first.py:23 (known)" in project.crossload(
        "run"
    )

    project.crossload("run", "-e", "dev_latest", "-m", "scheduled")  # it has the same baseline

    write_class(project, "Second", REPAIRABLE["RenamedUnread"][1])
    project.git("add", ".")
    report = project.crossload("run", "--annotations", "--markdown", "summary.md", status=1)
    assert failing(project) == {"Second"}
    assert len(report.splitlines()) <= 25
    assert "offset" not in report
    assert (
        "::error file=encoders/second.py,line=16,title=The saved state of Second changed" in report
    )
    assert "    Second, in files from 1.0\n      share_ -> rate_" in project.read("summary.md")
    assert "--reason" in project.crossload("accept", status=2)
    project.crossload("accept", "--reason", "Nobody read it.")
    assert 'reason = "Nobody read it."' in project.read("matrix/expected.toml")

    # A wrong fix is a new break, although the known one raised. A right one fails nothing.
    fixes = project.crossload("fix", "--all")
    paste(project, fixes.replace('"offset", 0', '"offset", 1e-9'))
    project.crossload("run", status=1)
    assert failing(project) == {"First"}
    project.edit("encoders/first.py", "1e-9", "0")
    assert "Better than expected.toml says" in project.crossload("run")
    project.crossload("accept")
    assert "[[outcome]]" not in project.read("matrix/expected.toml")

    # No attribute shows this one. The version number is the same, and so is every dependency.
    project.edit("encoders/second.py", "else 0.0", "else -1.0")
    assert "The first suspect is the working tree's own change" in project.crossload(
        "run", status=1
    )


@pytest.mark.integration
@pytest.mark.sweep
def test_no_public_estimator_drops_out(project):
    released(project, ["Old"])
    case = "matrix/cases/estimators.py"
    write_class(
        project,
        "Needy",
        [
            ("(self, weight", "(self, column, weight"),
            (INIT, f"{INIT}        self.column = column\n"),
        ],
    )
    write_class(project, "BaseThing")
    project.write(
        "encoders/more/rate.py", "from ..basething import *\nclass BaseRate(BaseThing): pass"
    )
    project.write("encoders/plots.py", "import crossload_absent_package")
    report = project.crossload("run", status=2)
    assert 'Needy needs column. Give it arguments = {"Needy": {...}}' in report
    assert "encoders.plots does not import in dev" in report

    project.edit(
        case, "arguments = {}", 'arguments = {"Need?": {"column": "a"}, "Old": {"wieght": 2}}'
    )
    project.edit(case, "exclude = []", 'exclude = ["encoders.plots", "Gone"]')
    report = project.crossload("run", status=1)
    assert "'wieght' of 'Old' in `arguments` applies to no estimator" in report
    assert "'Gone' in `exclude` applies to no estimator" in report
    assert "Cannot be accepted" in project.crossload("accept", status=1)
    verdicts = project.verdicts()
    assert verdicts["estimators_Needy/old/dev/native"] == "skipped"
    assert {cell.partition("/")[0].removeprefix("estimators_") for cell in verdicts} == {
        *("Needy", "Needy_nondefault", "Old", "Old_nondefault", "BaseRate", "BaseRate_nondefault")
    }
    checked = project.cells()["estimators_Old/old/dev/native"]["checked"]
    assert (checked["inputs"], checked["rows"]) == ("case", 120)

    project.edit(case, "wieght", "weight")
    project.edit(case, ', "Gone"', "")
    project.crossload("golden", "add", "old")
    assert "estimators_Old/golden:old/dev/native" in project.crossload("list")
    project.crossload("run")
    project.edit(case, '["encoders.plots"]', '"encoders.plots"')  # the golden models still load
    assert "cannot be listed in dev" in project.crossload("run", status=1)
    project.edit(case, '"encoders.plots"', '["encoders.plots"]')
    project.edit(case, 'discover = "encoders"', 'discover = ["encoders.old", "encoders.typo"]')
    report = project.crossload("run", status=1)
    assert "no case covers BaseRate, Needy" in report
    assert "'encoders.typo' in `discover` applies to no estimator" in report


PLAIN = """
import numpy as np

LINKS = {"a": 1, "b": 2, "c": 3}


class Slotted:
    __slots__ = ("low_", "top_")

    def fit(self, X):
        self.low_, self.top_ = np.asarray(X, float).min(), np.nanmax(np.asarray(X, float))
        return self

    def transform(self, X):
        return np.asarray(X, float) / self.top_


class Nearest:
    def __init__(self, temperature=1.0, seed=None, link="a"):
        '''link : 'a', 'b' or 'c'.'''
        self.temperature, self.seed, self.link = temperature, seed, link

    def fit(self, X, y):
        self.classes_, self.noise_ = np.unique(y), np.random.default_rng(self.seed).integers(2)
        self.middle_ = np.nanmedian(np.asarray(X, float)[:, 0])
        return self

    def predict(self, X):
        return self.classes_[(np.asarray(X, float)[:, 0] > self.middle_) * 1]

    def predict_proba(self, X):
        return np.tanh(np.asarray(X, float)[:, 0] / self.temperature) * LINKS[self.link]

    def score(self, X, y):
        return float((self.predict(X) == y).mean())
"""


@pytest.mark.integration
@pytest.mark.sweep
def test_classes_that_are_not_scikit_learns(project):
    file = "encoders/plain.py"
    project.write(file, PLAIN)
    released(project, ["Third"])
    project.edit("matrix/cases/estimators.py", '    name = "estimators"\n', "")  # it needs none
    project.crossload("run")
    project.crossload("accept")

    def run_with(*edits, status=1):
        project.write(file, PLAIN)
        for old, new in edits:
            project.edit(file, old, new)
        return project.crossload("run", "-k", "*_{Near,Slot}*/old/dev/native", status=status)

    assert "score(X, y)" in run_with(("return float(", "return -float("))
    assert "KeyError: 'c'" in run_with((', "c": 3', ""))
    assert "output predict" in run_with(("self.classes_[(", "np.arange(2)[("))
    setstate = "    def __setstate__(self, s): s['middle_']; vars(self).update(s)\n    def score"
    assert "never fitted" in run_with(("    def score", setstate))
    run_with(("temperature", "sharpness"), ("/ self.sharp", "* self.sharp"))
    assert "No fix for Nearest" in project.crossload("fix", status=1)

    assert "top_ -> high_" in run_with(("top_", "high_"))
    method = project.crossload("fix").partition("\n")[2]
    run_with(("top_", "high_"), ("    def transform", f"{method}\n    def transform"), status=0)

    # An approval is for the answers that were seen.
    run_with(("np.tanh(", "1 + np.tanh("))
    project.crossload("accept", "--reason", "Intended.")
    run_with(("np.tanh(", "1 + np.tanh("), status=0)
    run_with(("np.tanh(", "2 + np.tanh("))
