"""Whether what was compared is enough to support a pass."""

import itertools
import json
from collections.abc import Iterator, Mapping
from typing import Any

from crossload.portable.protocol import Gap
from crossload.verdicts.snapshots import OwnFunction, Snapshot, Tensor

LEFT_OUT = "columns that its record left out"


def missing_evidence(
    saved: Snapshot, loaded: Snapshot, writer: Mapping[str, str], reader: Mapping[str, str]
) -> Gap | None:
    """Return the first gap that keeps a model with no fault from passing."""
    reported = [*saved.gaps_of(Gap.NO_EVIDENCE), *loaded.gaps_of(Gap.NO_EVIDENCE)]
    found = itertools.chain(reported, _in_own_code(saved, loaded, writer, reader), _in_calls(saved))
    return next(itertools.chain(found, _in_columns_left_out(saved, loaded)), None)


def unrun_functions(snapshot: Snapshot) -> list[OwnFunction]:
    """The user's public functions and methods that no call reached."""
    return [
        function
        for function in snapshot.code.functions
        if not function.ran_on and not function.name.rpartition(".")[2].startswith("_")
    ]


def _in_own_code(
    saved: Snapshot, loaded: Snapshot, writer: Mapping[str, str], reader: Mapping[str, str]
) -> Iterator[Gap]:
    """Only the user knows what their code expects, so derived rows cannot vouch for a change."""
    # The author of a case who writes `outputs` vouches for them.
    if saved.model_paths is None or not saved.code.functions:
        return
    given = {one.name.partition(".")[0] for one in saved.code.functions if one.ran_on == "given"}
    ran = [one for one in saved.code.functions if one.ran_on]
    now = {(one.source, place) for one in loaded.code.functions for place in one.places}
    is_same = all(any((one.source, place) in now for place in one.places) for one in ran)
    changes = [] if is_same else ["its source"]
    names = {*saved.code.distributions, *loaded.code.distributions}
    changes += sorted(name for name in names if writer.get(name) != reader.get(name))
    is_other_python = writer["python"].split(".")[:2] != reader["python"].split(".")[:2]
    changes += ["Python"] if is_other_python and any(one.is_bytecode for one in ran) else []
    for one in ran if changes else ():
        if one.name.partition(".")[0] not in given:
            reason = f"it is your own code and ran only on derived inputs, and {_differ(changes)}"
            yield Gap(one.name, reason, Gap.NO_EVIDENCE)
    sources = {one.source for one in loaded.code.functions}
    for one in unrun_functions(saved):
        if one.source not in sources:
            reason = "its source differs in the reader, and nothing called it; give --call"
            yield Gap(one.name, reason, Gap.NO_EVIDENCE)


def _in_columns_left_out(saved: Snapshot, loaded: Snapshot) -> Iterator[Gap]:
    sources = {one.source for one in loaded.code.functions}
    changed = [one.name for one in saved.code.functions if one.source not in sources]
    if loaded.columns_now_read:
        reason = f"the model now reads {', '.join(loaded.columns_now_read)}"
        yield Gap(LEFT_OUT, reason, Gap.NO_EVIDENCE)
    elif changed and saved.columns_left_out and loaded.columns_now_read is None:
        reason = f"the source of {changed[0]} differs in the reader, and may now read them"
        yield Gap(LEFT_OUT, reason, Gap.NO_EVIDENCE)


def _differ(names: list[str]) -> str:
    verb = "differ" if len(names) > 1 else "differs"
    return (
        f"{' and '.join(names).replace('its source', 'its source or folder')} {verb} in the reader"
    )


def _in_calls(saved: Snapshot) -> Iterator[Gap]:
    answers: dict[str, list[Tensor]] = {path: [] for path in saved.model_paths or ()}
    for output in saved.outputs or ():
        owners = (p for p in answers if not p or f"{output.name}.".startswith(f"{p}."))
        owner = max(owners, key=len, default=None)
        if owner is not None and output.part != "labels" and output.rows != "call":
            answers[owner].append(output)
    for path, outputs in answers.items():
        what = Gap.outputs_of(path)
        # An author who chose the inputs may know that the answer is constant.
        is_chosen = saved.inputs_source == "case" and not all(output.rows for output in outputs)
        if path in saved.constant_paths or is_chosen:
            continue
        if not outputs:
            reasons = (gap.reason for gap in saved.gaps if gap.what == what)
            yield Gap(what, next(reasons, "it could not be called on any inputs"), Gap.NO_EVIDENCE)
        elif not any(_varies(saved, output) for output in outputs):
            source = "given" if saved.inputs_source == "given" else "generated"
            yield Gap(what, f"they are the same for every {source} input", Gap.NO_EVIDENCE)


def _varies(snapshot: Snapshot, output: Tensor) -> bool:
    """Whether two rows differ by more than the comparison's tolerance."""
    import numpy

    if not output.size or not (output.shape or output.dtype == "object"):
        return False
    data = b"".join(snapshot.chunks(output))
    if output.dtype == "object":
        rows: Any = json.loads(data)
        # A table of text and numbers is stored as one value.
        is_table = isinstance(rows, list) and all(isinstance(row, list) for row in rows)
        is_rows = bool(output.shape) or (is_table and len(set(map(len, rows))) == 1)
        return is_rows and any(row != rows[0] for row in rows)
    if not output.dtype.startswith(("float", "complex")):
        rows = numpy.frombuffer(data, numpy.uint8).reshape(output.shape[0], -1)
        return bool((rows != rows[0]).any())
    rows = numpy.frombuffer(data, output.dtype).reshape(output.shape[0], -1)
    # NaN for one input and infinity for another says nothing about the weights.
    finite = numpy.ma.masked_invalid(rows.real.astype(numpy.float64))
    tolerance = snapshot.rules.atol + snapshot.rules.rtol * abs(finite).max(axis=0)
    return bool((finite.max(axis=0) - finite.min(axis=0) > tolerance).filled(False).any())
