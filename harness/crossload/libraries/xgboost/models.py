"""`XGBoostModel`: a booster's bytes in any of XGBoost's formats, read without XGBoost."""

from __future__ import annotations

import contextlib
import json
import re
from pathlib import Path
from typing import Any, Iterator

from crossload.libraries.xgboost import binary, ubjson
from crossload.plugin import SavedFile, tensors
from crossload.portable.errors import Damaged

JSON, UBJSON, BINARY = "JSON", "UBJSON", "binary"
#: XGBoost 1.0 to 1.2 pickle this, the size of a binary model, the model, and JSON settings.
_SNAPSHOT = b"CONFIG-offset:"
_JSON_START = re.compile(
    rb'(\xef\xbb\xbf)?\s*\{\s*("version"[^{]*)?"(learner|Config|Model)"\s*:\s*\{'
    rb'(?!\s*"generic_param")'  # which starts the settings that `save_config` gives
)
_UBJSON_START = re.compile(rb"\{(L\0{7}|[iU])(\x07learner|\x06Config|\x05Model)\{")


def format_of(head: bytes | bytearray) -> str:
    """Return the format of a model that starts with these bytes, or ""."""
    starts = {JSON: _JSON_START, UBJSON: _UBJSON_START, BINARY: binary.START}
    return next((name for name, start in starts.items() if start.match(head)), "")


@contextlib.contextmanager
def _blaming_the_file() -> Iterator[None]:
    try:
        yield
    except EOFError:
        raise Damaged("its XGBoost model is truncated") from None
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise Damaged(f"its XGBoost model is damaged ({type(error).__name__}: {error})") from None


class XGBoostModel:
    """Its values have the same form in every release."""

    def __init__(self, data: bytes | bytearray) -> None:
        with _blaming_the_file():
            #: As `save_model` writes it to JSON, and the training settings that only pickles have.
            self.document, self.config = _parse(data)
            self.learner = self.document["learner"]
            self.version = tuple(map(int, self.config.get("version") or self.document["version"]))
            self.settings = self.learner["learner_model_param"]
            self.width = int(self.settings["num_feature"])
            self.objective = str(self.learner["objective"]["name"])
            self.attributes = dict(self.learner.get("attributes") or {})
            #: What a scikit-learn wrapper's `save_model` adds.
            self.wrapper = dict(json.loads(self.attributes.pop("scikit_learn", "{}")))
            self._booster = self.learner["gradient_booster"]
            self.body = self._booster.get("gbtree", self._booster)["model"]
            self.is_linear = "weights" in self.body
            self.trees = [] if self.is_linear else list(self.body["trees"])
            self.feature_names = list(self.learner.get("feature_names") or ())
            self.feature_types = list(self.learner.get("feature_types") or ())

    @property
    def group_count(self) -> int:
        """How many scores it gives for a row."""
        return max(int(self.settings["num_class"]), int(self.settings.get("num_target", 1)), 1)

    @property
    def has_vector_leaves(self) -> bool:
        return any(
            int(tree["tree_param"].get("size_leaf_vector", 0)) > 1 for tree in self.trees[:1]
        )

    def tensors(self) -> dict[str, tensors.StoredTensor]:
        return as_tensors(self.arrays())

    def arrays(self) -> dict[str, Any]:
        """Return all of its numbers. The nodes of all trees are joined, one array for a column."""
        import numpy

        with _blaming_the_file():
            score = numpy.array(self.settings["base_score"].strip("[]").split(","), float)
            found = {"base_score": numpy.broadcast_to(score, self.group_count).astype("float32")}
            if self.is_linear:
                return {**found, "weights": numpy.array(self.body["weights"], "float32")}
            trees = [_nodes(tree) for tree in self.trees]
            dropout = self._booster.get("weight_drop", self.body.get("weight_drop", ()))
            found["tree_sizes"] = numpy.array([len(tree["left"]) for tree in trees], "int32")
            found["tree_groups"] = numpy.array(self.body["tree_info"], "int32")
            found["tree_weights"] = numpy.array(dropout if len(dropout) else [1] * len(trees), "f")
            for name in trees[0] if trees else ():
                joined = numpy.concatenate([tree[name] for tree in trees])
                if joined.size:
                    found[f"nodes.{name}"] = joined
            return found

    def split_points(self) -> dict[int, Any]:
        """Return each numeric feature's thresholds, and each categorical feature's codes."""
        import numpy

        found = self.arrays()
        if "nodes.feature" not in found:
            return {}
        features, points = found["nodes.feature"], found["nodes.threshold"]
        is_numeric = found["nodes.category_count"] == 0
        owners = numpy.repeat(features, found["nodes.category_count"])
        features = numpy.concatenate([features[is_numeric], owners])
        points = numpy.concatenate([points[is_numeric], found.get("nodes.categories", [])])
        return {
            int(f): numpy.unique(points[features == f]) for f in numpy.unique(features) if f >= 0
        }

    def categories(self) -> dict[int, list[Any]]:
        """Return each feature's categories, which XGBoost stores from 3.1 on."""
        found: dict[int, list[Any]] = {}
        for feature, stored in enumerate(self.body.get("cats", {}).get("enc", ())):
            values = [int(value) for value in stored.get("utf8_bytes", stored.get("values", ()))]
            if "offsets" in stored:
                text, ends = bytes(value % 256 for value in values), list(stored["offsets"])
                found[feature] = [
                    text[a:b].decode(errors="replace") for a, b in zip(ends, ends[1:])
                ]
            else:
                found[feature] = values
        return {feature: values for feature, values in found.items() if values}


