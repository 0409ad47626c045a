"""`crossload.step`, on pickles of classes that have since changed."""

import pickle

import pytest

from crossload import step
from crossload.plugin import NotMigratable
from crossload.portable import steps
from crossload.portable.pickled.migration import Migration
from crossload.portable.protocol import PYTHON


class Scaler:
    def __init__(self, **attributes):
        vars(self).update(attributes)


NAME = f"{__name__}.Scaler"


@pytest.fixture
def migrated(tmp_path):
    before = steps.STEPS[:]

    def migrate(value, releases=None):
        source = tmp_path / "old.pkl"
        source.write_bytes(pickle.dumps(value))
        root, changes = Migration(source, tmp_path, PYTHON, releases=releases).upgraded()
        return pickle.loads(pickle.dumps(root)), changes

    yield migrate
    steps.STEPS[:] = before


def test_a_renamed_attribute_is_still_compared(migrated):
    @step(NAME)
    def rename_mean(state):
        state["center_"] = state.pop("mean_")
        return state

    copy, (change,) = migrated(Scaler(mean_=[1.5]))
    assert vars(copy) == {"center_": [1.5]}
    assert (change.renames, change.converted) == ({"mean_": "center_"}, [])


def test_a_step_may_return_another_object(migrated):
    step(NAME)(lambda state: range(state["size"]))
    assert migrated([Scaler(size=3)])[0] == [range(3)]


def test_a_step_that_lacks_its_state_refuses_the_file(migrated):
    step(NAME)(lambda state: state.pop("mean_"))
    with pytest.raises(NotMigratable, match=r"Scaler cannot be migrated: it lacks state.*mean_"):
        migrated(Scaler(other=1))


@pytest.mark.parametrize(
    ("version", "release"),
    [("1.4.0rc1", (1, 4, 0)), ("0.22.2.post1", (0, 22, 2)), ("1.10", (1, 10, 0)), ("", (0, 0, 0))],
)
def test_a_version_counts_as_its_release(version, release):
    assert steps.release_of(version) == release


@pytest.mark.parametrize(
    ("writer", "since", "is_due"),
    [("0.1", "0.2", True), ("0.2", "0.2", False), ("0.1", "999", False)],
)
def test_a_step_runs_only_between_the_writer_and_the_reader(migrated, writer, since, is_due):
    step("pytest.Any", NAME, since=since)(lambda state: {"new": 1})
    copy, _ = migrated(Scaler(old=1), {"pytest": writer})
    assert hasattr(copy, "new") == is_due
