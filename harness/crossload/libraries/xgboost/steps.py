"""Rebuild the boosters and wrappers of an old pickle for the installed XGBoost."""

from __future__ import annotations

import importlib
import inspect
from typing import Any, Sequence

from crossload.libraries.xgboost import rebuilding
from crossload.libraries.xgboost.models import Model
from crossload.libraries.xgboost.objects import BEST, DERIVED, given_names, installed_version, is_a
from crossload.plugin import NotMigratable, pickle_graph, step
from crossload.portable.steps import State
from crossload.portable.unpickle import Upgrade

_ENCODER = "XGBoostLabelEncoder"
#: Parameters that no longer exist. None of them affects a prediction.
_REMOVED = ("use_label_encoder", "predictor", "gpu_id", "silent")
_RENAMED = {"nthread": "n_jobs", "seed": "random_state"}
_LABELS_SHOWN = 12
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
    model = Model(state["handle"]) if state.get("handle") else None
    if model is None or model.version == installed_version():
        return
    if has_raw_probabilities(model):
        state.upgrade.memo[RAW_PROBABILITIES, id(state.instance)] = True
    rebuilt = rebuilding.rebuild(model)
    # These were plain attributes, and are now part of the model.
    names, types = state.pop("feature_names", None), state.pop("feature_types", None)
    if given_names(names, types):
        rebuilt.feature_names, rebuilt.feature_types = list(names), types
    for name in state.keys() & BEST[:2]:
        setattr(rebuilt, name, state.pop(name))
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


def keeps_labels() -> bool:
    """Whether the installed XGBoost still maps a class's number to its label."""
    return hasattr(importlib.import_module("xgboost.compat"), _ENCODER)


def has_raw_probabilities(model: Model) -> bool:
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
