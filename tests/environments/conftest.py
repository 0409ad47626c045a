import os

import pytest

from package_index import Index


@pytest.fixture
def index(tmp_path):
    with Index(tmp_path / "index") as server:
        server.add("mylib", "1.0", "Requires-Dist: helper").add("mylib", "1.2")
        yield server.add("helper", "1.0").add("helper", "2.0")


@pytest.fixture
def other_index(tmp_path):
    with Index(tmp_path / "other") as server:
        yield server


@pytest.fixture
def user(lone_project, tmp_path, index):
    """A project on a machine whose only setting is `index` as pip's mirror."""
    variables = lone_project.variables
    for name in [name for name in variables if name.startswith(("UV_", "PIP_"))]:
        del variables[name]
    variables.update(
        PIP_CONFIG_FILE=os.devnull,
        PIP_INDEX_URL=index.url,
        XDG_CONFIG_HOME=str(tmp_path / "config"),
        XDG_CONFIG_DIRS=str(tmp_path / "system"),
        UV_CACHE_DIR=str(tmp_path / "uv"),
        NO_PROXY="127.0.0.1",
    )
    return lone_project
