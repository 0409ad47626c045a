"""The chain's bookkeeping, which decides what of a copy is compared with the original."""

import pytest

from crossload.libraries.sklearn.migration import changes
from crossload.libraries.sklearn.migration.chain import steps_between
from crossload.libraries.sklearn.migration.releases import check_direction, parse_version
from crossload.libraries.sklearn.migration.stored import Stored
from crossload.plugin import NotMigratable


class UsersModel:
    def __init__(self, normalize=False):
        self.normalize = normalize


def stored(**state):
    return Stored(UsersModel(), state)


def test_an_attribute_that_was_renamed_twice_is_still_compared():
    old = stored(first=[1.0])
    old.rename(first="second")
    old.rename(second="third")
    assert old.fate_of_attributes() == ({"first": "third"}, [])


def test_a_name_is_given_up_before_another_attribute_takes_it():
    old = stored(dissimilarity="euclidean", metric=True)
    old.rename(metric="metric_mds")
    old.rename(dissimilarity="metric")
    renamed, restated = old.fate_of_attributes()
    assert list(renamed.items()) == [("metric", "metric_mds"), ("dissimilarity", "metric")]
    assert restated == []


def test_only_what_changed_is_excused():
    old = stored(kept=[1.0], changed=[2.0], dropped=[3.0])
    old["changed"] = [4.0]
    old.drop("dropped")
    old.add(kept=[5.0], weights=[6.0], flag=False)
    assert old["kept"] == [1.0]
    assert old.fate_of_attributes() == ({}, ["changed", "dropped", "weights"])


def test_the_summary_gives_the_net_change_of_public_attributes():
    old = stored(sparse=False, loss="ls", presort=True, _cache=1)
    old.rename(sparse="sparse_output")
    old["loss"] = "squared_error"
    old.add(passing="deprecated", alpha=1.0, weights_=[1.0])
    old.drop("passing", "presort", "_cache")
    assert old.summary() == (
        "renamed sparse to sparse_output; changed loss='squared_error';"
        " added alpha=1.0; dropped presort=True"
    )


def test_a_users_subclass_keeps_what_its_own_code_may_read():
    old = stored(normalize=True, presort=False, n_features_=3)
    old.drop("normalize", "presort", "n_features_")
    assert old.state == {"normalize": True, "n_features_": 3}


def test_a_users_subclass_cannot_become_another_class():
    with pytest.raises(NotMigratable, match="UsersModel cannot be migrated: its base class"):
        stored().become(object())


@pytest.mark.parametrize(
    ("writer", "reader", "is_due"),
    [("1.3.2", "1.4.0", True), ("1.4.0rc1", "1.10.0", False), ("0.22.2.post1", "1.3.2", False)],
)
def test_a_step_runs_only_between_the_writer_and_the_reader(writer, reader, is_due):
    changes.declare()
    steps = steps_between(parse_version(writer), parse_version(reader))
    assert ("counts_to_fractions" in [step.change.__name__ for step in steps]) == is_due
    releases = [parse_version(step.release) for step in steps]
    assert releases == sorted(releases)


@pytest.mark.parametrize(
    ("writer", "reader", "problem"),
    [("1.10.0", "1.9.1", "migrated back"), ("0.24.2", "1.2.2", "into scikit-learn 1.2.2")],
)
def test_a_reader_that_is_too_old_is_refused(writer, reader, problem):
    with pytest.raises(NotMigratable, match=problem):
        check_direction(writer, reader)
