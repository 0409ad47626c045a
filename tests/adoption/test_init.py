import configparser
import shutil
import sys
import tomllib

import pytest

from crossload.adoption.tox_section import with_requirement
from crossload.storage import folder_digest
from support import LIBRARY, LIBRARY_CASE, REPOSITORY, Project, publish, write_library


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


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_a_new_project_adopts_an_installed_crossload(project, tmp_path, sources, source):
    # Apart from each other, so that tox has to provision the plugin from what `init` wrote.
    for name, package in (("crossload", sources[source]), ("tox", "tox")):
        project.uv("venv", "--python", sys.executable, tmp_path / name)
        project.uv("pip", "install", "--python", tmp_path / name, package)
    crossload, tox = (tmp_path / name / "bin" / name for name in ("crossload", "tox"))
    write_library(project, "0.1")
    project.execute(crossload, "init")
    assert "1 cell: 1 exact" in project.execute(crossload, "run")
    assert f"golden_models/{LIBRARY}_0.1: 1 model added" in project.execute(
        crossload, "golden", "add", "dev"
    )
    output = project.execute(tox)
    assert "automatically provisioned" in output
    assert "2 cells: 2 exact" in output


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


def test_past_releases_are_proposed_as_writers(project):
    for version in ("0.8.0", "0.9.0", "1.0.0", "1.0.1", "1.1.0", "2.0.0"):
        publish(project, version)
    write_library(project, "1.2.dev0")
    project.crossload("init")
    environments = tomllib.loads(project.read("matrix/matrix.toml"))["environment"]
    past = [[f"{LIBRARY}=={version}"] for version in ("0.9.0", "1.0.1", "1.1.0")]
    assert [environment["packages"] for environment in environments] == [*past, [".."]]
    assert "10 cells: 10 exact" in project.crossload("run")


def test_init_overwrites_nothing(project):
    write_library(project, "1.0")
    project.write(".github/workflows/crossload.yml", "mine")
    project.crossload("init")
    assert project.read(".github/workflows/crossload.yml") == "mine"
    before = folder_digest(project.folder)
    assert "wrote" not in project.crossload("init")
    assert folder_digest(project.folder) == before


def test_init_outside_a_project(project):
    assert "has no pyproject.toml or setup.py" in project.crossload("init", status=2)
    project.write("setup.py", "import setuptools; setuptools.setup(name=NAME)")
    assert "--name NAME" in project.crossload("init", status=2)
    assert [path.name for path in project.folder.iterdir()] == ["setup.py"]


@pytest.mark.parametrize(
    ("name", "text", "others"),
    [
        ("tox.ini", "# Mine.\n[tox]\nenv_list = py\n\n[testenv]\nrequires = x\n", []),
        ("tox.ini", "[tox]\nrequires = tox>=4\nenv_list = py", ["tox>=4"]),
        ("tox.ini", "[tox]\nrequires =\n  tox>=4\n  tox-uv\n", ["tox>=4", "tox-uv"]),
        ("tox.ini", "[testenv]\ndeps = pytest\n", []),
        ("tox.ini", "[tox]", []),
        ("setup.cfg", "[metadata]\nname = a\n[tox:tox]\nenv_list = py\n", []),
        ("tox.toml", 'requires = ["tox>=4"]\n[env.a]\nb = 1\n', ["tox>=4"]),
        ("tox.toml", "[env.a]\nb = 1\n", []),
        ("pyproject.toml", "# Mine.\n[tool.tox]\nenv_list = []\n", []),
        ("pyproject.toml", '[tool.tox]\nlegacy_tox_ini = """\n  [tox]\n  env_list = py\n"""\n', []),
    ],
)
def test_the_tox_section_joins_what_is_there(tmp_path, name, text, others):
    (tmp_path / name).write_text(text)
    path, changed = with_requirement(tmp_path, "crossload>=1")
    assert path.name == name
    assert sorted(requires_in(name, changed)) == sorted(["crossload>=1", *others])
    kept = [line for line in text.splitlines() if "requires" not in line]
    assert all(line in changed for line in kept)
    path.write_text(changed)
    assert with_requirement(tmp_path, "crossload>=1") == (path, None)


def requires_in(name, text):
    if name.endswith(".toml"):
        table = tomllib.loads(text)
        table = table.get("tool", {}).get("tox", table)
        if "legacy_tox_ini" not in table:
            return table["requires"]
        text = table["legacy_tox_ini"]
    parser = configparser.ConfigParser()
    parser.read_string(text)
    return parser["tox:tox" if name == "setup.cfg" else "tox"]["requires"].split()
