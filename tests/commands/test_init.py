import ast
import os
import shutil
import sys
import tomllib
from importlib.metadata import version
from pathlib import Path

import pytest
import yaml
from uv import find_uv_bin

from crossload.commands.init.first_case import first_case
from crossload.commands.init.project import read_project, relies_on_discovery, would_ship_matrix
from crossload.commands.init.source import find_source
from crossload.errors import BadInput
from crossload.portable import registry
from crossload.storage import folder_digest
from package_index import Index
from support import (
    LIBRARY,
    LIBRARY_CASE,
    REPOSITORY,
    Project,
    existing,
    light_python,
    members_of,
    publish,
    python_in,
    real_python,
    write_library,
)

SOURCE = "git+file:///sources/crossload@v1"
WORKFLOWS = ("crossload.yml", "crossload-weekly.yml", "crossload-release.yml")


def init(project, *arguments, **options):
    return project.crossload("init", "--releases", "0", *arguments, **options)


def environments(project):
    return {e["name"]: e for e in tomllib.loads(project.read("matrix/matrix.toml"))["environment"]}


def workflow(project, name="crossload.yml"):
    return yaml.safe_load(project.read(f".github/workflows/{name}"))


def install_step(project):
    action = yaml.safe_load(project.read(".github/actions/crossload/action.yml"))
    return next(step for step in action["runs"]["steps"] if step.get("id") == "install")


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    """crossload as its users get it, from outside the checkout."""
    copy = Project(tmp_path_factory.mktemp("crossload"), None)
    shutil.copytree(
        REPOSITORY / "harness",
        copy.folder / "harness",
        ignore=shutil.ignore_patterns("__pycache__"),
    )
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(REPOSITORY / name, copy.folder)
    for command in (["init"], ["add", "."], ["commit", "-m", "Add"]):
        copy.git(*command)
    copy.uv("build")
    return {"wheel": next(copy.folder.glob("dist/*.whl")), "git": f"git+{copy.folder.as_uri()}"}


@pytest.mark.integration
@pytest.mark.parametrize("source", ["wheel", "git"])
@pytest.mark.sweep
def test_a_new_project_adopts_an_installed_crossload(project, tmp_path, sources, source):
    # Apart from each other, so that tox has to provision the plugin from what `init` wrote.
    for name, package in (("crossload", sources[source]), ("tox", f"tox=={version('tox')}")):
        project.uv("venv", "--python", sys.executable, tmp_path / name)
        project.uv("pip", "install", "--python", tmp_path / name, package)
    crossload, tox = (python_in(tmp_path / name).with_name(name) for name in ("crossload", "tox"))
    write_library(project, "0.1")
    assert "The workflows will FAIL" in project.execute(crossload, "init")  # both are local
    assert "1 cell: 1 exact" in project.execute(crossload, "run")
    assert f"golden_models/{LIBRARY}_0.1: 1 model added" in project.execute(
        crossload, "golden", "add", "dev"
    )
    output = project.execute(tox)
    assert "automatically provisioned" in output
    assert "2 cells: 2 exact" in output


@pytest.mark.integration
def test_a_renamed_attribute_fails_tox_and_pytest_by_name(project):
    write_library(project, "1.0")
    project.write("matrix/cases/line.py", LIBRARY_CASE)
    project.write("tox.ini", "[tox]\nrequires = crossload\n")
    project.crossload("init")
    project.crossload("golden", "add", "dev")
    project.python("tox")
    project.python("pytest", "--crossload")

    write_library(project, "1.1")
    project.edit("toy/__init__.py", "coefficient", "slope")
    assert "no attribute 'slope'" in project.python("tox", status=1)
    output = project.python("pytest", "--crossload", status=1)
    assert "no attribute 'slope'" in output
    assert f"FAILED matrix/matrix.toml::line/golden:{LIBRARY}_1.0/dev/native" in output
    assert "1 failed, 1 passed" in output


