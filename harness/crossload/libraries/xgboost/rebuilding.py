"""Build a booster of the installed XGBoost from the model of any earlier release."""

from __future__ import annotations

import json
from typing import Any, Iterator

from crossload.libraries.xgboost.models import Model
from crossload.libraries.xgboost.objects import installed_version
from crossload.plugin import NotMigratable

#: The sections of a booster's configuration that say how further rounds are trained.
_TRAINING = ("train_param", "tree_train_param", "dart_train_param", "linear_train_param")
_FIRST_WITH_LEAF_WEIGHTS = (3, 2)


def rebuild(model: Model) -> Any:
    """Return an `xgboost.Booster`. It alters `model`."""
    import xgboost

    _state_parallel_trees(model)
    if model.has_vector_leaves and installed_version() >= _FIRST_WITH_LEAF_WEIGHTS:
        for tree in model.trees:
            _separate_leaf_weights(tree)
    version = max((*model.version, 0)[:3], (1, 0, 0))  # JSON has no older form
    text = json.dumps({**model.document, "version": version}, default=_as_list, ensure_ascii=False)
    try:
        booster = xgboost.Booster(model_file=bytearray(text, "utf-8"))
        _keep_training_settings(booster, model)
    except xgboost.core.XGBoostError as error:
        why = " ".join(str(error).partition("Stack trace")[0].split())
        raise NotMigratable(f"XGBoost {xgboost.__version__} refuses its booster ({why})") from None
    return booster


def _as_list(array: Any) -> Any:
    return array.tolist()


def _sections(config: Any, names: tuple[str, ...]) -> Iterator[dict[str, Any]]:
    inside = config.items() if isinstance(config, dict) else enumerate(config)
    for name, value in inside:
        if name in names:
            yield value
        elif isinstance(value, (dict, list)):
            yield from _sections(value, names)


def _state_parallel_trees(model: Model) -> None:
    """Before 1.6 only the settings say how many trees a round has, which `best_iteration` needs."""
    if model.is_linear or model.version >= (1, 6):
        return
    stated = (*_sections(model.config, ("gbtree_train_param",)), model.wrapper)
    count = next(filter(None, (section.get("num_parallel_tree") for section in stated)), 1)
    model.body["gbtree_model_param"]["num_parallel_tree"] = str(count)


def _separate_leaf_weights(tree: dict[str, Any]) -> None:
    """A tree with several outputs now keeps its leaves apart. Without them, a load crashes."""
    import numpy

    if "leaf_weights" in tree:
        return
    is_leaf = numpy.asarray(tree["left_children"]) < 0
    weights = numpy.asarray(tree["base_weights"], "float32").reshape(len(is_leaf), -1)
    tree["leaf_weights"] = weights[is_leaf].ravel()
    tree["right_children"] = numpy.where(is_leaf, is_leaf.cumsum() - 1, tree["right_children"])
    for name in ("loss_changes", "sum_hessian"):  # which such a tree never stored
        tree.setdefault(name, numpy.zeros(len(is_leaf)))


def _keep_training_settings(booster: Any, model: Model) -> None:
    """XGBoost itself drops them from the pickle of another release."""
    if not model.config:
        return
    old = {k: v for section in _sections(model.config, _TRAINING) for k, v in section.items()}
    config = json.loads(booster.save_config())
    for section in _sections(config, _TRAINING):
        section.update({name: old[name] for name in section.keys() & old.keys()})
    booster.load_config(json.dumps(config))
    for section in _sections(model.config, ("generic_param", "gbtree_train_param")):
        for name in section.keys() & {"seed", "nthread", "tree_method"}:
            booster.set_param(name, section[name].replace("gpu_", ""))
