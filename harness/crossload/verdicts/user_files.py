"""The verdicts that only a user's own file can get: `unverified`, and those of a migration."""

import json
import re
from collections.abc import Collection
from typing import Any

from crossload.portable.protocol import Refusal
from crossload.results import CellResult, Outcome, Unchecked
from crossload.verdicts.classify import Evidence, describe_exception
from crossload.verdicts.snapshots import Snapshot, Tensor

#: The verdicts that claim that the model works as it did.
WORKING: tuple[Outcome, ...] = ("exact", "degraded")
NO_REFERENCE = Unchecked("outputs", "there is no reference from the environment that wrote it")


def require_evidence(
    result: CellResult, reference: Snapshot, *, has_writer: bool, is_data: bool
) -> None:
    """Turn a passing result into `unverified` if too little was compared to support it.

    `has_writer` is false when the reference is the file's own contents. `is_data` is for a file
    with nothing to call, such as a state dict.
    """
    is_data = is_data or (has_writer and bool(reference.remembered.get("is_data")))
    result.unverified = not has_writer and not is_data
    reasons = {item.what: item for item in reversed(result.unchecked)}
    if is_data and not reference.outputs and "outputs" not in reference.unchecked:
        reasons.pop("outputs", None)  # there is nothing to call
    elif result.unverified and "outputs" in reasons:
        reasons["outputs"] = NO_REFERENCE
    result.unchecked = list(reversed(reasons.values()))
    if result.verdict not in WORKING:
        return
    gap = _missing_evidence(reference, has_writer, is_data)
    if gap is None:
        return
    others = [item for item in result.unchecked if item.what != gap.what]
    result.unchecked = [gap, *others]
    seen = result.summary if result.differences else "it loads with no fault"
    result.summary = f"{seen}; not verified ({gap.what}): {gap.reason}"
    result.verdict, result.unverified = "unverified", True


def _missing_evidence(reference: Snapshot, has_writer: bool, is_data: bool) -> Unchecked | None:
    if not has_writer and not is_data:
        return NO_REFERENCE
    # Data has no outputs to vouch for a part that was passed over.
    unread = reference.remembered.get("unread", list(reference.unchecked) if is_data else [])
    if unread:
        return Unchecked(unread[0], reference.unchecked[unread[0]])
    if is_data:
        return None
    if not reference.outputs:
        return Unchecked("outputs", reference.unchecked.get("outputs", "it has no method to call"))
    # Each of a file's models must have shown something, and more than its columns' labels.
    answers = [output for output in reference.outputs if not output.name.endswith(" (labels)")]
    every = {"outputs": [output.name for output in answers]}
    for what, names in (reference.remembered.get("outputs_by_model") or every).items():
        own = (o for o in answers if o.name in names or o.name.removesuffix(" (floats)") in names)
        if not any(_varies(reference, output) for output in own):
            source = "given" if reference.inputs_source == "given" else "generated"
            return Unchecked(what, f"they are the same for every {source} input")
    return None


def _varies(snapshot: Snapshot, output: Tensor) -> bool:
    """Whether two rows differ by more than the comparison's tolerance."""
    import numpy

    if not output.size or not output.shape:
        return False
    data = b"".join(snapshot.chunks(output))
    if output.dtype == "object":
        rows: Any = json.loads(data)
        return any(row != rows[0] for row in rows)
    if not output.dtype.startswith(("float", "complex")):
        rows = numpy.frombuffer(data, numpy.uint8).reshape(output.shape[0], -1)
        return bool((rows != rows[0]).any())
    rows = numpy.frombuffer(data, output.dtype).reshape(output.shape[0], -1)
    # NaN for one input and infinity for another says nothing about the weights.
    finite = numpy.ma.masked_invalid(rows.real.astype(numpy.float64))
    tolerance = snapshot.rules.atol + snapshot.rules.rtol * abs(finite).max(axis=0)
    return bool((finite.max(axis=0) - finite.min(axis=0) > tolerance).filled(False).any())


def judge_missing_reference() -> tuple[Outcome, str]:
    """For a file that is not migrated, because no copy could be verified."""
    return "unverified", f"it was not migrated: {NO_REFERENCE.reason}"


def judge_failed_migration(evidence: Evidence, refusal: Refusal | None) -> tuple[Outcome, str]:
    """For a migration that left no copy."""
    if evidence.ending:
        return "crashed", f"the migration ended with {evidence.ending}"
    if refusal:
        return "refused", refusal.problem
    if evidence.exceptions:
        return "obscure", describe_exception(evidence.exceptions[0])
    return "error", "the plugin's `migrate` wrote no copy, or did not return `Migrated`"


def cause_of_no_copy(verdict: Outcome, summary: str) -> str:
    """The signature for an entry of expected.toml."""
    return "" if verdict in ("unverified", "error") else summary.partition("; ")[0]


def require_clean_copy(
    result: CellResult, unwanted: Collection[str], harmless: Collection[str] = ()
) -> None:
    """Refuse a matching copy that warns when it loads, or that needs an `unwanted` package."""
    if result.verdict not in WORKING:
        return
    flaws = [
        f"the copy loads with the warning {' '.join(warning.message.split())[:200]!r}"
        for warning in result.warnings
        # Older releases leave every file that they load unclosed, which is not the copy's fault.
        if warning.stage == "load" and warning.category != "ResourceWarning"
        if not any(re.search(pattern, warning.message) for pattern in harmless)
    ]
    flaws += [f"the copy would need {package}" for package in sorted(unwanted)]
    if flaws:
        result.verdict, result.summary = "refused", flaws[0]
        result.cause = cause_of_no_copy(result.verdict, result.summary)
