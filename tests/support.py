"""A throwaway project, and running real commands in it."""

import functools
import io
import json
import os
import shutil
import subprocess
import sys
import tempfile
import textwrap
import time
import uuid
import zipfile
from pathlib import Path

import psutil
from uv import find_uv_bin

from crossload.environments.store import Environments
from crossload.matrix.definition import read_matrix
from crossload.progress import Progress

REPOSITORY = Path(__file__).parent.parent
PYTHON = "{}.{}".format(*sys.version_info)
#: Tests resolve unpinned packages as of this day, so that a new release cannot break them.
AS_OF = "as-of = 2026-12-24\n"
#: Two empty environments. One needs Python 3.7, so a test that uses them is marked `integration`.
PLAIN_MATRIX = f"""
[[environment]]
name = "old"
python = "3.7"

[[environment]]
name = "new"
python = "{PYTHON}"
"""
ONE_ENVIRONMENT = f'[[environment]]\nname = "new"\npython = "{PYTHON}"\n'
#: Two environments on this Python that differ in one small package.
TWO_ENVIRONMENTS = "".join(
    f'[[environment]]\nname = "{name}"\npython = "{PYTHON}"\nno-deps = ["iniconfig=={version}"]\n'
    for name, version in (("old", "1.1.1"), ("new", "2.0.0"))
)
OLD_ONLY, NEW_ONLY = "requires = ['iniconfig<2']", "requires = ['iniconfig>=2']"
MARK = "LC_CROSSLOAD_TEST"
BASE = """
import pickle

from crossload import Case


class Base(Case):
    def build(self):
        return {"weights": b"\\x01\\x02\\x03", "rate": 0.13}

    def save(self, model, path):
        path.write_bytes(pickle.dumps(model, 2))

    def load(self, path):
        return pickle.loads(path.read_bytes())

    def parameters(self, model):
        return {"weights": model["weights"]}

    def fields(self, model):
        return {"rate": model["rate"]}
"""
CHANGES_RATE = """
def load(self, path):
    return {**super().load(path), "rate": 0.2}
"""


def case_class(name, body=""):
    body = textwrap.indent(textwrap.dedent(body), "    ")
    return f'\n\nclass {name.title()}(Base):\n    name = "{name}"\n{body}\n'


class Project:
    def __init__(self, folder, store):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        hidden = ("CI", "PYTHONPATH", "COLUMNS", "FORCE_COLOR", "VIRTUAL_ENV")
        self.variables = {
            name: value
            for name, value in os.environ.items()
            if name not in hidden and not name.startswith(("TOX_", "PYTEST_"))
        }
        self.variables["COLUMNS"] = "400"
        # Every process inherits it: LC_ variables pass even to the workers of `migrate`.
        self.variables[MARK] = uuid.uuid4().hex
        #: A command that each command is run through.
        self.prefix = []
        #: The folder that the user names, and the store that crossload makes in it.
        self.disk, self.store = store, store and store / "crossload-store"
        if store:
            self.variables["CROSSLOAD_STORE"] = str(store)

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text), encoding="utf-8")
        return path

    def read(self, name):
        return (self.folder / name).read_text(encoding="utf-8")

    def edit(self, name, old, new):
        assert old in self.read(name)
        (self.folder / name).write_text(self.read(name).replace(old, new), encoding="utf-8")

    def copy(self, source, name):
        shutil.copytree(source, self.folder / name, dirs_exist_ok=True)

    def with_cases(self, matrix=ONE_ENVIRONMENT, /, **bodies):
        self.write("matrix/matrix.toml", matrix)
        self.write("matrix/cases/_base.py", BASE)
        classes = "".join(case_class(name, body) for name, body in bodies.items())
        self.write("matrix/cases/models.py", f"from ._base import Base\n{classes}")
        return self

    def start(self, *command, **variables):
        return subprocess.Popen(
            [str(part) for part in (*self.prefix, *command)],
            cwd=self.folder,
            env={**self.variables, **variables},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            start_new_session=True,
        )

    def processes(self):
        """Those that this project's commands started, however indirectly."""
        return [
            process
            for process in psutil.process_iter(["environ"])
            if (process.info["environ"] or {}).get(MARK) == self.variables[MARK]
        ]

    def assert_no_process_is_left(self, within=0):
        deadline = time.monotonic() + within
        while (left := self.processes()) and time.monotonic() < deadline:
            time.sleep(0.02)
        assert left == []

    def execute(self, *command, status=0, **variables):
        return finish(self.start(*command, **variables), status)

    def python(self, module, *arguments, **options):
        return self.execute(sys.executable, "-m", module, *arguments, **options)

    def crossload(self, *arguments, **options):
        return self.python("crossload", *arguments, **options)

    def start_crossload(self, *arguments, **variables):
        return self.start(sys.executable, "-m", "crossload", *arguments, **variables)

    def uv(self, *arguments):
        return self.execute(find_uv_bin(), *arguments)

    def git(self, *arguments):
        return self.execute(
            "git", "-c", "user.name=t", "-c", "user.email=t@example.org", *arguments
        )

    def results(self, name=".crossload/results.json"):
        return json.loads(self.read(name))

    def cells(self, name=".crossload/results.json"):
        return {cell["id"]: cell for cell in self.results(name)["cells"]}

    def verdicts(self, name=".crossload/results.json"):
        return {cell_id: cell["verdict"] for cell_id, cell in self.cells(name).items()}

    def everything_stored(self):
        """The bytes of all files in the store, but for those of its environments."""
        files = (path for path in self.disk.rglob("*") if "environments" not in path.parts)
        return b"".join(path.read_bytes() for path in files if path.is_file())

    def ran(self):
        """The cases that the last run did not take from the cache."""
        return {cell["case"] for cell in self.cells().values() if not cell.get("cached")}