@pytest.mark.integration
def test_past_releases_are_proposed_as_writers(project):
    for release in ("0.8.0", "0.9.0", "1.0.0", "1.0.1", "1.1.0", "2.0.0"):
        publish(project, release)
    write_library(project, "1.2.dev0")
    assert "no date for 0.9.0, 1.0.1, 1.1.0" in project.crossload("init")
    past = [[f"{LIBRARY}=={release}"] for release in ("0.9.0", "1.0.1", "1.1.0")]
    assert [e["packages"] for e in environments(project).values()] == [*past, *[[".."]] * 3]
    assert "4 cells: 4 exact" in project.crossload("run")

    # The first case is not green for nothing: pickles of the old class no longer load.
    project.edit("toy/__init__.py", "class Line", "class Straight")
    assert "4 cells: 1 exact" in project.crossload("run", status=1)
    assert project.cells()["example/dev/dev/native"]["unchecked"][0]["what"] == "models"
    project.write("toy/__init__.py", "def load(path): pass")
    assert "make `build` return a model of toy" in project.crossload("run", status=2)


def test_a_past_release_gets_its_own_date_and_a_python_of_its_time(project, tmp_path):
    project.write("pyproject.toml", '[project]\nname = "toy"\n[tool.setuptools]\npackages = []')
    project.write("toy.py", "")
    with Index(tmp_path / "index") as index:
        index.add("toy", "1.0").details = {"upload-time": "2021-06-05T10:00:00Z"}
        project.crossload("init", "--with", "numpy>=1", UV_DEFAULT_INDEX=index.url)
    found = environments(project)
    assert (str(found["toy_1.0"]["as-of"]), found["toy_1.0"]["python"]) == ("2021-06-05", "3.9")
    assert all(environment["packages"][1:] == ["numpy>=1"] for environment in found.values())
    assert [name for name, e in found.items() if not e.get("lock", True)] == list(found)[2:]
    assert found["dev_pre"]["prerelease"]
    assert "as-of" not in found["dev"]


def test_init_overwrites_nothing(project):
    write_library(project, "1.0")
    project.write(".github/workflows/crossload.yml", "mine")
    init(project, "--source", SOURCE)
    assert project.read(".github/workflows/crossload.yml") == "mine"
    before = folder_digest(project.folder)
    assert "wrote" not in init(project)
    assert folder_digest(project.folder) == before


def test_init_outside_a_project(project):
    assert "has no pyproject.toml or setup.py" in init(project, status=2)
    project.write("setup.py", "import setuptools; setuptools.setup(name=NAME)")
    assert "--name NAME" in init(project, status=2)
    assert "--module NAME" in init(project, "--name=a", "--module=a-b", status=2)
    assert "'three' is not allowed" in init(
        project, "--name=a", "--module=a", "--python=three", status=2
    )
    assert [path.name for path in project.folder.iterdir()] == ["setup.py"]


def test_a_source_that_ci_cannot_reach_is_left_out_until_it_is_given(project):
    write_library(project, "1.0")
    project.write("tox.ini", mine := "[tox]\nenv_list = py\n")
    assert "crossload init --source" in init(project)  # the tests' crossload is a local one
    assert install_step(project)["env"]["CROSSLOAD"] == ""
    assert project.read("tox.ini") == mine
    for source in (SOURCE, f"{SOURCE}.1"):
        assert "FAIL" not in init(project, "--source", source)
        assert install_step(project)["env"]["CROSSLOAD"] == f"crossload @ {source}"
        assert project.read("tox.ini").count("crossload @") == 1
        assert f"{source} ;" in project.read("tox.ini")


@pytest.mark.integration
@pytest.mark.posix
def test_the_workflows_install_a_wheel_from_the_project_and_never_a_name(
    project, sources, tmp_path
):
    def install(**options):
        step = install_step(project)
        folders = {"UV_TOOL_DIR": tmp_path / "tools", "UV_TOOL_BIN_DIR": tmp_path / "bin"}
        path = os.pathsep.join([str(Path(find_uv_bin()).parent), os.environ["PATH"]])
        variables = {**step["env"], **folders, "PATH": path, "UV_PYTHON": sys.executable}
        return project.execute("bash", "-e", "-c", step["run"], **variables, **options)

    write_library(project, "1.0")
    init(project)
    assert "Run crossload init --source URL" in install(status=None)
    assert not (tmp_path / "bin").exists()
    init(project, "--source", shutil.copy(sources["wheel"], project.folder))
    assert str(project.folder) not in project.read("tox.ini") + str(install_step(project))
    install()
    assert "example/dev/dev" in project.execute(tmp_path / "bin/crossload", "list")


