"""Read the binary model format, which XGBoost 3.1 removed, into the layout of its JSON."""

from __future__ import annotations

import json
import math
import re
from typing import Any

from crossload.libraries.xgboost.ubjson import Cursor

_MAGIC = b"binf"
#: A header of 136 bytes, then the names of the objective and the booster, each after its length.
START = re.compile(
    rb"(binf)?.{136}[\x01-\x40]\0{7}[a-z]+:[\w:-]+[\x04-\x08]\0{7}(gbtree|gblinear|dart)", re.DOTALL
)
_NODE = [("parent", "u4"), ("left", "i4"), ("right", "i4"), ("split", "u4"), ("value", "f4")]
_STATISTICS = [("gain", "f4"), ("cover", "f4"), ("weight", "f4"), ("leaves", "i4")]
_LOW_BITS = (1 << 31) - 1
#: Before 1.0 the file holds the base score after the objective's link function.
_INVERSE_LINKS = {
    "reg:logistic binary:logistic": lambda margin: 1 / (1 + math.exp(-margin)),
    "count:poisson reg:gamma reg:tweedie survival:cox": math.exp,
}
#: What JSON requires beside an objective's name. None of it affects a prediction.
_OBJECTIVE_DEFAULTS = {
    "reg_loss_param": {"scale_pos_weight": "1"},
    "poisson_regression_param": {"max_delta_step": "0.7"},
    "tweedie_regression_param": {"tweedie_variance_power": "1.5"},
    "lambda_rank_param": {"fix_list_weight": "0", "num_pairsample": "1"},
}


def loads(data: bytes | bytearray) -> dict[str, Any]:
    cursor = Cursor(data, "<")
    if cursor.peek(4) == _MAGIC:
        cursor.take(4)
    score, features, classes, has_attributes, _, major, minor, targets = cursor.numbers(
        "fIiiiIII104x"
    )
    name, kind = _text(cursor).replace("reg:linear", "reg:squarederror"), _text(cursor)
    booster = _linear(cursor) if kind == "gblinear" else _trees(cursor)
    if kind == "dart":
        count = cursor.numbers("Q")[0] if booster["model"]["trees"] else 0
        booster = {"name": kind, "gbtree": booster, "weight_drop": cursor.array("f4", count)}
    texts = [_text(cursor) for _ in range(2 * cursor.numbers("Q")[0] if has_attributes else 0)]
    attributes = dict(zip(texts[::2], texts[1::2]))
    objective = json.loads(attributes.pop("objective", "null")) or {
        "name": name,
        "softmax_multiclass_param": {"num_class": str(classes)},
        **_OBJECTIVE_DEFAULTS,
    }
    if major == 0:
        score = next(
            (f(score) for names, f in _INVERSE_LINKS.items() if name in names.split()), score
        )
    # XGBoost 1.7 to 3.0 take a number of over nine digits for 0.5, in silence.
    settings = {"base_score": f"{score:.9g}", "num_class": classes, "num_feature": features}
    learner = {
        "attributes": {k: v for k, v in attributes.items() if not _is_setting(k)},
        "gradient_booster": booster,
        "learner_model_param": _as_text({**settings, "num_target": max(targets, 1)}),
        "objective": objective,
    }
    return {"learner": learner, "version": [major, minor]}


def _is_setting(attribute: str) -> bool:
    """The format keeps some training settings among the user's attributes."""
    return (
        attribute.startswith(("SAVED_PARAM_", "count_poisson_max_delta")) or attribute == "metrics"
    )


def _as_text(settings: dict[str, Any]) -> dict[str, str]:
    return {name: str(value) for name, value in settings.items()}


def _text(cursor: Cursor) -> str:
    return str(cursor.take(cursor.numbers("Q")[0]), "utf-8")


def _linear(cursor: Cursor) -> dict[str, Any]:
    cursor.take(136)
    return {"name": "gblinear", "model": {"weights": cursor.array("f4", cursor.numbers("Q")[0])}}


def _trees(cursor: Cursor) -> dict[str, Any]:
    count, parallel = cursor.numbers("ii152x")  # before 1.6 the second is always 1
    trees = [_tree(cursor, index) for index in range(count)]
    settings = {"num_trees": count, "num_parallel_tree": max(parallel, 1), "size_leaf_vector": 0}
    groups = cursor.array("i4", count)
    model = {"gbtree_model_param": _as_text(settings), "trees": trees, "tree_info": groups}
    return {"name": "gbtree", "model": model}


def _tree(cursor: Cursor, index: int) -> dict[str, Any]:
    _, count, deleted, _, features = cursor.numbers("5i128x")
    nodes, statistics = cursor.array(_NODE, count), cursor.array(_STATISTICS, count)
    settings = {"num_nodes": count, "num_deleted": deleted, "num_feature": features}
    return {
        "id": index,
        "tree_param": _as_text({**settings, "size_leaf_vector": 0}),
        "parents": nodes["parent"] & _LOW_BITS,
        "left_children": nodes["left"],
        "right_children": nodes["right"],
        "split_indices": nodes["split"] & _LOW_BITS,
        "default_left": nodes["split"] > _LOW_BITS,
        "split_conditions": nodes["value"],
        "loss_changes": statistics["gain"],
        "sum_hessian": statistics["cover"],
        "base_weights": statistics["weight"],
        "leaf_child_counts": statistics["leaves"],
    }
