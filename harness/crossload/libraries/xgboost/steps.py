"""Rebuild the boosters and wrappers of an old pickle for the installed XGBoost."""

from __future__ import annotations

import importlib
import inspect
import json
from typing import Any, Iterator, Sequence

from crossload.libraries.xgboost.models import XGBoostModel
from crossload.libraries.xgboost.objects import BEST, DERIVED, given_names, installed_version, is_a
from crossload.plugin import NotMigratable, pickle_graph, step
from crossload.portable.steps import State
from crossload.portable.unpickle import Upgrade

_ENCODER = "XGBoostLabelEncoder"
#: Parameters that no longer exist. None of them affects a prediction.
_REMOVED = ("use_label_encoder", "predictor", "gpu_id", "silent")
_RENAMED = {"nthread": "n_jobs", "seed": "random_state"}
_LABELS_SHOWN = 12
STALE_BEST_ITERATION = "XGBoost booster: dropped a best iteration that no early stopping chose"
RAW_PROBABILITIES = (
    "{} has the objective binary:logitraw, for which `predict_proba` gave margins, "
    "and gives probabilities from XGBoost 3.5 on"
)


@step(f"xgboost.compat.{_ENCODER}", on="call")
def label_encoder(node: pickle_graph.Call, upgrade: Upgrade) -> Any:
    """It stands in only until `wrapper` has read its labels."""
    if keeps_labels():
        return None
    encoder = importlib.import_module("sklearn.preprocessing").LabelEncoder()
    vars(encoder).update(upgrade.unpickle(node.state))
    return encoder


@step("xgboost.core.Booster", lossless=True)
def booster(state: State) -> None:
    model = XGBoostModel(state["handle"]) if state.get("handle") else None
    if model is None or model.version == installed_version():
        return
    if has_raw_probabilities(model):
        state.upgrade.memo[RAW_PROBABILITIES, id(state.instance)] = True
    rebuilt = rebuild(model)
    # These were plain attributes, and are now part of the model.
    names, types = state.pop("feature_names", None), state.pop("feature_types", None)
    if given_names(names, types):
        rebuilt.feature_names, rebuilt.feature_types = list(names), types
    for name in state.keys() & BEST[:2]:
        setattr(rebuilt, name, state.pop(name))
    if drop_stale_best_iteration(rebuilt):
        state.upgrade.record(STALE_BEST_ITERATION, state.instance, converted=["best_iteration"])
    methods = (one.get("tree_method") for one in _sections(model.config, ("gbtree_train_param",)))
    state.upgrade.memo["tree_method", id(state.instance)] = next(methods, None)
    state.upgrade.memo["fixed_base_score", id(state.instance)] = model.version < (2,)
    state.update(rebuilt.__getstate__())
    state.upgrade.record("XGBoost booster: stored in the reader's format")


@step("xgboost.sklearn.XGBModel", lossless=True)
def wrapper(state: State) -> None:
    is_raw = (RAW_PROBABILITIES, id(state.get("_Booster"))) in state.upgrade.memo
    if is_raw and is_a(state.instance, "XGBClassifier"):
        raise NotMigratable(RAW_PROBABILITIES.format(state.name))
    defaults = _defaults_of(type(state.instance))
    for change in (_drop_encoder, _drop_derived, _name_device, _rename, _remove, _add):
        change(state, defaults)
    _keep_tree_method(state)
    _keep_base_score(state)


def drop_stale_best_iteration(booster: Any) -> bool:
    """Before 2.0 every booster had one. It now hides the trees of any further training."""
    best = booster.attr("best_iteration")
    if best is None or booster.attr("best_score") is not None or installed_version() < (2,):
        return False
    if int(best) + 1 != booster.num_boosted_rounds():
        return False
    booster.set_attr(best_iteration=None, best_ntree_limit=None)
    return True


def _keep_tree_method(state: State) -> None:
    """An unset one meant `exact` for most data, and means `hist` from 2.0 on."""
    booster = state.get("_Booster")
    used = state.upgrade.memo.get(("tree_method", id(booster)))
    if used not in ("exact", "approx") or installed_version() < (2,):
        return
    if used == "exact" and (state.get("colsample_bynode") or 1) < 1:
        booster.set_param("tree_method", "hist")  # type: ignore[union-attr]
        used = "hist"
        state.lose("it trains on with tree_method 'hist', as 'exact' no longer samples by node")
    if state.get("tree_method") != used:
        state["tree_method"] = used
        text = f"{state.name}: it states tree_method={used!r}"
        state.upgrade.record(text, state.instance, converted=("tree_method",))


def _keep_base_score(state: State) -> None:
    """An unset one meant 0.5, and is estimated from the labels from 2.0 on."""
    was_fixed = state.upgrade.memo.get(("fixed_base_score", id(state.get("_Booster"))))
    if was_fixed and state.get("base_score") is None and installed_version() >= (2,):
        state["base_score"] = 0.5
        text = f"{state.name}: it states base_score=0.5"
        state.upgrade.record(text, state.instance, converted=("base_score",))


