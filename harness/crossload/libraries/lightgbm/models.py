"""Read LightGBM's text format, in a file or in a pickle, and tell which release wrote it."""

from __future__ import annotations

import codecs
import json
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any, Collection

from crossload.libraries.xgboost.models import as_tensors
from crossload.plugin import SavedFile, pickle_graph
from crossload.portable.errors import Damaged

if TYPE_CHECKING:
    from crossload.plugin import SavedFile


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


class LightGBMModel:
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


def stored_model(node: pickle_graph.Call) -> LightGBMModel | None:
    """Return the model of a booster in a pickle, without running anything."""
    state = pickle_graph.attributes_of(node) if node.name == "lightgbm.basic.Booster" else None
    text = state and state.get("_handle", state.get("handle"))
    return LightGBMModel(text) if isinstance(text, str) else None


def _pairs(text: str) -> dict[str, str]:
    return {line.partition("=")[0]: line.partition("=")[2] for line in text.split("\n") if line}


def _numbers(name: str, trees: list[dict[str, str]]) -> Any:
    import numpy

    words = " ".join(tree.get(name, "") for tree in trees).split()
    try:
        return numpy.array(words, "int64" if name in _INTEGERS else "float64")
    except (ValueError, OverflowError) as error:
        raise Damaged(f"its LightGBM model is damaged ({name}: {error})") from None


_START = re.compile(rb"(\xef\xbb\xbf)?tree\r?\nversion=v\d")


class LightGBMFile(SavedFile):
    def __init__(self, path: Path) -> None:
        super().__init__(str(path), "LightGBM model (text)")
        self.suffix, data = path.suffix, path.read_bytes()
        #: LightGBM finds each tree by its offset in bytes, and aborts the process if that is off.
        self.has_moved_offsets = b"\r\n" in data[:64]
        text = data[len(codecs.BOM_UTF8) :] if data.startswith(codecs.BOM_UTF8) else data
        self.model = LightGBMModel(text.decode(errors="replace").replace("\r\n", "\n"))
        self.variables = as_tensors(self.model.arrays())
        self.set_fields({**self.model.header, "pandas_categorical": self.model.categories})

    def class_name(self) -> str:
        return "lightgbm:Booster"

    def require_loadable(self) -> None:
        if self.has_moved_offsets:
            raise Damaged(
                "its line endings were changed to CRLF, and no release of LightGBM loads that",
                "Change them back to LF, and mark the file `-text` in .gitattributes.",
            )


def read(path: Path) -> LightGBMFile | None:
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return LightGBMFile(path) if _START.match(file.read(32)) else None


#: For each format: its releases, and the setting or attribute that each was the first to write.
_FIRST_TO_WRITE = {
    "v2": (("2.0", ""), ("2.3", None)),
    "v3": (
        ("2.3", ""),
        ("3.0", "force_col_wise"),
        ("3.1", "deterministic"),
        ("3.2", "linear_tree"),
        ("3.3", "precise_float_parser"),
        ("4", None),
    ),
    "v4": (
        ("4.0", "parser_config_file"),
        ("4.1", "lambdarank_position_bias_regularization"),
        ("4.4", "early_stopping_min_delta"),
        ("4.6", "bagging_by_query"),
        ("4.7", "gpu_device_id_list"),
        ("4.7", "_fitted_with_feature_names"),
    ),
}


def releases_in_pickle(file: SavedFile) -> str:
    """Return a range, or ""."""
    own = [call for call in file.calls() if call.name.startswith("lightgbm.")]
    attributes = {name for call in own for name in pickle_graph.attributes_of(call) or ()}
    model = next(filter(None, map(stored_model, own)), None)
    if model:
        return releases_of(model, attributes)
    return "<4" if "silent" in attributes else ""  # a wrapper that was never fitted


def releases_of(model: LightGBMModel, attributes: Collection[str] = ()) -> str:
    """Return a range, or "". `attributes` are those of the wrappers in the same file."""
    known = _FIRST_TO_WRITE.get(model.format)
    if not known:
        return ""
    present = {"", *model.parameters, *attributes}
    last = max((n for n, (_, name) in enumerate(known) if name in present), default=None)
    if last is None:  # it was trained by an earlier release, and saved again by this one
        return f">={known[0][0]}"
    later = [f",<{version}" for version, _ in known[last:] if version != known[last][0]]
    return f">={known[last][0]}{''.join(later[:1])}"
