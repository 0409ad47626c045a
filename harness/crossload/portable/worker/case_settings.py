"""Find a job's case, and read the settings that the controller needs from it."""

from __future__ import annotations

import math
from typing import Any

from crossload.portable import protocol, registry
from crossload.portable.case import Case, loaders_of, overrides
from crossload.portable.errors import CaseError
from crossload.portable.estimators.case import EstimatorCase
from crossload.portable.gaps import report_gap
from crossload.portable.objects import objects_for
from crossload.portable.pickled.parts import is_model
from crossload.portable.protocol import NATIVE, FileCase
from crossload.portable.worker.case_files import import_case

_USUAL_METHODS = ("predict", "predict_proba", "decision_function", "transform", "forward")


def case_for(where: protocol.CaseReference) -> Case:
    if not isinstance(where, FileCase):
        return import_case(where)
    from crossload.portable.user_file import UserFile

    case: Case = registry.resolve(where.case)()
    UserFile(where).attach_to(case)
    return case


def describing(case: Case) -> Case:
    """Return what describes the case's models: itself, unless there is no writer."""
    if not (case.user_file and case.user_file.file.uses_contents):
        return case
    from crossload.portable.user_file import ContentsCase

    return ContentsCase(case)


def is_adapters(case: Case, method: str) -> bool:
    """Whether a method is a plugin's, and not one that the case's author wrote."""
    home = getattr(type(case), method).__module__.partition(".")[0]
    return home in {plugin.package for plugin in registry.plugins()}


def needs_evidence(case: Case) -> bool:
    """The author of a case who writes `outputs` vouches for them."""
    is_called_by_adapter = overrides(type(case), "outputs") and is_adapters(case, "outputs")
    return bool(case.user_file) or is_called_by_adapter


def traits_of(case: Case) -> protocol.Traits:
    discovery = case.discovery() if isinstance(case, EstimatorCase) and not case.variant else None
    return protocol.Traits(case.requires, loaders_of(type(case)), case.suite, discovery)


def optional_parts(case: Case) -> list[str]:
    methods = ("outputs", "resume", "stored_fields")
    return [name for name in methods if overrides(type(case), name)]


def rules_of(case: Case, loader: str) -> dict[str, Any]:
    for name in ("rtol", "atol"):
        tolerance = getattr(case, name)
        if not (isinstance(tolerance, (int, float)) and 0 <= tolerance < math.inf):
            raise CaseError(f"`{name}` is {tolerance!r}; give a finite number, 0 or more")
    for name in ("reset_fields", "changed_fields", "schedule_fields", "weights_only_loaders"):
        if isinstance(getattr(case, name), str):  # its letters would each be a pattern
            raise CaseError(f"`{name}` is a string; make it a list of names")
    is_copy = case.user_file and case.user_file.file.is_copy
    usual = (
        [one.own_warnings for one in registry.libraries() if one.own_warnings] if is_copy else None
    )
    return {
        "allowed_warnings": usual,
        "rtol": case.rtol,
        "atol": case.atol,
        "renames": dict(case.renames),
        "reset_fields": list(case.reset_fields),
        "changed_fields": list(case.changed_fields),
        "compares_movement": case.compares_movement,
        "is_native": loader == NATIVE,
        "weights_only": loader in case.weights_only_loaders,
    }


def report_uncalled_models(case: Case, model: Any) -> None:
    """Equal attributes prove little, so a case must call a model that can be called."""
    if overrides(type(case), "outputs") or case.user_file:
        return
    inside = (
        model.values()
        if isinstance(model, dict)
        else model
        if isinstance(model, (list, tuple))
        else ()
    )
    # A table has a `transform` too.
    for one in (one for one in (model, *inside) if is_model(one) or not objects_for(one)):
        for name in (name for name in _USUAL_METHODS if hasattr(type(one), name)):
            method = f"{type(one).__name__}.{name}"
            report_gap("outputs", f"the case never calls {method}; write its `outputs`")
            return
