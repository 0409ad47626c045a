"""Rebuild the boosters and wrappers of an old pickle for the installed XGBoost."""

from __future__ import annotations

import importlib
import inspect
from typing import Any, Callable, Sequence

from crossload.libraries.xgboost import rebuilding
from crossload.libraries.xgboost.models import Model
from crossload.libraries.xgboost.objects import BEST, DERIVED, given_names, installed_version, is_a
from crossload.plugin import NotMigratable, pickle_graph
from crossload.portable.objects import Migration, Upgrader

_ENCODER = "XGBoostLabelEncoder"
#: Parameters that no longer exist. None of them affects a prediction.
_REMOVED = ("use_label_encoder", "predictor", "gpu_id", "silent")
_RENAMED = {"nthread": "n_jobs", "seed": "random_state"}
_LABELS_SHOWN = 12
RAW_PROBABILITIES = (
    "{} has the objective binary:logitraw, for which `predict_proba` gave margins, "
    "and gives probabilities from XGBoost 3.5 on"
)


class XGBoostUpgrader(Upgrader):
    def __init__(self, migration: Migration) -> None:
        super().__init__(migration)
        #: The ids of the boosters that `has_raw_probabilities`.
        self._raw: set[int] = set()

    def rebuild(self, node: pickle_graph.Call, unpickle: Callable[[Any], Any]) -> Any:
        if node.name != f"xgboost.compat.{_ENCODER}" or keeps_labels():
            return NotImplemented
        encoder = importlib.import_module("sklearn.preprocessing").LabelEncoder()
        vars(encoder).update(unpickle(node.state))
        return encoder

    def set_state(self, made: Any, state: Any) -> bool:
        if is_a(made, "Booster") and state.get("handle"):
            return self._set_booster(made, dict(state))
        if not is_a(made, "XGBModel") or not isinstance(state, dict):
            return False
        if is_a(made, "XGBClassifier") and id(state.get("_Booster")) in self._raw:
            raise NotMigratable(RAW_PROBABILITIES.format(type(made).__name__))
        state, defaults = dict(state), _defaults_of(type(made))
        for step in (_drop_encoder, _drop_derived, _name_device, _rename, _remove, _add):
            step(self, made, state, defaults)
        vars(made).update(state)
        return True

    def _set_booster(self, made: Any, state: dict[str, Any]) -> bool:
        model = Model(state.pop("handle"))
        if model.version == installed_version():
            return False
        if has_raw_probabilities(model):
            self._raw.add(id(made))
        booster = rebuilding.rebuild(model)
        # These were plain attributes, and are now part of the model.
        names, types = state.pop("feature_names", None), state.pop("feature_types", None)
        if given_names(names, types):
            booster.feature_names, booster.feature_types = list(names), types
        for name in state.keys() & BEST[:2]:
            setattr(booster, name, state.pop(name))
        made.__setstate__({**state, **booster.__getstate__()})
        self.migration.record(made, "XGBoost booster: stored in the reader's format")
        return True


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


def _drop_encoder(upgrader: Upgrader, made: Any, state: dict[str, Any], _: Any) -> None:
    if "_le" not in state or keeps_labels():
        return
    labels, name = state.pop("_le").classes_, type(made).__name__
    require_numbered_classes(name, labels.tolist())
    text = f"{name}: its label encoder was dropped, since its classes are numbered from 0"
    if labels.dtype.kind not in "iu":
        text += f"; it now predicts integers in place of the equal {labels.dtype} labels"
    upgrader.migration.record(made, text)


def _drop_derived(upgrader: Upgrader, made: Any, state: dict[str, Any], _: Any) -> None:
    """A property of the class now gives these."""
    for name in state.keys() & DERIVED:
        if isinstance(getattr(type(made), name, None), property):
            del state[name]


def _name_device(upgrader: Upgrader, made: Any, state: dict[str, Any], defaults: Any) -> None:
    settings = {**state, **(state.get("kwargs") or {})}
    if "device" in defaults and settings.get("tree_method") == "gpu_hist":
        (state.get("kwargs") or {}).pop("tree_method", None)
        number = settings.get("gpu_id") or 0
        state.update(tree_method="hist", device=f"cuda:{number}" if number > 0 else "cuda")
        text = f"{type(made).__name__}: tree_method 'gpu_hist' is now 'hist' on the device 'cuda'"
        upgrader.migration.record(made, text, restated=("tree_method", "device"))


def _rename(upgrader: Upgrader, made: Any, state: dict[str, Any], defaults: Any) -> None:
    for old, new in _RENAMED.items():
        if old in state and old not in defaults:
            value = state.pop(old)
            state[new] = state.get(new) if value is None else value
            text = f"{type(made).__name__}: {old} is now {new}"
            upgrader.migration.record(made, text, restated=(old, new))
    if state.get("objective") == "reg:linear":
        state["objective"] = "reg:squarederror"
        text = f"{type(made).__name__}: the objective reg:linear is now reg:squarederror"
        upgrader.migration.record(made, text, restated=("objective",))


def _remove(upgrader: Upgrader, made: Any, state: dict[str, Any], defaults: Any) -> None:
    holders = (state, state.get("kwargs") or {})
    gone = {name for name in _REMOVED if name not in defaults and any(name in h for h in holders)}
    if state.get("use_label_encoder") and installed_version() >= (1, 7):  # which raises for True
        gone.add("use_label_encoder")
    for holder in holders:
        for name in gone:
            holder.pop(name, None)
    if gone:
        text = (
            f"{type(made).__name__}: removed {', '.join(sorted(gone))}, which XGBoost no longer has"
        )
        upgrader.migration.record(made, text, restated=sorted(gone))
    if state.get("_Booster", ()) is None:  # a wrapper now counts as fitted if it has the attribute
        del state["_Booster"]


def _add(upgrader: Upgrader, made: Any, state: dict[str, Any], defaults: Any) -> None:
    others = state.pop("kwargs", None) or {}
    state.update({name: others.pop(name) for name in others.keys() & defaults.keys()})
    if others:
        state["kwargs"] = others
    # Its default has become True since.
    defaults = {**defaults, "enable_categorical": False}
    added = [name for name in defaults if name not in state]
    state.update({name: defaults[name] for name in added})
    if added:
        text = f"{type(made).__name__}: added {', '.join(sorted(added))}, as unset"
        upgrader.migration.record(made, text, restated=added)
