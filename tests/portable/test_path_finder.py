"""Following a file's paths into the model that it loads as."""

import argparse
import collections
import datetime
import http
import io
import itertools
import pickle

import numpy as np
import pytest

from crossload.portable.contents import PathFinder
from crossload.portable.formats.inventory import named_tensors
from crossload.portable.formats.pickle_graph import read_pickle

KEYS = [
    *("text", 3, True, None, 0.5, (1, "a"), b"raw", frozenset({1}), dict, len),
    *(np.int64(7), np.str_("label"), http.HTTPStatus.OK, datetime.date(2020, 1, 2)),
]


def test_a_path_gives_each_value_that_it_can_mean_longest_key_first():
    model = {"a": {"0": {"b": "text"}, 0: {"b": "number"}}, "a.0": {"b": "dotted"}, "c": [7]}
    follow = PathFinder().follow
    assert list(follow(model, ["a", "0", "b"])) == ["dotted", "text", "number"]
    assert list(follow(model, ["c", "0"])) == [7]
    assert list(follow(model, ["c", "1"])) == []


def test_a_state_dict_is_made_once_for_all_of_its_tensors():
    class Module:
        calls = 0

        def state_dict(self):
            self.calls += 1
            return {f"layers.{index}": index for index in range(3)}

    module, follow = Module(), PathFinder().follow
    found = [next(follow(module, ["state_dict", "layers", str(index)])) for index in range(3)]
    assert (found, module.calls) == ([0, 1, 2], 1)


@pytest.mark.parametrize("protocol", [2, 4])
def test_a_tensor_is_found_under_the_name_that_its_file_gives_it_whatever_its_key(protocol):
    for keys in itertools.permutations(KEYS, 2):
        model = {key: {"weight": np.array([position])} for position, key in enumerate(keys)}
        graph = read_pickle(io.BytesIO(pickle.dumps(model, protocol)))
        names = [name for name, _ in named_tensors(graph)]
        assert len(names) == 2
        if names[0] == names[1]:  # such tensors are listed as unchecked
            model, names = {keys[0]: model[keys[0]]}, names[:1]
        found = [next(PathFinder().follow(model, name.split(".")), None) for name in names]
        assert found == [part["weight"] for part in model.values()], (keys, names)


def test_an_object_is_followed_as_it_is_pickled():
    class Renames:
        def __getstate__(self):
            return {"weight": self.hidden}

    class Dots(dict):
        __getattr__ = dict.get

    kept, lost = Renames(), Renames()
    kept.hidden = 7
    holders = {
        "weight": kept,
        "data.weight": collections.UserDict(weight=7),
        "state_dict.weight": argparse.Namespace(state_dict={"weight": 7}),
        "state_dict.bias": Dots(state_dict={"bias": 7}),
    }
    for path, holder in holders.items():
        assert 7 in PathFinder().follow(holder, path.split(".")), path
    assert not any(PathFinder().follow(lost, ["weight"]))