def keeps_labels() -> bool:
    """Whether the installed XGBoost still maps a class's number to its label."""
    return hasattr(importlib.import_module("xgboost.compat"), _ENCODER)


def has_raw_probabilities(model: XGBoostModel) -> bool:
    """Whether a classifier's `predict_proba` means something else here than in its writer."""
    return model.objective == "binary:logitraw" and model.version < (3, 5) <= installed_version()


def require_numbered_classes(owner: str, labels: Sequence[Any]) -> None:
    if list(labels) == list(range(len(labels))) or keeps_labels():
        return
    shown = ", ".join(map(repr, labels[:_LABELS_SHOWN]))
    shown += ", ..." if len(labels) > _LABELS_SHOWN else ""
    raise NotMigratable(
        f"{owner} predicts the labels {shown}, and XGBoost from 2.0 on can only "
        f"predict the numbers 0 to {len(labels) - 1}",
        "Keep xgboost<2. Or save `model.get_booster()` in the old environment, migrate that, "
        "and map each class's number to its label, in that order.",
    )


def _defaults_of(wrapper: type) -> dict[str, Any]:
    """Return the parameters of XGBoost's constructors, which pass most on as `**kwargs`."""
    found = {}
    for base in reversed(wrapper.__mro__):
        if base.__module__.startswith("xgboost.") and "__init__" in vars(base):
            for name, parameter in inspect.signature(vars(base)["__init__"]).parameters.items():
                if parameter.default is not parameter.empty:
                    found[name] = parameter.default
    return found


def _drop_encoder(state: State, _: Any) -> None:
    if "_le" not in state or keeps_labels():
        return
    labels, name = state.pop("_le").classes_, state.name
    require_numbered_classes(name, labels.tolist())
    text = f"{name}: its label encoder was dropped, since its classes are numbered from 0"
    if labels.dtype.kind not in "iu":
        text += f"; it now predicts integers in place of the equal {labels.dtype} labels"
    state.upgrade.record(text, state.instance)


def _drop_derived(state: State, _: Any) -> None:
    """A property of the class now gives these."""
    for name in state.keys() & DERIVED:
        if isinstance(getattr(type(state.instance), name, None), property):
            del state[name]


def _name_device(state: State, defaults: Any) -> None:
    settings = {**state, **(state.get("kwargs") or {})}
    if "device" in defaults and settings.get("tree_method") == "gpu_hist":
        (state.get("kwargs") or {}).pop("tree_method", None)
        number = settings.get("gpu_id") or 0
        state.update(tree_method="hist", device=f"cuda:{number}" if number > 0 else "cuda")
        text = f"{state.name}: tree_method 'gpu_hist' is now 'hist' on the device 'cuda'"
        state.upgrade.record(text, state.instance, converted=("tree_method", "device"))


def _rename(state: State, defaults: Any) -> None:
    for old, new in _RENAMED.items():
        if old in state and old not in defaults:
            value = state.pop(old)
            state[new] = state.get(new) if value is None else value
            text = f"{state.name}: {old} is now {new}"
            state.upgrade.record(text, state.instance, converted=(old, new))
    if state.get("objective") == "reg:linear":
        state["objective"] = "reg:squarederror"
        text = f"{state.name}: the objective reg:linear is now reg:squarederror"
        state.upgrade.record(text, state.instance, converted=("objective",))


def _remove(state: State, defaults: Any) -> None:
    holders = (state, state.get("kwargs") or {})
    gone = {name for name in _REMOVED if name not in defaults and any(name in h for h in holders)}
    if state.get("use_label_encoder") and installed_version() >= (1, 7):  # which raises for True
        gone.add("use_label_encoder")
    for holder in holders:
        for name in gone:
            holder.pop(name, None)
    if gone:
        text = f"{state.name}: removed {', '.join(sorted(gone))}, which XGBoost no longer has"
        state.upgrade.record(text, state.instance, converted=sorted(gone))
    if state.get("_Booster", ()) is None:  # a wrapper now counts as fitted if it has the attribute
        del state["_Booster"]


def _add(state: State, defaults: Any) -> None:
    others = state.pop("kwargs", None) or {}
    state.update({name: others.pop(name) for name in others.keys() & defaults.keys()})
    if others:
        state["kwargs"] = others
    # Its default has become True since.
    defaults = {**defaults, "enable_categorical": False}
    added = [name for name in defaults if name not in state]
    state.update({name: defaults[name] for name in added})
    if added:
        text = f"{state.name}: added {', '.join(sorted(added))}, as unset"
        state.upgrade.record(text, state.instance, converted=added)


#: The sections of a booster's configuration that say how further rounds are trained.
_TRAINING = ("train_param", "tree_train_param", "dart_train_param", "linear_train_param")
_FIRST_WITH_LEAF_WEIGHTS = (3, 2)


def rebuild(model: XGBoostModel) -> Any:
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


def _state_parallel_trees(model: XGBoostModel) -> None:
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


def _keep_training_settings(booster: Any, model: XGBoostModel) -> None:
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
