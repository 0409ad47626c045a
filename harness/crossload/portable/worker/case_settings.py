"""Find a job's case, and read the settings that the controller needs from it."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

from crossload.portable import protocol, registry
from crossload.portable.case import Case, CaseError
from crossload.portable.protocol import NATIVE, FileCase
from crossload.portable.worker.case_files import import_case

if TYPE_CHECKING:
    from crossload.portable.user_file import UserFile


def case_for(where: protocol.CaseReference) -> Case:
    if not isinstance(where, FileCase):
        return import_case(where)
    case: UserFile = registry.resolve(where.case)()
    if where.uses_contents:
        from crossload.portable.worker.file_contents import FileContents

        case = FileContents(case)
    case.configure(where)
    return case


def traits_of(case: Case) -> protocol.Traits:
    prefix = "load_with_"
    methods = [name for name in dir(case) if name.startswith(prefix) and getattr(case, name)]
    return protocol.Traits(case.requires, [name[len(prefix) :] for name in methods], case.suite)


def optional_parts(case: Case) -> list[str]:
    methods = ("outputs", "resume", "stored_fields")
    return [name for name in methods if getattr(type(case), name) is not getattr(Case, name)]


def rules_of(case: Case, loader: str) -> dict[str, Any]:
    for name in ("rtol", "atol"):
        tolerance = getattr(case, name)
        if not (isinstance(tolerance, (int, float)) and 0 <= tolerance < math.inf):
            raise CaseError(f"`{name}` is {tolerance!r}; give a finite number, 0 or more")
    for name in ("reset_fields", "changed_fields", "schedule_fields", "weights_only_loaders"):
        if isinstance(getattr(case, name), str):  # its letters would each be a pattern
            raise CaseError(f"`{name}` is a string; make it a list of names")
    return {
        "rtol": case.rtol,
        "atol": case.atol,
        "renames": dict(case.renames),
        "reset_fields": list(case.reset_fields),
        "changed_fields": list(case.changed_fields),
        "compares_movement": case.compares_movement,
        "is_native": loader == NATIVE,
        "weights_only": loader in case.weights_only_loaders,
    }
