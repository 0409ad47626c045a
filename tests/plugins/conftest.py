"""Two toy libraries on a loopback index, and a project that has their plugins installed."""

import json
import os
import sys
from pathlib import Path

import pytest

from package_index import Index, write_wheel
from support import PYTHON, Project

TOY = Path(__file__).with_name("toy")
MATRIX = "".join(
    f'[[environment]]\nname = "{name}"\npython = "{PYTHON}"\n'
    f'packages = ["toy=={version}", "knob=={version}"]\n'
    for name, version in (("old", "1.0"), ("new", "2.0"))
)
CASE = """
import toy
from toy_plugin import LineCase


class Line(LineCase):
    name = "line"

    def build(self):
        return toy.Line(1.7, [toy.Handle("a")])
"""


def source_of(library, version):
    return (TOY / f"{library}.py").read_text().replace('VERSION = "1.0"', f'VERSION = "{version}"')


class PluginProject(Project):
    def install(self, name, reference):
        """Register a module of the folder `site`, as an installer would."""
        info = f"site/{name}_plugin-1.dist-info"
        self.write(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}-plugin\nVersion: 1\n")
        self.write(f"{info}/entry_points.txt", f"[crossload.libraries]\n{name} = {reference}\n")

    def edit_plugin(self, old, new):
        self.edit("site/toy_plugin/__init__.py", old, new)

    def save(self, name, model="toy.Line(1.7)", version="1.0"):
        for library in ("toy", "knob"):
            self.write(f"released/{library}.py", source_of(library, version))
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        code = f"import knob, pathlib, toy; toy.save({model}, pathlib.Path({name!r}))"
        self.execute(sys.executable, "-SBc", code, PYTHONPATH="released")

    def judge(self, *arguments, status=0):
        """Run `check` or `migrate`, and return the cells by file. It sets `output`."""
        self.output = self.crossload(*arguments, "--json", "results.json", status=status)
        return {cell["case"]: cell for cell in self.cells("results.json").values()}

    def inspect(self, name):
        return json.loads(self.crossload("inspect", name, "--json"))


@pytest.fixture(scope="session")
def toy_index(tmp_path_factory):
    with Index(tmp_path_factory.mktemp("index")) as index:
        index.details = {"upload-time": "2024-05-06T07:08:09Z"}
        for library in ("toy", "knob"):
            for version in ("1.0", "2.0"):
                write_wheel(index.folder, library, version, source=source_of(library, version))
        yield index.add("bystander", "1.0")


@pytest.fixture
def plugged(tmp_path, store, toy_index):
    project = PluginProject(tmp_path / "project", store)
    for name in [name for name in project.variables if name.startswith(("UV_", "PIP_"))]:
        del project.variables[name]
    project.variables.update(
        PYTHONPATH=str(project.folder / "site"),
        PYTHONDONTWRITEBYTECODE="1",
        PIP_CONFIG_FILE=os.devnull,
        PIP_INDEX_URL=toy_index.url,
        XDG_CONFIG_HOME=str(tmp_path / "config"),
        XDG_CONFIG_DIRS=str(tmp_path / "system"),
        UV_CACHE_DIR=str(toy_index.folder / "uv"),
        NO_PROXY="127.0.0.1",
    )
    project.copy(TOY / "toy_plugin", "site/toy_plugin")
    project.write(
        "site/toy_plugin/releases.toml",
        "[toy]\n"
        + "".join(
            f'"{v}" = {{date = 2024-05-06, pythons = ["{PYTHON}"]}}\n' for v in ("1.0", "2.0")
        ),
    )
    project.write("site/knob_plugin.py", (TOY / "knob_plugin.py").read_text())
    project.install("toy", "toy_plugin:Plugin")
    project.install("knob", "knob_plugin:Plugin")
    project.write("matrix/matrix.toml", MATRIX)
    project.write("matrix/cases/line.py", CASE)
    return project
