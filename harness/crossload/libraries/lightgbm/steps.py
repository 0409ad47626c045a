"""Rebuild the boosters and wrappers of an old pickle for the installed LightGBM."""

from __future__ import annotations

import sys

from crossload.libraries.lightgbm.objects import model_of
from crossload.plugin import NotMigratable, step
from crossload.portable.steps import State

_MADE_PRIVATE = ("handle", "network")
_REMOVED = ("silent", "_fobj")


@step("lightgbm.basic.Booster", lossless=True)
def booster(state: State) -> None:
    lightgbm, text = sys.modules["lightgbm"], state.get("_handle", state.get("handle"))
    if not text:
        return
    try:
        current = lightgbm.Booster(model_str=text).__getstate__()
    except lightgbm.basic.LightGBMError as error:
        problem = f"LightGBM {lightgbm.__version__} refuses its booster ({error})"
        raise NotMigratable(problem) from None
    renamed = [name for name in _MADE_PRIVATE if name in state and f"_{name}" in current]
    for name in renamed:
        state.setdefault(f"_{name}", state.pop(name))
    state.add(**current)
    if renamed:
        state.upgrade.record("LightGBM booster: stored in the reader's format")


@step("lightgbm.sklearn.LGBMModel", lossless=True)
def wrapper(state: State) -> None:
    made, name = state.instance, state.name
    own = next(base for base in type(made).__mro__ if base.__module__.startswith("lightgbm."))
    current = vars(own())
    gone = [key for key in _REMOVED if key in state and key not in current]
    for key in gone:
        del state[key]
    if gone:
        text = f"{name}: removed {', '.join(gone)}, which LightGBM no longer has"
        state.upgrade.record(text, made, converted=gone)
    # From 4.0 on, a number that is unset is -1 and no longer None.
    added = {
        key: value
        for key, value in current.items()
        if key not in state or (key[0] == "_" and state[key] is None and value is not None)
    }
    if state.get("_Booster") is not None:
        fitted = {
            "_n_features_in": state["_n_features"],
            "_fitted_with_feature_names": bool(model_of(state["_Booster"]).given_names),
        }
        added.update({key: fitted[key] for key in fitted.keys() & added.keys()})
        if "fitted_" not in state:
            added["fitted_"] = True
    if added:
        text = f"{name}: set {', '.join(sorted(added))}, as LightGBM now does"
        state.upgrade.record(text, made, converted=list(added))
    state.update(added)
