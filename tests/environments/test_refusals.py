"""An index that refuses a request is asked again, and with two, skipped as uv would skip it."""

import itertools

import pytest

from package_index import installed, needing

pytestmark = pytest.mark.mostly_integration

PROJECT = '[project]\nname = "mylib"\nversion = "2"\n'


def listed_by_init(user, **variables):
    if not (user.folder / "pyproject.toml").exists():
        user.write("pyproject.toml", PROJECT)
    return user.crossload("init", "--module", "mylib", **variables)


@pytest.mark.quick
@pytest.mark.parametrize("status", [403, 503, 429])
def test_a_refusal_that_passes_ends_nothing(user, index, status):
    index.refusals = iter([status])
    assert "mylib 1.0, 1.2" in listed_by_init(user)
    (user.folder / "matrix/cases/example.py").unlink()
    index.refusals = iter([status])
    needing(user, "helper").crossload("run", UV_NO_CACHE="1")
    assert installed(user) == {"helper": "2.0"}
    assert next(index.refusals, None) is None


def test_a_refusal_that_stays_is_named(user, index):
    index.refusals = itertools.repeat(403)
    assert "answered 403 Forbidden" in listed_by_init(user, UV_HTTP_RETRIES="1")
    (user.folder / "matrix/cases/example.py").unlink()
    output = needing(user, "mylib").crossload("run", status=3, UV_HTTP_RETRIES="1")
    assert "An index answered 403 Forbidden." in output


@pytest.mark.quick
@pytest.mark.parametrize(
    ("variable", "settings", "is_skipped"),
    [
        ("PIP_EXTRA_INDEX_URL", "", True),
        ("UV_INDEX", "", False),
        ("", '[[tool.uv.index]]\nurl = "{url}"\nignore-error-codes = [403]', True),
    ],
)
def test_one_of_two_indexes_refuses(user, other_index, variable, settings, is_skipped):
    """The list of releases, which crossload makes itself, agrees with uv's resolver."""
    other_index.refusals = itertools.repeat(403)
    user.variables.update({variable: other_index.url} if variable else {}, UV_HTTP_RETRIES="0")
    user.write("pyproject.toml", PROJECT + settings.format(url=other_index.url))
    assert ("mylib 1.0, 1.2" in listed_by_init(user)) is is_skipped
    (user.folder / "matrix/cases/example.py").unlink()
    needing(user, "mylib").crossload("lock", status=0 if is_skipped else 3)
