"""Take what a loader or a migration declared out of the comparison, and nothing else."""

import json
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

from msgspec.structs import astuple, replace

from crossload.portable.protocol import Gap
from crossload.results import Unchecked
from crossload.verdicts.condensed import condensed
from crossload.verdicts.coverage import listed
from crossload.verdicts.snapshots import Resumed, Snapshot, Tensor

#: The places where each part is now.
Moves = Mapping[str, Sequence[str]]


def without_declared(
    saved: Snapshot, loaded: Snapshot
) -> tuple[Snapshot, Snapshot, list[Unchecked]]:
    """Return both snapshots under the reader's names, less the parts that were converted."""
    saved = _without_skipped_outputs(saved, loaded)
    if saved.condensed is not None:
        loaded = condensed(loaded, saved.condensed)
    if not loaded.changes:
        return saved, loaded, []
    moves: dict[str, Sequence[str]] = {}
    for change in loaded.changes:
        moves.update({old: [new] for old, new in change.renames.items()})
        moves.update({old: places for old, places in change.copies.items() if places})
    saved = _moved(saved, moves)
    converted = set(_new_names((name for c in loaded.changes for name in c.converted), moves))
    before, fields = saved.parameters or [], saved.fields or {}
    kept = {tensor.name: tensor for tensor in before if not _is_below(tensor.name, converted)}
    if len(kept) < len(before) and not any(tensor.size for tensor in saved.outputs or ()):
        reason = "the migration converted them, and there are no outputs to vouch for that"
        saved = replace(saved, gaps=[*saved.gaps, Gap("parameters", reason, Gap.NO_EVIDENCE)])
    after = [
        t for t in loaded.parameters or () if t.name in kept or not _is_below(t.name, converted)
    ]
    places = {tensor.name: place for place, tensor in enumerate(after)}
    ordered = [tensor for tensor in before if tensor.name in kept]
    if moves:  # parts are listed by name
        ordered.sort(key=lambda tensor: places.get(tensor.name, -1))
    left_out = [tensor.name for tensor in before if tensor.name not in kept]
    left_out += [name for name in fields if _is_below(name, converted)]
    reset, changed = (_patterns(loaded, alters_training=alters) for alters in (False, True))
    rules = replace(
        loaded.rules,
        reset_fields=[*loaded.rules.reset_fields, *reset],
        changed_fields=[*loaded.rules.changed_fields, *changed],
    )

    def compared(side: dict[str, Any]) -> dict[str, Any]:
        found = {name: value for name, value in side.items() if not _is_below(name, converted)}
        return _with_keys_apart(found, [*reset, *changed])

    return (
        replace(saved, parameters=ordered, fields=compared(fields)),
        replace(
            loaded,
            rules=rules,
            parameters=None if loaded.parameters is None else after,
            fields=None if loaded.fields is None else compared(loaded.fields),
        ),
        [Unchecked(listed(left_out), "the migration converted it")] if left_out else [],
    )


def _without_skipped_outputs(saved: Snapshot, loaded: Snapshot) -> Snapshot:
    """An output that the reader has after all is still compared."""
    if not saved.outputs:
        return saved
    skipped = [gap.what for gap in loaded.gaps_of(Gap.NOT_REPEATED)]
    present = {tensor.name for tensor in loaded.outputs or ()}
    outputs = [
        tensor
        for tensor in saved.outputs
        if tensor.name in present or not _is_below(tensor.name, skipped)
    ]
    return replace(saved, outputs=outputs)


def _moved(saved: Snapshot, moves: Moves) -> Snapshot:
    """A part that was copied is listed under each new name, so that each must match it."""
    fields = (saved.fields or {}).items()
    resume = saved.resume and Resumed(
        *(names and _new_names(names, moves) for names in astuple(saved.resume))
    )
    return replace(
        saved,
        parameters=[new for tensor in saved.parameters or () for new in _copies(tensor, moves)],
        fields={new: value for name, value in fields for new in _new_names([name], moves)},
        resume=resume,
    )


def _copies(tensor: Tensor, moves: Moves) -> Iterator[Tensor]:
    alias = tensor.alias and _new_names([tensor.alias], moves)[0]
    return (replace(tensor, name=name, alias=alias) for name in _new_names([tensor.name], moves))


def _new_names(names: Iterable[str], moves: Moves) -> list[str]:
    found = []
    for name in names:
        old = next((prefix for prefix in _prefixes(name) if prefix in moves), None)
        found += [name] if old is None else [new + name[len(old) :] for new in moves[old]]
    return found


def _with_keys_apart(fields: dict[str, Any], names: Iterable[str]) -> dict[str, Any]:
    """Make a field of each dict's key that a change names, so that it excuses no other key."""
    fields = dict(fields)
    for name in names:
        field, _, key = name.rpartition(".")
        value = fields.get(field)
        if isinstance(value, dict) and value.get("type") == "dict" and name not in fields:
            items = dict(value["items"])
            if json.dumps(key) in items:
                fields[name] = items.pop(json.dumps(key))
                fields[field] = {**value, "items": items}
    return fields


def _patterns(loaded: Snapshot, *, alters_training: bool) -> list[str]:
    changes = (change for change in loaded.changes if change.alters_training == alters_training)
    return [pattern for change in changes for pattern in change.fields]


def _prefixes(name: str) -> Iterator[str]:
    while name:
        yield name
        name = name.rpartition(".")[0]


def _is_below(name: str, names: Collection[str]) -> bool:
    return "" in names or any(prefix in names for prefix in _prefixes(name))
