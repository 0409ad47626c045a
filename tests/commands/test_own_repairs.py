"""Repairs of the user's own classes: found by trial, or written by hand. None is trusted."""

import pytest

from team import Team

pytestmark = pytest.mark.integration
OLD = """
class Scaler:
    def __init__(self, factor):
        self.factor = factor

    def predict(self, rows):
        return rows * self.factor + 1


class Limits:
    def __init__(self, most):
        self.most = most
"""
WITH_OFFSET = """
class Scaler:
    def __init__(self, factor, shift="none"):
        self.factor = factor
        self.shift = shift

    def predict(self, rows):
        return rows * self.factor + (1 if self.shift == "one" else 0)
"""
RENAMED = OLD.replace("factor", "gain")
SIDES = "--writer-path", "old", "--reader-path", "new", "--inputs", "rows.npy"


@pytest.fixture
def team(tmp_path):
    team = Team(tmp_path, None)
    for side in ("old", "new"):
        team.write(f"{side}/shop/__init__.py", "")
    team.write("old/shop/models.py", OLD)
    return team.train("""
        sys.path.append("old")
        from shop.models import Limits, Scaler
        save(Scaler(2.5), "scaler.pkl")
        line = LinearRegression().fit(X, X)
        save({"model": Scaler(2.5), "limits": Limits(7), "line": line}, "both.pkl")
        np.save("rows.npy", X)
    """)


def migrate(team, *options, name="scaler.pkl", status=0):
    return team.judge("migrate", name, "-o", "out", *SIDES, *options, status=status)[name]


def test_a_class_that_moved_in_its_package_is_found(team):
    team.write("new/shop/numeric/__init__.py", "")
    team.write("new/shop/numeric/scaling.py", OLD)
    assert "from shop.numeric.scaling import Scaler" in migrate(team)["steps"]


def test_another_class_of_the_same_name_is_no_repair(team):
    team.write("new/shop/other.py", OLD.replace("+ 1", "+ 2"))
    assert migrate(team, status=1)["verdict"] == "wrong"
    assert not (team.folder / "out/scaler.pkl").exists()


def test_a_new_parameter_gets_the_value_that_gives_the_old_answers(team):
    team.write("new/shop/models.py", WITH_OFFSET)
    assert 'state["shift"] = "one"' in migrate(team)["steps"]


def test_an_attribute_that_the_class_no_longer_sets_was_renamed(team):
    team.write("new/shop/models.py", RENAMED)
    assert 'state["gain"] = state["factor"]' in migrate(team)["steps"]


def test_the_skeleton_has_the_old_and_the_expected_attributes(team):
    team.write("new/shop/models.py", RENAMED.replace("* self.gain", "/ self.gain"))
    skeleton = migrate(team, status=1)["steps"]
    assert "The file has: factor." in skeleton
    assert "also sets: gain." in skeleton
    team.write("steps.py", skeleton.replace("...", '1 / state.pop("factor")'))
    assert migrate(team, "--steps", "steps.py")["copy"]


def test_a_step_cannot_change_a_value_that_no_output_shows(team):
    team.write("new/shop/models.py", OLD)
    step = "@step('shop.models.Limits')\ndef spoil(state):\n    state['most'] = 8\n"
    team.write("steps.py", f"from crossload import step\n{step}")
    assert migrate(team, "--steps", "steps.py", name="both.pkl", status=1)["verdict"] == "wrong"


def test_a_mistake_in_a_step_names_its_line(team):
    team.write("new/shop/models.py", RENAMED)
    step = "@step('shop.models.Scaler')\ndef repair(state):\n    state['gain'] = state['fctor']\n"
    team.write("steps.py", f"from crossload import step\n{step}")
    cell = migrate(team, "--steps", "steps.py", status=1)
    assert cell["summary"] == "steps.py, line 4: KeyError: 'fctor'"
    team.write("steps.py", "def (")
    said = team.crossload(
        *team.command("migrate", "scaler.pkl", "-o", "out", "--steps", "steps.py"), status=2
    )
    assert "steps.py: is not Python" in said


def test_steps_that_match_nothing_are_named(team):
    team.write("new/shop/models.py", OLD)
    team.write("steps.py", "from crossload import step\nstep('shop.Scaler')(lambda state: None)")
    migrate(team, "--steps", "steps.py")
    assert "No step of steps.py was used" in team.output
