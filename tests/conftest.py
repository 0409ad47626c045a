import os
import shutil
import signal
import sys

import pytest
from hypothesis import settings

pytest.register_assert_rewrite("support")
from support import Project  # noqa: E402

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=100, database=None
)
settings.load_profile("seeded")
# A background job ignores Ctrl-C, and so would the commands that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(tryfirst=True)  # before -m selects
def pytest_collection_modifyitems(items):
    seen = set()
    for item in items:
        if item.get_closest_marker("mostly_integration"):
            function = (item.path, item.originalname)
            if function in seen or not item.get_closest_marker("quick"):
                item.add_marker("integration")
            seen.add(function)


def pytest_runtest_setup(item):
    if item.get_closest_marker("posix") and os.name != "posix":
        pytest.skip("needs a POSIX system")
    if item.get_closest_marker("linux") and sys.platform != "linux":
        pytest.skip("needs Linux")
    tools = [name for marker in item.iter_markers("tools") for name in marker.args]
    if missing := [name for name in tools if not shutil.which(name)]:
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop(f"not on PATH: {', '.join(missing)}. Install what is missing to run this test.")


@pytest.fixture(scope="session")
def store(tmp_path_factory):
    return tmp_path_factory.mktemp("store")


@pytest.fixture
def project(tmp_path, store):
    return Project(tmp_path / "project", store)


@pytest.fixture
def lone_project(tmp_path):
    """With a store of its own, for a test that looks into the store or damages it."""
    return Project(tmp_path / "project", tmp_path / "store")


@pytest.fixture(autouse=True)
def terminal_width(monkeypatch):
    """Reports wrap to the terminal, which must not decide a test."""
    monkeypatch.setenv("COLUMNS", "120")
