"""Every difference between the writer's snapshot and as much as the reader got of its own."""

import fnmatch
import functools
from collections.abc import Iterator, Mapping
from typing import Any, Literal

from crossload.results import Difference, Warned
from crossload.verdicts import values
from crossload.verdicts.mentions import names_part
from crossload.verdicts.snapshots import Rules, Snapshot
from crossload.verdicts.tensors import Rename, compare_outputs, compare_parameters


def compare(saved: Snapshot, loaded: Snapshot, warnings: list[Warned]) -> list[Difference]:
    """The reader's rules apply: they come from the case as it is today."""
    rename = functools.partial(_renamed, renames=loaded.rules.renames)
    differences: list[Difference] = []
    if loaded.stored is not None:
        said = [warning.message for warning in warnings if warning.stage == "read"]
        differences += _fields("stored field", saved.stored or {}, loaded.stored, {}, said, rename)
    if loaded.parameters is not None:
        differences += compare_parameters(saved, loaded, rename)
    if loaded.fields is not None and not loaded.rules.weights_only:
        said = [warning.message for warning in warnings if warning.stage == "load"]
        kept = _kept_fields(saved, loaded.rules)
        for difference in _fields("field", kept, loaded.fields, loaded.defaults, said, rename):
            if any(fnmatch.fnmatchcase(difference.name, p) for p in loaded.rules.changed_fields):
                difference.excused, difference.detail = True, "the migration changed it"
            differences.append(difference)
    if loaded.outputs is not None:
        differences += compare_outputs(saved, loaded, loaded.rules)
    differences += _training(saved, loaded, rename)
    return differences


def is_empty(saved: Snapshot, rules: Rules) -> bool:
    tensors = [*(saved.parameters or ()), *(saved.outputs or ())]
    return not any(tensor.size for tensor in tensors) and (
        rules.weights_only or not _kept_fields(saved, rules)
    )


def is_complete(saved: Snapshot, loaded: Snapshot) -> bool:
    """Whether the reader has every part that the writer has, so that all of it was compared."""
    return (
        loaded.parameters is not None
        and loaded.fields is not None
        and not values.holds_uncalled(loaded.fields)
        and (not saved.outputs or loaded.outputs is not None)
        and (not saved.stored or loaded.stored is not None or not loaded.rules.is_native)
        and (saved.resume is None or loaded.resume is not None)
    )


def _renamed(name: str, renames: Mapping[str, str]) -> str:
    for old, new in renames.items():
        if name == old or name.startswith(f"{old}."):
            return new + name[len(old) :]
    return name


def _kept_fields(saved: Snapshot, rules: Rules) -> dict[str, Any]:
    return {
        name: value
        for name, value in (saved.fields or {}).items()
        if not any(fnmatch.fnmatchcase(name, pattern) for pattern in rules.reset_fields)
    }


def _fields(
    kind: Literal["field", "stored field"],
    saved: dict[str, Any],
    loaded: dict[str, Any],
    defaults: dict[str, Any],
    warnings: list[str],
    rename: Rename,
) -> Iterator[Difference]:
    # Where a model has both the old name and the new, the new one is what it goes by.
    spellings = {rename(name): name for name in sorted(loaded, key=lambda n: rename(n) == n)}
    for old_name, before in saved.items():
        name = spellings.get(rename(old_name), old_name)
        after = loaded.get(name, values.ABSENT)
        found = values.mismatch(before, after, name)
        if found is None:
            continue
        is_named = any(names_part(warning, {name, old_name}) for warning in warnings)
        is_blank = after is None or after is values.ABSENT
        is_default = name in defaults and values.is_default(after, defaults[name])
        details = []
        if found.path != name:
            inner = values.show(found.saved), values.show(found.loaded)
            details.append(f"{found.path} was {inner[0]} and is {inner[1]}")
        if is_default and not is_blank:
            details.append("the default took its place")
        details.append("a warning named it" if is_named else "no warning named it")
        excused = is_named and (is_blank or is_default)
        yield Difference(
            kind,
            name,
            values.show(before),
            values.show(after),
            "; ".join(details),
            excused,
            found.in_results and values.holds_bytecode(before),
            values.curve_of(before, after),
        )


def _training(saved: Snapshot, loaded: Snapshot, rename: Rename) -> Iterator[Difference]:
    if saved.resume is None or loaded.resume is None:
        return
    moved_before, moved = ({*map(rename, side.moved)} for side in (saved.resume, loaded.resume))
    present = {rename(tensor.name) for tensor in loaded.parameters or ()}
    for name in (rename(tensor.name) for tensor in saved.parameters or ()):
        is_compared = name in present and loaded.rules.compares_movement
        if is_compared and (name in moved_before) != (name in moved):
            words = ("moves", "stays still") if name in moved_before else ("stays still", "moves")
            yield Difference("training", name, *words, "when training goes on")
    spoilt_before = {*map(rename, saved.resume.not_finite)}
    for name in map(rename, loaded.resume.not_finite):
        if name not in spoilt_before:
            yield Difference("training", name, "finite", "NaN or infinite", "when training goes on")