@pytest.mark.parametrize(
    "source",
    [
        *("crossload", "crossload>=0.1", "", "..", "absent.whl", 'https://example.org/"'),
        *("https://example.org/${{ secrets.A }}", "git+https://token@example.org/crossload"),
    ],
)
def test_a_source_that_is_refused(tmp_path, monkeypatch, source):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(BadInput, match="--source"):
        find_source(source, tmp_path)


def test_a_project_below_the_top_of_its_repository(project):
    inner = Project(project.folder / "python", project.disk)
    write_library(inner, "1.0")
    project.git("init")
    project.git("add", ".")
    init(inner)
    document = workflow(project, f"crossload-{LIBRARY}-weekly.yml")
    assert document["jobs"]["weekly"]["steps"][-1]["with"]["working-directory"] == "python"


def test_a_crossload_from_github_is_used_as_an_action_in_one_short_job(project):
    write_library(project, "1.0")
    for commit in ("1a2b", "3c4d"):
        init(project, "--source", f"git+https://github.com/someone/crossload.git@{commit}")
        jobs = [job for name in WORKFLOWS for job in workflow(project, name)["jobs"].values()]
        assert {job["steps"][-1]["uses"] for job in jobs} == {f"someone/crossload@{commit}"}
    assert not (project.folder / ".github/actions").exists()
    assert len(project.read(".github/workflows/crossload.yml").splitlines()) == 15
    assert {"push", "pull_request", "merge_group"} <= {*workflow(project)[True]}


def test_a_matrix_of_the_users_own_gets_only_the_workflows_that_it_can_run(project):
    write_library(project, "1.0")
    assert "There is no weekly workflow" in init(project.with_cases(sound=""))
    assert [path.name for path in project.folder.glob(".github/workflows/*")] == ["crossload.yml"]


@pytest.mark.integration
@pytest.mark.parametrize("file", ["flat/__init__.py", "flat.py"])
def test_setuptools_still_finds_a_package_that_it_was_left_to_find(project, file):
    build = '[build-system]\nrequires = ["setuptools==80.9.0"]\n'
    project.write("pyproject.toml", f'{build}[project]\nname = "flat"\nversion = "1"\n[tool.tox]')
    project.write(file, "class Model: pass")
    init(project, "--source", SOURCE)
    assert SOURCE in project.read("pyproject.toml")
    project.uv("build", "--wheel", "-o", "../wheels")
    (wheel,) = project.folder.parent.glob("wheels/*.whl")
    assert [name for name in members_of(wheel) if "dist-info" not in name] == [file]


@pytest.mark.parametrize(
    ("pyproject", "setup", "is_left_to_find", "ships"),
    [
        ("", "setup()", True, False),
        ("", 'setup(**{"packages": ["a", "b"]})', False, False),
        ("", "setup(packages=find_namespace_packages())", False, True),
        ("[tool.setuptools.packages.find]\nexclude = ['tests']", "", False, True),
        ("[tool.setuptools.packages.find]\ninclude = ['a*']", "", False, False),
        ("[build-system]\nbuild-backend = 'hatchling.build'", "", False, False),
    ],
)
def test_how_a_project_finds_its_packages(project, pyproject, setup, is_left_to_find, ships):
    project.write("pyproject.toml", pyproject)
    project.write("setup.py", setup)
    read = read_project(project.folder, "a")
    assert (relies_on_discovery(read), would_ship_matrix(read)) == (is_left_to_find, ships)


