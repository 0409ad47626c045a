"""The environment that is proposed for a file's writer, from real release data."""

import datetime

import pytest

from crossload.commands.user_files.origin import with_pins
from crossload.commands.user_files.pins import pin_files_of
from crossload.commands.user_files.recipes import recipes_for
from crossload.plugin import Origin


def origin_of(version, *modules, **ranges):
    origin = Origin(modules={"sklearn.tree", "numpy", *modules})
    origin.state("scikit-learn", version)
    for name, allowed in ranges.items():
        origin.infer(name, allowed, "its modules")
    return origin


def with_pins_beside(origin, model, likely=()):
    return with_pins(origin, pin_files_of(model, None), {}, likely).origin


@pytest.mark.parametrize(
    ("stated", "installed", "python", "year"),
    [
        ("0.20.3", "0.20.3", "3.7", 2019),
        ("0.22.2.post1", "0.22.2.post1", "3.8", 2020),
        ("1.0.2", "1.0.2", "3.10", 2022),
        # It has wheels for 3.11, which numpy and scipy of that day mostly lacked.
        ("1.1.3", "1.1.3", "3.10", 2022),
        ("1.2.1", "1.2.1", "3.11", 2023),
        # No wheel for any Python that a worker runs on, and a version that was never released.
        ("0.19.1", "0.19.2", "3.7", 2018),
        ("1.3.dev0", "1.3.0", "3.11", 2023),
    ],
)
def test_the_python_and_the_date_follow_the_release(stated, installed, python, year):
    recipe = recipes_for(origin_of(stated), None)[0]
    assert f"scikit-learn=={installed}" in recipe.packages
    assert (recipe.python, recipe.as_of.year) == (python, year)


def test_a_source_build_is_tried_only_on_request():
    (recipe, *_) = recipes_for(origin_of("0.19.1"), None, builds_from_source=True)
    assert "scikit-learn==0.19.1" in recipe.packages


def test_a_range_does_not_drag_a_stated_release_into_a_later_year():
    recipe = recipes_for(origin_of("0.24.1", "pandas.core", pandas="<2"), None)[0]
    assert "pandas<2" in recipe.packages
    assert recipe.as_of < datetime.date(2021, 6, 1)


def test_text_beside_a_file_selects_only_versions_of_what_the_file_needs(tmp_path):
    (tmp_path / "requirements.txt").write_text(
        "--index-url http://127.0.0.1:9/simple\n-e ./evil\nrequests==2.0\ntorch==1.9.0\n"
        "Scikit_Learn==0.24.1 --hash=sha256:00\npandas[excel] == 1.2.3 ; python_version>'3'\n"
        "numpy==1.19.5  # for the model\nscipy==1.6.0 @ file:///evil\njoblib==1.*\n",
        encoding="utf-16",
    )
    origin = origin_of("0.24.1", "pandas.core", numpy="<2")
    pinned = with_pins_beside(origin, tmp_path / "model.pkl")
    assert set(recipes_for(pinned, None)[0].packages) == {
        *("numpy==1.19.5", "pandas==1.2.3", "scikit-learn==0.24.1", "setuptools")
    }


def test_conda_pins_count_too(tmp_path):
    (tmp_path / "conda.yaml").write_text("dependencies:\n  - numpy=1.19.2=py38h\n  - pip\n")
    pinned = with_pins_beside(origin_of("0.24.1"), tmp_path / "model.pkl")
    assert pinned.requirement("numpy") == "numpy==1.19.2"


@pytest.mark.parametrize("text", ["scikit-learn==1.5.0\nnumpy==1.26.0", "numpy==2.1.0"])
def test_pins_that_the_file_contradicts_are_not_used(tmp_path, text):
    (tmp_path / "requirements.txt").write_text(text)
    assert with_pins_beside(origin_of("0.24.1", numpy="<2"), tmp_path / "model.pkl") is None


def test_a_pin_for_another_python_or_platform_is_not_used(tmp_path):
    (tmp_path / "requirements.txt").write_text(
        'scipy==1.9.0 ; python_version < "3.9"\nscipy==1.13.0 ; python_version >= "3.9"\n'
        'numpy==1.23.0 ; sys_platform == "none"\n'
    )
    pinned = with_pins_beside(origin_of("1.4.2"), tmp_path / "model.pkl", ["3.11"])
    assert (pinned.requirement("scipy"), pinned.requirement("numpy")) == ("scipy==1.13.0", "numpy")
