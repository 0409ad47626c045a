"""What `init` does to a project's tox configuration."""

import configparser
import tomllib

import pytest

from crossload.commands.init.tox_section import environment_names, tox_file, with_requirement
from support import REPOSITORY, python_in, real_python, write_library

OURS = "crossload @ file:///sources/a.whl"
MARKED = f"{OURS} ; python_version >= '3.11'"


@pytest.mark.parametrize(
    ("name", "text", "others"),
    [
        ("tox.ini", "# Mine.\n[tox]\nenv_list = py\n\n[testenv]\nrequires = x\n", []),
        ("tox.ini", "[tox]\nrequires = tox>=4\nenv_list = py", ["tox>=4"]),
        ("tox.ini", "[tox]\nrequires =\n  tox>=4\n  tox-uv\n", ["tox>=4", "tox-uv"]),
        ("tox.ini", "[tox]\nrequires = crossload-xgb\nenvlist =\n  crossload\n", ["crossload-xgb"]),
        ("tox.ini", "[tox]\n  skipsdist = true\n[testenv]\n  deps = pytest\n", []),
        ("tox.ini", "[testenv]\ndeps = pytest\n", []),
        ("tox.ini", "[tox]", []),
        ("setup.cfg", "[metadata]\nname = a\n[tox:tox]\nenv_list = py\n", []),
        ("tox.toml", 'requires = ["tox>=4"]\n[env.a]\nb = 1\n', ["tox>=4"]),
        ("tox.toml", "[env_run_base]\ndeps = []\n", []),
        ("pyproject.toml", "# Mine.\n[tool.tox]\nenv_list = []\n", []),
        ("pyproject.toml", "[tool.tox.env_run_base]\ndeps = []\n[tool.other]\n", []),
        ("pyproject.toml", '[tool.tox]\nlegacy_tox_ini = """\n  [tox]\n  env_list = py\n"""\n', []),
    ],
)
def test_the_tox_section_joins_what_is_there(tmp_path, name, text, others):
    (path := tmp_path / name).write_text(text)
    assert tox_file(tmp_path) == path
    changed = with_requirement(path, OURS)
    assert sorted(requires_in(name, changed)) == sorted([MARKED, *others])
    kept = [line for line in text.splitlines() if "requires" not in line]
    assert all(line in changed for line in kept)
    path.write_text(changed)
    assert with_requirement(path, "crossload @ file:///b") is None
    replaced = with_requirement(path, OURS.replace("a.whl", "b.whl"), replace=True)
    assert replaced == changed.replace("a.whl", "b.whl")


def requires_in(name, text):
    if name.endswith(".toml"):
        table = tomllib.loads(text)
        table = table.get("tool", {}).get("tox", table)
        if "legacy_tox_ini" not in table:
            return table["requires"]
        text = table["legacy_tox_ini"]
    parser = configparser.ConfigParser()
    parser.read_string(text)
    return parser["tox:tox" if name == "setup.cfg" else "tox"]["requires"].strip().splitlines()


@pytest.mark.parametrize(
    ("name", "text", "is_taken"),
    [
        ("tox.ini", "[testenv:dev]", True),
        ("tox.ini", "[testenv:{lint,dev}]", True),
        ("tox.ini", "[tox]\nenvlist =\n  py\n\n  py312-{old,dev}\n", True),
        ("tox.ini", "[testenv]\ndeps =\n  dev: ipdb", True),
        ("tox.ini", "[tox]\nenvlist = develop\n[testenv]\nextras = dev", False),
        ("tox.toml", "[env.dev]", True),
        ("tox.toml", "[env.lint]\nextras = ['dev']", False),
        ("pyproject.toml", "[tool.tox]\nenv_list = ['dev']", True),
        ("pyproject.toml", "[tool.tox]\nlegacy_tox_ini = '[testenv:dev]'", True),
    ],
)
def test_the_names_that_tox_has_already(tmp_path, name, text, is_taken):
    (tmp_path / name).write_text(text)
    assert ("dev" in environment_names(tmp_path / name)) == is_taken


@pytest.mark.integration
@pytest.mark.sweep
def test_the_projects_own_checks_still_run_on_an_older_python(project, tmp_path):
    write_library(project, "1.0")
    own = "skip_install = true\ncommands = python -c 'print({})'\n"
    project.write("tox.ini", f"[testenv]\n{own.format('6*7')}[testenv:dev]\n{own.format('7*7')}")
    output = project.crossload("init", "--releases", "0", "--source", REPOSITORY.as_uri())
    assert "The working tree is `tree`" in output
    assert 'environment: "tree"' in project.read(".github/workflows/crossload-release.yml")

    project.uv("venv", "--python", real_python("py_3.10"), tmp_path / "old")
    project.uv("pip", "install", "--python", tmp_path / "old", "tox==4.65.0")
    old_tox = [python_in(tmp_path / "old"), "-m", "tox"]
    assert "42" in project.execute(*old_tox).split()
    assert "49" in project.execute(*old_tox, "-e", "dev").split()

    output = project.python("tox")  # this one has the plugin
    assert "42" in output.split()
    assert "1 cell: 1 exact" in output
    assert "49" in project.python("tox", "-e", "dev").split()
