"""What a cell compared, and what it skipped."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from crossload.portable.protocol import Gap
from crossload.results import Checked, ComparedOutput, Unchecked
from crossload.verdicts import values
from crossload.verdicts.compare import compared_fields, kept_fields, moved_by_chance, retired_fields
from crossload.verdicts.evidence import unrun_functions
from crossload.verdicts.snapshots import Snapshot
from crossload.verdicts.tensors import largest_difference
from crossload.verdicts.uses import retired_uses

NOT_CALLED = "it is your own code, and was not called"
_NAMES_SHOWN, _OUTPUTS_SHOWN = 8, 40
_REASONS = {
    "added": "only the reader has it",
    "cache": "a cache that is empty on one side",
    "sampled": "a function that is compared by sampled results only",
    "uncallable": "a function that could not be called, and is compared by name or state only",
    "methods": "the methods of a class that is pickled by value are not compared",
}


def checked_in(saved: Snapshot, loaded: Snapshot) -> Checked:
    fields = set(saved.stored or ()) if loaded.stored is not None else set()
    if loaded.fields is not None and not loaded.rules.weights_only:
        fields.update(compared_fields(saved, loaded))
    # An empty output is equal to any other.
    outputs = [t for t in saved.outputs or () if t.size] if loaded.outputs is not None else []
    has_inputs = any(not output.rows for output in outputs) and saved.inputs is not None
    return Checked(
        parameters=len(saved.parameters or ()) if loaded.parameters is not None else 0,
        fields=len(fields),
        outputs=len(outputs),
        inputs=saved.inputs_source if has_inputs else "none",
        rows=(_rows(saved.inputs) or _answered_rows(saved)) if has_inputs else 0,
        resumed=saved.resume is not None and loaded.resume is not None,
        further_outputs=dict(Counter(output.rows for output in outputs if output.rows)),
        uses=len(loaded.uses or ()),
    )


def outputs_in(saved: Snapshot, loaded: Snapshot) -> list[ComparedOutput]:
    """Each call that both sides answered. Of very many, those that differ most."""
    now = {(one.name, one.part, one.rows): one for one in loaded.outputs or ()}
    found = [
        ComparedOutput(
            one.name + (f" ({one.part})" if one.part else ""),
            one.rows or saved.inputs_source,
            one.shape[0] if one.shape and one.library != "bytes" else 0,
            largest_difference(saved, one, loaded, other),
        )
        for one in saved.outputs or ()
        if one.size and one.part != "labels" and (other := now.get((one.name, one.part, one.rows)))
    ]
    if len(found) > _OUTPUTS_SHOWN:
        found.sort(key=lambda one: (one.difference is not None, -(one.difference or 0)))
    return found[:_OUTPUTS_SHOWN]


def unchecked_in(saved: Snapshot, loaded: Snapshot, first: Gap | None = None) -> list[Unchecked]:
    """`first` is the gap that decided the verdict."""
    if loaded.parameters is None:
        return [Unchecked("the whole model", "the reader did not get as far as describing it")]
    gaps = [*filter(None, [first]), *saved.gaps, *loaded.gaps]
    found: list[Gap | Unchecked] = [*gaps, *_fields(saved, loaded), *_behaviour(saved, loaded)]
    reasons: dict[str, str] = {}
    for item in found:
        reasons.setdefault(item.what, item.reason)
    return [Unchecked(what, reason) for what, reason in reasons.items() if what]


def _fields(saved: Snapshot, loaded: Snapshot) -> Iterator[Unchecked]:
    if loaded.rules.weights_only:
        yield Unchecked("fields", "this loader restores the weights alone")
    elif loaded.fields is None:
        yield Unchecked("fields", "the reader failed before it described them")
    else:
        kept = {*kept_fields(saved, loaded.rules), *kept_fields(loaded, loaded.rules)}
        reset = [name for name in {**(saved.fields or {}), **loaded.fields} if name not in kept]
        yield Unchecked(listed(reset), "the case says that loading resets them")
        retired = retired_fields(saved, loaded)
        yield Unchecked(listed(retired), "the reader's class no longer uses it")
        skipped: dict[str, list[str]] = {why: [] for why in _REASONS}
        for why, path in _skipped(compared_fields(saved, loaded), loaded.fields, ""):
            skipped[why].append(path)
        known = {*(saved.fields or ()), *reset, *loaded.rules.renames.values()}
        known.update(gap.what for gap in saved.gaps)
        skipped["added"] += [name for name in loaded.fields if name not in known]
        for why, paths in skipped.items():
            yield Unchecked(listed(dict.fromkeys(paths)), _REASONS[why])


def _skipped(
    saved: dict[str, Any], loaded: dict[str, Any], prefix: str
) -> Iterator[tuple[str, str]]:
    """Walk two sets of attributes side by side, for what the rules of `values` let pass."""
    for name, before in saved.items():
        after = loaded.get(name, values.ABSENT)
        if before != after and values.is_empty_cache(before, after):
            yield "cache", prefix + name
        else:
            yield from _skipped_in(values.content(before), values.content(after), prefix + name)


def _skipped_in(saved: Any, loaded: Any, path: str) -> Iterator[tuple[str, str]]:
    if isinstance(saved, list) and isinstance(loaded, list):
        for before, after in zip(saved, loaded, strict=False):
            yield from _skipped_in(before, after, path)
    if not (isinstance(saved, dict) and isinstance(loaded, dict)):
        return
    if values.is_function(saved):
        if "results" not in saved and "samples" not in saved:
            yield "uncallable", path
        elif values.is_known_by_results(saved, loaded):
            yield "sampled", path
            return
    if "body" in saved.get("class", saved):
        yield "methods", path
    before, after = saved.get("state", {}), loaded.get("state", {})
    yield from _skipped(before, after, f"{path}.")
    yield from (
        ("added", f"{path}.{name}") for name in after if name not in before and "state" in saved
    )
    before, after = saved.get("items"), loaded.get("items")
    if isinstance(before, dict) and isinstance(after, dict):
        before, after = list(before.values()), [after.get(key) for key in before]
    yield from _skipped_in(before, after, path)


def _behaviour(saved: Snapshot, loaded: Snapshot) -> Iterator[Unchecked]:
    for part, what, was_recorded, was_reached in (
        ("outputs", "outputs", bool(saved.outputs), loaded.outputs is not None),
        ("resume", "resumed training", saved.resume is not None, loaded.resume is not None),
    ):
        if was_recorded and not was_reached:
            yield Unchecked(what, "the reader failed before that stage")
        elif not was_recorded and part in added_methods(saved, loaded):
            yield Unchecked(
                what, "the saved snapshot is older than the case, and never recorded it"
            )
        elif not was_recorded and part == "outputs" and saved.model_paths != []:
            yield Unchecked(what, "the model was not called")
    if loaded.resume is not None and not loaded.rules.compares_movement:
        yield Unchecked("which parameters training moves", "it varies from run to run")
    elif names := sorted(moved_by_chance(saved, loaded)):
        yield Unchecked(f"whether training moves {listed(names)}", "its gradient is rounding error")
    yield Unchecked(listed(retired_uses(saved, loaded)), "the reader's class no longer has it")
    unrun = dict.fromkeys(function.name for function in unrun_functions(saved))
    yield Unchecked(listed(unrun), NOT_CALLED)
    if saved.outputs and loaded.outputs:
        recorded = {tensor.title for tensor in saved.outputs}
        added = [f"output {t.title}" for t in loaded.outputs if t.title not in recorded]
        yield Unchecked(listed(added), "the saved snapshot never recorded it")


def _answered_rows(saved: Snapshot) -> int:
    """For inputs in a plugin's own form: the length that all of the arrays of outputs have."""
    main = (output for output in saved.outputs or () if not output.rows)
    lengths = {t.shape[0] for t in main if t.shape and t.library != "bytes"}
    is_rows = saved.inputs_source != "case" or "recipe" in saved.remembered
    return lengths.pop() if len(lengths) == 1 and is_rows else 0


def _rows(inputs: Any) -> int:
    """The length of a batch: an array, a list, or a dict of those that are all as long."""
    if not isinstance(inputs, dict):
        return 0
    if inputs["type"] == "table":
        return int(inputs["rows"])
    if inputs["type"] == "array":
        return int(inputs["shape"][0]) if inputs["shape"] and inputs["library"] != "bytes" else 0
    if inputs["type"] == "dict":
        lengths = {_rows(pair["items"][1]) for pair in inputs["items"]}
        return lengths.pop() if len(lengths) == 1 else 0
    items = inputs["items"] if inputs["type"] == "list" else []
    calls = (item for item in items if isinstance(item, dict) and item["type"] in ("dict", "list"))
    batches = [
        _rows(one if one["type"] == "dict" else next(iter(one["items"]), 0)) for one in calls
    ]
    return sum(batches) if batches and all(batches) else len(items)


def listed(names: Iterable[str]) -> str:
    names = list(names)
    rest = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + (f" and {rest} more" if rest > 0 else "")


def added_methods(saved: Snapshot, loaded: Snapshot) -> set[str]:
    """The optional methods that the case has, and is not known to have had in the writer."""
    return {*(loaded.described or ())} - {*(saved.described or ())}
