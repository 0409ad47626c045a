"""Describe each change of the saved state, with the expressions that would mend it."""

from __future__ import annotations

import contextlib
import dataclasses
import reprlib
import sys
from typing import Any, Callable, Collection, Mapping

from crossload.portable.estimators.finding import estimators_in
from crossload.portable.protocol import ClassSource, StateChange
from crossload.portable.repairs.stored import likeness, literal, parameters_of
from crossload.portable.saved_state.source import Attribute, default_of, file_of, source_of

ABSENT = object()
_LONGEST_VALUE = 40


def default_value(holder: type, name: str) -> Any:
    parameter = parameters_of(holder).get(name)
    return parameter.default if parameter and parameter.default is not parameter.empty else ABSENT


def successors(
    missing: Collection[str],
    spare: Mapping[str, Any],
    has: Callable[[str, Any], bool],
    parameters: Collection[str],
) -> dict[str, str]:
    """Pair each missing attribute with a spare one whose value it `has`, the likest names first."""
    found: dict[str, str] = {}
    for new, old in sorted(((n, o) for n in missing for o in spare), key=lambda p: -likeness(*p)):
        # A flag or a count may equal another by chance.
        is_common = spare[old] is None or (isinstance(spare[old], int) and spare[old] <= 1)
        may_be = not is_common or likeness(new, old) > 0.6 or {new, old} <= {*parameters}
        if may_be and new not in found and old not in found.values() and has(new, spare[old]):
            found[new] = old
    return found


def absence_of(
    path: str,
    holder: type,
    name: str,
    old_name: str,
    state: Mapping[str, Any],
    gives: Callable[[Any], bool],
    is_chosen: bool,
) -> StateChange:
    """`state` is the file's, with the fresh fit's missing attributes. A fit has borne out a value
    that `is_chosen`."""
    value, default, attribute = state[name], default_value(holder, name), Attribute(holder, name)
    is_parameter = name in parameters_of(holder)
    fixes = [f"state.pop({literal(old_name)})"] if old_name else []
    if default is not ABSENT and gives(default):
        fixes.append(default_of(holder, name))
    elif is_chosen:
        fixes.append(literal(value))
    others = {key: one for key, one in state.items() if key not in (name, old_name)}
    fixes += [] if is_parameter else attribute.expressions(others, gives)
    # A constant must not make a model that was never fitted look fitted.
    marks = [key for key in others if attribute.is_fitted and Attribute(holder, key).is_fitted]
    return dataclasses.replace(
        change_of(StateChange.MISSING, path, holder, name, "", shown(value)),
        before="" if default is ABSENT else shown(default),
        old_name=old_name,
        is_parameter=is_parameter,
        fixes=list(filter(None, fixes)),
        fitted_marks=sorted(key for key in marks if key.endswith("_")),
    )


def shown(value: Any) -> str:
    plain = value.item() if getattr(value, "shape", None) == () else value
    text = " ".join(reprlib.repr(plain).split())
    is_short = len(text) <= _LONGEST_VALUE and " at 0x" not in text and "..." not in text
    return text if is_short else f"<{type(value).__name__}>"


def change_of(
    kind: str, path: str, holder: type, name: str, before: str, after: str
) -> StateChange:
    attribute = Attribute(holder, name)
    return StateChange(
        kind,
        source_of(holder if kind == StateChange.DEFAULT else attribute.owner, holder),
        source_of(holder, holder),
        name,
        before,
        after,
        is_inside=bool(path),
        is_public=not name.startswith("_") or attribute.is_used,
        is_used=attribute.is_used,
        read_at=attribute.read_at,
        set_at=attribute.set_at,
    )


def move_of(name: str, package: str, short: str) -> StateChange:
    with contextlib.suppress(Exception):
        estimators_in(package)  # which imports its modules
    modules = [one for key, one in list(sys.modules.items()) if f"{key}.".startswith(f"{package}.")]
    classes = (vars(module).get(short) for module in modules if module)
    home = next((one for one in classes if isinstance(one, type)), None)
    old = ClassSource(name)
    return StateChange(
        StateChange.MOVED,
        old,
        old,
        "",
        name.partition(":")[0],
        home.__module__ if home else "",
        set_at=f"{file_of(home)}:1" if home else "",
    )
