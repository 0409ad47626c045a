"""Pairs of values: the writer has the first, and the load returns the second."""

import enum
import functools
import os
import pickle

import numpy as np
import pandas as pd

from crossload import Case


class Mode(enum.IntFlag):
    READ = 1
    WRITE = 2


class Quantity(np.ndarray):
    pass


def quantity(unit):
    array = np.arange(3.0).view(Quantity)
    array.unit = unit
    return array


class Metres(float):
    pass


class Table:
    limit = 1

    def __init__(self, **attributes):
        vars(self).update(attributes)


class Printer:
    def __call__(self, value):
        pass


class Muter(Printer):
    pass


def relu(x):
    return max(x, 0)


def identity(x):
    return x


def also_identity(x):
    return x


def halvings(share):
    count = 0
    while share != 0 and not 0 < share <= 0.001:
        share, count = (share / 2 if share > 0 else share), count + 1
    return count


def decay(milestone):
    return lambda epoch: 0.1 if epoch == milestone else 1.0


def frame(**changes):
    columns = {
        "size": [1.5, np.nan],
        "name": ["a", None],
        "kind": pd.Categorical(["x", "y"]),
        "count": pd.array([1, None], "Int64"),
        "seen": pd.date_range("2021-09-10", periods=2, tz="UTC"),
    }
    return pd.DataFrame({**columns, **changes}, index=pd.Index([3, 5], name="id"))


DIFFERENT = {
    "named_functions": (relu, identity),
    "named_functions_that_always_agree": (identity, also_identity),
    "numpy_functions": (np.mean, np.median),
    "lambdas": (lambda x: max(x, 0), lambda x: x),
    "lambdas_over_arrays": (lambda x: np.mean(x), lambda x: np.median(x)),
    "function_and_lambda": (relu, lambda x: x),
    "partials": (functools.partial(np.mean, axis=None), functools.partial(np.median, axis=None)),
    "closures": (decay(7777), decay(8888)),
    "steps_between_points": (lambda p: float(p > 0.22), lambda p: float(p > 0.28)),
    "milestones": (lambda epoch: float(epoch >= 150), lambda epoch: float(epoch >= 160)),
    "array_results": (lambda x: np.array([max(x, 0)]), lambda x: np.array([x])),
    "overridden_default": (Table(), Table(limit=2)),
    "callbacks": (Printer(), Muter()),
    "builtin_methods": ([1].count, [1, 777].count),
    "unnamed_flags": (Mode(4), Mode(8)),
    "combined_flags": (Mode(3), Mode(7)),
    "subclass_attribute": (quantity("m"), quantity("ft")),
    "subclass_lost": (quantity("m"), np.arange(3.0)),
    "matrix": (np.eye(2).view(np.matrix), np.eye(2)),
    "fill_value": (np.ma.array([1], fill_value=7), np.ma.array([1], fill_value=8)),
    "float_subclass": (Metres(2), 2.0),
    "surrogates": (os.fsdecode(b"caf\xe9"), os.fsdecode(b"caf\xe8")),
    "surrogate_and_its_escape": (os.fsdecode(b"caf\xe9"), "caf\\udce9"),
    "long_integers": (10**5000, 10**5000 + 1),
    "filled_caches": (Table(_cache={1: 2}), Table(_cache={1: 3})),
    "cache_setting": (Table(use_cache=True), Table()),
    "frame_value": (frame(), frame(size=[1.5, 2.0])),
    "frame_index": (frame(), frame().reset_index(drop=True)),
    "frame_index_name": (frame(), frame().rename_axis("row")),
    "frame_order": (frame(), frame().iloc[:, ::-1]),
    "frame_categories": (frame(), frame(kind=pd.Categorical(["x", "y"], ["x", "y", "z"]))),
    "frame_zone": (frame(), frame(seen=frame()["seen"].dt.tz_convert("Asia/Tokyo"))),
    "series_name": (pd.Series([1], name="a"), pd.Series([1], name="b")),
    "series_dtype": (pd.Series([1]), pd.Series([1], dtype="Int64")),
    "missing_values": (pd.NA, pd.NaT),
    "periods": (pd.Period("2021-09", "M"), pd.Period("2021-10", "M")),
}
SAME = {
    "equal_forms": (lambda x: 2 * x, lambda x: x + x),
    "function_and_wrapper": (relu, lambda x: relu(x)),
    "endless_outside_its_domain": (halvings, halvings),
    "added_attribute": (Table(a=1), Table(a=1, b=2)),
    "emptied_cache": (Table(a=1, _cache={1: 2}), Table(a=1, _cache={})),
    "dropped_cache": (Table(a=1, cached_sum=3), Table(a=1)),
    "surrogate_everywhere": tuple(
        {text: Table(**{text: text})} for text in [os.fsdecode(b"caf\xe9")] * 2
    ),
    "frame_in_other_blocks": (frame(), pd.concat([frame().iloc[:1], frame().iloc[1:]])),
    "range_index": (pd.Series([7, 8]), pd.Series([7, 8], index=[0, 1])),
    "multi_index": (frame().set_index("name", append=True),) * 2,
    **{f"own_{name}": (pair[0], pair[0]) for name, pair in DIFFERENT.items()},
}


class Pairs(Case):
    """Each pair is a field, so one cell shows which of them are told apart."""

    requires = ["numpy", "pandas"]

    def build(self):
        return 0

    def save(self, model, path):
        path.write_bytes(b"1")

    def load(self, path):
        return 1

    def parameters(self, model):
        return {}

    def fields(self, model):
        return {name: pair[model] for name, pair in self.pairs.items()}


class Different(Pairs):
    name = "different"
    pairs = DIFFERENT


class Same(Pairs):
    name = "same"
    pairs = SAME


class Frame(Pairs):
    """Through a real pickle, and as an output."""

    name = "frame"

    def build(self):
        return frame().set_index(pd.Index(["a", "b"]))  # pandas 2 cannot unpickle an Int64Index

    def save(self, model, path):
        path.write_bytes(pickle.dumps(model, 4))

    def load(self, path):
        return pickle.loads(path.read_bytes())

    def fields(self, model):
        return {"frame": model, "step": model["seen"].diff().iloc[1]}


class RelabelledOutput(Pairs):
    name = "relabelled_output"
    pairs = {}

    def outputs(self, model, inputs):
        return {"scores": pd.Series([0.2, 0.8], [["cat", "dog"], ["dog", "cat"]][model])}


class SubclassAsParameter(Pairs):
    name = "subclass_as_parameter"
    pairs = {}

    def parameters(self, model):
        return {"kept": quantity(["m", "ft"][model]), "lost": DIFFERENT["subclass_lost"][model]}
