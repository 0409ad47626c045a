"""`Model`: LightGBM's text format, read without LightGBM."""

from __future__ import annotations

import json
import re
from typing import Any

from crossload.plugin import pickle_graph
from crossload.portable.errors import Damaged

#: The columns of a tree that hold integers. Any other holds floats.
_INTEGERS = (
    *("num_leaves", "num_cat", "split_feature", "decision_type", "left_child", "right_child"),
    *("leaf_count", "internal_count", "cat_boundaries", "cat_threshold"),
    *("is_linear", "num_features", "leaf_features"),
)
#: They describe the text, and not the model.
_LAYOUT = ("tree", "version", "tree_sizes")
#: A later release writes these as zeros for a model that did not have them.
_ADDED_LATER = ("trees.is_linear", "trees.leaf_weight", "trees.internal_weight")
_CATEGORICAL = 1


class Model:
    """Its values have the same form in every release."""

    def __init__(self, text: str) -> None:
        body, end, rest = text.partition("\nend of trees")
        if not end and "\nfeature importances:" not in text:  # as LightGBM 2.1 ends its trees
            raise Damaged("its LightGBM model is truncated")
        top, *trees = re.split(r"\nTree=\d+\n", body.partition("\nfeature importances:")[0])
        header = _pairs(top)
        self.trees = list(map(_pairs, trees))
        self.format = header.get("version", "")
        self.header = {name: value for name, value in header.items() if name not in _LAYOUT}
        #: The settings that it was trained with, as text.
        self.parameters = dict(re.findall(r"^\[(\w+): (.*)\]$", rest, re.MULTILINE))
        stored = re.search(r"^pandas_categorical:(.*)$", rest, re.MULTILINE)
        try:
            self.feature_names = header["feature_names"].split(" ")
            #: The labels of each column of the dtype `category`, in the order of those columns.
            self.categories = json.loads(stored[1]) if stored else None
        except (KeyError, ValueError) as error:
            raise Damaged(f"its LightGBM model is damaged ({error!r})") from None

    @property
    def given_names(self) -> list[str] | None:
        """None if LightGBM made them up for the columns of an array."""
        made_up = [f"Column_{n}" for n in range(len(self.feature_names))]
        return None if self.feature_names == made_up else self.feature_names

    def arrays(self) -> dict[str, Any]:
        """Return all of its numbers. The trees are joined, one array for each column."""
        names = sorted({name for tree in self.trees for name in tree})
        found = {f"trees.{name}": _numbers(name, self.trees) for name in names}
        unset = [name for name in found if name in _ADDED_LATER and not found[name].any()]
        return {name: values for name, values in found.items() if values.size and name not in unset}

    def split_points(self) -> dict[int, Any]:
        """Return each numeric feature's thresholds, and each categorical feature's codes."""
        import numpy

        features, points, kinds = (
            _numbers(name, self.trees) for name in ("split_feature", "threshold", "decision_type")
        )
        is_numeric = kinds & _CATEGORICAL == 0
        found = {
            index: numpy.unique(points[is_numeric & (features == index)])
            for index in range(len(self.feature_names))
        }
        return {**found, **self.codes()}

    def codes(self) -> dict[int, list[int]]:
        """Return the known codes of each categorical feature."""
        declared = re.findall(r"\d+", self.parameters.get("categorical_feature", ""))
        found = {}
        for index, text in enumerate(self.header.get("feature_infos", "").split(" ")):
            if re.fullmatch(r"[-\d:]+", text):
                found[index] = sorted(int(code) for code in text.split(":") if code[0] != "-")
            elif text == "none" and str(index) in declared:  # no tree can use it
                found[index] = []
        return found


def stored_model(node: pickle_graph.Call) -> Model | None:
    """Return the model of a booster in a pickle, without running anything."""
    state = pickle_graph.attributes_of(node) if node.name == "lightgbm.basic.Booster" else None
    text = state and state.get("_handle", state.get("handle"))
    return Model(text) if isinstance(text, str) else None


def _pairs(text: str) -> dict[str, str]:
    return {line.partition("=")[0]: line.partition("=")[2] for line in text.split("\n") if line}


def _numbers(name: str, trees: list[dict[str, str]]) -> Any:
    import numpy

    words = " ".join(tree.get(name, "") for tree in trees).split()
    try:
        return numpy.array(words, "int64" if name in _INTEGERS else "float64")
    except (ValueError, OverflowError) as error:
        raise Damaged(f"its LightGBM model is damaged ({name}: {error})") from None
