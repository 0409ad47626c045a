"""Compare the writer's snapshot with the reader's, which may be incomplete."""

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
    """Return every difference. The reader's rules apply, as they come from the current case."""
    rename = functools.partial(renamed, renames=loaded.rules.renames)
    differences: list[Difference] = []
    if loaded.stored is not None:
        said = [warning.message for warning in warnings if warning.stage == "read"]
        differences += _fields("stored field", saved.stored or {}, loaded.stored, {}, said, rename)
    if loaded.parameters is not None:
        differences += compare_parameters(saved, loaded, rename)
        differences += _fields("field", saved.attributes, loaded.attributes, {}, [], rename)
    if loaded.fields is not None and not loaded.rules.weights_only:
        said = [warning.message for warning in warnings if warning.stage == "load"]
        kept = compared_fields(saved, loaded)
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
        rules.weights_only or not kept_fields(saved, rules)
    )


def is_complete(saved: Snapshot, loaded: Snapshot) -> bool:
    """Whether the reader has every part that the writer has, so that all of it was compared."""
    return (
        loaded.parameters is not None
        and loaded.fields is not None
        and not values.holds_uncalled([loaded.fields, loaded.attributes])
        and (not saved.internal or bool(loaded.internal) or loaded.rules.weights_only)
        and (not saved.outputs or loaded.outputs is not None)
        and (not saved.stored or loaded.stored is not None or not loaded.rules.is_native)
        and (saved.resume is None or loaded.resume is not None)
    )


def renamed(name: str, renames: Mapping[str, str]) -> str:
    for old, new in renames.items():
        if name == old or name.startswith(f"{old}."):
            return new + name[len(old) :]
    return name


def kept_fields(saved: Snapshot, rules: Rules) -> dict[str, Any]:
    return {
        name: value
        for name, value in (saved.fields or {}).items()
        if not any(fnmatch.fnmatchcase(name, pattern) for pattern in rules.reset_fields)
    }


def retired_fields(saved: Snapshot, loaded: Snapshot) -> list[str]:
    """Attributes that the writer's class used, and that the reader's neither has nor uses."""
    return [
        name
        for name, was_used in saved.internal.items()
        if was_used and loaded.internal.get(name) is False and name not in (loaded.fields or ())
    ]


def compared_fields(saved: Snapshot, loaded: Snapshot) -> dict[str, Any]:
    # A reader that failed in between has the case's own fields, but not those of its components.
    left_out = set(retired_fields(saved, loaded) if loaded.internal else saved.internal)
    return {n: v for n, v in kept_fields(saved, loaded.rules).items() if n not in left_out}


def moved_by_chance(saved: Snapshot, loaded: Snapshot) -> set[str]:
    """A gradient that is rounding error on one side only is a change in training."""
    if saved.resume is None or loaded.resume is None:
        return set()
    rename = functools.partial(renamed, renames=loaded.rules.renames)
    before, after = saved.resume.by_chance, {*map(rename, loaded.resume.by_chance or ())}
    return after if before is None else after.intersection(map(rename, before))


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
        if found is None or values.is_empty_cache(before, after):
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
    present -= moved_by_chance(saved, loaded)
    for name in (rename(tensor.name) for tensor in saved.parameters or ()):
        is_compared = name in present and loaded.rules.compares_movement
        if is_compared and (name in moved_before) != (name in moved):
            words = ("moves", "stays still") if name in moved_before else ("stays still", "moves")
            yield Difference("training", name, *words, "when training goes on")
    spoilt_before = {*map(rename, saved.resume.not_finite)}
    for name in map(rename, loaded.resume.not_finite):
        if name not in spoilt_before:
            yield Difference("training", name, "finite", "NaN or infinite", "when training goes on")
