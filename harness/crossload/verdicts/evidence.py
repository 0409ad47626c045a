"""Whether what was compared is enough to support a pass."""

import json
from typing import Any

from crossload.portable.protocol import Gap
from crossload.verdicts.snapshots import Snapshot, Tensor


def missing_evidence(saved: Snapshot, loaded: Snapshot) -> Gap | None:
    """Return the first gap that keeps a model with no fault from passing."""
    if reported := saved.gaps_of(Gap.NO_EVIDENCE) + loaded.gaps_of(Gap.NO_EVIDENCE):
        return reported[0]
    answers: dict[str, list[Tensor]] = {path: [] for path in saved.model_paths or ()}
    for output in saved.outputs or ():
        owners = (p for p in answers if not p or f"{output.name}.".startswith(f"{p}."))
        owner = max(owners, key=len, default=None)
        if owner is not None and output.part != "labels":
            answers[owner].append(output)
    for path, outputs in answers.items():
        what = Gap.outputs_of(path)
        if not outputs:
            reasons = (gap.reason for gap in saved.gaps if gap.what == what)
            return Gap(what, next(reasons, "it has no method to call"), Gap.NO_EVIDENCE)
        # An author who chose the inputs may know that the answer is constant.
        if saved.inputs_source != "case" and not any(_varies(saved, output) for output in outputs):
            source = "given" if saved.inputs_source == "given" else "generated"
            return Gap(what, f"they are the same for every {source} input", Gap.NO_EVIDENCE)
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
