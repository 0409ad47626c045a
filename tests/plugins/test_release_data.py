"""releases.toml: the script that writes it, and the writer environments that rest on it."""

import datetime
import tomllib

import pytest

from crossload.commands.user_files.catalog import releases_of
from crossload.commands.user_files.origin import unknown_modules
from crossload.commands.user_files.recipes import recipes_for
from crossload.portable.origin import Origin
from crossload.portable.registry import libraries
from package_index import Index
from support import PYTHON, zipped

SCRIPT = "crossload.commands.release_data"
FILE = "site/toy_plugin/releases.toml"


@pytest.fixture
def index(plugged, tmp_path):
    with Index(tmp_path / "index") as server:
        server.details = {"upload-time": "2021-03-04T05:06:07Z", "requires-python": "!=3.8.*"}
        plugged.variables["PIP_INDEX_URL"] = server.url
        yield server


def test_the_script_lists_each_final_release_with_the_pythons_of_its_wheels(plugged, index):
    index.add("toy", "1.10").add("toy", "2.0rc1")
    for ending in ("1.9-cp36-cp36m", "1.9-cp310-cp310", "1.11-cp39-abi3"):
        (index.folder / f"toy-{ending}-win_amd64.whl").touch()
    plugged.python(SCRIPT, "toy")
    date = datetime.date(2021, 3, 4)
    others = {name: [] for name in ("linux-x86_64", "linux-arm64", "macos-arm64", "macos-x86_64")}
    assert list(tomllib.loads(plugged.read(FILE))["toy"].items()) == [
        ("1.9", {"date": date, "pythons": ["3.10"], **others}),
        ("1.10", {"date": date, "pythons": ["3.7", "3.9"]}),
        ("1.11", {"date": date, "pythons": ["3.9"], **others}),
    ]


def test_the_script_keeps_the_file_when_the_index_cannot_replace_it(plugged, index):
    before = plugged.read(FILE)
    assert "no release of toy" in plugged.python(SCRIPT, "toy", status=3)
    index.add("toy", "1.0").details = None
    assert "gives upload times" in plugged.python(SCRIPT, "toy", status=3)
    assert "no such plugin" in plugged.python(SCRIPT, "toys", status=2)
    assert plugged.read(FILE) == before


@pytest.mark.parametrize("library", libraries(), ids=lambda library: library.name)
def test_each_built_in_distribution_has_releases(library):
    names = set(library.distributions.values()) - {"catboost"}  # its releases come from the index
    assert all(map(releases_of, names))


def origin_of(version, **more):
    origin = Origin(modules={"sklearn.base"}, **more)
    origin.state("scikit-learn", version)
    return origin


@pytest.mark.parametrize(
    ("version", "more", "python", "as_of"),
    [
        ("0.21.3", {}, "3.7", "2019-12-03"),
        ("0.22.2.post1", {}, "3.8", "2020-05-12"),
        ("1.0.2", {}, "3.10", "2022-05-12"),
        ("1.0.2", {"pythons": ("3.8", "3.9", "3.10")}, "3.8", "2022-05-12"),
        ("1.0.2", {"pythons": ("3.11",)}, "3.11", "2022-05-12"),
        ("1.2.1", {}, "3.11", "2023-03-09"),
        ("99.0", {}, "3.11", "None"),
    ],
)
def test_a_stated_release_gets_a_python_and_the_packages_of_its_time(version, more, python, as_of):
    recipes = recipes_for(origin_of(version, **more), None)
    assert (recipes[0].python, str(recipes[0].as_of)) == (python, as_of)
    named = {name for recipe in recipes for name in recipe.packages}
    assert named - {"setuptools"} == {f"scikit-learn=={version}"}
    assert (python, None) in [(recipe.python, recipe.as_of) for recipe in recipes]


def test_the_loss_module_of_gradient_boosting_is_part_of_scikit_learn():
    assert unknown_modules(Origin(modules={"sklearn.ensemble._gb", "_loss"})) == []


def test_a_writer_is_not_built_from_source(plugged, tmp_path):
    built = tmp_path / "built"
    backend = f"open({str(built)!r}, 'w')"
    system = "[build-system]\nrequires = []\nbuild-backend = 'backend'\nbackend-path = ['.']\n"
    (tmp_path / "links").mkdir()
    (tmp_path / "links/toy-0.5.zip").write_bytes(
        zipped({"toy-0.5/pyproject.toml": system, "toy-0.5/backend.py": backend})
    )
    plugged.variables["UV_FIND_LINKS"] = str(tmp_path / "links")
    plugged.write(FILE, f'[toy]\n"0.5" = {{date = 2020-01-01, pythons = ["{PYTHON}"]}}\n')
    plugged.save("line.pkl", version="0.5")
    command = ("check", "line.pkl", "-e", "new")
    assert plugged.judge(*command, status=1)["line.pkl"]["writer"] == "unverified"
    assert not built.exists()
    plugged.edit_plugin('wheels_only = ("toy",)', "")
    plugged.judge(*command, status=1)
    assert built.exists()
