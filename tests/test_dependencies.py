"""The bounds of crossload's own dependencies, and the jobs that test both ends of them."""

import configparser
import tomllib

from packaging.requirements import Requirement

from support import REPOSITORY

PROJECT = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]
BOUNDS = {
    requirement.name: {bound.operator: bound.version for bound in requirement.specifier}
    for requirement in map(Requirement, PROJECT["dependencies"])
}


def test_a_dependency_whose_minor_releases_may_break_has_an_upper_bound():
    assert all("<" in bounds for bounds in BOUNDS.values() if bounds[">="].startswith("0."))


def test_the_schedule_looks_beyond_every_upper_bound():
    settings = configparser.ConfigParser(interpolation=None)
    settings.read(REPOSITORY / "tox.ini")
    upgraded = settings["testenv:newest"]["commands_pre"].partition("--upgrade")[2].split()
    assert set(upgraded) == {name for name, bounds in BOUNDS.items() if "<" in bounds}
    assert "tox -e newest" in (REPOSITORY / ".github/workflows/scheduled.yml").read_text()


def test_ci_tries_the_lower_bounds():
    for file in (".ci/run", ".github/workflows/tests.yml"):
        assert "tox -e oldest" in (REPOSITORY / file).read_text()