class Gate:
    """Holds each process that runs `statement`, until it is opened."""

    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        code = (
            f"import os, time; open(f'{folder.as_posix()}/{{os.getpid()}}.pid', 'w').close()\n"
            f"while not os.path.exists('{folder.as_posix()}/open'): time.sleep(0.01)"
        )
        self.statement = f"exec({code!r})"

    def before(self, method):
        call = f"return super().{method}(*arguments)"
        return f"def {method}(self, *arguments):\n    {self.statement}\n    {call}\n"

    def arrival(self):
        """The id of the first process that gets there."""
        return int(wait_for(lambda: list(self.folder.glob("*.pid")))[0].stem)

    def open(self):
        (self.folder / "open").touch()


def finish(process, status=0):
    output = process.communicate(timeout=1800)[0]
    assert status is None or process.returncode == status, f"status {process.returncode}\n{output}"
    assert 'crossload/cli/__init__.py", line' not in output, output
    return output


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.005)
    return found


LIBRARY = "crossload-toy-library"
LIBRARY_SOURCE = """
import pickle


class Line:
    def fit(self, slope):
        self.coefficient = slope
        return self

    def predict(self, x):
        return self.coefficient * x

    def save(self, path):
        path.write_bytes(pickle.dumps(self, 2))


def load(path):
    return pickle.loads(path.read_bytes())
"""
LIBRARY_CASE = f"""
import struct

import toy

from crossload import Case


class Line(Case):
    name = "line"
    requires = ["{LIBRARY}"]

    def build(self):
        return toy.Line().fit(1.7)

    def save(self, model, path):
        model.save(path)

    def load(self, path):
        return toy.load(path)

    def parameters(self, model):
        return {{}}

    def fields(self, model):
        return vars(model)

    def outputs(self, model, inputs):
        return {{"prediction": struct.pack("d", model.predict(3))}}
"""


def write_library(project, version):
    project.write(
        "pyproject.toml",
        f"""
        [build-system]
        requires = ["flit_core==3.12.0"]
        build-backend = "flit_core.buildapi"

        [project]
        name = "{LIBRARY}"
        version = "{version}"
        description = "A line"

        [tool.flit.module]
        name = "toy"
        """,
    )
    if not (project.folder / "toy").exists():
        project.write("toy/__init__.py", LIBRARY_SOURCE)


def publish(project, version):
    """Release the library to a folder, which then serves as the project's index."""
    write_library(project, version)
    index = project.folder.parent / "index"
    project.uv("build", "--wheel", "-o", index)
    project.variables["UV_FIND_LINKS"] = str(index)


GOLDEN = REPOSITORY / "golden_models"


def golden_file(name):
    return next((GOLDEN / name / "files").iterdir())


def members_of(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def zipped(members):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, data in members.items():
            archive.writestr(zipfile.ZipInfo(name), data)  # undated, as a test's id may show it
    return file.getvalue()


def python_in(venv):
    return venv / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def site_packages(venv):
    (folder,) = (*venv.glob("lib/*/site-packages"), *venv.glob("Lib/site-packages"))
    return folder


@functools.cache
def light_python(*more):
    """This Python with scikit-learn, pandas and numpy: the quick tests' one large environment."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "matrix.toml")
        packages = json.dumps(["scikit-learn", "pandas", *more])
        path.write_text(f"{ONE_ENVIRONMENT}{AS_OF}packages = {packages}")
        with Environments(read_matrix(path), Progress()) as environments:
            return environments.require("new").executable


def existing(name, python):
    """The matrix entry of an environment that is already built."""
    return f"[[environment]]\nname = '{name}'\ninterpreter = '{python}'\n"


def real_python(name):
    """The Python of one of this project's environments, or of one in tests/releases."""
    own = read_matrix(REPOSITORY / "matrix/matrix.toml")
    is_own = name in [environment.name for environment in own.environments]
    matrix = own if is_own else read_matrix(REPOSITORY / "tests/releases/matrix.toml")
    with Environments(matrix, Progress()) as environments:
        return environments.require(name).executable


def run_script(project, environment, name, *arguments):
    """Run a file of tests/scripts there, with crossload but none of its dependencies in reach."""
    script = REPOSITORY / "tests/scripts" / name
    return project.execute(
        real_python(environment), script, *arguments, PYTHONPATH=str(REPOSITORY / "harness")
    )


def copies_in(folder):
    """What `migrate` wrote there, less the records."""
    return sorted(path for path in folder.iterdir() if path.suffix != ".crossload")
