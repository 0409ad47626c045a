"""What steps change decides what of a copy is compared with the original."""

import pytest

from crossload.libraries.sklearn.steps.base import check_direction
from crossload.libraries.sklearn.steps.declaring import become, drop, rename
from crossload.plugin import NotMigratable
from crossload.portable.steps import State, Step
from crossload.portable.unpickle import Upgrade


class UsersModel:
    def __init__(self, normalize=False):
        self.normalize = normalize


def upgraded(stored, *functions):
    """The state after these steps, and the change that was recorded."""
    upgrade = Upgrade(None)
    state = State(UsersModel(), stored, "", upgrade)
    for function in functions:
        state.apply(Step(function, ("*",), "state", "", "", "", False, False))
    state.record_changes()
    return state, upgrade.records[-1][1]


def renaming(**new_names):
    return lambda state: rename(state, **new_names)


def test_an_attribute_that_was_renamed_twice_is_still_compared():
    _, change = upgraded({"first": [1.0]}, renaming(first="second"), renaming(second="third"))
    assert (change.renames, change.converted) == ({"first": "third"}, [])


def test_a_name_is_given_up_before_another_attribute_takes_it():
    stored = {"dissimilarity": "euclidean", "metric": True}
    _, change = upgraded(stored, renaming(metric="metric_mds"), renaming(dissimilarity="metric"))
    assert list(change.renames.items()) == [("metric", "metric_mds"), ("dissimilarity", "metric")]
    assert change.converted == []


def test_only_what_changed_is_excused():
    def repair(state):
        state["changed"] = [4.0]
        drop(state, "dropped")
        state.add(kept=[5.0], weights=[6.0], flag=False)

    state, change = upgraded({"kept": [1.0], "changed": [2.0], "dropped": [3.0]}, repair)
    assert state["kept"] == [1.0]
    assert (change.renames, change.converted) == ({}, ["changed", "dropped", "weights"])


def test_the_summary_gives_the_net_change_of_public_attributes():
    _, change = upgraded(
        {"sparse": False, "loss": "ls", "presort": True, "_cache": 1},
        renaming(sparse="sparse_output"),
        lambda state: state.update(loss="squared_error", passing="old", alpha=1.0, weights_=[1.0]),
        lambda state: drop(state, "passing", "presort", "_cache"),
    )
    assert change.text == (
        "UsersModel: renamed sparse to sparse_output; changed loss='squared_error';"
        " added alpha=1.0; dropped presort=True"
    )


def test_a_users_subclass_keeps_what_its_own_code_may_read():
    stored = {"normalize": True, "presort": False, "n_features_": 3}
    state, _ = upgraded(stored, lambda state: drop(state, *stored))
    assert state == {"normalize": True, "n_features_": 3}


def test_a_users_subclass_cannot_become_another_class():
    with pytest.raises(NotMigratable, match="UsersModel cannot be migrated: its base class"):
        upgraded({}, lambda state: become(state, object()))


@pytest.mark.parametrize(
    ("writer", "reader", "problem"),
    [("1.10.0", "1.9.1", "migrated back"), ("0.24.2", "1.2.2", "into scikit-learn 1.2.2")],
)
def test_a_reader_that_is_too_old_is_refused(writer, reader, problem):
    with pytest.raises(NotMigratable, match=problem):
        check_direction(writer, reader)