def as_tensors(arrays: dict[str, Any]) -> dict[str, tensors.StoredTensor]:
    return {
        name: tensors.StoredTensor(str(array.dtype), array.shape, "cpu", array.copy)
        for name, array in arrays.items()
    }


def _parse(data: bytes | bytearray) -> tuple[dict[str, Any], dict[str, Any]]:
    if data.startswith(_SNAPSHOT):
        start = len(_SNAPSHOT) + 8
        end = start + int.from_bytes(data[len(_SNAPSHOT) : start], "little")
        return binary.loads(data[start:end]), json.loads(data[end:])
    reader: Any = {JSON: json.loads, UBJSON: ubjson.loads}.get(format_of(data), binary.loads)
    found = reader(data)
    return (found["Model"], found["Config"]) if "Model" in found else (found, {})


def _nodes(tree: dict[str, Any]) -> dict[str, Any]:
    """What a leaf holds in a split's columns is left over from training, and differs by release."""
    import numpy

    def column(name: str, dtype: str) -> Any:
        return numpy.array(tree.get(name, ()), dtype)

    left, conditions = column("left_children", "int32"), column("split_conditions", "float32")
    is_split = left >= 0
    category_count = numpy.zeros(len(left), "int32")
    category_count[column("categories_nodes", "int64")] = column("categories_sizes", "int32")
    size = int(tree["tree_param"].get("size_leaf_vector", 0))
    if size <= 1:
        values = conditions[~is_split]
        statistics = {"gain": column("loss_changes", "f"), "cover": column("sum_hessian", "f")}
    elif "leaf_weights" in tree:
        order = column("right_children", "int32")[~is_split]
        values, statistics = column("leaf_weights", "float32").reshape(-1, size)[order], {}
    else:
        values, statistics = column("base_weights", "float32").reshape(-1, size)[~is_split], {}
    return {
        "left": left,
        "right": numpy.where(is_split, column("right_children", "int32"), -1).astype("int32"),
        "feature": numpy.where(is_split, column("split_indices", "int64"), -1).astype("int32"),
        "threshold": numpy.where(is_split & (category_count == 0), conditions, 0).astype("float32"),
        "default_left": is_split & column("default_left", "bool"),
        "category_count": category_count,
        "categories": column("categories", "int32"),
        "leaf_values": values.ravel(),
        **statistics,
    }


_HEAD_SIZE = 512
_WRAPPERS = {"classifier": "XGBClassifier", "regressor": "XGBRegressor", "ranker": "XGBRanker"}


class XGBoostFile(SavedFile):
    def __init__(self, path: Path, format_name: str) -> None:
        super().__init__(str(path), f"XGBoost model ({format_name})")
        self.suffix = path.suffix
        data = path.read_bytes()
        self._is_padded = format_name == JSON and not data.startswith(b"{")
        self.model = model = XGBoostModel(data)
        self.variables = model.tensors()
        names = {"feature_names": model.feature_names, "feature_types": model.feature_types}
        settings = {"objective": model.objective, "num_feature": model.width}
        self.set_fields({**model.wrapper, **settings, **names, **model.attributes})

    @property
    def loaded_by(self) -> str:
        """The name of the class that saved it."""
        wrapper = self.model.wrapper
        if wrapper.get("type") in ("XGBRFClassifier", "XGBRFRegressor"):
            return str(wrapper["type"])
        stated = f"{wrapper.get('type')} {wrapper.get('_estimator_type')}".lower()
        return next((name for kind, name in _WRAPPERS.items() if kind in stated), "Booster")

    def class_name(self) -> str:
        return f"xgboost:{self.loaded_by}"

    def require_loadable(self) -> None:
        if self._is_padded:
            raise Damaged(
                "it starts with a byte-order mark or a space, which XGBoost does not load",
                "Save it as UTF-8 with `{` as its first byte.",
            )


def read(path: Path) -> XGBoostFile | None:
    if not path.is_file():
        return None
    with path.open("rb") as file:
        format_name = format_of(file.read(_HEAD_SIZE))
    return XGBoostFile(path, format_name) if format_name else None


def copy_suffix(suffix: str) -> str:
    """XGBoost takes the format from the ending, and warns of any but these two."""
    return suffix if suffix in (".json", ".ubj") else ".ubj"
