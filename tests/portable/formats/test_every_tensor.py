"""`load_parameters` returns every tensor of a file, or says what it left out."""

import array
import collections
import datetime
import functools
import io
import pickle
import re
import sys
import types
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import crossload
from crossload.commands.inspect import inspect_file
from crossload.environments.store import Environments
from crossload.matrix.definition import read_matrix
from crossload.portable.formats.containers import write_clean_copy
from crossload.progress import Progress
from crossload.reports.inspection import render
from support import REPOSITORY, Project, run_script, zipped

Pair = collections.namedtuple("Pair", "weight bias")


class Table(dict):
    pass


class Row(list):
    pass


class Slots:
    __slots__ = ("w",)

    def __init__(self, w):
        self.w = w

    def __getstate__(self):
        return None, {"w": self.w}


class TupleState(Slots):
    def __getstate__(self):
        return 1, self.w, 2


class Constructed(Slots):
    def __reduce__(self):
        return Constructed, (self.w,)


def in_object_array(value):
    holder = np.empty(2, object)
    holder[1] = value
    return holder


def on_ordered_dict(value):
    holder = collections.OrderedDict()
    holder.w = value
    return holder


HOLDERS = {
    "defaultdict": (lambda value: collections.defaultdict(list, w=value), "w"),
    "dict subclass": (lambda value: Table(w=value), "w"),
    "list subclass": (lambda value: Row([value]), "0"),
    "deque": (lambda value: collections.deque([value]), "0"),
    "namedtuple": (lambda value: Pair(None, value), "1"),
    "slots": (Slots, "w"),
    "tuple state": (TupleState, "state.1"),
    "constructor": (Constructed, "args.0"),
    "object array": (in_object_array, "1"),
    "set": (lambda value: {Slots(value)}, "0.w"),
    "key": (lambda value: {Slots(value): 1}, "keys.0.w"),
    "partial": (lambda value: functools.partial(max, value), "state.1.0"),
    "namespace": (lambda value: types.SimpleNamespace(w=value), "w"),
    "attribute of an OrderedDict": (on_ordered_dict, "w"),
}


def load(value, protocol=4):
    return crossload.load_parameters(io.BytesIO(pickle.dumps(value, protocol)))


@pytest.fixture(autouse=True)
def importable(monkeypatch):
    """pickle looks these classes up by the name of their module."""
    module = types.ModuleType("holders")
    monkeypatch.setitem(sys.modules, "holders", module)
    for holder in (Pair, Table, Row, Slots, TupleState, Constructed):
        monkeypatch.setattr(holder, "__module__", "holders")
        setattr(module, holder.__name__, holder)


@pytest.mark.parametrize("holder", HOLDERS)
def test_an_array_is_found_in_any_holder(holder):
    hold, name = HOLDERS[holder]
    for protocol in range(6):
        found = load({"plain": np.ones(1), "x": hold(np.arange(2))}, protocol)
        assert {k: v.tolist() for k, v in found.items()} == {"plain": [1], f"x.{name}": [0, 1]}


def test_an_array_is_found_in_any_nesting_of_holders():
    @settings(max_examples=100, derandomize=True)
    @given(st.lists(st.sampled_from(list(HOLDERS)), max_size=5), st.integers(0, 5))
    def check(holders, protocol):
        value = np.array([-1])
        for number, holder in enumerate(holders):
            value = HOLDERS[holder][0]([value, np.array([number])])
        found = sorted(array.item() for array in load(value, protocol).values())
        assert found == list(range(-1, len(holders)))

    check()


def test_objects_that_all_refer_to_each_other_are_visited_once():
    tables = [Table(w=np.array([n])) for n in range(30)]
    for table in tables:
        table["others"] = list(tables)
    assert sorted(array.item() for array in load(tables[0]).values()) == list(range(30))


def test_tensors_with_one_name_are_numbered():
    found = load({0.1: np.array([1]), 0.2: np.array([2])})
    assert {name: array.item() for name, array in found.items()} == {"float": 1, "float#2": 2}


@pytest.mark.parametrize("protocol", [0, 2, 5])
@pytest.mark.parametrize(
    "value",
    [
        np.array(["a", "bé"]),
        np.array(["a", None, 1.5], object),
        np.array([(1, [2.0, 3.0])], [("n", "i2"), ("xy", ">f4", 2)]),
        np.array([5], "m8[10ms]"),
        np.ma.masked_array([1.0, 2.0], [True, False]),
        np.float32(0.5),
        np.array([[1.0], [2.0, 3.0]], object),
        np.rec.array([(1, 2.0)]),
    ],
    ids=["text", "objects", "records", "durations", "masked", "scalar", "ragged", "recarray"],
)
def test_arrays_of_every_kind(value, protocol):
    (found,) = load({"x": value}, protocol).values()
    assert (found.dtype, repr(found.tolist())) == (value.dtype, repr(value.tolist()))


@pytest.mark.parametrize("protocol", [2, 5])
@pytest.mark.parametrize(
    "opaque",
    [
        b"\x01\x02",
        bytearray(b"\x01"),
        pickle.dumps(np.ones(2)),
        "tree\n" * 300,
        array.array("f", [1]),
        np.array([1.5, {}], object),
        np.array([(1, None)], "i4,O"),
    ],
    ids=["bytes", "bytearray", "pickle", "text", "array", "mixed objects", "object records"],
)
def test_what_cannot_be_returned_is_named(opaque, protocol):
    with pytest.warns(crossload.LoadWarning, match=r"left out model\.raw \("):
        assert list(load({"w": np.ones(1), "model": Table(raw=opaque)}, protocol)) == ["w"]
    with pytest.raises(crossload.LoadError, match=r"no weights .*: raw \("):
        load({"raw": opaque}, protocol)


