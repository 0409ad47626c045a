import pytest
from hypothesis import settings

pytest.register_assert_rewrite("support")
from support import Project  # noqa: E402

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=100, database=None
)
settings.load_profile("seeded")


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