@pytest.mark.parametrize(
    ("name", "files", "module"),
    [
        ("My-Lib", ["my_lib/__init__.py", "other/__init__.py"], "my_lib"),
        ("pillow", ["src/PIL/__init__.py", "tests/__init__.py", "setup.py"], "PIL"),
        ("two", ["a/__init__.py", "b/__init__.py", "b/core.py"], "b"),
        ("in-rust", ["src/lib.rs"], "in_rust"),
        ("Keras", ["Keras/__init__.py"], "Keras"),
        ("acme-models", ["acme/models/core.py"], "acme.models"),
        ("a-tool", ["tool.py", "conftest.py", "docs/conf.py"], "tool"),
    ],
)
def test_the_module_is_found(project, name, files, module):
    project.write("pyproject.toml", f'[project]\nname = "{name}"')
    for file in files:
        project.write(file, "")
    assert read_project(project.folder, None).module == module


@pytest.mark.parametrize(
    ("file", "text", "adapter"),
    [
        ("pyproject.toml", '[project]\ndependencies = ["Scikit_Learn>=1"]', "SklearnCase"),
        ("pyproject.toml", '[tool.poetry.dependencies]\ntorch = "^2"', "TorchCase"),
        ("pyproject.toml", '[project]\ndependencies = ["torch", "scikit-learn"]', "TorchCase"),
        ("pyproject.toml", '[project.optional-dependencies]\nall = ["torch"]', "Case"),
        ("setup.py", "setup(install_requires=['a[b]', # it's\n 'stable_baselines3'])", "SB3Case"),
        ("setup.cfg", "[options]\ninstall_requires =\n  numpy\n  gymnasium", "GymCase"),
        ("requirements.txt", "# Pins.\ntorch==2.3.0", "TorchCase"),
    ],
)
def test_the_first_case_has_the_adapter_of_a_dependency(project, file, text, adapter):
    project.write("setup.py", "")
    project.write("mine/__init__.py", "import torch\nfrom torch import nn\nimport sklearn\n")
    project.write(file, text)
    source = first_case(read_project(project.folder, "mine")).source
    assert f"class Example({adapter}):" in source
    assert "import mine\n" in source


@pytest.mark.integration
def test_the_example_of_another_library_fails_until_it_is_the_projects_own(project):
    project.write("pyproject.toml", '[project]\nname = "a"\ndependencies = ["scikit-learn"]')
    project.write("matrix/matrix.toml", existing("here", light_python()))
    init(project, "--module", "json")
    assert "make `build` return a model of json" in project.crossload("run", status=2)


#: For each library with an example, an environment that has it.
HOMES = {
    **dict.fromkeys(["gym", "sb3", "torch"], "sb3_2.9"),
    **dict.fromkeys(["lightgbm", "xgboost"], "mlflow_3.19"),
    "lightning": "lightning_2.6",
    "sklearn": "sklearn_1.10",
    "transformers": "transformers_5.27",
}
WITH_EXAMPLES = pytest.mark.parametrize(
    "library", [each for each in registry.libraries() if each.example_case()], ids=lambda e: e.name
)


@WITH_EXAMPLES
def test_a_library_gets_its_own_example_and_a_dependent_one_to_finish(project, library):
    module, name = next(iter(library.distributions.items()))
    project.write("pyproject.toml", f'[project]\nname = "{name}"')
    assert first_case(read_project(project.folder, None, module)).source == library.example_case()
    project.write("pyproject.toml", f'[project]\nname = "a"\ndependencies = ["{name}"]')
    source = first_case(read_project(project.folder, None, "a")).source
    (build,) = (n for n in ast.walk(ast.parse(source)) if getattr(n, "name", "") == "build")
    assert isinstance(build.body[0], ast.Raise)


@pytest.mark.integration
@pytest.mark.sweep
@WITH_EXAMPLES
def test_each_librarys_example_works(project, library):
    project.write("matrix/matrix.toml", existing("here", real_python(HOMES[library.name])))
    project.write("matrix/cases/example.py", library.example_case())
    project.crossload("run")
    (cell,) = project.cells().values()
    assert cell["verdict"] == "exact"
    assert cell["checked"]["outputs"]