def test_dates_and_random_states_are_no_cause_for_a_warning():
    value = {"w": np.ones(1), "day": datetime.date.min, "random": np.random.default_rng(0)}
    assert list(load(value)) == ["w"]


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    """The folder of files that an environment of writers/matrix.toml wrote with joblib."""

    @functools.cache
    def write(name):
        project = Project(tmp_path_factory.mktemp("joblib"), None)
        matrix = read_matrix(Path(__file__).parent / "writers/matrix.toml")
        with Environments(matrix, Progress()) as environments:
            python = environments.require(name).executable
            project.execute(python, REPOSITORY / "tests/scripts/save_with_joblib.py", name)
        return project.folder

    return write


@pytest.mark.integration
@pytest.mark.parametrize("compression", ["plain", "zlib", "gzip", "bz2", "xz", "lzma"])
@pytest.mark.parametrize("writer", ["sklearn_0.20", "boosters"])
def test_a_joblib_file(written, tmp_path, writer, compression):
    path = written(writer) / f"{compression}.joblib"
    found = crossload.load_parameters(path)
    with np.load(written(writer) / "expected.npz") as expected:
        for name, saved in expected.items():
            assert (found[name].dtype, found[name].tolist()) == (saved.dtype, saved.tolist()), name
    assert found["names"].tolist() == ["a", "b"]

    inspected = inspect_file(path)
    assert (inspected.container, inspected.compression or "plain") == ("joblib", compression)
    assert [tensor.name for tensor in inspected.tensors] == list(found)

    data = path.read_bytes()
    (tmp_path / "sent.zip").write_bytes(zipped({"folder/model": data}))
    write_clean_copy(str(tmp_path / "sent.zip"), tmp_path / "copy")
    assert (tmp_path / "copy").read_bytes() == data
    inner_pickles = [found.start() + 2 for found in re.finditer(rb"ub\x80[\x02-\x05]", data)]
    for end in (*range(len(data) - 1, 500, -len(data) // 20), *inner_pickles):
        with pytest.raises(crossload.LoadError, match="truncated"):
            crossload.load_parameters(io.BytesIO(data[:end]))


@pytest.mark.integration
def test_load_data_rebuilds_the_arrays_of_a_joblib_file(written):
    with pytest.warns(crossload.LoadWarning, match="No module named"):
        fields = crossload.load_data(written("boosters") / "zlib.joblib", on_error="omit")
    with np.load(written("boosters") / "expected.npz") as expected:
        assert fields["fortran"].tolist() == expected["fortran"].tolist()


@pytest.mark.integration
def test_a_booster_gives_its_trees(written):
    folder = written("boosters")
    assert crossload.load_parameters(folder / "xgboost.pkl")["_Booster.nodes.threshold"].size
    found = crossload.load_parameters(folder / "lightgbm.pkl")
    assert found["_classes"].tolist() == [0, 1]
    assert found["_Booster.trees.leaf_value"].size
    assert "_Booster.nodes.threshold" in render(inspect_file(folder / "xgboost.pkl"), is_whole=True)


@pytest.fixture(scope="module")
def checkpoints(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("torch"), None)
    run_script(project, "sb3_2.9", "save_checkpoints.py")
    return project.folder


@pytest.mark.integration
def test_a_checkpoint_gives_all_its_tensors_or_names_them(checkpoints):
    with pytest.warns(crossload.LoadWarning) as warned:
        found = crossload.load_parameters(checkpoints / "hidden.pt")
    for name in ("sparse", "conjugated"):
        assert f"{name} (a " in str(warned[0].message)
    starts = {"module.scale": 0, "module.weight_ih_l0.mask": 1, "default.w": 0, "set.0": 2}
    starts["keyed.keys.0"] = 3
    assert {name: found[name][0] for name in starts} == starts
    lstm = {f"module.{kind}_{gate}_l0" for kind in ("weight", "bias") for gate in ("ih", "hh")}
    assert found.keys() == {*starts, *lstm, "storage", "float8"}


@pytest.mark.integration
def test_a_checkpoint_without_checksums_is_read(checkpoints):
    assert crossload.load_parameters(checkpoints / "no_crc.pt")["w"].tolist() == [0, 1, 2, 3, 4, 5]


@pytest.mark.integration
def test_a_second_checkpoint_in_one_file_is_named(checkpoints):
    with pytest.warns(crossload.LoadWarning, match="start with a torch checkpoint"):
        crossload.load_parameters(checkpoints / "two.pt")


class Counting(io.BytesIO):
    total = 0

    def read(self, size=-1):
        data = super().read(size)
        self.total += len(data)
        return data


@pytest.mark.integration
@pytest.mark.parametrize("name", ["views.pt", "views_old.pt"])
def test_a_shared_storage_is_read_once(checkpoints, name):
    file = Counting((checkpoints / name).read_bytes())
    assert [view.item() for view in crossload.load_parameters(file).values()] == list(range(50))
    assert file.total < 1.5 * len(file.getvalue())
