import pytest

from team import Team


@pytest.fixture
def small_team(tmp_path):
    return Team(tmp_path / "team", tmp_path / "disk")
